"""How predictions move with the scales and the strong coupling, and the theory covariance that follows.

The prescriptions are those of arXiv:1906.10698. The factorisation scale is varied in all processes together, and the
renormalisation scale in each process by itself.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.data.measurement import THEORY

Shifts = Mapping[str, Mapping[str, FloatArray]]
"""By dataset, the shift (points,) of each systematic from scale variations, and the two derivatives below."""

DERIVATIVES = ("slope", "curvature")
"""The names under which the first and second derivative of the predictions by α_s are among the `Shifts`."""

ALPHA_S_STEP = 0.002
"""Those come from the theories whose α_s is this much above and below the fit's."""

ALPHA_S_PRIOR = 0.01
"""The width of the prior of α_s. It pulls a result towards its centre by (error/width)² of their distance."""

ALPHA_S_LABEL = f"{THEORY}α_s"
"""The name of the systematic that stands for α_s in the covariance of a fit."""


class ScalePoint(NamedTuple):
    """The factors on the factorisation scale and on the renormalisation scale."""

    mu_f: float
    mu_r: float


CENTRAL = ScalePoint(1, 1)

_PRESCRIPTIONS: dict[int, tuple[float, list[list[tuple[float, float]]]]] = {
    3: (1 / 2, [[(2, 2), (0.5, 0.5)]]),
    7: (1 / 3, [[(2, 1)], [(0.5, 1)], [(1, 2), (1, 0.5)], [(2, 2), (0.5, 0.5)]]),
    9: (1 / 4, [[(2, 1), (2, 2), (2, 0.5)], [(0.5, 1), (0.5, 2), (0.5, 0.5)], [(1, 2), (1, 0.5)]]),
}
"""By the number of points, the weight of each shift's square, and the varied points in groups.

Within a process, the covariance is the weighted sum of Δ·Δᵀ. Two processes choose among a group's points independently,
so they have only the mean shift of each group in common.
"""


def varied_points(prescription: int) -> list[ScalePoint]:
    """The points of a prescription, other than the central one."""
    _, groups = _PRESCRIPTIONS[prescription]
    return [ScalePoint(*point) for group in groups for point in group]


def systematics(prescription: int, process: str, deltas: Mapping[ScalePoint, FloatArray]) -> dict[str, FloatArray]:
    """By label, the systematics (points,) of one dataset whose squares add up to the prescription's covariance.

    Args:
        prescription: 3, 7 or 9.
        process: The datasets that have the same process share their renormalisation scale.
        deltas: At each of the `varied_points`, the predictions (points,) minus the central ones.
    """
    from scipy.linalg import helmert  # slow to import, and planning does not need it

    weight, groups = _PRESCRIPTIONS[prescription]
    found = {}
    for number, group in enumerate(groups, 1):
        # Helmert's matrix is orthogonal, and its first row is the mean's direction.
        rotation = np.sqrt(weight) * helmert(len(group), full=True)
        common, *differences = rotation @ [deltas[ScalePoint(*point)] for point in group]
        found[f"{THEORY}scales {number}"] = common
        for letter, difference in zip("ab", differences, strict=False):
            found[f"{THEORY}scales {number}{letter} of {process}"] = difference
    return found
