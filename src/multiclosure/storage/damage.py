"""Find the damaged files that a run would use, and clear them away, so that Snakemake makes them again."""

import json
import sys
from pathlib import Path

from multiclosure.api import products
from multiclosure.storage import copies, parquet
from multiclosure.storage.blocks import REPAIRS
from multiclosure.storage.keys import portable
from multiclosure.storage.layout import Layout


def set_damaged_files_aside(layout: Layout) -> None:
    """Check every file of the card's fits and view. The caller holds the study's lock."""
    for scenario in layout.scenarios:
        checked: set[Path] = set()
        # Setting one block aside can bring another, which overlapped it, into use.
        while paths := {layout.block(scenario, block) for block in layout.blocks(scenario).finished} - checked:
            checked |= paths
            for path in sorted(paths):
                if not parquet.is_sound(path):
                    _set_aside(path)
    repairs = layout.fits.glob(f"*/*/{REPAIRS}/*.parquet")
    for path in [*layout.fits.glob("*.parquet"), *repairs, *layout.view.rglob("*.parquet")]:
        if not parquet.is_sound(path):
            _set_aside(path)
    if layout.view.is_dir():
        _check_frozen(layout)
    if layout.stamp.exists():
        _check_view(layout)
    _check_copies(layout)


def _check_frozen(layout: Layout) -> None:
    """The card is written afresh in any case: its paths change when a project is moved."""
    for path, content in layout.frozen.items():
        try:
            found = json.loads(path.read_bytes())
            is_sound = portable(found) == portable(content) if path.name == "card.json" else found == _as_json(content)
        except FileNotFoundError:
            continue
        except ValueError, LookupError, TypeError:
            is_sound = False
        if not is_sound:
            _set_aside(path)
    layout.freeze()


def _as_json(content: object) -> object:
    return json.loads(json.dumps(content))


def _check_view(layout: Layout) -> None:
    """Figures, CSV files and the report have no checksums of their own, so the stamp holds them."""
    try:
        expected = json.loads(layout.stamp.read_bytes())
    except ValueError:
        layout.stamp.unlink()
        return
    for name, digest in expected.items():
        if copies.checksum(layout.view / name) not in (digest, None):
            _set_aside(layout.view / name)


def _check_copies(layout: Layout) -> None:
    """Snakemake deletes the copies before it publishes a view, so any that a user has changed is moved first."""
    for name in products.files_of(layout.study):
        if not copies.is_editable(name) and copies.is_edited(layout.root, name):
            copies.keep_edit(layout.root / name)


def _set_aside(path: Path) -> None:
    aside = path.replace(path.with_name(f"{path.name}.damaged"))
    print(f"{path} is not as it was written. It is set aside as {aside.name}, and is made again.", file=sys.stderr)
