"""Turn a dataset's real FK tables, which have x grids of their own, into its forward map on the fit's grid."""

from collections.abc import Iterator

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.theory import bilinear, grid
from multiclosure.theory.bases import USUAL, Basis
from multiclosure.theory.fktables import ALL_PARTONS, Sum, Tables
from multiclosure.theory.forward import Observable

TOLERANCE = 1e-5
"""The relative tolerance to which a hadronic point is compressed. The interpolation on the grid is no better."""


def regrid(name: str, tables: Tables, index: IntArray, basis: Basis = USUAL) -> Observable:
    """Return the forward map of the rows `index` (points,) of the dataset with this name and these FK tables."""
    numerators = _on_grid(tables.numerator, index, basis)
    denominators = _on_grid(tables.denominator, tables.denominator_rows(index), basis)
    _, first_table = tables.numerator[0]
    if first_table.n_hadrons == 2:
        return bilinear.compress(name, index, numerators, denominators, TOLERANCE)
    numerator = np.array([list(numerators)])
    denominator = np.array([list(denominators)]) if tables.denominator else None
    return Observable(name, index, numerator, denominator)


def _on_grid(terms: Sum, rows: IntArray, basis: Basis) -> Iterator[FloatArray]:
    """Yield what each row of a sum of FK tables multiplies the flattened PDF by. An empty sum yields nothing.

    That is a vector (flavours × nodes,) for one hadron, and a matrix (flavours × nodes, flavours × nodes) for two.
    """
    if not terms:
        return
    to_partons = _to_all_partons(basis)
    _, first_table = terms[0]
    interpolations = [grid.interpolation(table.x) for _, table in terms]
    for row in rows:
        total = np.zeros([basis.n_columns] * first_table.n_hadrons)
        for (coefficient, table), interpolation in zip(terms, interpolations, strict=True):
            if table.rows[0] <= row <= table.rows[-1]:
                values = coefficient * table.values[row - table.rows[0]]
                total += _change_basis(values, table.channels @ to_partons, interpolation).reshape(total.shape)
        yield total


def _to_all_partons(basis: Basis) -> FloatArray:
    """Return the matrix (ALL_PARTONS, flavours) to an FK table's partons. The photon and top are zero."""
    absent = np.zeros(len(basis.flavours))
    by_code = dict(zip(grid.PARTONS, basis.to_partons, strict=True))
    return np.array([by_code.get(code, absent) for code in ALL_PARTONS])


def _change_basis(values: FloatArray, channels: FloatArray, interpolation: FloatArray) -> FloatArray:
    """Take one row of an FK table from its channels and x nodes to the fit's flavours and nodes.

    Args:
        values: The row, (channels, x) for one hadron or (channels, x, x) for two.
        channels: The flavours (channels, hadrons, flavours) of each channel.
        interpolation: The weights (x, nodes) that give the PDF on the table's nodes.

    Returns:
        An array (flavours, nodes) for one hadron, or (flavours, nodes, flavours, nodes) for two.
    """
    by_hadron = channels.round(12).swapaxes(0, 1)
    if len(by_hadron) == 1:
        return by_hadron[0].T @ values @ interpolation
    flavour_pairs = by_hadron[0][:, :, None] * by_hadron[1][:, None, :]
    by_flavour_pair = np.tensordot(flavour_pairs, values, axes=(0, 0))
    return (interpolation.T @ by_flavour_pair @ interpolation).swapaxes(1, 2)
