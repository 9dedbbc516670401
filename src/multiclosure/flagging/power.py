"""How often a test rejects, and the weakest inconsistency that it finds."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.flagging.calibration import rejects
from multiclosure.flagging.criteria import rate
from multiclosure.flagging.marginal import Marginal

ALPHAS = np.array([0.01, 0.02, 0.05, *np.arange(1, 11) / 10])
"""The sizes at which every ROC curve has a point."""

RELIABLE = 0.9
"""An inconsistency counts as found if this share of universes detect it."""


def roc(p_values: FloatArray, alpha: float) -> list[dict[str, float]]:
    """The points of a test's ROC curve.

    Args:
        p_values: (universes,). The test's p-value in each.
        alpha: A size at which the curve has a point, besides `ALPHAS`.

    Returns:
        For each size `alpha`, the `rate` of p ≤ α among the `n` universes, and its 68% interval from `low` to `high`.
    """
    points = []
    for size in np.union1d(ALPHAS, [alpha]):
        share, low, high = rate(rejects(p_values, size))
        points.append({"rate": share, "low": low, "high": high, "alpha": size, "n": len(p_values)})
    return points


def neyman_pearson(given: Marginal, true: Marginal, shift: FloatArray, residuals: FloatArray) -> FloatArray:
    """The statistic (universes,) of the oracle, the most powerful test, which knows the true covariance and shift.

    Up to a constant, it is twice the logarithm of the true likelihood over the one that the fit was given.

    Args:
        given: The distribution of the residuals under the covariance that the fit was given.
        true: That under the true covariance.
        shift: (points,). The true mean of the residuals, which a theory error moves from zero.
        residuals: (points, universes).
    """
    squares_if_consistent = given.whiten(residuals) ** 2
    squares_in_truth = true.whiten(residuals - shift[:, None]) ** 2
    statistic = (squares_if_consistent - squares_in_truth).sum(axis=0)
    return statistic.round(6)  # so that equal hypotheses tie


def weakest(lambdas: FloatArray, rates: FloatArray) -> float:
    """The λ below which nine in ten universes are detected, by linear interpolation, or NaN if they never are.

    Args:
        lambdas: (n,). The values of λ, in any order.
        rates: (n,). The rate of detection at each.

    >>> weakest(np.array([1.0, 0.5, 0.0]), np.array([0.05, 0.8, 1.0]))
    0.25
    """
    order = np.argsort(lambdas)
    lambdas = lambdas[order]
    rates = rates[order]
    misses = np.flatnonzero(rates < RELIABLE)
    if not len(misses):
        return float(lambdas[-1])
    first_miss = misses[0]
    if first_miss == 0:
        return np.nan
    neighbours = [first_miss, first_miss - 1]  # in the order of rising rates, which interpolation needs
    return round(float(np.interp(RELIABLE, rates[neighbours], lambdas[neighbours])), 6)
