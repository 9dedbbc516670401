"""The linear model, whose replicas are solved and not trained: Sect. 3.2 of arXiv:2111.05787."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.card.card import Card
from multiclosure.card.relevance import Idle
from multiclosure.card.values import SomeNames
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import Universe
from multiclosure.data.metric import Metric
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.fit.chi2 import along_eigenvectors
from multiclosure.fit.linear import Gaussian, Solver, UnderdeterminedError
from multiclosure.fit.replica import Replica, training_sum
from multiclosure.models import priors
from multiclosure.models.model import NOT_TRAINED, Cost, OnProgress, SplittingModel

NO_SPREAD = "below level 2 the replicas of this fit are all the same, and have no uncertainty"


class Linear(SplittingModel):
    """The exact posterior of a linear problem. Ratios and hadronic data are expanded about each fit's own solution.

    In Python, `prior` may also be a `multiclosure.fit.linear.Gaussian` of the problem's parameters.
    """

    kind: Literal["linear"] = "linear"
    parameters: SomeNames | None = None
    """With `theory: tables`, the parameters that are fitted, if not all. The others are zero."""

    is_fitted_with_prior: ClassVar[bool] = True

    def fit_together(
        self, universes: Sequence[Universe], replicas: range, device: str, on_progress: OnProgress
    ) -> list[Replica]:
        problem = universes[0].problem
        metric = universes[0].covariance.metric()
        if problem.card.splits_diagonally:
            metric = along_eigenvectors(metric)
        is_linear = all(
            observable.denominator is None and not observable.is_hadronic for observable in problem.observables
        )
        about_truth = _Expansion.about(problem.truth, problem, metric)
        fitted: list[Replica] = []
        for universe in universes:
            expansion = about_truth
            if not is_linear:  # the replicas take the second of two Gauss-Newton steps
                first_step = about_truth.solver.solve(universe.data - about_truth.offset, universe.prior_mean())
                expansion = _Expansion.about(first_step, problem, metric)
            fitted += _solve(universe, replicas, expansion, metric)
            on_progress(len(fitted))
        return fitted

    def prior_of(self, problem: Problem, notes: Notes) -> Gaussian:
        return priors.gaussian(self.prior, problem, self.parameters, notes)

    def check_card(self, card: Card, *, fits_pdfs: bool) -> None:
        if card.level < 2 or card.components:
            raise ValueError(NO_SPREAD)

    def idle_keys(self) -> list[Idle]:
        return [Idle(NOT_TRAINED, "a linear model is solved exactly on the CPU, with no penalties and no vetoes")]

    def check_can_fit(self, problem: Problem | None) -> None:
        """With a flat prior, the data must determine every parameter."""
        if problem is not None:
            fitted = problem.in_sample
            _Expansion.about(fitted.truth, fitted, fitted.given_covariance(Scenario(1.0)).metric())

    def description(self) -> str:
        return f"The model is linear, with {priors.description(self.prior)}."

    def cost(self, hadronic_rows: int) -> Cost:
        return Cost(seconds=5e-4 if self.prior is None else 0.02)

    def replicas_per_job(self, device: str, *, fits_pdfs: bool) -> int:
        return 1000 if fits_pdfs else 10_000


def solver(problem: Problem, jacobian: FloatArray, metric: Metric) -> Solver:
    """The posterior under the problem's prior, for this Jacobian (points, values) and this metric of the data."""
    try:
        return Solver(jacobian, metric.whiten, problem.require_prior())
    except UnderdeterminedError as error:
        raise StudyError(
            f"The fitted data do not determine the parameter '{problem.parameters[error.parameter]}', alone or "
            "together with others, and the prior is flat. Give model.prior a file, leave the parameter out of "
            "model.parameters, or train on more points."
        ) from None


@dataclass(frozen=True)
class _Expansion:
    """The predictions are `offset` plus the solver's forward map times the values."""

    solver: Solver
    offset: FloatArray

    @classmethod
    def about(cls, values: FloatArray, problem: Problem, metric: Metric) -> _Expansion:
        predictions, jacobian = problem.linearise(values)
        return cls(solver(problem, jacobian, metric), predictions - jacobian @ values.ravel())


def _solve(universe: Universe, replicas: range, expansion: _Expansion, metric: Metric) -> list[Replica]:
    """Each replica has its own data, and its own draw of the prior's mean."""
    problem = universe.problem
    drawn = [universe.replica_data(replica) for replica in replicas]
    data = np.array([values for values, _ in drawn])
    masks = np.array([training for _, training in drawn])
    means = universe.prior_mean() + np.array([universe.prior_noise(replica) for replica in replicas])
    targets = data - expansion.offset

    has_validation = not masks.all()
    if has_validation:
        of_training = [metric.restricted(mask) for mask in masks]
        solvers = (solver(problem, expansion.solver.forward, training) for training in of_training)
        solutions = np.array(
            [one.solve(target, mean) for one, target, mean in zip(solvers, targets, means, strict=True)]
        )
    else:
        solutions = expansion.solver.solve(targets, means)

    predictions = problem.predict(solutions[:, None])
    against_level1 = metric.chi2_per_point((predictions - universe.data).T)
    against_level2 = metric.chi2_per_point((predictions - data).T)
    fitted = []
    for k, mask in enumerate(masks):
        training, validation = against_level2[k], None
        if has_validation:
            residuals = predictions[k] - data[k]
            training = _per_point(of_training[k], residuals, mask)
            validation = _per_point(metric.restricted(~mask), residuals, ~mask)
        fitted.append(
            Replica(
                solutions[k],
                chi2_level1=against_level1[k],
                chi2_training=training,
                chi2_validation=validation,
                training_sum=training_sum(data[k], mask),
            )
        )
    return fitted


def _per_point(metric: Metric, residuals: FloatArray, kept: BoolArray) -> float:
    return (metric.whiten(residuals) ** 2).sum() / max(int(kept.sum()), 1)
