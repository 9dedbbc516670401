"""Residuals of a linearised model whose parameters are integrated out."""

import numpy as np

from multiclosure.arrays import FloatArray, orientation
from multiclosure.data.metric import LowRank, Metric

NEGLIGIBLE = 1e-7
"""If less than this share of some directions is left once the model has absorbed what it can, that is rounding."""

UNCONSTRAINED = 1e-10
"""A combination of parameters whose singular value is below this share of the largest does not move the data."""


class Marginal(LowRank):
    """The distribution of the data minus the prior's prediction, whose covariance is S = C + D·Dᵀ.

    Args:
        metric: That of C alone.
        design: D (points, parameters), which is the forward map times the root of the prior's covariance.
        flat: Whether the prior is flat. Only what the model cannot fit is then left.
    """

    def __init__(self, metric: Metric, design: FloatArray, *, flat: bool) -> None:
        super().__init__(metric, design)
        self.metric = metric
        if flat:
            # The parameters' units then mean nothing, and must not decide which of them count.
            white_design = metric.whiten(design)
            norms = np.linalg.norm(white_design, axis=0)
            unit_design = white_design / np.where(norms > 0, norms, 1)
            directions, singular_values, _ = np.linalg.svd(unit_design, full_matrices=False)
            self.shrinking = directions, np.where(singular_values > UNCONSTRAINED * singular_values[0], 1.0, 0.0)

    def span(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """An orthonormal basis (points, m) of the whitened `directions` (points, n), and their coordinates (m, n)."""
        basis, singular_values, right_vectors = np.linalg.svd(self.whiten(directions), full_matrices=False)
        kept = singular_values > NEGLIGIBLE * np.linalg.norm(self.metric.whiten(directions))
        coordinates = singular_values[kept, None] * right_vectors[kept]
        rotation = orientation(basis[:, kept])  # toys are drawn in this basis, so it must be the same on every machine
        return basis[:, kept] @ rotation, rotation.T @ coordinates
