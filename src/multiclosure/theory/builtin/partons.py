"""The partons' charges, and vectors that select some of them."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid

GLUON = 21
"""The gluon's PDG code. The quarks d, u, s, c and b have 1 to 5, and their antiquarks the negatives of those."""

CHARGES = np.array([0, -1, 2, -1, 2, -1]) / 3
"""The quarks' electric charges, indexed by PDG code."""


def select(*codes: int) -> FloatArray:
    """Return weights (partons,) that are 1 for these PDG codes, and 0 for the other partons."""
    return np.isin(grid.PARTONS, codes).astype(float)
