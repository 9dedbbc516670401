"""`multiclosure status`: how far a study has come, and which of its jobs failed."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from multiclosure import files, plan
from multiclosure.fit import vetoes
from multiclosure.jobs import logs, resources
from multiclosure.jobs.summaries import vetoed_fits
from multiclosure.plan import Block
from multiclosure.progress import duration
from multiclosure.storage import parquet
from multiclosure.storage.layout import Layout

FULL_DISK = 1_000_000
"""Free bytes. On a full disk a job cannot write the cause of its failure into its log."""


def status(layout: Layout, console: Console) -> None:
    headings = "fits done", "replicas done", "vetoed", "missing"
    table = Table("λ", "kind", "dataset", *(Column(heading, justify="right") for heading in headings), box=None)
    timed: dict[Path, tuple[int, float]] = {}
    damaged, left = set(), {}
    for arm in layout.arms:
        fits, replicas = layout.size(arm)
        sound = []
        for block in layout.blocks(arm)[0]:
            path = layout.block(arm, block)
            try:
                timed[path] = len(block), float(parquet.notes(parquet.read(path))["seconds"])
                sound.append(block)
            except parquet.DamagedFileError:
                damaged.add(path)
        holes = plan.cover(sound, fits, replicas, replicas)[1]
        complete, done, vetoed = fits - len({fit for block in holes for fit in block.fits}), 0, 0
        for rows in vetoed_fits(layout, arm, sound):
            done += len(rows)
            vetoed += sum(row["status"] != vetoes.OK for row in rows)
        left[layout.folder(arm)] = missing = sum(map(len, holes))
        table.add_row(
            f"{arm.lam:g}",
            " ".join(filter(None, [arm.kind, arm.weighted and "weighted"])) or "plain",
            arm.dataset or "",
            f"{complete} of {fits}",
            *(f"{n:,}" for n in (done, vetoed, missing)),
        )
    console.print(table)

    count, seconds = sum(n for n, _ in timed.values()), sum(s for _, s in timed.values())
    to_fit, running = sum(left.values()), files.is_locked(layout.lock)
    remaining = to_fit * seconds / count if count else resources.fit_seconds(to_fit, layout.spec)
    console.print(f"\nFitting time used: {duration(seconds)}. Left: about {duration(remaining)}. Both are on one core.")
    for path in sorted(damaged):
        console.print(f"Damaged, and to be fitted again: {path}")
    for log in dict.fromkeys(_logs(layout)):
        if cause := logs.failure(log, running=running):
            console.print(f"Failed: {log}\n  {cause}")
    if not layout.stamp.exists() and layout.root.exists() and shutil.disk_usage(layout.root).free < FULL_DISK:
        console.print(f"The disk that holds {layout.root} is full.")
    if running:
        console.print("The study is running.")
    elif layout.stamp.exists() and not to_fit:
        console.print(f"The study is complete: {layout.root / 'report.html'}")
    else:
        console.print("The study is not complete, and is not running. Run it to go on.")


def _logs(layout: Layout) -> Iterator[Path]:
    """The logs of the jobs that the card still needs, whatever their size was."""
    yield from layout.fits.glob("logs/*.log")
    for arm in layout.arms:
        missing = {cell for block in layout.blocks(arm)[1] for cell in block}
        found = sorted((layout.fits / "logs" / layout.folder(arm).relative_to(layout.fits)).glob("*.log"))
        yield from (log for log in found if not missing.isdisjoint(Block.parse(log.stem)))
    yield from sorted(layout.view.glob("logs/**/*.log"))
