"""After a change to a card's `report`, take from an earlier view all that the change does not touch."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from multiclosure import files, hashing
from multiclosure.api.steps import steps_of
from multiclosure.errors import StudyError
from multiclosure.report.entries import Entry
from multiclosure.storage import copies, keys
from multiclosure.storage.layout import Layout

FIGURE_LIST = "figures.json"
"""This file of a view has the checksums of each figure's files, under a hash of all that the figure was drawn from."""


def copy_unchanged_pieces(layout: Layout) -> None:
    """Begin a new view with the problem, the summaries and the pieces of one that differs only in its `report`."""
    earlier = next(_with_another_report(layout), None)
    if earlier is None:
        return
    changed = {key for key, value in layout.card.report if getattr(earlier.card.report, key) != value}
    steps = [step for step in steps_of(layout.study) if changed.isdisjoint(step.report_keys)]
    folders = [earlier.view / "summaries", *(earlier.pieces(step.name, is_test=step.is_test) for step in steps)]
    for path in earlier.whole_problem, *(path for folder in folders for path in folder.rglob("*.parquet")):
        copy = layout.view / path.relative_to(earlier.view)
        files.write(copy, path.read_bytes())
        os.utime(copy, ns=(path.stat().st_atime_ns, path.stat().st_mtime_ns))  # Snakemake goes by their order
    with contextlib.suppress(FileNotFoundError):
        files.write(layout.view / "plan.json", (earlier.view / "plan.json").read_bytes())


def _with_another_report(layout: Layout) -> Iterator[Layout]:
    """The views, from the newest, that this study would have with some other `report`."""
    problems = sorted(layout.root.glob("views/*/inputs.parquet"), key=lambda path: path.stat().st_mtime, reverse=True)
    for problem in problems:
        with contextlib.suppress(StudyError, LookupError, TypeError, ValueError):  # damaged, or of another version
            other = Layout.load(problem.parent)
            if _without_report(other) == _without_report(layout):
                with_its_report = layout.study.model_copy(update={"report": other.card.report})
                if keys.view_hash(with_its_report, layout.spec) == other.view_hash:
                    yield other


def _without_report(layout: Layout) -> Mapping[str, object]:
    return keys.portable(layout.resolved) | {"report": None}


def figure_hash(layout: Layout, figure: Entry) -> str:
    """A hash of all that a figure is drawn from."""
    tables = [copies.checksum(layout.table(name).with_suffix(".csv")) for name in figure.needs + figure.optional]
    chosen = [layout.resolved["report"][key] for key in figure.report_keys]
    return hashing.digest([figure.name, tables, chosen, _without_report(layout), keys.code_hash(layout.card.plugins)])


def drawn_before(layout: Layout) -> dict[str, dict[Path, str]]:
    """By the hash of each figure that another view has, the checksum of each of its files."""
    found = {}
    for listing in layout.root.glob(f"views/*/{FIGURE_LIST}"):
        with contextlib.suppress(ValueError, AttributeError):
            for digest, checksums in json.loads(listing.read_bytes()).items():
                if listing.parent != layout.view:
                    found[digest] = {listing.parent / "figures" / name: value for name, value in checksums.items()}
    return found
