"""Simulated studies whose uncertainties are exactly right, and which are otherwise like the one at hand.

They have its numbers of fits and replicas, and its covariance between all that is judged. So they show what its
estimators would be by chance alone, each by itself and all together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray, orientation
from multiclosure.estimators.reduced import ReducedFits, pooled_covariance

BATCHES, STUDIES_PER_BATCH = 50, 20
"""The studies of a batch share their replicas, which are what costs, and differ in their universes."""

NEGLIGIBLE = 1e-4


@dataclass(frozen=True)
class Batch:
    """Studies in standard normal variables: `offsets` (studies, fits, variables) are the central predictions minus the
    truth, and `spread` is the replicas' covariance."""

    offsets: FloatArray
    spread: FloatArray

    def through(self, loading: FloatArray) -> "Batch":
        """The same in an ensemble's coordinates."""
        return Batch(self.offsets @ loading, loading.T @ self.spread @ loading)


class ExactStudies:
    """`spanning` are ensembles of the same replicas that between them vary in every direction that is judged.

    `correlation` is that between replica k of one fit and replica k of another. It is above zero if fits share seeds.
    """

    def __init__(self, spanning: Sequence[ReducedFits], correlation: float = 0.0) -> None:
        self.sizes = [len(replicas) for replicas in spanning[0].coordinates]
        self.correlation = correlation
        deviations = np.hstack([_deviations(ensemble) for ensemble in spanning])
        vectors, singular, _ = np.linalg.svd(deviations / np.linalg.norm(deviations, axis=0), full_matrices=False)
        vectors = vectors[:, singular > NEGLIGIBLE]
        self._variables = vectors @ orientation(vectors)

    @property
    def noise_of_mean(self) -> float:
        """The variance of a fit's mean, over that of its replicas."""
        return float(np.mean(1 / np.array(self.sizes)))

    def loading(self, ensemble: ReducedFits) -> FloatArray:
        """The matrix (variables, coordinates) that gives independent standard normals this ensemble's covariance."""
        return self._variables.T @ _deviations(ensemble)

    def batches(self, generator: np.random.Generator) -> Iterator[Batch]:
        count, rho = self._variables.shape[1], self.correlation
        for _ in range(BATCHES):
            shared = np.sqrt(rho) * generator.standard_normal((max(self.sizes), count))
            fits = [shared[:size] + np.sqrt(1 - rho) * generator.standard_normal((size, count)) for size in self.sizes]
            universes = generator.standard_normal((STUDIES_PER_BATCH, len(fits), count))
            yield Batch(universes + [replicas.mean(axis=0) for replicas in fits], pooled_covariance(fits))


def _deviations(ensemble: ReducedFits) -> FloatArray:
    """D (all replicas, coordinates), such that Dᵀ·D is the mean covariance of the fits."""
    fits = ensemble.coordinates
    return np.vstack([replicas / np.sqrt((len(replicas) - 1) * len(fits)) for replicas in fits])
