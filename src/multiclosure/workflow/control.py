"""What the Snakefile does outside its rules: find the study, guard it, and report progress.

Every cluster job parses the Snakefile again, so only the main process may import more than the standard library.
"""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from multiclosure import files, provenance
from multiclosure.errors import StudyError
from multiclosure.workflow import logs
from multiclosure.storage import owners
from multiclosure.jobs.devices import Where
from multiclosure.progress import Progress
from multiclosure.storage.layout import Layout

REQUEST = "MULTICLOSURE_REQUEST"
"""`multiclosure run` puts its card, results folder and --set values in this variable."""

VIEW = "MULTICLOSURE_VIEW"
"""Jobs inherit the frozen view through this variable, and so never read the user's card."""

CODE = "MULTICLOSURE_CODE"
"""The hash of the code that planned the run, and that the view's hash covers."""

_locks: list[IO[bytes]] = []
_cards: list[Path] = []


def inherited() -> Layout:
    return Layout.load(Path(os.environ[VIEW]))


def requested(
    cards: Sequence[str | Path], config: Mapping[str, Any], default: Path, where: Where, *, dry: bool = False
) -> Layout:
    """The study that the command line asks for, given Snakemake's --configfile and --config."""
    from multiclosure.card.sections import as_typed, parse_changes
    from multiclosure.card.study import read_study
    from multiclosure.jobs.repair import repair
    from multiclosure.jobs.resolve import download
    from multiclosure.workflow.planning import resolve

    request = json.loads(os.environ.get(REQUEST, "{}"))
    cards = [*cards, *([request["card"]] if request else [])]
    if len(cards) > 1:
        raise StudyError(f"A study has one card, and {len(cards)} were given: {', '.join(map(str, cards))}.")
    overrides = {**parse_changes(request.get("set", [])), **config}
    results = Path(str(as_typed(overrides.pop("results", request.get("results", "results")))))
    card = Path(cards[0]) if cards else default
    study = read_study(card, overrides)
    if not dry:
        download(study)
    layout = resolve(study, results, where, planning_only=dry)
    os.environ[VIEW], os.environ[CODE] = str(layout.view), provenance.code_hash()
    _cards[:] = [card]
    if layout.root.is_dir():
        # Before planning, which goes by file names. If another run has the study, `start` refuses this one.
        with contextlib.suppress(BlockingIOError), files.lock(layout.lock, wait=False):
            repair(layout)
            if not dry and layout.view.is_dir():  # `start` is not called if there is nothing to do
                owners.record(layout, card)
    return layout


def with_spellings(config: Mapping[str, Any], arguments: Sequence[str]) -> dict[str, Any]:
    """Snakemake reads `--config name=1.10` as the number 1.1, so its numbers are read again from the `arguments`."""
    from multiclosure.card.sections import parse_changes

    numbers = {key for key, value in config.items() if type(value) in (int, float)}
    return {**config, **parse_changes(each for each in arguments if each.partition("=")[0] in numbers)}


def claim(layout: Layout) -> IO[bytes]:
    """Take the study for this process alone."""
    try:
        return files.lock(layout.lock, wait=False)
    except BlockingIOError:
        raise StudyError(f"{layout.root} is in use by another run. Wait for that run, or stop it.") from None


def start(layout: Layout) -> None:
    from multiclosure.jobs.prepare import check_data

    _locks.append(claim(layout))
    check_data(layout)
    layout.freeze()
    owners.record(layout, _cards[0])
    threading.Thread(target=_watch, args=[layout], daemon=True).start()


def _watch(layout: Layout) -> None:
    waiting = layout.missing()
    total = sum(map(len, waiting.values()))
    if total:
        print(f"Replicas to fit: {total:,}, in {len(waiting):,} jobs", file=sys.stderr, flush=True)
    progress, since, shown = Progress("Replicas fitted", total, interval=15), time.time(), 0
    while waiting:
        time.sleep(5 + len(waiting) / 20)  # asking a shared file system about many files is not free
        waiting = {path: block for path, block in waiting.items() if not path.exists()}
        left = sum(
            len(block) * (1 - logs.share_trained(layout.block_log(path), since)) for path, block in waiting.items()
        )
        if waiting and (done := round(total - left)) != shown:
            progress.update(shown := done)
