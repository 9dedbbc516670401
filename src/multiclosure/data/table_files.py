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
from typing import Any, NamedTuple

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

Cells = Sequence[str] | FloatArray
"""A column: text, or the numbers of a Parquet file."""

_DIGIT = re.compile("[0-9]")


class Row(NamedTuple):
    """The `cells` of a row, and the number of its `line` in the file, counted from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Limits:
    """The most rows and columns of numbers that a table may have."""

    rows: int = 10_000
    columns: int = 10_000

    def require(self, path: Path, rows: int = 0, columns: int = 0) -> None:
        """Refuse a file that is past a limit even with the `MARGIN`. Its exact size is checked once it is read."""
        if rows > self.rows + MARGIN:
            raise StudyError(f"{path} has too many rows: the limit is {self.rows:,}.")
        if columns > self.columns + MARGIN:
            raise StudyError(f"{path} has too many columns: the limit is {self.columns:,}.")


@dataclass(frozen=True)
class Reading:
    """One way to take a file as a table: with one delimiter, or from one worksheet.

    `head` has the first rows, among which the header is. The `rest` is parsed only when it is asked for. Both leave
    out empty rows.
    """

    head: list[Row]
    rest: Iterator[Row]
    delimiter: str = ","
    worksheet: str | None = None


def count_filled(cells: Iterable[str]) -> int:
    """Return the number of cells that are not empty."""
    return sum(1 for cell in cells if cell)


def transposed(rows: Sequence[list[str]]) -> list[tuple[str, ...]]:
    """Return the columns of these rows. A row that is shorter than the longest is filled up with empty cells."""
    return list(itertools.zip_longest(*rows, fillvalue=""))


def require_file(path: Path, max_bytes: int = MAX_BYTES) -> None:
    """Refuse a file that is missing or too large."""
    if not path.is_file():
        raise StudyError(f"The file {path} is missing.")
    if path.stat().st_size > max_bytes:
        raise StudyError(f"{path} is too large: the limit is {max_bytes:,} bytes.")


def readings(path: Path, limits: Limits) -> list[Reading]:
    """Return the ways to read a text file or a workbook. Where two are equally good, the first is meant."""
    if path.suffix.lower() in WORKBOOKS:
        return _worksheets(path, limits)
    lines = text_lines(path, limits)
    return [_reading(split(path, lines, delimiter), delimiter) for delimiter in _possible_delimiters(lines)]


def _possible_delimiters(lines: Sequence[str]) -> list[str]:
    head = [line for line in lines[: 2 * MARGIN] if line.strip() and not line.startswith("#")]
    # To a delimiter that it lacks, a very long row would be one cell, too large for the CSV parser.
    longest = max(head, key=len, default="")
    if len(longest) > csv.field_size_limit():
        return [next((delimiter for delimiter in ";\t," if delimiter in longest), " ")]
    delimiters = [ONE_COLUMN]
    delimiters += [delimiter for delimiter in ";,\t" if any(delimiter in line for line in head)]
    if head and len(head[-1].split()) > 1 and not re.search("[;,]", head[-1]):
        delimiters.append(" ")
    return delimiters


def text_lines(path: Path, limits: Limits) -> list[str]:
    """Return the lines of a text file in any usual encoding, each ending in a newline."""
    require_file(path)
    # The size is checked before the file is decoded. Digits and delimiters are the same bytes in all the encodings.
    with path.open(encoding="latin_1") as file:
        lines_with_digits = (line for line in file if _DIGIT.search(line))
        for n_rows, line in enumerate(lines_with_digits, start=1):
            n_delimiters = max(line.count(";"), line.count("\t")) or line.count(",")
            limits.require(path, rows=n_rows, columns=n_delimiters if n_rows <= MARGIN else 0)
    text = read_text(path)
    if "\0" in text:
        raise StudyError(f"{path} cannot be read as a table. Save it as CSV, as .xlsx or as Parquet.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return [line + "\n" for line in text.split("\n")]


def split(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Split the lines of a file into rows of cells. A space as the delimiter stands for any run of blanks."""
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), start=1):
            yield Row(number, [cell.strip() for cell in cells])
    except csv.Error as error:
        raise StudyError(f"{path} cannot be read as a table: {error}.") from None


def _reading(rows: Iterable[Row], delimiter: str = ",", worksheet: str | None = None) -> Reading:
    filled_rows = (row for row in rows if any(row.cells))
    head = list(itertools.islice(filled_rows, MARGIN))
    return Reading(head, filled_rows, delimiter, worksheet)


def _worksheets(path: Path, limits: Limits) -> list[Reading]:
    """Return a reading for each visible worksheet of an Excel workbook."""
    import openpyxl  # it takes a fifth of a second to import

    require_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise StudyError(f"{path} is too large: the limit is {MAX_BYTES:,} bytes, when it is unpacked.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return [
                _reading(_worksheet_rows(path, worksheet, limits), worksheet=worksheet.title)
                for worksheet in workbook.worksheets
                if worksheet.sheet_state == "visible"
            ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise StudyError(f"{path} is not an Excel workbook: {error}.") from None


def _worksheet_rows(path: Path, worksheet: Any, limits: Limits) -> list[Row]:
    worksheet.reset_dimensions()  # some programs state a smaller size than the true one
    rows: list[Row] = []
    for number, row in enumerate(worksheet.iter_rows(), start=1):
        cells = [_as_shown(cell) for cell in row]
        if any(cells):
            rows.append(Row(number, cells))
            limits.require(path, rows=len(rows), columns=count_filled(cells))
    return rows


def _as_shown(cell: Any) -> str:
    """Return a cell as text. Excel stores 5% as 0.05, and only the cell's format tells that from an absolute 0.05."""
    if cell.value is None:
        return ""
    if cell.data_type != "n" or "%" not in cell.number_format:
        return str(cell.value).strip()
    # A % that is quoted or escaped in the format is only a label, and does not multiply the number by 100.
    format_without_labels = re.sub(r'"[^"]*"|\\.', "", cell.number_format)
    power_of_ten = 2 if "%" in format_without_labels else 0
    return f"{Decimal(str(cell.value)).scaleb(power_of_ten):f}%"


def parquet_columns(path: Path, limits: Limits) -> list[tuple[str, Cells]]:
    """Return the name and the cells of each column of a Parquet file. In a column of numbers, a missing one is NaN."""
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
