"""How far a χ² is from what consistent data give."""

import numpy as np

from multiclosure.arrays import FloatArray


def n_sigma(chi2: FloatArray, n_points: int) -> FloatArray:
    """How many standard deviations an unnormalised χ² of `n_points` lies above its mean.

    Eq. (18) of arXiv:2503.17447.

    >>> float(n_sigma(np.array(220.0), n_points=200))
    1.0
    """
    return (chi2 - n_points) / np.sqrt(2 * n_points)
