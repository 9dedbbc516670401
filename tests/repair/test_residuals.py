"""A fit's residuals, against the plain minimisation over nuisance parameters."""

import numpy as np
import pytest
from repair_problems import POINTS, STAT, problem

import multiclosure as mc


@pytest.fixture(scope="module")
def results():
    sharing = problem(
        lambda x: {"level of A": np.full(len(x), 0.3), "tilt": 0.3 * x}, inconsistency={"kind": "outliers"}
    )
    return mc.closure(sharing, mc.Linear(), [1, 0], fits=60, replicas=20, report={"fit": 2}, cores=1)


def test_shifts_and_pulls_are_those_that_minimise_chi2(results):
    ensemble = results.ensemble(0, fit=2)
    covariance = ensemble.universe.covariance
    systematics = covariance.systematics(covariance.labels)
    design = np.vstack([systematics / STAT, np.eye(len(covariance.labels))])
    shifts, (chi2,), *_ = np.linalg.lstsq(design, np.pad(ensemble.residuals() / STAT, (0, len(covariance.labels))))

    points, nuisances, groups = (
        results.tables[name].query("`lambda` == 0") for name in ("residuals", "nuisances", "chi2")
    )
    assert points["shifted_theory"].to_numpy() == pytest.approx(points["theory"] + systematics @ shifts)
    assert points["pull"].to_numpy() == pytest.approx((points["data"] - points["shifted_theory"]) / STAT)
    by_name = nuisances.set_index("systematic").loc[covariance.labels]
    assert by_name["shift"].to_numpy() == pytest.approx(shifts)
    assert by_name["error"].to_numpy() == pytest.approx(np.sqrt(np.linalg.inv(design.T @ design).diagonal()))
    assert nuisances["shift"].abs().is_monotonic_decreasing
    assert list(groups["group"]) == ["A", "B", "C", "D", "A+B", "total"]
    assert groups["chi2"].iloc[-1] == pytest.approx(chi2 / (4 * POINTS))
    assert ensemble.pulls()["pull"].to_numpy() == pytest.approx(points["pull"])


def test_bins_show_an_excess_only_where_there_is_one(results):
    consistent = np.concatenate([results.ensemble(1, fit).residual_table("bins")["n_sigma"] for fit in range(60)])
    assert abs(consistent.mean()) < 0.15
    assert consistent.std() == pytest.approx(1, abs=0.1)

    ensemble = results.ensemble(0, fit=5)
    outliers = ensemble.universe.data != results.ensemble(1, fit=5).universe.data
    worst = ensemble.residual_table("bins").query("kind == 'fitted'").nlargest(1, "n_sigma").iloc[0]
    assert worst["group"] == "B"
    assert results.kinematics["x"][outliers].between(worst["low"], worst["high"]).any()


def test_any_universe_can_be_drawn(results):
    def drawn(**which):
        return results.plot("nuisances", **which).axes[0].lines[0].get_xdata()

    assert list(drawn(lam=1, fit=7)) == list(results.ensemble(1, fit=7).nuisances()["shift"])
    assert list(drawn()) == list(results.ensemble(0, fit=2).nuisances()["shift"])
    with pytest.raises(mc.StudyError, match="not of one fit"):
        results.plot("deltas", fit=1)
