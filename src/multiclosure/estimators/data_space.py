"""The estimators that are in units of the data's true covariance C. Each is per point: arXiv:2111.05787, Sect. 4."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.data.metric import Metric
from multiclosure.estimators.bias import r_bv
from multiclosure.estimators.reduced import ReducedFits, Sample


class DataSpace:
    """Fits of one group of data, in the metric of that group's true covariance.

    Args:
        reduced: The fits' predictions.
        metric: That of C.
        noise: (fits, points). Each universe's level-1 data minus the truth.

    Attributes:
        gram: (coordinates, coordinates). C⁻¹ over the number of points, in the coordinates of the reduced fits.
    """

    def __init__(self, reduced: ReducedFits, metric: Metric, noise: FloatArray) -> None:
        self.reduced = reduced
        self.noise = noise
        self.metric = metric
        self._precision_on_offsets = metric.weigh(reduced.offsets.T).T
        self._noise_terms = (metric.whiten(noise.T) ** 2).mean(axis=0)
        self._precision_on_basis = metric.weigh(reduced.basis)
        self._to_coordinates = np.linalg.pinv(reduced.basis).T
        self.gram = reduced.basis.T @ self._precision_on_basis / len(reduced.basis)

    def by_fit(self, sample: Sample) -> dict[str, FloatArray]:
        """The three terms (fits,) that add up to the χ²/N of each central prediction in a `sample`, by name.

        With d the fit's offset from the truth and η its universe's noise, `bias` is d·C⁻¹·d/N, `noise` is η·C⁻¹·η/N,
        and `cross_term` is −2 d·C⁻¹·η/N. The last is negative where a fit follows its noise.
        """
        # Resampling moves an offset only within the basis. So C⁻¹·d is the observed fit's, plus a combination of the
        # basis vectors times C⁻¹, and both of those are computed only once.
        moved = sample.offsets - self.reduced.offsets[sample.fits]
        precision_on_move = moved @ self._to_coordinates @ self._precision_on_basis.T
        precision_on_offsets = self._precision_on_offsets[sample.fits] + precision_on_move
        return {
            "bias": (precision_on_offsets * sample.offsets).mean(axis=1),
            "noise": self._noise_terms[sample.fits],
            "cross_term": -2 * (precision_on_offsets * self.noise[sample.fits]).mean(axis=1),
        }

    def absorbed(self, displacement: FloatArray) -> tuple[float, FloatArray]:
        """The size of a `displacement` (points,) of the data in standard deviations, and each fit's share (fits,).

        The share is that of the displacement which the fit's offset from the truth repeats, in the metric of C.
        """
        size_squared = displacement @ self.metric.weigh(displacement)
        return float(np.sqrt(size_squared)), self._precision_on_offsets @ displacement / size_squared

    def by_replica(self) -> list[FloatArray]:
        """For each fit, the squared distances (replicas,) from its mean, scaled so that their mean is its variance."""
        return [
            (replicas @ self.gram * replicas).sum(axis=1) * len(replicas) / (len(replicas) - 1)
            for replicas in self.reduced.coordinates
        ]

    def variance(self, spread: FloatArray) -> float:
        """The variance per point, tr(C⁻¹·C_PDF)/N, for the replicas' covariance `spread` (coordinates, coordinates)."""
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
