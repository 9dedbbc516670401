"""The checks that keep a badly fitted replica out of the estimators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray

OK = "ok"
NEVER_ACCEPTED, NOT_FINITE = "never accepted", "not finite"
INTEGRABILITY, CHI2, ARC_LENGTH = "integrability", "chi2", "arc length"

STUCK = 3
"""A replica is stuck if its χ²/N is over this many times the sum of the median and 1."""

HOPELESS = 3.5
"""If every replica's χ²/N against level 1 is above this, the fault lies with the data and not with single replicas."""

SMALL_X_LIMIT = 0.5
"""NNPDF4.0's. Inconsistent data can push a whole fit past it, so by default it gives way to twice the fit's median."""

SMALL_X = np.array([1e-9, 10**-7.5, 1e-6])
ARC_X = np.concatenate([np.geomspace(1e-6, 1e-2, 40, endpoint=False), np.linspace(1e-2, 1, 200)])


def arc_lengths(pdf: FloatArray) -> FloatArray:
    """Arc lengths of x²f for Σ, g, V, V3 and V8, from x·f (flavours, ARC_X)."""
    return np.hypot(np.diff(ARC_X), np.diff(ARC_X * pdf[:5])).sum(axis=1)


def small_x_sums(pdf: FloatArray) -> FloatArray:
    """Σ|x·f| for V, V3, V8, T3 and T8, from x·f (flavours, SMALL_X)."""
    return np.abs(pdf[2:7]).sum(axis=1)


@dataclass(frozen=True)
class Thresholds:
    chi2_sigmas: float
    arc_length_sigmas: float
    integrability: float | None
    chi2_by_chance: float = 0.0
    """A replica's own noise can put its χ²/N this far above the fit's median, which is then no reason to veto it."""


def apply(
    status: Sequence[str], chi2: FloatArray, arcs: FloatArray, small_x: FloatArray, thresholds: Thresholds
) -> list[str]:
    """The status of each replica of one fit, given its status after training and its row of each array."""
    result = np.array(status, dtype=object)
    if (result == OK).any():
        largest = small_x.max(axis=1, initial=0)
        limit = thresholds.integrability or max(SMALL_X_LIMIT, 2 * np.median(largest[result == OK]))
        result[(result == OK) & (largest > limit)] = INTEGRABILITY
    if not (result == OK).any():
        return result.tolist()
    median = np.median(chi2[result == OK])
    suspect = chi2 > median + thresholds.chi2_by_chance
    # A stuck replica widens the spread, and among few replicas that would hide it.
    result[(result == OK) & suspect & (chi2 > STUCK * (median + 1))] = CHI2
    while (alive := result == OK).any():
        result[alive & suspect & _is_outlier(chi2, alive, thresholds.chi2_sigmas)] = CHI2
        result[(result == OK) & _is_outlier(arcs, alive, thresholds.arc_length_sigmas).any(axis=1)] = ARC_LENGTH
        if np.array_equal(alive, result == OK):
            break
    return result.tolist()


def blame_the_data(status: Sequence[str], chi2: FloatArray) -> list[str]:
    """The statuses after training, with the replicas that never obeyed positivity let in if no replica fits the data.

    Grossly wrong data can pull harder than the penalty does. Their fit must still come out, to show which they are.
    """
    finite = np.array(status) != NOT_FINITE
    if finite.any() and chi2[finite].min() > HOPELESS:
        return [OK if each == NEVER_ACCEPTED else each for each in status]
    return list(status)


def _is_outlier(values: FloatArray, alive: BoolArray, sigmas: float) -> BoolArray:
    return values > values[alive].mean(axis=0) + sigmas * values[alive].std(axis=0)
