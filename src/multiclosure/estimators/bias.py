"""The normalised bias R_b and the quantile estimator ξ of arXiv:2503.17447, and the ratio R_bv of arXiv:2111.05787."""

from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.estimators.reduced import ReducedFits, Sample, reduce

Axes = int | tuple[int, ...]


@overload
def r_b(squared_deltas: ArrayLike, axis: None = None) -> float: ...
@overload
def r_b(squared_deltas: ArrayLike, axis: Axes) -> FloatArray: ...
def r_b(squared_deltas: ArrayLike, axis: Axes | None = None) -> float | FloatArray:
    """The normalised bias R_b, which is the root of the mean δ²: Eq. (14) of arXiv:2503.17447.

    Args:
        squared_deltas: δ² in any shape, such as (fits, components). Means of δ² over equal parts may stand in for it.
        axis: The axes to average over, or None for all.

    >>> float(r_b([1.0, 49.0])), r_b([[1.0, 49.0], [4.0, 4.0]], axis=1).tolist()
    (5.0, [5.0, 2.0])
    """
    return np.sqrt(np.mean(np.asarray(squared_deltas), axis=axis))


@overload
def xi(deltas: ArrayLike, n: float | FloatArray = 1, axis: None = None) -> float: ...
@overload
def xi(deltas: ArrayLike, n: float | FloatArray = 1, *, axis: Axes) -> FloatArray: ...
def xi(deltas: ArrayLike, n: float | FloatArray = 1, axis: Axes | None = None) -> float | FloatArray:
    """The quantile estimator ξ_nσ, which is the share of |δ| below n: Eq. (15) of arXiv:2503.17447.

    Args:
        deltas: δ in any shape, such as (fits, components).
        n: The bound, in the units of `deltas`. An array of bounds is broadcast against them.
        axis: The axes to average over, or None for all.

    >>> float(xi([0.5, -1.5, 0.1, 3.0])), float(xi([0.5, -1.5, 0.1, 3.0], n=2))
    (0.5, 0.75)
    """
    is_within = np.abs(np.asarray(deltas)) < n
    return is_within.mean(axis=axis)


@overload
def r_bv(bias: float, variance: float) -> float: ...
@overload
def r_bv(bias: FloatArray, variance: FloatArray) -> FloatArray: ...
def r_bv(bias: float | FloatArray, variance: float | FloatArray) -> float | FloatArray:
    """The bias-variance ratio R_bv of arXiv:2111.05787. It is 1 for faithful uncertainties.

    Args:
        bias: The mean over fits of the central prediction's squared distance from the truth.
        variance: The mean squared distance of a replica from its central prediction, in the same shape and units.

    >>> float(r_bv(bias=8.0, variance=2.0))
    2.0
    """
    return np.sqrt(bias / variance)


@dataclass(frozen=True)
class NormalisedBias:
    """The distances of many fits from the truth, and the estimators that follow from them.

    Attributes:
        deltas: (fits, components). The central prediction minus the truth, in units of the PDF uncertainty, along each
            principal component that is kept. This is Δ/σ of Eqs. (12) and (13).
    """

    deltas: FloatArray

    @property
    def n_components(self) -> int:
        """The number of principal components that are kept."""
        return self.deltas.shape[1]

    @property
    def value(self) -> float:
        """R_b, averaged over the kept components. It is 1 for faithful uncertainties."""
        return float(r_b(self.deltas**2))

    def xi(self, n: float = 1) -> float:
        """The share of |Δ/σ| below `n`. For n = 1 it is 0.68 for faithful uncertainties."""
        return float(xi(self.deltas, n))


def normalised_bias(
    predictions: ArrayLike, truth: ArrayLike, *, explained_variance: float = 0.99, standardise: bool = False
) -> NormalisedBias:
    """The normalised bias of the predictions of many fits.

    Args:
        predictions: (fits, replicas, points).
        truth: (points,). The true value of each point.
        explained_variance: The fewest principal components of C_PDF that hold this share of its trace are kept.
        standardise: Whether to take the components of the correlation matrix, as points in different units need.

    >>> normalised_bias([[[1.0], [3.0]], [[-3.0], [-1.0]]], [0.0]).value ** 2  # doctest: +NUMBER
    2.000000
    """
    fits = np.asarray(predictions, dtype=float)
    true_values = np.asarray(truth, dtype=float)
    if fits.ndim != 3 or true_values.shape != fits.shape[2:] or not fits.size:
        raise ValueError(f"Expected (fits, replicas, points) and (points,), not {fits.shape} and {true_values.shape}.")
    if fits.shape[1] < 2:
        raise ValueError("An uncertainty needs at least 2 replicas in each fit.")
    if not (np.isfinite(fits).all() and np.isfinite(true_values).all()):
        raise ValueError("The predictions and the truth must be finite.")
    if not 0 < explained_variance <= 1:
        raise ValueError(f"explained_variance is a share, above 0 and at most 1, not {explained_variance}.")
    varies = np.ptp(fits, axis=1).any(axis=0)
    has_uncertainty = varies.all() if standardise else varies.any()
    if not has_uncertainty:
        raise ValueError(f"The replicas do not differ at point {np.argmin(varies)}, so it has no uncertainty to test.")
    all_points = np.arange(len(true_values))
    reduced = reduce(lambda: fits, true_values, {"all": (all_points, standardise)}, tolerance=0)["all"]
    return bias_of(reduced, reduced.observed(), explained_variance)


def bias_of(reduced: ReducedFits, sample: Sample, explained_variance: float) -> NormalisedBias:
    """The normalised bias of a `sample`, observed or resampled, of the `reduced` fits."""
    return NormalisedBias(Components(reduced, sample, explained_variance).deltas())


def components_kept(variances: FloatArray, explained_variance: float) -> int:
    """The fewest leading components that hold the share `explained_variance` of the total variance.

    The `variances` (components,) must be sorted from the largest down.

    >>> components_kept(np.array([6.0, 3.0, 1.0]), 0.8)
    2
    """
    explained = np.cumsum(variances)
    return int(np.argmax(explained >= explained_variance * explained[-1])) + 1


class Components:
    """The principal components of a sample's C_PDF, the mean over fits of the covariance of their replicas.

    Let M be the basis in the chosen units, and MᵀM = L·Lᵀ. Then C_PDF = M·spread·Mᵀ has the eigenvalues of the small
    matrix Lᵀ·spread·L, and M·L⁻ᵀ takes the eigenvectors of the second to those of the first.

    Args:
        reduced: The fits.
        sample: Those fits as they were observed, or resampled.
        explained_variance: The share of the trace that the kept components hold.

    Attributes:
        variances: (coordinates,). The variance along every component, from the largest down.
        kept: The number of components that are kept.
    """

    def __init__(self, reduced: ReducedFits, sample: Sample, explained_variance: float) -> None:
        self._reduced = reduced
        self._basis = reduced.basis
        self._offsets = sample.offsets
        if reduced.standardise:
            sigma = np.sqrt(np.einsum("pd,pd->p", self._basis @ sample.spread, self._basis))
            sigma[sigma == 0] = np.inf  # a point that no replica moves does not count
            self._basis = self._basis / sigma[:, None]
            self._offsets = self._offsets / sigma
        self._lower = np.linalg.cholesky(self._basis.T @ self._basis)
        rising_variances, vectors = np.linalg.eigh(self._lower.T @ sample.spread @ self._lower)
        self.variances = rising_variances[::-1]
        self.kept = components_kept(self.variances, explained_variance)
        kept_vectors = vectors[:, ::-1][:, : self.kept]
        # Dividing each axis by the uncertainty along it makes every projection on it a δ.
        self._axes = kept_vectors / np.sqrt(self.variances[: self.kept])

    def deltas(self) -> FloatArray:
        """Each fit's distance from the truth along each kept component, over the uncertainty: (fits, components)."""
        projected = solve_triangular(self._lower, self._basis.T @ self._offsets.T, lower=True)
        return projected.T @ self._axes

    @property
    def whitening(self) -> FloatArray:
        """The matrix (coordinates, components) that takes coordinates to components, in units of their uncertainty."""
        return self._lower @ self._axes

    def variance_ratios(self) -> FloatArray:
        """Each fit's own variance over the mean one that Eq. (11) puts in its place: (fits, components)."""
        whitening = self.whitening
        return np.array([(replicas @ whitening).var(axis=0, ddof=1) for replicas in self._reduced.coordinates])

    def conditioning(self) -> dict[str, FloatArray | IntArray]:
        """For each number of components, the share of the trace that they hold, and their condition number."""
        variances = self.variances[self.variances > 0]
        return {
            "n_components": 1 + np.arange(len(variances)),
            "explained_variance": variances.cumsum() / variances.sum(),
            "condition_number": variances[0] / variances,
        }


def whitening_of(reduced: ReducedFits, spread: FloatArray, explained_variance: float) -> FloatArray:
    """`Components.whitening` for any covariance `spread` (coordinates, coordinates) of the `reduced` fits."""
    # The whitening depends on the covariance alone, so the sample needs no fits.
    without_fits = Sample(fits=np.arange(0), offsets=reduced.offsets[:0], spread=spread)
    return Components(reduced, without_fits, explained_variance).whitening
