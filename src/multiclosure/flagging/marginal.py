"""Residuals of a linearised model whose parameters are integrated out."""

import numpy as np

from multiclosure.arrays import FloatArray, IntArray, orientation
from multiclosure.fit.chi2 import Metric

NEGLIGIBLE = 1e-7


class Marginal:
    """Data minus the prior's prediction have the covariance S = C + D·Dᵀ, where `design` D is the forward map times
    the root of the prior's covariance. With a `flat` prior, only what the model cannot fit is left."""

    def __init__(self, covariance: list[tuple[IntArray, FloatArray]], design: FloatArray, *, flat: bool) -> None:
        self.metric = Metric(covariance)
        white = self.metric.whiten(design)
        norms = np.linalg.norm(white, axis=0) * flat
        self.vectors, singular, _ = np.linalg.svd(white / np.where(norms > 0, norms, 1), full_matrices=False)
        self.absorbed = 1.0 * (singular > 1e-10 * singular[0]) if flat else 1 - 1 / np.hypot(1, singular)

    def whiten(self, vectors: FloatArray) -> FloatArray:
        """L·G for G (points, n), where LᵀL = S⁻¹."""
        white = self.metric.whiten(vectors)
        return white - self.vectors * self.absorbed @ (self.vectors.T @ white)

    def span(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """An orthonormal basis (points, m) of the whitened directions, and their coordinates (m, n) in it."""
        basis, singular, right = np.linalg.svd(self.whiten(directions), full_matrices=False)
        kept = singular > NEGLIGIBLE * np.linalg.norm(self.metric.whiten(directions))
        rotation = orientation(basis[:, kept])  # toys are drawn in this basis
        return basis[:, kept] @ rotation, rotation.T @ (singular[kept, None] * right[kept])
