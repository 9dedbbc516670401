"""Time the training step that studies run, beside the machine's matrix-multiplication rate."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from multiclosure.fit.problem import Replica, Settings
from multiclosure.fit.quadratic import Compression


def sgemm_gflops(size: int = 1500) -> float:
    matrix = np.random.default_rng(0).random((size, size), dtype=np.float32)
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / float(np.median(seconds)) / 1e9


def us_per_replica_epoch(compression: Compression, replicas: Sequence[Replica], settings: Settings) -> float:
    """The median over stretches of 100 epochs. There is no warm-up, so the stopping rule is part of every step."""
    import torch

    from multiclosure.fit.trainer import Trainer

    with torch.inference_mode():
        trainer = Trainer(compression, replicas, replace(settings, warmup=0, epochs=max(settings.epochs, 1000)))
        seconds = []
        for _ in range(10):
            start = time.perf_counter()
            for _ in range(100):
                trainer.step()
            seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)) / 100 / len(replicas) * 1e6
