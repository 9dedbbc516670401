"""Find a card, read it, and follow the paths in it."""

import copy
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from multiclosure import plugins
from multiclosure.card.card import Card
from multiclosure.card.sections import read_keys, validated
from multiclosure.card.tables import DATA_FILES, FORWARD_FILES
from multiclosure.errors import StudyError, nearest
from multiclosure.layout import shipped_cards


def find_card(study: str | Path) -> Path:
    """The card at this path, or the shipped card of this name."""
    shipped = shipped_cards()
    if Path(study).is_file():
        return Path(study)
    if str(study) in shipped:
        return shipped[str(study)]
    raise StudyError(f"'{study}' is neither a file nor a shipped card. {nearest(str(study), shipped)}")


def read_card[C: Card](cls: type[C], path: Path, overrides: Mapping[str, object], theory_names: Collection[str]) -> C:
    """Read a card as a `Card` or a `Study`, after running its plug-ins.

    Its paths are relative to it, and come back absolute. A `theory` is a path unless it is among `theory_names`.
    """

    def absolute(name: str) -> str:
        return str((path.parent / Path(name).expanduser()).resolve())

    def folder_or_name(name: str) -> str:
        is_folder = Path(absolute(name)).is_dir() or "/" in name
        return absolute(name) if is_folder else name

    content = read_keys(cls, path, overrides)
    if content.get("plugins"):
        plugins.load(map(absolute, validated(Card, content, path).plugins))
    written = validated(cls, content, path).model_dump()
    return validated(cls, with_paths(written, absolute, folder_or_name, theory_names), path)


def paths_in(card: Mapping[str, Any]) -> list[Path]:
    """The files and folders that a stored card names."""
    found: list[Path] = []

    def note(path: str) -> str:
        found.append(Path(path))
        return path

    with_paths(card, note, note)
    return found


def with_paths(
    card: Mapping[str, Any],
    change_path: Callable[[str], str],
    change_set: Callable[[str], str],
    theory_names: Collection[str] = (),
) -> dict[str, Any]:
    """A copy of a whole card, with one function applied to each path, and the other to each LHAPDF set."""
    content = copy.deepcopy(dict(card))

    def change(section: object, *keys: str) -> None:
        if not isinstance(section, dict):
            return
        for key in keys:
            if isinstance(section.get(key), str):
                section[key] = change_path(section[key])
            elif isinstance(section.get(key), list | tuple):
                section[key] = [change_path(path) for path in section[key]]

    truth = content["truth"]
    change(content, "theory_covariance", "plugins")
    change(truth, "parameters")
    if isinstance(content["model"], dict):
        change(content["model"], "module")
        change(content["model"].get("prior"), "file")
    for section in content, truth, *content.get("variations", ()):
        if section["theory"] not in theory_names:
            change(section, "theory")
    for entry in content["datasets"]:
        change(entry, "folder", "template", "uncertainties", *DATA_FILES, *FORWARD_FILES)
        change(entry["inconsistency"], "file")
        for addition in (entry.get("remedy") or {}).get("add", ()):
            change(addition, "file")
    if truth["lhapdf"]:
        truth["lhapdf"] = change_set(truth["lhapdf"])
    if content["sets"]:
        content["sets"] = {lam: [change_set(name) for name in names] for lam, names in content["sets"].items()}
    return content
