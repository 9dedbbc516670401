"""The metric of the training and validation points, at the cost of the smaller set."""

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray


class Metric:
    """χ² and related products under a block-diagonal covariance that is cut down to some points, then inverted.

    With Ω = C⁻¹, training points t and validation points v, any matrix G has
    G_tᵀ (C_tt)⁻¹ G_t = GᵀΩG − (ΩG)_vᵀ (Ω_vv)⁻¹ (ΩG)_v. So Ω is found once, and each replica solves only for v.
    """

    def __init__(self, covariance: list[tuple[IntArray, FloatArray]]) -> None:
        self.blocks = covariance
        self.whiteners = [np.linalg.inv(np.linalg.cholesky(matrix)) for _, matrix in covariance]
        self.precisions = [whitener.T @ whitener for whitener in self.whiteners]

    def _apply(self, matrices: list[FloatArray], vectors: FloatArray) -> FloatArray:
        result = np.empty_like(vectors)
        for (rows, _), matrix in zip(self.blocks, matrices, strict=True):
            result[rows] = matrix @ vectors[rows]
        return result

    def whiten(self, vectors: FloatArray) -> FloatArray:
        """L⁻¹ G for G (points, columns), where C = L Lᵀ."""
        return self._apply(self.whiteners, vectors)

    def weigh(self, vectors: FloatArray) -> FloatArray:
        """Ω G."""
        return self._apply(self.precisions, vectors)

    def split(
        self, vectors: FloatArray, weighed: FloatArray, total: FloatArray, training: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Gᵀ C⁻¹ G over the training points and over the validation points, given G, ΩG and GᵀΩG."""
        train, validation = total.copy(), np.zeros_like(total)
        for (rows, matrix), precision in zip(self.blocks, self.precisions, strict=True):
            v = np.flatnonzero(~training[rows])
            g, h = vectors[rows[v]], weighed[rows[v]]
            train -= h.T @ np.linalg.solve(precision[v][:, v], h)
            validation += g.T @ np.linalg.solve(matrix[v][:, v], g)
        return train, validation

    def chi2(self, residuals: FloatArray) -> FloatArray:
        """χ² (columns,) of residuals (points, columns) over all points."""
        return (self.whiten(residuals) ** 2).sum(axis=0)

    def split_chi2(self, residual: FloatArray, training: BoolArray) -> tuple[float, float]:
        """χ² of one residual (points,) over the training points and over the validation points."""
        column = residual[:, None]
        weighed = self.weigh(column)
        train, validation = self.split(column, weighed, column.T @ weighed, training)
        return train.item(), validation.item()
