"""The predictions of many fits, reduced to the few directions in which replicas differ.

Thousands of points move in some two hundred directions. In those coordinates a resampled ensemble costs
milliseconds, and only one fit's predictions need be in memory at a time.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from multiclosure.arrays import FloatArray, IntArray

NEGLIGIBLE_VARIANCE = 1e-7
"""The `tolerance` with which a study reduces its ensembles."""


@dataclass(frozen=True)
class Sample:
    """What the estimators need of an ensemble, real or resampled.

    `fits` are the universes in it, `offsets` (fits, points) their central predictions minus the truth, and
    `spread` the mean over fits of the covariance of replicas, in the ensemble's coordinates.
    """

    fits: IntArray
    offsets: FloatArray
    spread: FloatArray


@dataclass(frozen=True)
class ReducedFits:
    """Replica k of fit l predicts truth + offsets[l] + basis @ coordinates[l][k]. Fits may differ in size."""

    basis: FloatArray
    offsets: FloatArray
    coordinates: list[FloatArray]
    standardise: bool

    def observed(self) -> Sample:
        return Sample(np.arange(len(self.offsets)), self.offsets, pooled_covariance(self.coordinates))

    def bootstrap(self, generator: np.random.Generator) -> Sample:
        """Resample the fits, then each one's replicas: App. B of arXiv:2503.17447."""
        while True:
            fits = generator.integers(len(self.offsets), size=len(self.offsets))
            sizes = [len(self.coordinates[fit]) for fit in fits]
            picks = [generator.integers(size, size=size) for size in sizes]
            if any(np.ptp(pick) for pick in picks):  # copies of single replicas have no spread at all
                chosen = [self.coordinates[fit][pick] for fit, pick in zip(fits, picks, strict=True)]
                return self._sample(fits, self.offsets[fits], chosen)

    def sigma(self) -> FloatArray:
        """The uncertainty (points,) of each point, from the mean covariance of the fits."""
        return np.sqrt(np.sum(self.basis @ self.observed().spread * self.basis, axis=1))

    def _sample(self, fits: IntArray, offsets: FloatArray, replicas: Sequence[FloatArray]) -> Sample:
        means = np.array([each.mean(axis=0) for each in replicas])
        return Sample(fits, offsets + means @ self.basis.T, pooled_covariance(replicas))


def pooled_covariance(fits: Iterable[FloatArray]) -> FloatArray:
    """The mean over fits of the covariance of each one's (replicas, points): Eqs. (7) and (11)."""
    total, count = np.zeros(0), 0
    for replicas in fits:
        shifted = replicas - replicas[0]  # so that equal replicas have no spread at all, whatever the rounding
        deviations = (shifted - shifted.mean(axis=0)) / np.sqrt(len(replicas) - 1)
        if count:
            total += deviations.T @ deviations
        else:
            total = deviations.T @ deviations
        count += 1
    return total / count


class NoSpreadError(ValueError):
    """The replicas do not differ at any point of the group that this names."""


def reduce(
    fits: Callable[[], Iterable[FloatArray]],
    truth: FloatArray,
    groups: Mapping[str, tuple[IntArray, bool]],
    tolerance: float,
) -> dict[str, ReducedFits]:
    """An ensemble for each group of points, which is given by its rows and by whether to standardise them.

    `fits` is called twice, and yields each fit's predictions (replicas, points). The directions that are
    dropped hold less than `tolerance` of a group's variance.
    """
    covariance = pooled_covariance(fits())
    for name, (rows, _) in groups.items():
        if not covariance.diagonal()[rows].any():
            raise NoSpreadError(name)
    bases = {
        name: _basis(covariance[np.ix_(rows, rows)], standardise, tolerance)
        for name, (rows, standardise) in groups.items()
    }
    offsets, coordinates = [], {name: list[FloatArray]() for name in groups}
    for replicas in fits():
        central = replicas.mean(axis=0)
        offsets.append(central - truth)
        for name, (rows, _) in groups.items():
            coordinates[name].append((replicas[:, rows] - central[rows]) @ bases[name][1])
    return {
        name: ReducedFits(bases[name][0], np.array(offsets)[:, rows], coordinates[name], standardise)
        for name, (rows, standardise) in groups.items()
    }


def _basis(covariance: FloatArray, standardise: bool, tolerance: float) -> tuple[FloatArray, FloatArray]:
    """The leading eigenvectors (points, directions) in the data's units, and the matrix that projects on them."""
    sigma = np.sqrt(np.diag(covariance))
    scale = np.where(standardise & (sigma > 0), sigma, 1)[:, None]
    covariance /= scale
    covariance /= scale.T
    # A pivoted Cholesky factor stops at the rank, which makes it far cheaper than diagonalising.
    factor, pivots, rank, _ = lapack.dpstrf(covariance.T, lower=True, overwrite_a=True)
    vectors, singular, _ = np.linalg.svd(np.tril(factor[:, :rank])[np.argsort(pivots)], full_matrices=False)
    left = np.cumsum(singular[::-1] ** 2)[::-1]
    vectors = vectors[:, left > tolerance * left[0]]
    return vectors * scale * (sigma > 0)[:, None], vectors / scale
