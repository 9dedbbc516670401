"""The stage from the PDF to the positivity and integrability points, and back from their penalties.

Most positivity points are so far above zero that their penalty has no slope. Such a point is skipped for as long as it
provably stays there. With f₀ the PDF at the start of the stretch and e the farthest that each entry strayed in the last
one, let d be the largest |f − f₀|/e. A row a of the FK table can then have moved by at most d·Σ|a|·e. So each point has
a "safe distance", below which it is not computed. Skipping changes no bit of the gradient.
"""

from contextlib import AbstractContextManager

import numpy as np

from multiclosure.fit.llvm.jit import Function, Index, Value, Variable
from multiclosure.fit.llvm.memory import Buffer, Link, Memory
from multiclosure.fit.llvm.rows import Rows
from multiclosure.fit.loss import ELU_ALPHA, LOWEST_EXPONENT, LossPlan

ROUNDING = 1e-4
"""This share of each entry of the PDF is added to e, for the rounding errors of the points and of their bounds."""

TINY = 1e-30
"""So is this, for an entry that is zero."""

FARTHEST = 4
"""No safe distance of a product is above this, so that its bound can be linear in d."""

NEGLIGIBLE_SLOPE = 1e-5
"""Where a positive point's penalty has less slope than this, single precision would lose it beside that of χ²."""


class Penalties:
    """The `points` of `plan.positivity` at a `pdf`, and the gradient of both penalties.

    One FK table has all the "rows" that are linear in the PDF: the linear positivity points, then the factors of each
    other positivity point in turn, and then the integrability points.

    The compiled code never computes the penalties themselves: training needs only their gradient, and `of_sets` gives
    the stopping rule their values afterwards. A skipped point keeps its value from the start of the stretch. Its
    penalty lies between −ELU_ALPHA and 0, and changes by a small part of that.

    `memory` allocates the buffers, `pdf` is the link from `Normalisation`, and `width` is the floats in one vector.
    """

    def __init__(self, memory: Memory, plan: LossPlan, pdf: Link, width: int) -> None:
        positivity = plan.positivity
        self.pdf = pdf
        self.first_multiplier = plan.settings.positivity_start
        self.sets = positivity.sets.astype(np.float32)
        self.n_linear = len(positivity.linear)
        self.n_points = positivity.n_points
        self.n_factors = len(positivity.products)

        factors = positivity.products.swapaxes(0, 1).reshape(-1, plan.inputs.n_columns)
        fk_table = np.vstack([positivity.linear, factors, plan.integrability])
        self.first_integrability_row = self.n_linear + len(factors)
        self.table = Rows(memory, fk_table, len(plan.inputs.x), width)
        self.rows = memory.zeros(len(fk_table))
        self.points = memory.zeros(self.n_points)
        self.points_at_start = memory.zeros(self.n_points)
        self.start = memory.zeros(pdf.values.size)
        self.strayed = memory.zeros(pdf.values.size)
        """The largest |f − f₀| of this stretch so far. Set it to zero for a new replica."""
        self.envelope = memory.zeros(pdf.values.size)
        self.inverse_envelope = memory.zeros(pdf.values.size)
        self.safe_distances = memory.zeros(self.n_points)

        # A point below the floor puts its set over the threshold, even if every other point has the lowest possible
        # penalty, −ELU_ALPHA.
        allowance = plan.settings.positivity_threshold + self.n_points * ELU_ALPHA
        self.floor = memory.copy([-allowance / self.first_multiplier])
        # At y > 0 a penalty's slope has the size Λ·ELU_ALPHA·exp(−Λ y), which is below NEGLIGIBLE_SLOPE above a cutoff.
        multipliers = positivity.multipliers
        self.cutoffs = memory.copy(np.log(np.maximum(multipliers * ELU_ALPHA / NEGLIGIBLE_SLOPE, 1)) / multipliers)
        self.multipliers = memory.copy(multipliers)
        self.integrability_multipliers = memory.copy(plan.integrability_multipliers)

    def of_sets(self, points: Buffer) -> Buffer:
        """Return each set's penalty (epochs, sets) at the first multiplier, from recorded `points` (epochs, points)."""
        scaled = -self.first_multiplier * points
        elu = np.maximum(scaled, 0) + ELU_ALPHA * (np.exp(scaled.clip(LOWEST_EXPONENT, 0)) - 1)
        return elu @ self.sets

    def begin_stretch(self, code: Function, multiplier_stage: Index) -> None:
        """Emit the code that computes every point at the present PDF, and its safe distance from that."""
        with code.loop(0, len(self.start), code.width) as at:
            code.array(self.start)[at] = start = code.array(self.pdf.values).vector(at)
            envelope = code.array(self.strayed).vector(at) + code.call("fabs", start) * ROUNDING + TINY
            code.array(self.envelope)[at] = envelope
            code.array(self.inverse_envelope)[at] = 1 / envelope
            code.array(self.strayed)[at] = code.splat(0)
        rows = code.array(self.rows)
        cutoffs = code.array(self.cutoffs) + multiplier_stage * self.n_points

        def reach(row: Index) -> Value:
            return self.table.dot(code, row, self.envelope, absolute=True)

        with code.loop(0, self.n_linear) as point:
            code.array(self.safe_distances)[point] = (self._linear(code, point) - cutoffs[point]) / reach(point)
        with code.loop(self.n_linear, self.n_points) as point:
            margin = self._product(code, point) - cutoffs[point]
            # A product of factors with the reaches r and s moves by at most d·(|t₀|·s + |t₁|·r + d·r·s).
            total = Variable(code.scalar(0))
            with self._pairs(code, point) as row:
                r, s = reach(row), reach(row + 1)
                total.value += code.call("fabs", rows[row]) * s + (code.call("fabs", rows[row + 1]) + FARTHEST * s) * r
            distance = margin / total.value
            code.array(self.safe_distances)[point] = code.where(distance > FARTHEST, FARTHEST, distance)
        _copy(code, self.points, self.points_at_start)

    def forward(self, code: Function) -> None:
        """Emit the code that sets `rows` and `points`, but for those that are within their safe distance."""
        largest = Variable(code.splat(0))
        with code.loop(0, len(self.start), code.width) as at:
            change = code.call("fabs", code.array(self.pdf.values).vector(at) - code.array(self.start).vector(at))
            strayed = code.array(self.strayed).vector(at)
            code.array(self.strayed)[at] = code.where(change > strayed, change, strayed)
            scaled = change * code.array(self.inverse_envelope).vector(at)
            largest.value = code.where(scaled < largest.value, largest.value, scaled)
        distance = code.largest(largest.value) + 0.1  # This leaves room for the rounding errors.
        safe_distances = code.array(self.safe_distances)
        _copy(code, self.points_at_start, self.points)  # A point may have left its safe distance, and come back.
        with code.loop(0, self.n_linear) as point, code.unless(distance < safe_distances[point]):
            self._linear(code, point)
        with code.loop(self.n_linear, self.n_points) as point, code.unless(distance < safe_distances[point]):
            self._product(code, point)
        with code.loop(self.first_integrability_row, len(self.rows)) as row:
            code.array(self.rows)[row] = self.table.dot(code, row, self.pdf.values)

    def _linear(self, code: Function, point: Value) -> Value:
        code.array(self.points)[point] = value = self.table.dot(code, point, self.pdf.values)
        return value

    def _product(self, code: Function, point: Value) -> Value:
        total = Variable(code.scalar(0))
        with self._pairs(code, point) as row:
            code.array(self.rows)[row] = first = self.table.dot(code, row, self.pdf.values)
            code.array(self.rows)[row + 1] = second = self.table.dot(code, row + 1, self.pdf.values)
            total.value += first * second
        code.array(self.points)[point] = total.value
        return total.value

    def _pairs(self, code: Function, point: Value) -> AbstractContextManager[Value]:
        """Loop over the first row of each pair of a point's factors."""
        first_row = (point - self.n_linear) * self.n_factors + self.n_linear
        return code.loop(first_row, first_row + self.n_factors, 2)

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
            self.table.add(code, point, _penalty_slope(code, points[point], multipliers[point]), self.pdf.gradient)

        with code.loop(self.n_linear, self.n_points) as point, code.when(points[point] < cutoffs[point]):
            slope = _penalty_slope(code, points[point], multipliers[point])
            with self._pairs(code, point) as row:
                self.table.add(code, row, slope * rows[row + 1], self.pdf.gradient)
                self.table.add(code, row + 1, slope * rows[row], self.pdf.gradient)

        multiplier = code.array(self.integrability_multipliers)[multiplier_stage]
        with code.loop(self.first_integrability_row, len(self.rows)) as row:
            self.table.add(code, row, 2 * multiplier * multiplier * rows[row], self.pdf.gradient)


def _copy(code: Function, source: Buffer, target: Buffer) -> None:
    for at, lanes in code.tiles(len(source), code.width):
        code.array(target).store(at, code.array(source).vector(at, lanes), lanes)


def _penalty_slope(code: Function, point: Value, multiplier: Value) -> Value:
    """Emit the derivative of ELU(−multiplier × point)."""
    elu_slope = code.where(point < 0, 1, ELU_ALPHA * code.call("exp", -multiplier * point))
    return -multiplier * elu_slope
