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
    """The plain estimate with its bootstrap spread. The bootstrap's own mean is biased upwards for R_b."""

    value: float
    error: float
    bootstrap_mean: float | None = None


def estimate(
    ensemble: ReducedFits,
    data: DataSpace,
    generator: np.random.Generator,
    *,
    explained_variance: float,
    samples: int,
    ns: Sequence[int] = (1,),
) -> dict[str, Estimate]:
    """The estimators by name, each with the spread of `samples` bootstrap samples."""

    def estimators(sample: Sample) -> dict[str, float]:
        bias = bias_of(ensemble, sample, explained_variance)
        found = {"R_b": bias.value} | {f"xi_{n}sigma": bias.xi(n) for n in ns} | data.estimators(sample)
        return found | {f"xi_{n}sigma_expected": quantiles.expected(n, found["R_bv"]) for n in ns}

    resampled = np.array([list(estimators(ensemble.bootstrap(generator)).values()) for _ in range(samples)])
    return {
        name: Estimate(value, column.std(ddof=1), column.mean())
        for (name, value), column in zip(estimators(ensemble.observed()).items(), resampled.T, strict=True)
    }


def over_fits(shares: FloatArray, ns: Sequence[int], suffix: str) -> dict[str, Estimate]:
    """ξ from each fit's shares (fits, ns). Fits are independent, so its error is that of their mean."""
    errors = shares.std(axis=0, ddof=1) / np.sqrt(len(shares))
    return {f"xi_{n}sigma_{suffix}": Estimate(*each) for n, *each in zip(ns, shares.mean(axis=0), errors, strict=True)}
