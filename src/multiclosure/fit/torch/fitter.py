"""What the fitters share that train epoch by epoch in torch, on the full loss and under the stopping rule."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import CPU, training_arithmetic
from multiclosure.fit.fitter import Fitter
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Settings
from multiclosure.fit.stopping import StoppingRule
from multiclosure.fit.torch import batches
from multiclosure.fit.torch.trainer import Trainer
from multiclosure.fit.trained import Progress, Trained

TIMED_EPOCHS = 50
TIMINGS = 5


class BatchFitter(Fitter):
    """A fitter that is defined by the `Trainer` which it starts for each batch."""

    settings: Settings

    @abstractmethod
    def start(self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device) -> Trainer:
        """Put one batch of replicas on the device, at epoch 0."""

    def working_floats(self, inputs: FitInputs) -> int:
        """Estimate the floats that one replica needs during a step. That sets the size of a batch."""
        return batches.working_floats(inputs)

    def train(
        self, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device, progress: Progress
    ) -> Trained:
        plan = LossPlan.of(compression, self.settings)

        def train_batch(batch: Sequence[ReplicaDraws], batch_progress: Progress) -> Trained:
            return self.start(plan, batch, device).train(batch_progress)

        size = batches.size_on(device, compression, draws, self.working_floats(compression.inputs))
        return batches.train_in_batches(train_batch, draws, size, progress)

    def misses_threshold(self, draw: ReplicaDraws, chi2_validation: float) -> bool:
        limit = StoppingRule(self.settings).chi2_limit(draw.training)
        return self.settings.chi2_threshold_vetoes and chi2_validation >= limit

    def benchmark(self, inputs: FitInputs, draws: Sequence[ReplicaDraws]) -> dict[str, object]:
        compression = self.compress(inputs)
        in_torch = self.time_torch(compression, draws, CPU)
        of_kernel = self.time_kernel(compression, draws)
        figures = of_kernel or {"us_per_replica_epoch": in_torch}
        figures |= {"us_per_replica_epoch_torch": in_torch, "sgemm_gflops": _sgemm_gflops()}
        rounded: dict[str, object] = {name: round(value, 2) for name, value in figures.items()}
        return rounded | {"engine": "kernel" if of_kernel else "torch", "directions": compression.n_directions}

    def time_kernel(self, compression: Compression, draws: Sequence[ReplicaDraws]) -> dict[str, float]:
        """Return the figures of the compiled kernel, or none if this fitter does not use it."""
        return {}

    @training_arithmetic()
    def time_torch(self, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device) -> float:
        """Return the microseconds per replica and epoch of `draws` as one batch: the median of a few timings."""
        long_enough = replace(self.settings, epochs=(TIMINGS + 1) * TIMED_EPOCHS)
        trainer = self.start(LossPlan.of(compression, long_enough), draws, device)
        seconds = []
        for _ in range(TIMINGS + 1):
            start = time.perf_counter()
            trainer.advance(TIMED_EPOCHS)
            trainer.epoch.item()  # This waits for a GPU.
            seconds.append(time.perf_counter() - start)
        after_warming_up = seconds[1:]
        return float(np.median(after_warming_up)) / TIMED_EPOCHS / len(draws) * 1e6


def _sgemm_gflops(size: int = 1500) -> float:
    """Measure the machine's rate of single-precision matrix multiplication, against which the others can be read."""
    matrix = np.random.default_rng(0).random((size, size), dtype=np.float32)
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        np.matmul(matrix, matrix)
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / float(np.median(seconds)) / 1e9
