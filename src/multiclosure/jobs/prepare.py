"""Prepare a study's inputs, and refuse those that cannot be fitted."""

from collections.abc import Sequence

from multiclosure.data import catalogue
from multiclosure.data.covariance import Covariance
from multiclosure.data.datasets import Dataset, load_dataset
from multiclosure.errors import StudyError
from multiclosure.jobs.inputs import Inputs
from multiclosure.layout import Layout
from multiclosure.progress import track
from multiclosure.study import DatasetInput, Study
from multiclosure.theory import pdfs
from multiclosure.theory.builtin import tables


def check_data(layout: Layout) -> list[Dataset]:
    """Read the card's data, and make sure that every covariance it uses can be inverted."""
    study = Study.model_validate(layout.card)
    pdfs.load_truth(study.truth)
    data = [load_dataset(entry.dataset, entry.variant) for entry in track(study.datasets, "Reading the datasets")]
    covariance = Covariance.of(data)
    covariance.require_positive_definite("as published")
    fitted = covariance.select([entry.dataset for entry in study.in_sample])
    inconsistent = [entry.dataset for entry in study.in_sample if entry.role == "inconsistent"]
    for lam in sorted({arm.lam for arm in layout.arms} - {1.0}):
        fitted.rescaled(lam, inconsistent).require_positive_definite(f"at λ = {lam:g}")
    if all(
        len(each.values) * entry.frac < 1
        for each, entry in zip(data, study.datasets, strict=True)
        if entry.role != "out"
    ):
        raise StudyError("With these values of frac, no dataset has a training point.")
    return data


def assemble(study: Study, entries: Sequence[DatasetInput]) -> Inputs:
    return Inputs.assemble(entries, catalogue.constraints(study), tables.load(), pdfs.load_truth(study.truth))


def fitted_entries(layout: Layout) -> list[DatasetInput]:
    """The in-sample datasets in the order of the key, which is the order of a replica's points."""
    return [DatasetInput(**entry) for entry in layout.spec["datasets"]]


def prepare_fit_inputs(layout: Layout) -> None:
    assemble(_study(layout), fitted_entries(layout)).write(layout.fits / "inputs.parquet", layout.key)


def prepare_analysis_inputs(layout: Layout) -> None:
    study = _study(layout)
    assemble(study, study.datasets).write(layout.view / "inputs.parquet", layout.view_hash)


def _study(layout: Layout) -> Study:
    study = Study.model_validate(layout.card)
    if pdfs.truth_hash(study.truth) != layout.spec["truth"]:
        raise StudyError("The truth's file changed during the run. Run the study again.")
    return study
