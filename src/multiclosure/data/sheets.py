"""A user's table as named columns, whose numbers are read or else refused with the reason."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.data import headers, spellings, table_files
from multiclosure.data.table_files import Cells, Limits
from multiclosure.errors import StudyError, nearest

Notes = list[str]
"""Where readers record, one sentence each, what they leave out of a file. `multiclosure check` prints them."""

USUAL_LIMITS = Limits()

PANDAS_INDEX = re.compile(r"index|level_\d+|unnamed: ?[\d.]+|__index_level_\d+__")
"""The names under which pandas saves a data frame's index."""

_ROW_NUMBER = re.compile(r"row|id|idx|point|bin|no\.?|nr\.?")
_DIGITS_AND_POINTS = re.compile(r"[0-9eE+\-. ]*")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def key(name: str) -> str:
    """Return the form in which names are compared, so that they match whatever their letter case and spaces.

    >>> key("  Sys   LUMI ")
    'sys lumi'
    """
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True)
class Sheet:
    """The columns of a user's table. Its methods take a column's name in any letter case.

    Attributes:
        path: The file.
        names: Each column's name as it is written, by its `key`.
        cells: Each column's content, by its `key`.
        lines: The number of each row in the file.
        delimiter: The file's delimiter, which tells what the decimal mark may be.
        row_labels: The names of the columns that only label the rows. They are not in `names` or `cells`.
    """

    path: Path
    names: dict[str, str]
    cells: dict[str, Cells]
    lines: Sequence[int]
    delimiter: str = ","
    row_labels: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def at(self, row: int | np.integer) -> str:
        """Say where a row, counted from 0, is in the file. Error messages start with this."""
        return f"{self.path}, row {self.lines[int(row)]}"

    def require(self, names: Collection[str]) -> None:
        """Refuse a table that lacks one of these columns."""
        for name in names:
            if key(name) not in self.cells:
                raise StudyError(f"{self.path} has no column '{name}'. It has: {', '.join(self.names.values()):.200}.")

    def numeric_columns(self, besides: Collection[str] = ()) -> list[str]:
        """Return the keys of the columns that hold numbers in any spelling, other than those named in `besides`."""
        excluded = {key(name) for name in besides}
        return [
            name
            for name, cells in self.cells.items()
            if name not in excluded and (isinstance(cells, np.ndarray) or spellings.hold_numbers(cells))
        ]

    def refuse_other_numbers(self, names: Collection[str], expected: str) -> None:
        """Refuse a table with numbers in any column but these. `expected` says in words what a column should be."""
        others = self.numeric_columns(besides=names)
        if others:
            raise StudyError(
                f"{self.path} has the column '{self.names[others[0]]}', which is not {expected}. "
                + nearest(others[0], names)
            )

    def note_unused(self, used: Collection[str], notes: Notes) -> None:
        """Add a sentence to `notes` for each column that is not among the `used` ones."""
        used_keys = {key(name) for name in used}
        unused = [name for name in self.names.values() if key(name) not in used_keys]
        for name in (*self.row_labels, *unused):
            column = f"the column '{name}'" if name else "the first column, which has no name,"
            notes.append(f"{self.path}: {column} is ignored.")

    def text(self, name: str) -> list[str]:
        """Return a column's cells as text, and refuse a column with an empty cell."""
        self.require([name])
        cells = _as_text(self.cells[key(name)])
        if "" in cells:
            raise StudyError(f"{self.at(cells.index(''))}: the value of '{self.names[key(name)]}' is missing.")
        return cells

    def numbers(self, names: Sequence[str]) -> FloatArray:
        """Return these columns as numbers (rows, names). Ask for all at once: they must agree on the decimal mark."""
        self.require(names)
        values = np.empty((len(names), len(self)))
        text_columns = []
        for column, name in enumerate(names):
            cells = self.cells[key(name)]
            if isinstance(cells, np.ndarray) and not np.isnan(cells).any():
                values[column] = cells
            else:
                plain_cells, values[column] = self._parse(name)
                text_columns.append(plain_cells)
        self._require_one_decimal_mark(text_columns)
        if not np.isfinite(values).all():
            column, row = np.argwhere(~np.isfinite(values))[0].tolist()
            raise StudyError(f"{self.at(row)}: '{names[column]}' is too large.")
        return values.T

    def _parse(self, name: str) -> tuple[list[str], FloatArray]:
        """Return a column's cells in the plain spelling, and as numbers (rows,)."""
        cells = self.text(name)
        # This is a fast path: of the cells that are made of these characters, numpy reads exactly the plain numbers.
        if _DIGITS_AND_POINTS.fullmatch("".join(cells)):
            try:
                return cells, np.array(cells, float)
            except ValueError:
                pass
        plain_cells = [cell if spellings.PLAIN.fullmatch(cell) else spellings.plain(cell) for cell in cells]
        for row, cell in enumerate(plain_cells):
            if not spellings.PLAIN.fullmatch(cell):
                raise StudyError(
                    f"{self.at(row)}: '{self.names[key(name)]}' is {cells[row][:40]!r}, which is not a plain number. "
                    + spellings.advice(cell)
                )
        return plain_cells, spellings.to_numbers(plain_cells)

    def _require_one_decimal_mark(self, columns: Sequence[Sequence[str]]) -> None:
        """Refuse numbers in which a point or a comma could mark thousands as well as decimals."""
        text = "".join("".join(cells) for cells in columns)
        # A spreadsheet that puts semicolons between cells writes decimal commas.
        usual_mark, unusual_mark = (",", ".") if self.delimiter == ";" else (".", ",")
        if unusual_mark not in text:
            return
        unusual_cells = [(row, cell) for cells in columns for row, cell in enumerate(cells) if unusual_mark in cell]
        if usual_mark in text or all(_COULD_BE_THOUSANDS.fullmatch(cell) for _, cell in unusual_cells):
            row, cell = unusual_cells[0]
            raise StudyError(
                f"{self.at(row)}: in '{cell}', the '{unusual_mark}' could mark decimals or thousands. Write every "
                "number with the same decimal mark, and none between thousands."
            )


def _as_text(cells: Cells) -> list[str]:
    if isinstance(cells, np.ndarray):
        return ["" if np.isnan(number) else repr(number).removesuffix(".0") for number in cells.tolist()]
    return list(cells)


def read(
    path: Path, known: Collection[str] = (), limits: Limits = USUAL_LIMITS, stem: Callable[[str], str] = key
) -> Sheet:
    """Read a user's table from a text file, a workbook or a Parquet file.

    Args:
        path: The file.
        known: Names that the table is expected to have. The header is the row with most of them, or if there are
            none, the last row above the numbers.
        limits: How large the table may be.
        stem: A function that takes a column's name to the known name that it counts as.
    """
    if path.suffix.lower() == ".parquet":
        columns = table_files.parquet_columns(path, limits)
        n_rows = len(columns[0][1]) if columns else 0
        sheet = from_columns(path, columns, range(1, n_rows + 1), ",", known)
    else:
        header = headers.find(path, table_files.readings(path, limits), known, stem)
        limits.require(path, columns=table_files.count_filled(header.names))
        reading = header.reading
        below_header = [*reading.head[header.position + 1 :], *reading.rest]
        body = [row for row in below_header if not headers.is_comment(row.cells)]
        header_and_body = [header.names] + [row.cells for row in body]
        columns = [(column[0], column[1:]) for column in table_files.transposed(header_and_body)]
        sheet = from_columns(path, columns, [row.line for row in body], reading.delimiter, known)
    if len(sheet) > limits.rows:
        raise StudyError(f"{path} has {len(sheet):,} rows, and the limit is {limits.rows:,}.")
    return sheet


def from_columns(
    path: Path, columns: Sequence[tuple[str, Cells]], lines: Sequence[int], delimiter: str, known: Collection[str] = ()
) -> Sheet:
    """Make a sheet of columns that have already been cut out of a file.

    Args:
        path: The file.
        columns: Each column's name and cells.
        lines: The number of each row in the file.
        delimiter: The file's delimiter.
        known: The names of columns to keep even if they seem only to label the rows. Other such columns are set aside.
    """
    if not lines:
        raise StudyError(f"{path} has no rows below its header.")
    for name, count in Counter(key(name) for name, _ in columns if name).items():
        if count > 1:
            raise StudyError(f"{path} has {count} columns called '{name}'. Letter case does not tell names apart.")
    known_keys = {key(name) for name in known}
    names: dict[str, str] = {}
    cells: dict[str, Cells] = {}
    row_labels = []
    for name, column in columns:
        if not name and not any(_as_text(column)):
            continue
        is_first = not names
        # A column with no name can label the rows only if it comes first, which is where pandas writes its index.
        may_be_labels = key(name) not in known_keys and (name or is_first)
        if may_be_labels and _only_labels_rows(key(name), column):
            row_labels.append(name)
        elif name:
            names[key(name)] = name
            cells[key(name)] = column
        else:
            row, cell = next((row, cell) for row, cell in enumerate(_as_text(column)) if cell)
            raise StudyError(f"{path}, row {lines[row]}: the value {cell[:40]!r} is in a column with no name.")
    return Sheet(path, names, cells, lines, delimiter, row_labels)


def _only_labels_rows(name: str, column: Cells) -> bool:
    """Say whether a column is pandas' index, or counts the rows under a name that says so."""
    if name.startswith("__index"):
        return True
    if _ROW_NUMBER.fullmatch(name):
        return spellings.count_upwards(_as_text(column))
    if name and not PANDAS_INDEX.fullmatch(name):
        return False
    cells = _as_text(column)
    are_whole = all(re.fullmatch(r"\d+([.,]0)?", cell) for cell in cells)
    if name == "index":  # it may also be a quantity, such as a spectral index
        return are_whole and len(set(cells)) == len(cells)
    return are_whole or not spellings.hold_numbers(cells)
