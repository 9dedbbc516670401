"""From a validated card to its place in the results: what goes into the fits' key and the view's hash."""

import hashlib
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import multiclosure
from multiclosure import cache, plan
from multiclosure.data import catalogue
from multiclosure.data.datasets import own_hashes
from multiclosure.errors import StudyError
from multiclosure.jobs import devices
from multiclosure.layout import Layout
from multiclosure.study import DatasetInput, Study
from multiclosure.theory import pdfs, shelves, sources

MAX_JOBS = 100_000
NOT_HERE = "not downloaded"


def download(study: Study) -> None:
    """Fetch the theory and the sets that are not on this machine yet."""
    catalogue.check_names(study)
    if study.theory != "builtin":
        shelves.theory_folder(study.theory, download=True)
    names = [name for each in (study.sets or {}).values() for name in each]
    for name in [study.truth.lhapdf, *names] if study.truth else names:
        shelves.set_folder(name, download=True)


def resolve(study: Study, results: Path, where: devices.Where = "here", *, planning_only: bool = False) -> Layout:
    """Check the card's names, and find its folders under `results`, where nothing is written.

    A key depends on the theory's and the truth's files. For `planning_only`, they may still be missing.
    """

    def of_files(fingerprint: Callable[[], str]) -> str:
        try:
            return fingerprint()
        except shelves.NotHereError as error:
            if not planning_only:
                raise
            print(error, file=sys.stderr)
            return NOT_HERE

    catalogue.check_names(study)
    for entry in study.datasets:
        if catalogue.is_constraint(entry.dataset):
            raise StudyError(f"{entry.dataset} is not a measurement. List it under positivity or integrability.")
    if "{" in str(results) or "}" in str(results):
        raise StudyError(f"The results folder {results} has braces in its path, which Snakemake takes for a pattern.")
    card = study.model_dump(mode="json")
    if study.flagging is not None:
        card["flagging"] |= dict(zip(("fits", "replicas"), study.refit_size, strict=True), datasets=study.refitted)
    positivity, integrability = catalogue.constraints(study)
    # Out-of-sample data, the order of datasets, the places of files and the vetoes change no replica, and so stay
    # out of the key. C-factors count as part of the theory.
    fitted, others = fitted_entries(study), [entry for entry in study.datasets if entry.role == "out"]
    spec: dict[str, Any] = {
        "method": plan.METHOD,
        "seed": study.seed,
        "nnpdf-data": version("nnpdf-data"),
        "theory": of_files(lambda: sources.fingerprint(study, fitted + sources.constraint_entries(study))),
        "truth": of_files(lambda: pdfs.truth_hash(study.truth)),
        "datasets": [
            entry.model_dump(mode="json", exclude={"cfac", "folder", "uncertainties"}) | {"files": own_hashes(entry)}
            for entry in fitted
        ],
        "hadronic_rows": sum(
            int(catalogue.metadata(entry)["ndata"]) for entry in fitted if not catalogue.is_dis(entry)
        ),
        "cuts": card["cuts"],
        "positivity": positivity,
        "integrability": integrability,
        "model": {key: value for key, value in card["model"].items() if not key.startswith("veto_")},
    }
    if study.sets is not None:
        files = {repr(lam): list(map(pdfs.replica_files, names)) for lam, names in study.sets.items()}
        card["sets"] = {repr(lam): list(names) for lam, names in study.sets.items()}
        card["replicas"] = min(study.replicas, max(len(members) for each in files.values() for members in each))
        spec["sets"] = {
            lam: [plan.digest(list(map(cache.file_hash, members))) for members in each] for lam, each in files.items()
        }
    predicted = [spec["theory"] == NOT_HERE or sources.fingerprint(study, others), *map(own_hashes, others)]
    # How the work is run changes no table, so every command finds the same view, whatever the profile was.
    view_hash = plan.digest([card | {"device": None, "replicas_per_job": None}, spec, predicted, _code_hash()])
    card["device"] = devices.choose(study.device, where)
    card["replicas_per_job"] = study.replicas_per_job or devices.REPLICAS_PER_JOB[card["device"]]
    layout = Layout(results / study.name, card, spec, view_hash)
    jobs = sum(fits * replicas for fits, replicas in map(layout.size, layout.arms)) // card["replicas_per_job"]
    if jobs > MAX_JOBS:
        raise StudyError(f"The study needs {jobs:,} jobs, and the limit is {MAX_JOBS:,}. Raise replicas_per_job.")
    return layout


def fitted_entries(study: Study) -> list[DatasetInput]:
    """The in-sample datasets in the order of a replica's points."""
    return sorted(study.in_sample, key=lambda entry: entry.dataset)


def _code_hash() -> str:
    package = Path(multiclosure.__file__).parent
    sources = sorted([*package.rglob("*.py"), *package.glob("report/*.html")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
