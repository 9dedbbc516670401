"""Models that are too small, priors, theory errors and custom modules, through the workflow."""

import numpy as np
import pandas as pd
import pytest
from linear_problem import NAMES, POINTS, Problem, assert_as_forecast, estimates


@pytest.fixture
def problem(tmp_path):
    return Problem(tmp_path)


def test_too_few_parameters_raise_the_ratio_by_the_predicted_amount(problem):
    tables = problem.describe(model={"kind": "linear", "parameters": NAMES[:6]}).analyse()
    white = np.linalg.solve(np.linalg.cholesky(problem.covariance), problem.forward)
    missed = np.linalg.lstsq(white[:, :6], white @ problem.truth)[1][0]
    found = estimates(tables, "in_sample").loc["R_bv"]
    assert found["value"] > 2
    assert found["value"] == pytest.approx(np.sqrt(1 + missed / 6), abs=3 * found["error"])
    assert_as_forecast(tables, "in_sample")


@pytest.mark.parametrize("sigmas_off", [0, 30])
def test_a_users_prior_is_tested_as_it_is_written(problem, sigmas_off):
    mean = problem.truth + 0.05 * sigmas_off
    problem.save("prior", pd.DataFrame({"parameter": NAMES, "mean": mean, "sigma": 0.05}))
    tables = problem.describe(model={"kind": "linear", "prior": {"file": "prior.csv"}}).analyse()
    precision = problem.forward.T @ np.linalg.solve(problem.covariance, problem.forward) + np.eye(len(NAMES)) / 0.05**2
    posterior = np.linalg.inv(precision)
    found = tables["parameters"].assign(variance=lambda own: own["std"] ** 2).groupby("parameter")[["mean", "variance"]]
    assert found.mean()["variance"].to_numpy() == pytest.approx(posterior.diagonal(), rel=0.04)
    expected = problem.truth + posterior @ (mean - problem.truth) / 0.05**2
    assert found.mean()["mean"].to_numpy() == pytest.approx(expected, abs=4 * 0.05 / np.sqrt(200))
    assert_as_forecast(tables, "out_of_sample")
    assert tables["verdicts"]["verdict"].item() == ("too small" if sigmas_off else "too large")


def test_a_theory_covariance_mends_the_bias_of_a_wrong_theory(problem):
    true = problem.frames["second_forward"].assign(p0=lambda own: 1 + 0.02 * own["p1"])
    problem.save("true_forward", true)
    error = (true - problem.frames["second_forward"]).to_numpy() @ problem.truth
    columns = {f"second:{k}": error[k] * error for k in range(POINTS)}
    problem.save("theory", pd.DataFrame({"dataset": "second", "index": range(POINTS)} | columns))
    ratios = []
    for covariance in None, "theory.csv":
        tables = problem.describe({"true_forward": "true_forward.csv"}, theory_covariance=covariance).analyse()
        assert_as_forecast(tables, "out_of_sample")
        ratios.append(estimates(tables, "out_of_sample")["value"]["R_bv"])
    assert ratios[0] > 1.5
    assert ratios[1] == pytest.approx(1, abs=0.1)


def test_a_shift_moves_the_true_values_and_not_the_theory(problem):
    problem.describe({"shift": 0.1}).multiclosure("export", "--data", "level1.csv")
    level0 = pd.read_csv(problem.folder / "level1.csv").set_index("dataset")["level0"]
    expected = (problem.forward @ problem.truth).reshape(3, -1)
    assert level0["first"].to_numpy() == pytest.approx(expected[0])
    assert level0["second"].to_numpy() == pytest.approx(1.1 * expected[1])


MODULE = """import torch


class Free(torch.nn.Module):
    def __init__(self, first):
        super().__init__()
        self.start = torch.eye(1, 10)[0] * first
        self.values = torch.nn.Parameter(0.3 * torch.randn(10))

    def forward(self):
        return self.start + self.values
"""


def test_a_custom_module_is_trained_flagged_and_split_into_levels(problem):
    (problem.folder / "free.py").write_text(MODULE)
    model = {"kind": "custom", "module": "free.py:Free", "options": {"first": 50}, "epochs": 2000}
    flagging = {"datasets": ["second"], "lambdas": [1.0], "null_fits": 0}
    problem.describe(model=model, fits=5, replicas=20, components=True, flagging=flagging).multiclosure("run")
    pulls = problem.table("parameters").eval("(mean - truth) / std")
    assert 0.4 < np.sqrt(np.mean(pulls**2)) < 1.2
    assert problem.table("flags")["statistic"].count() == 5
    spreads = problem.table("levels").groupby("level")["std"].median()
    assert spreads[0] < spreads[1] / 3
    assert spreads[1] < spreads[2]
    final = problem.table("history").groupby("level")["median"].last()
    assert final[0] < 0.01
    assert final[[1, 2]].tolist() == pytest.approx([1, 2], abs=0.35)
