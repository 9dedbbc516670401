"""Read a user's table of a dataset's values and uncertainties, in which the header says what each column is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from multiclosure.data import sheets
from multiclosure.data.sheets import Notes, Sheet
from multiclosure.data.table_values import Column, TableValues, Uncertainty, read_numbers
from multiclosure.errors import StudyError

# These are the names of uncertainties that say by themselves how they are correlated.
STATISTICAL = re.compile(r"stat(s|\.|istical)?")
UNCORRELATED = re.compile(rf"{STATISTICAL.pattern}|uncorr?(elated)?(_.+)?")
SYSTEMATIC = re.compile("sys_(?P<shared_name>.+)")

_PER_CENT = re.compile(
    r"[ _/,]*(?:[(\[](?:in )?(?:%|pct|per ?cent)[)\]]|(?:in )?%|(?<=[ _])(?:pct|per_? ?cent)(?![^\W_]))"
)
"""The part of a column's name that says per cent, such as " (%)", " [in per cent]" or "_pct"."""

_OTHER_RELATIVE_UNIT = re.compile(r"‰|[(\[](rel\.?|relative|frac\.?|fraction(al)?|ppm|per ?mille?)[)\]]")
_UNIT = re.compile(r" ?[(\[](?P<unit>[^()\[\]]*)[)\]]$")

_SIDE_WORDS = {"up": ("down", "dn", "dw"), "plus": ("minus",), "+": ("-", "−"), "pos": ("neg",)}
"""Each word for the upward side of an uncertainty, with the words for the downward side that go with it."""

_AMBIGUOUS_SIDE_WORDS = {"hi": ("lo",), "high": ("low",), "upper": ("lower",), "_p": ("_m",)}
"""Words for the sides that may also name two sources, such as those of high and of low energies."""


def read(path: Path, is_ignored: Callable[[str], bool], notes: Notes) -> TableValues:
    """Read a table in which every column of numbers but `value` and `x` is an uncertainty.

    Args:
        path: The file.
        is_ignored: A function that says from the name of a column or an uncertainty whether the card leaves it out.
        notes: A sentence is added here for each column that is left out.
    """
    sheet = sheets.read(path, ["value", "stat"], stem=_without_unit)
    value_column = _column_called(sheet, "value") or "value"
    sheet.require([value_column])
    x_column = _column_called(sheet, "x")
    plain_columns = [value_column]
    if x_column and not is_ignored(x_column):
        plain_columns.append(x_column)

    numeric = set(sheet.numeric_columns(besides=plain_columns))
    candidates = [
        name
        for name in sheet.cells
        if name not in (value_column, x_column)
        and not is_ignored(name)
        and (name in numeric or UNCORRELATED.fullmatch(name) or SYSTEMATIC.fullmatch(name))
    ]
    grouped = _columns_by_uncertainty(sheet, candidates, value_column)
    uncertainty_columns = {name: columns for name, columns in grouped.items() if not is_ignored(name)}
    numbers, as_written = read_numbers(sheet, plain_columns, uncertainty_columns)
    uncertainties = [
        _with_signs_settled(sheet, uncertainty, uncertainty_columns[uncertainty.name]) for uncertainty in as_written
    ]

    used = plain_columns + [column.name for columns in uncertainty_columns.values() for column in columns]
    sheet.note_unused(used, notes)
    x = numbers[:, 1] if x_column in plain_columns else np.full(len(sheet), np.nan)
    return TableValues(path, len(sheet), np.arange(len(sheet)), numbers[:, 0], x, uncertainties)


def _without_unit(name: str) -> str:
    return _UNIT.sub("", sheets.key(name))


def _column_called(sheet: Sheet, name: str) -> str | None:
    """Return the key of the column with this name, which a unit in brackets may follow, or None if there is none."""
    found = [column for column in sheet.cells if _without_unit(column) == name]
    if len(found) > 1:
        raise StudyError(f"{sheet.path} has {len(found)} columns called '{name}'.")
    return found[0] if found else None


def _columns_by_uncertainty(sheet: Sheet, candidates: Sequence[str], value_column: str) -> dict[str, list[Column]]:
    """Return, by the name of each uncertainty, its one column, or its upward and its downward one."""
    by_name: dict[str, list[Column]] = {}

    def add(name: str, columns: list[Column]) -> None:
        if name in by_name:
            first = sheet.names[by_name[name][0].name]
            second = sheet.names[columns[0].name]
            raise StudyError(f"{sheet.path}: the columns '{first}' and '{second}' both give '{name}'. Rename one.")
        by_name[name] = columns

    for candidate in candidates:
        name, per_cent = _name_and_per_cent(sheet, candidate, value_column)
        add(name, [Column(candidate, per_cent)])

    for upward in list(by_name):
        for up_word, downward, joint_name in _possible_downward_names(upward):
            if upward not in by_name or downward not in by_name:
                continue
            if up_word in _AMBIGUOUS_SIDE_WORDS and SYSTEMATIC.fullmatch(upward):
                raise StudyError(
                    f"{sheet.path}: '{upward}' and '{downward}' could be two sources, or the sides of one. "
                    "End their names in _up and _down if they are one, and rename either if they are two."
                )
            add(joint_name, by_name.pop(upward) + by_name.pop(downward))
    return by_name


def _possible_downward_names(name: str) -> list[tuple[str, str, str]]:
    """List the ways to take a name as an upward side: the word for "up", the downward name, and the name of both.

    The word may stand anywhere after the start, as in sys_jes_up and sys_up_jes.

    >>> _possible_downward_names("sys_jes_plus")
    [('plus', 'sys_jes_minus', 'sys_jes')]
    """
    possibilities = []
    for up_word, down_words in (_SIDE_WORDS | _AMBIGUOUS_SIDE_WORDS).items():
        for occurrence in re.finditer(rf"(?<=.){re.escape(up_word)}(?=$|[ _)])", name):
            before = name[: occurrence.start()]
            after = name[occurrence.end() :]
            joint_name = before.rstrip(" _.(") + after.lstrip(")")
            possibilities += [(up_word, before + down_word + after, joint_name) for down_word in down_words]
    return possibilities


def _name_and_per_cent(sheet: Sheet, column: str, value_column: str) -> tuple[str, bool]:
    """Return a column's name without its unit, and whether that unit is per cent of the value."""
    where = f"{sheet.path}: the column '{sheet.names[column]}'"
    if _OTHER_RELATIVE_UNIT.search(column):
        raise StudyError(f"{where} is relative. Give it in per cent, with (%) in its header, or in the value's unit.")
    if _PER_CENT.search(column):
        if _PER_CENT.search(value_column):
            raise StudyError(f"{where} could be in per cent of the value, or in its unit. Take the % out of 'value'.")
        return _PER_CENT.sub("", column).strip(" _"), True
    # The units come from the names as they are written, because letter case tells mV from MV.
    of_column = _UNIT.search(sheet.names[column])
    of_values = _UNIT.search(sheet.names[value_column])
    if not of_column or not of_values:
        return column, False
    if of_column["unit"] != of_values["unit"]:
        raise StudyError(
            f"{where} is in {of_column['unit']}, and the values are in {of_values['unit']}. Give both in one unit."
        )
    return _without_unit(column), False


def _with_signs_settled(sheet: Sheet, uncertainty: Uncertainty, columns: Sequence[Column]) -> Uncertainty:
    """Return an uncertainty whose downward side is a signed shift.

    People write that side as a signed shift, or as a size. A table in which it could be either is refused.
    """
    name = uncertainty.name
    up = uncertainty.up
    down = uncertainty.down
    if len(columns) == 1:
        if STATISTICAL.fullmatch(name) and (up.signs < 0).any():
            raise StudyError(f"{sheet.at(np.argmax(up.signs < 0))}: '{name}' is negative.")
        return uncertainty

    upward_column, downward_column = columns
    sign_products = up.signs * down.signs
    always_same_sign = (sign_products > 0).any() and not (sign_products < 0).any()
    # Sides of opposite sign are signed shifts, and so is a downward side in which the user has written a +.
    if not always_same_sign or any(cell.startswith("+") for cell in sheet.text(downward_column.name)):
        return uncertainty
    # Nobody means a source that raises a value equally on both sides, or an uncorrelated one that only raises it.
    are_equal = np.array_equal(up.absolute, down.absolute) and np.array_equal(up.relative, down.relative)
    if (down.signs >= 0).all() and (are_equal or UNCORRELATED.fullmatch(name)):
        return replace(uncertainty, down=-down)
    raise StudyError(
        f"{sheet.path}: '{sheet.names[downward_column.name]}' has the sign of '{sheet.names[upward_column.name]}' in "
        "every row, so it could hold sizes or signed shifts. "
        "Write each with its sign: − if it lowers the value, and + if it raises it."
    )
