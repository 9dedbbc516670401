"""How far a Hessian fit's members lie from its minimum, along each eigenvector."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import elementwise
from scipy.special import chdtri

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.fit.hessian.minimum import Objective
from multiclosure.theory.members import ONE_SIGMA_PERCENT

ShareUsed = Callable[[FloatArray], FloatArray]
"""A function from residuals (points, n) to the share (n,) of the allowed rise in χ² that each has used up."""
MOST_DOUBLINGS = 30


def fixed(metric: Metric, best_residuals: FloatArray, tolerance: float) -> ShareUsed:
    """The whole χ² may rise by the square of the `tolerance`."""
    lowest = np.sum(metric.whiten(best_residuals) ** 2)
    return lambda residuals: (np.sum(metric.whiten(residuals) ** 2, axis=0) - lowest) / tolerance**2


def dynamic(datasets: Sequence[tuple[IntArray, Metric]], best_residuals: FloatArray) -> ShareUsed:
    """MSHT's rule: no dataset's χ² may rise by more than `allowed_rise`. Each has its rows, and its own metric."""

    def chi2_of_each(residuals: FloatArray) -> FloatArray:
        return np.array([np.sum(metric.whiten(residuals[rows]) ** 2, axis=0) for rows, metric in datasets])

    lowest = chi2_of_each(best_residuals[:, None])
    allowed = lowest * allowed_rise(np.array([[len(rows)] for rows, _ in datasets]))
    return lambda residuals: np.max((chi2_of_each(residuals) - lowest) / allowed, axis=0)


def allowed_rise(n_points: IntArray) -> FloatArray:
    """Return ξ₆₈/ξ₅₀ − 1, where the ξ are quantiles of χ² for so many points. It is a share of the best fit's χ².

    >>> allowed_rise(np.array([1, 100])).round(3).tolist()
    [1.198, 0.069]
    """
    return chdtri(n_points, 1 - ONE_SIGMA_PERCENT / 100) / chdtri(n_points, 0.5) - 1


def member_weights(
    objective: Objective, best: FloatArray, eigenvectors: FloatArray, share_used: ShareUsed
) -> FloatArray:
    """Return the weights (2 × eigenvectors, weights) at which the allowed rise is used up, up and down each in turn.

    The exact χ² is followed, and not its quadratic approximation.
    """
    moves = np.stack([eigenvectors, -eigenvectors], axis=1).reshape(-1, len(best))

    def excess(distances: FloatArray, which: IntArray) -> FloatArray:
        weights = best + distances.reshape(-1, 1) * moves[which.ravel()]
        return share_used(objective.residuals(weights)).reshape(distances.shape) - 1

    every = (np.arange(len(moves)),)
    with np.errstate(all="ignore"):
        bracket = elementwise.bracket_root(excess, 0.0, 1.0, xmin=0.0, args=every, maxiter=MOST_DOUBLINGS)
        root = elementwise.find_root(excess, bracket.bracket, args=every, tolerances={"xrtol": 1e-8})
    if not root.success.all():
        raise StudyError(
            "Along an eigenvector of the Hessian fit, χ² never rises as far as the tolerance asks. Lower "
            "model.tolerance, or use fewer weights."
        )
    return best + root.x[:, None] * moves
