"""The stage from the PDF to u, the vector of arguments in which the kernel's χ² is quadratic.

u holds the columns of the PDF that the data need, then the DIS ratios, then the fixed-target ratios. The first of
these groups and the whole of u are padded with zeros to whole vectors. A "fixed-target ratio" is a point of
`inputs.hadronic` whose numerator and denominator are linearised separately: see `is_fixed_target_ratio`.
"""

from collections.abc import Iterator

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit.compression import Compression
from multiclosure.fit.inputs import FitInputs, Hadronic
from multiclosure.fit.llvm.jit import Function
from multiclosure.fit.llvm.memory import Link, Memory, padded
from multiclosure.fit.llvm.sparse import SparseMatrix, pad_rows, without_noise
from multiclosure.fit.loss import LossPlan

FIXED_TARGET_X = 1e-3
"""A hadronic dataset that needs the PDF only above this x is taken to be from a fixed target."""


def is_fixed_target_ratio(inputs: FitInputs, dataset: Hadronic) -> bool:
    """Say whether the kernel must divide this dataset's numerator by its denominator in every epoch.

    Antiquarks at large x are nearly zero, so such a denominator can change by its own size in a few epochs. Only the
    numerator and the denominator can be expanded, and not their ratio. A DIS ratio that is among the hadronic data,
    because it shares a systematic with them, is treated in the same way.
    """
    observable = dataset.observable
    if observable.denominator is None:
        return False
    is_dis = any(len(fk_tables) == 1 for fk_tables in observable.parts)
    return is_dis or bool(inputs.x[observable.columns % len(inputs.x)].min() > FIXED_TARGET_X)


class ArgumentLayout:
    """Where each group lies in u, for vectors of this `width`."""

    def __init__(self, compression: Compression, width: int) -> None:
        inputs = compression.inputs
        self.columns = compression.columns
        self.fixed_target = [dataset for dataset in inputs.hadronic if is_fixed_target_ratio(inputs, dataset)]
        n_fixed_target = sum(len(dataset.rows) for dataset in self.fixed_target)
        self.first_ratio = padded(len(self.columns), width)
        self.dis_ratios = self.first_ratio + np.arange(len(inputs.ratios))
        self.fixed_target_ratios = self.first_ratio + len(inputs.ratios) + np.arange(n_fixed_target)
        self.size = self.first_ratio + padded(len(inputs.ratios) + n_fixed_target, width)


class Arguments:
    """The arguments `u` of a `pdf`.

    A ratio N/D is computed from N and the difference D − N. That has the sparser FK table, because a deuteron and a
    proton differ in few flavours.
    """

    def __init__(self, memory: Memory, plan: LossPlan, layout: ArgumentLayout, pdf: Link, width: int) -> None:
        self.layout = layout
        self.pdf = pdf
        self.u = memory.link(layout.size)

        # Until `load_fixed_target` is called, the rows of those ratios only say which columns they may use.
        placeholders = [
            np.tile(np.isin(np.arange(plan.inputs.n_columns), dataset.observable.columns), (len(dataset.rows), 1))
            for dataset in layout.fixed_target
        ]
        numerators = np.vstack([plan.numerators, *placeholders])
        differences = np.vstack([plan.denominators - plan.numerators, *placeholders])
        fk_table = np.vstack([pad_rows(without_noise(part), width) for part in (numerators, differences)])
        self.matrix = SparseMatrix(memory, fk_table, width)
        self.transposed = SparseMatrix(memory, fk_table.T, width)

        n_padded = layout.size - layout.first_ratio
        self.parts = memory.link(2, n_padded)  # N and D − N, without their constant terms.
        self.constants = memory.zeros(2, n_padded)  # The constant terms of N and D.
        self.constants[1, len(numerators) :] = 1  # This keeps the padding from dividing zero by zero.
        self.denominators = memory.zeros(n_padded)

        self._fixed_target_rows = slice(len(plan.numerators), len(numerators))
        # For each entry of the FK table, its flat index in the array that `load_fixed_target` passes to the updaters,
        # or −1 if it never changes.
        sources = np.full((2, n_padded, plan.inputs.n_columns), -1)
        loaded = sources[:, self._fixed_target_rows]
        loaded[:] = np.arange(loaded.size).reshape(loaded.shape)
        by_row = sources.reshape(fk_table.shape)
        self._updaters = self.matrix.updater(by_row), self.transposed.updater(by_row.T)

    def load_fixed_target(self, linearised: FloatArray) -> None:
        """Set the fixed-target numerators and denominators (2, ratios, columns + 1), which act on the PDF and a 1."""
        self.constants[:, self._fixed_target_rows] = linearised[..., -1]
        numerators, denominators = linearised[..., :-1]
        parts = np.array([numerators, denominators - numerators])
        for update in self._updaters:
            update(parts)

    def forward(self, code: Function) -> None:
        """Emit the code that sets `u.values`."""
        pdf = code.array(self.pdf.values)
        u = code.array(self.u.values)
        for position, column, lanes in self._runs(code.width):
            u.store(position, pdf.vector(column, lanes), lanes)

        self.matrix.multiply(code, self.pdf.values, self.parts.values)
        numerators, differences = map(code.array, self.parts.values)
        numerator_constants, denominator_constants = map(code.array, self.constants)
        ratios = u + self.layout.first_ratio
        with code.loop(0, len(self.denominators), code.width) as at:
            denominator = numerators.vector(at) + differences.vector(at) + denominator_constants.vector(at)
            code.array(self.denominators)[at] = denominator
            ratios[at] = (numerators.vector(at) + numerator_constants.vector(at)) / denominator

    def backward(self, code: Function) -> None:
        """Emit the code that sets `pdf.gradient` from `u.gradient`."""
        # With S = D − N, the ratio r = N / (N + S) has ∂r/∂N = (1 − r) / D and ∂r/∂S = −r / D.
        d_u = code.array(self.u.gradient)
        ratios = code.array(self.u.values) + self.layout.first_ratio
        d_ratios = d_u + self.layout.first_ratio
        d_numerators, d_differences = map(code.array, self.parts.gradient)
        with code.loop(0, len(self.denominators), code.width) as at:
            ratio = ratios.vector(at)
            scaled = d_ratios.vector(at) / code.array(self.denominators).vector(at)
            d_numerators[at] = scaled * (1 - ratio)
            d_differences[at] = -(scaled * ratio)
        self.transposed.multiply(code, self.parts.gradient, self.pdf.gradient)

        d_pdf = code.array(self.pdf.gradient)
        for position, column, lanes in self._runs(code.width):
            d_pdf.store(column, d_pdf.vector(column, lanes) + d_u.vector(position, lanes), lanes)

    def _runs(self, width: int) -> Iterator[tuple[int, int, int]]:
        """Split the columns into runs of neighbours that fit in a vector. Yield each one's position, column, length."""
        columns = self.layout.columns
        breaks = np.flatnonzero(np.diff(columns) > 1) + 1
        for positions in np.split(np.arange(len(columns)), breaks):
            for start in range(0, len(positions), width):
                run = positions[start : start + width]
                yield int(run[0]), int(columns[run[0]]), len(run)
