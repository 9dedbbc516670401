"""`multiclosure clean`: find the results that a card no longer uses, and delete them if asked."""

import contextlib
import json
import re
import shutil
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from multiclosure.cli.differences import differences
from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.storage import owners
from multiclosure.storage.blocks import REPAIRS, Block, finished_blocks
from multiclosure.storage.keys import portable
from multiclosure.storage.layout import Layout, views_on_show
from multiclosure.workflow import control


def clean(layout: Layout, card: Path, console: Console, *, delete: bool) -> None:
    if not layout.root.is_dir():
        console.print(f"{layout.root} does not exist, so there is nothing to clean.")
        return
    with control.claim(layout) if delete else contextlib.nullcontext():
        others = _others_in_use(layout, card)
        found = unused(layout, list(others.values()))
        sizes = {path: _size(path) for path in found}
        for path, what in found.items():
            console.print(f"{path}  ({what}; {decimal(sizes[path])})")
        for whose, other in others.items():
            console.print(f"Kept, with its fits: {other.view}, which is {whose}.")
        if not found:
            console.print("There is nothing to delete.")
        elif delete:
            _require_own_fits(layout)
            for path in found:
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            console.print(f"Deleted {decimal(sum(sizes.values()))}.")
        else:
            console.print(f"The card does not use these {decimal(sum(sizes.values()))}. To delete them, add --delete.")


def _others_in_use(layout: Layout, card: Path) -> dict[str, Layout]:
    """The views that stay although they are not this card's, each under the reason."""
    views = dict.fromkeys(views_on_show(layout.root), "on show")
    for other, view in owners.views_of_other_cards(layout.root, card).items():
        views.setdefault(view, f"that of {other}")
    return {whose: Layout.load(view) for view, whose in views.items() if view != layout.view and view.is_dir()}


def _require_own_fits(layout: Layout) -> None:
    """A slip in the card, or a table saved with other line ends, makes every finished fit look unused."""
    if layout.missing():
        raise StudyError(
            "Nothing was deleted: the fits of this card, as it is now, are not all there. If the differences above are "
            "a slip, undo it. If they are meant, run the study first."
        )


def _needed_blocks(layout: Layout) -> set[Path]:
    return {
        layout.block(scenario, block) for scenario in layout.scenarios for block in layout.blocks(scenario).finished
    }


def unused(layout: Layout, others: list[Layout]) -> dict[Path, str]:
    """Each file or folder of ours that neither the card nor the `others` have a use for, and what it is."""
    in_use, found = [layout, *others], dict[Path, str]()
    needed = set[Path]().union(*map(_needed_blocks, in_use))
    for key in _hashed_folders(layout.root / "fits"):
        blocks = {
            scenario / f"{block}.parquet": block
            for scenario in sorted(key.glob("*/*/"))
            for block in finished_blocks(scenario)
        }
        if key == layout.fits:
            found |= {path: _spare(layout, path, block) for path, block in blocks.items() if path not in needed}
            folders = {other.folder(scenario) for other in in_use for scenario in other.scenarios}
            spare_repairs = (path for path in sorted(key.glob(f"*/*/{REPAIRS}")) if path.parent not in folders)
            found |= dict.fromkeys(spare_repairs, "repairs, which the card does not ask for")
        elif all(key != other.fits for other in others):
            found[key] = f"{sum(map(len, blocks.values())):,} replicas: {_how_fits_differ(key, layout)}"
    for view in _hashed_folders(layout.root / "views"):
        if all(view != other.view for other in in_use):
            found[view] = f"an analysis: {_how_view_differs(view, layout)}"
    for folder in layout.fits, layout.view:
        found |= dict.fromkeys(sorted(folder.rglob("*.damaged")), "a damaged file")
    for folder in layout.fits, layout.view, *(layout.root / name for name in ("tables", "figures", "latex")):
        found |= dict.fromkeys(sorted(folder.rglob(".*.partial")), "an unfinished write")
    return found


def _hashed_folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("*") if re.fullmatch("[0-9a-f]{12}", path.name))


def _spare(layout: Layout, path: Path, block: Block) -> str:
    scenario = Scenario.parse(path.parent.relative_to(layout.fits).as_posix())
    is_wanted = path.parent in map(layout.folder, layout.scenarios)
    why = "beyond the card's numbers of fits and replicas" if is_wanted else "which the card does not ask for"
    return f"{len(block):,} replicas at {scenario.describe()}, {why}"


def _how_fits_differ(key: Path, layout: Layout) -> str:
    try:
        return differences(json.loads((key / "spec.json").read_bytes()), layout.spec)
    except FileNotFoundError, ValueError:
        return "their spec.json is missing or damaged"


def _how_view_differs(view: Path, layout: Layout) -> str:
    try:
        other = Layout.load(view)
    except StudyError:
        return "its card.json or spec.json is missing or damaged"
    found = differences(portable(other.resolved), portable(layout.resolved)) or differences(other.spec, layout.spec)
    return found or "it is from another version of multiclosure, or from other files for data that are not fitted"


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
