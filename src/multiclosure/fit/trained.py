"""What a back end returns: the outcome of training, before anything is computed from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.inputs import ReplicaDraws

Progress = Callable[[float], None]
"""A function that is told how many replicas are done. One that is half trained counts as half."""


def ignore_progress(done: float) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Trained:
    """The outcome of training some replicas."""

    parameters: np.typing.NDArray[np.float32]
    """The weights (replicas, parameters) of the best epoch, or of the last if none was accepted."""
    best_epoch: IntArray
    """Each replica's best epoch, or `stopping.NO_EPOCH`."""
    stop_epoch: IntArray
    """Each replica's last epoch."""
    history: FloatArray
    """The training χ² (replicas, checkpoints), and NaN at checkpoints that were not reached. A stop is noticed late, so
    a checkpoint after it may still have a value. A least-squares fit repeats its last χ² to the end."""

    @classmethod
    def empty(cls, draws: Sequence[ReplicaDraws], n_checkpoints: int) -> Self:
        """Make room for the outcome of these replicas."""
        return cls(
            parameters=np.zeros((len(draws), len(draws[0].parameters)), dtype=np.float32),
            best_epoch=np.zeros(len(draws), dtype=np.int64),
            stop_epoch=np.zeros(len(draws), dtype=np.int64),
            history=np.full((len(draws), n_checkpoints), np.nan),
        )

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        return cls(
            parameters=np.concatenate([batch.parameters for batch in batches]),
            best_epoch=np.concatenate([batch.best_epoch for batch in batches]),
            stop_epoch=np.concatenate([batch.stop_epoch for batch in batches]),
            history=np.concatenate([batch.history for batch in batches]),
        )
