"""The estimators that are in units of the data's true covariance C: R_bv and Δχ²."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators.ensemble import Ensemble, Sample


class DataSpace:
    """`precision` is C⁻¹, and `noise` (fits, points) each universe's level-1 data minus the truth."""

    def __init__(self, ensemble: Ensemble, precision: FloatArray, noise: FloatArray) -> None:
        self.ensemble, self.noise = ensemble, noise
        self.weighed_offsets = ensemble.offsets @ precision
        weighed_basis = precision @ ensemble.basis
        self.gram = ensemble.basis.T @ weighed_basis
        # A resampled offset differs from the observed one within the basis, where C⁻¹ has this low-rank form.
        self.left, self.right = np.linalg.pinv(ensemble.basis).T, weighed_basis.T

    def _weighed(self, sample: Sample) -> FloatArray:
        moved = sample.offsets - self.ensemble.offsets[sample.fits]
        return self.weighed_offsets[sample.fits] + moved @ self.left @ self.right

    def bias_variance_ratio(self, sample: Sample) -> float:
        """R_bv, Eq. (28) of arXiv:2503.17447."""
        bias = np.mean(np.sum(self._weighed(sample) * sample.offsets, axis=1))
        return float(np.sqrt(bias / np.sum(self.gram * sample.spread)))

    def delta_chi2(self, sample: Sample) -> float:
        """The mean over fits of (χ² of the central prediction − χ² of the truth)/N_data, against level 1."""
        return float(np.mean(self._weighed(sample) * (sample.offsets - 2 * self.noise[sample.fits])))
