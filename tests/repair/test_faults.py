"""Each kind of fault draws what its definition says, and is labelled by what was drawn."""

import numpy as np
import pandas as pd
import pytest
from repair_problems import POINTS, STAT, problem

import multiclosure as mc
from multiclosure.closure.faults import faults

B = slice(POINTS, 2 * POINTS)
X = np.linspace(-0.7, 0.9, POINTS)
KINDS = {
    "systematics": "understated systematics",
    "statistical": "understated uncorrelated uncertainty",
    "correlation": "wrong correlations",
    "outliers": "outliers",
    "offset": "offset",
}


def injected(lam, fit=0, **inconsistency):
    """What the fault adds to the data of B."""
    faulty = problem(inconsistency=inconsistency)
    difference = faulty.level1(1, fit, lam=lam) - problem().level1(1, fit)
    assert not np.delete(difference, B).any()
    return difference[B]


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_is_absent_at_one_and_labelled_below(kind):
    faulty, plain = problem(inconsistency={"kind": kind}), problem()
    assert faulty.level1(1, 3, lam=1.0) == pytest.approx(plain.level1(1, 3), abs=1e-14)
    assert faulty.told(1.0).matrix() == pytest.approx(plain.covariance.matrix())
    assert not any(row["inconsistent"] for row in faults(faulty, 1.0))
    assert [row["fault"] for row in faults(faulty, 0.5)] == [None, KINDS[kind], None, None]


def test_the_fit_is_told_lambda_times_the_uncorrelated_uncertainty():
    faulty = problem(inconsistency={"kind": "statistical", "points": [0, 2]})
    assert faulty.told(0.5).parts["B"].sigma[:4] == pytest.approx(STAT * np.array([0.5, 1, 0.5, 1]))
    with pytest.raises(mc.StudyError, match="no uncorrelated uncertainty for B"):
        mc.closure(faulty, mc.Linear(), 0.0)


def test_a_share_of_the_variance_is_independent_between_bins():
    lam = 0.6
    faulty = problem(inconsistency={"kind": "correlation", "systematics": ["level"], "variable": "x", "bins": 4})
    in_one_bin = np.equal.outer(np.arange(POINTS) // 10, np.arange(POINTS) // 10)
    published = faulty.covariance.matrix()[B, B]
    expected = published - 0.3**2 * (1 - lam**2) * ~in_one_bin
    assert faulty.distribution(lam).noise.matrix()[B, B] == pytest.approx(expected)
    assert faulty.told(lam).matrix()[B, B] == pytest.approx(published)

    # The same standard normals at every λ: the data are a + λ·b + √(1 − λ²)·c.
    lambdas = np.array([0, 0.3, 0.6, 0.8, 1])
    data = np.array([faulty.level1(1, 0, lam=each)[B] for each in lambdas])
    design = np.column_stack([np.ones(5), lambdas, np.sqrt(1 - lambdas**2)])
    assert design @ np.linalg.lstsq(design, data)[0] == pytest.approx(data)
    assert np.ptp(data, axis=0).max() > 0.1


def test_outliers_are_the_same_points_at_every_lambda_and_others_in_each_universe():
    keys = {"kind": "outliers", "share": 0.1, "sigmas": 3}
    whole = injected(0.0, **keys)
    assert np.abs(whole[whole != 0] / problem().covariance.total[B][whole != 0]) == pytest.approx([3] * 4)
    assert injected(0.25, **keys) == pytest.approx(0.75 * whole)
    assert not np.array_equal(injected(0.0, fit=1, **keys) != 0, whole != 0)


def test_offsets_have_their_shapes(tmp_path):
    true = problem().level0[B]
    assert injected(0.5, kind="offset", size=0.1) == pytest.approx(0.05 * true)
    assert injected(0.0, kind="offset", size=-0.1, variable="x", power=2) == pytest.approx(-0.1 * true * (X / 0.9) ** 2)
    pd.DataFrame({"index": range(POINTS), "Tail": X**3, "other": 1.0})[::-1].to_csv(tmp_path / "a.csv", index=False)
    assert injected(0.0, kind="offset", file=str(tmp_path / "a.csv"), column="Tail") == pytest.approx(X**3)
    with pytest.raises(mc.StudyError, match="several columns"):
        injected(0.0, kind="offset", file=str(tmp_path / "a.csv"))


@pytest.mark.parametrize("kind", ["statistical", "correlation", "outliers", "offset"])
def test_the_fits_are_as_the_forecast_expects(kind):
    faulty = problem(
        lambda x: {"level": np.full(len(x), 0.2 if kind == "correlation" else 0.1)}, inconsistency={"kind": kind}
    )
    tables = mc.closure(faulty, mc.Linear(), 0.3, fits=150, replicas=20, estimators={"bootstrap": 20}).tables
    found, expected = (
        tables[name].query("group == 'total' and estimator == 'R_bv'").iloc[0] for name in ("estimators", "forecast")
    )
    assert found["value"] == pytest.approx(expected["value"], abs=3 * found["error"])
    assert expected["value"] > 1.1


@pytest.mark.parametrize(
    ("keys", "lam", "message"),
    [
        ({"kind": "outliers", "bins": 3}, 0, "'bins' does nothing for the kind 'outliers'"),
        ({"kind": "offset", "power": 2}, 0, "'power' needs a 'variable'"),
        ({"kind": "correlation", "variable": "Q2"}, 0, "B has no variable 'Q2'"),
        ({"kind": "correlation"}, 1.5, "λ cannot be 1.5"),
        ({"kind": "outliers", "points": [99]}, 0, "B has no point 99"),
    ],
)
def test_a_fault_that_cannot_be_drawn_is_refused(keys, lam, message):
    with pytest.raises(mc.StudyError, match=message):
        mc.closure(problem(inconsistency=keys), mc.Linear(), lam)
