"""Inference on functions: Gaussian-process priors and the Backus-Gilbert estimate, Sect. 2.4 of arXiv:2111.05787."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import sum_rules
from multiclosure.fit.linear import Gaussian

KERNELS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "squared_exponential": lambda d: np.exp(-(d**2) / 2),
    "matern52": lambda d: (1 + 5**0.5 * d + 5 / 3 * d**2) * np.exp(-(5**0.5) * d),
    "matern32": lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
    "exponential": lambda d: np.exp(-d),
    "white": lambda d: 1.0 * (d == 0),
}
"""The correlation of two points, as a function of their distance d in correlation lengths."""


def process(t: FloatArray, sigma: FloatArray, kernel: str = "squared_exponential", length: float = 1.0) -> Gaussian:
    """Return a Gaussian process of mean zero at the coordinates `t` (nodes,).

    `sigma` (nodes,) is its standard deviation. `kernel` is one of `KERNELS`, and `length` is its correlation length in
    the units of `t`.
    """
    correlation = KERNELS[kernel](np.abs(np.subtract.outer(t, t)) / length)
    # Unlike eigenvectors, a Cholesky factor is unique, so the same normals give the same function on any machine.
    return Gaussian(np.zeros(len(t)), sigma[:, None] * np.linalg.cholesky(correlation + 1e-10 * np.eye(len(t))))


def pdf_prior(
    x: FloatArray, quadrature: FloatArray, centre: FloatArray, kernel: str, length: float, amplitude: float
) -> Gaussian:
    """Return a prior for the flattened PDF: an independent process for each flavour, under the sum rules.

    `x` (nodes,) is the grid, `quadrature` (nodes,) integrates over ln x, and `centre` (flavours, nodes) is the mean.
    `kernel` and `length` are as in `process`, for the coordinate −ln x + 5(1 − x). The standard deviation is
    `amplitude` times the local rms of `centre`, which unlike `centre` itself has no zeros.
    """
    t = -np.log(x) + 5 * (1 - x)
    window = KERNELS["squared_exponential"](np.subtract.outer(t, t) / 0.5)
    envelopes = np.sqrt(centre**2 @ window / window.sum(axis=0))
    root = np.zeros((centre.size, centre.size))
    for flavour, envelope in enumerate(envelopes):
        columns = slice(flavour * len(x), (flavour + 1) * len(x))
        root[columns, columns] = process(t, amplitude * envelope, kernel, length).root
    integrals = sum_rules.as_matrix(x, quadrature, len(centre))
    totals = np.array([rule.total for rule in sum_rules.rules_of(len(centre))])
    return Gaussian(centre.ravel(), root).constrained(integrals, totals)


@dataclass(frozen=True)
class BackusGilbert:
    """An estimate of a function that is linear in the data."""

    coefficients: FloatArray
    """The matrix (nodes, points) that takes the data to the estimate, Eq. (84)."""
    resolution: FloatArray
    """The estimate is the true function, smeared by integrating it with this kernel (nodes, nodes), Eq. (85)."""

    def estimate(self, data: FloatArray) -> FloatArray:
        """Return the function (nodes,) that these `data` (points,) give."""
        return self.coefficients @ data


def backus_gilbert(kernels: FloatArray, weights: FloatArray, noise: FloatArray | float = 0.0) -> BackusGilbert:
    """Return the Backus-Gilbert estimate of u(x) from data that are ∫ kernels(x) u(x) dx.

    `kernels` is (points, nodes), and `weights` (nodes,) are those of the quadrature. Giving a multiple of the data's
    covariance (points, points) as `noise` trades resolution for stability.
    """
    coefficients = np.linalg.solve(kernels * weights @ kernels.T + noise, kernels).T.astype(float)
    return BackusGilbert(coefficients, coefficients @ kernels)
