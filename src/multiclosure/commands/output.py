"""Show a table, or write one as the name of its file asks."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import rich.table
from rich.console import Console

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.report.typeset import Table
from multiclosure.storage import parquet


def show(console: Console, table: Table) -> None:
    columns = (
        rich.table.Column(each, justify="left" if k in table.text else "right") for k, each in enumerate(table.headings)
    )
    shown = rich.table.Table(*columns, box=None)
    for row in table.rows:
        shown.add_row(*row)
    console.print(shown, "", sep="\n")


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise StudyError(f"The name of the output, {path}, must end in .csv or .parquet.")


def protect_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the command's study reads, under any name, or into stored results."""
    inputs = [path for path in inputs if path.exists()]
    for path in filter(None, outputs):
        if path.exists() and any(map(path.samefile, inputs)):
            raise StudyError(f"{path} is an input of this study, and would be overwritten. Name another file.")
        if re.search("/(fits|views)/[0-9a-f]{12}/", path.resolve().as_posix()):
            raise StudyError(
                f"{path} is among a study's stored results, which only a run may write. Name another file."
            )


def write(path: Path, table: pd.DataFrame, made_from: str) -> None:
    if path.suffix.lower() == ".csv":
        files.write(path, table.to_csv(index=False))
    else:
        parquet.write(path, table, pa.Schema.from_pandas(table, preserve_index=False), made_from=made_from)
