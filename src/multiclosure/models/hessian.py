"""A Hessian fit, as MSHT and CT make them. Samples of its Gaussian stand in for replicas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.card import Card
from multiclosure.card.relevance import Idle
from multiclosure.card.values import Integer, Positive
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import WITHOUT
from multiclosure.closure.universe import Universe
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.fit.hessian.chebyshev import Chebyshev
from multiclosure.fit.hessian.parametrisation import Identity, Parametrisation
from multiclosure.fit.replica import Replica
from multiclosure.models.model import NOT_TRAINED, Cost, OnProgress
from multiclosure.models.user_module import ModuleModel
from multiclosure.theory import grid
from multiclosure.theory.members import SAMPLES, Members

if TYPE_CHECKING:
    from multiclosure.fit.hessian.module import UserModule

STARTS_OF_A_MODULE = 3


class Hessian(ModuleModel):
    """One minimum of χ² for each universe, with uncertainties from a tolerance.

    It varies a Chebyshev form of the PDFs, or a table's parameters. In Python, a module's class can be given first
    instead, as for `Custom`: `Hessian(MyModule, tolerance=3)`.
    """

    kind: Literal["hessian"] = "hessian"
    tolerance: Positive | Literal["dynamic"] = 1.0
    """T, for uncertainties from Δχ² = T². Or `dynamic`, for MSHT's rule that every dataset must stay well described."""
    chebyshev_degree: Annotated[Integer, Field(ge=0, le=20)] = 6
    """The highest degree of the Chebyshev polynomials of each flavour."""

    @field_validator("tolerance", mode="before")
    @classmethod
    def _number_or_dynamic(cls, value: object) -> object:
        if value != "dynamic" and not (isinstance(value, int | float) and 0 < value < np.inf):
            raise ValueError(f"expected a number above zero or 'dynamic', not {value!r:.80}")
        return value

    def fit_universe(self, universe: Universe, metric: Metric | None = None) -> Members:
        """The best fit to a universe, and a pair of members along each eigenvector. Each is flattened."""
        from multiclosure.fit.hessian import minimum, tolerance  # scipy's optimisers are slow to import

        problem = universe.problem
        shape = problem.truth.shape
        objective = minimum.Objective(
            self._parametrisation(problem),
            predict=lambda values: problem.predict(values.reshape(*values.shape[:-1], *shape)),
            linearise=lambda values: problem.linearise(values.reshape(shape)),
            data=universe.data,
            metric=metric or universe.covariance.metric(),
        )
        best = minimum.minimise(objective)
        if self.tolerance == "dynamic":
            share_used = tolerance.dynamic(_fitted_datasets(universe), objective.residuals(best))
        else:
            share_used = tolerance.fixed(objective.metric, objective.residuals(best), self.tolerance)
        weights = tolerance.member_weights(objective, best, minimum.eigenvectors(objective, best), share_used)
        return Members(objective.parametrisation.values(np.vstack([best, weights])), "hessian")

    def fit_together(
        self, universes: Sequence[Universe], replicas: range, device: str, on_progress: OnProgress
    ) -> list[Replica]:
        problem = universes[0].problem
        metric = universes[0].covariance.metric()
        fitted = []
        for universe in universes:
            try:
                members = self.fit_universe(universe, metric)
            except StudyError as error:
                raise StudyError(f"Fit {universe.fit} at {universe.scenario.describe()}: {error}") from None
            for number in replicas:
                sample = members.sample(universe.streams_of(number).generator(SAMPLES))
                chi2 = metric.chi2_per_point(problem.predict(sample.reshape(problem.truth.shape)) - universe.data)
                # Replica 0 carries the members, from which the fit is exported.
                stored = members.values.astype(np.float32).ravel() if number == 0 and not problem.parameters else None
                fitted.append(Replica(sample, chi2_level1=float(chi2), parameters=stored))
            on_progress(len(fitted))
        return fitted

    def members(self, replicas: Sequence[Replica], x: FloatArray) -> Members:
        on_grid = np.reshape(np.array(replicas[0].parameters, dtype=float), (-1, len(grid.FLAVOURS), grid.NODES))
        return Members(on_grid @ grid.interpolation(x).T, "hessian")

    @property
    def may_tie_parameters(self) -> bool:
        return self.module is not None

    def _parametrisation(self, problem: Problem) -> Parametrisation:
        if self.module is not None:
            return self._user_module(of_pdfs=not problem.parameters)
        if problem.parameters:
            return Identity(len(problem.parameters))
        return Chebyshev(self.chebyshev_degree, grid.X, grid.QUADRATURE)

    def _user_module(self, *, of_pdfs: bool) -> UserModule:
        from multiclosure.fit.hessian.module import UserModule

        nodes = (grid.X, grid.QUADRATURE) if of_pdfs else (np.zeros(0), np.zeros(0))
        return UserModule(self.module_maker(), range(STARTS_OF_A_MODULE), *nodes)

    def check_card(self, card: Card, *, fits_pdfs: bool) -> None:
        if card.level < 2 or card.components:
            raise ValueError("a Hessian fit has no replicas of the data, so it takes neither `level` nor `components`")
        usual_degree = type(self).model_fields["chebyshev_degree"].default
        if not fits_pdfs and self.chebyshev_degree != usual_degree:
            raise ValueError("'model.chebyshev_degree' does nothing here: it shapes PDFs. Leave it out")

    def idle_keys(self) -> list[Idle]:
        rules = [
            Idle(NOT_TRAINED, "a Hessian fit is minimised on the CPU, with no penalties and no vetoes"),
            Idle("model.frac datasets.frac model.noise", "a Hessian fit takes all points, with no noise added"),
        ]
        if self.module is None:
            return [*rules, Idle("model.options.*", "it needs model.module")]
        return [*rules, Idle("model.chebyshev_degree", "model.module takes the place of the Chebyshev form")]

    def check_can_fit(self, problem: Problem | None) -> None:
        if self.module is None:
            return
        if problem is not None and problem.parameters:
            self._check_module((len(problem.parameters),), of_pdfs=False)
        else:
            self._check_module((len(grid.FLAVOURS), grid.NODES), of_pdfs=True)

    def _check_module(self, shape: tuple[int, ...], *, of_pdfs: bool) -> None:
        import torch

        try:
            module = self._user_module(of_pdfs=of_pdfs)
            found = tuple(module.output(torch.tensor(module.starts[0])).shape)
            if found == shape:
                module.values(module.starts)
                module.jacobian(module.starts[0])
        except Exception as error:
            raise StudyError(
                f"{self.module_label} fails in double precision, with {type(error).__name__}: {error}"
            ) from None
        if found != shape:
            raise StudyError(f"{self.module_label} gives the shape {found}, and must give {shape}.")

    def description(self) -> str:
        of_module = "" if self.module is None else f" of the module {self.module_name}"
        tolerance = "a dynamic tolerance" if self.tolerance == "dynamic" else f"the tolerance T = {self.tolerance:g}"
        return f"The model is a Hessian fit{of_module}, with {tolerance}. Its replicas are samples of its Gaussian."

    def cost(self, hadronic_rows: int) -> Cost:
        """A universe takes seconds, which a hundred samples share."""
        return Cost(seconds=0.05 + 2e-4 * hadronic_rows)


def _fitted_datasets(universe: Universe) -> list[tuple[IntArray, Metric]]:
    """The rows of each dataset that the fit is to describe, and the metric of that dataset alone."""
    scenario = universe.scenario
    left_out = scenario.dataset if scenario.kind == WITHOUT else None
    covariance = universe.covariance
    return [(rows, covariance.select([name]).metric()) for name, rows in covariance.rows.items() if name != left_out]
