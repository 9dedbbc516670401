"""Bayesian inference for a linear forward map: Sect. 2.2, 2.3 and 3.2 of arXiv:2111.05787. It needs numpy alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from multiclosure.arrays import FloatArray
from multiclosure.data.metric import Dense

UNDETERMINED = 1e-10
"""Data do not determine a direction whose singular value is a smaller share of the largest than this."""


@dataclass(frozen=True)
class Gaussian:
    """The distribution of mean + root·a, where a is a vector of standard normal numbers."""

    mean: FloatArray
    """The mean (parameters,)."""
    root: FloatArray
    """A matrix (parameters, directions) with root·rootᵀ as the covariance."""
    flat: bool = False
    """If this is set, any a is as likely as any other."""

    @classmethod
    def of(cls, mean: ArrayLike, covariance: ArrayLike) -> Self:
        """Make one from its `mean` (parameters,) and `covariance` (parameters, parameters), which may be singular."""
        variances, vectors = np.linalg.eigh(np.atleast_2d(covariance))
        return cls(np.atleast_1d(mean).astype(float), vectors * np.sqrt(np.maximum(variances, 0)))

    @property
    def covariance(self) -> FloatArray:
        return self.root @ self.root.T

    def through(self, forward: ArrayLike) -> Self:
        """Return the distribution of `forward` (points, parameters) times the model: Eqs. (54) and (55)."""
        matrix = np.atleast_2d(forward)
        return replace(self, mean=matrix @ self.mean, root=matrix @ self.root)

    def constrained(self, rows: FloatArray, values: FloatArray) -> Self:
        """Return the distribution given that `rows` (constraints, parameters) times the model are exactly `values`."""
        seen = rows @ self.root
        inverse = np.linalg.pinv(seen)
        return replace(
            self,
            mean=self.mean + self.root @ inverse @ (values - rows @ self.mean),
            root=self.root - self.root @ inverse @ seen,
        )


class UnderdeterminedError(ValueError):
    """With a flat prior, the data leave a direction free. `parameter` is the one that moves most along it."""

    def __init__(self, parameter: int) -> None:
        super().__init__(f"The data do not determine parameter {parameter}, and the prior is flat.")
        self.parameter = parameter


class Solver:
    """The posterior for any data and any mean of the prior, Eqs. (47) to (50).

    `forward` (points, parameters) takes the model to the data. `whiten` multiplies an array (points, ...) by the
    inverse of a root of the data's covariance, as `Metric.whiten` does.
    """

    basis: FloatArray
    """The directions (parameters, directions) in which both the prior and the data are diagonal."""
    left: FloatArray
    """The whitened data (points, directions) that measure each direction."""
    singular: FloatArray
    """The root of the precision (directions,) with which they measure it."""
    precision: FloatArray
    """The precision (directions,) of the data and the prior together."""

    def __init__(self, forward: FloatArray, whiten: Callable[[FloatArray], FloatArray], prior: Gaussian) -> None:
        self.forward = forward
        self.whiten = whiten
        whitened = whiten(forward @ prior.root)
        n_points, n_directions = whitened.shape
        scale = np.ones(n_directions)
        if prior.flat:  # Each direction is measured by its effect on the data, so that its units do not matter.
            norms = np.linalg.norm(whitened, axis=0)
            scale = np.where(norms > 0, norms, 1)
        # With fewer points than directions, rows of zeros make the decomposition give all the directions.
        padded = np.pad(whitened / scale, [(0, max(n_directions - n_points, 0)), (0, 0)])
        left, self.singular, right = np.linalg.svd(padded, full_matrices=False)
        if prior.flat and self.singular[-1] <= UNDETERMINED * self.singular[0]:
            raise UnderdeterminedError(int(np.abs(prior.root @ right[-1]).argmax()))
        self.left = left[:n_points]
        self.basis = prior.root / scale @ right.T
        prior_precision = 0 if prior.flat else 1
        self.precision = self.singular**2 + prior_precision

    @property
    def root(self) -> FloatArray:
        """A root (parameters, directions) of the posterior's covariance."""
        return self.basis / np.sqrt(self.precision)

    def solve(self, data: FloatArray, means: FloatArray) -> FloatArray:
        """Return the most probable models (..., parameters) for `data` (..., points) and the prior's `means`."""
        residuals = data - means @ self.forward.T
        pulls = self.whiten(residuals.T).T @ self.left
        return means + pulls * (self.singular / self.precision) @ self.basis.T


def posterior(forward: ArrayLike, data: ArrayLike, covariance: ArrayLike, prior: Gaussian | None = None) -> Gaussian:
    """Return the distribution of the model, given that data = forward·model + noise.

    `forward` is (points, parameters), `data` is (points,), and `covariance` (points, points) is that of the noise.
    Without a `prior`, a flat one is used. The result can serve as the prior for further data.

    >>> found = posterior([[1.0], [1.0]], [1.0, 3.0], [[1.0, 0.0], [0.0, 1.0]])
    >>> found.mean.round(3), found.covariance.round(3)
    (array([2.]), array([[0.5]]))
    """
    matrix = np.atleast_2d(np.asarray(forward, dtype=float))
    prior = prior or Gaussian(np.zeros(matrix.shape[1]), np.eye(matrix.shape[1]), flat=True)
    solver = Solver(matrix, Dense(np.atleast_2d(np.asarray(covariance, dtype=float))).whiten, prior)
    return Gaussian(solver.solve(np.atleast_1d(np.asarray(data, dtype=float)), prior.mean), solver.root)


def linearised_posterior(
    model: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
    about: FloatArray,
    data: FloatArray,
    covariance: FloatArray,
    prior: Gaussian | None = None,
) -> Gaussian:
    """Return the `posterior` of a nonlinear model that is expanded about the fit `about` (parameters,): Eq. (67).

    `model` takes parameters to the predictions (points,) and their Jacobian (points, parameters). The posterior's mean
    is one Gauss-Newton step from `about`.
    """
    predictions, jacobian = model(about)
    return posterior(jacobian, data - predictions + jacobian @ about, covariance, prior)
