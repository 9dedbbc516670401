"""The likelihood of an underestimated uncertainty: its maximum, its intervals, and the test against none.

All that the data say of it lies in a few whitened residuals z, which are normal with the covariance
Σ(θ) = 1 + θ·A + θ²·B, for θ ≥ 0. A *curve* is −2 ln L at a few *nodes* in θ. A spline takes it to a *fine* grid.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import ndtr

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.flagging.marginal import Marginal

FINE = 1500
"""The number of values of θ in the fine grid."""

CURVES_AT_A_TIME = 128
"""So many curves on the fine grid fit in the processor's cache."""

INVISIBLE = 1e-6
"""Systematics cannot be tested if the model absorbs all but this share of them."""


@dataclass(frozen=True)
class Form:
    """One way in which an uncertainty may be underestimated.

    Attributes:
        basis: (points, directions). z is the transpose of this matrix, times the whitened residuals.
        first: (directions, directions). A, the term of Σ that is linear in θ.
        second: (directions, directions). B, the quadratic term.
        parameter: The function that takes θ to the parameter that is reported, s or τ.
    """

    basis: FloatArray
    first: FloatArray
    second: FloatArray
    parameter: Callable[[FloatArray], FloatArray]

    @classmethod
    def missing_source(cls, marginal: Marginal, template: FloatArray) -> Self | None:
        """The form C + τ²·T·Tᵀ, for which θ = τ², or None if the model can absorb all of T.

        Args:
            marginal: The distribution of the residuals if nothing is missing.
            template: T (points, shapes). The shapes of the missing systematic.
        """
        basis, shapes = marginal.span(template)
        n_directions = len(shapes)
        if not n_directions:
            return None
        return cls(basis, first=shapes @ shapes.T, second=np.zeros((n_directions, n_directions)), parameter=np.sqrt)

    @classmethod
    def scale(cls, marginal: Marginal, tested: FloatArray, whole: FloatArray) -> Self | None:
        """The form in which some systematics are multiplied by s = 1 + θ, or None if the residuals cannot show that.

        Args:
            marginal: The distribution of the residuals if nothing is missing.
            tested: (points, sources). The systematics on the tested points, and zero on all others.
            whole: (points, sources). The same systematics on all points.
        """
        is_used = tested.any(axis=0)
        if not is_used.any():
            return None
        basis, coordinates = marginal.span(np.hstack([tested[:, is_used], whole[:, is_used]]))
        of_tested, of_whole = np.split(coordinates, 2, axis=1)
        is_visible = np.linalg.norm(of_tested) > INVISIBLE * np.linalg.norm(marginal.metric.whiten(tested))
        if not is_visible:
            return None
        # The systematics W + θ·U add θ·(U·Wᵀ + W·Uᵀ) + θ²·U·Uᵀ to the covariance.
        first = of_tested @ of_whole.T + of_whole @ of_tested.T
        return cls(basis, first, second=of_tested @ of_tested.T, parameter=lambda theta: 1 + theta)

    @property
    def n_directions(self) -> int:
        """The length of z."""
        return len(self.first)

    def covariance(self, theta: float) -> FloatArray:
        """Σ(θ), the covariance (directions, directions) of z."""
        return np.eye(self.n_directions) + theta * self.first + theta**2 * self.second


class Likelihood:
    """The likelihood of one form, on a grid in θ.

    Args:
        form: The form.
        z: (universes, directions). The whitened residuals that are to be judged. They only set the length of the
            grid, which reaches well beyond any θ that explains the largest of them.

    Attributes:
        positions: (nodes,). Evenly spaced values of ln(1 + θ/unit), where a θ of one unit just begins to show.
        nodes: (nodes,). θ at those positions.
        fine_positions: (fine,). The positions of the fine grid, which is densest near θ = 0.
        theta: (fine,). θ at those.
        spline: (nodes, fine). The matrix that takes a curve to the fine grid.
        roots: (nodes, directions, directions). The Cholesky factor of Σ at each node.
    """

    def __init__(self, form: Form, z: FloatArray) -> None:
        from scipy.interpolate import CubicSpline  # slow to import

        self.form = form
        # θ begins to show where θ·A reaches its Fisher error, at θ = √2/|A|, or where θ²·B is of order 1.
        unit = 1 / (np.linalg.norm(form.first) / np.sqrt(2) + np.sqrt(np.linalg.norm(form.second)))
        # The largest θ is the one at which the highest power of θ in tr Σ would explain the largest |z|² by itself.
        # The grid goes on to `margin` times that θ, which in either form is about 1000 times its variance.
        largest_square = (z**2).sum(axis=1).max()
        if form.second.any():
            largest_theta = np.sqrt(largest_square / np.trace(form.second))
            margin = 30
            spacing = 0.25
        else:
            largest_theta = largest_square / np.trace(form.first)
            margin = 1000
            spacing = 0.3
        last_position = np.log(max(largest_theta / unit, 10) * margin)
        self.positions = np.linspace(0, last_position, int(np.ceil(last_position / spacing)) + 1)
        self.nodes = unit * np.expm1(self.positions)
        self.fine_positions = last_position * np.linspace(0, 1, FINE) ** 2
        self.theta = unit * np.expm1(self.fine_positions)
        # A spline is linear in the values at its nodes, so the spline of the identity is the matrix that applies it.
        self.spline = CubicSpline(self.positions, np.eye(len(self.nodes)))(self.fine_positions).T
        self.roots = np.array([np.linalg.cholesky(form.covariance(theta)) for theta in self.nodes])
        self._whiteners = np.array([solve_triangular(root, np.eye(len(root)), lower=True) for root in self.roots])
        self._log_determinants = 2 * np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def curves(self, z: NDArray[np.floating]) -> FloatArray:
        """−2 ln L = ln det Σ + zᵀ·Σ⁻¹·z at each node (universes, nodes), for the residuals `z` (universes, directions).

        The second term is computed in the precision of `z`, so that toys can use single precision.
        """
        squares = []
        for whitener in self._whiteners:
            white = z @ whitener.T.astype(z.dtype)
            squares.append(np.einsum("um,um->u", white, white))
        return self._log_determinants + np.transpose(squares)

    def asimov(self, expectation: FloatArray) -> FloatArray:
        """The curve (1, nodes) in which z·zᵀ is replaced by its `expectation` (directions, directions)."""
        squares = ((self._whiteners @ expectation) * self._whiteners).sum(axis=(1, 2))
        return self._log_determinants + squares[np.newaxis]

    def ratios(self, curves: FloatArray) -> FloatArray:
        """−2 ln L(θ)/L(θ̂) on the fine grid (universes, fine), from the `curves` (universes, nodes).

        The first column is q0, the statistic of the test against θ = 0.
        """
        fine_curves = curves @ self.spline
        fine_curves -= fine_curves.min(axis=1, keepdims=True)
        return fine_curves

    def q0(self, curves: FloatArray) -> FloatArray:
        """The first column (universes,) of `ratios`, which is all that most toys are needed for."""
        q0 = np.empty(len(curves))
        for start in range(0, len(curves), CURVES_AT_A_TIME):
            some = slice(start, start + CURVES_AT_A_TIME)
            fine_curves = curves[some] @ self.spline
            q0[some] = fine_curves[:, 0] - fine_curves.min(axis=1)
        return q0

    def interval(self, accepted: BoolArray) -> tuple[FloatArray, FloatArray]:
        """The lowest and the highest parameter (universes,) of those that are `accepted` (universes, fine).

        An interval that reaches the end of the grid is infinite.
        """
        midpoints = (self.theta[1:] + self.theta[:-1]) / 2
        lower_edges = np.append(0, midpoints)
        upper_edges = np.append(midpoints, self.theta[-1])
        first_accepted = accepted.argmax(axis=1)
        last_accepted = len(self.theta) - 1 - accepted[:, ::-1].argmax(axis=1)
        low = self.form.parameter(lower_edges[first_accepted])
        high = self.form.parameter(upper_edges[last_accepted])
        return low, np.where(accepted[:, -1], np.inf, high)

    def fisher_errors(self, theta: FloatArray) -> FloatArray:
        """The Fisher error (universes,) of the reported parameter, at each `theta` (universes,).

        It is how far the parameter rises if θ rises by 1/√I, with the information I = ½ tr[(Σ⁻¹·dΣ/dθ)²].
        """
        slopes = self.form.first + 2 * self.nodes[:, None, None] * self.form.second
        white_slopes = self._whiteners @ slopes @ self._whiteners.swapaxes(1, 2)
        information = (white_slopes**2).sum(axis=(1, 2)) / 2
        fine_errors = np.exp(-np.log(information) @ self.spline / 2)  # the logarithm is what is smooth
        errors = np.interp(theta, self.theta, fine_errors)
        return self.form.parameter(theta + errors) - self.form.parameter(theta)

    def summary(self, ratios: FloatArray) -> dict[str, FloatArray]:
        """The results (universes,) that follow from the likelihood `ratios` (universes, fine) without toys, by name.

        They are the best `estimate` and its `fisher_error`, the interval from `low` to `high` in which Δln L < ½, and
        `q0` with its p-value `p_asymptotic`.
        """
        best_theta = self.theta[ratios.argmin(axis=1)]
        low, high = self.interval(ratios <= 1)
        q0 = ratios[:, 0]
        return {
            "estimate": self.form.parameter(best_theta),
            "fisher_error": self.fisher_errors(best_theta),
            "low": low,
            "high": high,
            "q0": q0,
            "p_asymptotic": np.where(q0 > 0, ndtr(-np.sqrt(q0)), 1),
        }
