"""Verdicts on Gaussian fits, whose true errors are known."""

import numpy as np
import pytest

from multiclosure.data.metric import Diagonal
from multiclosure.estimators.checks import run_checks
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.holdout import replica_correlation
from multiclosure.estimators.reduced import reduce
from multiclosure.estimators.verdict import judge


def study(seed, parameters=6, fits=25, replicas=20, errors=1.0, bias=0.0, shared=0.0):
    """Each fit's parameters (replicas, parameters), with unit uncertainties about a truth of zero."""
    generator = np.random.default_rng(seed)
    seeds = np.sqrt(shared) * generator.normal(size=(replicas, parameters))
    return [
        bias
        + errors * generator.normal(size=parameters)
        + seeds
        + np.sqrt(1 - shared) * generator.normal(size=seeds.shape)
        for _ in range(fits)
    ]


def checked(fits, forward=None, only_total=False, **options):
    """The data are three datasets of the parameters times `forward`, with unit uncertainties."""
    count = fits[0].shape[1]
    forward = np.random.default_rng(0).normal(size=(count, 3 * count)) if forward is None else forward
    points = np.arange(forward.shape[1])
    datasets = {name: (part, False) for name, part in zip("ABC", np.array_split(points, 3), strict=True)}
    regions = {f"p{k}": np.array([k]) for k in range(count)}
    if only_total:
        datasets = regions = {}
    groups = reduce(lambda: (fit @ forward for fit in fits), 0 * points, datasets | {"total": (points, True)}, 1e-7)
    spaces = {
        name: DataSpace(group, Diagonal(np.ones(len(group.basis))), 0 * group.offsets) for name, group in groups.items()
    }
    places = reduce(lambda: fits, np.zeros(count), {"all": (np.arange(count), True)}, 1e-7)["all"]
    return run_checks(spaces, places, regions, np.random.default_rng(1), explained_variance=0.99, **options)


def total_of(fits):
    """The check of the total R_b, without the cost of the other checks."""
    return next(check for check in checked(fits, only_total=True).checks if check.estimator == "R_b")


def verdict_of(fits, forward=None):
    return judge(checked(fits, forward).checks)


@pytest.mark.parametrize(("errors", "kind"), [(1.5, "too small"), (0.8, "cautious"), (0.4, "too large")])
def test_the_ratio_is_that_of_true_errors_to_quoted_ones(errors, kind):
    verdict = verdict_of(study(0, fits=200, errors=errors))
    assert (verdict.kind, verdict.faithful) == (kind, kind == "cautious")
    assert verdict.overall.check.ratio == pytest.approx(errors, abs=3 * verdict.overall.check.ratio_error)
    assert verdict.overall.check.ratio_error < 0.03 * max(errors, 1)


def test_the_noise_of_the_mean_sets_no_floor():
    total = total_of(study(0, fits=400, replicas=10, errors=0.15))
    assert np.sqrt(total.squares.mean()) > 0.33
    assert total.ratio == pytest.approx(0.15, abs=3 * total.ratio_error)
    assert total.ratio_error < 0.02


def test_the_error_of_the_ratio_is_its_scatter():
    totals = [total_of(study(seed, errors=1.5)) for seed in range(40)]
    errors = np.mean([total.ratio_error for total in totals])
    assert errors == pytest.approx(np.std([total.ratio for total in totals]), rel=0.3)


@pytest.mark.parametrize(
    ("changes", "kind"),
    [({"bias": 2.0}, "too small"), ({"errors": 2.5}, "too small"), ({"errors": 0.1}, "too large")],
    ids=str,
)
def test_one_wrong_parameter_among_many_fails_the_study_and_is_named(changes, kind):
    is_wrong = np.arange(40) == 7
    usual = {"bias": 0.0, "errors": 1.0}
    only_there = {key: np.where(is_wrong, value, usual[key]) for key, value in changes.items()}
    verdict = verdict_of(study(0, parameters=40, replicas=40, **only_there))
    assert verdict.overall.check.ratio == pytest.approx(1, abs=0.15)
    assert (verdict.kind, verdict.worst(verdict.others).check.name) == (kind, "p7")


def test_a_direction_that_the_cut_drops_is_still_judged():
    forward = np.vstack([np.ones(9), 0.01 * np.linspace(-1, 1, 9)])
    verdict = verdict_of(study(0, parameters=2, fits=100, errors=np.array([1, 3])), forward)
    assert verdict.overall.failure is None
    assert verdict.kind == "too small"


def test_a_small_local_bias_is_no_failure_however_well_it_is_measured():
    verdict = verdict_of(study(0, parameters=30, fits=400, errors=0.9, bias=0.65 * (np.arange(30) == 3)))
    worst = verdict.worst(verdict.others)
    assert (worst.check.name, worst.p_too_small < 0.002, verdict.faithful) == ("p3", True, True)


def test_a_tiny_study_is_not_called_faithful():
    verdict = verdict_of(study(0, parameters=1, fits=3, replicas=3))
    assert (verdict.kind, verdict.faithful) == ("undecided", False)


def renumbered(fits):
    """As after vetoes, which take another tenth out of each fit."""
    generator = np.random.default_rng(0)
    return [fit[generator.random(len(fit)) > 0.1] for fit in fits]


@pytest.mark.parametrize(("shared", "replicas"), [(0.0, 30), (0.5, 30), (0.8, 30), (1.0, 30), (0.8, 100)])
def test_shared_seeds_are_measured_and_leave_the_ratio_at_one(shared, replicas):
    fits = renumbered(study(0, parameters=50, replicas=replicas, shared=shared))
    found = checked(fits, may_share_seeds=True)
    total = judge(found.checks).overall.check
    assert found.replica_correlation == pytest.approx(shared, abs=0.1)
    assert total.ratio == pytest.approx(1, abs=3 * total.ratio_error)
    assert total.ratio_error < 0.1
    if shared == 0.8:
        assert judge(checked(fits).checks).overall.failure == "too small"


def test_independent_fits_are_rarely_taken_to_share_seeds():
    def correlation(seed):
        fits = study(seed, parameters=2 + seed % 20, fits=3 + seed % 7, replicas=6 + seed % 30)
        rows = np.arange(fits[0].shape[1])
        reduced = reduce(lambda: fits, 0 * rows, {"all": (rows, False)}, 0)["all"]
        return replica_correlation(reduced, np.eye(reduced.basis.shape[1]))

    assert np.mean([correlation(seed) > 0 for seed in range(300)]) < 0.05
