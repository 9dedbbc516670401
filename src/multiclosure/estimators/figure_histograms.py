"""The densities that the report draws as histograms, and what they should be for faithful uncertainties."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

from multiclosure.arrays import FloatArray

NORMAL_95_PERCENT = 1.645
"""The value that a unit normal variable stays below with a chance of 95%."""


def density(values: ArrayLike, edges: FloatArray) -> pd.DataFrame:
    """The `density` of `values` (n,) in each bin from `low` to `high`, for the `edges` (bins + 1,).

    The end bins hold all values beyond them.

    >>> density([-9.0, 0.5, 1.5, 0.7], np.array([0.0, 1.0, 2.0]))["density"].tolist()
    [0.75, 0.25]
    """
    heights, _ = np.histogram(np.clip(values, edges[0], edges[-1]), edges, density=True)
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "density": heights})


def unit_normal_density(values: FloatArray) -> FloatArray:
    """The density of δ for faithful uncertainties, and nearly that of n_σ for consistent data, at these values."""
    return np.exp(-(values**2) / 2) / np.sqrt(2 * np.pi)


def degrees_of_freedom(n_replicas: pd.Series) -> int:
    """The degrees of freedom of a typical fit's variance, given each fit's number of replicas."""
    return int(n_replicas.median()) - 1


def variance_ratio_density(ratios: FloatArray, degrees: int) -> FloatArray:
    """The density of a fit's variance over the mean one, at these `ratios`, if all fits have the same covariance.

    The ratio is then a χ² over its number of `degrees` of freedom.
    """
    half = degrees / 2  # scipy.stats has this too, and takes half a second to import
    return half * np.exp(xlogy(half - 1, half * ratios) - half * ratios - gammaln(half))


def variance_ratio_spread(degrees: int) -> float:
    """The standard deviation of that ratio.

    >>> variance_ratio_spread(8)
    0.5
    """
    return float(np.sqrt(2 / degrees))
