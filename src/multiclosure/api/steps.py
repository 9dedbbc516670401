"""The costly steps of an analysis. Each job of a step gives a piece of some tables: their rows for one scenario."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from multiclosure.api import products
from multiclosure.card.study import Study
from multiclosure.closure import residuals, scenarios
from multiclosure.closure.faults import faults_at_every_lambda
from multiclosure.closure.scenarios import Scenario
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.tables import derived, details, estimates, forecasts, one_fit
from multiclosure.flagging.methods import FlaggingTest, tests_of
from multiclosure.flagging.methods.joint import JointTest
from multiclosure.rows import Row
from multiclosure.storage.schemas import REPAIRED

if TYPE_CHECKING:
    import pandas as pd

Piece = Mapping[str, list[Row]]
ReadPiece = Callable[["Step", Scenario, str], "pd.DataFrame"]
SECONDS_PER_RESAMPLED_REPLICA = {"pdfs": 1e-4, "parameters": 2e-6}
OVERHEAD_OF_A_FIT = 20
"""Resampling a fit costs as much as so many more replicas would."""
SAMPLES_OF_A_VERDICT = 100
"""A verdict's simulated studies cost as much as so many bootstrap samples."""


@dataclass(frozen=True, eq=False)
class Step:
    """In the workflow a step is a rule, and in memory a function that is called when its tables are first needed."""

    name: str
    tables: Sequence[str]
    jobs: Mapping[Scenario, Sequence[Scenario]]
    """The scenario of each job, with the scenarios whose fits it reads."""
    run: Callable[[FittedStudy, Scenario, ReadPiece], Piece]
    after: Sequence[tuple[Step, Scenario]] = field(default_factory=tuple)
    """The jobs of other steps whose pieces its jobs read."""
    seconds: float | None = None
    """How long a job takes on one core, or None if it is light enough for a cluster's login node."""
    resamples: int = 0
    """How many times a job resamples the fits of each group of data."""
    is_test: bool = False
    report_keys: Sequence[str] = ()
    """The keys of the card's `report` that its pieces depend on."""


def steps_of(study: Study) -> list[Step]:
    """Every step, with no jobs if the study does not need it."""
    plain = [Scenario(lam) for lam in study.lambdas]
    repaired = scenarios.repaired(study)
    estimating = _estimating(study, "estimate_lambda", plain, "")
    return [
        estimating,
        _detailing(study, estimating),
        _forecasting(study),
        replace(_for_each(study, "write_evolved", plain, "", derived.evolved, ["evolved_pdfs"]), report_keys=["Q"]),
        _against_data(study, "write_residuals", plain, ""),
        _estimating(study, "estimate_repaired", repaired, REPAIRED),
        _against_data(study, "write_repaired_residuals", repaired, REPAIRED),
        _retesting(study),
        *map(_testing, tests_of(study)),
    ]


def _needed(study: Study, tables: Sequence[str]) -> list[str]:
    present = products.tables_of(study)
    return [name for name in tables if name in present]


def _for_each(
    study: Study,
    name: str,
    of: Sequence[Scenario],
    prefix: str,
    make: Callable[[FittedStudy, Scenario], Piece],
    tables: Sequence[str],
) -> Step:
    """A step with a job for each of these scenarios. Its tables are those that `make` gives, after a `prefix`."""
    prefixed = [prefix + table for table in tables]

    def run(fitted: FittedStudy, scenario: Scenario, _: ReadPiece) -> Piece:
        return {prefix + table: rows for table, rows in make(fitted, scenario).items()}

    needed = _needed(study, prefixed)
    return Step(name, needed or prefixed, {scenario: [scenario] for scenario in of if needed}, run)


def _estimating(study: Study, name: str, of: Sequence[Scenario], prefix: str) -> Step:
    step = _for_each(
        study, name, [] if study.truth.measured else of, prefix, estimates.estimate_lambda, estimates.TABLES
    )
    samples = study.estimators.bootstrap + SAMPLES_OF_A_VERDICT
    per_replica = SECONDS_PER_RESAMPLED_REPLICA["pdfs" if study.fits_pdfs else "parameters"]
    seconds = study.fits * (study.replicas + OVERHEAD_OF_A_FIT) * samples * per_replica
    return replace(step, seconds=seconds, resamples=samples, report_keys=["sqrt_s"])


def _against_data(study: Study, name: str, of: Sequence[Scenario], prefix: str) -> Step:
    tables = residuals.TABLES + (one_fit.FITTED_VALUES if study.truth.measured else ())
    return replace(_for_each(study, name, of, prefix, one_fit.one_fit, tables), report_keys=["fit", "sqrt_s"])


def _retesting(study: Study) -> Step:
    """The repaired measured data are tested again."""
    test = JointTest(study)

    def retest(fitted: FittedStudy, scenario: Scenario) -> Piece:
        from multiclosure.flagging import diagnosis  # not above: it needs pandas

        return {"diagnosis": diagnosis.retest(test.rows(fitted.ensembles_of(scenario)), test.flagging.alpha)}

    step = _for_each(study, "test_repaired", scenarios.repaired(study), REPAIRED, retest, ["diagnosis"])
    return replace(step, seconds=test.seconds())


def _detailing(study: Study, estimating: Step) -> Step:
    """The datasets to show in detail are chosen by their estimators at the smallest λ."""
    tables = _needed(study, details.TABLES)
    reference = Scenario(scenarios.reference_lambda(study))
    worst = Scenario(min(study.lambdas))

    def run(fitted: FittedStudy, _: Scenario, read_piece: ReadPiece) -> Piece:

        import pandas as pd  # not above: planning loads this module, and must start quickly

        from multiclosure.report.choices import featured

        faults = pd.DataFrame(faults_at_every_lambda(fitted.problem))
        found = {"estimators": read_piece(estimating, worst, "estimators"), "faults": faults}
        return details.details(fitted, featured(study, found))

    jobs = {reference: [reference, *scenarios.lower_levels(study)]} if tables else {}
    return Step(
        "write_details",
        tables or details.TABLES,
        jobs,
        run,
        after=[(estimating, worst)],
        report_keys=["datasets", "sqrt_s"],
    )


def _forecasting(study: Study) -> Step:
    """One job serves every λ, and reads no fit."""
    jobs: dict[Scenario, list[Scenario]] = {Scenario(1.0): []} if _needed(study, ["forecast"]) else {}
    return Step(
        "write_forecast", ["forecast"], jobs, lambda fitted, *_: {"forecast": forecasts.forecast_rows(fitted.problem)}
    )


def _testing(test: FlaggingTest) -> Step:
    return Step(
        test.rule,
        test.tables,
        test.jobs(),
        lambda fitted, scenario, _: test.run(fitted, scenario),
        seconds=test.seconds(),
        is_test=True,
    )
