"""The values of a member between and beyond its knots, by the rules of LHAPDF 6.5 (arXiv:1412.7420)."""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.theory.lhapdf_files import Knots

INTERPOLATORS = ("logcubic", "log", "cubic", "linear")
EXTRAPOLATORS = ("continuation", "nearest", "error")


@dataclass(frozen=True)
class Interpolator:
    """One of the INTERPOLATORS on a member's knots. Every method gives x·f (x, partons) at one Q², in GeV²."""

    knots: Knots
    name: str

    @property
    def is_cubic(self) -> bool:
        """Whether it uses cubic polynomials, and not straight lines."""
        return self.name.endswith("cubic")

    def inside(self, x: FloatArray, q2: float) -> FloatArray:
        """Interpolate within the grid: in x at the Q² knots around `q2`, and then between those."""
        around = _knots_around(self.knots.q2, q2)
        # In a subgrid of only two Q knots, 'logcubic' falls back to 'log', in x as well as in Q².
        cubic = self.is_cubic and not (self.name == "logcubic" and len(around) == 2)
        variable = np.log if self.name.startswith("log") else np.asarray
        on_knots = np.stack([self.knots.values(q2_index) for q2_index in around], axis=1)
        at_x = _interpolate(variable(self.knots.x), on_knots, variable(x), cubic=cubic)
        q2_knots = self.knots.q2[around]
        return _interpolate(variable(q2_knots), at_x.swapaxes(0, 1), variable(np.array([q2])), cubic=cubic)[0]

    def nearest(self, x: FloatArray, q2: float) -> FloatArray:
        """Interpolate, and beyond an edge of the grid repeat the value on that edge."""
        nearest_x = np.clip(x, self.knots.x[0], self.knots.x[-1])
        nearest_q2 = float(np.clip(q2, self.knots.q2[0], self.knots.q2[-1]))
        return self.inside(nearest_x, nearest_q2)

    def continued(self, x: FloatArray, q2: float) -> FloatArray:
        """Interpolate, and continue the grid to smaller x and to either side in Q². It has no values at larger x."""
        if q2 < self.knots.q2[0]:
            return self._below_lowest_scale(x, q2)
        lowest_x, next_x = self.knots.x[:2]
        # The values on the two lowest x knots come first, because the continuation to smaller x starts from them.
        values = self._from_lowest_scale(np.concatenate([[lowest_x, next_x], np.maximum(x, lowest_x)]), q2)
        at_lowest_x, at_next_x = values[:2]
        values = values[2:]
        is_below = x < lowest_x
        steps = np.log(x[is_below, None] / lowest_x) / np.log(next_x / lowest_x)
        values[is_below] = _continue(at_lowest_x, at_next_x, steps)
        return values

    def _from_lowest_scale(self, x: FloatArray, q2: float) -> FloatArray:
        """Interpolate at x within the grid, and continue it if `q2` is above its highest knot."""
        next_q2, highest_q2 = self.knots.q2[-2:]
        if q2 <= highest_q2:
            return self.inside(x, q2)
        steps = np.log(q2 / highest_q2) / np.log(next_q2 / highest_q2)
        return _continue(self.inside(x, highest_q2), self.inside(x, next_q2), steps)

    def _below_lowest_scale(self, x: FloatArray, q2: float) -> FloatArray:
        """Continue as a power of Q², whose exponent goes from the anomalous dimension on the edge to 1 at Q² = 0."""
        lowest_q2 = self.knots.q2[0]
        edge = self.continued(x, lowest_q2)
        just_above = self.continued(x, 1.01 * lowest_q2)
        logarithmic_slope = (just_above - edge) / edge / 0.01
        anomalous_dimension = np.where(np.abs(edge) >= 1e-5, np.maximum(logarithmic_slope, -2.5), 1.0)
        ratio = q2 / lowest_q2
        return edge * ratio ** (anomalous_dimension * ratio + 1 - ratio)


def _interval(knots: FloatArray, at: FloatArray) -> IntArray:
    """Return the index of the knot that starts each point's interval. A threshold belongs to the subgrid above it."""
    return np.minimum(np.searchsorted(knots, at, side="right"), len(knots) - 1) - 1


def _knots_around(q2_knots: FloatArray, q2: float) -> list[int]:
    """Return the indices of the two knots around `q2`, and of their outer neighbours in the same subgrid."""
    low = int(_interval(q2_knots, np.array(q2)))
    high = low + 1
    around = [low, high]
    if low > 0 and q2_knots[low - 1] != q2_knots[low]:
        around.insert(0, low - 1)
    if high + 1 < len(q2_knots) and q2_knots[high + 1] != q2_knots[high]:
        around.append(high + 1)
    return around


def _interpolate(knots: FloatArray, values: FloatArray, at: FloatArray, *, cubic: bool) -> FloatArray:
    """Interpolate `values` (knots, m, n) to (at, m, n), with straight lines or with cubic Hermite polynomials.

    A cubic's slope on a knot is the mean of the slopes of the two chords that meet there, or of the one at an end.
    """
    low = _interval(knots, at)
    widths = np.diff(knots)[:, None, None]
    t = (at - knots[low])[:, None, None] / widths[low]
    line = values[low] + t * (values[low + 1] - values[low])
    if not cubic:
        return line
    chords = np.diff(values, axis=0) / widths
    slopes = np.concatenate([chords[:1], (chords[:-1] + chords[1:]) / 2, chords[-1:]])
    bend = (1 - t) * (slopes[low] - chords[low]) - t * (slopes[low + 1] - chords[low])
    return line + widths[low] * t * (1 - t) * bend


def _continue(edge: FloatArray, inner: FloatArray, steps: FloatArray) -> FloatArray:
    """Extrapolate from the values on the grid's `edge` and on the `inner` knot beside it.

    `steps` is the distance from the edge in ln x or ln Q², in units of the distance to the inner knot. It is negative
    outside the grid. Where both values exceed 1e-3 the result is a power law, and elsewhere it is linear in `steps`.
    """
    is_power_law = (edge > 1e-3) & (inner > 1e-3)
    growth = np.divide(inner, edge, out=np.ones_like(edge), where=is_power_law)
    return np.where(is_power_law, edge * growth**steps, edge + (inner - edge) * steps)
