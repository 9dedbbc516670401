"""What a linear model expects of a study, in closed form."""

import numpy as np

from multiclosure.card.study import Study
from multiclosure.card.values import TOTALS
from multiclosure.estimators.forecast import Linear, forecast
from multiclosure.fit.chi2 import Metric
from multiclosure.jobs import linear
from multiclosure.jobs.estimates import groups
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.resolve import study_of
from multiclosure.plan import Arm
from multiclosure.rows import Row
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout


def rows(study: Study, inputs: Inputs) -> list[Row]:
    """The model is expanded about the truth. It trains on every point, and has the study's number of replicas."""
    fitted = inputs.names("in", "inconsistent")
    predictions, jacobian = inputs.linearise(inputs.truth)
    members, roles = groups(inputs), {entry.dataset: entry.role for entry in inputs.entries}
    points = {name: np.concatenate([inputs.covariance.rows[n] for n in each]) for name, each in members.items()}
    metrics = {name: Metric(inputs.covariance.select(each).submatrices()) for name, each in members.items()}
    noise, inside, found = inputs.noise.select(fitted).submatrices(), points["in_sample"], []
    values = inputs.level0 - predictions + jacobian @ inputs.truth.ravel()
    for lam in study.lambdas:
        metric = Metric(inputs.given_covariance(Arm(lam)).submatrices())
        solver = linear.solver(inputs, jacobian[inside], metric)
        # In units of the posterior, the central value's error comes from the data, the prior's mean, and the replicas.
        gain = metric.weigh(jacobian[inside] @ solver.root)
        errors = sum(gain[each].T @ matrix @ gain[each] for each, matrix in noise)
        errors += np.diag(inputs.prior_is_drawn / solver.precision + 1 / study.replicas)
        centre = solver.solve(values[inside], inputs.prior_centre())
        basis, offset = jacobian @ solver.root, jacobian @ centre - values
        for name, own in points.items():
            white = Linear(metrics[name].whiten(basis[own]), metrics[name].whiten(offset[own]), errors)
            if white.basis.any():
                expected = forecast(
                    Linear(basis[own], offset[own], errors),
                    white,
                    study.estimators.explained_variance,
                    standardise=name in TOTALS,
                )
                about = {"lambda": lam, "group": name, "role": roles.get(name, "total"), "n_points": len(own)}
                found += [about | {"estimator": key, "value": value} for key, value in expected.items()]
    return found


def write_forecast(layout: Layout) -> None:
    found = rows(study_of(layout), Inputs.read(layout.view / "inputs.parquet"))
    parquet.write(layout.piece("forecast"), found, schemas.TABLES["forecast"], made_from=layout.view_hash)
