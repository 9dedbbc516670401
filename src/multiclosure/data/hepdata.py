"""Take a dataset's values and uncertainties from one dependent variable of a HEPData table."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.data import hepdata_files, sheets, spellings
from multiclosure.data.hepdata_files import MISSING, Variable
from multiclosure.data.sheets import Notes
from multiclosure.data.table_files import Limits
from multiclosure.data.table_values import Column, TableValues, read_numbers
from multiclosure.errors import StudyError


def read(path: Path, choice: str | None, is_ignored: Callable[[str], bool], notes: Notes) -> TableValues:
    """Read one dependent variable of a HEPData table, at the rows where it has a value.

    Args:
        path: The table, in CSV or YAML.
        choice: The card's `variable`, which is the variable's name or its number from 0. A table with only one
            dependent variable takes None.
        is_ignored: A function that says from an error's name whether the card leaves it out.
        notes: A sentence is added here for whatever is left out of the file.
    """
    variables = hepdata_files.variables(path, Limits().rows)
    variable = _choose(path, variables, choice)
    index = [row for row, cell in enumerate(variable.values) if cell not in MISSING]

    columns = [("value", [variable.values[row] for row in index])]
    error_columns: dict[str, list[Column]] = {}
    for label, sides in variable.errors.items():
        if is_ignored(sheets.key(label)):
            notes.append(f"{path}: the error '{label}' is ignored.")
            continue
        plus_and_minus = [Column(f"{label} +"), Column(f"{label} -")]
        error_columns[sheets.key(label)] = plus_and_minus
        for column, cells in zip(plus_and_minus, sides, strict=True):
            # An error that has only one side leaves the other empty.
            columns.append((column.name, ["0" if cells[row] in MISSING else cells[row] for row in index]))
    sheet = sheets.from_columns(path, columns, [variable.lines[row] for row in index], variable.delimiter)
    values, uncertainties = read_numbers(sheet, ["value"], error_columns)

    x = _x_of(variable)[index]
    unused_axes = [axis.name for axis in variable.axes] if np.isnan(x).any() else []
    for name in (*unused_axes, *variable.edges):
        notes.append(f"{path}: the column '{name}' is ignored.")
    for number, other in enumerate(variables):
        if other is not variable:
            notes.append(f"{path}: the variable {number}, '{other.name}', is ignored.")
    without_value = [row for row, cell in enumerate(variable.values) if cell in MISSING]
    if without_value:
        notes.append(f"{path}: the points {without_value}, counted from 0, have no value and are left out.")
    return TableValues(path, len(variable.values), np.array(index), values[:, 0], x, uncertainties, variable.bins())


def _x_of(variable: Variable) -> FloatArray:
    """Return the independent variable (rows,) if there is only one and it is a number, and otherwise NaN."""
    if len(variable.axes) == 1:
        centres = variable.axes[0].centres
        if all(spellings.PLAIN.fullmatch(centre) for centre in centres):
            return spellings.to_numbers(centres)
    return np.full(len(variable.values), np.nan)


def _choose(path: Path, variables: Sequence[Variable], choice: str | None) -> Variable:
    """Return the variable that `choice` gives by its name, with or without the unit, or by its number."""
    if len(variables) == 1:
        if choice is not None:
            raise StudyError(f"'variable' does nothing here: {path} has only one dependent variable. Leave it out.")
        return variables[0]

    wanted = sheets.key(choice or "")
    with_that_name = []
    for variable in variables:
        name_without_unit = variable.name.partition(" [")[0]
        if wanted in (sheets.key(variable.name), sheets.key(name_without_unit)):
            with_that_name.append(variable)
    if choice and len(with_that_name) == 1:
        return with_that_name[0]
    if wanted in [str(number) for number in range(len(variables))]:
        return variables[int(wanted)]

    descriptions = [", ".join([variable.name, *variable.qualifiers]) for variable in variables]
    listed = "; ".join(f"{number}: {description:.120}" for number, description in enumerate(descriptions))
    problem = f"'variable: {choice}' does not single one out" if choice else "the card does not choose one"
    raise StudyError(
        f"{path} has {len(variables)} dependent variables, and {problem}. Set 'variable' to one of these numbers: "
        f"{listed:.1500}."
    )
