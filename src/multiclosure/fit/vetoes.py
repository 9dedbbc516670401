"""The checks that keep a badly fitted replica out of the estimators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.fit.sum_rules import GLUON, SINGLET, T3, T8, V3, V8, V

OK = "ok"
NEVER_ACCEPTED = "never accepted"
NOT_FINITE = "not finite"
INTEGRABILITY = "integrability"
CHI2 = "chi2"
ARC_LENGTH = "arc length"

STUCK = 3
"""A replica is stuck if its χ²/N is above STUCK × (the fit's median + 1)."""

HOPELESS = 3.5
"""If every replica's χ²/N against level 1 is above this, the fault lies with the data and not with single replicas."""

SMALL_X_LIMIT = 0.5
"""NNPDF4.0's limit on `small_x_sums`. Inconsistent data can push a whole fit past it, so by default it gives way to
twice the fit's median."""

SMALL_X = np.array([1e-9, 10**-7.5, 1e-6])
"""The values of x at which integrability is judged."""

ARC_X = np.concatenate([np.geomspace(1e-6, 1e-2, 40, endpoint=False), np.linspace(1e-2, 1, 200)])
"""The values of x along which arc lengths are measured."""


def arc_lengths(pdf: FloatArray) -> FloatArray:
    """Return the arc lengths of x²f for Σ, g, V, V3 and V8, given x·f (flavours, len(ARC_X))."""
    curves = ARC_X * pdf[[SINGLET, GLUON, V, V3, V8]]
    return np.hypot(np.diff(ARC_X), np.diff(curves)).sum(axis=1)


def small_x_sums(pdf: FloatArray) -> FloatArray:
    """Return the sums of |x·f| for V, V3, V8, T3 and T8, given x·f (flavours, len(SMALL_X))."""
    return np.abs(pdf[[V, V3, V8, T3, T8]]).sum(axis=1)


@dataclass(frozen=True)
class Thresholds:
    """How far a replica may be from the others of its fit."""

    chi2_sigmas: float
    """The standard deviations above the fit's mean χ² at which a replica is vetoed."""
    arc_length_sigmas: float
    """The same for each arc length."""
    integrability: float | None
    """The limit on the `small_x_sums`. None means `SMALL_X_LIMIT`, or twice the fit's median if that is more."""
    chi2_by_chance: float = 0.0
    """A replica's own noise can put its χ²/N this far above the fit's median, which is then no reason to veto it."""


def apply(
    status: Sequence[str], chi2: FloatArray, arcs: FloatArray, small_x: FloatArray, thresholds: Thresholds
) -> list[str]:
    """Return the final status of each replica of one fit. A replica keeps the first reason for which it is vetoed.

    `status` is each replica's status after training, and `chi2` (replicas,) its χ² per point against level 1. `arcs`
    and `small_x` (replicas, flavours) are its `arc_lengths` and `small_x_sums`.
    """
    result = np.array(status, dtype=object)

    def surviving() -> BoolArray:
        return result == OK

    def veto(fails: BoolArray, reason: str) -> None:
        result[surviving() & fails] = reason

    if surviving().any():
        largest = small_x.max(axis=1, initial=0)
        limit = thresholds.integrability or max(SMALL_X_LIMIT, 2 * np.median(largest[surviving()]))
        veto(largest > limit, INTEGRABILITY)
    if not surviving().any():
        return result.tolist()

    median = np.median(chi2[surviving()])
    beyond_chance = chi2 > median + thresholds.chi2_by_chance
    # A stuck replica widens the spread, and among few replicas that would hide it from the cuts below.
    veto(beyond_chance & (chi2 > STUCK * (median + 1)), CHI2)

    while surviving().any():
        before = surviving()
        veto(beyond_chance & _is_outlier(chi2, before, thresholds.chi2_sigmas), CHI2)
        is_long = _is_outlier(arcs, before, thresholds.arc_length_sigmas)
        veto(np.asarray(is_long.any(axis=1)), ARC_LENGTH)
        if np.array_equal(before, surviving()):
            break
    return result.tolist()


def blame_the_data(status: Sequence[str], chi2: FloatArray) -> list[str]:
    """Return the statuses with `NEVER_ACCEPTED` changed to `OK`, if no replica of the fit comes near the data.

    Grossly wrong data can pull harder than the penalty does. Their fit must still come out, to show which they are.
    `status` is each replica's status after training, and `chi2` (replicas,) its χ² per point against level 1.
    """
    finite = np.array(status) != NOT_FINITE
    if finite.any() and chi2[finite].min() > HOPELESS:
        return [OK if reason == NEVER_ACCEPTED else reason for reason in status]
    return list(status)


def _is_outlier(values: FloatArray, among: BoolArray, sigmas: float) -> BoolArray:
    return values > values[among].mean(axis=0) + sigmas * values[among].std(axis=0)
