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
"""The studies of a batch share their replicas, which are what costs, and differ in their universes."""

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

    def through(self, loading: FloatArray) -> "Batch":
        """The same studies in the coordinates of some reduced fits, given their `loading` (variables, coordinates)."""
        return Batch(self.offsets @ loading, loading.T @ self.spread @ loading)


class ExactStudies:
    """A source of exact studies, in independent standard normal variables.

    Args:
        spanning: Reductions of the same fits, which between them vary in every direction that is judged.
        correlation: That between replica k of one fit and replica k of another. It is above zero if fits share seeds.
    """

    def __init__(self, spanning: Sequence[ReducedFits], correlation: float = 0.0) -> None:
        self._sizes = [len(replicas) for replicas in spanning[0].coordinates]
        self._correlation = correlation
        deviations = np.hstack([_deviations(reduced) for reduced in spanning])
        normalised = deviations / np.linalg.norm(deviations, axis=0)
        vectors, singular_values, _ = np.linalg.svd(normalised, full_matrices=False)
        vectors = vectors[:, singular_values > NEGLIGIBLE]
        self._variables = vectors @ orientation(vectors)

    @property
    def noise_of_mean(self) -> float:
        """The variance of a fit's mean, over that of its replicas."""
        return float(np.mean(1 / np.array(self._sizes)))

    def loading(self, reduced: ReducedFits) -> FloatArray:
        """The matrix (variables, coordinates) that gives the variables the covariance of these `reduced` fits."""
        return self._variables.T @ _deviations(reduced)

    def batches(self, generator: np.random.Generator) -> Iterator[Batch]:
        """Draw all the batches, one at a time."""
        n_variables = self._variables.shape[1]
        for _ in range(BATCHES):
            shared = np.sqrt(self._correlation) * generator.standard_normal((max(self._sizes), n_variables))
            fits = []
            for size in self._sizes:
                independent = np.sqrt(1 - self._correlation) * generator.standard_normal((size, n_variables))
                fits.append(shared[:size] + independent)
            universes = generator.standard_normal((STUDIES_PER_BATCH, len(fits), n_variables))
            means_of_replicas = np.array([replicas.mean(axis=0) for replicas in fits])
            yield Batch(universes + means_of_replicas, pooled_covariance(fits))


def _deviations(reduced: ReducedFits) -> FloatArray:
    """D (all replicas, coordinates), such that Dᵀ·D is the mean covariance of the fits."""
    fits = reduced.coordinates
    return np.vstack([replicas / np.sqrt((len(replicas) - 1) * len(fits)) for replicas in fits])
