"""The product of an FK table and a vector. Reading the table is what it costs, so it skips the table's zeros."""

from collections.abc import Callable

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.llvm.jit import Function, Variable, add_up
from multiclosure.fit.llvm.memory import Buffer, Memory, padded
from multiclosure.fit.loss import support

CHAINS = 4
"""The number of independent sums, which hide the latency of a multiply-add."""

PADDING = -1
"""The position that is given to a stored entry which only fills a tile up to a multiple of `CHAINS` columns."""


def without_noise(matrix: FloatArray) -> FloatArray:
    """Set the entries that are only rounding errors of their row to zero, so that they can be skipped."""
    return matrix * support(matrix)


def pad_rows(matrix: FloatArray, multiple: int) -> FloatArray:
    """Add rows of zeros, until the number of rows is a multiple."""
    return np.pad(matrix, [(0, padded(len(matrix), multiple) - len(matrix)), (0, 0)])


class SparseMatrix:
    """A matrix, stored as tiles of `width` rows. Each tile keeps only the columns in which it has an entry."""

    def __init__(self, memory: Memory, matrix: FloatArray, width: int) -> None:
        if len(matrix) % width:
            raise ValueError(f"The matrix has {len(matrix)} rows, which do not fill vectors of {width}.")
        self.shape = matrix.shape
        flat_positions = np.arange(matrix.size).reshape(matrix.shape)
        positions = [np.empty((0, width), int)]
        columns = [np.empty(0, int)]
        starts = [0]
        for top in range(0, len(matrix), width):
            rows = slice(top, top + width)
            used = np.flatnonzero(matrix[rows].any(axis=0))
            n_spare = padded(len(used), CHAINS) - len(used)
            positions.append(np.pad(flat_positions[rows, used].T, [(0, n_spare), (0, 0)], constant_values=PADDING))
            columns.append(np.pad(used, (0, n_spare)))
            starts.append(starts[-1] + len(used) + n_spare)
        self._positions = np.concatenate(positions)  # Where each stored entry lies in the flattened matrix.
        self.entries = memory.copy(self._in_stored_order(matrix, padding=0))
        self.columns = memory.copy(np.concatenate(columns), np.int32)
        self.starts = memory.copy(starts, np.int32)

    def multiply(self, code: Function, source: Buffer, target: Buffer) -> None:
        """Emit target (rows,) = matrix @ source (columns,)."""
        if (target.size, source.size) != self.shape:
            raise ValueError(f"A matrix of shape {self.shape} cannot take {source.size} values to {target.size}.")
        entries = code.array(self.entries)
        columns = code.array(self.columns)
        starts = code.array(self.starts)
        with code.loop(0, len(self.starts) - 1) as tile:
            sums = [Variable(code.splat(0)) for _ in range(CHAINS)]
            with code.loop(starts[tile], starts[tile + 1], CHAINS) as first:
                for k, total in enumerate(sums):
                    column = (columns + first)[k]
                    total.value += (entries + first * code.width).vector(k * code.width) * code.array(source)[column]
            code.array(target)[tile * code.width] = add_up([total.value for total in sums])

    def updater(self, sources: IntArray) -> Callable[[FloatArray], None]:
        """Return a function of `values` that sets the matrix to values.flat[sources], where `sources` is not negative.

        `sources` has the matrix's shape. An entry that was zero at first may not be stored, and so must stay zero.
        """
        of_stored = self._in_stored_order(sources, padding=-1).ravel()
        targets = np.flatnonzero(of_stored >= 0)
        taken = of_stored[targets]
        return lambda values: self.entries.put(targets, values.take(taken))

    def _in_stored_order(self, matrix: FloatArray | IntArray, padding: int) -> Buffer:
        return np.append(matrix, padding)[self._positions]  # The position PADDING picks the value that was appended.
