"""`multiclosure compare`: two finished studies side by side."""

from pathlib import Path

from rich.console import Console

from multiclosure import files, hashing
from multiclosure.cli import output
from multiclosure.errors import StudyError
from multiclosure.estimators.comparison import compare as compare_estimators
from multiclosure.flagging.diagnosis import compare as compare_datasets
from multiclosure.report import before_and_after, comparison, typeset
from multiclosure.report.verdict import WORDS
from multiclosure.storage.layout import Layout
from multiclosure.storage.results import results_of

WRITTEN = ("comparison.csv", "comparison.parquet", "comparison.tex", "figure.csv", "figure.pdf", "figure.png")


def compare(first: Layout, second: Layout, out: Path | None, console: Console) -> None:
    if first.card.truth.measured != second.card.truth.measured:
        measured, closure = (first, second) if first.card.truth.measured else (second, first)
        raise StudyError(
            f"{measured.root} is a diagnosis or fit of measured data, which has no estimators to compare with those "
            f"of the closure test {closure.root}."
        )
    tables = {f"A: {first.card.name}": results_of(first).tables, f"B: {second.card.name}": results_of(second).tables}
    presentation = before_and_after if first.card.truth.measured else comparison
    table = (compare_datasets if first.card.truth.measured else compare_estimators)(*tables.values())
    if table.empty:
        raise StudyError(f"{first.root} and {second.root} have no λ in common.")
    for name, of_study in tables.items():
        console.print(name)
        for row in of_study["verdicts"].to_dict("records") if "verdicts" in of_study else ():
            console.print(f"  At λ = {row['lambda']:g}: {WORDS[row['verdict']]}")
    shown = presentation.summary(table)
    output.show(console, shown)
    console.print(presentation.NOTE)
    if out is not None:
        made_from = hashing.digest([first.view_hash, second.view_hash])
        for suffix in "csv", "parquet":
            output.write(out / f"comparison.{suffix}", table, made_from)
        files.write(out / "comparison.tex", typeset.latex(shown))
        for suffix, content in presentation.render(table, tables).items():
            files.write(out / f"figure.{suffix}", content)
        console.print(f"Wrote every dataset's comparison, and a figure, to {out}.")
