"""p-values and thresholds from null universes.

They are exact for any number of null universes, because under the null hypothesis the observed one is just one more.
"""

import math

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray

ROUNDING = 1e-12
"""A p-value is a fraction that can equal α, and rounding must not decide whether it does."""


def count_reaching(values: FloatArray, bounds: FloatArray) -> IntArray:
    """For each of the `bounds`, in any shape, how many of the `values` (n,) are at least as large."""
    return len(values) - np.searchsorted(np.sort(values), bounds)


def p_values(observed: FloatArray, null: FloatArray) -> FloatArray:
    """The p-value (1 + k)/(1 + n) of each observed statistic, which k of the n null ones reach.

    Args:
        observed: The statistic of each judged universe, in any shape. A large one speaks against the null hypothesis.
        null: (n,). That of each null universe.

    >>> p_values(np.array([0.0, 2.0, 9.0]), np.array([1.0, 2.0, 3.0])).tolist()
    [1.0, 0.75, 0.25]
    """
    return (1 + count_reaching(null, observed)) / (1 + len(null))


def rejects(p_value: FloatArray, alpha: float) -> BoolArray:
    """Whether a test of the size `alpha` rejects, for each `p_value` in any shape.

    >>> rejects(np.array([0.1 + 0.2, 0.31]), alpha=0.3).tolist()
    [True, False]
    """
    return p_value <= alpha + ROUNDING


def threshold(null: FloatArray, alpha: float) -> float:
    """The value above which a statistic has p ≤ `alpha`, given its `null` values (n,). With too few it is infinite.

    >>> threshold(np.arange(19.0), alpha=0.1), threshold(np.arange(18.0), alpha=0.05)
    (17.0, inf)
    """
    # The rounding keeps a product such as 0.29 × 100, which comes out just below 29, from losing a rank.
    rank_from_top = math.floor(round(alpha * (len(null) + 1), 9))
    return float(np.sort(null)[-rank_from_top]) if rank_from_top else math.inf


def standardise(observed: FloatArray, null: FloatArray) -> FloatArray:
    """Put the statistics of different tests on one scale, by the mean and the spread of all universes together.

    Args:
        observed: (tests,). The statistics of one judged universe.
        null: (universes, tests). Those of the null universes.

    Returns:
        (1 + universes, tests), with the judged universe first.
    """
    pooled = np.vstack([observed, null])
    spread = pooled.std(axis=0, ddof=1)
    return (pooled - pooled.mean(axis=0)) / np.where(spread > 0, spread, 1)


def corrected(standardised: FloatArray) -> FloatArray:
    """Each test's p-value (tests,) against the largest statistic of each null universe.

    The chance that any of them is α or less is then α.

    Args:
        standardised: (1 + universes, tests), with the judged universe first.
    """
    return p_values(standardised[0], standardised[1:].max(axis=1))
