"""χ² under a covariance that consists of independent submatrices, and the two ways to split it."""

import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray

Submatrices = list[tuple[IntArray, FloatArray]]
"""The rows and the matrix of each independent submatrix of a covariance."""

DEGENERATE = 1e-9
"""Eigenvalues of a correlation matrix count as equal if they differ by less than this share of the largest."""


class Metric:
    """The inverse of a covariance C = L Lᵀ. A row that is in no submatrix has no weight.

    `whiteners` are the matrices L⁻¹ of the submatrices, if they are known already.
    """

    def __init__(self, covariance: Submatrices, whiteners: Sequence[FloatArray] | None = None) -> None:
        self.submatrices = covariance
        self.whiteners = [self._whitener(matrix) for _, matrix in covariance] if whiteners is None else whiteners

    @staticmethod
    def _whitener(matrix: FloatArray) -> FloatArray:
        return np.linalg.inv(np.linalg.cholesky(matrix))

    @functools.cached_property
    def precisions(self) -> list[FloatArray]:
        return [whitener.T @ whitener for whitener in self.whiteners]

    def restricted(self, kept: BoolArray) -> "Metric":
        """Return the metric of the points that are `kept`: the covariance is cut down first, and inverted then."""
        submatrices = []
        for rows, matrix in self.submatrices:
            inside = kept[rows]
            if inside.any():
                submatrices.append((rows[inside], matrix[np.ix_(inside, inside)]))
        return Metric(submatrices)

    def apart_from(self, rows: IntArray) -> Self:
        """Return the metric of the submatrices that have none of these rows."""
        kept = [k for k, (own_rows, _) in enumerate(self.submatrices) if not np.isin(own_rows, rows).any()]
        return type(self)([self.submatrices[k] for k in kept], [self.whiteners[k] for k in kept])

    def whiten(self, vectors: FloatArray) -> FloatArray:
        """Return L⁻¹ times the `vectors` (points, ...). The squares of a whitened residual add up to its χ²."""
        return self._apply(self.whiteners, vectors)

    def whiten_transposed(self, vectors: FloatArray) -> FloatArray:
        """Return L⁻ᵀ times the `vectors` (points, ...). After `whiten`, that makes `weigh`."""
        return self._apply([whitener.T for whitener in self.whiteners], vectors)

    def chi2_per_point(self, residuals: FloatArray) -> FloatArray:
        """Return χ² over the number of points, (...), for `residuals` (points, ...)."""
        return (self.whiten(residuals) ** 2).mean(axis=0)

    def weigh(self, vectors: FloatArray) -> FloatArray:
        """Return C⁻¹ times the `vectors` (points, ...)."""
        return self._apply(self.precisions, vectors)

    def multiply(self, vectors: FloatArray) -> FloatArray:
        """Return C times the `vectors` (points, ...)."""
        return self._apply([matrix for _, matrix in self.submatrices], vectors)

    def precision_of(self, rows: IntArray) -> FloatArray:
        """Return the submatrix (rows, rows) of C⁻¹."""
        found = np.zeros((len(rows), len(rows)))
        for (own_rows, _), precision in zip(self.submatrices, self.precisions, strict=True):
            _, in_found, in_own = np.intersect1d(rows, own_rows, assume_unique=True, return_indices=True)
            found[np.ix_(in_found, in_found)] = precision[np.ix_(in_own, in_own)]
        return found

    def _apply(self, matrices: Sequence[FloatArray], vectors: FloatArray) -> FloatArray:
        result = np.zeros_like(vectors)
        for (rows, _), matrix in zip(self.submatrices, matrices, strict=True):
            result[rows] = matrix @ vectors[rows]
        return result


class DiagonalMetric(Metric):
    """The same χ², whitened along the eigenvectors of the correlation matrix, for the diagonal split.

    A submatrix's eigenvectors take the places of its rows, in the order of their eigenvalues. So a training mask is
    one of the whitened residuals.
    """

    @staticmethod
    def _whitener(matrix: FloatArray) -> FloatArray:
        sigma = np.sqrt(matrix.diagonal())
        eigenvalues, eigenvectors = np.linalg.eigh(matrix / np.outer(sigma, sigma))
        whitener = (eigenvectors / np.sqrt(eigenvalues)).T / sigma
        # Any mixture of eigenvectors with equal eigenvalues is one too, and rounding would choose among them. So they
        # are chosen to diagonalise the number of the row as well. For uncorrelated data they are then the points.
        positions = np.arange(len(matrix))
        is_gap = np.diff(eigenvalues) > DEGENERATE * eigenvalues[-1]
        for equal in np.split(positions, np.flatnonzero(is_gap) + 1):
            if len(equal) > 1:
                vectors = eigenvectors[:, equal]
                _, mixtures = np.linalg.eigh(vectors.T * positions @ vectors)
                whitener[equal] = mixtures.T @ whitener[equal]
        return whitener

    def restricted(self, kept: BoolArray) -> Metric:
        """Return the metric that counts only the eigenvectors that are `kept`."""
        pairs = zip(self.submatrices, self.whiteners, strict=True)
        return Metric(self.submatrices, [whitener * kept[rows, None] for (rows, _), whitener in pairs])


def metric_of(covariance: Submatrices, *, splits_diagonally: bool) -> Metric:
    """Return the metric whose `restricted` takes a training mask of this kind of split."""
    return DiagonalMetric(covariance) if splits_diagonally else Metric(covariance)


def n_sigma(chi2: FloatArray, n_points: int) -> FloatArray:
    """How many standard deviations an unnormalised χ² of `n_points` lies above its mean.

    Eq. (18) of arXiv:2503.17447.

    >>> float(n_sigma(np.array(220.0), n_points=200))
    1.0
    """
    return (chi2 - n_points) / np.sqrt(2 * n_points)
