"""The two sets of flavours in which a PDF can be fitted: NNPDF4.0's eight, and those with V15 as a ninth."""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid


@dataclass(frozen=True, eq=False)
class Basis:
    """The `flavours` of a fit, with the matrices (flavours, partons) `from_partons` and (partons, flavours) back."""

    flavours: tuple[str, ...]
    from_partons: FloatArray
    to_partons: FloatArray

    @property
    def n_columns(self) -> int:
        """The size of a flattened PDF."""
        return len(self.flavours) * grid.NODES


USUAL = Basis(grid.FLAVOURS, grid.FROM_PARTONS, grid.TO_PARTONS)
"""Charm equals anticharm."""


def _with_v15() -> Basis:
    """With q⁻ = q − q̄, V is u⁻ + d⁻ + s⁻ + c⁻ and V15 is u⁻ + d⁻ + s⁻ − 3c⁻. They are equal if c⁻ is zero."""
    valence = grid.FLAVOURS.index("V")
    charm_minus = np.equal(grid.PARTONS, 4) * 1.0 - np.equal(grid.PARTONS, -4)
    from_partons = np.vstack([grid.FROM_PARTONS, grid.FROM_PARTONS[valence] - 3 * charm_minus])
    from_partons[valence] += charm_minus
    return Basis((*grid.FLAVOURS, "V15"), from_partons, np.linalg.pinv(from_partons).round(15))


WITH_V15 = _with_v15()
"""Charm may differ from anticharm."""


def chosen(*, charm_asymmetry: bool) -> Basis:
    return WITH_V15 if charm_asymmetry else USUAL


def of_size(n_columns: int) -> Basis:
    """Return the basis in which a flattened PDF has this many entries."""
    return {basis.n_columns: basis for basis in (USUAL, WITH_V15)}[n_columns]
