"""The normalised bias R_b and the quantile estimator ξ of arXiv:2503.17447."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from multiclosure.arrays import FloatArray
from multiclosure.estimators.ensemble import Ensemble, Sample, reduce


@dataclass(frozen=True)
class NormalisedBias:
    """`deltas` (fits, components) is the central prediction minus the truth, in units of the PDF uncertainty,
    along each principal component that is kept: Δ/σ of Eqs. (12) and (13)."""

    deltas: FloatArray

    @property
    def n_components(self) -> int:
        return self.deltas.shape[1]

    @property
    def value(self) -> float:
        """R_b, Eq. (14), averaged over the kept components. It is 1 for faithful uncertainties."""
        return float(np.sqrt(np.mean(self.deltas**2)))

    def xi(self, n: float = 1) -> float:
        """The share of |Δ/σ| below n, Eq. (15). For n = 1 it is 0.68 for faithful uncertainties."""
        return float(np.mean(np.abs(self.deltas) < n))


def normalised_bias(
    predictions: ArrayLike, truth: ArrayLike, *, explained_variance: float = 0.99, standardise: bool = False
) -> NormalisedBias:
    """The normalised bias of `predictions` (fits, replicas, points) about the `truth` (points,).

    It keeps the fewest principal components of C_PDF that hold `explained_variance` of its trace. With
    `standardise` they are those of the correlation matrix, as points in different units need.

    >>> normalised_bias([[[1.0], [3.0]], [[-3.0], [-1.0]]], [0.0]).value ** 2  # doctest: +NUMBER
    2.000000
    """
    array, true = np.asarray(predictions, dtype=float), np.asarray(truth, dtype=float)
    if array.ndim != 3 or true.shape != array.shape[2:] or not array.size:
        raise ValueError(f"Expected (fits, replicas, points) and (points,), not {array.shape} and {true.shape}.")
    if array.shape[1] < 2:
        raise ValueError("An uncertainty needs at least 2 replicas in each fit.")
    if not (np.isfinite(array).all() and np.isfinite(true).all()):
        raise ValueError("The predictions and the truth must be finite.")
    if not 0 < explained_variance <= 1:
        raise ValueError(f"explained_variance is a share, above 0 and at most 1, not {explained_variance}.")
    ensemble = reduce(lambda: array, true, {"all": (np.arange(len(true)), standardise)}, tolerance=0)["all"]
    return bias_of(ensemble, ensemble.observed(), explained_variance)


def bias_of(ensemble: Ensemble, sample: Sample, explained_variance: float) -> NormalisedBias:
    """With M the basis in the chosen units and MᵀM = RᵀR, the matrix M·spread·Mᵀ has the eigenvalues of the small
    R·spread·Rᵀ, and M·R⁻¹ takes the eigenvectors of the second to those of the first."""
    basis, offsets = ensemble.basis, sample.offsets
    if ensemble.standardise:
        sigma = np.sqrt(np.einsum("pd,pd->p", basis @ sample.spread, basis))
        basis, offsets = basis / sigma[:, None], offsets / sigma
    lower = np.linalg.cholesky(basis.T @ basis)
    variances, vectors = np.linalg.eigh(lower.T @ sample.spread @ lower)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    explained = np.cumsum(variances)
    kept = np.argmax(explained >= explained_variance * explained[-1]) + 1
    along = solve_triangular(lower, basis.T @ offsets.T, lower=True).T @ vectors[:, :kept]
    return NormalisedBias(along / np.sqrt(variances[:kept]))
