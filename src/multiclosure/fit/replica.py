"""What is kept of a fitted replica."""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.fit import vetoes


@dataclass(frozen=True, slots=True)
class Replica:
    """One fitted replica. A model leaves out whatever it does not have."""

    pdf: FloatArray | None = None
    """x·f at Q0, flattened from (flavours, nodes), or the parameters of a fit that is not of PDFs."""
    status: str = vetoes.OK
    """`ok`, or why the replica does not count."""
    chi2_level1: float | None = None
    """χ² per point against the universe's data, under the covariance that the fit was given."""
    chi2_training: float | None = None
    """χ² per point of the replica's own training data."""
    chi2_validation: float | None = None
    """χ² per point of its validation data."""
    training_sum: float | None = None
    """A checksum of the data that it was fitted to. See the function of this name."""
    best_epoch: int | None = None
    """The epoch that was kept, or None if none was accepted."""
    stop_epoch: int | None = None
    """The last epoch of the training."""
    history: FloatArray | None = None
    """The training χ² per point at each checkpoint. `Trained.history` says what it holds after the stop."""
    arc_lengths: FloatArray | None = None
    """For the vetoes: see `vetoes.arc_lengths`."""
    small_x_sums: FloatArray | None = None
    """For the vetoes: see `vetoes.small_x_sums`."""
    alpha: FloatArray | None = None
    """The preprocessing exponents (flavours,) at small x."""
    beta: FloatArray | None = None
    """The preprocessing exponents (flavours,) at large x."""
    parameters: np.typing.NDArray[np.float32] | None = None
    """The trained weights, flattened."""


def training_sum(data: FloatArray, training: BoolArray) -> float:
    """Return a sum that any change to a replica's `data` or `training` mask (points,) alters, beyond rounding."""
    return float(abs(data[training]).sum())
