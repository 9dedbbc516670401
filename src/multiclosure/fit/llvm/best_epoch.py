"""The stopping rule, applied to one replica a stretch at a time."""

import numpy as np

from multiclosure.arrays import BoolArray
from multiclosure.fit.llvm.kernel import Stretch
from multiclosure.fit.stopping import NO_EPOCH, StoppingRule


class BestEpoch:
    """The best `epoch` so far of a replica with this `training` mask, and the `stop` that follows from it."""

    def __init__(self, rule: StoppingRule, training: BoolArray) -> None:
        self.rule = rule
        self.chi2_limit = float(np.float32(rule.chi2_limit(training)))  # Losses are compared in single precision.
        self.epoch = NO_EPOCH
        self.loss = np.inf
        self.stretch: Stretch | None = None
        self.stop = rule.epochs

    @property
    def allows_early_stop(self) -> bool:
        return self.loss < self.chi2_limit

    def consider(self, stretch: Stretch) -> None:
        """Judge the epochs of the next stretch, in their order."""
        if not len(stretch.candidates):
            return
        losses = self.rule.validation_loss(stretch.chi2_validation, stretch.penalties)
        is_positive = self.rule.obeys_positivity(stretch.penalties)
        # An epoch that does not beat the best one of the earlier stretches need not be looked at one by one.
        promising = is_positive & (losses < self.loss)
        for epoch, loss in zip(stretch.candidates[promising].tolist(), losses[promising].tolist(), strict=True):
            if self.rule.accepts(epoch, loss, is_positive=True, best_loss=self.loss, stop=self.stop):
                self.epoch = epoch
                self.loss = loss
                self.stretch = stretch
                self.stop = self.rule.stop_epoch(epoch, loss, self.chi2_limit)

    def could_be_changed_by(self, chi2_validation: float, epoch: int) -> bool:
        """Say whether this validation χ², up to this epoch, could decide when the training stops."""
        return epoch > self.rule.warmup_epochs and chi2_validation < min(self.loss, self.chi2_limit)
