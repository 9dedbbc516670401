"""Show a table, or write one as the name of its file asks."""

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
    shown = rich.table.Table(box=None)
    for position, heading in enumerate(table.headings):
        shown.add_column(heading, justify="left" if position in table.text else "right")
    for row in table.rows:
        shown.add_row(*row)
    console.print(shown, "", sep="\n")


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise StudyError(f"The name of the output, {path}, must end in .csv or .parquet.")


def write(path: Path, table: pd.DataFrame, made_from: str) -> None:
    if path.suffix.lower() == ".csv":
        files.write(path, table.to_csv(index=False))
    else:
        parquet.write(path, table, pa.Schema.from_pandas(table, preserve_index=False), made_from=made_from)
