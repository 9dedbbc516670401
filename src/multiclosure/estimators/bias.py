"""The normalised bias R_b and the quantile estimator ξ of arXiv:2503.17447."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.estimators.reduced import ReducedFits, Sample, reduce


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
    varies = np.ptp(array, axis=1).any(axis=0)
    if not (varies.all() if standardise else varies.any()):
        raise ValueError(f"The replicas do not differ at point {np.argmin(varies)}, so it has no uncertainty to test.")
    ensemble = reduce(lambda: array, true, {"all": (np.arange(len(true)), standardise)}, tolerance=0)["all"]
    return bias_of(ensemble, ensemble.observed(), explained_variance)


def components_kept(variances: FloatArray, explained_variance: float) -> int:
    """How many of these, which fall in size, hold this share of their sum."""
    explained = np.cumsum(variances)
    return int(np.argmax(explained >= explained_variance * explained[-1])) + 1


class Components:
    """The principal components of a sample's C_PDF.

    With M the basis in the chosen units and MᵀM = RᵀR, the matrix M·spread·Mᵀ has the eigenvalues of the small
    R·spread·Rᵀ, and M·R⁻¹ takes the eigenvectors of the second to those of the first.
    """

    def __init__(self, ensemble: ReducedFits, sample: Sample, explained_variance: float) -> None:
        self.ensemble, self.basis, self.offsets = ensemble, ensemble.basis, sample.offsets
        if ensemble.standardise:
            sigma = np.sqrt(np.einsum("pd,pd->p", self.basis @ sample.spread, self.basis))
            sigma[sigma == 0] = np.inf  # a point that no replica moves does not count
            self.basis, self.offsets = self.basis / sigma[:, None], self.offsets / sigma
        self.lower = np.linalg.cholesky(self.basis.T @ self.basis)
        variances, vectors = np.linalg.eigh(self.lower.T @ sample.spread @ self.lower)
        self.variances, self.kept = variances[::-1], components_kept(variances[::-1], explained_variance)
        self.axes = vectors[:, ::-1][:, : self.kept] / np.sqrt(self.variances[: self.kept])

    def deltas(self) -> FloatArray:
        """(fits, components)."""
        return solve_triangular(self.lower, self.basis.T @ self.offsets.T, lower=True).T @ self.axes

    @property
    def whitening(self) -> FloatArray:
        """The matrix that takes the ensemble's coordinates to the components, in units of their uncertainty."""
        return self.lower @ self.axes

    def variance_ratios(self) -> FloatArray:
        """(fits, components): each fit's own variance over the mean one that Eq. (11) puts in its place."""
        return np.array([(each @ self.whitening).var(axis=0, ddof=1) for each in self.ensemble.coordinates])

    def conditioning(self) -> dict[str, FloatArray | IntArray]:
        """For each number of components, the share of the trace that they hold, and their condition number."""
        variances = self.variances[self.variances > 0]
        shares = {
            "explained_variance": variances.cumsum() / variances.sum(),
            "condition_number": variances[0] / variances,
        }
        return {"n_components": 1 + np.arange(len(variances))} | shares


def whitening_of(ensemble: ReducedFits, spread: FloatArray, explained_variance: float) -> FloatArray:
    """`Components.whitening`, for any covariance in the ensemble's coordinates."""
    no_fits = Sample(np.arange(0), ensemble.offsets[:0], spread)
    return Components(ensemble, no_fits, explained_variance).whitening


def bias_of(ensemble: ReducedFits, sample: Sample, explained_variance: float) -> NormalisedBias:
    return NormalisedBias(Components(ensemble, sample, explained_variance).deltas())
