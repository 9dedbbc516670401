"""A table's values and uncertainties as they are written, before the card says how those are correlated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data.sheets import Sheet, key
from multiclosure.errors import StudyError

_BOTH_SIDES = re.compile(r"(\+[^/]+?)\s*(?:/|\s)\s*([-−–].+)")
_PER_CENT = re.compile(r"\s*\\?%$")


@dataclass(frozen=True)
class Shift:
    """A signed change of each point (points,): an `absolute` amount, plus a `relative` share of its value."""

    absolute: FloatArray
    relative: FloatArray

    def __neg__(self) -> "Shift":
        return Shift(-self.absolute, -self.relative)

    def at(self, values: FloatArray) -> FloatArray:
        return self.absolute + self.relative * values

    @property
    def signs(self) -> FloatArray:
        return np.sign(self.absolute + self.relative)


@dataclass(frozen=True)
class Uncertainty:
    """How the points move when one source goes `up` or `down` by a standard deviation."""

    name: str
    up: Shift
    down: Shift

    @property
    def has_relative_part(self) -> bool:
        return bool(self.up.relative.any() or self.down.relative.any())

    @property
    def is_relative(self) -> bool:
        return self.has_relative_part and not (self.up.absolute.any() or self.down.absolute.any())

    def symmetrised(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The amount to add to each of the `values` (points,), and the symmetric uncertainty.

        These are δ = (Δ₊ + Δ₋)/2 and σ² = ((Δ₊ − Δ₋)/2)² + 2δ², as in nnpdf-data's `symmetrize_errors`. Here σ also
        has the sign of Δ₊ − Δ₋, so that points which a source moves in opposite directions stay anticorrelated.
        """
        up, down = self.up.at(values), self.down.at(values)
        offset, half_width = (up + down) / 2, (up - down) / 2
        direction = np.sign(np.where(half_width == 0, offset, half_width))
        return offset, direction * np.hypot(half_width, np.sqrt(2) * offset)


@dataclass(frozen=True)
class TableValues:
    """The `values` (points,) in a file, which are at the rows `index` of a table of `n_rows` rows.

    `x` (points,) is NaN if the table has none. `bins` has the labels of each row, if the table is HEPData's.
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
    sheet: Sheet, plain: Sequence[str], uncertainties: Mapping[str, Sequence[Column]]
) -> tuple[FloatArray, list[Uncertainty]]:
    """The `plain` columns (rows, columns), and the named uncertainties, each from one column or from an up and a down.

    The cells of an uncertainty may be written as 5%, as ±0.3, or in a single column as +0.3/-0.2.
    """
    cells = {key(name): sheet.cells[key(name)] for name in plain}
    names = dict(sheet.names)
    is_relative = []
    for columns in uncertainties.values():
        for side, (column, written) in enumerate(zip((columns[0], columns[-1]), _sides(sheet, columns), strict=True)):
            place = f"{side} {len(cells)} of the uncertainties"
            names[place] = sheet.names[key(column.name)]
            if isinstance(written, np.ndarray) or "%" not in "".join(written):
                cells[place] = written
                is_relative.append(np.full(len(sheet), column.per_cent))
            else:
                cells[place] = [_PER_CENT.sub("", cell) or cell for cell in written]
                is_relative.append(np.array([column.per_cent or cell.endswith("%") for cell in written]))
    numbers = replace(sheet, names=names, cells=cells).numbers(list(cells))
    shifts = [
        Shift(np.where(relative, 0, sizes), np.where(relative, sizes / 100, 0))
        for sizes, relative in zip(numbers[:, len(plain) :].T, is_relative, strict=True)
    ]
    found = [
        Uncertainty(name, up, down if len(columns) == 2 else -down)
        for (name, columns), up, down in zip(uncertainties.items(), shifts[::2], shifts[1::2], strict=True)
    ]
    return numbers[:, : len(plain)], found


def _sides(sheet: Sheet, columns: Sequence[Column]) -> Sequence[Sequence[str] | FloatArray]:
    """The cells of the two sides. From a single column, the second side has the opposite of the downward shift."""
    sides = [sheet.cells[key(column.name)] for column in columns]
    if len(sides) == 2:
        return sides
    if isinstance(sides[0], np.ndarray) or not re.search("[+±]", "".join(sides[0])):
        return sides * 2
    upward, downward = [], []
    for row, cell in enumerate(sides[0]):
        if both := _BOTH_SIDES.fullmatch(cell.replace("+/-", "±")):
            if both[1].endswith("%") != both[2].endswith("%"):
                raise StudyError(f"{sheet.at(row)}: in '{cell:.40}', write the % on both sides or on neither.")
            upward.append(both[1])
            downward.append(both[2][1:].strip())
        else:
            upward.append(re.sub(r"^(±|\+/?-)\s*(?=.)", "", cell))
            downward.append(upward[-1])
    return upward, downward
