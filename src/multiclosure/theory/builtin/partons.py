"""The partons' charges, and vectors that select some of them."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.builtin import parameters as sm

DOWN, UP, STRANGE, CHARM, BOTTOM, GLUON = 1, 2, 3, 4, 5, 21
"""The PDG codes. Those of the antiquarks are the negatives of the quarks'."""

QUARK_SIGN = np.sign(np.arange(-5, 6))
"""For each parton (partons,), 1 if it is a quark, −1 if it is an antiquark, and 0 for the gluon."""

HEAVY_MASSES = {CHARM: sm.CHARM_MASS, BOTTOM: sm.BOTTOM_MASS}

CHARGES = np.array([0, -1, 2, -1, 2, -1]) / 3
"""The quarks' electric charges, indexed by PDG code."""


def select(*codes: int) -> FloatArray:
    """Return weights (partons,) that are 1 for these PDG codes, and 0 for the other partons."""
    return np.isin(grid.PARTONS, codes).astype(float)
