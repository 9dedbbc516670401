"""From a validated card to its place in the results: what goes into the fits' key and the view's hash."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import multiclosure
from multiclosure import plan
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.jobs import devices
from multiclosure.layout import Layout
from multiclosure.study import Study
from multiclosure.theory import pdfs

MAX_JOBS = 100_000


def resolve(study: Study, results: Path, where: devices.Where = "here") -> Layout:
    """Check the card's names, and find its folders under `results`. Nothing is written."""
    catalogue.check_names(study)
    if "{" in str(results) or "}" in str(results):
        raise StudyError(f"The results folder {results} has braces in its path, which Snakemake takes for a pattern.")
    card = study.model_dump(mode="json")
    if study.flagging is not None:
        card["flagging"] |= dict(zip(("fits", "replicas"), study.refit_size, strict=True), datasets=study.refitted)
    positivity, integrability = catalogue.constraints(study)
    # Out-of-sample data, the order of datasets and the vetoes change no replica, and so stay out of the key.
    # So does `cfac`: the built-in theory has the only correction that these datasets take.
    fitted = sorted(study.in_sample, key=lambda entry: entry.dataset)
    spec = {
        "method": plan.METHOD,
        "seed": study.seed,
        "nnpdf-data": version("nnpdf-data"),
        "theory": study.theory,
        "truth": pdfs.truth_hash(study.truth),
        "datasets": [entry.model_dump(exclude={"cfac"}) for entry in fitted],
        "positivity": positivity,
        "integrability": integrability,
        "model": {key: value for key, value in card["model"].items() if not key.startswith("veto_")},
    }
    # How the work is run changes no table, so every command finds the same view, whatever the profile was.
    view_hash = plan.digest([card | {"device": None, "replicas_per_job": None}, spec, _code_hash()])
    card["device"] = devices.choose(study.device, where)
    card["replicas_per_job"] = study.replicas_per_job or devices.REPLICAS_PER_JOB[card["device"]]
    layout = Layout(results / study.name, card, spec, view_hash)
    jobs = sum(fits * replicas for fits, replicas in map(layout.size, layout.arms)) // card["replicas_per_job"]
    if jobs > MAX_JOBS:
        raise StudyError(f"The study needs {jobs:,} jobs, and the limit is {MAX_JOBS:,}. Raise replicas_per_job.")
    return layout


def _code_hash() -> str:
    package = Path(multiclosure.__file__).parent
    sources = sorted([*package.rglob("*.py"), *package.glob("report/*.html")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
