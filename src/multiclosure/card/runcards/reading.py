"""Read a runcard, and find its sections."""

from pathlib import Path
from typing import Any

from multiclosure.card.yaml_text import as_typed, read_settings, without_spellings
from multiclosure.errors import StudyError

Settings = dict[str, Any]
"""A runcard, a card that is being written, or a section of either."""

NAME_KEYS = {
    "dataset",
    "variant",
    "sys",
    "cfac",
    "fakepdf",
    "t0pdfset",
    "rule",
    "drop_internal_rules",
    "inconsistent_datasets",
    "names_uncertainties",
}
"""The keys whose values are text, even where they look like numbers."""


def read_runcard(path: Path) -> Settings:
    """Read an n3fit runcard, and refuse a file that is not one."""
    content = read_settings(path)
    if not isinstance(content, dict) or not isinstance(content.get("dataset_inputs"), list):
        raise StudyError(f"{path} is not an n3fit runcard: it has no list called 'dataset_inputs'.")
    return dict(without_spellings(_with_names_as_typed(content, key="")))


def _with_names_as_typed(node: Any, key: str) -> Any:
    """Return a copy of what stands under `key`, in which the values of all NAME_KEYS are the text that was typed."""
    if isinstance(node, dict):
        return {inner_key: _with_names_as_typed(value, inner_key) for inner_key, value in node.items()}
    if isinstance(node, list):
        return [_with_names_as_typed(item, key) for item in node]
    return as_typed(node) if key in NAME_KEYS else node


def section(runcard: Settings, dotted: str) -> Settings:
    """Return the mapping at a dotted key, or an empty one if there is none. The key "" gives the whole runcard."""
    mapping = runcard
    for key in dotted.split("."):
        if key:
            mapping = mapping.get(key) or {}
    return mapping
