"""The predictions of many hadronic sets at once, and their derivatives.

Reading the tables is what a correction costs. So they are in single precision, and compiled code reads each once.
"""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.llvm.jit import Function, Machine, Variable
from multiclosure.fit.llvm.matrices import padded
from multiclosure.theory.forward import Observable

AHEAD = 4096
"""The tables are fetched this many entries before they are needed. They come from memory, not from a cache."""


class Collisions:
    """`predict` moves to a PDF, given in some `columns` that hold all that the sets depend on.
    `pull_back` and `jacobian` are about the latest one.

    A row is a point of a numerator or of a denominator: t0·t1 + t2·t3 + …. Its tables and its slope act on its set's
    coordinates, which are padded to whole vectors. A last row of value 1 divides the sets that have no denominator.
    """

    def __init__(self, observables: Sequence[Observable], columns: IntArray, machine: Machine) -> None:
        self.forward, self.backward = Function(machine), Function(machine)
        allocate = self.forward.allocate
        bases = [each.on_grid(np.eye(each.numerator.shape[2]))[:, columns] for each in observables]
        widths = [padded(len(basis), machine.width) for basis in bases]
        self.starts = np.cumsum([0, *widths])
        self.padded_basis = allocate(np.zeros((self.starts[-1], padded(len(columns), machine.width))))
        self.basis = self.padded_basis[:, : len(columns)]
        self.counts = [sum(part.shape[1] for part in each.parts) for each in observables]
        rows: list[tuple[int, int, int]] = []
        tables, above, below = [np.empty(0, np.float32)], [np.empty(0, int)], [np.empty(0, int)]
        for each, basis, start, width in zip(observables, bases, self.starts, widths, strict=False):
            self.basis[start : start + len(basis)], first, points = basis, len(rows), len(each.index)
            for part in each.parts:
                by_row = part.swapaxes(0, 1).astype(np.float32)
                tables.append(np.pad(by_row, [(0, 0), (0, 0), (0, width - len(basis))]).ravel())
                rows += [(start, width, len(part) // 2)] * len(by_row)
            above.append(first + np.arange(points))
            divisors = -1 if each.denominator is None else np.arange(first + points, len(rows))
            below.append(np.broadcast_to(divisors, points))
        self.above, self.below = np.concatenate(above), np.concatenate(below) % (len(rows) + 1)
        self.rows = allocate(np.reshape(rows, (-1, 3)), np.int32)  # first coordinate, width and pairs of tables
        self.coordinates, self.values = allocate(np.zeros(len(self.basis))), allocate(np.ones(len(rows) + 1))
        self.slopes = allocate(np.zeros(self.rows[:, 1].sum()))
        self.weights, self.pulled = allocate(np.zeros((2, len(rows) + 1))), allocate(np.zeros((2, len(self.basis))))
        self.gradients = allocate(np.zeros((2, self.padded_basis.shape[1])))
        self._evaluate, self._pull = self._write_forward(np.concatenate(tables)), self._write_backward()

    def predict(self, pdf: FloatArray) -> FloatArray:
        self.coordinates[:], self.slopes[:] = self.basis @ pdf.astype(np.float32), 0
        self._evaluate(0, 0)
        self.divisors = self.values[self.below]
        self.predictions: FloatArray = self.values[self.above] / self.divisors
        return self.predictions

    def pull_back(self, weights: FloatArray) -> FloatArray:
        """weights @ jacobian, for weights (2, points)."""
        for of_rows, shares in zip(self.weights, weights / self.divisors, strict=True):
            of_rows[:] = np.bincount(self.below, -shares * self.predictions, len(of_rows))
            of_rows[self.above] = shares
        self.pulled[:], self.gradients[:] = 0, 0
        self._pull(0, 0)
        return self.gradients[:, : self.basis.shape[1]].astype(float)

    def jacobian(self) -> FloatArray:
        """(points, columns)."""
        of_rows, row, at = np.zeros((len(self.values), self.basis.shape[1]), dtype=np.float32), 0, 0
        for count, (start, stop) in zip(self.counts, itertools.pairwise(self.starts), strict=True):
            slopes = self.slopes[at : (at := at + count * (stop - start))].reshape(count, -1)
            np.matmul(slopes, self.basis[start:stop], out=of_rows[row : (row := row + count)])
        jacobian, ratios = of_rows[self.above], np.flatnonzero(self.below < row)
        jacobian[ratios] -= self.predictions[ratios, None] * of_rows[self.below[ratios]]
        jacobian[ratios] /= self.divisors[ratios, None]
        return jacobian

    def _write_forward(self, tables: FloatArray) -> Callable[[int, int], int]:
        """Each row's value and slope. A pair of tables is still in the nearest cache for its share of the slope."""
        f = self.forward
        entries, read, written = f.table(tables), Variable(f.constant(0)), Variable(f.constant(0))
        with f.loop(0, len(self.rows)) as row:
            start, width, pairs = (f.array(self.rows)[row * 3 + k] for k in range(3))
            u, slope = f.array(self.coordinates) + start, f.array(self.slopes) + written.value
            value = Variable(f.constant(0.0))
            with f.loop(0, pairs):
                pair = entries + read.value, entries + (read.value + width)
                sums = [Variable(f.splat(0)) for _ in pair]
                with f.loop(0, width, f.width) as at:
                    for total, table in zip(sums, pair, strict=True):
                        total.value += table.vector(at) * u.vector(at)
                        f.prefetch(table + (at + AHEAD))
                left, right = (f.total(total.value) for total in sums)
                with f.loop(0, width, f.width) as at:
                    slope[at] = slope.vector(at) + pair[0].vector(at) * right + pair[1].vector(at) * left
                value.value += left * right
                read.value += 2 * width
            f.array(self.values)[row] = value.value
            written.value += width
        return f.compile(read.value)

    def _write_backward(self) -> Callable[[int, int], int]:
        """The sums of the rows' slopes under both sets of weights, on the coordinates and then on the PDF."""
        f = self.backward
        read = Variable(f.constant(0))
        with f.loop(0, len(self.rows)) as row:
            start, width = (f.array(self.rows)[row * 3 + k] for k in range(2))
            slope = f.array(self.slopes) + read.value
            with f.loop(0, width, f.width) as at:
                for weights, pulled in zip(self.weights, self.pulled, strict=True):
                    total = f.array(pulled) + start
                    total[at] = total.vector(at) + slope.vector(at) * f.array(weights)[row]
            read.value += width
        size = self.padded_basis.shape[1]
        with f.loop(0, len(self.basis)) as coordinate:
            direction = f.array(self.padded_basis) + coordinate * size
            factors = [f.array(each)[coordinate] for each in self.pulled]
            with f.loop(0, size, f.width) as at:
                f.prefetch(direction + (at + AHEAD))
                for gradient, factor in zip(map(f.array, self.gradients), factors, strict=True):
                    gradient[at] = gradient.vector(at) + direction.vector(at) * factor
        return f.compile(read.value)
