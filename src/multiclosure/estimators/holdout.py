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

FOLDS = 40
"""The number of folds, if the fits have independent seeds. A fold is a set of replicas that are held out together."""

FOLDS_OF_SHARED_SEEDS = 100
"""The largest number of folds if the fits share their seeds. Each fold then holds out the replicas of one seed."""

LARGEST_SHARE_HELD_OUT = 0.05
"""A random fold takes at most this share of the degrees of freedom, so that the rest are like the whole study."""

FIRST_FEW = 20
"""Shared seeds are also looked for among only this many replicas of each fit."""

SIGNIFICANT = 3.0
"""Fits are taken to share their seeds if their covariances are more alike than by chance, by this many errors."""

Fold = Mapping[int, int]
"""By fit, the position of the replica that is held out of it."""


def replica_correlation(reduced: ReducedFits, gram: FloatArray) -> float:
    """The correlation between the replicas that different fits made from the same seed, or zero if none shows.

    Among many replicas, real differences between the fits' covariances hide the noise that they share. So the first few
    of each fit are tried as well. Vetoes keep the order of replicas, so those still have mostly the same seeds.

    Args:
        reduced: The fits.
        gram: (coordinates, coordinates). The metric of their coordinates.
    """
    fits = [replicas for replicas in reduced.coordinates if len(replicas) >= 4]  # the unbiased estimate needs four
    if len(fits) < 2:
        return 0.0
    first_few = [replicas[:FIRST_FEW] - replicas[:FIRST_FEW].mean(axis=0) for replicas in fits]
    return max(_correlation(fits, gram), _correlation(first_few, gram))


def _correlation(fits: Sequence[FloatArray], gram: FloatArray) -> float:
    """The correlation ρ, found without knowing which replicas belong together, since vetoes renumber them.

    Let S_l be the sample covariance of fit l, and Σ the true one. Two fits have a share ρ² of their sampling noise in
    common. On average tr(S_l·S_m) is tr Σ² if they have none in common, and tr S_l² if they have all. So ρ² is how far
    it lies along the way from the first to the second. All traces are in the metric `gram`.
    """
    n_fits = len(fits)
    sum_of_covariances = np.zeros_like(gram)
    sample_traces = []  # tr S_l² of each fit
    true_traces = []  # each fit's estimate of tr Σ²
    for replicas in fits:
        n = len(replicas)
        gram_on_replicas = replicas @ gram
        covariance = replicas.T @ gram_on_replicas / (n - 1)
        sum_of_covariances += covariance
        trace_of_square = np.sum(covariance * covariance.T)
        sample_traces.append(trace_of_square)
        # This estimate of tr Σ² is unbiased for any distribution of the replicas.
        fourth_moment = np.sum(np.sum(replicas * gram_on_replicas, axis=1) ** 2) / (n - 1)
        terms = (n - 1) * (n - 2) * trace_of_square + np.trace(covariance) ** 2 - n * fourth_moment
        true_traces.append((n - 1) / (n * (n - 2) * (n - 3)) * terms)

    # The square of the sum holds tr(S_l·S_m) for every l and m. Taking out l = m leaves the pairs of different fits.
    trace_of_all_pairs = np.sum(sum_of_covariances * sum_of_covariances.T)
    cross_trace = (trace_of_all_pairs - np.sum(sample_traces)) / (n_fits * (n_fits - 1))
    true_trace = np.mean(true_traces)
    error_if_independent = 2 * true_trace / np.mean([len(replicas) - 3 for replicas in fits]) / np.sqrt(n_fits - 1)
    if cross_trace - true_trace <= SIGNIFICANT * error_if_independent:
        return 0.0
    rho_squared = (cross_trace - true_trace) / (np.mean(sample_traces) - true_trace)
    return float(np.sqrt(min(rho_squared, 1)))


def choose_folds(
    reduced: ReducedFits, gram: FloatArray, correlation: float, generator: np.random.Generator
) -> list[Fold]:
    """Choose the replicas that are held out together. Only a fit of three replicas or more can spare one.

    Args:
        reduced: The fits.
        gram: (coordinates, coordinates). The metric of their coordinates.
        correlation: What `replica_correlation` found.
        generator: The source of the random choices.
    """
    fits = {fit: replicas for fit, replicas in enumerate(reduced.coordinates) if len(replicas) > 2}
    if not fits:
        return []
    if correlation > 0:
        return _folds_of_one_seed(fits, gram, generator)
    return _random_folds(fits, generator)


def _folds_of_one_seed(fits: Mapping[int, FloatArray], gram: FloatArray, generator: np.random.Generator) -> list[Fold]:
    """Each fold is a replica of the largest fit, with the replica of each other fit that seems to have its seed.

    That is the one whose deviation from its fit's mean points most nearly in the same direction.
    """
    lengths = {fit: np.sqrt(np.sum(replicas @ gram * replicas, axis=1)) for fit, replicas in fits.items()}
    largest_fit = max(fits.values(), key=len)
    folds: list[Fold] = []
    for original in generator.permutation(largest_fit)[:FOLDS_OF_SHARED_SEEDS]:
        gram_on_original = gram @ original
        folds.append(
            {fit: int(np.argmax(replicas @ gram_on_original / lengths[fit])) for fit, replicas in fits.items()}
        )
    return folds


def _random_folds(fits: Mapping[int, FloatArray], generator: np.random.Generator) -> list[Fold]:
    """Each fold is one random replica from each of a few random fits."""
    degrees_of_freedom = sum(len(replicas) - 1 for replicas in fits.values())
    n_held_out = int(np.clip(LARGEST_SHARE_HELD_OUT * degrees_of_freedom, 1, len(fits)))
    folds: list[Fold] = []
    for _ in range(FOLDS):
        chosen = generator.choice(list(fits), n_held_out, replace=False).tolist()
        folds.append({fit: int(generator.integers(len(fits[fit]))) for fit in chosen})
    return folds


def inflation(reduced: ReducedFits, folds: Sequence[Fold], explained_variance: float) -> tuple[float, float]:
    """The mean δ² of a new replica, and its relative error.

    The replicas of each fold are measured twice: as new ones, along the components of the rest, and as known ones,
    along the components of all. Over all known replicas the mean δ² is 1 by construction. So the ratio of the two is
    the δ² of a new replica, and in it the luck of which replicas were held out cancels.

    Args:
        reduced: The fits.
        folds: What `choose_folds` gave.
        explained_variance: The share of the trace that the kept principal components hold.
    """
    whitening_of_all = whitening_of(reduced, reduced.observed().spread, explained_variance)
    as_new = np.zeros(len(folds))
    as_known = np.zeros(len(folds))
    for position, fold in enumerate(folds):
        held_out = np.array([reduced.coordinates[fit][replica] for fit, replica in fold.items()])
        rest = (
            np.delete(replicas, fold[fit], axis=0) if fit in fold else replicas
            for fit, replicas in enumerate(reduced.coordinates)
        )
        whitening_of_rest = whitening_of(reduced, pooled_covariance(rest), explained_variance)
        as_new[position] = np.mean((held_out @ whitening_of_rest) ** 2)
        as_known[position] = np.mean((held_out @ whitening_of_all) ** 2)
    ratio = as_new.sum() / as_known.sum()
    relative_error = np.std(as_new - ratio * as_known, ddof=1) / np.sqrt(len(folds)) / as_new.mean()
    return ratio, relative_error
