"""What users' tables hold besides measurements: parameters, forward maps, templates and a theory covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data import matrices, sheets
from multiclosure.data.measurement import THEORY, Measurement, Source
from multiclosure.data.sheets import Notes
from multiclosure.data.table_files import Limits
from multiclosure.data.table_values import TableValues
from multiclosure.errors import StudyError, nearest

MAX_POINTS, MAX_PARAMETERS = Limits().rows, 2000
FORWARD_LIMITS = Limits(rows=MAX_POINTS, columns=MAX_PARAMETERS)


def read_parameters(
    path: Path, columns: Sequence[str], notes: Notes, names: Sequence[str] | None = None
) -> tuple[list[str], FloatArray]:
    """The parameters' names, and these columns (columns, parameters). With `names`, for those, in that order."""
    sheet = sheets.read(path, ["parameter", *columns], Limits(rows=MAX_PARAMETERS))
    sheet.require(["parameter", *columns])
    # One file may hold both the truth and the prior.
    sheet.refuse_others(["parameter", "value", "mean", "sigma"], f"parameter, {' or '.join(columns)}")
    sheet.note_unused(["parameter", *columns], notes)
    found, values, rows = sheet.text("parameter"), sheet.numbers(columns), dict[str, int]()
    for row, name in enumerate(found):
        if rows.setdefault(sheets.key(name), row) != row:
            raise StudyError(f"{sheet.at(row)}: the parameter '{name}' is listed twice.")
    check_parameters(path, found)
    for name in names or ():
        if sheets.key(name) not in rows:
            raise StudyError(f"{path} lacks the parameter '{name}'.")
    for name in found if names and len(found) > len(names) else ():
        if sheets.key(name) not in map(sheets.key, names or ()):
            raise StudyError(f"{path} has the unknown parameter '{name}'. {nearest(name, names or ())}")
    return list(names or found), values[[rows[sheets.key(name)] for name in names or found]].T


def check_parameters(path: Path, names: Sequence[str]) -> None:
    if len(names) > MAX_PARAMETERS:
        raise StudyError(f"{path} has {len(names):,} parameters, and the limit is {MAX_PARAMETERS:,}.")
    for name in names:
        if name[0] in "=+-@":  # the name goes into CSV files
            raise StudyError(f"{path}: a spreadsheet would take the parameter's name '{name}' for a formula.")


def read_parameter_names(path: Path) -> list[str]:
    """The names of a forward table's columns of numbers, for a study that has no truth to name the parameters."""
    sheet = sheets.read(path, limits=FORWARD_LIMITS)
    columns = sheet.others([])
    for column, name in sheet.names.items():
        if column in columns and sheets.PANDAS_INDEX.fullmatch(column):
            raise StudyError(f"{path}: the column '{name}' could label the rows, or be a parameter. Drop or rename it.")
        if column not in columns and {str(cell).lower() for cell in sheet.cells[column]} <= {"true", "false"}:
            raise StudyError(f"{path}: the column '{name}' is true or false. Write 1 and 0 if it is a parameter.")
    names = [sheet.names[column] for column in columns]
    if not names:
        raise StudyError(f"{path} has no column of numbers.")
    check_parameters(path, names)
    return names


def read_forward(path: Path, parameters: Sequence[str], measurement: TableValues, notes: Notes) -> FloatArray:
    """The map (points, parameters). Its table may have the rows at which a HEPData table has no value, or lack them."""
    sheet = sheets.read(path, parameters, FORWARD_LIMITS)
    sheet.require(parameters)
    sheet.refuse_others(parameters, "a parameter")
    sheet.note_unused(parameters, notes)
    if len(sheet) == len(measurement.index):
        return sheet.numbers(parameters)
    if len(sheet) == measurement.n_rows:
        return sheet.numbers(parameters)[measurement.index]
    raise StudyError(
        f"{path} has {len(sheet)} rows and {measurement.path} has {measurement.n_rows}. Each needs one for every point."
    )


def read_template(path: Path, index: IntArray, notes: Notes) -> FloatArray:
    """The shapes (points, shapes) at these rows of a dataset."""
    sheet = sheets.read(path, ["index"])
    shapes = sorted(sheet.others(["index"]))
    sheet.note_unused(["index", *shapes], notes)
    numbers = sheet.numbers(["index", *shapes])
    rows = {number: row for row, number in enumerate(numbers[:, 0])}
    if len(rows) < len(sheet):
        raise StudyError(f"{path} lists an index twice.")
    for missing in sorted(set(index.tolist()) - rows.keys()):
        raise StudyError(f"{path} has no row with the index {missing}. Rows of the dataset are counted from 0.")
    template = numbers[[rows[number] for number in index], 1:]
    if not template.any():
        raise StudyError(f"{path} needs a column beside 'index' that is not zero.")
    return template


def with_theory_errors(
    data: Sequence[Measurement], path: Path, counts: Mapping[str, int], notes: Notes
) -> list[Measurement]:
    """These datasets with the covariance in a file as further systematics. `counts` has the rows of every dataset.

    The file has the columns `dataset` and `index`, and one called DATASET:INDEX for each of its rows.
    """
    sheet = sheets.read(path, ["dataset", "index"])
    known = {sheets.key(name): count for name, count in counts.items()}
    points = list(zip(map(sheets.key, sheet.text("dataset")), sheet.numbers(["index"])[:, 0].tolist(), strict=True))
    rows = {point: row for row, point in enumerate(points)}
    for row, (name, index) in enumerate(points):
        if name not in known:
            raise StudyError(f"{sheet.at(row)}: '{name}' is not in the card's datasets. {nearest(name, counts)}")
        if index not in range(known[name]) or rows[name, index] != row:
            raise StudyError(
                f"{sheet.at(row)}: the index {index:g} is listed twice, or is not from 0 to {known[name] - 1}."
            )
    columns = [f"{name}:{index:g}" for name, index in points]
    sheet.refuse_others(["dataset", "index", *columns], "one of its rows, as DATASET:INDEX")
    sheet.note_unused(["dataset", "index", *columns], notes)
    root = matrices.checked_root(sheet.numbers(columns), sheet.at, columns)
    root, result = np.vstack([root, np.zeros(root.shape[1])]), []
    for each in data:
        own = root[[rows.get((sheets.key(each.name), index), -1) for index in each.index]]
        used = np.flatnonzero(own.any(axis=0))
        sources = tuple(Source(f"{THEORY}{k}", "ADD", f"{THEORY}{k}") for k in used)
        result.append(replace(each, sources=each.sources + sources, sizes=np.hstack([each.sizes, own[:, used]])))
    return result
