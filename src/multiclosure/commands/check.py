"""`multiclosure check`: validate a study, and show its datasets, jobs and cost."""

from rich.console import Console
from rich.table import Column, Table

from multiclosure.data.covariance import Covariance
from multiclosure.jobs import resources
from multiclosure.jobs.prepare import check_data
from multiclosure.layout import Layout
from multiclosure.progress import duration


def check(layout: Layout, console: Console) -> None:
    card, data = layout.card, check_data(layout)
    parts = Covariance.of(data).parts
    table = Table(
        "dataset", "variant", "role", Column("points", justify="right"), Column("correlated", justify="right"), box=None
    )
    points = {"in": 0, "inconsistent": 0, "out": 0}
    for entry, dataset in zip(card["datasets"], data, strict=True):
        points[entry["role"]] += len(dataset.index)
        counts = len(dataset.index), len(parts[dataset.name].labels)
        table.add_row(dataset.name, entry["variant"] or "", entry["role"], *map(str, counts))
    console.print(table)
    console.print(
        f"\nPoints: {points['in'] + points['inconsistent']} in sample, of which {points['inconsistent']} are "
        f"inconsistent, and {points['out']} out of sample."
    )
    console.print(f"Scan: {card['fits']} fits × {card['replicas']} replicas at λ = {_listed(card['lambdas'])}.")
    if flagging := card["flagging"]:
        console.print(
            f"Weighted refits: {len(flagging['datasets'])} datasets × {flagging['fits']} fits × "
            f"{flagging['replicas']} replicas at λ = {_listed(flagging['lambdas'])}."
        )
    missing = layout.missing().values()
    seconds = resources.fit_seconds(sum(map(len, missing)), card["model"]["epochs"])
    console.print(f"Still to fit: {sum(map(len, missing)):,} replicas in {len(missing):,} jobs.")
    console.print(f"Estimated cost: {duration(seconds)} on one core. Results go to {layout.root}.")
    console.print("The card is valid.")


def _listed(lambdas: list[float]) -> str:
    return ", ".join(f"{lam:g}" for lam in lambdas)
