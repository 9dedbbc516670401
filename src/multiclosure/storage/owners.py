"""Which card last ran which view, so that cleaning up after one card spares another of the same name.

Paths are relative to the study's folder, so a project can be moved.
"""

import contextlib
import json
import os
from pathlib import Path

from multiclosure import files, hashing
from multiclosure.storage.layout import Layout


def record(layout: Layout, card: Path) -> None:
    relative = os.path.relpath(card.resolve(), layout.root.resolve())
    files.write_if_changed(layout.root / ".cards" / hashing.digest(relative), json.dumps([relative, layout.view_hash]))


def views_of_other_cards(root: Path, card: Path) -> dict[Path, Path]:
    """By each other card that still exists, the view that it ran last."""
    found = {}
    for path in sorted(root.glob(".cards/*")):
        with contextlib.suppress(ValueError):  # a damaged record is written again by its card's next run
            relative, view_hash = json.loads(path.read_bytes())
            other = (root.resolve() / relative).resolve()
            if other.is_file() and not other.samefile(card):
                found[other] = root / "views" / view_hash
    return found
