"""The estimators, against validphys, their definitions, and Gaussian fits whose bias is known."""

import json

import numpy as np
import pytest

from multiclosure.data.metric import Dense, Diagonal
from multiclosure.estimators import normalised_bias
from multiclosure.estimators.bias import bias_of
from multiclosure.estimators.checks import run_checks
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.reduced import reduce
from multiclosure.estimators.summary import estimate


def test_against_validphys(reference):
    expected = json.loads((reference / "validphys/estimators.json").read_text())
    with np.load(reference / "validphys/estimators.npz") as archive:
        predictions, truth, labels, deltas = (archive[key] for key in ("predictions", "truth", "dataset", "deltas"))
    convention = np.sqrt(30 / 29)  # validphys divides the covariance by N_rep
    cases = [(labels == k, False, numbers) for k, numbers in enumerate(expected["datasets"])]
    for points, standardise, numbers in [*cases, (labels >= 0, True, expected["total"])]:
        bias = normalised_bias(predictions[..., points], truth[points], standardise=standardise)
        assert bias.n_components == numbers["n_comp"]
        assert bias.value * convention == pytest.approx(numbers["R_b"], rel=1e-9)
        assert np.mean((bias.deltas * convention) ** 2, axis=1) == pytest.approx(numbers["bias_per_fit"], rel=1e-9)
    assert np.abs(bias.deltas) * convention == pytest.approx(np.abs(deltas), rel=1e-9)
    assert bias.xi(1 / convention) == pytest.approx(expected["total"]["xi_1sigma"], rel=1e-9)


def gaussian_fits(sizes, bias=1.0, seed=0, points=30, rank=12):
    generator = np.random.default_rng(seed)
    root = generator.normal(size=(rank, points)) * 0.8 ** np.arange(rank)[:, None] * np.geomspace(1e-3, 1e3, points)
    return [(bias * generator.normal(size=rank) + generator.normal(size=(size, rank))) @ root for size in sizes]


def directly(fits, truth, covariance, noise, standardise):
    """R_b, R_bv and Δχ² by their definitions."""
    spread = np.mean([np.cov(fit.T) for fit in fits], axis=0)
    offsets = np.array([fit.mean(axis=0) - truth for fit in fits])
    scale = np.sqrt(np.diag(spread)) if standardise else np.ones(len(truth))
    variances, vectors = np.linalg.eigh(spread / np.outer(scale, scale))
    kept = slice(-1 - np.searchsorted(np.cumsum(variances[::-1]), 0.99 * variances.sum()), None)
    inverse = np.linalg.inv(covariance)

    def chi2(residuals):
        return np.einsum("fi,ij,fj->f", residuals, inverse, residuals).mean()

    r_b = np.sqrt(np.mean((offsets / scale @ vectors[:, kept]) ** 2 / variances[kept]))
    return (
        r_b,
        np.sqrt(chi2(offsets) / np.trace(inverse @ spread)),
        (chi2(offsets - noise) - chi2(noise)) / len(truth),
    )


@pytest.mark.parametrize("standardise", [False, True])
@pytest.mark.parametrize("sizes", [[9, 20, 14, 11], [3, 4]], ids=["full rank", "fewer replicas than directions"])
def test_the_reduced_fits_and_their_bootstrap_equal_the_definitions(sizes, standardise):
    fits = gaussian_fits(sizes)
    generator = np.random.default_rng(1)
    units = np.geomspace(1e-3, 1e3, 30)
    truth = 0.1 * generator.normal(size=30) * units
    noise = generator.normal(size=(len(fits), 30)) * units
    covariance = (np.eye(30) + 0.5) * np.outer(units, units)
    reduced = reduce(lambda: fits, truth, {"all": (np.arange(30), standardise)}, 0)["all"]
    data = DataSpace(reduced, Dense(covariance), noise)

    def ours(sample):
        found = data.estimators(sample)
        return (bias_of(reduced, sample, 0.99).value, found["R_bv"], found["delta_chi2"])

    assert ours(reduced.observed()) == pytest.approx(directly(fits, truth, covariance, noise, standardise), rel=1e-6)
    again = np.random.default_rng(2)
    picked = again.integers(len(fits), size=len(fits))
    resampled = [fits[k][again.integers(sizes[k], size=sizes[k])] for k in picked]
    expected = directly(resampled, truth, covariance, noise[picked], standardise)
    assert ours(reduced.bootstrap(np.random.default_rng(2))) == pytest.approx(expected, rel=1e-6)


def estimates(fits):
    reduced = reduce(lambda: fits, np.zeros(30), {"all": (np.arange(30), True)}, 1e-7)["all"]
    data = DataSpace(reduced, Diagonal(np.geomspace(1e-3, 1e3, 30)), np.zeros((len(fits), 30)))
    generator = np.random.default_rng(0)
    faithful = run_checks({"total": data}, reduced, {}, generator, explained_variance=0.99).faithful["total"]
    return estimate(reduced, data, np.random.default_rng(0), explained_variance=0.99, samples=100) | faithful


@pytest.mark.parametrize("bias", [1.0, 2.0])
def test_a_large_gaussian_study_gives_its_bias(bias):
    found = estimates(gaussian_fits([100] * 100, bias))
    for name in "R_b", "R_bv":
        assert found[name].value == pytest.approx(bias, abs=3 * found[name].error)
        assert found[name].error < 0.05 * bias
    assert found["xi_1sigma"].value == pytest.approx({1: 0.683, 2: 0.383}[bias], abs=3 * found["xi_1sigma"].error)


def test_errors_and_faithful_values_match_repeated_small_studies():
    studies = [gaussian_fits([6] * 10, seed=seed) for seed in range(300)]
    values = [normalised_bias(fits, np.zeros(30), standardise=True).value for fits in studies]
    estimated = [estimates(fits) for fits in studies[:10]]
    assert np.mean(values) > 1.05
    assert np.mean([study["R_b_faithful"].value for study in estimated]) == pytest.approx(np.mean(values), abs=0.03)
    assert np.mean([study["R_b_faithful"].error for study in estimated]) == pytest.approx(np.std(values), rel=0.25)
    assert 1 < np.mean([study["R_b"].error for study in estimated]) / np.std(values) < 2


def test_the_smallest_study_has_finite_errors():
    assert np.isfinite([[found.value, found.error] for found in estimates(gaussian_fits([2, 2])).values()]).all()


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (np.ones((3, 4)), "Expected"),
        (np.ones((3, 1, 2)), "at least 2 replicas"),
        (np.full((3, 4, 2), np.nan), "finite"),
        (np.ones((3, 4, 2)), "do not differ"),
    ],
)
def test_bad_arrays_are_refused(predictions, message):
    with pytest.raises(ValueError, match=message):
        normalised_bias(predictions, np.zeros(2))
