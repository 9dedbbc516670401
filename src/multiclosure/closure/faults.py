"""Which datasets are truly inconsistent: those whose level-1 data are not distributed as their fit is told.

That is read from what is drawn, and never from the card. A role can be idle, and a fault can reach other datasets.
"""

import numpy as np

from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.rows import Row

UNDERSTATED = "understated systematics"
OVERSTATED = "overstated systematics"
THEORY_ERROR = "theory error"
NEGLIGIBLE = 1e-6
"""A theory error of fewer standard deviations than this is rounding."""


def faults_at_every_lambda(problem: Problem) -> list[Row]:
    """The table `faults`, for every λ that the problem's card fits."""
    return [row for lam in scenarios.lambdas(problem.card) for row in faults(problem, lam)]


def faults(problem: Problem, lam: float) -> list[Row]:
    """The rows of `faults` at this λ. Out-of-sample data are given to no fit, so only a theory error counts there."""
    given = problem.rescaled(lam)
    rows = []
    for name, role in problem.roles.items():
        true_part = problem.true_covariance.parts[name]
        excess = np.abs(given.parts[name].systematics) - np.abs(true_part.systematics)
        sigma = np.hypot(true_part.sigma, np.linalg.norm(problem.covariance.parts[name].systematics, axis=1))
        predictions = problem.observable(name).predict(problem.truth)
        theory_error = np.sqrt(np.mean(((problem.t0[name] - predictions) / sigma) ** 2))
        is_present = {
            UNDERSTATED: role != "out" and (excess < 0).any(),
            OVERSTATED: role != "out" and (excess > 0).any(),
            THEORY_ERROR: theory_error > NEGLIGIBLE,
        }
        found = [fault for fault, present in is_present.items() if present]
        row = {"lambda": lam, "dataset": name, "role": role, "theory_error": theory_error}
        rows.append(row | {"inconsistent": bool(found), "fault": "; ".join(found) or None})
    return rows
