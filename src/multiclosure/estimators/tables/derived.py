"""What follows from each fit besides its predictions: the strong coupling, and PDFs and luminosities at LHC scales."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.models.ensemble import Ensemble
from multiclosure.rows import Row, columns_to_rows
from multiclosure.theory import grid
from multiclosure.theory.sources import theory_of

if TYPE_CHECKING:
    from multiclosure.theory.evolution.luminosities import Evolver

TABLES = ("measurements", "luminosities")


class Luminosities:
    """The luminosities of some fits, and of the truth. An *entry* is one channel at one mass.

    Attributes:
        columns: The `channel` and the `mass` (entries,).
        of_fits: For each fit, (replicas, entries).
        truth: (entries,). The true PDF is evolved with the order and the coupling of the true values.
    """

    def __init__(self, problem: Problem, ensembles: Sequence[Ensemble]) -> None:
        from multiclosure.theory.evolution.luminosities import CHANNELS, usual_masses  # slow to import

        self._sqrt_s = problem.card.report.sqrt_s
        self._masses = usual_masses(self._sqrt_s)
        self._theory = problem.pdf_theory
        self.columns = {"channel": np.repeat(CHANNELS, len(self._masses)), "mass": np.tile(self._masses, len(CHANNELS))}
        self.of_fits = [self._of(ensemble.evolver(), ensemble.pdfs()) for ensemble in ensembles]
        (self.truth,) = self._of((self._theory.truth_theory or self._theory).evolver(), problem.truth[None])

    def of(self, pdfs: FloatArray) -> FloatArray:
        """The luminosities (PDFs, entries) of any PDFs (PDFs, flavours, nodes), with the fit's evolution."""
        return self._of(self._theory.evolver(), pdfs)

    def _of(self, evolver: Evolver, pdfs: FloatArray) -> FloatArray:
        return evolver.luminosities(pdfs, self._masses, self._sqrt_s).reshape(len(pdfs), -1)


def luminosities_of(problem: Problem, ensembles: Sequence[Ensemble]) -> Luminosities | None:
    """There are none of parameters, or of a theory whose evolution cannot be repeated."""
    return Luminosities(problem, ensembles) if theory_of(problem.card).evolves() else None


def derived_tables(
    problem: Problem, ensembles: Sequence[Ensemble], luminosities: Luminosities | None
) -> dict[str, list[Row]]:
    """The rows that these fits add to the `TABLES`."""
    tables: dict[str, list[Row]] = {name: [] for name in TABLES}
    for position, ensemble in enumerate(ensembles):
        about = {"lambda": ensemble.universe.scenario.lam, "fit": ensemble.universe.fit}
        if problem.derivatives:
            value, error = ensemble.alpha_s()
            truth = None if problem.measured else problem.alpha_s[1]
            tables["measurements"].append(
                about | {"parameter": "alpha_s", "value": value, "error": error, "truth": truth}
            )
        if luminosities:
            band = _band(problem, luminosities.of_fits[position], luminosities.truth)
            tables["luminosities"] += columns_to_rows(about | luminosities.columns | band)
    return tables


def evolved(fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
    """The rows that a scenario adds to `evolved_pdfs`."""
    rows = []
    for ensemble in fitted.ensembles_of(scenario):
        about = {"lambda": scenario.lam, "fit": ensemble.universe.fit}
        rows += columns_to_rows(about | _evolved(fitted.problem, ensemble))
    return {"evolved_pdfs": rows}


def _evolved(problem: Problem, ensemble: Ensemble) -> dict[str, Any]:
    from multiclosure.theory.evolution.luminosities import PARTONS

    q = problem.card.report.Q
    theory = problem.pdf_theory
    truth = (theory.truth_theory or theory).evolver().partons(problem.truth[None], q)
    replicas = ensemble.evolver().partons(ensemble.pdfs(), q)
    where = {"Q": q, "flavour": np.repeat(PARTONS, grid.NODES), "x": np.tile(grid.X, len(PARTONS))}
    return where | _band(problem, replicas.reshape(len(replicas), -1), truth.ravel())


def _band(problem: Problem, replicas: FloatArray, truth: FloatArray) -> dict[str, Any]:
    return {
        "truth": np.nan if problem.measured else truth,
        "mean": replicas.mean(axis=0),
        "std": replicas.std(axis=0, ddof=1),
        "n_replicas": len(replicas),
    }
