"""The estimators that are in units of the data's true covariance C. Each is per point: arXiv:2111.05787, Sect. 4."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators.bias import r_bv
from multiclosure.estimators.reduced import ReducedFits, Sample


class DataSpace:
    """Fits of one group of data, in the metric of that group's true covariance.

    Args:
        reduced: The fits' predictions.
        precision: (points, points). C⁻¹.
        noise: (fits, points). Each universe's level-1 data minus the truth.

    Attributes:
        gram: (coordinates, coordinates). C⁻¹ over the number of points, in the coordinates of the reduced fits.
    """

    def __init__(self, reduced: ReducedFits, precision: FloatArray, noise: FloatArray) -> None:
        self.reduced = reduced
        self.noise = noise
        self._weighed_offsets = reduced.offsets @ precision
        self._noise_terms = (noise @ precision * noise).mean(axis=1)
        self._weighed_basis = precision @ reduced.basis
        self._to_coordinates = np.linalg.pinv(reduced.basis).T
        self.gram = reduced.basis.T @ self._weighed_basis / len(precision)

    def by_fit(self, sample: Sample) -> dict[str, FloatArray]:
        """Each fit's `bias`, its `noise`, and their `cross_term`, which is negative where a fit follows its noise.

        Each is (fits,), for the fits of this `sample`.
        """
        # Resampling moves an offset only within the basis, so C⁻¹ need only act on the few vectors of that.
        moved = sample.offsets - self.reduced.offsets[sample.fits]
        weighed = self._weighed_offsets[sample.fits] + moved @ self._to_coordinates @ self._weighed_basis.T
        return {
            "bias": (weighed * sample.offsets).mean(axis=1),
            "noise": self._noise_terms[sample.fits],
            "cross_term": -2 * (weighed * self.noise[sample.fits]).mean(axis=1),
        }

    def by_replica(self) -> list[FloatArray]:
        """For each fit, the squared distances (replicas,) from its mean, scaled so that their mean is its variance."""
        return [
            (replicas @ self.gram * replicas).sum(axis=1) * len(replicas) / (len(replicas) - 1)
            for replicas in self.reduced.coordinates
        ]

    def variance(self, spread: FloatArray) -> float:
        """The variance of replicas whose covariance is `spread` (coordinates, coordinates)."""
        return float(np.sum(self.gram * spread))

    def estimators(self, sample: Sample) -> dict[str, float]:
        """The `bias`, `noise`, `cross_term`, `variance`, `R_bv` and `delta_chi2` of a `sample`.

        The first four add up to a replica's mean χ²/N against level 1. Δχ² is the χ²/N of the central prediction minus
        that of the truth.
        """
        estimators = {name: float(terms.mean()) for name, terms in self.by_fit(sample).items()}
        estimators["variance"] = self.variance(sample.spread)
        estimators["R_bv"] = r_bv(estimators["bias"], estimators["variance"])
        estimators["delta_chi2"] = estimators["bias"] + estimators["cross_term"]
        return estimators
