"""The stage from the arguments u to the training χ², which is a quadratic `Form` in them.

The form's matrix is cut into "panels" of a few rows. Each panel gives its residuals and then at once its share of the
gradient, while it is still in the nearest cache. So the forward and the backward pass are one method.
"""

import numpy as np

from multiclosure.arrays import IntArray
from multiclosure.fit.llvm.forms import Form
from multiclosure.fit.llvm.jit import Array, Function, Value, Variable, add_up
from multiclosure.fit.llvm.memory import Buffer, Link, Memory, padded
from multiclosure.fit.llvm.sparse import pad_rows

PANEL_ROWS = 8


class Chi2:
    """The gradient of a form's χ², through the residuals M·δ of the `change` δ = u − centre.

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
        self.centre = memory.zeros(len(u.values))
        self.change = memory.zeros(len(u.values))
        self.tilt = memory.zeros(len(u.values))
        self.residuals = memory.zeros(width)
        self._loaded_matrix: Buffer | None = None

    def load(self, form: Form) -> None:
        """Make this the training χ². Packing a matrix is slow, so it is skipped if the last form had the same one."""
        if form.matrix.shape != self.shape:
            raise ValueError(f"The form has the shape {form.matrix.shape}, and the kernel is for {self.shape}.")
        if form.matrix is not self._loaded_matrix:
            self.panels[:] = pad_rows(form.matrix, self.panel_rows).ravel()[self._positions]
            self._loaded_matrix = form.matrix
        self.centre[:] = form.centre
        self.tilt[:] = form.tilt

    def last_u(self) -> Buffer:
        """Return the u for which the code ran last."""
        return self.centre + self.change

    def forward_and_backward(self, code: Function) -> None:
        """Emit the code that sets `change`, and sets `u.gradient` to 2 (Mᵀ·residuals + tilt)."""
        n_columns = len(self.u.values)
        d_u = code.array(self.u.gradient)
        with code.loop(0, n_columns, code.width) as at:
            d_u[at] = code.array(self.tilt).vector(at)
            code.array(self.change)[at] = code.array(self.u.values).vector(at) - code.array(self.centre).vector(at)
        entries_read = Variable(code.integer(0))
        with code.loop(0, len(self.panel_starts)) as index:
            start = code.array(self.panel_starts)[index]
            # Where the panel would begin if its leading zeros were stored, so that it can be indexed by column.
            panel = code.array(self.panels) + (entries_read.value - start * self.panel_rows)
            self._forward(code, panel, start)
            self._backward(code, panel, start)
            entries_read.value += (n_columns - start) * self.panel_rows
        with code.loop(0, n_columns, code.width) as at:
            d_u[at] = 2 * d_u.vector(at)

    def _forward(self, code: Function, panel: Array, start: Value) -> None:
        """Emit the residuals of the panel whose first column is `start`."""
        sums = [Variable(code.splat(0)) for _ in range(self.panel_rows)]
        with code.loop(start, len(self.u.values), code.width) as column:
            change = code.array(self.change).vector(column)
            for row, total in enumerate(sums):
                total.value += (panel + column * self.panel_rows).vector(row * code.width) * change
        code.array(self.residuals)[0] = code.sums([total.value for total in sums])

    def _backward(self, code: Function, panel: Array, start: Value) -> None:
        """Emit the addition of that panel's share of Mᵀ·residuals."""
        d_u = code.array(self.u.gradient)
        residuals = [code.splat(code.array(self.residuals)[row]) for row in range(self.panel_rows)]
        with code.loop(start, len(self.u.values), code.width) as column:
            entries = panel + column * self.panel_rows
            terms = [entries.vector(row * code.width) * residual for row, residual in enumerate(residuals)]
            # Two independent sums hide the latency of a multiply-add.
            d_u[column] = add_up([d_u.vector(column), *terms[::2]]) + add_up(terms[1::2])
