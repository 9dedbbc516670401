"""Which datasets are truly inconsistent: those whose level-1 data are not distributed as their fit is told.

That is read from what is drawn, and never from the card. A role can be idle, a fault can reach other datasets, and a
remedy can undo a fault or be one.
"""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.data.covariance import Covariance
from multiclosure.rows import Row

THEORY_ERROR = "theory error"
NEGLIGIBLE = 1e-6
"""A difference of fewer standard deviations than this is rounding."""


def faults_at_every_lambda(problem: Problem) -> list[Row]:
    """The table `faults`, for every λ that the problem's card fits."""
    return [row for lam in scenarios.lambdas(problem.card) for row in faults(problem, lam)]


def faults(problem: Problem, lam: float) -> list[Row]:
    """The rows of `faults` at this λ. Out-of-sample data are given to no fit, so only a theory error counts there."""
    told = problem.told(lam)
    drawn = problem.distribution(lam)
    offsets = problem.by_dataset(drawn.centre - problem.level0)
    with_outliers = {outliers.dataset for outliers in drawn.outliers if outliers.distances.any()}
    rows = []
    for name, role in problem.roles.items():
        sigma = problem.covariance.parts[name].total
        theory_error = problem.theory_error(name)
        found = [] if role == "out" else _faults_of_covariance(drawn.noise.select([name]), told.select([name]), sigma)
        is_present = {
            "outliers": name in with_outliers,
            "offset": (np.abs(offsets[name]) > NEGLIGIBLE * sigma).any(),
            THEORY_ERROR: theory_error > 0,
        }
        found += [fault for fault, present in is_present.items() if present]
        row = {"lambda": lam, "dataset": name, "role": role, "theory_error": theory_error}
        rows.append(row | {"inconsistent": bool(found), "fault": "; ".join(found) or None})
    return rows


def _faults_of_covariance(true: Covariance, told: Covariance, unit: FloatArray) -> list[str]:
    """How what a fit is told of one dataset differs from its true covariance. `unit` (points,) is a point's error."""
    probe = np.random.default_rng(0).standard_normal(len(unit)) / unit  # matrices that differ act differently on it
    difference = (true.metric().multiply(probe) - told.metric().multiply(probe)) / unit
    if np.abs(difference).max() < NEGLIGIBLE**2 * np.sqrt(len(unit)):
        return []
    missing_scatter = true.sigma**2 - told.sigma**2
    missing = {
        "systematics": true.total**2 - told.total**2 - missing_scatter,
        "uncorrelated uncertainty": missing_scatter,
    }
    found = []
    for part, variance in missing.items():
        for word, sign in ("understated", 1), ("overstated", -1):
            if (sign * variance > (NEGLIGIBLE * unit) ** 2).any():
                found.append(f"{word} {part}")
    return found or ["wrong correlations"]
