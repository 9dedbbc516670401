"""The pseudo-observables on which positivity and integrability are imposed."""

from collections.abc import Mapping

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.builtin import dis
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.operators import CHARGES
from multiclosure.theory.builtin.structure import StructureFunctions, quark

QUARKS = {"D": 1, "U": 2, "S": 3, "C": 4}


def tables(sf: StructureFunctions, name: str, points: Mapping[str, FloatArray]) -> FloatArray:
    """The tables of a positivity or integrability set."""
    kind, q2 = name.rsplit("_", 1)[1], points["Q2"]
    if kind.startswith("DY"):
        return _drell_yan(sf, QUARKS[kind[2]], points["y"], q2, points["sqrts"] ** 2)
    x = points["x"]
    if kind.startswith("F2"):
        table = dis.neutral_current(sf, x, q2, [QUARKS[kind[2]]], target_mass=0)[0]
    elif kind == "FLL":
        table = dis.neutral_current(sf, x, q2, [1, 2, 3], target_mass=0)[1]
    elif kind.startswith("XT"):  # at Q0 itself
        table = np.kron(np.eye(len(grid.FLAVOURS))[grid.FLAVOURS.index(kind[1:])], grid.interpolation(x))
    else:
        table = sf.pdf(quark(21 if kind == "XGL" else QUARKS[kind[1]] * (-1 if kind[2] == "B" else 1)), x, q2)
    return table[None]


def _drell_yan(sf: StructureFunctions, code: int, y: FloatArray, m2: FloatArray, s: FloatArray) -> FloatArray:
    """M³ dσ/dM dy in nb GeV² at leading order, from one flavour: q(x1) q̄(x2) + q̄(x1) q(x2)."""
    x1, x2 = np.sqrt(m2 / s) * np.exp([y, -y])
    norm = 8 * np.pi * sm.ALPHA_EM**2 * CHARGES[code] ** 2 / 9 * sm.PICOBARN / 1000
    q1, q2, anti1, anti2 = (sf.pdf(quark(c), x, m2) for c in (code, -code) for x in (x1, x2))
    return np.array([norm * q1, anti2, norm * anti1, q2])
