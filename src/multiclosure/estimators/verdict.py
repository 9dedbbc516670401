"""Whether a study's uncertainties are faithful: the worst of its checks, judged against exact studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators.checks import Check

FALSE_ALARMS = 0.05
"""The largest share of studies in which a faithful method may fail."""

SIZE_OF_EACH_TEST = FALSE_ALARMS / 4
"""Four tests share the false alarms: the total R_b and the worst of the other checks, each for too small an uncertainty
and for too large a one."""

LOCALLY_TOO_SMALL = 1.25
"""With one fixed truth every method has some bias somewhere. So only the total R_b can fail below this ratio."""

TOO_LARGE = 2 / 3
"""Between this ratio and 1, uncertainties are only cautious."""

LARGEST_USEFUL_ERROR = 0.2
"""A study whose total ratio has this error or more cannot call its uncertainties faithful."""

Failure = Literal["too small", "too large"]
Kind = Failure | Literal["faithful", "cautious", "undecided"]


@dataclass(frozen=True)
class Judged:
    """A check, set against exact studies.

    Attributes:
        check: The check.
        significance: How many standard deviations of exact studies it lies above them. It is negative below them.
        p_too_small: Its p-value for too small an uncertainty.
        p_too_large: Its p-value for too large a one.
        is_overall: Whether it is the total R_b. The p-values of all other checks are corrected for their number.
    """

    check: Check
    significance: float
    p_too_small: float
    p_too_large: float
    is_overall: bool

    @property
    def failure(self) -> Failure | None:
        """How the check fails, if it is both significant and far enough off to matter."""
        ratio = self.check.ratio
        largest_allowed = 1 if self.is_overall else LOCALLY_TOO_SMALL
        if self.p_too_small <= SIZE_OF_EACH_TEST and ratio > largest_allowed:
            return "too small"
        if self.p_too_large <= SIZE_OF_EACH_TEST and ratio < TOO_LARGE:
            return "too large"
        return None


@dataclass(frozen=True)
class Verdict:
    """The judgement of a study at one λ.

    Attributes:
        overall: The check of the total R_b.
        others: All the other checks.
    """

    overall: Judged
    others: list[Judged]

    @property
    def kind(self) -> Kind:
        """The verdict in a word or two. Too small an uncertainty anywhere outweighs too large a one."""
        failures = {judged.failure for judged in (self.overall, *self.others)}
        if "too small" in failures:
            return "too small"
        if "too large" in failures:
            return "too large"
        total = self.overall.check
        if total.ratio_error >= LARGEST_USEFUL_ERROR or total.ratio < TOO_LARGE:
            return "undecided"
        return "cautious" if self.overall.p_too_large <= SIZE_OF_EACH_TEST else "faithful"

    @property
    def faithful(self) -> bool:
        """Whether the study shows that the uncertainties can be trusted."""
        return self.kind in ("faithful", "cautious")

    def worst(self, among: Sequence[Judged]) -> Judged | None:
        """The check `among` these that is farthest off, of those that fail as the verdict does.

        If none fails in that way, it is the one that is nearest to failing. If there are no checks, it is None.
        """
        kind = self.kind
        most_extreme = min if kind == "too large" else max
        failed = [judged for judged in among if judged.failure == kind]
        if failed:
            return most_extreme(failed, key=lambda judged: judged.check.ratio)
        return most_extreme(among, key=lambda judged: judged.significance, default=None)


def judge(checks: Sequence[Check]) -> Verdict:
    """The verdict of these `checks`, among which is the R_b of the `total`."""
    overall = next(check for check in checks if check.name == "total" and check.estimator == "R_b")
    others = [check for check in checks if check is not overall]
    return Verdict(_judge_together([overall], is_overall=True)[0], _judge_together(others, is_overall=False))


def _judge_together(checks: Sequence[Check], *, is_overall: bool) -> list[Judged]:
    """Set each check against the most extreme one of each exact study, which corrects for their number."""
    # Both scores are (1 + studies, checks), with the observed study first. A bias that is common to all universes can
    # only show that uncertainties are too small, so it enters that score alone.
    for_too_large = np.transpose([_standardised(check.squares.mean(), check.exact) for check in checks])
    for_too_small = for_too_large.copy()
    for column, check in enumerate(checks):
        if check.common is not None:
            of_common_bias = _standardised(check.common, check.exact_common)
            for_too_small[:, column] = np.maximum(for_too_large[:, column], of_common_bias)
    highest_of_exact = for_too_small[1:].max(axis=1)
    lowest_of_exact = for_too_large[1:].min(axis=1)
    n_studies = len(for_too_small)  # the observed study counts as one more of them
    judged = []
    for check, too_large_score, too_small_score in zip(checks, for_too_large[0], for_too_small[0], strict=True):
        is_above_exact = too_large_score > 0
        judged.append(
            Judged(
                check,
                significance=too_small_score if is_above_exact else too_large_score,
                p_too_small=(1 + np.sum(highest_of_exact >= too_small_score)) / n_studies,
                p_too_large=(1 + np.sum(lowest_of_exact <= too_large_score)) / n_studies,
                is_overall=is_overall,
            )
        )
    return judged


def _standardised(observed: float, exact: Sequence[FloatArray]) -> FloatArray:
    """The observed mean square and then the exact ones, in standard deviations of the exact ones from their mean."""
    roots = np.cbrt(np.append(observed, exact))  # the cube root of a sum of squares is nearly Gaussian
    return (roots - roots[1:].mean()) / roots[1:].std()
