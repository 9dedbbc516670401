"""Prepare a study's inputs, and refuse those that cannot be fitted."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from multiclosure import files
from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.model import Prior
from multiclosure.card.study import Study
from multiclosure.data import catalogue, correlations, own_tables, sheets
from multiclosure.data.commondata import load_dataset
from multiclosure.data.covariance import Covariance, is_theory
from multiclosure.data.inconsistency import scaled_entries
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError, nearest
from multiclosure.fit import functions
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.linear import Gaussian
from multiclosure.jobs import linear, replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.resolve import NOT_HERE, fitted_entries, input_files, resolve, study_of
from multiclosure.plan import Arm
from multiclosure.progress import track
from multiclosure.storage.layout import Layout
from multiclosure.theory import grid, pdfs, sources
from multiclosure.theory import own_tables as own_theory


def load_data(study: Study, entries: Sequence[DatasetInput], notes: Notes) -> list[Measurement]:
    """The datasets of a study of PDFs, with any theory covariance."""
    data = [load_dataset(entry, sources.conditions(study)) for entry in track(entries, "Reading the datasets")]
    _require_few_points(sum(len(each.index) for each in data))
    return _with_theory_errors(study, data, notes)


def _require_few_points(count: int) -> None:
    if count > own_tables.MAX_POINTS:
        raise StudyError(f"The datasets have {count:,} points in all, and the limit is {own_tables.MAX_POINTS:,}.")


def _with_theory_errors(
    study: Study, data: list[Measurement], notes: Notes, tables: Sequence[correlations.Described] = ()
) -> list[Measurement]:
    """`tables` are those that have been read already. The covariance may cover the card's other datasets too."""
    already_read = {each.entry.dataset: each for each in tables}

    def count_rows(entry: DatasetInput) -> int:
        if entry.data:
            return (already_read.get(entry.dataset) or correlations.read(entry, notes)).measurement.n_rows
        return int(catalogue.metadata(entry)["ndata"])

    if study.theory_covariance is None:
        return data
    counts = {entry.dataset: count_rows(entry) for entry in study.datasets}
    return own_tables.with_theory_errors(data, Path(study.theory_covariance), counts, notes)


def check_data(layout: Layout, notes: Notes | None = None) -> list[Measurement]:
    """Read the card's files, and make sure that every covariance it uses can be inverted.

    A sentence is added to `notes` for each column of a table that is left out.
    """
    study = study_of(layout)
    notes = [] if notes is None else notes
    tables = assemble(study, study.datasets, notes) if study.has_tables else None
    data = list(tables.data) if tables else load_data(study, study.datasets, notes)
    if not study.truth.measured:
        _require_statistics_unscaled(study.datasets, data)
    covariance, scaled = Covariance.of(data), {} if study.truth.measured else scaled_entries(study.datasets, data)
    if study.theory_covariance and not any(map(is_theory, covariance.labels)):
        raise StudyError(f"{study.theory_covariance} does nothing: it is zero at every point that passes the cuts.")
    covariance.require_positive_definite("as published")
    fitted = covariance.select([entry.dataset for entry in study.in_sample])
    for lam in sorted({arm.lam for arm in layout.arms} - {1.0}):
        fitted.rescaled(lam, scaled).require_positive_definite(f"at λ = {lam:g}")
    if all(len(fitted.rows[entry.dataset]) * (entry.frac or 1) < 1 for entry in study.in_sample):
        raise StudyError("With these values of frac, no dataset is sure to have a training point.")
    _templates(study.datasets, data, notes)
    _require_templates_tested(study, fitted)
    shape: tuple[int, ...] = len(grid.FLAVOURS), grid.NODES
    if tables:
        inputs = tables.fitted()
        shape = (len(inputs.parameters),)
        if study.model.kind == "linear":
            linear.solver(
                inputs, inputs.linearise(inputs.truth)[1], Metric(inputs.given_covariance(Arm(1.0)).submatrices())
            )
    elif layout.spec["truth"] != NOT_HERE:
        pdfs.load_truth(study.truth)
    if layout.spec["theory"] not in ("builtin", NOT_HERE) and not study.has_tables:
        for entry in track([*study.datasets, *sources.constraint_entries(study)], "Reading the FK tables"):
            sources.load(study, [entry])
    if study.model.module:
        from multiclosure.fit import custom

        x = np.zeros(0) if study.has_tables else grid.X
        custom.check(replicas.settings_of(layout.spec["model"]), x, shape, study.model.module.rpartition(":")[0])
    return data


def _require_statistics_unscaled(entries: Sequence[DatasetInput], data: Sequence[Measurement]) -> None:
    """Statistical correlations are stored as systematics, and λ would multiply them with the others."""
    for entry, dataset in zip(entries, data, strict=True):
        has_chosen = entry.inconsistency and (
            entry.inconsistency.systematics or entry.inconsistency.treatments == ("MULT",)
        )
        names = {dataset.sources[position].name for position in dataset.systematics().values()}
        if entry.role == "inconsistent" and correlations.STATISTICAL_MATRIX in names and not has_chosen:
            raise StudyError(
                f"λ would multiply the statistical correlations of {entry.dataset} too. List what it is to multiply "
                "under inconsistency.systematics."
            )


def assemble(study: Study, entries: Sequence[DatasetInput], notes: Notes | None = None) -> Inputs:
    """The inputs for these datasets. A sentence is added to `notes` for each column of a table that is left out."""
    notes = [] if notes is None else notes
    names: list[str] = []
    if study.has_tables:
        tables = [correlations.read(entry, notes) for entry in track(entries, "Reading the datasets")]
        _require_few_points(sum(len(each.measurement.index) for each in tables))
        names, truth = own_theory.parameters(study, notes)
        theory = {each.entry.dataset: own_theory.load(each, names, notes) for each in tables}
        other = {
            each.entry.dataset: own_theory.load(each, names, notes, true=True)
            for each in tables
            if each.entry.true_forward
        }
    else:
        data = load_data(study, entries, notes)
        theory = sources.load(study, [*entries, *sources.constraint_entries(study)])
        truth = pdfs.load_truth(study.truth)
        other = sources.load(true, list(entries)) if (true := sources.of_truth(study)) else {}
    true_values = {
        entry.dataset: (1 + entry.shift) * (theory | other)[entry.dataset].predict(truth)
        for entry in entries
        if entry.shift or entry.dataset in other
    }
    if study.has_tables:  # only now are the true values known, of which a per-cent uncertainty is a share
        t0 = {name: each.predict(truth) for name, each in theory.items()} | true_values
        data = [correlations.dataset(each, None if study.truth.measured else t0[each.entry.dataset]) for each in tables]
        data = _with_theory_errors(study, data, notes, tables)
    positivity, integrability = ([theory[name] for name in each] for each in catalogue.constraints(study))
    observables, prior = [theory[entry.dataset] for entry in entries], _prior(study, names, notes)
    templates, measured = _templates(entries, data, notes), study.truth.measured
    return Inputs(
        entries, data, observables, positivity, integrability, truth, names, true_values, templates, prior, measured
    )


def _templates(entries: Sequence[DatasetInput], data: Sequence[Measurement], notes: Notes) -> dict[str, FloatArray]:
    declared = ((entry.template, each) for entry, each in zip(entries, data, strict=True))
    return {each.name: own_tables.read_template(Path(path), each.index, notes) for path, each in declared if path}


def _require_templates_tested(study: Study, covariance: Covariance) -> None:
    """With no `flagging`, `multiclosure likelihood` tests every dataset, and so does a diagnosis."""
    flagging = study.flagging
    if flagging is None or study.truth.measured:
        return
    tested = set(study.refitted)
    if flagging.groups is None:
        groups = [members for members in covariance.experimental_groups() if not tested.isdisjoint(members)]
    else:
        groups = list(map(list, flagging.groups.values()))
    tested.update(*groups, (flagging.abc and flagging.abc.datasets) or ())
    if idle := [entry.dataset for entry in study.datasets if entry.template and entry.dataset not in tested]:
        raise StudyError(f"'template' of {idle[0]} does nothing here: flagging.datasets leaves that dataset untested.")


def pdf_prior(chosen: Prior) -> Gaussian:
    """It takes its envelope from the built-in truth, whatever the study's is."""
    centre = pdfs.builtin_truth()
    return functions.pdf_prior(grid.X, grid.QUADRATURE, centre, chosen.kernel, chosen.length, chosen.amplitude)


def _prior(study: Study, names: list[str], notes: Notes) -> Gaussian:
    chosen = study.model.prior
    if chosen and not study.has_tables:
        return pdf_prior(chosen)
    keys = list(map(sheets.key, names))
    for name in study.model.parameters or ():
        if sheets.key(name) not in keys:
            raise StudyError(f"model.parameters: the tables have no parameter '{name}'. {nearest(name, names)}")
    free = np.isin(keys, list(map(sheets.key, study.model.parameters or names)))
    if not (chosen and chosen.file):
        return Gaussian(np.zeros(len(names)), np.eye(len(names))[:, free], flat=True)
    mean, sigma = own_tables.read_parameters(Path(chosen.file), ["mean", "sigma"], notes, names)[1]
    for k in np.flatnonzero(sigma <= 0):
        raise StudyError(f"{chosen.file}: the sigma of '{names[k]}' must be above zero.")
    return Gaussian(mean * free, np.diag(sigma)[:, free])


def prepare_fit_inputs(layout: Layout) -> None:
    """Write the inputs of the fits. They may hold only what the key covers: later cards with that key reuse them."""
    study = study_of(layout)
    with _as_planned(layout, study, "key"):
        inputs = assemble(study, fitted_entries(study))
    prior = inputs.prior if study.model.kind == "linear" else None
    replace(inputs, templates={}, prior=prior).write(layout.fits / "inputs.parquet", layout.key)


def prepare_analysis_inputs(layout: Layout) -> None:
    study = study_of(layout)
    with _as_planned(layout, study, "view_hash"):
        inputs = assemble(study, study.datasets)
    inputs.write(layout.view / "inputs.parquet", layout.view_hash)


@contextlib.contextmanager
def _as_planned(layout: Layout, study: Study, which_hash: Literal["key", "view_hash"]) -> Iterator[None]:
    """What is stored under a hash is never checked again, so it must come from the very files that gave the hash."""
    before = files.states(input_files(study))
    if getattr(resolve(study, layout.root.parent), which_hash) != getattr(layout, which_hash):
        raise StudyError("A file of the data, the theory or the truth changed during the run. Run the study again.")
    yield
    files.require_unchanged(before)
