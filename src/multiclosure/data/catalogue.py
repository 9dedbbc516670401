"""The datasets and constraints that a card may name, and their files in the commondata format."""

import contextlib
import functools
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from multiclosure.card.card import Card
from multiclosure.card.constraints import INTEGRABILITY, NNPDF40_POSITIVITY
from multiclosure.card.data import DatasetInput
from multiclosure.card.tables import DATA_FILES
from multiclosure.data.labels import DIS, HADRONIC
from multiclosure.errors import StudyError, nearest

DATASETS = DIS | HADRONIC
"""The label in figures of each dataset of the built-in theory, by its name."""


def package() -> Path:
    """Return the folder in which the package nnpdf-data is installed."""
    # The package is not imported, because that would load pandas, which the planning of a workflow must do without.
    spec = importlib.util.find_spec("nnpdf_data")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("nnpdf-data is not installed")
    return Path(spec.origin).parent


def folder(entry: DatasetInput) -> Path:
    """Return the folder that holds a dataset's files, which is the user's own or one of nnpdf-data's."""
    if entry.folder:
        return Path(entry.folder)
    set_name, _, _ = entry.dataset.rpartition("_")  # a dataset is called SETNAME_OBSERVABLE
    return package() / "commondata" / set_name


def theory_id(theory: int | str) -> int | None:
    """Return the id of an NNPDF theory, or None if nnpdf-data has no card for it.

    `theory` is the id itself, or a folder whose name ends in theory_ID.
    """
    match = re.fullmatch(r"(?:.*theory_)?(\d+)", str(theory))
    if match is None:
        return None
    number = int(match[1])
    return number if (package() / f"theory_cards/{number}.yaml").exists() else None


def theory_ids() -> list[int]:
    """Return the ids of all NNPDF theories that have a card."""
    return sorted(int(path.stem) for path in package().glob("theory_cards/*.yaml"))


@functools.cache
def theory_card(theory: int | str) -> dict[str, str] | None:
    """Return the parameters of an NNPDF theory as text, or None if `theory_id` does not know the theory."""
    number = theory_id(theory)
    return None if number is None else read_yaml(package() / f"theory_cards/{number}.yaml")


def read_yaml(path: Path) -> Any:
    """Parse a commondata file, leaving each scalar as text.

    nnpdf-data's own reader is written in Python, and takes a minute over the DIS uncertainties.
    """
    if not path.is_file():
        raise StudyError(f"The file {path} is missing.")
    try:
        return yaml.load(path.read_bytes(), Loader=yaml.CBaseLoader)
    except yaml.YAMLError as error:
        raise StudyError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Any]:
    """Give a `with` block the content of a commondata file, and blame that file for the block's errors.

    A missing key, or a value of the wrong kind, becomes a StudyError that names the file.
    """
    content = read_yaml(path)
    try:
        yield content
    except KeyError as error:
        raise StudyError(f"{path} lacks the key {error}.") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise StudyError(f"{path} is not in the commondata format: {error}.") from None


def _datasets_in(set_folder: Path) -> dict[str, dict[str, Any]]:
    """Return the entries of a folder's `metadata.yaml`, by the names of their datasets."""
    with reading(set_folder / "metadata.yaml") as content:
        of_set = {"nnpdf_metadata": content.get("nnpdf_metadata") or {}}
        return {
            f"{content['setname']}_{observable['observable_name']}": of_set | observable
            for observable in content["implemented_observables"]
        }


@functools.cache
def _shipped_datasets_in(set_folder: Path) -> dict[str, dict[str, Any]]:
    """Parse a folder of nnpdf-data once for each process. Unlike a user's files, these never change."""
    return _datasets_in(set_folder)


def known(prefix: str = "") -> list[str]:
    """Return the names of the datasets and constraint sets in those folders of nnpdf-data that start with `prefix`."""
    metadata_files = package().glob(f"commondata/{prefix}*/metadata.yaml")
    return [name for path in metadata_files for name in _shipped_datasets_in(path.parent)]


@functools.cache
def _old_names() -> dict[str, Any]:
    return dict(read_yaml(package() / "commondata/dataset_names.yml"))


def renamed(name: str) -> dict[str, str]:
    """Translate a set's old name into the keys of a card's entry: `dataset`, and any `variant` that the name implies.

    A name that is not an old one comes back unchanged, as the `dataset`.
    """
    present = _old_names().get(name, name)
    return {"dataset": present} if isinstance(present, str) else dict(present)


def _hint(name: str, known_names: list[str]) -> str:
    """Return a sentence on what the user may have meant by an unknown name."""
    present = renamed(name)
    if present["dataset"] == name:
        return nearest(name, known_names)
    variant = f", with the variant {present['variant']}" if "variant" in present else ""
    return f"It is the old name of {present['dataset']}{variant}."


def metadata(entry: DatasetInput) -> dict[str, Any]:
    """Return what `metadata.yaml` says of a dataset, with what the entry's variants and `uncertainties` replace."""
    name = entry.dataset
    set_folder = folder(entry)
    metadata_file = set_folder / "metadata.yaml"
    if entry.folder:
        datasets = _datasets_in(set_folder)
        if name not in datasets:
            raise StudyError(f"{metadata_file} has no dataset '{name}'. {nearest(name, datasets)}")
    else:
        datasets = _shipped_datasets_in(set_folder) if metadata_file.is_file() else {}
        if name not in datasets:
            raise StudyError(f"Unknown dataset '{name}'. {_hint(name, known())}")
    about = datasets[name]
    variants = about.get("variants") or {}
    for variant in entry.variants:
        if variant not in variants:
            raise StudyError(f"{name} has no variant '{variant}'. {nearest(variant, variants)}".strip())
        about = about | variants[variant]
    if "theory" not in about and not entry.folder:
        raise StudyError(f"nnpdf-data names no FK tables for {name}, so no theory can predict it.")
    needed = ["ndata", "kinematics", "theory"]
    if not is_constraint(name):
        needed.append("data_central")
    missing = [key for key in needed if key not in about]
    if missing:
        raise StudyError(f"{metadata_file} lacks the key '{missing[0]}' for {name}.")
    return about | {"data_uncertainties": entry.uncertainties or about.get("data_uncertainties") or []}


def own_files(entry: DatasetInput) -> list[Path]:
    """Return the user's files that a dataset's measurements are read from. nnpdf-data's own are not among them."""
    if not entry.folder:
        if entry.uncertainties:  # the dataset is nnpdf-data's, and only its uncertainties are the user's
            return [Path(name) for name in entry.uncertainties]
        table_files = [getattr(entry, key) for key in DATA_FILES]
        return [Path(name) for name in table_files if name]
    about = metadata(entry)
    with reading(folder(entry) / "metadata.yaml"):
        names = "metadata.yaml", about["kinematics"]["file"], about["data_central"], *about["data_uncertainties"]
    return [folder(entry) / name for name in names]


def label(name: str) -> str:
    """Return a dataset's label in figures. One that the built-in theory lacks is labelled with its name."""
    return DATASETS.get(name, name)


def process(entry: DatasetInput) -> str:
    """Return a set's `process_type`, such as DIS_NC, or "" if its metadata has none."""
    return str(metadata(entry).get("process_type", ""))


def process_group(entry: DatasetInput) -> str:
    """Return the kind of process, such as DIS CC or TOP, whose datasets share a renormalisation scale."""
    return str(metadata(entry)["nnpdf_metadata"].get("nnpdf31_process") or process(entry) or entry.dataset)


def is_dis(entry: DatasetInput) -> bool:
    """Say whether a set is a measurement of deep inelastic scattering. A constraint set never is."""
    return process(entry).startswith("DIS") and not is_constraint(entry.dataset)


def require_unpolarised(entry: DatasetInput) -> None:
    """Refuse a polarised dataset or constraint set.

    Most of them say so in their process. STAR's W spin asymmetries and the integrability sets do only in their names.
    """
    name = entry.dataset
    is_w_spin_asymmetry = name.startswith("STAR") and name.endswith("-AL")
    if process(entry).endswith(("_POL", "SHP_ASY")) or name.endswith("-POLARIZED") or is_w_spin_asymmetry:
        raise StudyError(f"{name} is polarised, and only unpolarised PDFs are fitted.")


def is_constraint(name: str) -> bool:
    """Say whether this is the name of a positivity or an integrability set."""
    return name.startswith(("NNPDF_POS_", "NNPDF_INTEG_"))


def constraints(card: Card) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return a study's positivity sets and its integrability sets, in an order that does not depend on the card's."""

    def ordered(names: tuple[str, ...] | None, usual: tuple[str, ...], first: tuple[str, ...]) -> tuple[str, ...]:
        if names is None:
            names = usual if card.has_usual_constraints else ()
        return (*(name for name in first if name in names), *sorted(set(names) - set(first)))

    positivity = ordered(card.positivity, card.usual_positivity, first=NNPDF40_POSITIVITY)
    return positivity, ordered(card.integrability, INTEGRABILITY, first=INTEGRABILITY)


def check_names(card: Card) -> None:
    """Refuse a card of PDF data that names a dataset, variant or constraint that does not exist."""
    for entry in card.datasets:
        about = metadata(entry)
        require_unpolarised(entry)
        if not about["data_uncertainties"] and not is_constraint(entry.dataset):
            variants = ", ".join(about.get("variants") or ["there is none"])
            raise StudyError(f"{entry.dataset} has uncertainties only with a variant. Choose from: {variants}.")
    positivity, integrability = constraints(card)
    for kind, names, prefix in ("positivity", positivity, "NNPDF_POS"), ("integrability", integrability, "NNPDF_INTEG"):
        for name in names:
            if name not in known(prefix):
                raise StudyError(f"Unknown {kind} set '{name}'. {_hint(name, known(prefix))}")
            require_unpolarised(DatasetInput(dataset=name))
    cut_but_unused = card.positivity_cuts.keys() - set(positivity)
    if cut_but_unused:
        name = min(cut_but_unused)
        raise StudyError(f"positivity_cuts: '{name}' is not a positivity set in use. {nearest(name, positivity)}")
    if card.cuts.theory is not None and theory_card(card.cuts.theory) is None:
        raise StudyError(f"cuts.theory: nnpdf-data has no theory {card.cuts.theory}.")
