"""The predictions of many hadronic datasets at once, and their derivatives, for the surrogate's corrections.

Reading the FK tables is what a correction costs. So they are in single precision, and compiled code reads each once.
"""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.llvm.jit import Function, Machine, Variable
from multiclosure.fit.llvm.memory import Memory, padded
from multiclosure.theory.forward import Observable

PREFETCH_DISTANCE = 4096
"""The FK tables come from memory and not from a cache, so they are fetched this many entries before they are needed."""


class Collisions:
    """The `observables` as functions of some `columns` of the PDF, which must include all that they depend on.

    `predict` moves to a PDF, and `pull_back` and `jacobian` are about the latest one. The Jacobian is along the
    directions `lift` (columns, directions).

    A "part" is the numerator or the denominator of one point: t0·t1 + t2·t3 + …. Its FK tables and its slope act on its
    dataset's "coordinates", which are linear in the PDF and padded to whole vectors. An extra part, of value 1, is the
    denominator of the points that are not ratios. `numerators` and `denominators` (points,) are indices of parts.
    """

    def __init__(
        self, observables: Sequence[Observable], columns: IntArray, lift: FloatArray, machine: Machine
    ) -> None:
        self.memory = Memory()
        self._lay_out_coordinates(observables, columns, machine.width)
        self._lay_out_parts(observables)
        self.lifted_basis = self.basis @ lift.astype(np.float32)
        n_parts = len(self.n_pairs)
        self.coordinates = self.memory.zeros(len(self.basis))
        self.values = self.memory.copy(np.ones(n_parts + 1))
        self.slopes = self.memory.zeros(int(self.n_coordinates.sum()))
        # The way back is taken for two sets of weights at once, which are those of the training and validation points.
        self.d_values = self.memory.zeros(2, n_parts + 1)
        self.d_coordinates = self.memory.zeros(2, len(self.basis))
        self.d_columns = self.memory.zeros(2, self.padded_basis.shape[1])

        code = Function(machine)
        self.forward(code)
        self._run_forward = code.compile()
        code = Function(machine)
        self.backward(code)
        self._run_backward = code.compile()

    def predict(self, pdf: FloatArray) -> FloatArray:
        """Return the predictions (points,) of a PDF (columns,)."""
        self.coordinates[:] = self.basis @ pdf.astype(np.float32)
        self.slopes[:] = 0
        self._run_forward()
        self.divisors = self.values[self.denominators]
        self.predictions: FloatArray = self.values[self.numerators] / self.divisors
        return self.predictions

    def pull_back(self, weights: FloatArray) -> FloatArray:
        """Return weights @ jacobian as (2, columns), for `weights` (2, points)."""
        for d_values, d_numerators in zip(self.d_values, weights / self.divisors, strict=True):
            d_values[:] = np.bincount(self.denominators, -d_numerators * self.predictions, len(d_values))
            d_values[self.numerators] = d_numerators
        self.d_coordinates[:] = 0
        self.d_columns[:] = 0
        self._run_backward()
        return self.d_columns[:, : self.basis.shape[1]].astype(float)

    def jacobian(self) -> FloatArray:
        """Return the derivatives (points, directions) of the predictions."""
        of_parts = np.zeros((len(self.values), self.lifted_basis.shape[1]), dtype=np.float32)
        n_read = 0
        for parts, coordinates in zip(self.parts_of_dataset, self.coordinates_of_dataset, strict=True):
            size = int(self.n_coordinates[parts].sum())
            slopes = self.slopes[n_read : n_read + size].reshape(parts.stop - parts.start, -1)
            np.matmul(slopes, self.lifted_basis[coordinates], out=of_parts[parts])
            n_read += size
        jacobian = of_parts[self.numerators]
        ratios = np.flatnonzero(self.denominators < len(self.n_pairs))
        jacobian[ratios] -= self.predictions[ratios, None] * of_parts[self.denominators[ratios]]
        jacobian[ratios] /= self.divisors[ratios, None]
        return jacobian

    def forward(self, code: Function) -> None:
        """Emit the code that sets each part's value and adds to its slope, while its FK tables are in the cache."""
        n_read = Variable(code.integer(0))
        n_written = Variable(code.integer(0))
        with code.loop(0, len(self.n_pairs)) as part:
            size = code.array(self.n_coordinates)[part]
            coordinates = code.array(self.coordinates) + code.array(self.first_coordinate)[part]
            slope = code.array(self.slopes) + n_written.value
            value = Variable(code.scalar(0))
            with code.loop(0, code.array(self.n_pairs)[part]):
                first_table = code.array(self.fk_tables) + n_read.value
                second_table = first_table + size
                sums = Variable(code.splat(0)), Variable(code.splat(0))
                with code.loop(0, size, code.width) as at:
                    for total, fk_table in zip(sums, (first_table, second_table), strict=True):
                        total.value += fk_table.vector(at) * coordinates.vector(at)
                        code.prefetch(fk_table + (at + PREFETCH_DISTANCE))
                first, second = (code.total(total.value) for total in sums)
                with code.loop(0, size, code.width) as at:
                    slope[at] = slope.vector(at) + first_table.vector(at) * second + second_table.vector(at) * first
                value.value += first * second
                n_read.value += 2 * size
            code.array(self.values)[part] = value.value
            n_written.value += size

    def backward(self, code: Function) -> None:
        """Emit the code that takes `d_values` through the slopes to `d_coordinates`, and adds them to `d_columns`."""
        n_read = Variable(code.integer(0))
        with code.loop(0, len(self.n_pairs)) as part:
            size = code.array(self.n_coordinates)[part]
            start = code.array(self.first_coordinate)[part]
            slope = code.array(self.slopes) + n_read.value
            with code.loop(0, size, code.width) as at:
                for d_values, d_coordinates in zip(self.d_values, self.d_coordinates, strict=True):
                    total = code.array(d_coordinates) + start
                    total[at] = total.vector(at) + slope.vector(at) * code.array(d_values)[part]
            n_read.value += size

        n_columns = self.padded_basis.shape[1]
        with code.loop(0, len(self.basis)) as coordinate:
            direction = code.array(self.padded_basis) + coordinate * n_columns
            factors = [code.array(d_coordinates)[coordinate] for d_coordinates in self.d_coordinates]
            with code.loop(0, n_columns, code.width) as at:
                code.prefetch(direction + (at + PREFETCH_DISTANCE))
                for d_columns, factor in zip(self.d_columns, factors, strict=True):
                    total = code.array(d_columns)
                    total[at] = total.vector(at) + direction.vector(at) * factor

    def _lay_out_coordinates(self, observables: Sequence[Observable], columns: IntArray, width: int) -> None:
        """Stack the datasets' bases into the matrix (coordinates, columns) that takes the PDF to all coordinates."""
        self.coordinates_of_dataset = []
        n_coordinates = 0
        for observable in observables:
            size = padded(observable.numerator.shape[2], width)
            self.coordinates_of_dataset.append(slice(n_coordinates, n_coordinates + size))
            n_coordinates += size
        self.padded_basis = self.memory.zeros(n_coordinates, padded(len(columns), width))
        self.basis = self.padded_basis[:, : len(columns)]
        for observable, coordinates in zip(observables, self.coordinates_of_dataset, strict=True):
            basis = observable.on_grid(np.eye(observable.numerator.shape[2]))[:, columns]
            self.basis[coordinates][: len(basis)] = basis

    def _lay_out_parts(self, observables: Sequence[Observable]) -> None:
        """List the parts, store their FK tables in the order in which they are read, and find each point's two."""
        descriptions: list[tuple[int, int, int]] = []
        entries = [np.empty(0, np.float32)]
        numerators = [np.empty(0, int)]
        denominators = [np.empty(0, int)]
        self.parts_of_dataset = []
        for observable, coordinates in zip(observables, self.coordinates_of_dataset, strict=True):
            first_part = len(descriptions)
            size = coordinates.stop - coordinates.start
            for fk_tables in observable.parts:
                by_part = fk_tables.swapaxes(0, 1).astype(np.float32)
                n_parts, n_tables, n_used = by_part.shape
                pairs = np.pad(by_part, [(0, 0), (0, 0), (0, size - n_used)]).reshape(n_parts, n_tables // 2, -1)
                is_used = pairs.any(axis=2)  # A part that has fewer pairs than its dataset's most is padded with zeros.
                entries.append(pairs[is_used].ravel())
                descriptions += [(coordinates.start, size, n_pairs) for n_pairs in is_used.sum(axis=1).tolist()]
            self.parts_of_dataset.append(slice(first_part, len(descriptions)))
            n_points = len(observable.index)
            numerators.append(first_part + np.arange(n_points))
            if observable.denominator is None:
                denominators.append(np.full(n_points, -1))
            else:  # A single denominator may serve all the points.
                denominators.append(np.broadcast_to(np.arange(first_part + n_points, len(descriptions)), n_points))
        self.numerators = np.concatenate(numerators)
        self.denominators = np.concatenate(denominators)
        self.denominators[self.denominators < 0] = len(descriptions)
        by_field = self.memory.copy(np.reshape(descriptions, (-1, 3)).T, np.int32)
        self.first_coordinate, self.n_coordinates, self.n_pairs = by_field
        self.fk_tables = self.memory.copy(np.concatenate(entries))
