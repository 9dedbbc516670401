"""A table's values and uncertainties as they are written, before the card says how those are correlated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.data.sheets import Sheet, key
from multiclosure.data.table_files import Cells
from multiclosure.errors import StudyError

_BOTH_SIDES = re.compile(r"(?P<up>\+[^/]+?)\s*(?:/|\s)\s*[-−–](?P<down>.+)")
"""An asymmetric uncertainty in one cell, such as +0.3/-0.2."""

_PLUS_MINUS_SIGN = re.compile(r"^(±|\+/?-)\s*(?=.)")
_PER_CENT_SIGN = re.compile(r"\s*\\?%$")


@dataclass(frozen=True)
class Shift:
    """A signed change of each point: an `absolute` amount (points,), plus a `relative` share (points,) of its value."""

    absolute: FloatArray
    relative: FloatArray

    def __neg__(self) -> Shift:
        return Shift(-self.absolute, -self.relative)

    def at(self, values: FloatArray) -> FloatArray:
        """Return the change (points,) of points that have these `values` (points,), in their units."""
        return self.absolute + self.relative * values

    @property
    def signs(self) -> FloatArray:
        """The sign (points,) with which each change is written. A cell is absolute or relative, and never both."""
        return np.sign(self.absolute + self.relative)


@dataclass(frozen=True)
class Uncertainty:
    """How the points move when one source goes `up` (Δ₊) or `down` (Δ₋) by a standard deviation.

    It is made symmetric as in nnpdf-data's `symmetrize_errors`, with an `offset` and a `symmetric_size`.
    """

    name: str
    up: Shift
    down: Shift

    @property
    def has_relative_part(self) -> bool:
        """Whether any of its cells is in per cent."""
        return bool(self.up.relative.any() or self.down.relative.any())

    @property
    def is_relative(self) -> bool:
        """Whether all its cells that are not zero are in per cent."""
        return self.has_relative_part and not (self.up.absolute.any() or self.down.absolute.any())

    def offset(self, values: FloatArray) -> FloatArray:
        """Return δ = (Δ₊ + Δ₋)/2 (points,), which is added to the `values` (points,) to make this symmetric."""
        return (self.up.at(values) + self.down.at(values)) / 2

    def symmetric_size(self, values: FloatArray) -> FloatArray:
        """Return σ (points,) for these `values` (points,), with σ² = ((Δ₊ − Δ₋)/2)² + 2δ².

        σ has the sign of Δ₊ − Δ₋, so that points which the source moves in opposite directions stay anticorrelated.
        """
        offset = self.offset(values)
        half_width = (self.up.at(values) - self.down.at(values)) / 2
        sign = np.sign(np.where(half_width == 0, offset, half_width))
        return sign * np.hypot(half_width, np.sqrt(2) * offset)


@dataclass(frozen=True)
class TableValues:
    """What a user's file holds of one dataset.

    Attributes:
        path: The file.
        n_rows: The number of its rows, with any that have no value.
        index: The rows (points,) that have a value, counted from 0.
        values: Their values (points,).
        x: Their positions (points,), or NaN if the table has none.
        uncertainties: Their uncertainties.
        bins: The label of each row's bin if the table is HEPData's, and otherwise None.
    """

    path: Path
    n_rows: int
    index: IntArray
    values: FloatArray
    x: FloatArray
    uncertainties: Sequence[Uncertainty]
    bins: Sequence[tuple[str, ...]] | None = None


@dataclass(frozen=True)
class Column:
    """A column of uncertainties, by its `name` in a sheet. `per_cent` says that its header has that unit."""

    name: str
    per_cent: bool = False


def read_numbers(
    sheet: Sheet, plain: Sequence[str], uncertainty_columns: Mapping[str, Sequence[Column]]
) -> tuple[FloatArray, list[Uncertainty]]:
    """Read a sheet's plain numbers (rows, plain) and its uncertainties, which must all have the same decimal mark.

    Args:
        sheet: The table.
        plain: The names of the columns that hold plain numbers.
        uncertainty_columns: By the name of each uncertainty, its one column, or its upward and its downward one.
            Their cells may be written as 5%, as ±0.3, or in a single column as +0.3/-0.2.
    """
    # Each side of each uncertainty becomes a column of bare numbers, so that the sheet can read them all at once.
    names = dict(sheet.names)
    cells = {key(name): sheet.cells[key(name)] for name in plain}
    are_per_cent = []
    for columns in uncertainty_columns.values():
        columns_of_sides = columns[0], columns[-1]  # a single column gives both sides
        for side, written in enumerate(_cells_of_sides(sheet, columns)):
            column = columns_of_sides[side]
            # The key need only be unique. Error messages use the name that the user wrote.
            side_key = f"{side} {len(cells)} of the uncertainties"
            names[side_key] = sheet.names[key(column.name)]
            cells[side_key], is_per_cent = _without_per_cent_signs(written, column)
            are_per_cent.append(is_per_cent)
    numbers = replace(sheet, names=names, cells=cells).numbers(list(cells))

    shifts = [
        Shift(absolute=np.where(is_per_cent, 0, sizes), relative=np.where(is_per_cent, sizes / 100, 0))
        for sizes, is_per_cent in zip(numbers[:, len(plain) :].T, are_per_cent, strict=True)
    ]
    upward_shifts = shifts[::2]
    downward_shifts = shifts[1::2]
    uncertainties = []
    for (name, columns), up, down in zip(uncertainty_columns.items(), upward_shifts, downward_shifts, strict=True):
        # A single column gives the size of the downward shift, without its sign.
        uncertainties.append(Uncertainty(name, up, down if len(columns) == 2 else -down))
    return numbers[:, : len(plain)], uncertainties


def _cells_of_sides(sheet: Sheet, columns: Sequence[Column]) -> tuple[Cells, Cells]:
    """Return the cells of an uncertainty's upward side, and those of its downward side."""
    cells = sheet.cells[key(columns[0].name)]
    if len(columns) == 2:
        return cells, sheet.cells[key(columns[1].name)]
    if isinstance(cells, np.ndarray) or not re.search("[+±]", "".join(cells)):
        return cells, cells
    upward = []
    downward = []
    for row, cell in enumerate(cells):
        sides = _BOTH_SIDES.fullmatch(cell.replace("+/-", "±"))
        if sides:
            if sides["up"].endswith("%") != sides["down"].endswith("%"):
                raise StudyError(f"{sheet.at(row)}: in '{cell:.40}', write the % on both sides or on neither.")
            upward.append(sides["up"])
            downward.append(sides["down"].strip())
        else:
            size = _PLUS_MINUS_SIGN.sub("", cell)
            upward.append(size)
            downward.append(size)
    return upward, downward


def _without_per_cent_signs(cells: Cells, column: Column) -> tuple[Cells, BoolArray]:
    """Return a column's cells without their % signs, and whether each (rows,) is in per cent."""
    if isinstance(cells, np.ndarray) or "%" not in "".join(cells):
        return cells, np.full(len(cells), column.per_cent)
    is_per_cent = np.array([column.per_cent or cell.endswith("%") for cell in cells])
    # A cell that is only a % keeps it, so that it is refused as no number, and not as an empty cell.
    return [_PER_CENT_SIGN.sub("", cell) or cell for cell in cells], is_per_cent
