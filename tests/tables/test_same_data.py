"""Every machine draws the same data, and an analysis makes sure that it has the data that were fitted."""

import platform
import sys
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
from linear_problem import FITTED, NAMES, POINTS, Problem

from multiclosure.errors import StudyError
from multiclosure.workflow.job import run_job

ABC = {"max": 0.05, "datasets": ["second"], "universes": 100}
SMALL = {"fits": 6, "replicas": 5, "lambdas": [0.5], "estimators": {"bootstrap": 5}}


@pytest.fixture
def problem(tmp_path):
    """Its theory covariance has one eigenvalue 179 times over, so no two eigensolvers need agree."""
    made = Problem(tmp_path)
    points = pd.DataFrame([(name, k) for name in FITTED for k in range(POINTS)], columns=["dataset", "index"])
    columns = points["dataset"] + ":" + points["index"].astype(str)
    made.save("theory", points.join(pd.DataFrame(np.eye(len(points)) + 0.3, columns=columns)))
    flagging = {"datasets": ["second"], "lambdas": [0.5], "alpha": 0.5, "abc": ABC}
    return made.describe({"role": "inconsistent"}, theory_covariance="theory.csv", flagging=flagging, **SMALL)


def assert_same(first, second):
    """`deltas` has signs that are arbitrary, and `xi_1sigma_data` a basis that is."""
    assert first.keys() == second.keys()
    for name in first.keys() - {"deltas"}:
        a, b = (
            each[name].query("not estimator.str.endswith('_data')") if name == "estimators" else each[name]
            for each in (first, second)
        )
        pd.testing.assert_frame_equal(a, b, rtol=1e-3, atol=1e-3, obj=name)


def test_no_result_depends_on_which_eigenvectors_a_library_returns(problem, monkeypatch):
    plain = dict(problem.analyse())  # all computed before the library is changed
    generator, eigh, svd = np.random.default_rng(0), np.linalg.eigh, np.linalg.svd

    def other_eigh(matrix):
        order = generator.permutation(len(matrix))
        values, vectors = eigh(matrix[np.ix_(order, order)])
        return values, vectors[np.argsort(order)] * generator.choice([-1, 1], len(values))

    def other_svd(matrix, **options):
        left, values, right = svd(matrix, **options)
        signs = generator.choice([-1, 1], len(values))
        return left * signs, values, signs[:, None] * right

    monkeypatch.setattr(np.linalg, "eigh", other_eigh)
    monkeypatch.setattr(np.linalg, "svd", other_svd)
    assert_same(plain, problem.analyse(name="turned"))


def test_the_workflows_files_lose_nothing_of_a_problem(problem):
    """Most tests of tables fit in memory. This one has all that a stored problem can hold."""
    problem.save("prior", pd.DataFrame({"parameter": NAMES, "mean": problem.truth + 0.1, "sigma": 0.2}))
    problem.save("template", pd.DataFrame({"index": range(POINTS), "shape": np.linspace(0, 1, POINTS)}))
    changes = {
        "model": {"kind": "linear", "parameters": NAMES[:8], "prior": {"file": "prior.csv"}},
        "datasets.0.shift": 0.01,
        "datasets.1.template": "template.csv",
        "datasets.2.true_forward": "first_forward.csv",
    }
    stored = in_process.analyse_stored(problem.layout(**changes))
    for name, table in problem.analyse(**changes).items():
        pd.testing.assert_frame_equal(table, stored[name], check_exact=True, obj=name)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these kernels of OpenBLAS are for x86-64")
def test_two_kernels_of_openblas_give_the_same_level_1_data(problem):
    has_avx512 = sys.platform == "linux" and "avx512f" in Path("/proc/cpuinfo").read_text()
    problem.forks = False  # OpenBLAS chooses its kernel when it is loaded
    found = []
    for kernel in "Haswell", "SkylakeX" if has_avx512 else "Nehalem":
        problem.multiclosure("export", "--data", f"{kernel}.csv", env={"OPENBLAS_CORETYPE": kernel})
        found.append(pd.read_csv(problem.folder / f"{kernel}.csv")["level1"].to_numpy())
    assert found[0] == pytest.approx(found[1], abs=1e-9)


@pytest.mark.parametrize(
    ("rule", "scenario"), [("estimate_lambda", "0.5/plain"), ("compare_refit", "0.5/null-w-second")]
)
def test_an_analysis_that_draws_other_data_stops(problem, monkeypatch, rule, scenario):
    in_process.fit(layout := problem.layout(**{"flagging.abc": None}))
    monkeypatch.setattr("multiclosure.closure.streams.ndtri", lambda uniform: uniform)
    with pytest.raises(StudyError, match="was fitted to other data than this analysis has"):
        run_job(rule, layout, scenario)
