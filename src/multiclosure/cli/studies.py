"""From a command's STUDY argument, which is a card or a folder of results, to the study's files."""

from collections.abc import Sequence
from pathlib import Path

from multiclosure.api import products
from multiclosure.card.reading import find_card, paths_in
from multiclosure.card.study import Study, read_study
from multiclosure.card.yaml_text import parse_changes
from multiclosure.cli.inputs import protect_inputs
from multiclosure.errors import StudyError
from multiclosure.layout import shipped_cards
from multiclosure.storage import keys
from multiclosure.storage.layout import Layout, views_on_show
from multiclosure.workflow import planning


def read(study: str, changes: Sequence[str] | None) -> Study:
    """The card of this path or name, with the `changes` of --set."""
    return read_study(find_card(study), parse_changes(changes or ()))


def of_card(
    study: str,
    changes: Sequence[str] | None,
    results: Path,
    *,
    download: bool = False,
    planning_only: bool = False,
    writes: Sequence[Path | None] = (),
) -> Layout:
    """The files of a card's results. `writes` are the command's outputs, none of which may be an input."""
    card = read(study, changes)
    if download:
        planning.download(card)
    layout = planning.resolve(card, results, planning_only=planning_only)
    if any(writes):
        protect_inputs(writes, [find_card(study), *keys.input_files(card)])
    return layout


def is_folder(study: str) -> bool:
    """Whether the argument names results. A folder with none in it does not hide the shipped card of its name."""
    return Path(study).is_dir() and (bool(views_on_show(Path(study))) or study not in shipped_cards())


def refuse_changes(changes: Sequence[str] | None) -> None:
    if changes:
        raise StudyError("--set changes a card, and does nothing to a folder of results.")


def on_show(folder: str, writes: Sequence[Path | None]) -> Layout:
    layout = Layout.on_show(Path(folder))
    protect_inputs(writes, paths_in(layout.resolved))
    return layout


def finished(study: str, changes: Sequence[str] | None, results: Path, writes: Sequence[Path]) -> Layout:
    """What a folder shows, or a card's own results, whichever card of that name ran last."""
    if is_folder(study):
        return on_show(study, writes)
    layout = of_card(study, changes, results, writes=writes)
    if not all(layout.table(name).exists() for name in products.tables_of(layout.study)):
        raise StudyError(
            f"{study} has no finished results as it is now, with this version of multiclosure. Run it first, or name "
            f"the folder {layout.root} for whatever ran there last."
        )
    return layout
