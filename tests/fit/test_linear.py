"""Equation numbers are those of arXiv:2111.05787."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from multiclosure.fit import functions
from multiclosure.fit.linear import Gaussian, UnderdeterminedError, linearised_posterior, posterior
from multiclosure.theory import grid, pdfs

G, Y = np.array([1.0, -2.0, 0.5]), 1.7
C_X = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, -0.2], [0.1, -0.2, 0.5]])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=25)


def positive(generator, size):
    root = generator.standard_normal((size, size + 2))
    return root @ root.T


@pytest.mark.parametrize("gamma", [0.7, 1e-7])
def test_one_point_has_eqs_27_and_28_and_their_limits_29_to_32(gamma):
    found, along = posterior(G, Y, gamma**2, Gaussian.of(np.zeros(3), C_X)), C_X @ G
    assert found.mean == pytest.approx(along * Y / (gamma**2 + G @ along))
    assert found.covariance == pytest.approx(C_X - np.outer(along, along) / (gamma**2 + G @ along))
    if gamma < 1e-3:
        assert G @ found.mean == pytest.approx(Y)
        assert found.covariance @ G == pytest.approx(0, abs=1e-12)


def test_a_wide_prior_has_eqs_34_to_36():
    sigma = 1e8
    found = posterior(G, Y, 1e-10, Gaussian.of(np.zeros(3), sigma * np.eye(3)))
    assert found.mean == pytest.approx(Y * G / (G @ G))
    assert found.covariance / sigma == pytest.approx(np.eye(3) - np.outer(G, G) / (G @ G))
    plane = posterior([3.0, 0.0], Y, 1e-10, Gaussian.of(np.zeros(2), sigma * np.eye(2)))
    assert plane.covariance == pytest.approx(np.diag([0, sigma]), abs=1e-9)


@pytest.mark.parametrize("gamma", [0.7, 1e-7])
def test_one_parameter_has_eqs_39_and_40_and_their_limits_41_to_43(gamma):
    y = np.array([0.9, -2.3, 0.2])
    found = posterior(G[:, None], y, gamma**2 * np.eye(3), Gaussian.of(0, 1))
    assert [found.mean[0], found.covariance[0, 0]] == pytest.approx(np.array([G @ y, gamma**2]) / (gamma**2 + G @ G))
    if gamma < 1e-3:
        assert found.mean[0] == pytest.approx(optimize.minimize_scalar(lambda u: ((y - G * u) ** 2).sum()).x)
        assert found.covariance[0, 0] < 1e-13


@seeded
@given(st.integers(0, 2**32), st.integers(1, 4), st.booleans())
def test_a_sequential_update_equals_a_joint_one_and_eqs_47_and_48(seed, size, flat):
    generator = np.random.default_rng(seed)
    forward, data = generator.standard_normal((9, size)), generator.standard_normal(9)
    covariance = positive(generator, 9) * np.equal.outer(np.arange(9) < 6, np.arange(9) < 6)
    prior = None if flat else Gaussian.of(generator.standard_normal(size), positive(generator, size))
    joint, first = (
        posterior(forward, data, covariance, prior),
        posterior(forward[:6], data[:6], covariance[:6, :6], prior),
    )
    second = posterior(forward[6:], data[6:], covariance[6:, 6:], first)
    weighed, precision = (
        np.linalg.solve(covariance, forward).T,
        np.linalg.inv(prior.covariance) if prior else np.zeros((size, size)),
    )
    expected = np.linalg.inv(weighed @ forward + precision)
    for found in joint, second:
        assert found.covariance == pytest.approx(expected, rel=1e-6, abs=1e-10)
        assert found.mean == pytest.approx(
            expected @ (weighed @ data + (precision @ prior.mean if prior else 0)), abs=1e-8
        )
    assert first.through(forward[6:]).covariance == pytest.approx(forward[6:] @ first.covariance @ forward[6:].T)


def test_a_flat_prior_takes_parameters_in_any_units_and_names_one_that_is_free():
    forward = np.array([[1e9, 1e-9, 1.0], [2e9, 3e-9, 1.0], [1e9, -1e-9, 4.0]])
    assert posterior(forward, forward @ [1e-9, 1e9, 2], np.eye(3)).mean == pytest.approx(
        [1e-9, 1e9, 2], rel=1e-9, abs=0
    )
    with pytest.raises(UnderdeterminedError, match="parameter 1"):
        posterior(forward * [1, 0, 1], np.ones(3), np.eye(3))
    with pytest.raises(UnderdeterminedError):
        posterior(forward[:2], np.ones(2), np.eye(2))


def test_relinearising_converges_to_the_most_probable_model():
    t = np.linspace(0, 2, 8)
    data, prior, about = 2 * np.exp(-t) + 0.05 * np.sin(9 * t), Gaussian.of([1, 0.5], np.eye(2)), np.array([1, 0.5])

    def model(u):
        return u[0] * np.exp(-u[1] * t), np.exp(-u[1] * t)[:, None] * np.column_stack([np.ones(8), -u[0] * t])

    for _ in range(12):
        about = linearised_posterior(model, about, data, 0.01 * np.eye(8), prior).mean
    best = optimize.least_squares(lambda u: [*(model(u)[0] - data) / 0.1, *u - prior.mean], [1, 0.5], xtol=1e-12).x
    assert about == pytest.approx(best, rel=1e-6)


def test_backus_gilbert_is_the_process_with_a_white_prior_and_no_noise():
    x, weights = np.polynomial.legendre.leggauss(40)
    kernels, true = np.exp(-np.outer([0.0, 1, 2.5, -2], x)), np.sin(3 * x) + x**2
    data, estimate = kernels * weights @ true, functions.backus_gilbert(kernels, weights)
    white = functions.process(x, weights**-0.5, "white")  # δ(x − x') on these nodes
    assert posterior(kernels * weights, data, 1e-16 * np.eye(4), white).mean == pytest.approx(
        estimate.estimate(data), abs=1e-8
    )
    assert estimate.resolution * weights @ true == pytest.approx(estimate.estimate(data))
    noisy = functions.backus_gilbert(kernels, weights, 0.1 * np.eye(4)).estimate(data)
    assert posterior(kernels * weights, data, 0.1 * np.eye(4), white).mean == pytest.approx(noisy)


@pytest.mark.parametrize(
    ("kernel", "at_one"),
    [
        ("squared_exponential", 0.6065),
        ("matern52", 0.5240),
        ("matern32", 0.4834),
        ("exponential", 0.3679),
        ("white", 0),
    ],
)
def test_each_kernel_gives_a_prior_that_obeys_the_sum_rules(kernel, at_one):
    assert functions.process(np.array([0, 2.0]), np.array([1, 3.0]), kernel, 2).covariance[0, 1] == pytest.approx(
        3 * at_one, abs=2e-4
    )
    prior = functions.pdf_prior(grid.X, grid.QUADRATURE, pdfs.builtin_truth(), kernel, 0.5, 0.3)
    sample = (prior.mean + prior.root @ np.random.default_rng(0).standard_normal(prior.root.shape[1])).reshape(8, -1)
    momentum = (sample[0] + sample[1]) * grid.X @ grid.QUADRATURE
    assert [momentum, *sample[2:5] @ grid.QUADRATURE] == pytest.approx([1, 3, 1, 3])
    assert np.sqrt(prior.covariance[20, 20]) == pytest.approx(0.3 * prior.mean[20], rel=0.03)
