"""`multiclosure status`: how far a study has come, and which of its jobs failed."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from multiclosure import files
from multiclosure.closure.scenarios import Scenario
from multiclosure.fit import vetoes
from multiclosure.progress import duration
from multiclosure.storage import parquet
from multiclosure.storage.blocks import Block, cover
from multiclosure.storage.layout import Layout
from multiclosure.storage.replicas import read_fits
from multiclosure.workflow import logs, planning
from multiclosure.workflow.resources import Costs

FULL_DISK = 1_000_000
"""Free bytes. On a full disk a job cannot write the cause of its failure into its log."""


def status(layout: Layout, console: Console) -> None:
    seconds, damaged = _read_blocks(layout)
    headings = "fits done", "replicas done", "vetoed", "missing"
    table = Table("λ", "kind", "dataset", *(Column(heading, justify="right") for heading in headings), box=None)
    missing_by_folder = {}  # scenarios can share one
    for scenario, size in layout.scenarios.items():
        finished, _ = layout.blocks(scenario)
        sound = [block for block in finished if layout.block(scenario, block) not in damaged]
        _, holes = cover(sound, size.fits, size.replicas, size.replicas)
        unfinished_fits = {fit for block in holes for fit in block.fits}
        statuses = [replica.status for fit in read_fits(layout, scenario, sound) for replica in fit.replicas.values()]
        missing = missing_by_folder[layout.folder(scenario)] = sum(len(block) for block in holes)
        table.add_row(
            f"{scenario.lam:g}",
            _kind(scenario),
            scenario.dataset or "",
            f"{size.fits - len(unfinished_fits)} of {size.fits}",
            f"{len(statuses):,}",
            f"{len(statuses) - statuses.count(vetoes.OK):,}",
            f"{missing:,}",
        )
    console.print(table)

    to_fit = sum(missing_by_folder.values())
    used = sum(seconds.values())
    timed = sum(len(Block.parse(path.stem)) for path in seconds)
    estimate = Costs(layout.study, planning.checked_extent(layout, dry=True)).seconds_per_replica
    left = to_fit * (used / timed if timed else estimate)
    console.print(f"\nFitting time used: {duration(used)}. Left: about {duration(left)}. Both are on one core.")
    for path in sorted(damaged):
        console.print(f"Damaged, and to be fitted again: {path}")
    is_running = files.is_locked(layout.lock)
    for log in dict.fromkeys(_logs(layout)):
        if cause := logs.failure(log, running=is_running):
            console.print(f"Failed: {log}\n  {cause}")
    if not layout.stamp.exists() and layout.root.exists() and shutil.disk_usage(layout.root).free < FULL_DISK:
        console.print(f"The disk that holds {layout.root} is full.")
    if is_running:
        console.print("The study is running.")
    elif layout.stamp.exists() and not to_fit:
        console.print(f"The study is complete: {layout.root / 'report.html'}")
    else:
        console.print("The study is not complete, and is not running. Run it to go on.")


def _read_blocks(layout: Layout) -> tuple[dict[Path, float], set[Path]]:
    """The seconds that each sound block took, and the blocks that are damaged."""
    seconds = {}
    damaged = set()
    for scenario in layout.scenarios:
        for block in layout.blocks(scenario).finished:
            path = layout.block(scenario, block)
            try:
                seconds[path] = float(parquet.notes(parquet.read(path))["seconds"])
            except parquet.DamagedFileError:
                damaged.add(path)
    return seconds, damaged


def _kind(scenario: Scenario) -> str:
    if scenario.weighted:
        return f"{scenario.kind} weighted".strip()
    return scenario.kind or "plain"


def _logs(layout: Layout) -> Iterator[Path]:
    """The logs of the jobs that the card still needs, whatever their size was."""
    yield from layout.fits.glob("logs/*.log")
    for scenario in layout.scenarios:
        missing = {replica for block in layout.blocks(scenario).missing for replica in block}
        for log in sorted(layout.logs_of(layout.folder(scenario)).rglob("*.log")):
            if not missing.isdisjoint(Block.parse(log.stem)):
                yield log
    yield from sorted(layout.view.glob("logs/**/*.log"))
