"""Neyman intervals, CLs limits and expected results for a likelihood, from toys and from Asimov data."""

import numpy as np
from scipy.special import ndtr, ndtri

from multiclosure.arrays import FloatArray
from multiclosure.flagging.calibration import count_reaching
from multiclosure.flagging.likelihood import Likelihood

TOYS = 2000
"""The number of toys at each θ that is simulated."""

NULL_TOYS = 9999
"""The number at θ = 0, where they give p-values."""

CLS = 0.05
"""A parameter is excluded where CLs is below this."""

BANDS = np.arange(-2, 3)
"""The quantiles at which an expected result is given, in standard deviations from the median."""

NEAR_THE_BOUNDARY = 1.6
"""Nodes whose `Likelihood.positions` are below this all get toys, because the distributions change fastest near θ = 0.

Of the other nodes, only every fourth and the last do.
"""

COARSE_STEP = 5
"""The maximum of a toy's likelihood is looked for at only every fifth θ of the fine grid, which saves time."""


class Toys:
    """The distributions of the likelihood ratio, from simulated z at θ = 0 and at some of the other nodes.

    Args:
        likelihood: The likelihood.
        generator: The source of the toys.

    Attributes:
        null_q0: (toys,). The statistic q0 of the toys at θ = 0.
    """

    def __init__(self, likelihood: Likelihood, generator: np.random.Generator) -> None:
        self.likelihood = likelihood
        shape = (max(TOYS, NULL_TOYS), likelihood.form.n_directions)
        normals = generator.standard_normal(shape, dtype=np.float32)
        null_curves = likelihood.curves(normals)
        self._null_curves = null_curves
        self.null_q0 = likelihood.q0(null_curves)
        last_node = len(likelihood.positions) - 1
        self._simulated_nodes = [
            node
            for node, position in enumerate(likelihood.positions)
            if position < NEAR_THE_BOUNDARY or node % 4 == 0 or node == last_node
        ]
        # For each of those nodes, these are its toys' likelihood ratios at its own θ, and the q̃ that excludes that θ.
        self._statistics = []
        self._critical_q_tildes = []
        for node in self._simulated_nodes:
            toy_z = normals[:TOYS] @ likelihood.roots[node].T.astype(np.float32)
            curves = likelihood.curves(toy_z)
            statistic, q_tilde = self._statistics_at(node, curves)
            _, q_tilde_of_null = self._statistics_at(node, null_curves[:TOYS])
            self._statistics.append(self.null_q0 if node == 0 else statistic)
            self._critical_q_tildes.append(_critical_q_tilde(q_tilde, q_tilde_of_null))

    def _statistics_at(self, node: int, curves: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For each curve, −2 ln L(θ)/L(θ̂) at this node's θ, and q̃, which is that for θ̂ ≤ θ and zero otherwise."""
        coarse_curves = curves @ self.likelihood.spline[:, ::COARSE_STEP]
        best = coarse_curves.argmin(axis=1)
        best_theta = self.likelihood.theta[::COARSE_STEP][best]
        statistic = np.maximum(curves[:, node] - coarse_curves[np.arange(len(curves)), best], 0)
        return statistic, np.where(best_theta <= self.likelihood.nodes[node], statistic, 0)

    def _on_fine_grid(self, at_nodes: list[float]) -> FloatArray:
        """Interpolate a value for each simulated node to the fine grid (fine,)."""
        return np.interp(self.likelihood.fine_positions, self.likelihood.positions[self._simulated_nodes], at_nodes)

    def neyman(self, ratios: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
        """The ends (universes,) of the intervals with Feldman and Cousins's ordering by likelihood ratio.

        Args:
            ratios: (universes, fine). The likelihood ratios.
            level: The share of universes whose interval should hold the true parameter.
        """
        critical_values = self._on_fine_grid([np.quantile(statistic, level) for statistic in self._statistics])
        return self.likelihood.interval(ratios <= critical_values)

    def upper_limits(self, ratios: FloatArray) -> FloatArray:
        """The largest parameter (universes,) that CLs does not exclude at 95%, from the `ratios` (universes, fine)."""
        is_below_best = np.arange(ratios.shape[1]) <= ratios.argmin(axis=1, keepdims=True)
        is_allowed = is_below_best | (ratios < self._on_fine_grid(self._critical_q_tildes))
        _, highest = self.likelihood.interval(is_allowed)
        return highest

    def expected_limits(self) -> FloatArray:
        """The upper limit at each of the `BANDS`, if nothing is missing."""
        limits = self.upper_limits(self.likelihood.ratios(self._null_curves[:TOYS]))
        return np.quantile(limits, ndtr(BANDS), method="inverted_cdf")


def _critical_q_tilde(q_tilde: FloatArray, q_tilde_of_null: FloatArray) -> float:
    """The smallest q̃ at which CLs is below 5%, from the q̃ (toys,) of the toys at one θ and of those at θ = 0.

    With no sensitivity, CLs tends to exp(−q̃/2), which toys cannot resolve. So the result is at most −2 ln 0.05.
    """
    candidates = np.linspace(0, -2 * np.log(CLS), 300)
    excludes = count_reaching(q_tilde, candidates) < CLS * count_reaching(q_tilde_of_null, candidates)
    return float(candidates[excludes][0] if excludes.any() else candidates[-1])


def asimov_significances(likelihood: Likelihood, expectation: FloatArray) -> FloatArray:
    """√q0 at each of the `BANDS`, for z whose z·zᵀ has this `expectation` (directions, directions)."""
    q0 = likelihood.ratios(likelihood.asimov(expectation))[0, 0]
    return np.maximum(np.sqrt(q0) + BANDS, 0)


def asimov_limits(likelihood: Likelihood) -> FloatArray:
    """The CLs limit at each of the `BANDS` if nothing is missing, by the formulas of arXiv:1007.1727."""
    ratios = likelihood.ratios(likelihood.asimov(np.eye(likelihood.form.n_directions)))
    critical_roots = ndtri(1 - CLS * ndtr(BANDS)) + BANDS
    _, highest = likelihood.interval(np.sqrt(ratios) <= critical_roots[:, None])
    return highest
