"""Read the table of a dataset's values and uncertainties, in which the header says what each column is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from multiclosure.data import sheets
from multiclosure.data.sheets import Notes, Sheet
from multiclosure.data.table_values import Column, TableValues, Uncertainty, read_numbers
from multiclosure.errors import StudyError

STATISTICAL = re.compile(r"stat(s|\.|istical)?")
UNCORRELATED = re.compile(rf"{STATISTICAL.pattern}|uncorr?(elated)?(_.+)?")
SYSTEMATIC = re.compile("sys_(.+)")
"""What the names of a table's uncertainties say by themselves."""

_PER_CENT = re.compile(
    r"[ _/,]*(?:[(\[](?:in )?(?:%|pct|per ?cent)[)\]]|(?:in )?%|(?<=[ _])(?:pct|per_? ?cent)(?![^\W_]))"
)
_UNIT = re.compile(r" ?[(\[]([^()\[\]]*)[)\]]$")
_OTHER_SHARE = re.compile(r"‰|[(\[](rel\.?|relative|frac\.?|fraction(al)?|ppm|per ?mille?)[)\]]")
_SIDES = {"up": ("down", "dn", "dw"), "plus": ("minus",), "+": ("-", "−"), "pos": ("neg",)}
_SIDES_OR_REGIONS = {"hi": ("lo",), "high": ("low",), "upper": ("lower",), "_p": ("_m",)}
"""These words may also name two sources, such as those of low and of high energies."""


def read(path: Path, is_ignored: Callable[[str], bool], notes: Notes) -> TableValues:
    """Every column of numbers but `value` and `x` is an uncertainty, unless the card has it ignored."""
    sheet = sheets.read(path, ["value", "stat"], stem=_without_unit)
    value = _column_called(sheet, "value") or "value"
    sheet.require([value])
    x = _column_called(sheet, "x")
    plain = [value, x] if x and not is_ignored(x) else [value]
    with_numbers = set(sheet.others(plain))
    candidates = [
        name
        for name in sheet.cells
        if name not in (value, x)
        and not is_ignored(name)
        and (name in with_numbers or UNCORRELATED.fullmatch(name) or SYSTEMATIC.fullmatch(name))
    ]
    columns = {name: each for name, each in _group(sheet, candidates, value).items() if not is_ignored(name)}
    numbers, uncertainties = read_numbers(sheet, plain, columns)
    uncertainties = [_with_signs_settled(sheet, each, columns[each.name]) for each in uncertainties]
    sheet.note_unused([*plain, *(column.name for each in columns.values() for column in each)], notes)
    positions = numbers[:, 1] if len(plain) == 2 else np.full(len(sheet), np.nan)
    return TableValues(path, len(sheet), np.arange(len(sheet)), numbers[:, 0], positions, uncertainties)


def _without_unit(name: str) -> str:
    return _UNIT.sub("", sheets.key(name))


def _column_called(sheet: Sheet, name: str) -> str | None:
    """The key of the column with this name, which a unit in brackets may follow."""
    found = [column for column in sheet.cells if _without_unit(column) == name]
    if len(found) > 1:
        raise StudyError(f"{sheet.path} has {len(found)} columns called '{name}'.")
    return found[0] if found else None


def _group(sheet: Sheet, candidates: Sequence[str], value: str) -> dict[str, list[Column]]:
    """By the name of each uncertainty, its one column, or its upward and its downward one."""
    columns: dict[str, list[Column]] = {}

    def add(name: str, found: list[Column]) -> None:
        if name in columns:
            first, second = (sheet.names[each[0].name] for each in (columns[name], found))
            raise StudyError(f"{sheet.path}: the columns '{first}' and '{second}' both give '{name}'. Rename one.")
        columns[name] = found

    for candidate in candidates:
        name, per_cent = _name_and_unit(sheet, candidate, value)
        add(name, [Column(candidate, per_cent)])
    for name in list(columns):
        for up, downs in (_SIDES | _SIDES_OR_REGIONS).items():
            # The word for the side may stand anywhere after the start, as in sys_jes_up and sys_up_jes.
            for word in re.finditer(rf"(?<=.){re.escape(up)}(?=$|[ _)])", name):
                before, after = name[: word.start()], name[word.end() :]
                partner = next((before + down + after for down in downs if before + down + after in columns), None)
                if partner and name in columns:
                    if up in _SIDES_OR_REGIONS and SYSTEMATIC.fullmatch(name):
                        raise StudyError(
                            f"{sheet.path}: '{name}' and '{partner}' could be two sources, or the sides of one. "
                            "End their names in _up and _down if they are one, and rename either if they are two."
                        )
                    add(before.rstrip(" _.(") + after.lstrip(")"), columns.pop(name) + columns.pop(partner))
    return columns


def _name_and_unit(sheet: Sheet, column: str, value: str) -> tuple[str, bool]:
    """A column's name without its unit, and whether that is per cent of the value."""
    where = f"{sheet.path}: the column '{sheet.names[column]}'"
    if _OTHER_SHARE.search(column):
        raise StudyError(f"{where} is relative. Give it in per cent, with (%) in its header, or in the value's unit.")
    if _PER_CENT.search(column):
        if _PER_CENT.search(value):
            raise StudyError(f"{where} could be in per cent of the value, or in its unit. Take the % out of 'value'.")
        return _PER_CENT.sub("", column).strip(" _"), True
    # Letter case tells units apart, as in mV and MV.
    unit, value_unit = _UNIT.search(sheet.names[column]), _UNIT.search(sheet.names[value])
    if not unit or not value_unit:
        return column, False
    if unit[1] != value_unit[1]:
        raise StudyError(f"{where} is in {unit[1]}, and the values are in {value_unit[1]}. Give both in one unit.")
    return _without_unit(column), False


def _with_signs_settled(sheet: Sheet, uncertainty: Uncertainty, columns: Sequence[Column]) -> Uncertainty:
    """People write a downward uncertainty as a signed shift, or as a size. Refuse it where it could be either."""
    name, up, down = uncertainty.name, uncertainty.up, uncertainty.down
    if len(columns) == 1:
        if STATISTICAL.fullmatch(name) and (up.signs < 0).any():
            raise StudyError(f"{sheet.at(np.argmax(up.signs < 0))}: '{name}' is negative.")
        return uncertainty
    agreement = up.signs * down.signs
    if (agreement < 0).any() or not (agreement > 0).any():
        return uncertainty
    if any(cell.startswith("+") for cell in sheet.text(columns[1].name)):
        return uncertainty
    are_equal = np.array_equal(up.absolute, down.absolute) and np.array_equal(up.relative, down.relative)
    if (down.signs >= 0).all() and (are_equal or UNCORRELATED.fullmatch(name)):
        return replace(uncertainty, down=-down)
    upward, downward = (sheet.names[column.name] for column in columns)
    raise StudyError(
        f"{sheet.path}: '{downward}' has the sign of '{upward}' in every row, so it could hold sizes or signed shifts. "
        "Write each with its sign: − if it lowers the value, and + if it raises it."
    )
