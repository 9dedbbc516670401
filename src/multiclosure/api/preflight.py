"""Refuse, before anything is fitted, the data that a study cannot be run on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from multiclosure.arrays import FloatArray
from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.closure.columns import Columns, read_columns, read_templates
from multiclosure.closure.inconsistency import Faults
from multiclosure.closure.problem import Problem
from multiclosure.closure.remedies import Remedies
from multiclosure.data import correlations
from multiclosure.data.covariance import Covariance, is_theory
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.theory.sources import theory_of


class Checked(NamedTuple):
    """The `measurements` of a card's datasets, and the number of its `parameters`, which is 0 for PDFs."""

    measurements: Sequence[Measurement]
    parameters: int


def check_files(study: Study, notes: Notes | None = None) -> Checked:
    """Read the card's files, and check all that is quick to check.

    A sentence is added to `notes` for each column of a table that is left out.
    """
    notes = [] if notes is None else notes
    if not study.fits_pdfs:
        problem = study.load_problem(notes=notes)
        check_problem(study, problem)
        return Checked(problem.measurements, len(problem.parameters))
    # The theory of PDFs can take minutes to prepare, so the measured values stand for its predictions.
    measurements = theory_of(study).checked_measurements(notes)
    read_templates(study.datasets, measurements, notes)
    columns = read_columns(study.datasets, measurements, notes, of_pdfs=True)
    _check_uncertainties(study, measurements, columns, {data.name: data.values for data in measurements})
    study.fitted_model.check_can_fit(None)
    return Checked(measurements, 0)


def check_problem(study: Study, problem: Problem) -> None:
    """The same checks, for a problem that is loaded."""
    _check_uncertainties(study, problem.measurements, problem.columns, problem.anchored(None).t0)
    study.fitted_model.check_can_fit(problem)


def _check_uncertainties(
    study: Study, measurements: Sequence[Measurement], columns: Columns, t0: Mapping[str, FloatArray]
) -> None:
    """Make sure that every covariance which the study uses can be inverted, and that its keys have data to act on."""
    if not study.truth.measured:
        _require_statistics_unscaled(study, measurements)
    faults = Faults.of(study, study.datasets, measurements, columns)
    remedies = Remedies(study.datasets, measurements, columns)
    published = Covariance.of(measurements)
    if study.theory_covariance_file and not any(is_theory(label) for label in published.labels):
        raise StudyError(
            f"{study.theory_covariance_file} does nothing: it is zero at every point that passes the cuts."
        )
    published.require_positive_definite("as published")
    has_remedy = any(entry.remedy for entry in study.datasets)
    fitted = [entry.dataset for entry in study.in_sample]
    for lam in sorted(scenarios.lambdas(study)):
        faults.level1(t0, published, lam)  # only to refuse a fault that cannot be drawn
        given = remedies.applied(faults.told(published, lam), t0).select(fitted)
        if lam != 1 or has_remedy:
            given.require_positive_definite(f"at λ = {lam:g}" if lam != 1 else "after its remedy")
    if all(len(published.rows[entry.dataset]) * study.frac_of(entry) < 1 for entry in study.in_sample):
        raise StudyError("With these values of frac, no dataset is sure to have a training point.")


def _require_statistics_unscaled(study: Study, measurements: Sequence[Measurement]) -> None:
    """Statistical correlations are stored as systematics, and λ would multiply them with the others."""
    for entry, measurement in zip(study.datasets, measurements, strict=True):
        fault = entry.fault
        if fault is None or fault.kind not in ("systematics", "correlation"):
            continue
        has_chosen = fault.systematics or fault.treatments == ("MULT",)
        names = {measurement.sources[position].name for position in measurement.systematics().values()}
        if correlations.STATISTICAL_MATRIX in names and not has_chosen:
            raise StudyError(
                f"λ would multiply the statistical correlations of {entry.dataset} too. List what it is to multiply "
                "under inconsistency.systematics."
            )
