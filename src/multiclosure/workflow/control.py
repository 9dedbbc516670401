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
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.progress import Progress
from multiclosure.workflow import logs, scan
from multiclosure.workflow.plan import Plan

if TYPE_CHECKING:
    from multiclosure.api.devices import Where
    from multiclosure.card.study import Study
    from multiclosure.storage.layout import Layout

REQUEST = "MULTICLOSURE_REQUEST"
"""`multiclosure run` puts its card, results folder and --set values in this variable, and `scan` its --vary."""
VIEWS = "MULTICLOSURE_VIEWS"
"""Jobs inherit the list of frozen views through this variable, and so never read the user's card."""
SCAN = "MULTICLOSURE_SCAN"
"""The folder of the scan, or nothing if the run is of one study."""
CODE = "MULTICLOSURE_CODE"
"""The hashes of the code that planned the run's studies, and that the views' hashes cover."""


@dataclass
class Run:
    """A run, as its main process knows it."""

    card: Path
    layouts: list["Layout"]
    """That of its study, or of each study of a scan."""
    plans: list[Plan]
    locks: list[IO[bytes]] = field(default_factory=list)

    def start(self) -> None:
        """Take the studies, check their data, and store what the jobs read. Snakemake calls this if there is work."""
        from multiclosure.api.preflight import check_files
        from multiclosure.storage import owners

        for layout, plan in zip(self.layouts, self.plans, strict=True):
            self.locks.append(claim(layout))
            check_files(layout.study)
            layout.freeze()
            plan.freeze()
            owners.record(layout, self.card)
        threading.Thread(target=_show_progress, args=[self.layouts], daemon=True).start()


def inherited_views() -> list[str]:
    return list(json.loads(os.environ[VIEWS]))


def inherited_plans() -> list[Plan]:
    """The plans of the run that submitted this cluster job."""
    return [Plan.load(Path(view)) for view in inherited_views()]


def scan_folder() -> Path | None:
    return Path(folder) if (folder := os.environ.get(SCAN)) else None


def scan_outputs(plans: Sequence[Plan]) -> list[str]:
    """The files of the scan's own report, if the run is a scan."""
    folder = scan_folder()
    if folder is None:
        return []
    stamp = scan.stamp(folder, [plan.view for plan in plans])
    return [*(str(folder / name) for name in scan.PRODUCTS), str(stamp)]


def request() -> dict[str, Any]:
    """What the command line of `multiclosure` asks for. It is empty if Snakemake was called directly."""
    return dict(json.loads(os.environ.get(REQUEST, "{}")))


def requested_run(
    cards: Sequence[str | Path], config: Mapping[str, Any], default: Path, where: "Where", *, dry: bool = False
) -> Run:
    """The run that the command line asks for.

    Args:
        cards: What Snakemake got as --configfile.
        config: What it got as --config.
        default: The card to run if none is named.
        where: Where the fit jobs will run.
        dry: Whether nothing will be run, so that nothing need be downloaded.
    """
    from multiclosure.card.yaml_text import as_typed, parse_changes
    from multiclosure.storage import keys
    from multiclosure.workflow import planning

    asked = request()
    if asked:
        cards = [*cards, asked["card"]]
    if len(cards) > 1:
        raise StudyError(f"A study has one card, and {len(cards)} were given: {', '.join(map(str, cards))}.")
    card = Path(cards[0]) if cards else default
    overrides = {**parse_changes(asked.get("set", [])), **config}
    results = Path(str(as_typed(overrides.pop("results", asked.get("results", "results")))))
    studies, folder = planning.studies_of(card, overrides, asked.get("vary", []), results)
    layouts = [_take_stock(study, card, folder, where, dry=dry) for study in studies]
    os.environ[SCAN] = str(folder) if asked.get("vary") else ""
    os.environ[VIEWS] = json.dumps([str(layout.view) for layout in layouts])
    os.environ[CODE] = " ".join({keys.code_hash(study.plugins) for study in studies})
    return Run(card, layouts, [planning.plan_of(layout) for layout in layouts])


def _take_stock(study: "Study", card: Path, results: Path, where: "Where", *, dry: bool) -> "Layout":
    """Find a study's files, and set the damaged ones aside. This comes before planning, which goes by file names."""
    from multiclosure.storage import owners
    from multiclosure.storage.damage import set_damaged_files_aside
    from multiclosure.workflow import planning

    if not dry:
        planning.download(study)
    layout = planning.resolve(study, results, where, planning_only=dry)
    if layout.root.is_dir():
        # If another run has the study, `start` refuses this one.
        with contextlib.suppress(BlockingIOError), files.lock(layout.lock, wait=False):
            set_damaged_files_aside(layout)
            if not dry and layout.view.is_dir():  # `start` is not called if there is nothing to do
                owners.record(layout, card)
    return layout


def with_spellings(config: Mapping[str, Any], arguments: Sequence[str]) -> dict[str, Any]:
    """Snakemake reads `--config name=1.10` as the number 1.1, so its numbers are read again from the `arguments`."""
    from multiclosure.card.yaml_text import parse_changes

    numbers = {key for key, value in config.items() if type(value) in (int, float)}
    return {**config, **parse_changes(argument for argument in arguments if argument.partition("=")[0] in numbers)}


def claim(layout: "Layout") -> IO[bytes]:
    """Take the study for this process alone, until the returned file is closed."""
    try:
        return files.lock(layout.lock, wait=False)
    except BlockingIOError:
        raise StudyError(f"{layout.root} is in use by another run. Wait for that run, or stop it.") from None


def _show_progress(layouts: Sequence["Layout"]) -> None:
    """Until every block is there, say how many replicas are fitted. Running jobs tell through their logs."""
    waiting = {}
    log_of = {}
    for layout in layouts:
        for path, block in layout.missing().items():
            waiting[path] = block
            log_of[path] = layout.logs_of(path.parent) / f"{block}.log"
    total = sum(len(block) for block in waiting.values())
    if total:
        print(f"Replicas to fit: {total:,}, in {len(waiting):,} jobs", file=sys.stderr, flush=True)
    progress = Progress("Replicas fitted", total, interval=15)
    started = time.time()
    shown = 0
    while waiting:
        time.sleep(5 + len(waiting) / 20)  # asking a shared file system about many files is not free
        waiting = {path: block for path, block in waiting.items() if not path.exists()}
        left = 0.0
        for path, block in waiting.items():
            left += len(block) * (1 - logs.share_fitted(log_of[path], started))
        done = round(total - left)
        if waiting and done != shown:
            progress.update(done)
            shown = done
