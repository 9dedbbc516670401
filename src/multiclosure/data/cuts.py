"""The kinematic cuts of NNPDF4.0."""

from collections.abc import Mapping

import numpy as np

from multiclosure.arrays import FloatArray, IntArray

Q2_MIN = 3.49
W2_MIN = 12.5


def kept_rows(name: str, kinematics: Mapping[str, FloatArray]) -> IntArray:
    """The rows of a dataset or constraint set that pass its cuts."""
    q2 = kinematics["Q2"]
    if not name.startswith("NNPDF_"):
        x = kinematics["x"]
        keep = (q2 > Q2_MIN) & (q2 * (1 - x) / x > W2_MIN)
        if name.endswith("_CHARM-SIGMARED"):
            keep &= q2 > 8
    elif name.endswith("_FLL"):
        keep = kinematics["x"] > 5e-7
    elif name.endswith("_F2C"):
        keep = kinematics["x"] < 0.74
    elif name.startswith("NNPDF_POS_2P24GEV_X"):
        keep = kinematics["x"] > 0.1
    else:
        keep = np.ones(len(q2), dtype=bool)
    return np.flatnonzero(keep)
