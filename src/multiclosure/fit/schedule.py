"""The numbers that change from step to step: the penalties' multipliers and the optimiser's coefficients."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit.inputs import Settings

POSITIVITY_END, DRELL_YAN_END = 1e6, 1e10
ELU_ALPHA = 1e-7
RAISE_EVERY = 100


def multiplier(start: float, end: float | FloatArray, epoch: int, epochs: int) -> FloatArray:
    """A multiplier after `epoch` steps. It rises geometrically every 100 epochs, to reach `end` at `epochs`.

    >>> [round(float(multiplier(10, 1000, epoch, 200))) for epoch in (0, 99, 100, 200)]
    [10, 10, 100, 1000]
    """
    return start * (np.asarray(end) / start) ** (epoch // RAISE_EVERY / max(epochs // RAISE_EVERY, 1))


def stages(start: float, end: float | FloatArray, epochs: int) -> FloatArray:
    """The multipliers that hold from epoch 0, from epoch 100, and so on."""
    return np.array([multiplier(start, end, epoch, epochs) for epoch in range(0, epochs + 1, RAISE_EVERY)])


def integrability_stages(settings: Settings) -> FloatArray:
    return stages(settings.integrability_start, settings.integrability_end, settings.epochs)


def coefficients(settings: Settings) -> FloatArray:
    """Rows (a, b, c) such that step t, from 0, subtracts (a·m + b·g) / (c·√v + ε) from the parameters.

    Nadam is Keras's, in which ε is added to the root of the bias-corrected v. Adam is Kingma and Ba's.
    """
    t = np.arange(1, settings.epochs + 3)
    momentum = settings.beta1 * (1 - 0.96**t / 2)
    product = np.cumprod(momentum)
    a, b = momentum[1:] / (1 - product[1:]), (1 - momentum[:-1]) / (1 - product[:-1])
    if settings.optimiser == "adam":
        a, b = 1 / (1 - settings.beta1 ** t[:-1]), 0 * b
    a[-1] = b[-1] = 0  # the last epoch is judged, and no step follows it
    return np.column_stack(
        [settings.learning_rate * a, settings.learning_rate * b, (1 - settings.beta2 ** t[:-1]) ** -0.5]
    )
