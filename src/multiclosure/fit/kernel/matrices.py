"""The two large products of an epoch. Both are bound by reading the matrix, so each skips its zeros."""

import math

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.constraints import support
from multiclosure.fit.kernel.jit import Array, Function, Variable

CHAINS = 4
"""Independent sums, which hide the latency of a multiply-add."""


def padded(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def multiply(f: Function, table: FloatArray, source: Array, target: Array) -> int:
    """target = table @ source: a vector of rows at a time, over the columns that any of them uses.

    Returns the number of entries that this reads.
    """
    table = np.pad(table, [(0, -len(table) % f.width), (0, 0)])
    tiles, columns, ends = [np.empty((0, f.width))], [np.empty(0, int)], [0]
    for rows in table.reshape(len(table) // f.width, f.width, table.shape[1]):
        used = np.flatnonzero(rows.any(axis=0))
        spare = -len(used) % CHAINS
        tiles.append(np.pad(rows[:, used].T, [(0, spare), (0, 0)]))
        columns.append(np.pad(used, (0, spare)))
        ends.append(ends[-1] + len(used) + spare)
    values = f.table(np.concatenate(tiles))
    column, end = (f.table(each, np.int32) for each in (np.concatenate(columns), ends))
    with f.loop(0, len(ends) - 1) as tile:
        sums = [Variable(f.splat(0)) for _ in range(CHAINS)]
        with f.loop(end[tile], end[tile + 1], CHAINS) as first:
            for k, total in enumerate(sums):
                total.value += (values + first * f.width).vector(k * f.width) * source[(column + first)[k]]
        target[tile * f.width] = sum((total.value for total in sums[1:]), sums[0].value)
    return ends[-1] * f.width


def cleaned(table: FloatArray) -> FloatArray:
    return table * support(table)


class Residuals:
    """y = M·u + c and the slope Mᵀ·y of ½|y|², for a matrix whose row k is zero before column `starts[k]`.

    A panel of rows is read from the outer cache once: it is still in the nearest one for the way back.
    """

    def __init__(self, f: Function, starts: IntArray, columns: int) -> None:
        self.f, self.columns, self.height = f, columns, min(f.width, 8)
        self.rows = padded(len(starts), self.height)
        self.firsts = starts[:: self.height] // f.width * f.width
        index = np.arange(self.rows * columns).reshape(-1, self.height, columns // f.width, f.width)
        panels = (panel[:, first // f.width :].swapaxes(0, 1) for panel, first in zip(index, self.firsts, strict=True))
        self.order = np.concatenate([np.empty(0, int), *(panel.ravel() for panel in panels)])
        self.packed, self.constants = f.allocate(np.zeros(len(self.order))), f.allocate(np.zeros(self.rows))
        self.values = f.allocate(np.zeros(self.rows))

    def load(self, matrix: FloatArray, constants: FloatArray) -> None:
        self.packed[:] = np.pad(matrix, [(0, self.rows - len(matrix)), (0, 0)]).ravel()[self.order]
        self.constants[: len(constants)] = constants

    def write(self, u: Array, slope: Array) -> None:
        f, width, height = self.f, self.f.width, self.height
        packed, constants, values = map(f.array, (self.packed, self.constants, self.values))
        firsts = f.table(self.firsts, np.int32)
        with f.loop(0, self.columns, width) as column:
            slope[column] = f.splat(0)
        offset = Variable(f.constant(0))
        with f.loop(0, len(self.firsts)) as panel:
            first = firsts[panel]
            rows, length = packed + (offset.value - first * height), (self.columns - first) * height
            sums = [Variable(f.splat(0)) for _ in range(height)]
            with f.loop(first, self.columns, width) as column:
                part = u.vector(column)
                for k, total in enumerate(sums):
                    total.value += (rows + column * height).vector(k * width) * part
            values[panel * height] = f.sums([total.value for total in sums]) + constants.vector(panel * height)
            y = [f.splat(values[panel * height + k]) for k in range(height)]
            with f.loop(first, self.columns, width) as column:
                here = rows + column * height
                terms = [here.vector(k * width) * y[k] for k in range(height)]
                slope[column] = sum(terms[::2], slope.vector(column)) + sum(terms[3::2], terms[1])
            offset.value += length
