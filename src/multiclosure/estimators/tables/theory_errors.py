"""The size of the theory covariance at each point."""

import numpy as np

from multiclosure.closure.problem import Problem
from multiclosure.data.covariance import is_theory
from multiclosure.rows import Row, columns_to_rows


def theory_error_rows(problem: Problem) -> list[Row]:
    """The rows of `theory_errors`, for the truth or the anchor. A point that has no theory covariance has σ = 0."""
    experimental = problem.covariance.experimental()
    rows = []
    for measurement in problem.measurements:
        name = measurement.name
        part = problem.covariance.parts[name]
        x, _, q2 = measurement.kinematics.T
        of_theory = part.systematics[:, [is_theory(label) for label in part.labels]]
        columns = {
            "dataset": name,
            "index": measurement.index,
            "prediction": problem.without_theory_error[name],
            "sigma": np.linalg.norm(of_theory, axis=1),
            "x": x,
            "Q2": q2,
            "error": experimental.parts[name].total,
            "truth": np.nan if problem.measured else problem.t0[name],
        }
        rows += columns_to_rows(columns)
    return rows
