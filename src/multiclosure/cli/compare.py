"""`multiclosure compare`: two finished studies side by side."""

from pathlib import Path

from rich.console import Console

from multiclosure import files, hashing
from multiclosure.api.results import Results
from multiclosure.cli import output
from multiclosure.errors import StudyError
from multiclosure.estimators.comparison import compare as compare_tables
from multiclosure.report import comparison, typeset
from multiclosure.report.verdict import WORDS
from multiclosure.storage.layout import Layout
from multiclosure.storage.results import results_of

WRITTEN = ("comparison.csv", "comparison.parquet", "comparison.tex", "figure.csv", "figure.pdf", "figure.png")


def compare(first: Layout, second: Layout, out: Path | None, console: Console) -> None:
    studies = {f"A: {first.card.name}": _opened(first), f"B: {second.card.name}": _opened(second)}
    tables = {name: results.tables for name, results in studies.items()}
    table = compare_tables(*tables.values())
    if table.empty:
        raise StudyError(f"{first.root} and {second.root} have no λ in common.")
    for name, results in studies.items():
        console.print(name)
        if "verdicts" in results.tables:
            for row in results.tables["verdicts"].to_dict("records"):
                console.print(f"  At λ = {row['lambda']:g}: {WORDS[row['verdict']]}")
    shown = comparison.summary(table)
    output.show(console, shown)
    console.print("The ratio is of true errors to quoted ones, from R_b and its exact value R_b_faithful. 1 is best.")
    console.print("Errors are from resampling fits: the same ones in both studies, where they have the same universes.")
    if out is not None:
        made_from = hashing.digest([first.view_hash, second.view_hash])
        for suffix in "csv", "parquet":
            output.write(out / f"comparison.{suffix}", table, made_from)
        files.write(out / "comparison.tex", typeset.latex(shown))
        for suffix, content in comparison.render(table, tables).items():
            files.write(out / f"figure.{suffix}", content)
        console.print(f"Wrote every dataset's comparison, and a figure, to {out}.")


def _opened(layout: Layout) -> Results:
    if layout.card.truth.measured:
        raise StudyError(f"{layout.root} is a diagnosis of measured data, which has no estimators to compare.")
    return results_of(layout)
