"""The whole workflow on a linear problem, where every estimator and false-alarm rate is known exactly."""

import numpy as np
import pandas as pd
import pytest
from browser import visit
from linear_problem import FITTED, NAMES, Problem, assert_as_forecast, estimates

from multiclosure import open_results

FITS, NULLS, REPLICAS = 400, 399, 100


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    abc = {"max": 0.05, "datasets": ["second"], "universes": 1000}
    flagging = {"lambdas": [1.0, 0.0], "replicas": 10, "null_fits": NULLS, "abc": abc}
    made = Problem(tmp_path_factory.mktemp("closure"))
    made.describe({"role": "inconsistent"}, lambdas=[1.0, 0.0], fits=FITS, replicas=REPLICAS, flagging=flagging)
    made.multiclosure("run")
    return made


@pytest.fixture(scope="module")
def results(problem):
    return open_results(problem.root)


def test_consistent_data_give_the_exact_estimators(problem, results):
    found, share = estimates(results.tables, "in_sample"), len(NAMES) / len(problem.values)
    exact = {"R_bv": 1, "R_b": 1, "bias": share, "variance": share, "delta_chi2": -share, "noise": 1}
    exact |= {"xi_1sigma": 0.6827, "xi_2sigma": 0.9545, "xi_1sigma_data": 0.6827, "xi_1sigma_expected": 0.6827}
    for name, value in exact.items():
        print(f"{name}: {found['value'][name]:.4f} ± {found['error'][name]:.4f}, for {value:.4f}")
        assert found["value"][name] == pytest.approx(value, abs=3 * found["error"][name]), name


def test_the_replicas_have_the_posteriors_mean_and_covariance(problem, results):
    weighed = np.linalg.solve(problem.covariance, problem.forward).T
    root, pulls = np.linalg.cholesky(weighed @ problem.forward), []
    for fit in range(40):
        level1 = results.pseudodata(1.0, fit, 0)["level1"][list(FITTED)].to_numpy()
        pulls.append((results.pdfs(1.0, fit)[:, 0] - np.linalg.solve(root @ root.T, weighed @ level1)) @ root)
    means, every = np.mean(pulls, axis=1) * np.sqrt(REPLICAS), np.vstack(pulls)
    assert np.mean(means**2) == pytest.approx(1, abs=3 * np.sqrt(2 / means.size))
    assert np.cov(every.T) == pytest.approx(np.eye(len(NAMES)), abs=4 * np.sqrt(2 / len(every)))


@pytest.mark.parametrize("group", ["second", "out_of_sample", "total"])
def test_inconsistent_data_give_what_the_forecast_expects(results, group):
    ratio = estimates(results.tables, group, 0.0).loc["R_bv"]
    assert ratio["value"] > 1 + 5 * ratio["error"]
    assert_as_forecast(results.tables, group, 0.0)


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_consistent_data_raise_false_alarms_at_the_stated_rate(results, alpha):
    flags, allowed = (
        results.tables["flags"].query("`lambda` == 1"),
        3 * np.sqrt(alpha * (1 - alpha) * (1 / FITS + 1 / NULLS)),
    )
    rates = (flags["p_value"] <= alpha).groupby(flags["dataset"]).mean()
    rates["any"] = (flags["p_global"] <= alpha).groupby(flags["fit"]).any().mean()
    print(rates.to_dict())
    assert rates.tolist() == pytest.approx([alpha] * 4, abs=allowed)
    assert flags["flagged"].tolist() == (flags["p_global"] <= 0.05).tolist()


def test_the_inconsistent_dataset_is_found_and_no_test_beats_the_oracle(results):
    rates = results.tables["power"].query("`lambda` == 0").set_index(["group", "test"])
    found = rates.loc["second", "flagged"]
    assert found["kind"] == "detection"
    assert found["low"] > 0.5 > rates.loc[("third", "flagged"), "high"]
    assert rates.loc["second", "low"].max() <= rates.loc[("total", "oracle"), "high"]


def test_null_universes_are_none_of_the_judged_ones(results):
    assert set(results.tables["nulls"]["n_sigma"]).isdisjoint(results.tables["flags"]["n_sigma"])


def test_abc_follows_the_likelihood(results):
    exact = results.tables["likelihood"].query("group == 'second' and form == 'missing_source'")
    both = results.tables["abc"].merge(exact, on=["lambda", "fit"], suffixes=("", "_exact")).query("`lambda` == 0")
    assert len(both) == FITS
    assert both["median"].corr(both["estimate"], method="spearman") > 0.9
    assert both["estimate"].between(both["low"], both["high"]).mean() > 0.68


def test_the_report_leaves_out_pdfs_and_says_what_a_flag_means(problem):
    page = visit(problem.root / "report.html")
    for words in "can be in tension with an inconsistent one", "A theory error looks like a data error", "a flat prior":
        assert words in page
    assert "figures/parameters.pdf" in page
    assert "1.65 GeV" not in page


def test_a_comparison_on_the_same_universes_has_smaller_errors(problem, tmp_path):
    tables = {}
    for seed in 1, 2:
        other = Problem(tmp_path / str(seed)).describe(
            name="B", fits=100, replicas=50, seed=seed, estimators={"bootstrap": 2}
        )
        other.draws = False
        other.multiclosure("run")
        problem.call("multiclosure", "compare", problem.root, other.root, "--out", other.folder)
        tables[seed] = pd.read_csv(other.folder / "comparison.csv").query("group == 'total' and estimator == 'R_b'")
    both = pd.read_csv(other.folder / "comparison.csv").query("group == 'total'").set_index("estimator")
    assert both["b"]["R_b_faithful"] == pytest.approx(
        estimates(open_results(other.root).tables, "total")["value"]["R_b_faithful"]
    )
    assert both["b"]["ratio"] == pytest.approx(other.table("verdicts")["ratio"].item(), rel=1e-3)
    paired, unpaired = tables[1].iloc[0], tables[2].iloc[0]
    assert (paired["paired"], unpaired["paired"]) == (True, False)
    assert unpaired["a"] == pytest.approx(estimates(open_results(problem.root).tables, "total")["value"]["R_b"])
    assert unpaired["difference_error"] == pytest.approx(np.hypot(*unpaired[["a_error", "b_error"]]), rel=0.15)
    assert paired["difference_error"] < unpaired["difference_error"] / 4
