"""Write a table as the name of its file asks."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from multiclosure import files, store
from multiclosure.errors import StudyError


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise StudyError(f"The name of the output, {path}, must end in .csv or .parquet.")


def write(path: Path, table: pd.DataFrame, made_from: str) -> None:
    if path.suffix.lower() == ".csv":
        files.write(path, table.to_csv(index=False))
    else:
        store.write(path, table, pa.Schema.from_pandas(table, preserve_index=False), made_from=made_from)
