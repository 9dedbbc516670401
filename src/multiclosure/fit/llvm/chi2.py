"""The stage from the arguments u to the training χ², which is a quadratic `Form` in them.

Its two halves take turns, on panels of a few rows. So a panel is read from the outer cache once, and is still in the
nearest one for the way back.
"""

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.llvm.forms import Form
from multiclosure.fit.llvm.jit import Array, Function, Value, Variable, add_up
from multiclosure.fit.llvm.memory import Link, Memory, padded
from multiclosure.fit.llvm.sparse import pad_rows

PANEL_ROWS = 8


class Chi2:
    """The residuals M·u + c of a form, and the gradient of its χ².

    Row k of every matrix M that is loaded must be zero before the column `first_columns[k]`, and those must not fall.
    """

    def __init__(self, memory: Memory, first_columns: IntArray, u: Link, width: int) -> None:
        self.u = u
        self.height = min(width, PANEL_ROWS)
        self.shape = len(first_columns), len(u.values)
        n_rows = padded(len(first_columns), self.height)
        self.panel_starts = memory.copy(first_columns[:: self.height] // width * width, np.int32)

        # A panel is stored from its first vector of columns on: that vector of each row, then the next of each row.
        positions = np.arange(n_rows * len(u.values)).reshape(-1, self.height, len(u.values) // width, width)
        stored = [np.empty(0, int)]
        for panel, start in zip(positions, self.panel_starts, strict=True):
            stored.append(panel[:, start // width :].swapaxes(0, 1).ravel())
        self._positions = np.concatenate(stored)

        self.panels = memory.zeros(len(self._positions))
        self.constants = memory.zeros(n_rows)
        self.tilt = memory.zeros(len(u.values))
        self.residuals = memory.zeros(n_rows)
        self._loaded_matrix: FloatArray | None = None

    def load(self, form: Form) -> None:
        """Make this the training χ². Packing a matrix is slow, so it is skipped if the last form had the same one."""
        if form.matrix.shape != self.shape:
            raise ValueError(f"The form has the shape {form.matrix.shape}, and the kernel is for {self.shape}.")
        if form.matrix is not self._loaded_matrix:
            self.panels[:] = pad_rows(form.matrix, self.height).ravel()[self._positions]
            self._loaded_matrix = form.matrix
        self.constants[: len(form.constants)] = form.constants
        self.tilt[:] = form.tilt

    def value(self, form: Form) -> float:
        """Return χ² at the last u for which the code ran, given the form that was loaded then."""
        return float(np.sum(self.residuals.astype(float) ** 2) + 2 * form.tilt @ self.u.values + form.remainder)

    def forward_and_backward(self, code: Function) -> None:
        """Emit the code that sets `residuals`, and sets `u.gradient` to 2 (Mᵀ·residuals + tilt)."""
        n_columns = len(self.u.values)
        d_u = code.array(self.u.gradient)
        with code.loop(0, n_columns, code.width) as at:
            d_u[at] = code.array(self.tilt).vector(at)
        entries_read = Variable(code.integer(0))
        with code.loop(0, len(self.panel_starts)) as index:
            start = code.array(self.panel_starts)[index]
            panel = code.array(self.panels) + (entries_read.value - start * self.height)  # As if from column 0.
            self._forward(code, panel, index * self.height, start)
            self._backward(code, panel, index * self.height, start)
            entries_read.value += (n_columns - start) * self.height
        with code.loop(0, n_columns, code.width) as at:
            d_u[at] = 2 * d_u.vector(at)

    def _forward(self, code: Function, panel: Array, top: Value, start: Value) -> None:
        """Emit the residuals of the panel whose first row is `top` and whose first column is `start`."""
        sums = [Variable(code.splat(0)) for _ in range(self.height)]
        with code.loop(start, len(self.u.values), code.width) as column:
            u = code.array(self.u.values).vector(column)
            for row, total in enumerate(sums):
                total.value += (panel + column * self.height).vector(row * code.width) * u
        residuals = code.sums([total.value for total in sums]) + code.array(self.constants).vector(top, self.height)
        code.array(self.residuals).store(top, residuals, self.height)

    def _backward(self, code: Function, panel: Array, top: Value, start: Value) -> None:
        """Emit the addition of that panel's share of Mᵀ·residuals."""
        d_u = code.array(self.u.gradient)
        residuals = [code.splat(code.array(self.residuals)[top + row]) for row in range(self.height)]
        with code.loop(start, len(self.u.values), code.width) as column:
            entries = panel + column * self.height
            terms = [entries.vector(row * code.width) * residual for row, residual in enumerate(residuals)]
            # Two independent sums hide the latency of a multiply-add.
            d_u[column] = add_up([d_u.vector(column), *terms[::2]]) + add_up(terms[1::2])
