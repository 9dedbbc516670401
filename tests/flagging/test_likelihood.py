"""The likelihood tests on a small linear problem, whose two datasets share a systematic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from multiclosure.data.metric import Metric
from multiclosure.flagging import abc, calibration, limits, power
from multiclosure.flagging.likelihood import Form, Likelihood
from multiclosure.flagging.marginal import Marginal

POINTS, TESTED = 80, np.arange(80) < 40
_generator = np.random.default_rng(0)
DESIGN = 3 * _generator.standard_normal((POINTS, 4))
SYSTEMATICS = 0.4 * _generator.standard_normal((POINTS, 14)) * (TESTED[:, None] | (np.arange(14) < 3))
TEMPLATE = 0.3 * _generator.standard_normal((POINTS, 10)) * TESTED[:, None]
FORMS = ["scale", "missing_source"]
NONE = {"scale": 1.0, "missing_source": 0.0}


def sources(form, value):
    """Every correlated source at this value of s or τ."""
    if form == "scale":
        return SYSTEMATICS * np.where(TESTED, value, 1)[:, None]
    return np.hstack([SYSTEMATICS, value * TEMPLATE])


def marginal(form="scale", value=1.0, flat=False):
    own = sources(form, value)
    return Marginal(Metric.of([(np.arange(POINTS), np.eye(POINTS) + own @ own.T)]), DESIGN, flat=flat)


def universes(form, value, count, seed=1):
    every = np.hstack([np.eye(POINTS), sources(form, value), DESIGN])
    return every @ np.random.default_rng(seed).standard_normal((every.shape[1], count))


def analyse(name, residuals, flat=False):
    given = marginal(flat=flat)
    form = (
        Form.scale(given, SYSTEMATICS * TESTED[:, None], SYSTEMATICS)
        if name == "scale"
        else Form.missing_source(given, TEMPLATE)
    )
    z = given.whiten(residuals).T @ form.basis
    likelihood = Likelihood(form, z)
    return likelihood, likelihood.ratios(likelihood.curves(z))


def profiled(form, value, residual, flat):
    """−2 ln L, with the model's parameters and every systematic found by a minimiser, and their volume's term."""
    every = np.hstack([DESIGN, sources(form, value)])
    constrained = np.diag((np.arange(every.shape[1]) >= 4) | (not flat)) * 1.0
    fit = optimize.least_squares(
        lambda n: np.concatenate([residual - every @ n, constrained @ n]), np.zeros(every.shape[1])
    )
    return 2 * fit.cost + np.linalg.slogdet(fit.jac.T @ fit.jac)[1]


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_the_profile_agrees_with_an_independent_minimiser(form, flat):
    residuals = universes(form, 2.5, 1)
    likelihood, ratios = analyse(form, residuals, flat)
    found = {key: values[0] for key, values in likelihood.summary(ratios).items()}

    def curve(value):
        return profiled(form, value, residuals[:, 0], flat)

    best = optimize.minimize_scalar(curve, bounds=(NONE[form], 20))
    assert found["estimate"] == pytest.approx(best.x, rel=5e-3)
    assert found["q0"] == pytest.approx(curve(NONE[form]) - best.fun, abs=0.01)
    assert [curve(found["low"]), curve(found["high"])] == pytest.approx([best.fun + 1] * 2, abs=0.03)


@pytest.mark.parametrize("form", FORMS)
def test_the_fisher_error_is_the_spread_of_the_maximum(form):
    likelihood, ratios = analyse(form, universes(form, 3.0, 1000))
    found = likelihood.summary(ratios)
    assert np.median(found["fisher_error"]) == pytest.approx(found["estimate"].std(), rel=0.15)


@pytest.mark.parametrize("excess", [0, 0.6, 3])
@pytest.mark.parametrize("form", FORMS)
def test_intervals_cover_at_their_stated_rates_and_limits_at_least_at_theirs(form, excess):
    true, count = NONE[form] + excess, 1000
    likelihood, ratios = analyse(form, universes(form, true, count))
    toys = limits.Toys(likelihood, np.random.default_rng(2))
    for level in 0.6827, 0.95:
        low, high = toys.neyman(ratios, level)
        covered = np.mean((low <= true) & (true <= high))
        print(f"{form} at {true}: {covered:.3f} for {level}")
        assert covered == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) * (1 / count + 1 / limits.TOYS)))
    assert np.mean(toys.upper_limits(ratios) >= true) > 0.95 - 3 * np.sqrt(0.05 * 0.95 / count)


@pytest.mark.parametrize("form", FORMS)
def test_asimov_medians_agree_with_monte_carlo(form):
    true = NONE[form] + 1.2
    likelihood, ratios = analyse(form, universes(form, true, 2000))
    expectation = likelihood.form.covariance(true - 1 if form == "scale" else true**2)
    significances, expected = limits.asimov_significances(likelihood, expectation), limits.asimov_limits(likelihood)
    simulated = limits.Toys(likelihood, np.random.default_rng(2)).expected_limits()
    print(form, significances[2], np.median(np.sqrt(ratios[:, 0])), expected, simulated)
    assert significances[2] == pytest.approx(np.median(np.sqrt(ratios[:, 0])), rel=0.15)
    assert expected[2] == pytest.approx(simulated[2], rel=0.15)
    assert (np.diff(expected) > 0).all()


@pytest.mark.parametrize("form", FORMS)
def test_monte_carlo_p_values_have_their_size_and_asymptotic_ones_are_cautious(form):
    likelihood, ratios = analyse(form, universes(form, NONE[form], 4000))
    p_values = calibration.p_values(ratios[:, 0], limits.Toys(likelihood, np.random.default_rng(2)).null_q0)
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=3 * np.sqrt(0.0475 * (1 / 4000 + 1 / limits.NULL_TOYS)))
    assert 0.02 < np.mean(likelihood.summary(ratios)["p_asymptotic"] <= 0.05) < 0.055


def test_there_is_no_form_where_nothing_can_be_seen():
    assert Form.scale(marginal(), 0 * SYSTEMATICS, SYSTEMATICS) is None
    assert Form.missing_source(marginal(flat=True), DESIGN[:, :2]) is None


def test_the_oracle_is_the_likelihood_ratio():
    residuals, shift = universes("scale", 2, 3), np.linspace(0, 1, POINTS)
    found = power.neyman_pearson(marginal(), marginal(value=2), shift, residuals)
    null, true = (
        np.eye(POINTS) + DESIGN @ DESIGN.T + each @ each.T for each in (sources("scale", 1), sources("scale", 2))
    )
    ratio = stats.multivariate_normal(shift, true).logpdf(residuals.T) - stats.multivariate_normal(None, null).logpdf(
        residuals.T
    )
    assert np.diff(found) == pytest.approx(2 * np.diff(ratio), abs=1e-5)


def test_abc_agrees_with_the_exact_posterior():
    generator, form = np.random.default_rng(3), Form.missing_source(marginal(), TEMPLATE)
    parameters, taus = generator.uniform(0, 3, 10_000), np.linspace(0, 3, 601)
    simulated = universes("scale", 1, 10_000) + TEMPLATE @ (parameters * generator.standard_normal((10, 10_000)))
    observed = np.hstack([universes("missing_source", tau, 2, seed) for seed, tau in enumerate([0, 1, 2], 10)])
    z, z_observed = (marginal().whiten(each).T @ form.basis for each in (simulated, observed))
    for samples, own in zip(abc.posteriors(parameters, z, z_observed, 0.05), z_observed, strict=True):
        exact = np.cumsum([stats.multivariate_normal(None, form.covariance(tau**2)).pdf(own) for tau in taus])
        quantiles = np.interp([0.16, 0.5, 0.84], exact / exact[-1], taus)
        assert np.quantile(samples, [0.16, 0.5, 0.84]) == pytest.approx(quantiles, abs=0.15 * np.ptp(quantiles))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.integers(0, 9), st.sampled_from([0.05, 0.1, 0.2, 0.5]))
def test_a_statistic_passes_the_threshold_just_when_its_p_value_is_small(null, observed, alpha):
    (p,) = calibration.p_values(np.array([observed]), np.array(null))
    assert (p <= alpha + 1e-12) == (observed > calibration.threshold(np.array(null), alpha))


def test_the_correction_is_exact_for_any_tests():
    """Of 20 exchangeable universes, each is the observed one in turn, and exactly 4 have any p ≤ 0.2."""
    values = np.random.default_rng(0).exponential([1, 5, 0.1], (20, 3)).cumsum(axis=1)
    smallest = [
        calibration.corrected(calibration.standardise(own, np.delete(values, k, 0))).min()
        for k, own in enumerate(values)
    ]
    assert sorted(smallest) == pytest.approx(np.arange(1, 21) / 20)
