"""`multiclosure check`: validate a study, and show its datasets, jobs and cost."""

from collections import defaultdict

import numpy as np
from rich.console import Console
from rich.markup import escape
from rich.table import Column, Table

from multiclosure.card.analysis import nulls_needed
from multiclosure.card.study import Study
from multiclosure.data.correlations import MATRIX, STATISTICAL_MATRIX
from multiclosure.data.covariance import Covariance
from multiclosure.data.inconsistency import name_of, scaled_entries
from multiclosure.data.measurement import Measurement
from multiclosure.jobs import resources
from multiclosure.jobs.prepare import check_data
from multiclosure.jobs.resolve import study_of
from multiclosure.plan import Arm
from multiclosure.progress import duration
from multiclosure.storage.layout import Layout


def check(layout: Layout, console: Console, *, systematics: bool = False) -> None:
    notes: list[str] = []
    card, study, data = layout.card, study_of(layout), check_data(layout, notes)
    parts = Covariance.of(data).parts
    table = Table(
        "dataset", "variant", "role", Column("points", justify="right"), Column("correlated", justify="right"), box=None
    )
    points = {"in": 0, "inconsistent": 0, "out": 0}
    for entry, dataset in zip(study.datasets, data, strict=True):
        points[entry.role] += len(dataset.index)
        counts = len(dataset.index), len(parts[dataset.name].labels)
        table.add_row(dataset.name, ", ".join(entry.variants), entry.role, *map(str, counts))
    console.print(table)
    if notes:
        console.print("\nLeft out of the tables:")
        for note in dict.fromkeys(notes):
            console.print(f"  {note}", markup=False, emoji=False, highlight=False, soft_wrap=True)
    _list_systematics(study, data, console, everything=systematics)
    console.print(
        f"\nPoints: {points['in'] + points['inconsistent']} in sample, of which {points['inconsistent']} are "
        f"inconsistent, and {points['out']} out of sample."
    )
    fits = layout.size(Arm(card["lambdas"][0]))[0]
    console.print(f"Scan: {fits} fits × {card['replicas']} replicas at λ = {_listed(card['lambdas'])}.")
    if flagging := card["flagging"]:
        console.print(
            f"Weighted refits: {len(flagging['datasets'])} datasets × {flagging['fits'] or 1} fits × "
            f"{flagging['replicas']} replicas at λ = {_listed(flagging['lambdas'])}."
        )
        each = (len(flagging["datasets"]) + 1) * len(flagging["lambdas"]) * flagging["replicas"]
        for words, count in (
            ("it takes at least", nulls_needed(flagging["alpha"])),
            ("the card has", flagging["null_fits"]),
        ):
            cost = duration(resources.fit_seconds(count * each, layout.spec))
            console.print(
                f"Null universes at α = {flagging['alpha']:g}: {words} {count}, which are {count * each:,} replicas, "
                f"or {cost} on one core."
            )
    missing = layout.missing().values()
    seconds = resources.fit_seconds(sum(map(len, missing)), layout.spec)
    console.print(f"Still to fit: {sum(map(len, missing)):,} replicas in {len(missing):,} jobs.")
    console.print(f"Estimated cost: {duration(seconds)} on one core. Results go to {layout.root}.")
    console.print("The card is valid.")


def _list_systematics(study: Study, data: list[Measurement], console: Console, *, everything: bool) -> None:
    """Those of the datasets that λ touches, or of all."""
    scaled, users = {} if study.truth.measured else scaled_entries(study.datasets, data), defaultdict(list)
    for dataset in data:
        for label in dataset.systematics():
            users[label].append(dataset.name)
    for dataset in data:
        if everything or dataset.name in scaled:
            table = Table(
                "systematic", "treatment", Column("rms size", justify="right"), "times λ", "shared with", box=None
            )
            # The systematics that stand for one matrix have one name, and share a row.
            by_name = defaultdict(list)
            for column, (label, position) in enumerate(dataset.systematics().items()):
                source = dataset.sources[position]
                by_name[source if source.name in (MATRIX, STATISTICAL_MATRIX) else label].append(
                    (column, label, position)
                )
            for members in by_name.values():
                columns, labels, positions = map(list, zip(*members, strict=True))
                source = dataset.sources[positions[0]]
                others = [name for name in users[labels[0]] if name != dataset.name]
                size = np.linalg.norm(dataset.sizes[:, positions]) / (np.linalg.norm(dataset.values) or np.nan)
                count = scaled[dataset.name][:, columns].any(axis=1).sum() if dataset.name in scaled else 0
                shared = ", ".join(others) if len(others) < 3 else f"{len(others)} datasets"
                table.add_row(
                    escape(name_of(source)), source.treatment, f"{size:.2%}", f"{count} points" if count else "", shared
                )
            console.print(f"\nThe correlated systematics of {dataset.name}:")
            console.print(table)
    if not everything:
        console.print("\n--systematics lists the systematics of every dataset.")


def _listed(lambdas: list[float]) -> str:
    return ", ".join(f"{lam:g}" for lam in lambdas)
