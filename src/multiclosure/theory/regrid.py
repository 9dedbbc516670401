"""Turn FK tables, on any x grids, into the forward map on the fit's grid."""

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.theory import grid
from multiclosure.theory.fktables import ALL_PARTONS, Sum, Tables
from multiclosure.theory.forward import Observable

NEGLIGIBLE = 1e-7
"""A hadronic point drops the eigenvalues that together change it by less than about this share of its terms."""

_TO_ALL_PARTONS = np.array(
    [grid.TO_PARTONS[grid.PARTONS.index(code)] if code in grid.PARTONS else np.zeros(8) for code in ALL_PARTONS]
)
_TYPICAL = np.tile(grid.X**-0.1 * (1 - grid.X) ** 3, len(grid.FLAVOURS))


def regrid(name: str, tables: Tables, index: IntArray) -> Observable:
    below = np.zeros(1, int) if tables.has_one_denominator else index
    return Observable(
        name,
        index,
        _regrid(tables.numerator, index),
        _regrid(tables.denominator, below) if tables.denominator else None,
    )


def _regrid(terms: Sum, index: IntArray) -> FloatArray:
    matrices = (_point(terms, row) for row in index)
    if terms[0][1].values.ndim == 3:
        return np.array(list(matrices))[None]
    factors = list(map(_factorise, matrices))
    most = max(2, *map(len, factors))
    return np.stack([np.pad(each, [(0, most - len(each)), (0, 0)]) for each in factors], axis=1)


def _point(terms: Sum, row: int) -> FloatArray:
    """The vector (columns,) or matrix (columns, columns) of one row."""
    size = len(_TYPICAL)
    total = np.zeros([size] * (terms[0][1].values.ndim - 2))
    for factor, piece in terms:
        if piece.rows[0] <= row <= piece.rows[-1]:
            values, nodes = factor * piece.values[row - piece.rows[0]], grid.interpolation(piece.x)
            first, *second = (piece.channels @ _TO_ALL_PARTONS).round(12).swapaxes(0, 1)
            if second:
                by_flavour = np.tensordot(first[:, :, None] * second[0][:, None, :], values, axes=(0, 0))
                total += (nodes.T @ by_flavour @ nodes).swapaxes(1, 2).reshape(size, size)
            else:
                total += (first.T @ values @ nodes).ravel()
    return total


def _factorise(matrix: FloatArray) -> FloatArray:
    """Rows t such that fᵀ·matrix·f = (t0·f)(t1·f) + (t2·f)(t3·f) + …

    The eigenvectors give a sum and difference of squares, and p² − q² = (p + q)(p − q).
    """
    scaled = (matrix + matrix.T) / 2 * np.outer(_TYPICAL, _TYPICAL)
    used = np.flatnonzero(scaled.any(axis=0))
    weights, vectors = np.linalg.eigh(scaled[np.ix_(used, used)])
    order = np.argsort(np.abs(weights))
    order = order[np.cumsum(np.abs(weights[order])) > NEGLIGIBLE * np.abs(weights).max(initial=0)][::-1]
    roots = np.zeros((len(order), len(matrix)))
    roots[:, used] = (vectors[:, order] * np.sqrt(np.abs(weights[order]))).T / _TYPICAL[used]
    plus, minus = roots[weights[order] > 0], roots[weights[order] < 0]
    p, q = (np.pad(each, [(0, max(len(plus), len(minus)) - len(each)), (0, 0)]) for each in (plus, minus))
    return np.stack([p + q, p - q], axis=1).reshape(-1, len(matrix))
