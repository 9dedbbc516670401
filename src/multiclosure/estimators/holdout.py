"""How much a finite number of replicas raises R_b, measured on the replicas themselves.

Principal components are fitted to the replicas, so anything new lies farther out along them than those do. If the
uncertainties are exact, a fit's distance from the truth is like a new replica. So some replicas are held out, and
measured along the components of the rest. A simulation alone gets this wrong where the replicas are too few to show
their true covariance, as they are when all fits share their seeds.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators.bias import whitening_of
from multiclosure.estimators.reduced import ReducedFits, pooled_covariance

FOLDS, FOLDS_OF_SHARED_SEEDS = 40, 100
LARGEST_SHARE_HELD_OUT = 0.05

FIRST_FEW = 20
SIGNIFICANT = 3.0
"""Fits are taken to share their seeds if the sign of it is this many times what chance gives."""

Fold = Mapping[int, int]
"""By fit, the position of the replica that is held out of it."""


def replica_correlation(ensemble: ReducedFits, gram: FloatArray) -> float:
    """The correlation between the replicas that different fits made from the same seed, or zero if none shows.

    `gram` is the metric of the ensemble's coordinates. Among many replicas, real differences between the fits'
    covariances hide the noise that they share. So the first few of each fit are tried as well: vetoes keep the order.
    """
    fits = [replicas for replicas in ensemble.coordinates if len(replicas) >= 4]
    if len(fits) < 2:
        return 0.0
    first_few = [replicas[:FIRST_FEW] - replicas[:FIRST_FEW].mean(axis=0) for replicas in fits]
    return max(_correlation(fits, gram), _correlation(first_few, gram))


def _correlation(fits: Sequence[FloatArray], gram: FloatArray) -> float:
    """Vetoes renumber replicas, so ρ is found without knowing which belong together.

    The sample covariances S of two fits have a share ρ² of their sampling noise in common. So ρ² is how far tr(S_l·S_m)
    lies along the way from tr Σ², which it is with no noise in common, to tr S_l².
    """
    total, with_itself, without_noise = np.zeros_like(gram), [], []
    for replicas in fits:
        n, weighed = len(replicas), replicas @ gram
        covariance = replicas.T @ weighed / (n - 1)
        fourth_moment = np.sum(np.sum(replicas * weighed, axis=1) ** 2) / (n - 1)
        total += covariance
        with_itself.append(square := np.sum(covariance * covariance.T))
        # This estimate of tr Σ² is unbiased for any distribution of the replicas.
        terms = (n - 1) * (n - 2) * square + np.trace(covariance) ** 2 - n * fourth_moment
        without_noise.append((n - 1) / (n * (n - 2) * (n - 3)) * terms)
    between = (np.sum(total * total.T) - np.sum(with_itself)) / (len(fits) * (len(fits) - 1))
    floor = np.mean(without_noise)
    by_chance = 2 * floor / np.mean([len(replicas) - 3 for replicas in fits]) / np.sqrt(len(fits) - 1)
    if between - floor <= SIGNIFICANT * by_chance:
        return 0.0
    return float(np.sqrt(min((between - floor) / (np.mean(with_itself) - floor), 1)))


def choose_folds(
    ensemble: ReducedFits, gram: FloatArray, correlation: float, generator: np.random.Generator
) -> list[Fold]:
    """If fits share seeds, a fold is a replica and the most similar one of each other fit. If not, a few at random.

    Only a fit of three replicas or more can spare one.
    """
    fits = {fit: replicas for fit, replicas in enumerate(ensemble.coordinates) if len(replicas) > 2}
    if not fits:
        return []
    if correlation > 0:
        lengths = {fit: np.sqrt(np.sum(replicas @ gram * replicas, axis=1)) for fit, replicas in fits.items()}
        originals = generator.permutation(max(fits.values(), key=len))[:FOLDS_OF_SHARED_SEEDS]
        return [
            {fit: int(np.argmax(replicas @ (gram @ original) / lengths[fit])) for fit, replicas in fits.items()}
            for original in originals
        ]
    spare = sum(len(replicas) - 1 for replicas in fits.values())
    count = int(np.clip(LARGEST_SHARE_HELD_OUT * spare, 1, len(fits)))
    chosen = (generator.choice(list(fits), count, replace=False).tolist() for _ in range(FOLDS))
    return [{fit: int(generator.integers(len(fits[fit]))) for fit in some} for some in chosen]


def inflation(ensemble: ReducedFits, folds: Sequence[Fold], explained_variance: float) -> tuple[float, float]:
    """The mean δ² of a new replica, and its relative error.

    Along the components of all replicas, the mean δ² of all is exactly 1. Dividing by that of the ones held out
    therefore cancels the luck of which were chosen.
    """
    of_all = whitening_of(ensemble, ensemble.observed().spread, explained_variance)
    outside, inside = np.zeros((2, len(folds)))
    for k, fold in enumerate(folds):
        held_out = np.array([ensemble.coordinates[fit][replica] for fit, replica in fold.items()])
        rest = (
            np.delete(replicas, fold[fit], axis=0) if fit in fold else replicas
            for fit, replicas in enumerate(ensemble.coordinates)
        )
        outside[k] = np.mean((held_out @ whitening_of(ensemble, pooled_covariance(rest), explained_variance)) ** 2)
        inside[k] = np.mean((held_out @ of_all) ** 2)
    value = outside.sum() / inside.sum()
    return value, np.std(outside - value * inside, ddof=1) / np.sqrt(len(folds)) / outside.mean()
