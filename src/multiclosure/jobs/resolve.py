"""From a validated card to its place in the results: what goes into the fits' key and the view's hash."""

import copy
import importlib.util
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from multiclosure import hashing, plan, products, provenance
from multiclosure.card.data import DatasetInput
from multiclosure.card.model import Prior
from multiclosure.card.study import Study, with_paths
from multiclosure.card.tables import DATA_FILES, FORWARD_FILES
from multiclosure.data import catalogue
from multiclosure.data.commondata import own_hashes
from multiclosure.errors import StudyError
from multiclosure.jobs import devices, own_modules
from multiclosure.storage.layout import Layout
from multiclosure.theory import locations, pdfs, sources

MAX_JOBS = 100_000
NOT_HERE = "not downloaded"
FILES = {"cfac", "folder", "uncertainties", "template", *DATA_FILES, *FORWARD_FILES}
"""A dataset's keys that count through the content of files, wherever those lie."""


def check_usable(study: Study) -> None:
    """Refuse the datasets, constraints and theories that no study can use, before anything is downloaded."""
    catalogue.check_names(study)
    for entry in study.datasets:
        if catalogue.is_constraint(entry.dataset):
            raise StudyError(f"{entry.dataset} is not a measurement. List it under positivity or integrability.")
    for theory in study.theory, study.truth.theory or "builtin":
        locations.require_usable(theory)


def download(study: Study) -> None:
    """Fetch the theory and the sets that are not on this machine yet."""
    check_usable(study)
    for theory in {study.theory, study.truth.theory or "builtin"} - {"builtin", "tables"}:
        locations.theory_folder(theory, download=True)
    for name in _set_names(study):
        locations.set_folder(name, download=True)


def resolve(study: Study, results: Path, where: devices.Where = "here", *, planning_only: bool = False) -> Layout:
    """Check the card's names, and find its folders under `results`, where nothing is written.

    A key depends on the theory's and the truth's files. For `planning_only`, they may still be missing.
    """

    def of_files(fingerprint: Callable[[], str]) -> str:
        try:
            return fingerprint()
        except locations.NotHereError as error:
            if not planning_only:
                raise
            print(error, file=sys.stderr)
            return NOT_HERE

    check_usable(study)
    if "{" in str(results) or "}" in str(results):
        raise StudyError(f"The results folder {results} has braces in its path, which Snakemake takes for a pattern.")
    card = study.model_dump(mode="json")
    if study.flagging is not None:
        fits, replicas = study.refit_size
        card["flagging"] |= {"fits": None if study.truth.measured else fits, "replicas": replicas}
        card["flagging"]["datasets"] = list(study.refitted)
        if abc := card["flagging"]["abc"]:
            templates = {entry.dataset: _hash(entry.template) for entry in study.datasets}
            abc["datasets"] = abc["datasets"] or list(study.refitted)
            abc["digests"] = {
                name: hashing.digest([abc["form"], abc["max"], templates[name]]) for name in abc["datasets"]
            }
    positivity, integrability = catalogue.constraints(study)
    # Out-of-sample data, the order of datasets, the places of files and the vetoes change no replica, and so stay
    # out of the key. C-factors count as part of the theory.
    fitted, others = fitted_entries(study), [entry for entry in study.datasets if entry.role == "out"]
    spec: dict[str, Any] = {
        "method": plan.METHOD,
        "seed": study.seed,
        "nnpdf-data": version("nnpdf-data"),
        "theory": of_files(lambda: sources.fingerprint(study, fitted + sources.constraint_entries(study))),
        "truth": of_files(lambda: _truth(study, fitted)),
        "theory_covariance": _hash(study.theory_covariance),
        "level": study.level,
        "datasets": [_dataset(study, entry) for entry in fitted],
        "hadronic_rows": sum(
            int(catalogue.metadata(entry)["ndata"]) for entry in fitted if not (entry.data or catalogue.is_dis(entry))
        ),
        "cuts": vars(sources.conditions(study)),
        "positivity_cuts": card["positivity_cuts"],
        "positivity": positivity,
        "integrability": integrability,
        "model": _model(study),
    }
    if "builtin" in (study.theory, study.truth.theory):
        spec["hoppet"] = version("hoppet")
    if study.truth.measured:  # every fit depends on the anchors, and so on the replicas that make those
        spec["anchors"] = [study.t0_iterations, study.replicas, {k: v for k, v in card["model"].items() if "veto" in k}]
    if study.sets is not None:
        files = {repr(lam): list(map(pdfs.replica_files, names)) for lam, names in study.sets.items()}
        card["sets"] = {repr(lam): list(names) for lam, names in study.sets.items()}
        card["replicas"] = min(study.replicas, max(len(members) for each in files.values() for members in each))
        spec["sets"] = {lam: list(map(pdfs.members_hash, each)) for lam, each in files.items()}
    predicted = [spec["theory"] == NOT_HERE or sources.fingerprint(study, others), *map(own_hashes, others)]
    predicted += [of_files(lambda: _truth(study, others)), *(_hash(entry.template) for entry in study.datasets)]
    predicted.append(_hash(study.model.prior.file if study.model.prior else None))
    view_hash = hashing.digest([portable(card), spec, predicted, provenance.code_hash()])
    card["device"] = "cpu" if study.model.kind == "linear" or study.sets else devices.choose(study.device, where)
    card["replicas_per_job"] = study.replicas_per_job or devices.replicas_per_job(
        study.model.kind, card["device"], tables=study.has_tables
    )
    layout = Layout(results / study.name, card, spec, view_hash)
    jobs = sum(fits * replicas for fits, replicas in map(layout.size, layout.arms)) // card["replicas_per_job"]
    if jobs > MAX_JOBS:
        raise StudyError(f"The study needs {jobs:,} jobs, and the limit is {MAX_JOBS:,}. Raise replicas_per_job.")
    published = {(layout.root / name).resolve() for name in products.files(None)}
    if clash := published.intersection(named_files(study)):
        raise StudyError(f"{min(clash)} is an input, and the results would be written over it. Use another --results.")
    return layout


def portable(card: Mapping[str, Any]) -> dict[str, Any]:
    """A resolved card without what changes no result: how the work is run, and the folders that its files lie in."""

    def last_part(path: str) -> str:
        return Path(path).name

    return with_paths(card, last_part, last_part) | {"device": None, "replicas_per_job": None}


def study_of(layout: Layout) -> Study:
    """The typed card, back from the resolved one."""
    card = copy.deepcopy(layout.card)
    if card["flagging"] and card["flagging"]["abc"]:
        del card["flagging"]["abc"]["digests"]
    return Study.model_validate(card)


def named_files(study: Study) -> list[Path]:
    """The files that the card names one by one."""
    names = [study.theory_covariance, study.truth.parameters, (study.model.prior or Prior()).file]
    names.append((study.model.module or "").rpartition(":")[0])
    names += [name for entry in study.datasets for name in (entry.forward, entry.true_forward, entry.template)]
    return [*map(Path, filter(None, names)), *(path for e in study.datasets for path in catalogue.own_files(e))]


def input_files(study: Study) -> list[Path]:
    """Those, and the files of its theories and LHAPDF sets."""
    found = named_files(study)
    for each in study, sources.of_truth(study):
        if each and each.theory not in ("builtin", "tables"):
            entries = [*study.datasets, *(sources.constraint_entries(study) if each is study else ())]
            found += [path for entry in entries for path in sources.real_files(each, entry)]
    for name in _set_names(study):
        found += pdfs.with_info(list(pdfs.members(name).values()))
    return found


def _set_names(study: Study) -> list[str]:
    return list(filter(None, [study.truth.lhapdf, *(name for each in (study.sets or {}).values() for name in each)]))


def _hash(path: str | None) -> str | None:
    return path and hashing.file_hash(Path(path))


def _dataset(study: Study, entry: DatasetInput) -> dict[str, Any]:
    """What a dataset adds to the hash of the fits.

    Card keys at their defaults are left out, so that a new card key does not make old fits stale. So is the choice of
    suspects in a diagnosis, which changes no fit.
    """
    role = "in" if study.truth.measured else entry.role
    return entry.model_dump(mode="json", exclude=FILES, exclude_defaults=True) | {
        "role": role,
        "files": own_hashes(entry),
        "file_keys": [key for key in DATA_FILES if getattr(entry, key)],
    }


def _truth(study: Study, entries: list[DatasetInput]) -> str:
    """Measured PDF data start from the built-in truth."""
    if study.truth.measured:
        return "measured" if study.has_tables else f"measured, from {pdfs.truth_hash(study.truth)}"
    own = sources.of_truth(study)
    return pdfs.truth_hash(study.truth) + (f" in {sources.fingerprint(own, entries)}" if own else "")


def _model(study: Study) -> dict[str, Any]:
    """A custom model's text is part of the key, and jobs take it from there."""
    model = study.model.of_its_kind()
    if model.get("prior"):
        model["prior"]["file"] = _hash(model["prior"]["file"])
    if study.model.module:
        file, _, name = study.model.module.rpartition(":")
        if not Path(file).is_file():
            raise StudyError(f"The file {file} is missing.")
        model |= {"module": f"model.py:{name}", "source": importlib.util.decode_source(Path(file).read_bytes())}
        if imports := own_modules.hashes(model["source"]):
            model["imports"] = imports
    return model


def fitted_entries(study: Study) -> list[DatasetInput]:
    """The in-sample datasets in the order of a replica's points."""
    return sorted(study.in_sample, key=lambda entry: entry.dataset)
