"""The stage from the PDF to the positivity and integrability points, and back from their penalties."""

import numpy as np

from multiclosure.fit.llvm.jit import Function, Index, Value, Variable
from multiclosure.fit.llvm.memory import Buffer, Link, Memory, padded
from multiclosure.fit.llvm.sparse import SparseMatrix, pad_rows, without_noise
from multiclosure.fit.loss import ELU_ALPHA, LOWEST_EXPONENT, LossPlan

NEGLIGIBLE_SLOPE = 1e-5
"""Where a positive point's penalty has less slope than this, single precision would lose it beside that of χ²."""


class Penalties:
    """The `points` of `plan.positivity` at a `pdf`, and the gradient of both penalties.

    One FK table gives all the "rows" that are linear in the PDF: the linear positivity points, each factor of the other
    positivity points, and the integrability points. Each of these groups is padded to whole vectors:

        | linear points | factor 0 | factor 1 | … | integrability points |
        0               first_factor_row          first_integrability_row

    The two factors of a product are `factor_stride` rows apart. The compiled code never computes the penalties
    themselves: training needs only their gradient, and `of_sets` gives the stopping rule their values afterwards.

    `memory` allocates the buffers, `pdf` is the link from `Normalisation`, and `width` is the floats in one vector.
    """

    def __init__(self, memory: Memory, plan: LossPlan, pdf: Link, width: int) -> None:
        positivity = plan.positivity
        self.pdf = pdf
        self.first_multiplier = plan.settings.positivity_start
        self.sets = positivity.sets.astype(np.float32)
        self.n_linear = len(positivity.linear)
        self.n_points = positivity.n_points
        self.n_integrability = len(plan.integrability)

        groups = [positivity.linear, *positivity.products, plan.integrability]
        fk_table = without_noise(np.vstack([pad_rows(group, width) for group in groups]))
        self.first_factor_row = padded(self.n_linear, width)
        self.factor_stride = padded(self.n_points - self.n_linear, width)
        self.first_integrability_row = self.first_factor_row + self.factor_stride * len(positivity.products)
        self.matrix = SparseMatrix(memory, fk_table, width)
        self.rows = memory.zeros(len(fk_table))
        self.points = memory.zeros(self.n_points)

        # A point below the floor puts its set over the threshold, even if every other point has the lowest possible
        # penalty, −ELU_ALPHA.
        allowance = plan.settings.positivity_threshold + self.n_points * ELU_ALPHA
        self.floor = memory.copy([-allowance / self.first_multiplier])
        # At y > 0 a penalty's slope has the size Λ·ELU_ALPHA·exp(−Λ y), which is below NEGLIGIBLE_SLOPE above a cutoff.
        multipliers = positivity.multipliers
        self.cutoffs = memory.copy(np.log(np.maximum(multipliers * ELU_ALPHA / NEGLIGIBLE_SLOPE, 1)) / multipliers)
        self.multipliers = memory.copy(multipliers)
        self.integrability_multipliers = memory.copy(plan.integrability_multipliers)
        self.fk_table = memory.copy(fk_table)  # A dense copy of `matrix`, from which `backward` reads single rows.

    def of_sets(self, points: Buffer) -> Buffer:
        """Return each set's penalty (epochs, sets) at the first multiplier, from recorded `points` (epochs, points)."""
        scaled = -self.first_multiplier * points
        elu = np.maximum(scaled, 0) + ELU_ALPHA * (np.exp(scaled.clip(LOWEST_EXPONENT, 0)) - 1)
        return elu @ self.sets

    def forward(self, code: Function) -> None:
        """Emit the code that sets `rows` and `points`."""
        self.matrix.multiply(code, self.pdf.values, self.rows)
        rows = code.array(self.rows)
        points = code.array(self.points)
        for at, lanes in code.tiles(self.n_linear, code.width):
            points.store(at, rows.vector(at), lanes)
        for at, lanes in code.tiles(self.n_points - self.n_linear, code.width):
            total = Variable(code.splat(0))
            with code.loop(at + self.first_factor_row, self.first_integrability_row, 2 * self.factor_stride) as row:
                total.value += rows.vector(row) * rows.vector(row + self.factor_stride)
            points.store(at + self.n_linear, total.value, lanes)

    def may_obey_positivity(self, code: Function) -> Value:
        """Emit the condition that no point is at or below the `floor`."""
        lowest = Variable(code.splat(0))
        for at, lanes in code.tiles(self.n_points, code.width):
            points = code.array(self.points).vector(at, lanes)
            lowest.value = code.where(points < lowest.value, points, lowest.value)
        failing_lanes = code.where(lowest.value > code.array(self.floor)[0], code.splat(0), 1)
        return code.total(failing_lanes) < 1

    def backward(self, code: Function, multiplier_stage: Index) -> None:
        """Emit the code that adds to `pdf.gradient`, with the multipliers of this `multiplier_stage`.

        Few positivity points are below their cutoff, so those are taken one by one, and the others are skipped.
        """
        rows = code.array(self.rows)
        points = code.array(self.points)
        cutoffs = code.array(self.cutoffs) + multiplier_stage * self.n_points
        multipliers = code.array(self.multipliers) + multiplier_stage * self.n_points

        with code.loop(0, self.n_linear) as point, code.when(points[point] < cutoffs[point]):
            self._add_row(code, point, _penalty_slope(code, points[point], multipliers[point]))

        with code.loop(self.n_linear, self.n_points) as point, code.when(points[point] < cutoffs[point]):
            slope = _penalty_slope(code, points[point], multipliers[point])
            first_row = point + (self.first_factor_row - self.n_linear)
            with code.loop(first_row, self.first_integrability_row, 2 * self.factor_stride) as row:
                partner = row + self.factor_stride
                self._add_row(code, row, slope * rows[partner])
                self._add_row(code, partner, slope * rows[row])

        multiplier = code.array(self.integrability_multipliers)[multiplier_stage]
        with code.loop(self.first_integrability_row, self.first_integrability_row + self.n_integrability) as row:
            self._add_row(code, row, 2 * multiplier * multiplier * rows[row])

    def _add_row(self, code: Function, row: Value, factor: Value) -> None:
        """Emit pdf.gradient += factor × fk_table[row], where `factor` is the loss's derivative by that row's value."""
        d_pdf = code.array(self.pdf.gradient)
        n_columns = self.fk_table.shape[1]
        entries = code.array(self.fk_table) + row * n_columns
        with code.loop(0, n_columns, code.width) as at:
            d_pdf[at] = d_pdf.vector(at) + entries.vector(at) * factor


def _penalty_slope(code: Function, point: Value, multiplier: Value) -> Value:
    """Emit the derivative of ELU(−multiplier × point)."""
    elu_slope = code.where(point < 0, 1, ELU_ALPHA * code.call("exp", -multiplier * point))
    return -multiplier * elu_slope
