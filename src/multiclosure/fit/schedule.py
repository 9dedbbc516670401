"""What depends on the epoch: the penalties' multipliers, the optimiser's coefficients, and the checkpoints."""

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.settings import Optimiser

POSITIVITY_END = 1e6
"""NNPDF4.0's last multiplier for most positivity sets."""

DRELL_YAN_END = 1e10
"""NNPDF4.0's last multiplier for the Drell-Yan positivity sets."""

RAISE_EVERY = 100
"""The multipliers are constant for this many epochs, which make a "multiplier stage"."""

MOST_CHECKPOINTS = 40


def multiplier(start: float, end: float | FloatArray, epoch: int, epochs: int) -> FloatArray:
    """Return a multiplier after `epoch` steps. It rises geometrically from `start`, to reach `end` at `epochs`.

    >>> [round(float(multiplier(10, 1000, epoch, 200))) for epoch in (0, 99, 100, 200)]
    [10, 10, 100, 1000]
    """
    stage = epoch // RAISE_EVERY
    last_stage = max(epochs // RAISE_EVERY, 1)
    return start * (np.asarray(end) / start) ** (stage / last_stage)


def stages(start: float, end: float | FloatArray, epochs: int) -> FloatArray:
    """Return the multipliers (stages, *end.shape) that hold from epoch 0, from epoch 100, and so on.

    `start` is the first multiplier, `end` the last one (or an array of them), and `epochs` the length of the training.
    The row for an epoch is `epoch // RAISE_EVERY`.
    """
    return np.array([multiplier(start, end, epoch, epochs) for epoch in range(0, epochs + 1, RAISE_EVERY)])


def coefficients(optimiser: Optimiser, epochs: int) -> FloatArray:
    """Return a row (a, b, c) for each epoch from 0 to `epochs`.

    The step after that epoch subtracts (a·m + b·g) / (c·√v + ε) from the parameters. Here g is the clipped gradient,
    and m and v are the running means of g and g².
    """
    steps = np.arange(1, epochs + 2)
    of_mean, of_gradient = _MOMENTUM_RULES[optimiser.name](optimiser.beta1, steps)
    of_root = (1 - optimiser.beta2**steps) ** -0.5
    rows = np.column_stack([optimiser.learning_rate * of_mean, optimiser.learning_rate * of_gradient, of_root])
    rows[-1, :2] = 0  # The last epoch is judged, and no step follows it.
    return rows


def _nadam(beta1: float, steps: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the weights of m and of g in Keras's Nadam, which looks one step ahead."""
    momentum = beta1 * (1 - 0.96 ** np.append(steps, steps[-1] + 1) / 2)
    product = np.cumprod(momentum)
    return momentum[1:] / (1 - product[1:]), (1 - momentum[:-1]) / (1 - product[:-1])


def _adam(beta1: float, steps: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the weights of m and of g in Kingma and Ba's Adam."""
    return 1 / (1 - beta1**steps), np.zeros(len(steps))


_MOMENTUM_RULES = {"nadam": _nadam, "adam": _adam}


def checkpoints(epochs: int) -> IntArray:
    """Return the epochs at which a training of this length records its χ². Each ends a multiplier stage.

    >>> checkpoints(400).tolist()
    [99, 199, 299, 399]
    """
    return _spread_geometrically(max(epochs // RAISE_EVERY, 1)) * RAISE_EVERY - 1


def least_squares_checkpoints(steps: int) -> IntArray:
    """Return the steps at which a least-squares fit of this length records its χ².

    >>> least_squares_checkpoints(4).tolist()
    [1, 2, 3, 4]
    """
    return _spread_geometrically(steps)


def _spread_geometrically(last: int) -> IntArray:
    return np.unique(np.geomspace(1, last, MOST_CHECKPOINTS).round().astype(int))
