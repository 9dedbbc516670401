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
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.progress import Progress
from multiclosure.workflow import logs
from multiclosure.workflow.plan import Plan

if TYPE_CHECKING:
    from multiclosure.api.devices import Where
    from multiclosure.storage.layout import Layout

REQUEST = "MULTICLOSURE_REQUEST"
"""`multiclosure run` puts its card, results folder and --set values in this variable."""
VIEW = "MULTICLOSURE_VIEW"
"""Jobs inherit the frozen view through this variable, and so never read the user's card."""
CODE = "MULTICLOSURE_CODE"
"""The hash of the code that planned the run, and that the view's hash covers."""


@dataclass
class Run:
    """A run, as its main process knows it."""

    card: Path
    layout: "Layout"
    plan: Plan
    lock: IO[bytes] | None = None

    def start(self) -> None:
        """Take the study, check its data, and store what the jobs read. Snakemake calls this if there is work to do."""
        from multiclosure.api.preflight import check_files
        from multiclosure.storage import owners

        self.lock = claim(self.layout)
        check_files(self.layout.study)
        self.layout.freeze()
        self.plan.freeze()
        owners.record(self.layout, self.card)
        threading.Thread(target=_show_progress, args=[self.layout], daemon=True).start()


def inherited_plan() -> Plan:
    """The plan of the run that submitted this cluster job."""
    return Plan.load(Path(os.environ[VIEW]))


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
    from multiclosure.card.study import read_study
    from multiclosure.card.yaml_text import as_typed, parse_changes
    from multiclosure.storage import keys, owners
    from multiclosure.storage.damage import set_damaged_files_aside
    from multiclosure.workflow import planning

    request = json.loads(os.environ.get(REQUEST, "{}"))
    if request:
        cards = [*cards, request["card"]]
    if len(cards) > 1:
        raise StudyError(f"A study has one card, and {len(cards)} were given: {', '.join(map(str, cards))}.")
    card = Path(cards[0]) if cards else default
    overrides = {**parse_changes(request.get("set", [])), **config}
    results = overrides.pop("results", request.get("results", "results"))

    study = read_study(card, overrides)
    if not dry:
        planning.download(study)
    layout = planning.resolve(study, Path(str(as_typed(results))), where, planning_only=dry)
    os.environ[VIEW] = str(layout.view)
    os.environ[CODE] = keys.code_hash(study.plugins)
    if layout.root.is_dir():
        # This comes before planning, which goes by file names. If another run has the study, `start` refuses this one.
        with contextlib.suppress(BlockingIOError), files.lock(layout.lock, wait=False):
            set_damaged_files_aside(layout)
            if not dry and layout.view.is_dir():  # `start` is not called if there is nothing to do
                owners.record(layout, card)
    return Run(card, layout, planning.plan_of(layout))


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


def _show_progress(layout: "Layout") -> None:
    """Until every block is there, say how many replicas are fitted. Running jobs tell through their logs."""
    waiting = layout.missing()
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
            left += len(block) * (1 - logs.share_fitted(layout.logs_of(path.parent) / f"{block}.log", started))
        done = round(total - left)
        if waiting and done != shown:
            progress.update(done)
            shown = done
