"""χ² under a covariance that consists of independent submatrices."""

import numpy as np

from multiclosure.arrays import FloatArray, IntArray


class Metric:
    """The inverse of a covariance C = L Lᵀ, given as the rows and the matrix of each of its submatrices.

    A row that is in no submatrix has no weight.
    """

    def __init__(self, covariance: list[tuple[IntArray, FloatArray]]) -> None:
        self.submatrices = covariance
        self.whiteners = [np.linalg.inv(np.linalg.cholesky(matrix)) for _, matrix in covariance]
        self.precisions = [whitener.T @ whitener for whitener in self.whiteners]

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

    def _apply(self, matrices: list[FloatArray], vectors: FloatArray) -> FloatArray:
        result = np.zeros_like(vectors)
        for (rows, _), matrix in zip(self.submatrices, matrices, strict=True):
            result[rows] = matrix @ vectors[rows]
        return result


def n_sigma(chi2: FloatArray, n_points: int) -> FloatArray:
    """How many standard deviations an unnormalised χ² of `n_points` lies above its mean.

    Eq. (18) of arXiv:2503.17447.

    >>> float(n_sigma(np.array(220.0), n_points=200))
    1.0
    """
    return (chi2 - n_points) / np.sqrt(2 * n_points)
