"""Turn a text file, a workbook or a Parquet file into cells, and refuse one that is too large before parsing it."""

import csv
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.text import read_text

MAX_BYTES = 500_000_000
MARGIN = 100
"""How many rows may stand above the header, and how many columns of remarks beside the numbers."""

WORKBOOKS = (".xlsx", ".xlsm")
ONE_COLUMN = "\x1f"
"""A delimiter that no text has. With it a file is one column, in which any comma is a decimal mark."""

Row = tuple[int, list[str]]
"""The number of a row in its file, and its cells."""

Cells = Sequence[str] | FloatArray
"""A column: text, or the numbers of a Parquet file."""


@dataclass(frozen=True)
class Limits:
    rows: int = 10_000
    columns: int = 10_000

    def require(self, path: Path, rows: int = 0, columns: int = 0) -> None:
        """Refuse a file that is past a limit even with the `MARGIN`. Its exact size is checked once it is read."""
        for count, limit, what in (rows, self.rows, "rows"), (columns, self.columns, "columns"):
            if count > limit + MARGIN:
                raise StudyError(f"{path} has too many {what}: the limit is {limit:,}.")


@dataclass(frozen=True)
class Reading:
    """One way to take a file as a table: with one delimiter, or from one worksheet.

    `head` has the first rows, among which the header is. The `rest` is parsed only when it is asked for.
    """

    head: list[Row]
    rest: Iterator[Row]
    delimiter: str = ","
    worksheet: str | None = None


def require_file(path: Path, max_bytes: int = MAX_BYTES) -> None:
    if not path.is_file():
        raise StudyError(f"The file {path} is missing.")
    if path.stat().st_size > max_bytes:
        raise StudyError(f"{path} is too large: the limit is {max_bytes:,} bytes.")


def readings(path: Path, limits: Limits) -> list[Reading]:
    """The ways to read a text file or a workbook. Where two are equally good, the first is meant."""
    if path.suffix.lower() in WORKBOOKS:
        return _worksheets(path, limits)
    lines = text_lines(path, limits)
    head = [line for line in lines[: 2 * MARGIN] if line.strip() and not line.startswith("#")]
    delimiters = [mark for mark in ";,\t" if any(mark in line for line in head)]
    if head and len(head[-1].split()) > 1 and not re.search("[;,]", head[-1]):
        delimiters.append(" ")
    # A very long row is one oversized cell to a delimiter that it lacks.
    longest = max(head, key=len, default="")
    if len(longest) > csv.field_size_limit():
        delimiters = [next((mark for mark in ";\t," if mark in longest), " ")]
    else:
        delimiters.insert(0, ONE_COLUMN)
    return [_reading(split(path, lines, mark), mark) for mark in delimiters]


def text_lines(path: Path, limits: Limits) -> list[str]:
    """The lines of a text file, with their ends."""
    require_file(path)
    with path.open(encoding="latin_1") as file:  # digits and delimiters are the same bytes in all the encodings
        for count, line in enumerate(filter(re.compile("[0-9]").search, file), 1):
            delimiters = max(line.count(";"), line.count("\t")) or line.count(",")
            limits.require(path, rows=count, columns=delimiters if count <= MARGIN else 0)
    text = read_text(path)
    if "\0" in text:
        raise StudyError(f"{path} cannot be read as a table. Save it as CSV, as .xlsx or as Parquet.")
    return [line + "\n" for line in text.replace("\r\n", "\n").replace("\r", "\n").split("\n")]


def split(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Every row of these lines. A space as the delimiter stands for any run of blanks."""
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
            yield number, list(map(str.strip, cells))
    except csv.Error as error:
        raise StudyError(f"{path} cannot be read as a table: {error}.") from None


def _reading(rows: Iterator[Row], delimiter: str = ",", worksheet: str | None = None) -> Reading:
    filled = (row for row in rows if any(row[1]))
    return Reading(list(itertools.islice(filled, MARGIN)), filled, delimiter, worksheet)


def _worksheets(path: Path, limits: Limits) -> list[Reading]:
    import openpyxl  # it takes a fifth of a second to import

    require_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise StudyError(f"{path} is too large: the limit is {MAX_BYTES:,} bytes, when it is unpacked.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # they are about styles
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [
                _reading(iter(_worksheet_rows(path, worksheet, limits)), worksheet=worksheet.title)
                for worksheet in workbook.worksheets
                if worksheet.sheet_state == "visible"
            ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise StudyError(f"{path} is not an Excel workbook: {error}.") from None


def _worksheet_rows(path: Path, worksheet: Any, limits: Limits) -> list[Row]:
    worksheet.reset_dimensions()  # some programs state a smaller size than the true one
    rows: list[Row] = []
    for number, row in enumerate(worksheet.iter_rows(), 1):
        cells = list(map(_as_shown, row))
        if any(cells):
            rows.append((number, cells))
            limits.require(path, rows=len(rows), columns=sum(map(bool, cells)))
    return rows


def _as_shown(cell: Any) -> str:
    """Excel stores a cell that shows 5% as 0.05, and only its format tells it from an absolute 0.05."""
    if cell.value is None:
        return ""
    if cell.data_type != "n" or "%" not in cell.number_format:
        return str(cell.value).strip()
    is_only_a_label = "%" not in re.sub(r'"[^"]*"|\\.', "", cell.number_format)
    return f"{Decimal(str(cell.value)).scaleb(0 if is_only_a_label else 2):f}%"


def parquet_columns(path: Path, limits: Limits) -> list[tuple[str, Cells]]:
    """Each column's name and cells. In a column of numbers, a missing one is NaN."""
    require_file(path)
    try:
        with pq.ParquetFile(path) as file:
            limits.require(path, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise StudyError(f"{path} is not a Parquet file: {error}") from None
    return [(name, _parquet_cells(column)) for name, column in zip(table.column_names, table.columns, strict=True)]


def _parquet_cells(column: Any) -> Cells:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.to_numpy().astype(float)
    return ["" if cell is None else str(cell).strip() for cell in column.to_pylist()]
