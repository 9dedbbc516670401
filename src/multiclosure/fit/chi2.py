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

    def chi2_per_point(self, residuals: FloatArray) -> FloatArray:
        """Return χ² over the number of points, (...), for `residuals` (points, ...)."""
        return (self.whiten(residuals) ** 2).mean(axis=0)

    def weigh(self, vectors: FloatArray) -> FloatArray:
        """Return C⁻¹ times the `vectors` (points, ...)."""
        return self._apply(self.precisions, vectors)

    def _apply(self, matrices: list[FloatArray], vectors: FloatArray) -> FloatArray:
        result = np.zeros_like(vectors)
        for (rows, _), matrix in zip(self.submatrices, matrices, strict=True):
            result[rows] = matrix @ vectors[rows]
        return result
