"""Correct the surrogate of the hadronic χ² on time, check it, and undo the epochs for which it failed.

An expansion "fails" if its χ² at the end of its stretch is too far from the exact one. That stretch is then repeated in
shorter ones. If the χ² of the best epoch proves wrong at the end, the whole training is repeated with shorter
stretches. Stretches of one epoch are exact, so this always ends.
"""

from collections.abc import Mapping

from multiclosure.fit.forms import TRAINING, VALIDATION
from multiclosure.fit.llvm.best_epoch import BestEpoch
from multiclosure.fit.llvm.kernel import Kernel, Stretch
from multiclosure.fit.llvm.surrogate import Correction, Surrogate

INTERVALS = {0: 5, 60: 10, 200: 50, 600: 200, 1000: 500}
"""From each of these epochs on, the epochs between two corrections. The PDF moves fastest at first. Later it mostly
jitters in place, so that a form is as good after 500 epochs as after 100."""

INTERVALS_WITHOUT_HADRONIC_DATA = {0: 20, 100: 100, 1000: 200}
"""The same for the expansions of `NonHadronicForms`, which cost little."""

TOLERANCES = {0: 0.5, 600: 0.01}
"""From each of these epochs on, a form passes if |its χ² − the exact χ²| ≤ 1 + this share of the exact χ². Early in the
training every form is rough. One that fails has too little curvature, and training would run away down its slope."""

FAR_CHI2 = 10
"""A replica is far from the data while its training χ² per point is above this."""

MOST_FAILURES = 400
"""A replica is given up after this many failures while it is far from the data, because it would need a correction in
almost every epoch. A replica that recovers in the end can have a hundred."""


class NoRollback:
    """The interface of `Rollback`, as used without hadronic data: no form can fail, so no stretch is undone."""

    has_given_up = False

    def stretch_length(self, first: int) -> int:
        """Return the most epochs that may be run from this one on."""
        return _to_the_next_expansion(INTERVALS_WITHOUT_HADRONIC_DATA, first)

    def undoes(self, stretch: Stretch, best: BestEpoch) -> bool:
        """Prepare the kernel for the next stretch, and say whether that must start again where this one did."""
        return False

    def restarts(self, best: BestEpoch) -> bool:
        """With the best epoch replayed, say whether it was misjudged. If so, take the kernel back to epoch 0."""
        return False


class Rollback(NoRollback):
    """The checks of one replica of hadronic data, which the kernel has just loaded."""

    def __init__(self, kernel: Kernel, surrogate: Surrogate) -> None:
        self.kernel = kernel
        self.surrogate = surrogate
        self.first_state = kernel.snapshot()
        self.far_chi2 = FAR_CHI2 * kernel.draw.training.sum()
        self.n_failures = 0
        self.longest_stretch = max(INTERVALS.values())
        self.trusted_length = self.longest_stretch

    def stretch_length(self, first: int) -> int:
        return min(_to_the_next_expansion(INTERVALS, first), self.trusted_length)

    def undoes(self, stretch: Stretch, best: BestEpoch) -> bool:
        at_end = self.kernel.correct(stretch.end)
        lowest_chi2 = stretch.chi2_validation.min(initial=at_end.exact[VALIDATION])
        check_validation = best.could_be_changed_by(lowest_chi2, stretch.end)
        if stretch.count == 1 or self.bears_out(stretch, at_end, check_validation=check_validation):
            # The stretches grow slowly after each success, and are halved after a failure.
            grown = self.trusted_length + 1 + self.trusted_length // 8
            self.trusted_length = min(grown, self.longest_stretch)
            return False
        self.kernel.restore(stretch.state)
        self.surrogate.doubt_curvature()
        at_start = self.kernel.correct(stretch.first)
        self.trusted_length = stretch.count // 2
        is_near = at_start.exact[TRAINING] < self.far_chi2  # This is false for NaN too.
        if not is_near:
            self.n_failures += 1
        self.has_given_up = self.n_failures >= MOST_FAILURES
        return True

    def restarts(self, best: BestEpoch) -> bool:
        if best.stretch is None or best.epoch == best.stretch.first or not best.allows_early_stop:
            return False
        if self.bears_out(best.stretch, self.kernel.correct(best.epoch), check_validation=True):
            return False
        self.kernel.restore(self.first_state)
        self.surrogate.doubt_curvature()
        self.kernel.correct(0)
        self.longest_stretch = max(self.longest_stretch // 4, 1)
        self.trusted_length = self.longest_stretch
        return True

    def bears_out(self, stretch: Stretch, latest: Correction, *, check_validation: bool) -> bool:
        """Say whether the forms of a stretch still give the exact χ² at the PDF of the `latest` correction."""
        u = self.surrogate.arguments_under(stretch.expansion, latest)
        believed = [stretch.expansion.training.at(u)]
        if check_validation:
            believed.append(stretch.expansion.validation().at(u))
        share = _in_force(TOLERANCES, stretch.first)
        return all(
            abs(value - exact) <= 1 + share * exact for value, exact in zip(believed, latest.exact, strict=False)
        )


def _to_the_next_expansion(intervals: Mapping[int, int], first: int) -> int:
    interval = int(_in_force(intervals, first))
    return interval - first % interval


def _in_force(by_first_epoch: Mapping[int, float], epoch: int) -> float:
    return by_first_epoch[max(first for first in by_first_epoch if first <= epoch)]
