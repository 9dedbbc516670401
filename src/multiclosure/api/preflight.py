"""Refuse, before anything is fitted, the data that a study cannot be run on."""

from collections.abc import Sequence

from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.closure.inconsistency import scaling_masks
from multiclosure.closure.problem import read_templates
from multiclosure.data import correlations
from multiclosure.data.covariance import Covariance, is_theory
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.theory.sources import theory_of


def check_files(study: Study, notes: Notes | None = None) -> Sequence[Measurement]:
    """Read the card's files, and check all that is quick to check. Gives the measurements of its datasets.

    A sentence is added to `notes` for each column of a table that is left out.
    """
    notes = [] if notes is None else notes
    if study.fits_pdfs:  # their theory can take minutes to prepare
        problem = None
        measurements = theory_of(study).checked_measurements(notes)
        read_templates(study.datasets, measurements, notes)
    else:
        problem = study.load_problem(notes=notes)
        measurements = problem.measurements
    check_measurements(study, measurements)
    study.fitted_model.check_can_fit(problem)
    return measurements


def check_measurements(study: Study, measurements: Sequence[Measurement]) -> None:
    """Make sure that every covariance which the study uses can be inverted, and that its keys have data to act on."""
    scaled = {}
    if not study.truth.measured:
        _require_statistics_unscaled(study, measurements)
        scaled = scaling_masks(study.datasets, measurements)
    covariance = Covariance.of(measurements)
    if study.theory_covariance and not any(is_theory(label) for label in covariance.labels):
        raise StudyError(f"{study.theory_covariance} does nothing: it is zero at every point that passes the cuts.")
    covariance.require_positive_definite("as published")
    fitted = covariance.select([entry.dataset for entry in study.in_sample])
    for lam in sorted(set(scenarios.lambdas(study)) - {1.0}):
        fitted.rescaled(lam, scaled).require_positive_definite(f"at λ = {lam:g}")
    if all(len(fitted.rows[entry.dataset]) * study.frac_of(entry) < 1 for entry in study.in_sample):
        raise StudyError("With these values of frac, no dataset is sure to have a training point.")
    _require_templates_tested(study, fitted)


def _require_statistics_unscaled(study: Study, measurements: Sequence[Measurement]) -> None:
    """Statistical correlations are stored as systematics, and λ would multiply them with the others."""
    for entry, measurement in zip(study.datasets, measurements, strict=True):
        choice = entry.inconsistency
        has_chosen = choice is not None and (choice.systematics or choice.treatments == ("MULT",))
        names = {measurement.sources[position].name for position in measurement.systematics().values()}
        if entry.role == "inconsistent" and correlations.STATISTICAL_MATRIX in names and not has_chosen:
            raise StudyError(
                f"λ would multiply the statistical correlations of {entry.dataset} too. List what it is to multiply "
                "under inconsistency.systematics."
            )


def _require_templates_tested(study: Study, fitted: Covariance) -> None:
    with_template = [entry.dataset for entry in study.datasets if entry.template]
    if not with_template:
        return
    from multiclosure.flagging.methods.likelihood import tested_groups  # slow to import

    tested = set(study.with_abc).union(*tested_groups(study, fitted).values())
    if idle := [name for name in with_template if name not in tested]:
        raise StudyError(f"'template' of {idle[0]} does nothing here: flagging.datasets leaves that dataset untested.")
