"""The copies of a view's products at the top of the study's folder, which users may edit."""

import contextlib
import hashlib
import itertools
import json
from pathlib import Path

from multiclosure import files
from multiclosure.api import products
from multiclosure.storage.layout import Layout, views_on_show


def publish(layout: Layout) -> None:
    """Copy the view out, in place of another view's products. Nothing that a user wrote there is lost."""
    published = products.files_of(layout.study)
    left_alone = set()
    for name in products.files_of_any_study():
        if not is_edited(layout.root, name):
            continue
        if name in published and _edit_still_applies(layout, name):
            left_alone.add(name)
        else:
            keep_edit(layout.root / name)
    for stamp in layout.root.glob(".shown-*"):
        stamp.unlink()
    for name in set(products.files_of_any_study()) - set(published):
        (layout.root / name).unlink(missing_ok=True)
    for name in set(published) - left_alone:
        files.write(layout.root / name, (layout.view / name).read_bytes())
    checksums = {name: checksum(layout.view / name) for name in [*published, "provenance.json"]}
    files.write(layout.stamp, json.dumps(checksums))


def checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def is_editable(name: str) -> bool:
    """Whether a published file is one that users are expected to change: a LaTeX table, or the repaired card."""
    return name.startswith("latex/") or name == products.REPAIRED_CARD


def is_edited(root: Path, name: str) -> bool:
    """Whether the file at the top is neither as it was published, nor a copy of any view's."""
    if (found := checksum(root / name)) is None:
        return False
    for stamp in root.glob(".shown-*"):
        with contextlib.suppress(ValueError):
            if json.loads(stamp.read_bytes()).get(name) == found:
                return False
    return found not in map(checksum, root.glob(f"views/*/{name}"))


def keep_edit(path: Path) -> None:
    """Move a user's edit out of the way, to a name that no run and no `clean` touches."""
    names = (path.with_stem(f"{path.stem}.edited{number or ''}") for number in itertools.count())
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"{path} has been changed. It is kept as {kept.name}, and the results take its place.", flush=True)


def _edit_still_applies(layout: Layout, name: str) -> bool:
    """An editable file keeps its edits for as long as the file that it was made from is the same."""
    if not is_editable(name):
        return False
    earlier = (view / name for view in views_on_show(layout.root))
    return all(path.exists() and path.read_bytes() == (layout.view / name).read_bytes() for path in earlier)
