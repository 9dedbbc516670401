"""Time the kernel as studies run it."""

import time
from collections.abc import Sequence

from multiclosure.fit import network
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm.trainer import Kernel
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Optimiser


def figures(
    plan: LossPlan, architecture: network.Architecture, optimiser: Optimiser, draws: Sequence[ReplicaDraws]
) -> dict[str, float]:
    """Time whole trainings, with their validation and stopping, but without the set-up of each replica."""
    kernel = Kernel(plan, architecture, optimiser)
    seconds = 0.0
    epochs = 0
    for draw in draws:
        kernel.load(draw)
        start = time.perf_counter()
        epochs += kernel.train()[1]
        seconds += time.perf_counter() - start
    result = {"us_per_replica_epoch": seconds / epochs * 1e6, "epochs_per_replica": epochs / len(draws)}
    if not plan.inputs.hadronic:  # The count of operations leaves out the corrections.
        products = 3 * sum(network.sizes(architecture.layers)) * len(plan.inputs.x)
        products += 2 * len(kernel.step.residuals.packed) + sum(each.entries.size for each in kernel.step.products)
        result["kernel_gflops"] = 2 * products * epochs / seconds / 1e9
    return result
