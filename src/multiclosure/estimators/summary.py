"""Every estimator of one group of points, with its statistical error."""

from dataclasses import dataclass

import numpy as np

from multiclosure.estimators.bias import bias_of
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.ensemble import Ensemble, Sample


@dataclass(frozen=True)
class Estimate:
    """The plain estimate with its bootstrap spread. The bootstrap's own mean is biased upwards for R_b."""

    value: float
    error: float
    bootstrap_mean: float | None = None


def estimate(
    ensemble: Ensemble, data: DataSpace, generator: np.random.Generator, *, explained_variance: float, samples: int
) -> dict[str, Estimate]:
    """The estimators by name, and under `…_faithful` the mean and spread of two of them for exact uncertainties.

    Few replicas raise R_b and lower ξ, so those two, and not 1 and 0.68, are what to compare with.
    """

    def of_bias(sample: Sample) -> list[float]:
        bias = bias_of(ensemble, sample, explained_variance)
        return [bias.value, bias.xi(1)]

    def of_all(sample: Sample) -> list[float]:
        return [*of_bias(sample), data.bias_variance_ratio(sample), data.delta_chi2(sample)]

    observed = ensemble.observed()
    resampled = np.array([of_all(ensemble.bootstrap(generator)) for _ in range(samples)])
    names = "R_b", "xi_1sigma", "R_bv", "delta_chi2"
    result = {
        name: Estimate(value, column.std(ddof=1), column.mean())
        for name, value, column in zip(names, of_all(observed), resampled.T, strict=True)
    }
    variances, vectors = np.linalg.eigh(observed.spread)
    root = vectors * np.sqrt(np.maximum(variances, 0))
    simulated = np.array([of_bias(ensemble.faithful(generator, root)) for _ in range(samples)])
    for name, column in zip(names, simulated.T, strict=False):
        result[f"{name}_faithful"] = Estimate(column.mean(), column.std(ddof=1))
    return result
