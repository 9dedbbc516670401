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
        return self.name.endswith("cubic")

    def inside(self, x: FloatArray, q2: float) -> FloatArray:
        """Interpolate in x at the Q² knots around `q2`, and then between those."""
        around = _knots_around(self.knots.q2, q2)
        # In a subgrid of only two Q knots, 'logcubic' falls back to 'log', in x as well as in Q².
        cubic = self.is_cubic and not (self.name == "logcubic" and len(around) == 2)
        variable = np.log if self.name.startswith("log") else np.asarray
        by_x = np.stack([self.knots.values(scale) for scale in around], axis=1)
        by_scale = _interpolate(variable(self.knots.x), by_x, variable(x), cubic=cubic).swapaxes(0, 1)
        return _interpolate(variable(self.knots.q2[around]), by_scale, variable(np.array([q2])), cubic=cubic)[0]

    def nearest(self, x: FloatArray, q2: float) -> FloatArray:
        """Beyond an edge of the grid, repeat the value on that edge."""
        xs, q2s = self.knots.x, self.knots.q2
        return self.inside(np.clip(x, xs[0], xs[-1]), float(np.clip(q2, q2s[0], q2s[-1])))

    def continued(self, x: FloatArray, q2: float) -> FloatArray:
        """Continue the grid to smaller x, and to either side in Q². There is no continuation to larger x."""
        xs, q2s = self.knots.x, self.knots.q2
        if q2 < q2s[0]:
            return self._below_lowest_scale(x, q2)
        points = np.concatenate([xs[:2], np.maximum(x, xs[0])])
        if q2 > q2s[-1]:
            steps = np.log(q2 / q2s[-1]) / np.log(q2s[-2] / q2s[-1])
            values = _continue(self.inside(points, q2s[-1]), self.inside(points, q2s[-2]), steps)
        else:
            values = self.inside(points, q2)
        first, second, values = values[0], values[1], values[2:]
        below = x < xs[0]
        values[below] = _continue(first, second, np.log(x[below, None] / xs[0]) / np.log(xs[1] / xs[0]))
        return values

    def _below_lowest_scale(self, x: FloatArray, q2: float) -> FloatArray:
        """A power of Q², whose exponent goes from the anomalous dimension on the grid's edge to 1 at Q² = 0."""
        lowest = self.knots.q2[0]
        edge, above = self.continued(x, lowest), self.continued(x, 1.01 * lowest)
        anomalous_dimension = np.where(np.abs(edge) >= 1e-5, np.maximum((above - edge) / edge / 0.01, -2.5), 1.0)
        ratio = q2 / lowest
        return edge * ratio ** (anomalous_dimension * ratio + 1 - ratio)


def _interval(knots: FloatArray, at: FloatArray) -> IntArray:
    """The index of the knot at which each point's interval starts. A threshold belongs to the subgrid above it."""
    return np.minimum(np.searchsorted(knots, at, side="right"), len(knots) - 1) - 1


def _knots_around(q2s: FloatArray, q2: float) -> list[int]:
    """The indices of the two knots around `q2`, and of their outer neighbours where no threshold lies between."""
    low = int(_interval(q2s, np.array(q2)))
    high = low + 1
    around = [low, high]
    if low > 0 and q2s[low - 1] != q2s[low]:
        around.insert(0, low - 1)
    if high + 1 < len(q2s) and q2s[high + 1] != q2s[high]:
        around.append(high + 1)
    return around


def _interpolate(knots: FloatArray, values: FloatArray, at: FloatArray, *, cubic: bool) -> FloatArray:
    """From `values` (knots, m, n) to (at, m, n), with straight lines or with cubic Hermite polynomials.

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
    """Go from the value on the edge by so many `steps` towards that on the next knot, so outwards if they are negative.

    The continuation is a power law where both values exceed 1e-3, and otherwise a straight line in the logarithm.
    """
    is_power_law = (edge > 1e-3) & (inner > 1e-3)
    growth = np.divide(inner, edge, out=np.ones_like(edge), where=is_power_law)
    return np.where(is_power_law, edge * growth**steps, edge + (inner - edge) * steps)
