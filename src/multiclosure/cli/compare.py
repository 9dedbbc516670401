"""`multiclosure compare`: two finished studies side by side."""

from pathlib import Path

from rich.console import Console

from multiclosure import files, hashing
from multiclosure.cli import output
from multiclosure.errors import StudyError
from multiclosure.report import comparison, typeset
from multiclosure.report.verdict import WORDS
from multiclosure.results import Results
from multiclosure.storage.layout import Layout

WRITTEN = ("comparison.csv", "comparison.parquet", "comparison.tex", "figure.csv", "figure.pdf", "figure.png")


def compare(first: Layout, second: Layout, out: Path | None, console: Console) -> None:
    studies = {f"{side}: {each.card['name']}": _opened(each) for side, each in (("A", first), ("B", second))}
    table = comparison.compare(*(each.tables for each in studies.values()))
    if not len(table):
        raise StudyError(f"{first.root} and {second.root} have no λ in common.")
    for name, results in studies.items():
        verdicts = results.tables["verdicts"].to_dict("records") if "verdicts" in results.tables else []
        console.print(name, *(f"  At λ = {row['lambda']:g}: {WORDS[row['verdict']]}" for row in verdicts), sep="\n")
    output.show(console, shown := comparison.summary(table))
    console.print("The ratio is of true errors to quoted ones, from R_b and its exact value R_b_faithful. 1 is best.")
    console.print("Errors are from resampling fits: the same ones in both studies, where they have the same universes.")
    if out is not None:
        made_from = hashing.digest([each.view for each in studies.values()])
        for suffix in "csv", "parquet":
            output.write(out / f"comparison.{suffix}", table, made_from)
        files.write(out / "comparison.tex", typeset.latex(shown))
        for suffix, content in comparison.render(table, {name: each.tables for name, each in studies.items()}).items():
            files.write(out / f"figure.{suffix}", content)
        console.print(f"Wrote every dataset's comparison, and a figure, to {out}.")


def _opened(layout: Layout) -> Results:
    if layout.measured:
        raise StudyError(f"{layout.root} is a diagnosis of measured data, which has no estimators to compare.")
    return Results(layout)
