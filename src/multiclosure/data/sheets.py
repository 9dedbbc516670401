"""A user's table as named columns: find its header, and read its numbers or say why they cannot be read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.data import spellings, table_files
from multiclosure.data.table_files import Cells, Limits, Reading, Row
from multiclosure.errors import StudyError, nearest

Notes = list[str]
"""Where readers record, one sentence each, what they leave out of a file. `multiclosure check` prints them."""

USUAL_LIMITS = Limits()
PANDAS_INDEX = re.compile(r"index|level_\d+|unnamed: ?[\d.]+|__index_level_\d+__")
_ROW_NUMBER = re.compile(r"row|id|idx|point|bin|no\.?|nr\.?")
_DIGITS_AND_POINTS = re.compile(r"[0-9eE+\-. ]*")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def key(name: str) -> str:
    """Names match whatever their letter case, and whatever kind of space they have."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True)
class Sheet:
    """`names` has each column's name as it is written, and `cells` its content, both by its key.

    `lines` has the number of each row in the file, and `row_labels` the names of the columns that only label rows.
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
        return f"{self.path}, row {self.lines[int(row)]}"

    def require(self, names: Collection[str]) -> None:
        for name in names:
            if key(name) not in self.cells:
                raise StudyError(f"{self.path} has no column '{name}'. It has: {', '.join(self.names.values()):.200}.")

    def others(self, names: Collection[str]) -> list[str]:
        """The keys of the other columns that hold numbers, in any spelling. One that holds none is a remark."""
        known = set(map(key, names))
        return [
            name
            for name, cells in self.cells.items()
            if name not in known and (isinstance(cells, np.ndarray) or spellings.hold_numbers(cells))
        ]

    def refuse_others(self, names: Collection[str], what: str) -> None:
        if others := self.others(names):
            raise StudyError(
                f"{self.path} has the column '{self.names[others[0]]}', which is not {what}. "
                + nearest(others[0], names)
            )

    def note_unused(self, used: Collection[str], notes: Notes) -> None:
        known = set(map(key, used))
        unused = [*self.row_labels, *(name for name in self.names.values() if key(name) not in known)]
        for name in unused:
            column = f"the column '{name}'" if name else "the first column, which has no name,"
            notes.append(f"{self.path}: {column} is ignored.")

    def text(self, name: str) -> list[str]:
        self.require([name])
        cells = _as_text(self.cells[key(name)])
        if "" in cells:
            raise StudyError(f"{self.at(cells.index(''))}: the value of '{self.names[key(name)]}' is missing.")
        return cells

    def numbers(self, names: Sequence[str]) -> FloatArray:
        """These columns, as (rows, names). Ask for all at once: they must agree on the decimal mark."""
        self.require(names)
        values = np.empty((len(names), len(self)))
        written: dict[int, list[str]] = {}
        for column, name in enumerate(names):
            cells = self.cells[key(name)]
            if isinstance(cells, np.ndarray) and not np.isnan(cells).any():
                values[column] = cells
            else:
                written[column], values[column] = self._parse(name)
        self._require_one_decimal_mark(list(written.values()))
        if not np.isfinite(values).all():
            column, row = np.argwhere(~np.isfinite(values))[0]
            raise StudyError(f"{self.at(row)}: '{names[column]}' is too large.")
        return values.T

    def _parse(self, name: str) -> tuple[list[str], FloatArray]:
        """A column in the plain spelling, and as numbers."""
        cells = self.text(name)
        if _DIGITS_AND_POINTS.fullmatch("".join(cells)):
            try:  # of cells made of these characters, numpy reads exactly the plain numbers
                return cells, np.array(cells, float)
            except ValueError:
                pass
        plain = [cell if spellings.PLAIN.fullmatch(cell) else spellings.plain(cell) for cell in cells]
        for row, cell in enumerate(plain):
            if not spellings.PLAIN.fullmatch(cell):
                raise StudyError(
                    f"{self.at(row)}: '{self.names[key(name)]}' is {cells[row][:40]!r}, which is not a plain number. "
                    + spellings.advice(cell)
                )
        return plain, np.array([cell.replace(",", ".") for cell in plain], float)

    def _require_one_decimal_mark(self, columns: Sequence[Sequence[str]]) -> None:
        marks = {mark for text in map("".join, columns) for mark in ".," if mark in text}
        unusual = "." if self.delimiter == ";" else ","
        if unusual not in marks:
            return
        marked = [(row, cell) for cells in columns for row, cell in enumerate(cells) if unusual in cell]
        if len(marks) > 1 or all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
            row, cell = marked[0]
            raise StudyError(
                f"{self.at(row)}: in '{cell}', the '{unusual}' could mark decimals or thousands. Write every number "
                "with the same decimal mark, and none between thousands."
            )


def _as_text(cells: Cells) -> list[str]:
    if isinstance(cells, np.ndarray):
        return ["" if np.isnan(number) else repr(number).removesuffix(".0") for number in cells.tolist()]
    return list(cells)


def read(
    path: Path, known: Collection[str] = (), limits: Limits = USUAL_LIMITS, stem: Callable[[str], str] = key
) -> Sheet:
    """Read a table of any format.

    The header is the row with most of the `known` names, or with none known, the last one above the numbers.
    `stem` takes a column's name to the known name that it counts as.
    """
    if path.suffix.lower() == ".parquet":
        columns = table_files.parquet_columns(path, limits)
        sheet = from_columns(path, columns, range(1, len(columns[0][1]) + 1 if columns else 0), ",", known)
    else:
        reading, place = _find_header(path, table_files.readings(path, limits), known, stem)
        header = _header(reading.head[place][1], reading.delimiter)
        limits.require(path, columns=sum(map(bool, header)))
        body = [row for row in (*reading.head[place + 1 :], *reading.rest) if not is_comment(row[1])]
        columns = [(name, cells) for name, *cells in transposed([header, *(cells for _, cells in body)])]
        sheet = from_columns(path, columns, [line for line, _ in body], reading.delimiter, known)
    if len(sheet) > limits.rows:
        raise StudyError(f"{path} has {len(sheet):,} rows, and the limit is {limits.rows:,}.")
    return sheet


def transposed(rows: Sequence[list[str]]) -> list[tuple[str, ...]]:
    """The columns of rows that may differ in length."""
    width = max(map(len, rows), default=0)
    return list(zip(*(row + [""] * (width - len(row)) for row in rows), strict=True))


def is_comment(cells: Sequence[str]) -> bool:
    """A row of numbers whose label starts with # is no comment, and nor is an error of Excel's such as #N/A."""
    if not re.match(r"#(?![A-Z/0]+[!?]?$)", cells[0]):
        return False
    return _count_numbers(cells[1:]) == 0 or (cells[0] == "#" and not spellings.starts_as_number(cells[1]))


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(map(spellings.starts_as_number, cells))


def _header(cells: list[str], delimiter: str) -> list[str]:
    """numpy writes its header after a #, with whatever delimiter the user typed."""
    if not cells[0].startswith("#"):
        return cells
    if delimiter == " " or (len(cells) == 1 and delimiter != table_files.ONE_COLUMN):
        return re.findall(r"[^\s,;]+(?: [(\[][^)\]]*[)\]])?", " ".join(cells).lstrip("#")) or [""]
    return [cells[0].lstrip("# "), *cells[1:]]


def _find_header(
    path: Path, readings: Sequence[Reading], known: Collection[str], stem: Callable[[str], str]
) -> tuple[Reading, int]:
    """The best reading of a file, and the place of the header among its rows."""
    wanted = set(map(key, known))
    candidates = []
    for reading in readings:
        for place in range(len(reading.head)) if wanted else _above_numbers(reading.head):
            names = _header(reading.head[place][1], reading.delimiter)
            # The first column counts even with no name, which is how pandas writes its index.
            score = len(wanted.intersection(map(stem, names))) if wanted else 1 + sum(map(bool, names[1:]))
            if score:
                below = [cells for _, cells in reading.head[place + 1 : place + 2]]
                is_above_numbers = any(spellings.starts_as_number(cell) for cells in below for cell in cells)
                candidates.append(((score, is_above_numbers, -place), reading, place))
    if not candidates:
        example = f", such as '{next(iter(known))}'" if known else ""
        raise StudyError(f"{path} has no header row that names its columns{example}.")
    best, reading, place = max(candidates, key=lambda candidate: candidate[0])
    for rank, other, _ in candidates:
        if other.worksheet != reading.worksheet and (rank[:2] == best[:2] or not wanted):
            raise StudyError(
                f"{path} has such a table on both the sheets '{reading.worksheet}' and '{other.worksheet}'. "
                "Give each table a file of its own."
            )
    return reading, place


def _above_numbers(rows: Sequence[Row]) -> list[int]:
    """The place of the row above the first one that has as many numbers as most do, if there is one."""
    counts = [0 if is_comment(cells) else _count_numbers(cells) for _, cells in rows[1:]]
    frequency = Counter(filter(None, counts))
    usual = max(frequency, key=lambda count: (frequency[count], count), default=1)
    place = next((place for place, count in enumerate(counts) if count >= usual), None)
    if place is None:
        return []
    # That row may be a first point with a faulty cell, or hold units. Then the header is above it, and as wide.
    while place and not rows[place - 1][1][0].startswith("#"):
        above, width = (sum(map(bool, cells)) for _, cells in rows[place - 1 : place + 1])
        if above < width or (width < 3 and not counts[place - 1]):
            break
        place -= 1
    return [place]


def from_columns(
    path: Path, columns: Sequence[tuple[str, Cells]], lines: Sequence[int], delimiter: str, known: Collection[str] = ()
) -> Sheet:
    """The sheet of these named columns. One that only labels the rows is set aside, unless its name is `known`."""
    if not lines:
        raise StudyError(f"{path} has no rows below its header.")
    for name, count in Counter(key(name) for name, _ in columns if name).items():
        if count > 1:
            raise StudyError(f"{path} has {count} columns called '{name}'. Letter case does not tell names apart.")
    wanted = set(map(key, known))
    names: dict[str, str] = {}
    cells: dict[str, Cells] = {}
    row_labels = []
    for name, column in columns:
        if not name and not any(_as_text(column)):
            continue
        if key(name) not in wanted and (name or not names) and _labels_rows(key(name), column):
            row_labels.append(name)
        elif name:
            names[key(name)] = name
            cells[key(name)] = column
        else:
            row, cell = next((row, cell) for row, cell in enumerate(_as_text(column)) if cell)
            raise StudyError(f"{path}, row {lines[row]}: the value {cell[:40]!r} is in a column with no name.")
    return Sheet(path, names, cells, lines, delimiter, row_labels)


def _labels_rows(name: str, column: Cells) -> bool:
    """Whether a column is pandas' index, or counts the rows under a name that says so."""
    if name.startswith("__index"):
        return True
    if name and not PANDAS_INDEX.fullmatch(name) and not _ROW_NUMBER.fullmatch(name):
        return False
    cells = _as_text(column)
    if _ROW_NUMBER.fullmatch(name):
        return any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))
    are_whole = all(re.fullmatch(r"\d+([.,]0)?", cell) for cell in cells)
    if name == "index":  # it may also be a quantity, such as a spectral index
        return are_whole and len(set(cells)) == len(cells)
    return are_whole or not spellings.hold_numbers(cells)
