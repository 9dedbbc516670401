"""What the Snakefile does outside its rules: find the study, check it, and guard it.

Every cluster job parses the Snakefile again, so only the main process may import more than the standard library.
"""

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.workflow import scan, terminal, work, workers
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


EXPLAINED = 3
"""The exit status of Snakemake after a mistake that has been shown to the user."""


@dataclass
class Run:
    """A run, as its main process knows it."""

    card: Path
    layouts: list[Layout]
    """That of its study, or of each study of a scan."""
    plans: list[Plan]
    where: Where
    locks: list[IO[bytes]] = field(default_factory=list)
    display: terminal.Display | None = None
    has_shown_failures: bool = False

    def is_finished(self) -> bool:
        return all(map(Plan.is_finished, self.plans)) and all(Path(path).exists() for path in scan_outputs(self.plans))

    def start(self, cores: int | None) -> None:
        """Take the studies, and store what the jobs read. Snakemake calls this if there is work."""
        from multiclosure.storage import owners

        for layout, plan in zip(self.layouts, self.plans, strict=True):
            self.locks.append(claim(layout))
            layout.freeze()
            plan.freeze()
            owners.record(layout, self.card)
        trains = any(layout.study.fitted_model.is_trained and layout.missing() for layout in self.layouts)
        workers.parent().load(workers.OF_TRAINING if trains and self.where == "here" else ())
        on_gpu = any(plan.device == "cuda" for plan in self.plans)
        self.display = terminal.Display(*work.to_do(self.plans), cores=1 if on_gpu else cores or 1)

    def show_results(self) -> None:
        if self.display:
            self.display.stop()
        if self.is_finished():
            terminal.show_results((scan_folder() or self.layouts[0].root) / "report.html")

    def show_failures(self) -> None:
        if not self.display:
            return
        self.display.stop()
        folders = [folder / "logs" for layout in self.layouts for folder in (layout.fits, layout.view)]
        of_jobs = sorted(log for folder in folders for log in folder.rglob("*.log"))
        of_scan = [folder / "report.log"] if (folder := scan_folder()) else []
        self.has_shown_failures = terminal.show_failures(of_jobs + of_scan, self.display.started)


planned: list[tuple[object, Run]] = []
"""`multiclosure run` plans before it starts Snakemake, and leaves the plan here, beside what it was made for."""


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
    cards: Sequence[str | Path], config: Mapping[str, Any], default: Path, where: Where, *, dry: bool = False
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
    made_for = asked, card, dict(config), where, dry
    if planned and planned[-1][0] == made_for:
        return planned[-1][1]
    overrides = {**parse_changes(asked.get("set", [])), **config}
    results = Path(str(as_typed(overrides.pop("results", asked.get("results", "results")))))
    studies, folder = planning.studies_of(card, overrides, asked.get("vary", []), results)
    layouts = [_take_stock(study, card, folder, where, dry=dry) for study in studies]
    os.environ[SCAN] = str(folder) if asked.get("vary") else ""
    os.environ[VIEWS] = json.dumps([str(layout.view) for layout in layouts])
    os.environ[CODE] = " ".join({keys.code_hash(study.plugins) for study in studies})
    plans = [planning.plan_of(layout, planning.checked_extent(layout, dry=dry and not asked)) for layout in layouts]
    planned.append((made_for, Run(card, layouts, plans, where)))
    return planned[-1][1]


def _take_stock(study: Study, card: Path, results: Path, where: Where, *, dry: bool) -> Layout:
    """Find a study's files, and set the damaged ones aside. This comes before planning, which goes by file names."""
    from multiclosure.storage import owners
    from multiclosure.storage.damage import set_damaged_files_aside
    from multiclosure.workflow import planning, reuse

    if not dry:
        planning.download(study)
    layout = planning.resolve(study, results, where, planning_only=dry)
    if layout.root.is_dir():
        # If another run has the study, `start` refuses this one.
        with contextlib.suppress(BlockingIOError), files.lock(layout.lock, wait=False):
            if not dry and not layout.view.is_dir():
                reuse.copy_unchanged_pieces(layout)
            set_damaged_files_aside(layout)
            if not dry and layout.view.is_dir():  # `start` is not called if there is nothing to do
                owners.record(layout, card)
    return layout


def with_spellings(config: Mapping[str, Any], arguments: Sequence[str]) -> dict[str, Any]:
    """Snakemake reads `--config name=1.10` as the number 1.1, so its numbers are read again from the `arguments`."""
    from multiclosure.card.yaml_text import parse_changes

    numbers = {key for key, value in config.items() if type(value) in (int, float)}
    return {**config, **parse_changes(argument for argument in arguments if argument.partition("=")[0] in numbers)}


def claim(layout: Layout) -> IO[bytes]:
    """Take the study for this process alone, until the returned file is closed."""
    try:
        return files.lock(layout.lock, wait=False)
    except BlockingIOError:
        raise StudyError(f"{layout.root} is in use by another run. Wait for that run, or stop it.") from None
