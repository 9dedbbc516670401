"""Where each point of a dataset lies in the (x, Q²) plane, by leading-order kinematics."""

import re
from collections.abc import Mapping

import numpy as np

from multiclosure.arrays import FloatArray


def energy(name: str, points: Mapping[str, FloatArray]) -> float:
    """Return a dataset's collision energy √s in GeV, from its variables or else from its name. It may be NaN."""
    if "sqrts" in points:
        return float(points["sqrts"][0])
    in_name = re.search(r"_(\d+)TEV_", name)
    return 1e3 * int(in_name[1]) if in_name else np.nan


def plane(name: str, points: Mapping[str, FloatArray]) -> FloatArray:
    """Return x, the other hadron's x, and Q² in GeV² (rows, 3). What a dataset's variables do not give is NaN.

    Two hadrons make a final state of mass M and rapidity y from partons with x = M/√s · exp(∓y).

    Args:
        name: The dataset's name in nnpdf-data.
        points: Its kinematic variables (rows,) and `index`, by their names in nnpdf-data, in powers of GeV.
    """
    unknown = np.full(len(points["index"]), np.nan)

    def first_of(*variables: str, otherwise: FloatArray = unknown) -> FloatArray:
        return next((points[variable] for variable in variables if variable in points), otherwise)

    if "x" in points:
        return np.column_stack([points["x"], unknown, first_of("Q2")])

    boson_mass = np.sqrt(first_of("M2", "m_ll2", "m_Z2", "m_W2"))
    if "pT" in points or "ET" in points:  # a jet, a photon or a boson recoils against a massless parton
        pt = first_of("pT", "ET")
        scale = np.hypot(pt, np.nan_to_num(boson_mass))
        mass = pt + scale
    elif "pTavg" in points:
        scale = points["pTavg"]
        mass = 2 * scale * np.cosh(points["ystar"])
    elif "m_t2" in points:
        scale = np.sqrt(points["m_t2"])
        n_tops = 1 if "SINGLETOP" in name else 2
        mass = first_of("m_ttBar", otherwise=n_tops * scale)
    else:
        mass = first_of("m_ll", "m_jj", otherwise=boson_mass)
        scale = mass
    rapidities = "y", "abs_y", "eta", "abs_eta", "y_t", "y_ttBar", "ymax", "yb"
    y = np.abs(first_of(*rapidities, otherwise=np.zeros_like(unknown)))
    smaller_x, larger_x = np.minimum(mass / energy(name, points) * np.exp([-y, y]), 1)
    return np.column_stack([smaller_x, larger_x, scale**2])
