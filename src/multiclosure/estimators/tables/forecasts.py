"""What a linear model expects of a study, in closed form."""

import numpy as np

from multiclosure.card.values import TOTALS
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.estimators.forecast import LinearErrors, forecast
from multiclosure.models import linear
from multiclosure.progress import track
from multiclosure.rows import Row


def forecast_rows(problem: Problem) -> list[Row]:
    """The rows of `forecast`, for the λ and the number of replicas of the problem's card.

    The model is expanded about the truth, and trains on every point.
    """
    card = problem.card
    predictions, jacobian = problem.linearise(problem.truth)
    # What the expanded model would have to give for the truth, for it to have no theory error.
    targets = problem.level0 - predictions + jacobian @ problem.truth.ravel()
    judged_theory_error = problem.targets - np.concatenate(list(problem.without_theory_error.values()))
    judged = judged_theory_error + jacobian @ problem.truth.ravel()
    fitted = problem.rows_of(problem.fitted_names)
    metrics = {group: problem.covariance.select(names).metric() for group, names in problem.groups.items()}
    rows = []
    for lam in track(card.lambdas, "Values of λ forecast"):
        drawn = problem.distribution(lam)
        noise = drawn.covariance.select(problem.fitted_names).metric()
        given = problem.given_covariance(Scenario(lam)).metric()
        solver = linear.solver(problem, jacobian[fitted], given)
        # In units of the posterior's root, the central value's error has a covariance (directions, directions) of
        # three terms: from the data's true noise, from the prior's mean if that is drawn, and from averaging replicas.
        gain = given.weigh(jacobian[fitted] @ solver.root)
        from_data = gain.T @ noise.multiply(gain)
        from_prior = 1 / solver.precision if problem.prior_is_drawn else np.zeros_like(solver.precision)
        from_replicas = 1 / card.replicas
        errors = from_data + np.diag(from_prior + from_replicas)
        centre = solver.solve((targets + (drawn.centre - problem.level0))[fitted], problem.prior_centre())
        basis = jacobian @ solver.root
        offset = jacobian @ centre - judged
        for group, names in problem.groups.items():
            points = problem.rows_of(names)
            white = LinearErrors(metrics[group].whiten(basis[points]), metrics[group].whiten(offset[points]), errors)
            if not white.basis.any():  # the model does not move these points
                continue
            expected = forecast(
                LinearErrors(basis[points], offset[points], errors),
                white,
                card.estimators.explained_variance,
                standardise=group in TOTALS,
            )
            about = {"lambda": lam, "group": group, "role": problem.roles.get(group, "total"), "n_points": len(points)}
            rows += [about | {"estimator": name, "value": value} for name, value in expected.items()]
    return rows
