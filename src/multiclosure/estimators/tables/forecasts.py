"""What a linear model expects of a study, in closed form."""

import numpy as np

from multiclosure.card.values import TOTALS
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.estimators.forecast import Linear, forecast
from multiclosure.fit.chi2 import Metric
from multiclosure.models import linear
from multiclosure.rows import Row


def forecast_rows(problem: Problem) -> list[Row]:
    """The rows of `forecast`, for the λ and the number of replicas of the problem's card.

    The model is expanded about the truth, and trains on every point.
    """
    card = problem.card
    predictions, jacobian = problem.linearise(problem.truth)
    true_values = problem.level0 - predictions + jacobian @ problem.truth.ravel()
    fitted = problem.rows_of(problem.fitted_names)
    noise = problem.noise.select(problem.fitted_names).submatrices()
    metrics = {group: Metric(problem.covariance.select(names).submatrices()) for group, names in problem.groups.items()}
    rows = []
    for lam in card.lambdas:
        given = Metric(problem.given_covariance(Scenario(lam)).submatrices())
        solver = linear.solver(problem, jacobian[fitted], given)
        # In units of the posterior, the central value's error comes from the data, the prior's mean, and the replicas.
        gain = given.weigh(jacobian[fitted] @ solver.root)
        errors = sum(gain[points].T @ matrix @ gain[points] for points, matrix in noise)
        errors += np.diag(problem.prior_is_drawn / solver.precision + 1 / card.replicas)
        centre = solver.solve(true_values[fitted], problem.prior_centre())
        basis = jacobian @ solver.root
        offset = jacobian @ centre - true_values
        for group, names in problem.groups.items():
            points = problem.rows_of(names)
            white = Linear(metrics[group].whiten(basis[points]), metrics[group].whiten(offset[points]), errors)
            if not white.basis.any():  # the model does not move these points
                continue
            expected = forecast(
                Linear(basis[points], offset[points], errors),
                white,
                card.estimators.explained_variance,
                standardise=group in TOTALS,
            )
            about = {"lambda": lam, "group": group, "role": problem.roles.get(group, "total"), "n_points": len(points)}
            rows += [about | {"estimator": name, "value": value} for name, value in expected.items()]
    return rows
