"""`multiclosure compare`: finished studies side by side."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from multiclosure import files, hashing
from multiclosure.cli import output
from multiclosure.errors import StudyError
from multiclosure.estimators.comparison import compare as compare_estimators
from multiclosure.estimators.comparison import letter
from multiclosure.flagging.diagnosis import compare as compare_datasets
from multiclosure.report import before_and_after, comparison, typeset
from multiclosure.report.verdict import WORDS
from multiclosure.storage.layout import Layout
from multiclosure.storage.results import results_of

WRITTEN = ("comparison.csv", "comparison.parquet", "comparison.tex", "figure.csv", "figure.pdf", "figure.png")


def compare(layouts: Sequence[Layout], out: Path | None, console: Console) -> None:
    measured = [layout for layout in layouts if layout.card.truth.measured]
    closures = [layout for layout in layouts if not layout.card.truth.measured]
    if measured and closures:
        raise StudyError(
            f"{measured[0].root} is a diagnosis or fit of measured data, which has no estimators to compare with those "
            f"of the closure test {closures[0].root}."
        )
    tables = {
        f"{letter(position).upper()}: {layout.card.name}": results_of(layout).tables
        for position, layout in enumerate(layouts)
    }
    presentation = before_and_after if measured else comparison
    table = (compare_datasets if measured else compare_estimators)(*tables.values())
    for name, of_study in tables.items():
        console.print(name)
        for row in of_study["verdicts"].to_dict("records") if "verdicts" in of_study else ():
            console.print(f"  At λ = {row['lambda']:g}: {WORDS[row['verdict']]}")
    shown = presentation.summary(table, len(layouts))
    output.show(console, shown)
    console.print(presentation.NOTE)
    if out is not None:
        made_from = hashing.digest([layout.view_hash for layout in layouts])
        for suffix in "csv", "parquet":
            output.write(out / f"comparison.{suffix}", table, made_from)
        files.write(out / "comparison.tex", typeset.latex(shown))
        for suffix, content in presentation.render(table, tables).items():
            files.write(out / f"figure.{suffix}", content)
        console.print(f"Wrote every dataset's comparison, and a figure, to {out}.")
