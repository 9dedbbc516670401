"""ξ_nσ in a fixed basis, with each fit's own uncertainty: Eq. (125) of arXiv:2111.05787."""

from collections.abc import Sequence

import numpy as np
from scipy.special import erf

from multiclosure.arrays import FloatArray
from multiclosure.estimators.bias import xi

ONE_SIGMA = 0.6827
"""The chance that a normal variable is within one standard deviation of its mean."""


def shares(offsets: FloatArray, sigmas: FloatArray, ns: Sequence[int]) -> FloatArray:
    """The share of directions in which one fit is within n of its standard deviations of the truth, for each n.

    Args:
        offsets: (directions,). The fit's central value minus the truth.
        sigmas: (directions,). Its standard deviation. Directions in which that is zero are left out.
        ns: The values of n.

    >>> shares(np.array([0.5, 1.5, 9.0]), np.array([1.0, 1.0, 0.0]), [1, 2]).tolist()
    [0.5, 1.0]
    """
    varies = sigmas > 0
    bounds = np.outer(ns, sigmas[varies])
    return xi(offsets[varies], bounds, axis=1)


def expected(n: int, ratio: float) -> float:
    """ξ_nσ if the true errors are `ratio` times the uncertainty in every direction.

    This is Eq. (128) of arXiv:2111.05787, except that the paper prints the ratio upside down.

    >>> round(expected(1, ratio=1.0), 4), round(expected(2, ratio=2.0), 4)
    (0.6827, 0.6827)
    """
    return float(erf(n / (np.sqrt(2) * ratio)))
