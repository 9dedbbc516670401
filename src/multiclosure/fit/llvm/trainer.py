"""Train replicas one after another with the kernel.

Three things act on a training, and each has its own place: `best_epoch.py` decides when it stops, `rollback.py` undoes
epochs whose χ² was wrong, and `Kernel.replay` brings back the best weights at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.fit import schedule
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm.best_epoch import BestEpoch
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.kernel import Kernel
from multiclosure.fit.llvm.rollback import NoRollback, Rollback
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.network import Architecture
from multiclosure.fit.settings import Optimiser
from multiclosure.fit.stopping import StoppingRule
from multiclosure.fit.trained import Progress, Trained


@dataclass(frozen=True)
class Outcome:
    """How one replica's training went."""

    best_epoch: int
    stop_epoch: int
    history: list[float]
    """The training χ² at each checkpoint that it reached."""


def train(
    plan: LossPlan, architecture: Architecture, optimiser: Optimiser, draws: Sequence[ReplicaDraws], progress: Progress
) -> Trained:
    """Compile a kernel for this processor, and train every replica to its stop."""
    kernel = Kernel(plan, architecture, optimiser, Machine.host())
    rule = StoppingRule(plan.settings)
    trained = Trained.empty(draws, len(schedule.checkpoints(rule.epochs)))
    with np.errstate(all="ignore"):  # A replica that diverges is vetoed later.
        for k, draw in enumerate(draws):
            kernel.load(draw)
            outcome = train_loaded(kernel, rule)
            trained.parameters[k] = kernel.parameters
            trained.best_epoch[k] = outcome.best_epoch
            trained.stop_epoch[k] = outcome.stop_epoch
            trained.history[k, : len(outcome.history)] = outcome.history
            progress(k + 1.0)
    return trained


def train_loaded(kernel: Kernel, rule: StoppingRule) -> Outcome:
    """Train the replica that was just loaded. Leave its best weights in the kernel, or its last if none is accepted."""
    rollback = Rollback(kernel, kernel.surrogate) if kernel.surrogate else NoRollback()
    while True:
        best = BestEpoch(rule, kernel.draw.training)
        outcome = _run_to_the_stop(kernel, best, rollback)
        if best.stretch is not None:
            kernel.replay(best.stretch, best.epoch)
        if not rollback.restarts(best):
            return outcome


def _run_to_the_stop(kernel: Kernel, best: BestEpoch, rollback: NoRollback) -> Outcome:
    checkpoints = set(schedule.checkpoints(best.rule.epochs).tolist())
    history = []
    first = 0
    while first <= best.stop:
        stretch = kernel.run(first, min(rollback.stretch_length(first), best.stop + 1 - first))
        if rollback.undoes(stretch, best):
            if rollback.has_given_up:
                break
            continue
        best.consider(stretch)
        history += [stretch.training_chi2(epoch) for epoch in stretch.last_u if epoch in checkpoints]
        first = stretch.end
        if kernel.has_diverged():
            break
    return Outcome(best.epoch, stop_epoch=min(best.stop, first - 1), history=history)
