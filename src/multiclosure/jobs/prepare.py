"""Prepare a study's inputs, and refuse those that cannot be fitted."""

from collections.abc import Sequence

from multiclosure.data.covariance import Covariance
from multiclosure.data.datasets import Dataset, load_dataset
from multiclosure.data.inconsistency import scaled_entries
from multiclosure.errors import StudyError
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.resolve import NOT_HERE, fitted_entries, resolve
from multiclosure.layout import Layout
from multiclosure.progress import track
from multiclosure.study import DatasetInput, Study
from multiclosure.theory import pdfs, sources


def check_data(layout: Layout) -> list[Dataset]:
    """Read the card's data, truth and tables, and make sure that every covariance it uses can be inverted."""
    study = Study.model_validate(layout.card)
    if layout.spec["truth"] != NOT_HERE:
        pdfs.load_truth(study.truth)
    data = [load_dataset(entry, study.cuts) for entry in track(study.datasets, "Reading the datasets")]
    covariance, scaled = Covariance.of(data), scaled_entries(study.datasets, data)
    covariance.require_positive_definite("as published")
    fitted = covariance.select([entry.dataset for entry in study.in_sample])
    for lam in sorted({arm.lam for arm in layout.arms} - {1.0}):
        fitted.rescaled(lam, scaled).require_positive_definite(f"at λ = {lam:g}")
    if all(len(fitted.rows[entry.dataset]) * entry.frac < 1 for entry in study.in_sample):
        raise StudyError("With these values of frac, no dataset is sure to have a training point.")
    if layout.spec["theory"] not in ("builtin", NOT_HERE):
        for entry in track([*study.datasets, *sources.constraint_entries(study)], "Reading the FK tables"):
            sources.load(study, [entry])
    return data


def assemble(study: Study, entries: Sequence[DatasetInput]) -> Inputs:
    theory = sources.load(study, [*entries, *sources.constraint_entries(study)])
    return Inputs.assemble(study, entries, theory, pdfs.load_truth(study.truth))


def prepare_fit_inputs(layout: Layout) -> None:
    study = _study(layout)
    assemble(study, fitted_entries(study)).write(layout.fits / "inputs.parquet", layout.key)


def prepare_analysis_inputs(layout: Layout) -> None:
    study = _study(layout)
    assemble(study, study.datasets).write(layout.view / "inputs.parquet", layout.view_hash)


def _study(layout: Layout) -> Study:
    study = Study.model_validate(layout.card)
    if resolve(study, layout.root.parent).key != layout.key:
        raise StudyError("A file of the data, the theory or the truth changed during the run. Run the study again.")
    return study
