"""Time the kernel as studies run it."""

import time
from collections.abc import Sequence

from multiclosure.fit import network
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm import trainer
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.kernel import Kernel
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Optimiser
from multiclosure.fit.stopping import StoppingRule


def figures(
    plan: LossPlan, architecture: network.Architecture, optimiser: Optimiser, draws: Sequence[ReplicaDraws]
) -> dict[str, float]:
    """Time whole trainings, with their validation and stopping, but without the set-up of each replica."""
    kernel = Kernel(plan, architecture, optimiser, Machine.host())
    rule = StoppingRule(plan.settings)
    seconds = 0.0
    epochs = 0
    for draw in draws:
        kernel.load(draw)
        start = time.perf_counter()
        epochs += trainer.train_loaded(kernel, rule).stop_epoch
        seconds += time.perf_counter() - start
    return {"us_per_replica_epoch": seconds / epochs * 1e6, "epochs_per_replica": epochs / len(draws)}
