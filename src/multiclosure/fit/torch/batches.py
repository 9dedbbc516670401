"""How many replicas are trained at once, and the loop over those batches."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.compression import Compression
from multiclosure.fit.conditioning import common_blocks
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.trained import Progress, Trained

CPU_BATCH = 100
"""The most replicas in a batch on a CPU."""

CPU_BYTES = 2**31
"""The memory that a batch may count on there."""

RESERVED_BYTES = 2**29
USABLE_SHARE = 0.8
FLOAT_BYTES = 4

TYPICAL_LAYERS = 2, 25, 20, 8
"""A model whose need of memory is not known is given as much as a network of these layers."""


def working_floats(inputs: FitInputs, layers: Sequence[int] = TYPICAL_LAYERS) -> int:
    """Estimate the floats that one evaluation of the loss and its gradient needs, for one PDF."""
    of_activations = 8 * sum(layers) * len(inputs.x)
    of_parameters = 16 * sum(network.sizes(layers))
    of_factors = 4 * sum(fk_tables.shape[0] * fk_tables.shape[1] for fk_tables in _large_fk_tables(inputs))
    return of_activations + of_parameters + of_factors


def size_for_memory(
    compression: Compression, draws: Sequence[ReplicaDraws], floats_per_replica: int, free_bytes: int
) -> int:
    """Return how many of these replicas fit in `free_bytes`, if each works with this many floats beside its forms."""
    inputs = compression.inputs
    of_forms = 2 * (compression.n_directions + 1) ** 2
    # What a replica holds counts twice, because shrinking a batch copies it.
    replica_bytes = FLOAT_BYTES * (2 * (of_forms + _hadronic_floats(inputs, draws)) + floats_per_replica)
    shared_bytes = RESERVED_BYTES + FLOAT_BYTES * sum(fk_tables.size for fk_tables in _large_fk_tables(inputs))
    return max(int(USABLE_SHARE * (free_bytes - shared_bytes)) // replica_bytes, 1)


def size_on(
    device: torch.device, compression: Compression, draws: Sequence[ReplicaDraws], floats_per_replica: int
) -> int:
    """Return how many replicas to train at once on this device."""
    if device.type == "cuda":
        free_bytes, _ = torch.cuda.mem_get_info()
        return size_for_memory(compression, draws, floats_per_replica, free_bytes)
    return min(size_for_memory(compression, draws, floats_per_replica, CPU_BYTES), CPU_BATCH)


def train_in_batches(
    train_batch: Callable[[Sequence[ReplicaDraws], Progress], Trained],
    draws: Sequence[ReplicaDraws],
    size: int,
    progress: Progress,
) -> Trained:
    """Call `train_batch` on `size` replicas at a time, and join the outcomes in the order of `draws`."""
    outcomes = []
    for start in range(0, len(draws), size):

        def batch_progress(done: float, done_before: int = start) -> None:
            progress(done_before + done)

        outcomes.append(train_batch(draws[start : start + size], batch_progress))
    return Trained.join(outcomes)


def _hadronic_floats(inputs: FitInputs, draws: Sequence[ReplicaDraws]) -> int:
    """The size of the matrices that `conditioning.py` makes for each replica."""
    if not inputs.hadronic or inputs.splits_diagonally:
        return 0
    floats = 0
    for rows in common_blocks(inputs, draws):
        n_hadronic = int(np.isin(rows, inputs.hadronic_rows).sum())
        floats += n_hadronic * (n_hadronic + (inputs.n_columns if n_hadronic < len(rows) else 0))
    return floats


def _large_fk_tables(inputs: FitInputs) -> list[FloatArray]:
    hadronic = [fk_tables for dataset in inputs.hadronic for fk_tables in dataset.observable.parts]
    return hadronic + [constraint.tables for constraint in inputs.positivity]
