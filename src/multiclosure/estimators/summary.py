"""Every estimator of one group of points, with its statistical error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators import quantiles
from multiclosure.estimators.bias import bias_of
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.reduced import ReducedFits, Sample


@dataclass(frozen=True)
class Estimate:
    """An estimator's value in a study.

    Attributes:
        value: The estimate from the fits as they are.
        error: Its statistical error.
        bootstrap_mean: The mean of the bootstrap samples, if the error is their spread. For R_b it is biased upwards.
    """

    value: float
    error: float
    bootstrap_mean: float | None = None


def estimate(
    reduced: ReducedFits,
    data: DataSpace,
    generator: np.random.Generator,
    *,
    explained_variance: float,
    samples: int,
    ns: Sequence[int] = (1,),
) -> dict[str, Estimate]:
    """The estimators of one group of points by name, with bootstrap errors.

    Args:
        reduced: The fits' predictions for the group.
        data: The same fits, in the metric of the group's covariance.
        generator: The source of the bootstrap's draws.
        explained_variance: The share of the trace that the kept principal components hold.
        samples: The number of bootstrap samples.
        ns: The n of each ξ_nσ.
    """

    def estimators_of(sample: Sample) -> dict[str, float]:
        bias = bias_of(reduced, sample, explained_variance)
        values = {"R_b": bias.value}
        values |= {f"xi_{n}sigma": bias.xi(n) for n in ns}
        values |= data.estimators(sample)
        values |= {f"xi_{n}sigma_expected": quantiles.expected(n, values["R_bv"]) for n in ns}
        return values

    resampled = [estimators_of(reduced.bootstrap(generator)) for _ in range(samples)]
    estimates = {}
    for name, value in estimators_of(reduced.observed()).items():
        of_samples = np.array([values[name] for values in resampled])
        estimates[name] = Estimate(value, error=of_samples.std(ddof=1), bootstrap_mean=of_samples.mean())
    return estimates


def over_fits(shares: FloatArray, ns: Sequence[int], suffix: str) -> dict[str, Estimate]:
    """ξ_nσ as the mean over fits. Fits are independent, so its error is the standard error of that mean.

    Args:
        shares: (fits, ns). Each fit's own ξ_nσ.
        ns: The n of each column.
        suffix: The end of the estimators' names, as in `xi_1sigma_data`.
    """
    means = shares.mean(axis=0)
    errors = shares.std(axis=0, ddof=1) / np.sqrt(len(shares))
    return {f"xi_{n}sigma_{suffix}": Estimate(mean, error) for n, mean, error in zip(ns, means, errors, strict=True)}
