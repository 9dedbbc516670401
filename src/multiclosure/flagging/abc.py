"""Approximate Bayesian computation: a posterior from simulated universes, with no likelihood."""

import numpy as np

from multiclosure.arrays import FloatArray

POWERS = np.linspace(-1, 1, 5)
"""The powers of its variance with which a principal axis is weighted, one for each sum of squares."""

SMALLEST_RELATIVE_SPREAD = 1e-6
"""An axis counts as having at least this share of the leading axis's spread, so that negative powers stay finite."""


def posteriors(parameters: FloatArray, simulated: FloatArray, observed: FloatArray, keep: float) -> FloatArray:
    """Samples of the posterior of one parameter, from the simulated universes that are nearest to each observed one.

    As in Fearnhead and Prangle's method, the distance is in a regression of the parameter on features. Those are sums
    of squares along the principal axes, each weighted by a power of its variance: a small excess shows in the leading
    axes, and a large one in all.

    Args:
        parameters: (simulated universes,). The parameter of each, drawn from the prior.
        simulated: (simulated universes, directions). The residuals of their fits, along the directions in which
            the parameter moves them.
        observed: (observed universes, directions). The same for the universes whose posterior is wanted.
        keep: The share of the simulated universes that make a posterior.

    Returns:
        (observed universes, kept universes).
    """
    _, singular_values, axes = np.linalg.svd(simulated, full_matrices=False)
    relative_spreads = np.maximum(singular_values / singular_values[0], SMALLEST_RELATIVE_SPREAD)
    weights = relative_spreads[:, None] ** (2 * POWERS)
    weights /= singular_values**2 @ weights / len(simulated)  # each sum is then 1 on average

    def features(residuals: FloatArray) -> FloatArray:
        sums = (residuals @ axes.T) ** 2 @ weights
        return np.column_stack([np.ones(len(sums)), sums, np.sqrt(sums), np.log(sums)])

    # The regression predicts the root of the parameter, and universes are near if it predicts the same for them.
    simulated_features = features(simulated)
    coefficients = np.linalg.lstsq(simulated_features, np.sqrt(parameters), rcond=1e-9)[0]
    distances = np.abs(np.subtract.outer(features(observed) @ coefficients, simulated_features @ coefficients))
    n_kept = max(round(keep * len(parameters)), 1)
    nearest = np.argsort(distances, axis=1)[:, :n_kept]
    return parameters[nearest]
