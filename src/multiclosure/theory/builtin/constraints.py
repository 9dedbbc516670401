"""The pseudo-observables on which positivity and integrability are imposed."""

from collections.abc import Mapping

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.bases import Basis
from multiclosure.theory.builtin import dis
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.partons import CHARGES, DOWN, GLUON, STRANGE, UP, select
from multiclosure.theory.builtin.structure import StructureFunctions

QUARKS = {"D": 1, "U": 2, "S": 3, "C": 4}
"""The PDG code for each letter that ends a set's name, as in F2U or DYS."""

PARTONS = {"XDQ": 1, "XDB": -1, "XUQ": 2, "XUB": -2, "XSQ": 3, "XSB": -3, "XCQ": 4, "XCB": -4, "XGL": GLUON}
"""The PDG code of the parton in each set that is one PDF x·f."""


def fk_tables(structure: StructureFunctions, basis: Basis, name: str, points: Mapping[str, FloatArray]) -> FloatArray:
    """Return the FK tables (tables, points, flavours × nodes) of a positivity or integrability set.

    Args:
        structure: The structure functions.
        basis: The flavours on which they act.
        name: The set's name in nnpdf-data, whose last part says what the quantity is.
        points: Its kinematic variables (points,).
    """
    quantity = name.rpartition("_")[2]
    q2 = points["Q2"]
    if quantity.startswith("DY"):
        return drell_yan(structure, QUARKS[quantity[-1]], points["y"], q2, points["sqrts"] ** 2)
    x = points["x"]
    if quantity.startswith("F2"):
        fk_table, _, _ = dis.neutral_current(structure, x, q2, [QUARKS[quantity[-1]]], target_mass=0)
    elif quantity == "FLL":
        _, fk_table, _ = dis.neutral_current(structure, x, q2, [DOWN, UP, STRANGE], target_mass=0)
    elif quantity in ("XT3", "XT8"):  # these hold at Q0 itself
        flavour = np.isin(basis.flavours, quantity.removeprefix("X")).astype(float)
        fk_table = np.kron(flavour, grid.interpolation(x))
    else:
        fk_table = structure.pdf(select(PARTONS[quantity]), x, q2)
    return fk_table[None]


def drell_yan(structure: StructureFunctions, code: int, y: FloatArray, m2: FloatArray, s: FloatArray) -> FloatArray:
    """Return the FK tables (4, points, flavours × nodes) of one flavour's M³ dσ/dM dy in nb GeV², at leading order.

    Multiplied in pairs, they give q(x1) q̄(x2) + q̄(x1) q(x2).

    Args:
        structure: The structure functions.
        code: The quark's PDG code.
        y: The lepton pair's rapidity (points,).
        m2: Its squared mass (points,) in GeV².
        s: The squared collision energy (points,) in GeV².
    """
    x1, x2 = np.sqrt(m2 / s) * np.exp([y, -y])
    norm = 8 * np.pi * sm.ALPHA_EM**2 * CHARGES[code] ** 2 / 9 * sm.PICOBARN / 1000
    quark = select(code)
    antiquark = select(-code)
    return np.array(
        [
            norm * structure.pdf(quark, x1, m2),
            structure.pdf(antiquark, x2, m2),
            norm * structure.pdf(antiquark, x1, m2),
            structure.pdf(quark, x2, m2),
        ]
    )
