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
from multiclosure.card.data import DatasetInput
from multiclosure.card.tables import DATA_FILES
from multiclosure.data.labels import DIS, HADRONIC
from multiclosure.errors import StudyError, nearest

DATASETS = DIS | HADRONIC

POSITIVITY = tuple(
    f"NNPDF_POS_2P24GEV_{observable}"
    for group in ("F2U F2D F2S FLL F2C", "DYU DYD DYS", "XUQ XUB XDQ XDB XSQ XSB XGL")
    for observable in group.split()
)
INTEGRABILITY = ("NNPDF_INTEG_3GEV_XT3", "NNPDF_INTEG_3GEV_XT8")


def package() -> Path:
    # Found and not imported: importing nnpdf_data loads pandas, which planning must not.
    spec = importlib.util.find_spec("nnpdf_data")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("nnpdf-data is not installed")
    return Path(spec.origin).parent


def folder(entry: DatasetInput) -> Path:
    """The folder that holds a dataset's files: the user's own, or nnpdf-data's."""
    return Path(entry.folder) if entry.folder else package() / "commondata" / entry.dataset.rpartition("_")[0]


def theory_id(theory: int | str) -> int | None:
    """The id of an NNPDF theory, if nnpdf-data has its card. A folder's name may give it."""
    named = re.fullmatch(r"(?:.*theory_)?(\d+)", str(theory))
    return int(named[1]) if named and (package() / f"theory_cards/{int(named[1])}.yaml").exists() else None


@functools.cache
def theory_card(theory: int | str) -> dict[str, str] | None:
    """The parameters of an NNPDF theory, as text, if nnpdf-data has them."""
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
    """A file's content. What goes wrong in taking it apart is the file's fault."""
    content = read_yaml(path)
    try:
        yield content
    except KeyError as error:
        raise StudyError(f"{path} lacks the key {error}.") from None
    except (AttributeError, TypeError, ValueError) as error:
        raise StudyError(f"{path} is not in the commondata format: {error}.") from None


def _observables(place: Path) -> dict[str, dict[str, Any]]:
    with reading(place / "metadata.yaml") as content:
        return {f"{content['setname']}_{each['observable_name']}": each for each in content["implemented_observables"]}


_shipped = functools.cache(_observables)


def known(prefix: str = "") -> list[str]:
    """The names in nnpdf-data that start with this."""
    return [name for path in package().glob(f"commondata/{prefix}*/metadata.yaml") for name in _shipped(path.parent)]


@functools.cache
def _old_names() -> dict[str, Any]:
    return dict(read_yaml(package() / "commondata/dataset_names.yml"))


def renamed(name: str) -> dict[str, str]:
    """A set's present name as `dataset`, with any `variant` that an old name implies."""
    found = _old_names().get(name, name)
    return {"dataset": found} if isinstance(found, str) else dict(found)


def _hint(name: str, names: list[str]) -> str:
    if (present := renamed(name))["dataset"] == name:
        return nearest(name, names)
    variant = f", with the variant {present['variant']}" if "variant" in present else ""
    return f"It is the old name of {present['dataset']}{variant}."


def metadata(entry: DatasetInput) -> dict[str, Any]:
    """A dataset's entry in its `metadata.yaml`, with what its variants and the card replace."""
    name, place = entry.dataset, folder(entry)
    if entry.folder:
        found = _observables(place)
        if name not in found:
            raise StudyError(f"{place / 'metadata.yaml'} has no dataset '{name}'. {nearest(name, found)}")
    elif name not in (found := _shipped(place) if (place / "metadata.yaml").is_file() else {}):
        raise StudyError(f"Unknown dataset '{name}'. {_hint(name, known())}")
    about = found[name]
    variants = about.get("variants") or {}
    for variant in entry.variants:
        if variant not in variants:
            raise StudyError(f"{name} has no variant '{variant}'. {nearest(variant, variants)}".strip())
        about = about | variants[variant]
    if "theory" not in about and not entry.folder:
        raise StudyError(f"nnpdf-data names no FK tables for {name}, so no theory can predict it.")
    needed = ["ndata", "kinematics", "theory", *([] if is_constraint(name) else ["data_central"])]
    if missing := [key for key in needed if key not in about]:
        raise StudyError(f"{place / 'metadata.yaml'} lacks the key '{missing[0]}' for {name}.")
    return about | {"data_uncertainties": entry.uncertainties or about.get("data_uncertainties") or []}


def own_files(entry: DatasetInput) -> list[Path]:
    """The user's files that a dataset's measurements are read from."""
    if not entry.folder:
        return [Path(name) for name in entry.uncertainties or filter(None, (getattr(entry, key) for key in DATA_FILES))]
    about = metadata(entry)
    with reading(folder(entry) / "metadata.yaml"):
        names = "metadata.yaml", about["kinematics"]["file"], about["data_central"], *about["data_uncertainties"]
    return [folder(entry) / name for name in names]


def label(name: str) -> str:
    return DATASETS.get(name, name)


def process(entry: DatasetInput) -> str:
    return str(metadata(entry).get("process_type", ""))


def is_dis(entry: DatasetInput) -> bool:
    return process(entry).startswith("DIS") and not is_constraint(entry.dataset)


def require_unpolarised(entry: DatasetInput) -> None:
    """The process tells for most sets. STAR's W spin asymmetries and the integrability sets show it only by name."""
    name = entry.dataset
    is_w_spin_asymmetry = name.startswith("STAR") and name.endswith("-AL")
    if process(entry).endswith(("_POL", "SHP_ASY")) or name.endswith("-POLARIZED") or is_w_spin_asymmetry:
        raise StudyError(f"{name} is polarised, and only unpolarised PDFs are fitted.")


def is_constraint(name: str) -> bool:
    return name.startswith(("NNPDF_POS_", "NNPDF_INTEG_"))


def constraints(card: Card) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A study's positivity sets and its integrability sets, in an order that does not depend on the card's."""

    def ordered(names: tuple[str, ...] | None, usual: tuple[str, ...]) -> tuple[str, ...]:
        if names is None:
            return usual if card.has_usual_constraints else ()
        return (*(name for name in usual if name in names), *sorted(set(names) - set(usual)))

    return ordered(card.positivity, POSITIVITY), ordered(card.integrability, INTEGRABILITY)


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
    if unused := card.positivity_cuts.keys() - set(positivity):
        name = min(unused)
        raise StudyError(f"positivity_cuts: '{name}' is not a positivity set in use. {nearest(name, positivity)}")
    if card.cuts.theory is not None and theory_card(card.cuts.theory) is None:
        raise StudyError(f"cuts.theory: nnpdf-data has no theory {card.cuts.theory}.")
