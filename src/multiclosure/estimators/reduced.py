"""The predictions of many fits, reduced to the few directions in which replicas differ.

Thousands of points move in some two hundred directions. In the coordinates along those, resampling the fits costs
milliseconds, and only one fit's predictions need be in memory at a time.

Here and in the modules that build on this one, an *offset* is a fit's central prediction minus the truth, and a
*spread* is a covariance matrix of replicas, and not a standard deviation.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from multiclosure.arrays import FloatArray, IntArray

NEGLIGIBLE_VARIANCE = 1e-7
"""The `tolerance` with which a study reduces its fits."""

ROUNDING = 1e-15
"""A smaller share of the variance than this is dropped whatever the `tolerance`."""

REPLICAS_AT_A_TIME = 1000


@dataclass(frozen=True)
class Sample:
    """What the estimators need of some fits, as they were observed or after resampling.

    Attributes:
        fits: (fits,). The position of each fit among the observed ones.
        offsets: (fits, points). Their central predictions minus the truth.
        spread: (coordinates, coordinates). The mean over fits of the covariance of their replicas.
    """

    fits: IntArray
    offsets: FloatArray
    spread: FloatArray


@dataclass(frozen=True)
class ReducedFits:
    """Fits whose replica k of fit l predicts truth + offsets[l] + basis @ coordinates[l][k].

    Attributes:
        basis: (points, coordinates). The directions in which replicas differ.
        offsets: (fits, points). The central predictions minus the truth.
        coordinates: For each fit, (replicas, coordinates). Fits may differ in their number of replicas.
        standardise: Whether principal components are those of the correlation matrix, and not of the covariance.
    """

    basis: FloatArray
    offsets: FloatArray
    coordinates: list[FloatArray]
    standardise: bool

    def observed(self) -> Sample:
        """The fits as they are."""
        return Sample(np.arange(len(self.offsets)), self.offsets, pooled_covariance(self.coordinates))

    def bootstrap(self, generator: np.random.Generator) -> Sample:
        """Resample the fits, and then the replicas of each: App. B of arXiv:2503.17447."""
        n_fits = len(self.offsets)
        while True:
            fits = generator.integers(n_fits, size=n_fits)
            sizes = [len(self.coordinates[fit]) for fit in fits]
            picks = [generator.integers(size, size=size) for size in sizes]
            # If every fit drew copies of a single replica, there is no uncertainty to divide by.
            if any(np.ptp(pick) for pick in picks):
                break
        resampled = [self.coordinates[fit][pick] for fit, pick in zip(fits, picks, strict=True)]
        means = np.array([replicas.mean(axis=0) for replicas in resampled])
        return Sample(fits, self.offsets[fits] + means @ self.basis.T, pooled_covariance(resampled))

    def sigma(self) -> FloatArray:
        """The uncertainty (points,) of each point, from the mean covariance of the fits."""
        return np.sqrt(np.sum(self.basis @ self.observed().spread * self.basis, axis=1))


def pooled_covariance(fits: Iterable[FloatArray]) -> FloatArray:
    """The mean over fits of the covariance of their replicas: Eqs. (7) and (11) of arXiv:2503.17447.

    Args:
        fits: The values (replicas, points) of each fit.

    Returns:
        (points, points).
    """
    total = np.zeros(0)
    n_fits = 0
    for replicas in fits:
        deviations = _deviations(replicas)
        if n_fits:
            total += deviations.T @ deviations
        else:
            total = deviations.T @ deviations
        n_fits += 1
    return total / n_fits


def _deviations(replicas: FloatArray) -> FloatArray:
    """D (replicas, points), such that Dᵀ·D is the covariance of these replicas."""
    shifted = replicas - replicas[0]  # so that equal replicas have no spread at all, whatever the rounding
    return (shifted - shifted.mean(axis=0)) / np.sqrt(len(replicas) - 1)


def _pooled_root(fits: Iterable[FloatArray]) -> FloatArray:
    """R (rank, points), such that Rᵀ·R is proportional to `pooled_covariance`. That large matrix is never formed."""
    root: list[FloatArray] = []
    waiting: list[FloatArray] = []
    for replicas in fits:
        deviations = _deviations(replicas)
        for start in range(0, len(deviations), REPLICAS_AT_A_TIME):
            waiting.append(deviations[start : start + REPLICAS_AT_A_TIME])
            if sum(map(len, waiting)) >= REPLICAS_AT_A_TIME:
                root, waiting = [_fewest_rows(np.vstack(root + waiting))], []
    return _fewest_rows(np.vstack(root + waiting)) if waiting else root[0]


def _fewest_rows(root: FloatArray) -> FloatArray:
    """A matrix of few rows that has the same Rᵀ·R as this `root`, up to rounding at every point."""
    if len(root) > root.shape[1]:
        return np.asarray(np.linalg.qr(root, mode="r"))
    sigma = np.linalg.norm(root, axis=0)
    standardised = root / np.where(sigma > 0, sigma, 1)
    # A pivoted Cholesky factor stops at the rank, which makes it far cheaper than diagonalising.
    factor, pivots, rank, _ = lapack.dpstrf(standardised @ standardised.T, lower=True)
    mixtures, _ = np.linalg.qr(np.tril(factor[:, :rank])[np.argsort(pivots)])
    return mixtures.T @ root


class NoSpreadError(ValueError):
    """The replicas do not differ at any point of the group that this error names."""


def reduce(
    fits: Callable[[], Iterable[FloatArray]],
    truth: FloatArray,
    groups: Mapping[str, tuple[IntArray, bool]],
    tolerance: float,
) -> dict[str, ReducedFits]:
    """Reduce the predictions of some fits, for each group of points by itself.

    Args:
        fits: A function that yields each fit's predictions (replicas, points). It is called twice.
        truth: (points,). The true value of each point.
        groups: By name, the positions of a group's points, and whether to standardise them.
        tolerance: The directions that are dropped hold less than this share of a group's variance.

    Returns:
        The reduced fits of each group, by its name.

    Raises:
        NoSpreadError: If all replicas predict the same for some group.
    """
    root = _pooled_root(fits())
    for name, (points, _) in groups.items():
        if not root[:, points].any():
            raise NoSpreadError(name)
    bases = {}
    projectors = {}
    for name, (points, standardise) in groups.items():
        bases[name], projectors[name] = _leading_directions(root[:, points].T, standardise, tolerance)

    offsets = []
    coordinates: dict[str, list[FloatArray]] = {name: [] for name in groups}
    for replicas in fits():
        central = replicas.mean(axis=0)
        offsets.append(central - truth)
        for name, (points, _) in groups.items():
            coordinates[name].append((replicas[:, points] - central[points]) @ projectors[name])
    return {
        name: ReducedFits(bases[name], np.array(offsets)[:, points], coordinates[name], standardise)
        for name, (points, standardise) in groups.items()
    }


def _leading_directions(root: FloatArray, standardise: bool, tolerance: float) -> tuple[FloatArray, FloatArray]:
    """The leading eigenvectors (points, coordinates) in the data's units, and the matrix that projects on them.

    They are those of the covariance that has this `root` (points, rank).
    """
    sigma = np.linalg.norm(root, axis=1)
    varies = sigma > 0
    scale = np.where(standardise & varies, sigma, 1)[:, None]
    vectors, singular_values, _ = np.linalg.svd(root / scale, full_matrices=False)
    variance_from_here_on = np.cumsum(singular_values[::-1] ** 2)[::-1]
    vectors = vectors[:, variance_from_here_on > max(tolerance, ROUNDING) * variance_from_here_on[0]]
    basis = vectors * scale
    basis[~varies] = 0
    return basis, vectors / scale
