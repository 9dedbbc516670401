"""The two large products of an epoch. Both are bound by reading the matrix, so each skips its zeros."""

import math
from collections.abc import Callable

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.llvm.jit import Array, Function, Variable
from multiclosure.fit.loss import support

CHAINS = 4
"""Independent sums, which hide the latency of a multiply-add."""


def padded(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


class Product:
    """target = table @ source: a vector of rows at a time, over the columns that any of them uses."""

    def __init__(self, f: Function, table: FloatArray, source: Array, target: Array) -> None:
        count = len(table)
        # An entry is named by its place in the flat table, and the padding by that of a zero after it.
        places = np.pad(np.arange(table.size).reshape(table.shape), [(0, -count % f.width), (0, 0)], constant_values=-1)
        tiles, columns, ends = [np.empty((0, f.width), int)], [np.empty(0, int)], [0]
        for top in range(0, count, f.width):
            used = np.flatnonzero(table[top : top + f.width].any(axis=0))
            spare = -len(used) % CHAINS
            tiles.append(np.pad(places[top : top + f.width, used].T, [(0, spare), (0, 0)], constant_values=-1))
            columns.append(np.pad(used, (0, spare)))
            ends.append(ends[-1] + len(used) + spare)
        self.places = np.concatenate(tiles)
        self.entries = f.allocate(np.append(table, 0)[self.places])
        values = f.array(self.entries)
        column, end = (f.table(each, np.int32) for each in (np.concatenate(columns), ends))
        with f.loop(0, len(ends) - 1) as tile:
            sums = [Variable(f.splat(0)) for _ in range(CHAINS)]
            with f.loop(end[tile], end[tile + 1], CHAINS) as first:
                for k, total in enumerate(sums):
                    total.value += (values + first * f.width).vector(k * f.width) * source[(column + first)[k]]
            target[tile * f.width] = sum((total.value for total in sums[1:]), sums[0].value)

    def loader(self, sources: IntArray) -> Callable[[FloatArray], None]:
        """A function of values, which sets the table to values[sources] wherever `sources` is not negative.

        The table must have been non-zero there.
        """
        packed = np.append(sources, -1)[self.places].ravel()
        targets = np.flatnonzero(packed >= 0)
        taken = packed[targets]
        return lambda values: self.entries.put(targets, values.take(taken))


def cleaned(table: FloatArray) -> FloatArray:
    return table * support(table)


class Residuals:
    """y = M·u + c and the slope Mᵀ·y + t of ½|y|² + t·u, for a matrix whose row k is zero before column `starts[k]`.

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
        self.values, self.tilt = f.allocate(np.zeros(self.rows)), f.allocate(np.zeros(columns))
        self.matrix: FloatArray | None = None

    def load(self, matrix: FloatArray, constants: FloatArray, tilt: FloatArray) -> None:
        if matrix is not self.matrix:
            self.packed[:] = np.pad(matrix, [(0, self.rows - len(matrix)), (0, 0)]).ravel()[self.order]
        self.matrix, self.constants[: len(constants)], self.tilt[:] = matrix, constants, tilt

    def write(self, u: Array, slope: Array) -> None:
        f, width, height = self.f, self.f.width, self.height
        packed, constants, values = map(f.array, (self.packed, self.constants, self.values))
        firsts = f.table(self.firsts, np.int32)
        with f.loop(0, self.columns, width) as column:
            slope[column] = f.array(self.tilt).vector(column)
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
