"""Time the training that studies run, beside the machine's matrix-multiplication rate."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from multiclosure.fit import engine, network
from multiclosure.fit.inputs import ReplicaDraws, Settings
from multiclosure.fit.quadratic import Compression


def sgemm_gflops(size: int = 1500) -> float:
    matrix = np.random.default_rng(0).random((size, size), dtype=np.float32)
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / float(np.median(seconds)) / 1e9


@engine.arithmetic()
def time_kernel(compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings) -> dict[str, float]:
    """Whole trainings, with their validation and stopping, less the set-up of each replica."""
    from multiclosure.fit.kernel.trainer import Kernel

    kernel, seconds, epochs = Kernel(compression, settings), 0.0, 0
    for replica in replicas:
        kernel.load(replica)
        start = time.perf_counter()
        epochs += kernel.train()[1]
        seconds += time.perf_counter() - start
    # Each weight is used once forward and twice on the way back, and each entry of M once each way.
    products = 3 * sum(network.sizes(settings.layers)) * len(compression.problem.x)
    products += 2 * len(kernel.step.residuals.packed) + sum(each.entries.size for each in kernel.step.products)
    figures = {"us_per_replica_epoch": seconds / epochs * 1e6, "epochs_per_replica": epochs / len(replicas)}
    if compression.problem.hadronic:  # its corrections are not in that count
        return figures
    return figures | {"kernel_gflops": 2 * products * epochs / seconds / 1e9}


@engine.arithmetic()
@torch.no_grad()
def time_torch(
    compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device
) -> float:
    """Microseconds per replica and epoch of one batch: the median of five stretches of 50 epochs."""
    trainer, seconds = engine.start_training(compression, replicas, replace(settings, epochs=1000), device), []
    for _ in range(6):
        start = time.perf_counter()
        trainer.advance(50)
        trainer.epoch.item()  # waits for a GPU
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:])) / 50 / len(replicas) * 1e6
