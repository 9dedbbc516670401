"""The stage from the arguments u to the training χ², which is a quadratic `Form` in them.

The form's matrix is cut into "panels" of a few rows. Each panel gives its residuals and then at once its share of the
gradient, while it is still in the nearest cache. So the forward and the backward pass are one method.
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

    Row k of every matrix M that is loaded must be zero before the column `first_columns[k]`. Those zeros are not
    stored or read. `first_columns` must be in rising order.
    """

    def __init__(self, memory: Memory, first_columns: IntArray, u: Link, width: int) -> None:
        self.u = u
        self.panel_rows = min(width, PANEL_ROWS)
        self.shape = len(first_columns), len(u.values)
        n_rows = padded(len(first_columns), self.panel_rows)
        self.panel_starts = memory.copy(first_columns[:: self.panel_rows] // width * width, np.int32)

        # A panel is stored without its leading zeros, in the order in which it is read: the first vector of each of its
        # rows, then the second vector of each, and so on.
        positions = np.arange(n_rows * len(u.values)).reshape(-1, self.panel_rows, len(u.values) // width, width)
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
            self.panels[:] = pad_rows(form.matrix, self.panel_rows).ravel()[self._positions]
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
            # Where the panel would begin if its leading zeros were stored, so that it can be indexed by column.
            panel = code.array(self.panels) + (entries_read.value - start * self.panel_rows)
            self._forward(code, panel, index * self.panel_rows, start)
            self._backward(code, panel, index * self.panel_rows, start)
            entries_read.value += (n_columns - start) * self.panel_rows
        with code.loop(0, n_columns, code.width) as at:
            d_u[at] = 2 * d_u.vector(at)

    def _forward(self, code: Function, panel: Array, top: Value, start: Value) -> None:
        """Emit the residuals of the panel whose first row is `top` and whose first column is `start`."""
        sums = [Variable(code.splat(0)) for _ in range(self.panel_rows)]
        with code.loop(start, len(self.u.values), code.width) as column:
            u = code.array(self.u.values).vector(column)
            for row, total in enumerate(sums):
                total.value += (panel + column * self.panel_rows).vector(row * code.width) * u
        residuals = code.sums([total.value for total in sums]) + code.array(self.constants).vector(top, self.panel_rows)
        code.array(self.residuals).store(top, residuals, self.panel_rows)

    def _backward(self, code: Function, panel: Array, top: Value, start: Value) -> None:
        """Emit the addition of that panel's share of Mᵀ·residuals."""
        d_u = code.array(self.u.gradient)
        residuals = [code.splat(code.array(self.residuals)[top + row]) for row in range(self.panel_rows)]
        with code.loop(start, len(self.u.values), code.width) as column:
            entries = panel + column * self.panel_rows
            terms = [entries.vector(row * code.width) * residual for row, residual in enumerate(residuals)]
            # Two independent sums hide the latency of a multiply-add.
            d_u[column] = add_up([d_u.vector(column), *terms[::2]]) + add_up(terms[1::2])
