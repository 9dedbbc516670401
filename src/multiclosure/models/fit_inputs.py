"""From a problem to the plain arrays that the trainers take."""

from collections.abc import Mapping

import numpy as np

from multiclosure.arrays import BoolArray, IntArray
from multiclosure.closure.problem import Problem
from multiclosure.data.covariance import Covariance
from multiclosure.fit import schedule
from multiclosure.fit.inputs import Constraint, FitInputs, Hadronic
from multiclosure.fit.loss import support
from multiclosure.theory import grid
from multiclosure.theory.forward import Observable


def fit_inputs(
    problem: Problem, covariance: Covariance, positivity_end: Mapping[str, float] | None = None
) -> FitInputs:
    """The trainers' view of a problem whose datasets are all fitted. It holds nothing of the truth but t0.

    Args:
        problem: The fitted datasets and the constraints.
        covariance: The covariance that the fit is given.
        positivity_end: By positivity set, the last multiplier, where it is not NNPDF4.0's.
    """
    n_values = problem.truth.size
    nothing = np.empty((0, n_values))
    not_compressed = uncompressed(problem, covariance)

    numerators = np.zeros((covariance.n_points, n_values))
    ratio_rows: list[int] = []
    denominators = [nothing]
    hadronic = []
    for observable in problem.observables:
        rows = covariance.rows[observable.name]
        if observable.name in not_compressed:
            hadronic.append(Hadronic(rows, observable))
            continue
        numerators[rows] = observable.numerator[0]
        if observable.denominator is not None:
            ratio_rows += rows.tolist()
            denominators.append(np.broadcast_to(observable.denominator[0], observable.numerator[0].shape))

    positivity = []
    for observable in problem.positivity:
        end = (positivity_end or {}).get(observable.name, usual_end(observable.name))
        positivity.append(Constraint(observable.on_grid(observable.numerator), end))
    return FitInputs(
        x=np.zeros(0) if problem.parameters else grid.X,
        quadrature=np.zeros(0) if problem.parameters else grid.QUADRATURE,
        tables=numerators,
        ratios=np.array(ratio_rows, dtype=int),
        denominators=np.vstack(denominators),
        covariance=covariance.metric(),
        positivity=positivity,
        integrability=np.vstack([nothing, *(observable.numerator[0] for observable in problem.integrability)]),
        hadronic=hadronic,
        splits_diagonally=problem.card.splits_diagonally,
        node_uses=np.zeros(0, int) if problem.parameters else _node_uses(problem),
    )


def uncompressed(problem: Problem, covariance: Covariance) -> set[str]:
    """The hadronic datasets, and the DIS ratios that this covariance ties to any of them."""
    hadronic = {observable.name for observable in problem.observables if observable.is_hadronic}
    ratios = {observable.name for observable in problem.observables if observable.denominator is not None}
    tied = {name for group in covariance.groups() if hadronic.intersection(group) for name in group}
    return hadronic | (ratios & tied)


def used_nodes(observable: Observable) -> BoolArray:
    """Say which nodes (nodes,) a set's predictions depend on, beyond rounding errors."""
    rows = observable.basis
    if rows is None:
        rows = np.vstack([part.reshape(-1, observable.n_columns) for part in observable.parts])
    return np.asarray(support(rows).reshape(-1, grid.NODES).any(axis=0))


def _node_uses(problem: Problem) -> IntArray:
    sets = (*problem.observables, *problem.positivity, *problem.integrability)
    return np.sum([used_nodes(observable) for observable in sets], axis=0)


def usual_end(positivity_set: str) -> float:
    """NNPDF4.0's last multiplier of this set."""
    return schedule.DRELL_YAN_END if "_DY" in positivity_set else schedule.POSITIVITY_END
