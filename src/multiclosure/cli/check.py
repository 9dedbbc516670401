"""`multiclosure check`: validate a study, and show its datasets, jobs and cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.table import Column, Table

from multiclosure.api.preflight import check_files
from multiclosure.arrays import BoolArray
from multiclosure.card.analysis import Flagging, nulls_needed
from multiclosure.card.study import Study
from multiclosure.closure.inconsistency import scaling_masks
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.selection import name_of
from multiclosure.data.correlations import MATRIX, STATISTICAL_MATRIX
from multiclosure.data.measurement import Measurement
from multiclosure.progress import duration
from multiclosure.storage.layout import Layout
from multiclosure.workflow import planning, work
from multiclosure.workflow.resources import Costs, Extent

MOST_LISTED = 10
"""So many datasets, and so many notes, leave room for the rest on one screen."""


def check(layout: Layout, console: Console, *, whole: bool = False, systematics: bool = False) -> None:
    """With `whole`, no list is cut short. With `systematics`, those of every dataset are listed."""
    study = layout.study
    notes: list[str] = []
    measurements, parameters = check_files(study, notes)
    extent = Extent.of(measurements, parameters)
    costs = Costs(study, extent)
    scaled = {} if study.truth.measured else scaling_masks(study.datasets, measurements)
    _show_datasets(study, measurements, scaled, console, None if whole else MOST_LISTED)
    if distinct := list(dict.fromkeys(notes)):
        console.print("\nLeft out:")
        for note in distinct if whole else distinct[:MOST_LISTED]:
            console.print(f"  {note}", markup=False, emoji=False, highlight=False, soft_wrap=True)
        if not whole and len(distinct) > MOST_LISTED:
            console.print(f"  … and {len(distinct) - MOST_LISTED} more, which --datasets lists.")
    if systematics:
        _show_systematics(measurements, scaled, console)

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
        _show_flagging(study, study.flagging, costs, console)
    if study.repair:
        console.print("Each of the scan's fits is repaired, and fitted again.")
    _, jobs = work.to_do([planning.plan_of(layout, extent)])
    to_fit = [job.replicas for job in jobs if job.replicas]
    console.print(f"Still to fit: {sum(to_fit):,} replicas in {len(to_fit):,} job{'' if len(to_fit) == 1 else 's'}.")
    gigabytes = max(costs.fit_megabytes, costs.analysis_megabytes) / 1000
    cost = duration(sum(job.seconds for job in jobs))
    console.print(f"Estimated cost: {cost} on one core, and up to {gigabytes:.1f} GB for a job.")
    console.print(f"The card is valid. Results go to {layout.root}.")


def _show_datasets(
    study: Study,
    measurements: Sequence[Measurement],
    scaled: Mapping[str, BoolArray],
    console: Console,
    most: int | None,
) -> None:
    """If there are more than `most`, those that λ touches are shown, and then those that are not fitted."""
    pairs = list(zip(study.datasets, measurements, strict=True))
    shown = pairs
    if most and len(pairs) > most:
        shown = sorted(pairs, key=lambda pair: (pair[0].dataset not in scaled, pair[0].role == "in"))[:most]
    counts = [Column(heading, justify="right") for heading in ("points", "correlated", "times λ" if scaled else "")]
    table = Table("dataset", "variant", "role", *counts, box=None)
    for entry, measurement in shown:
        n_scaled = str(scaled[entry.dataset].any(axis=0).sum()) if entry.dataset in scaled else ""
        sizes = str(len(measurement.index)), str(len(measurement.systematics())), n_scaled
        table.add_row(measurement.name, ", ".join(entry.variants), entry.role, *sizes)
    console.print(table)
    if len(shown) < len(pairs):
        console.print(f" … and {len(pairs) - len(shown):,} more. --datasets lists all, and --systematics theirs.")
    elif most:
        console.print(" --systematics lists their systematics.")


def _show_flagging(study: Study, flagging: Flagging, costs: Costs, console: Console) -> None:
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
            f"or {duration(total * costs.seconds_per_replica)} on one core."
        )


def _show_systematics(measurements: Sequence[Measurement], scaled: Mapping[str, BoolArray], console: Console) -> None:
    sharers = defaultdict(list)
    for measurement in measurements:
        for label in measurement.systematics():
            sharers[label].append(measurement.name)
    for measurement in measurements:
        console.print(f"\nThe correlated systematics of {measurement.name}:")
        console.print(_systematics(measurement, scaled.get(measurement.name), sharers))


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
        owners = sharers[labels[0]]
        is_short = len(owners) < 4
        shared = (
            ", ".join(name for name in owners if name != measurement.name)
            if is_short
            else f"{len(owners) - 1} datasets"
        )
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
