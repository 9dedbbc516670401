"""Write and read Parquet files, atomically and with checksums."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from multiclosure import files, provenance
from multiclosure.errors import StudyError
from multiclosure.rows import Row

FORMAT = 1


class DamagedFileError(StudyError):
    """A file is not what was written."""


def write(path: Path, content: Any, schema: pa.Schema, *, made_from: str, **notes: str) -> None:
    """Write rows (a list of dicts, in which absent columns are null), a data frame, or an Arrow table.

    `made_from` is the hash of all that the content depends on. It is stored with the file, as are any `notes`.
    """
    if isinstance(content, list):
        table = pa.Table.from_pylist(content, schema=schema)
    elif isinstance(content, pa.Table):
        table = content
    else:
        table = pa.Table.from_pandas(content, schema, preserve_index=False)
    about = {"format": str(FORMAT), "version": provenance.version("multiclosure"), "made_from": made_from, **notes}
    with files.atomic(path) as stream:
        pq.write_table(
            table.replace_schema_metadata({f"multiclosure.{key}": value for key, value in about.items()}),
            stream,
            compression="zstd",
            use_dictionary=[field.name for field in schema if pa.types.is_string(field.type)],
            use_byte_stream_split=[f"{field.name}.list.element" for field in schema if _holds_reals(field.type)],
            write_page_checksum=True,
        )


def _holds_reals(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) and pa.types.is_floating(kind.value_type))


def read(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a file and verify its checksums."""
    # Opened apart, so that a missing file or a want of permission is never taken for damage.
    content = pa.BufferReader(path.read_bytes())
    try:
        table = pq.ParquetFile(content, page_checksum_verification=True).read(columns, use_threads=False)
        written = int(notes(table)["format"])
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged. Run the study again to remake it.") from error
    if written > FORMAT:
        raise StudyError(f"{path} has format {written}, and this version reads up to {FORMAT}. Upgrade multiclosure.")
    return table


def is_sound(path: Path) -> bool:
    try:
        read(path)
    except FileNotFoundError, DamagedFileError:
        return False
    return True


def notes(table: pa.Table) -> Mapping[str, str]:
    """What `write` recorded about a file."""
    metadata = table.schema.metadata or {}
    return {key.decode().removeprefix("multiclosure."): value.decode() for key, value in metadata.items()}


def rows(table: pa.Table) -> list[Row]:
    """A table's rows, with lists of numbers as arrays."""

    columns = {name: _cells(table[name]) for name in table.column_names}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _cells(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_list(column.type) and pa.types.is_primitive(column.type.value_type):
        return [np.asarray(cell.values) if cell.is_valid else None for cell in column]
    return list(column.to_pylist())
