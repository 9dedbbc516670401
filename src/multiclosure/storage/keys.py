"""The two hashes under which results are stored: the key of a study's fits, and the hash of its view."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from multiclosure import hashing, plugins, provenance
from multiclosure.card.data import DatasetInput
from multiclosure.card.reading import with_paths
from multiclosure.card.study import Study
from multiclosure.card.tables import DATA_FILES, FORWARD_FILES
from multiclosure.data import catalogue, cuts
from multiclosure.data.commondata import own_hashes
from multiclosure.models import priors
from multiclosure.models.model import VETO_KEYS
from multiclosure.theory.locations import NotHereError
from multiclosure.theory.sources import theory_of

METHOD = 7
"""Raise this whenever a change to the code, the built-in theory or the built-in truth alters fitted values."""

REPAIR_METHOD = 1
"""Raise this whenever a change to the code alters the repairs that are found. The plain fits are then kept."""

NOT_HERE = "not downloaded"
FILE_KEYS = {"cfac", "folder", "uncertainties", "template", *DATA_FILES, *FORWARD_FILES}
"""A dataset's keys that count through the content of files, wherever those lie."""


def fit_spec(study: Study, *, planning_only: bool = False) -> dict[str, Any]:
    """All that the replicas of a resolved study depend on. Its hash is their key.

    Out-of-sample data, the order of datasets, the folders of files and the vetoes change no replica, and so stay out.
    For `planning_only`, the files of the theory and the truth may still be missing.
    """
    theory = theory_of(study)
    fitted = study.in_sample_by_name
    positivity, integrability = catalogue.constraints(study)
    spec: dict[str, Any] = {
        "method": METHOD,
        "seed": study.seed,
        "nnpdf-data": provenance.version("nnpdf-data"),
        "theory": _if_here(lambda: theory.fingerprint(fitted, with_constraints=True), planning_only),
        "truth": _if_here(lambda: theory.truth_fingerprint(fitted), planning_only),
        "theory_covariance": _hash(study.theory_covariance_file),
        "level": study.level,
        "datasets": [_dataset(study, entry) for entry in fitted],
        "hadronic_rows": theory.hadronic_rows(),
        "cuts": vars(cuts.Conditions.of(study.cuts, study.theory)),
        "positivity_cuts": study.model_dump(mode="json", include={"positivity_cuts"})["positivity_cuts"],
        "positivity": positivity,
        "integrability": integrability,
        **study.fitted_model.key(),
        **theory.versions(),
    }
    if study.replica_seeds == "shared":
        spec["replica_seeds"] = study.replica_seeds
    of_plugins = {source.name: plugins.fingerprint(type(source)) for source in theory.theories_in_use()}
    if any(of_plugins.values()):
        spec["theory plug-ins"] = of_plugins
    if study.truth.measured:  # every fit depends on the anchors, and so on the replicas that make those
        spec["anchors"] = [study.t0_iterations, study.replicas, study.model.model_dump(include=set(VETO_KEYS))]
    return spec


def resolved_card(study: Study) -> dict[str, Any]:
    """A resolved study as it is stored. Beside its keys it has some notes.

    `fracs_from_model` lists the datasets whose `frac` was filled in. `flagging.abc.digests` has a hash of what each
    dataset's ABC universes depend on beyond the fits' key, and `repair_digest` the same for the repaired fits.
    """
    card = study.model_dump(mode="json")
    card["fracs_from_model"] = list(study.fracs_from_model)
    templates = {entry.dataset: _hash(entry.template) for entry in study.in_sample_by_name}
    if study.repair:
        prior = study.model.prior and study.model.prior.model_dump(mode="json") | {
            "file": priors.file_hash(study.model.prior)
        }
        of_first_fit = [study.replicas, study.model.model_dump(include=set(VETO_KEYS))]
        groups = study.flagging and study.flagging.groups
        card["repair_digest"] = hashing.digest([REPAIR_METHOD, of_first_fit, prior, templates, groups])
    if study.flagging and (abc := study.flagging.abc):
        digests = {name: hashing.digest([abc.form, abc.max, templates[name]]) for name in study.with_abc}
        card["flagging"]["abc"]["digests"] = digests
    return card


def view_hash(study: Study, spec: Mapping[str, Any], *, planning_only: bool = False) -> str:
    """A hash of all that the analysis depends on: the card, the fits, the files that no fit reads, and the code."""
    theory = theory_of(study)
    predicted = [entry for entry in study.datasets if entry.role == "out"]
    other_files = [
        NOT_HERE if spec["theory"] == NOT_HERE else theory.fingerprint(predicted),
        NOT_HERE if spec["truth"] == NOT_HERE else _if_here(lambda: theory.truth_fingerprint(predicted), planning_only),
        [own_hashes(entry) for entry in predicted],
        [_hash(entry.template) for entry in study.datasets],
        priors.file_hash(study.model.prior),
    ]
    return hashing.digest([portable(resolved_card(study)), spec, other_files, code_hash(study.plugins)])


def code_hash(plugin_files: tuple[str, ...]) -> str:
    """A hash of our own code, and of a card's plug-ins."""
    return hashing.digest([provenance.code_hash(), plugins.fingerprints(plugin_files)])


def portable(card: Mapping[str, Any]) -> dict[str, Any]:
    """A resolved card without what changes no result: how the work is run, and the folders that its files lie in."""

    def last_part(path: str) -> str:
        return Path(path).name

    return with_paths(card, last_part, last_part) | dict.fromkeys(["device", "replicas_per_job", "fracs_from_model"])


def named_files(study: Study) -> list[Path]:
    """The files that the card names one by one."""
    names = [study.theory_covariance_file, study.truth.parameters, *study.plugins]
    paths = study.model.files()
    for entry in study.datasets:
        names += [entry.forward, entry.true_forward, entry.template, *(file for file, _ in entry.shape_files)]
        paths += catalogue.own_files(entry)
    return paths + [Path(name) for name in names if name]


def input_files(study: Study) -> list[Path]:
    """Every file that the study reads: the named ones, and those of its theories and LHAPDF sets."""
    return named_files(study) + theory_of(study).files() + study.fitted_model.files()


def _if_here(fingerprint: Callable[[], str], may_be_missing: bool) -> str:
    try:
        return fingerprint()
    except NotHereError as error:
        if not may_be_missing:
            raise
        print(error, file=sys.stderr)
        return NOT_HERE


def _hash(path: str | None) -> str | None:
    return hashing.file_hash(Path(path)) if path else None


def _dataset(study: Study, entry: DatasetInput) -> dict[str, Any]:
    """What a dataset adds to the key. Its C-factors count as part of the theory.

    Card keys at their defaults are left out, so that a new card key does not make old fits stale. So is the choice of
    suspects in a diagnosis, which changes no fit.
    """
    keys = entry.model_dump(mode="json", exclude=FILE_KEYS, exclude_defaults=True)
    for section in [keys.get("inconsistency", {}), *keys.get("remedy", {}).get("add", ())]:
        if "file" in section:
            section["file"] = _hash(section["file"])
    return keys | {
        "role": "in" if study.truth.measured else entry.role,
        "files": own_hashes(entry),
        "file_keys": [key for key in DATA_FILES if getattr(entry, key)],
    }
