"""Simulated studies whose uncertainties are exactly right, and which are otherwise like the one at hand.

They have its numbers of fits and replicas, and its covariance between all that is judged. So they show what its
estimators would be by chance alone, each by itself and all together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray, orientation
from multiclosure.estimators.reduced import ReducedFits, pooled_covariance

BATCHES = 50
STUDIES_PER_BATCH = 20
"""The studies of a batch differ in their universes. They share their replicas, because those are costly to simulate."""

NEGLIGIBLE = 1e-4
"""A direction whose singular value is below this is only a repeat of others, and gets no variable of its own."""


@dataclass(frozen=True)
class Batch:
    """Exact studies that share their replicas.

    Attributes:
        offsets: (studies, fits, variables). The central predictions minus the truth.
        spread: (variables, variables). The mean over fits of the covariance of their replicas.
    """

    offsets: FloatArray
    spread: FloatArray

    def through(self, loading: FloatArray) -> Batch:
        """The same studies in the coordinates of some reduced fits, given their `loading` (variables, coordinates)."""
        return Batch(self.offsets @ loading, loading.T @ self.spread @ loading)


class ExactStudies:
    """A source of exact studies.

    They are drawn in independent standard normal *variables*, one for each direction in which the real replicas differ.
    A *loading* takes those variables to the coordinates of one group of data, or of the places. All loadings act on
    the same variables, so the simulated groups and places are correlated with each other as the real ones are.

    Args:
        spanning: The same fits, reduced in several ways. Together they must vary in every direction that is judged.
        correlation: The correlation of replica k of one fit with replica k of another. It is above zero if the fits
            share their seeds.
    """

    def __init__(self, spanning: Sequence[ReducedFits], correlation: float = 0.0) -> None:
        self._replica_counts = [len(replicas) for replicas in spanning[0].coordinates]
        self._correlation = correlation
        deviations = np.hstack([_deviations(reduced) for reduced in spanning])
        normalised = deviations / np.linalg.norm(deviations, axis=0)
        vectors, singular_values, _ = np.linalg.svd(normalised, full_matrices=False)
        vectors = vectors[:, singular_values > NEGLIGIBLE]
        # Each orthonormal column (all replicas,) is the pattern that one variable has over the real replicas.
        self._variables = vectors @ orientation(vectors)

    @property
    def noise_of_mean(self) -> float:
        """The variance of a fit's mean, over that of its replicas."""
        return float(np.mean(1 / np.array(self._replica_counts)))

    def loading(self, reduced: ReducedFits) -> FloatArray:
        """The matrix (variables, coordinates) that gives the variables the covariance of these `reduced` fits."""
        return self._variables.T @ _deviations(reduced)

    def batches(self, generator: np.random.Generator) -> Iterator[Batch]:
        """Draw all the batches, one at a time."""
        n_variables = self._variables.shape[1]
        for _ in range(BATCHES):
            shared = np.sqrt(self._correlation) * generator.standard_normal((max(self._replica_counts), n_variables))
            fits = []
            for n_replicas in self._replica_counts:
                independent = np.sqrt(1 - self._correlation) * generator.standard_normal((n_replicas, n_variables))
                fits.append(shared[:n_replicas] + independent)
            # In an exact study, a fit misses the truth by one draw from the distribution of its replicas, plus the
            # noise of their mean.
            universes = generator.standard_normal((STUDIES_PER_BATCH, len(fits), n_variables))
            means_of_replicas = np.array([replicas.mean(axis=0) for replicas in fits])
            yield Batch(universes + means_of_replicas, pooled_covariance(fits))


def _deviations(reduced: ReducedFits) -> FloatArray:
    """D (all replicas, coordinates), such that Dᵀ·D is the mean covariance of the fits."""
    fits = reduced.coordinates
    return np.vstack([replicas / np.sqrt((len(replicas) - 1) * len(fits)) for replicas in fits])
