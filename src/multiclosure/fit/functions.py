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
"""Correlations, by the distance in correlation lengths."""


def process(t: FloatArray, sigma: FloatArray, kernel: str = "squared_exponential", length: float = 1.0) -> Gaussian:
    """A Gaussian process of mean zero and standard deviation `sigma`, at the coordinates `t`."""
    correlation = KERNELS[kernel](np.abs(np.subtract.outer(t, t)) / length)
    # Unlike eigenvectors, a Cholesky factor is unique, so the same normals give the same function on any machine.
    return Gaussian(np.zeros(len(t)), sigma[:, None] * np.linalg.cholesky(correlation + 1e-10 * np.eye(len(t))))


def pdf_prior(
    x: FloatArray, quadrature: FloatArray, centre: FloatArray, kernel: str, length: float, amplitude: float
) -> Gaussian:
    """An independent process for each flavour about `centre` (flavours, nodes), which obeys the sum rules.

    Its standard deviation is `amplitude` times the local rms of `centre`, which has none of that function's zeros.
    """
    t = -np.log(x) + 5 * (1 - x)
    window = KERNELS["squared_exponential"](np.subtract.outer(t, t) / 0.5)
    envelopes = np.sqrt(centre**2 @ window / window.sum(axis=0))
    flavours = np.eye(len(centre))
    root = sum(
        np.kron(np.diag(one), process(t, amplitude * each, kernel, length).root)
        for one, each in zip(flavours, envelopes, strict=True)
    )
    rules = sum_rules.as_matrix(x, quadrature)
    return Gaussian(centre.ravel(), np.asarray(root)).constrained(rules, np.array(sum_rules.TOTALS))


@dataclass(frozen=True)
class BackusGilbert:
    """The estimate is `coefficients` (nodes, points) times the data, Eq. (84). It is the true function, smeared by
    integrating it with `resolution` (nodes, nodes), Eq. (85)."""

    coefficients: FloatArray
    resolution: FloatArray

    def estimate(self, data: FloatArray) -> FloatArray:
        return self.coefficients @ data


def backus_gilbert(kernels: FloatArray, weights: FloatArray, noise: FloatArray | float = 0.0) -> BackusGilbert:
    """For data ∫ kernels(x) u(x) dx, with `kernels` (points, nodes) and the quadrature's `weights` (nodes,).

    Adding a multiple of the data's covariance as `noise` trades resolution for stability.
    """
    coefficients = np.linalg.solve(kernels * weights @ kernels.T + noise, kernels).T.astype(float)
    return BackusGilbert(coefficients, coefficients @ kernels)
