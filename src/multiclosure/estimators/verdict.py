"""Whether a study's uncertainties are faithful: the worst of its checks, judged against exact studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators.checks import Check

FALSE_ALARMS = 0.05
"""The most that a faithful method may fail. Four tests share it: the total R_b and the worst of the other checks, each
for too small an uncertainty and for too large a one."""

LOCALLY_TOO_SMALL = 1.25
"""With one fixed truth every method has some bias somewhere. So only the total R_b can fail below this ratio."""

TOO_LARGE = 2 / 3
"""Between this ratio and 1, uncertainties are only cautious."""

LARGEST_USEFUL_ERROR = 0.2

Failure = Literal["too small", "too large"]
Kind = Failure | Literal["faithful", "cautious", "undecided"]


@dataclass(frozen=True)
class Judged:
    """A check with its p-values, for too small an uncertainty and for too large a one.

    But for the total R_b, they are corrected for the number of checks. `significance` is how many standard deviations
    of exact studies it lies above them, or if it is negative below.
    """

    check: Check
    significance: float
    p_too_small: float
    p_too_large: float
    is_overall: bool

    @property
    def failure(self) -> Failure | None:
        ratio = self.check.ratio
        if self.p_too_small <= FALSE_ALARMS / 4 and ratio > (1 if self.is_overall else LOCALLY_TOO_SMALL):
            return "too small"
        if self.p_too_large <= FALSE_ALARMS / 4 and ratio < TOO_LARGE:
            return "too large"
        return None


@dataclass(frozen=True)
class Verdict:
    """`overall` is the total R_b, and `others` are all the other checks."""

    overall: Judged
    others: list[Judged]

    @property
    def kind(self) -> Kind:
        failures = {judged.failure for judged in (self.overall, *self.others)}
        if "too small" in failures:
            return "too small"
        if "too large" in failures:
            return "too large"
        total = self.overall.check
        if total.ratio_error >= LARGEST_USEFUL_ERROR or total.ratio < TOO_LARGE:
            return "undecided"
        return "cautious" if self.overall.p_too_large <= FALSE_ALARMS / 4 else "faithful"

    @property
    def faithful(self) -> bool:
        return self.kind in ("faithful", "cautious")

    def worst(self, among: Sequence[Judged]) -> Judged | None:
        """Of those that fail as the verdict does, the one farthest off. If none does, the one nearest to failing."""
        sign = -1 if self.kind == "too large" else 1
        if failed := [judged for judged in among if judged.failure == self.kind]:
            return max(failed, key=lambda judged: sign * judged.check.ratio)
        return max(among, key=lambda judged: sign * judged.significance, default=None)


def judge(checks: Sequence[Check]) -> Verdict:
    """The verdict of these checks, among which is the R_b of the `total`."""
    overall = [check for check in checks if (check.name, check.estimator) == ("total", "R_b")]
    others = [check for check in checks if check is not overall[0]]
    return Verdict(_together(overall, is_overall=True)[0], _together(others, is_overall=False))


def _together(checks: Sequence[Check], *, is_overall: bool) -> list[Judged]:
    """Set each check against the most extreme one of each exact study. Row 0 of the arrays is the observed study."""
    low = np.transpose([_standardised(check.squares.mean(), check.exact) for check in checks])
    high = low.copy()
    for column, check in enumerate(checks):
        if check.common is not None:
            high[:, column] = np.maximum(low[:, column], _standardised(check.common, check.exact_common))
    p_too_small = (1 + np.sum(high[1:].max(axis=1)[:, None] >= high[0], axis=0)) / len(high)
    p_too_large = (1 + np.sum(low[1:].min(axis=1)[:, None] <= low[0], axis=0)) / len(low)
    significance = np.where(low[0] > 0, high[0], low[0])
    return [Judged(*each, is_overall) for each in zip(checks, significance, p_too_small, p_too_large, strict=True)]


def _standardised(observed: float, exact: Sequence[FloatArray]) -> FloatArray:
    """The observed mean square, then the exact ones. The cube root of a sum of squares is nearly Gaussian."""
    roots = np.cbrt(np.append(observed, exact))
    return (roots - roots[1:].mean()) / roots[1:].std()
