"""`multiclosure check`: validate a study, and show its datasets, jobs and cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.table import Column, Table

from multiclosure.api.fitting import seconds_per_repair
from multiclosure.api.preflight import check_files
from multiclosure.arrays import BoolArray
from multiclosure.card.analysis import Flagging, nulls_needed
from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.closure.inconsistency import scaling_masks
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.selection import name_of
from multiclosure.data.correlations import MATRIX, STATISTICAL_MATRIX
from multiclosure.data.measurement import Measurement
from multiclosure.progress import duration
from multiclosure.storage.layout import Layout
from multiclosure.workflow.resources import seconds_per_replica


def check(layout: Layout, console: Console, *, systematics: bool = False) -> None:
    """With `systematics`, those of every dataset are listed, and not only those that λ touches."""
    study = layout.study
    notes: list[str] = []
    measurements = check_files(study, notes)
    console.print(_datasets(study, measurements))
    if notes:
        console.print("\nLeft out:")
        for note in dict.fromkeys(notes):
            console.print(f"  {note}", markup=False, emoji=False, highlight=False, soft_wrap=True)
    _show_systematics(study, measurements, console, of_all=systematics)

    points: Counter[str] = Counter()
    for entry, measurement in zip(study.datasets, measurements, strict=True):
        points[entry.role] += len(measurement.index)
    console.print(
        f"\nPoints: {points['in'] + points['inconsistent']} in sample, of which {points['inconsistent']} are "
        f"inconsistent, and {points['out']} out of sample."
    )
    fits, replicas = layout.scenarios[Scenario(study.lambdas[0])]
    console.print(f"Scan: {fits} fits × {replicas} replicas at λ = {_listed(study.lambdas)}.")
    if study.flagging:
        _show_flagging(study, study.flagging, console)
    if study.repair:
        console.print("Each of the scan's fits is repaired, and fitted again.")
    missing = layout.missing()
    blocks = missing.values()
    to_fit = sum(len(block) for block in blocks)
    console.print(f"Still to fit: {to_fit:,} replicas in {len(blocks):,} jobs.")
    repaired_folders = {layout.folder(scenario) for scenario in scenarios.repaired(study)}
    to_repair = sum(len(block.fits) for path, block in missing.items() if path.parent in repaired_folders)
    cost = duration(to_fit * seconds_per_replica(study) + to_repair * seconds_per_repair(study))
    console.print(f"Estimated cost: {cost} on one core. Results go to {layout.root}.")
    console.print("The card is valid.")


def _datasets(study: Study, measurements: Sequence[Measurement]) -> Table:
    counts = [Column(heading, justify="right") for heading in ("points", "correlated")]
    table = Table("dataset", "variant", "role", *counts, box=None)
    for entry, measurement in zip(study.datasets, measurements, strict=True):
        sizes = str(len(measurement.index)), str(len(measurement.systematics()))
        table.add_row(measurement.name, ", ".join(entry.variants), entry.role, *sizes)
    return table


def _show_flagging(study: Study, flagging: Flagging, console: Console) -> None:
    fits, replicas = study.refit_size
    console.print(f"The joint likelihood tests all {len(study.in_sample)} fitted datasets.")
    if not (study.refitted or flagging.null_fits):
        return
    console.print(
        f"Weighted refits: {len(study.refitted)} datasets × {fits} fits × {replicas} replicas at "
        f"λ = {_listed(flagging.lambdas)}."
    )
    per_null_universe = (len(study.refitted) + 1) * len(flagging.lambdas) * replicas
    counts = {"it takes at least": nulls_needed(flagging.alpha), "the card has": flagging.null_fits or 0}
    for words, count in counts.items():
        total = count * per_null_universe
        console.print(
            f"Null universes at α = {flagging.alpha:g}: {words} {count}, which are {total:,} replicas, "
            f"or {duration(total * seconds_per_replica(study))} on one core."
        )


def _show_systematics(study: Study, measurements: Sequence[Measurement], console: Console, *, of_all: bool) -> None:
    scaled = {} if study.truth.measured else scaling_masks(study.datasets, measurements)
    sharers = defaultdict(list)
    for measurement in measurements:
        for label in measurement.systematics():
            sharers[label].append(measurement.name)
    for measurement in measurements:
        if of_all or measurement.name in scaled:
            console.print(f"\nThe correlated systematics of {measurement.name}:")
            console.print(_systematics(measurement, scaled.get(measurement.name), sharers))
    if not of_all:
        console.print("\n--systematics lists the systematics of every dataset.")


def _systematics(measurement: Measurement, scaled: BoolArray | None, sharers: Mapping[str, list[str]]) -> Table:
    """`scaled` (points, systematics) marks what λ multiplies, and `sharers` has the datasets of each systematic."""
    positions = measurement.systematics()
    columns = {label: column for column, label in enumerate(positions)}
    # The systematics that stand for one matrix have one name, and share a row.
    rows: dict[object, list[str]] = defaultdict(list)
    for label, position in positions.items():
        source = measurement.sources[position]
        rows[source if source.name in (MATRIX, STATISTICAL_MATRIX) else label].append(label)

    table = Table("systematic", "treatment", Column("rms size", justify="right"), "times λ", "shared with", box=None)
    for labels in rows.values():
        source = measurement.sources[positions[labels[0]]]
        sizes = measurement.sizes[:, [positions[label] for label in labels]]
        relative_size = np.linalg.norm(sizes) / (np.linalg.norm(measurement.values) or np.nan)
        count = 0 if scaled is None else scaled[:, [columns[label] for label in labels]].any(axis=1).sum()
        others = [name for name in sharers[labels[0]] if name != measurement.name]
        shared = ", ".join(others) if len(others) < 3 else f"{len(others)} datasets"
        table.add_row(
            escape(name_of(source)),
            source.treatment,
            f"{relative_size:.2%}",
            f"{count} points" if count else "",
            shared,
        )
    return table


def _listed(lambdas: Iterable[float]) -> str:
    return ", ".join(f"{lam:g}" for lam in lambdas)
