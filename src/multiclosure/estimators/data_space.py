"""The estimators that are in units of the data's true covariance C. Each is per point: arXiv:2111.05787, Sect. 4."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators.reduced import ReducedFits, Sample


class DataSpace:
    """`precision` is C⁻¹, and `noise` (fits, points) each universe's level-1 data minus the truth."""

    def __init__(self, ensemble: ReducedFits, precision: FloatArray, noise: FloatArray) -> None:
        self.ensemble, self.noise = ensemble, noise
        self.weighed_offsets, self.noise_terms = ensemble.offsets @ precision, (noise @ precision * noise).mean(axis=1)
        weighed_basis = precision @ ensemble.basis
        self.gram = ensemble.basis.T @ weighed_basis / len(precision)
        # A resampled offset differs from the observed one within the basis, where C⁻¹ has this low-rank form.
        self.left, self.right = np.linalg.pinv(ensemble.basis).T, weighed_basis.T

    def by_fit(self, sample: Sample) -> dict[str, FloatArray]:
        """The bias, the noise, and the cross term of the two, which is negative where a fit follows its noise."""
        moved = sample.offsets - self.ensemble.offsets[sample.fits]
        weighed = self.weighed_offsets[sample.fits] + moved @ self.left @ self.right
        bias, cross = (weighed * sample.offsets).mean(axis=1), -2 * (weighed * self.noise[sample.fits]).mean(axis=1)
        return {"bias": bias, "noise": self.noise_terms[sample.fits], "cross_term": cross}

    def by_replica(self) -> list[FloatArray]:
        """For each fit, each replica's squared distance from the mean. Their mean is the fit's variance."""
        return [
            (each @ self.gram * each).sum(axis=1) * len(each) / (len(each) - 1) for each in self.ensemble.coordinates
        ]

    def estimators(self, sample: Sample) -> dict[str, float]:
        """A replica's mean χ²/N against level 1 is the sum of the first four. Δχ² is that of the central prediction
        minus that of the truth."""
        terms = {name: float(each.mean()) for name, each in self.by_fit(sample).items()}
        terms["variance"] = float(np.sum(self.gram * sample.spread))
        return terms | {
            "R_bv": np.sqrt(terms["bias"] / terms["variance"]),
            "delta_chi2": terms["bias"] + terms["cross_term"],
        }
