"""Read what users' tables hold besides measurements: parameters, forward maps, templates and a theory covariance."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data import decomposition, sheets
from multiclosure.data.measurement import THEORY, Measurement
from multiclosure.data.sheets import Notes, Sheet
from multiclosure.data.table_files import Limits
from multiclosure.data.table_values import TableValues
from multiclosure.errors import StudyError, nearest

MAX_POINTS = Limits().rows
MAX_PARAMETERS = 2000
FORWARD_LIMITS = Limits(rows=MAX_POINTS, columns=MAX_PARAMETERS)


def read_parameters(
    path: Path, columns: Sequence[str], notes: Notes, names: Sequence[str] | None = None
) -> tuple[list[str], FloatArray]:
    """Read a table with a row for each parameter, and return their names and their numbers (columns, parameters).

    Args:
        path: The file.
        columns: The columns to read, among `value`, `mean` and `sigma`.
        notes: A sentence is added here for each column that is left out.
        names: The parameters that the table must have, in the order of the result. By default they are the table's.
    """
    sheet = sheets.read(path, ["parameter", *columns], Limits(rows=MAX_PARAMETERS))
    sheet.require(["parameter", *columns])
    # One file may hold both the truth and the prior.
    sheet.refuse_other_numbers(["parameter", "value", "mean", "sigma"], f"parameter, {' or '.join(columns)}")
    sheet.note_unused(["parameter", *columns], notes)
    listed = sheet.text("parameter")
    values = sheet.numbers(columns)
    row_of: dict[str, int] = {}
    for row, name in enumerate(listed):
        if sheets.key(name) in row_of:
            raise StudyError(f"{sheet.at(row)}: the parameter '{name}' is listed twice.")
        row_of[sheets.key(name)] = row
    _check_parameter_names(path, listed)
    if names:
        _require_same_parameters(path, listed, names)
    ordered = list(names or listed)
    rows = [row_of[sheets.key(name)] for name in ordered]
    return ordered, values[rows].T


def _require_same_parameters(path: Path, listed: Sequence[str], expected: Sequence[str]) -> None:
    listed_keys = {sheets.key(name) for name in listed}
    expected_keys = {sheets.key(name) for name in expected}
    missing = [name for name in expected if sheets.key(name) not in listed_keys]
    if missing:
        raise StudyError(f"{path} lacks the parameter '{missing[0]}'.")
    unknown = [name for name in listed if sheets.key(name) not in expected_keys]
    if unknown:
        raise StudyError(f"{path} has the unknown parameter '{unknown[0]}'. {nearest(unknown[0], expected)}")


def _check_parameter_names(path: Path, names: Sequence[str]) -> None:
    if len(names) > MAX_PARAMETERS:
        raise StudyError(f"{path} has {len(names):,} parameters, and the limit is {MAX_PARAMETERS:,}.")
    for name in names:
        if name[0] in "=+-@":  # the name goes into CSV files
            raise StudyError(f"{path}: a spreadsheet would take the parameter's name '{name}' for a formula.")


def read_parameter_names(path: Path) -> list[str]:
    """Return the names of a forward table's columns of numbers. They are the parameters of a study with no truth."""
    sheet = sheets.read(path, limits=FORWARD_LIMITS)
    numeric = sheet.numeric_columns()
    for column, name in sheet.names.items():
        if column in numeric and sheets.PANDAS_INDEX.fullmatch(column):
            raise StudyError(f"{path}: the column '{name}' could label the rows, or be a parameter. Drop or rename it.")
        if column not in numeric and all(str(cell).lower() in ("true", "false") for cell in sheet.cells[column]):
            raise StudyError(f"{path}: the column '{name}' is true or false. Write 1 and 0 if it is a parameter.")
    names = [sheet.names[column] for column in numeric]
    if not names:
        raise StudyError(f"{path} has no column of numbers.")
    _check_parameter_names(path, names)
    return names


def read_forward(path: Path, parameters: Sequence[str], table: TableValues, notes: Notes) -> FloatArray:
    """Return the matrix (points, parameters) that takes the parameters to a dataset's predictions.

    Args:
        path: A table with a column for each parameter, and a row for each point. It may have the rows at which a
            HEPData table has no value, or lack them.
        parameters: The parameters' names, in the order of the result's columns.
        table: The dataset's table of values.
        notes: A sentence is added here for each column that is left out.
    """
    sheet = sheets.read(path, parameters, FORWARD_LIMITS)
    sheet.require(parameters)
    sheet.refuse_other_numbers(parameters, "a parameter")
    sheet.note_unused(parameters, notes)
    if len(sheet) == len(table.index):
        return sheet.numbers(parameters)
    if len(sheet) == table.n_rows:
        return sheet.numbers(parameters)[table.index]
    raise StudyError(
        f"{path} has {len(sheet)} rows and {table.path} has {table.n_rows}. Each needs one for every point."
    )


def read_shapes(path: Path, index: IntArray, notes: Notes, column: str | None = None) -> FloatArray:
    """Return shapes (points, shapes) by which one dataset may be displaced.

    Args:
        path: A table with the column `index`, and a column for each shape.
        index: The rows (points,) of the dataset that pass the cuts, counted from 0.
        notes: A sentence is added here for each column that is left out.
        column: The one column to take, if not all.
    """
    sheet = sheets.read(path, ["index"])
    shapes = [sheets.key(column)] if column else sorted(sheet.numeric_columns(besides=["index"]))
    sheet.require(shapes)
    sheet.note_unused(["index", *shapes], notes)
    numbers = sheet.numbers(["index", *shapes])
    row_of = {point: row for row, point in enumerate(numbers[:, 0])}
    if len(row_of) < len(sheet):
        raise StudyError(f"{path} lists an index twice.")
    missing = set(index.tolist()) - row_of.keys()
    if missing:
        raise StudyError(f"{path} has no row with the index {min(missing)}. Rows of the dataset are counted from 0.")
    template = numbers[[row_of[point] for point in index], 1:]
    if not template.any():
        raise StudyError(f"{path} needs a column beside 'index' that is not zero.")
    return np.ascontiguousarray(template)


def with_theory_errors(
    data: Sequence[Measurement], path: Path, counts: Mapping[str, int], notes: Notes
) -> list[Measurement]:
    """Return these measurements with a theory covariance added, as systematics that they share.

    Args:
        data: The measurements.
        path: The covariance, as a table with the columns `dataset` and `index`, and a column called DATASET:INDEX for
            each of its rows. A point that it does not list has no theory error.
        counts: The number of rows before cuts of every dataset in the card, by name.
        notes: A sentence is added here for each column that is left out.
    """
    sheet = sheets.read(path, ["dataset", "index"])
    row_of = _rows_of_points(sheet, counts)
    columns = [f"{name}:{index:g}" for name, index in row_of]
    sheet.refuse_other_numbers(["dataset", "index", *columns], "one of its rows, as DATASET:INDEX")
    sheet.note_unused(["dataset", "index", *columns], notes)
    root = decomposition.checked_root(sheet.numbers(columns), sheet.at, columns)
    row_of_zeros = len(root)
    root = np.vstack([root, np.zeros(root.shape[1])])

    extended = []
    for measurement in data:
        name = sheets.key(measurement.name)
        shifts = root[[row_of.get((name, index), row_of_zeros) for index in measurement.index]]
        moving = np.flatnonzero(shifts.any(axis=0))
        extended.append(measurement.with_systematics({f"{THEORY}{column}": shifts[:, column] for column in moving}))
    return extended


def _rows_of_points(sheet: Sheet, counts: Mapping[str, int]) -> dict[tuple[str, float], int]:
    """Return the row of a theory covariance by each point's dataset and index, and refuse an unknown point."""
    n_rows = {sheets.key(name): count for name, count in counts.items()}
    names = [sheets.key(name) for name in sheet.text("dataset")]
    indices = sheet.numbers(["index"])[:, 0].tolist()
    points = list(zip(names, indices, strict=True))
    row_of = {point: row for row, point in enumerate(points)}
    for row, (name, index) in enumerate(points):
        if name not in n_rows:
            raise StudyError(f"{sheet.at(row)}: '{name}' is not in the card's datasets. {nearest(name, counts)}")
        is_repeated = row_of[name, index] != row
        if is_repeated or index not in range(n_rows[name]):
            raise StudyError(
                f"{sheet.at(row)}: the index {index:g} is listed twice, or is not from 0 to {n_rows[name] - 1}."
            )
    return row_of
