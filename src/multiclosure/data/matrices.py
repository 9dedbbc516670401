"""Read the covariance or correlation matrix of a dataset's points from a user's file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.data import headers, hepdata_files, sheets, spellings, table_files
from multiclosure.data.decomposition import ROUNDING, checked_root
from multiclosure.data.hepdata_files import BinLabel
from multiclosure.data.sheets import Notes, Sheet
from multiclosure.data.table_files import Cells, Limits, Reading
from multiclosure.data.table_values import TableValues
from multiclosure.errors import StudyError


class _MatrixCells(NamedTuple):
    """The cells of a matrix by column, the number of each row in its file, and that file's delimiter."""

    columns: Sequence[Cells]
    lines: Sequence[int]
    delimiter: str


def read(path: Path, table: TableValues, notes: Notes, *, is_correlation: bool) -> FloatArray:
    """Return the symmetric matrix (points, points) that a file holds.

    Args:
        path: A file with a square of numbers, either triangle of one, or HEPData's list of pairs of bins.
        table: The dataset whose points the matrix describes.
        notes: A sentence is added here for whatever is left out of the file.
        is_correlation: Whether it is a correlation, which may be in per cent. Otherwise it is a covariance, in the
            square of the table's units.
    """
    cells = _read_pairs(path, table) if hepdata_files.is_hepdata(path) else _read_square(path, table, notes)
    sheet = _as_sheet(path, _at_points(cells, table), is_correlation=is_correlation)
    matrix = sheet.numbers(list(sheet.names))
    is_triangle = not np.tril(matrix, -1).any() or not np.triu(matrix, 1).any()
    if is_triangle:
        matrix = matrix + matrix.T - np.diag(matrix.diagonal())
    if is_correlation:
        matrix = _with_unit_diagonal(matrix, sheet)
    checked_root(matrix, sheet.at, list(sheet.names))  # only to refuse a matrix that is no covariance
    return (matrix + matrix.T) / 2


def _at_points(cells: _MatrixCells, table: TableValues) -> _MatrixCells:
    """Drop any rows and columns that belong to rows of the table which have no value."""
    if len(cells.columns) != table.n_rows or len(table.index) == table.n_rows:
        return cells
    columns = [[str(cells.columns[column][row]) for row in table.index] for column in table.index]
    lines = [cells.lines[row] for row in table.index]
    return _MatrixCells(columns, lines, cells.delimiter)


def _as_sheet(path: Path, cells: _MatrixCells, *, is_correlation: bool) -> Sheet:
    """Name the columns, fill each empty cell from its mirror image, and take any % off a correlation."""
    named_columns = []
    for number, column in enumerate(cells.columns):
        if not isinstance(column, np.ndarray):
            column = [cell or str(cells.columns[row][number]) for row, cell in enumerate(column)]
            if is_correlation:
                column = [cell.rstrip("% \u00a0") for cell in column]
        named_columns.append((f"column {number + 1} of the matrix", column))
    return sheets.from_columns(path, named_columns, cells.lines, cells.delimiter)


def _with_unit_diagonal(correlation: FloatArray, sheet: Sheet) -> FloatArray:
    """Convert a correlation from per cent if it is in per cent, and refuse one whose diagonal is then not 1."""
    if np.allclose(correlation.diagonal(), 100, rtol=ROUNDING):
        correlation = correlation / 100
    is_one = np.isclose(correlation.diagonal(), 1, rtol=ROUNDING)
    if not is_one.all():
        raise StudyError(
            f"{sheet.at(np.argmin(is_one))}: a correlation matrix has 1 or 100% on its diagonal. If this is a "
            "covariance, name it under 'covariance'."
        )
    return correlation


def _allowed_sizes(table: TableValues) -> set[int]:
    """A matrix may cover every row of the table, or only the rows that have a value."""
    return {table.n_rows, len(table.index)}


def _read_square(path: Path, table: TableValues, notes: Notes) -> _MatrixCells:
    """Read a matrix that is written as a square or a triangle."""
    limits = Limits(rows=table.n_rows, columns=table.n_rows)
    if path.suffix.lower() == ".parquet":
        sheet = sheets.read(path, limits=limits)
        numeric = sheet.numeric_columns()
        sheet.note_unused(numeric, notes)
        candidates = [_MatrixCells([sheet.cells[name] for name in numeric], sheet.lines, ",")]
    else:
        candidates = [_without_labels(path, reading, table, notes) for reading in table_files.readings(path, limits)]

    sizes = _allowed_sizes(table)
    squares = [cells for cells in candidates if len(cells.columns) == len(cells.lines) and len(cells.lines) in sizes]
    if len(squares) > 1 and path.suffix.lower() in table_files.WORKBOOKS:
        raise StudyError(f"{path} has a matrix on {len(squares)} sheets. Give each matrix a file of its own.")
    if not squares:
        widest = max(candidates, key=lambda cells: len(cells.columns))
        raise StudyError(
            f"{path} has {len(widest.lines)} rows and {len(widest.columns)} columns of numbers. It needs a row and a "
            f"column for each of the {len(table.index)} points of {table.path}, in their order."
        )
    return squares[0]


def _without_labels(path: Path, reading: Reading, table: TableValues, notes: Notes) -> _MatrixCells:
    """Return the cells of one reading of a file, without its comments, its header and the labels of its rows."""
    rows = [
        row
        for row in (*reading.head, *reading.rest)
        if not headers.is_comment(row.cells) and any(spellings.starts_as_number(cell) for cell in row.cells)
    ]
    columns = [column for column in table_files.transposed([row.cells for row in rows]) if any(column)]
    sizes = _allowed_sizes(table)
    has_one_row_too_many = len(rows) - 1 in sizes and len(rows) not in sizes
    if has_one_row_too_many and _is_header([column[0] for column in columns]):
        rows = rows[1:]
        columns = [column[1:] for column in columns]
    if len(columns) == len(rows) + 1 and _are_row_labels(path, columns[0], table):
        notes.append(f"{path}: the first column, which labels the rows, is ignored.")
        columns = columns[1:]
    return _MatrixCells(columns, [row.line for row in rows], reading.delimiter)


def _is_header(cells: Sequence[str]) -> bool:
    """Say whether a row of numbers is a header. It is one if it counts the columns, or if its corner is no number."""
    return spellings.count_upwards(cells) or not spellings.PLAIN.fullmatch(spellings.plain(cells[0]))


def _are_row_labels(path: Path, cells: Sequence[str], table: TableValues) -> bool:
    """Say whether a column labels the rows: with text, with the table's `x`, or with whole numbers, which must rise."""
    if not all(spellings.PLAIN.fullmatch(cell) for cell in cells):
        return True
    numbers = spellings.to_numbers(cells)
    if np.array_equal(numbers, table.x):
        return True
    are_whole = bool((numbers % 1 == 0).all())
    if are_whole and (np.diff(numbers) <= 0).any():
        raise StudyError(f"{path}: the rows' labels are out of order. Sort the matrix as {table.path} is sorted.")
    return are_whole


def _read_pairs(path: Path, table: TableValues) -> _MatrixCells:
    """Read a matrix in HEPData's form, which has a row for each pair of bins."""
    variable, *other_variables = hepdata_files.variables(path, table.n_rows**2)
    n_axes = len(variable.axes)
    if other_variables or n_axes == 0 or n_axes % 2 or variable.errors:
        raise StudyError(f"{path} is no matrix: that has the two bins of each row, and one variable with no errors.")
    pairs = [(labels[: n_axes // 2], labels[n_axes // 2 :]) for labels in variable.bins()]
    positions = _positions_of_bins(path, {label for pair in pairs for label in pair}, table)
    size = max(positions.values()) + 1
    columns = [[""] * size for _ in range(size)]
    lines = [variable.lines[0]] * size
    for (first_bin, second_bin), cell, line in zip(pairs, variable.values, variable.lines, strict=True):
        row = positions[first_bin]
        column = positions[second_bin]
        if columns[column][row]:
            raise StudyError(f"{path}, row {line}: this pair of bins is listed twice.")
        columns[column][row] = "" if cell in hepdata_files.MISSING else cell
        if row == column:
            lines[row] = line
    return _MatrixCells(columns, lines, variable.delimiter)


def _positions_of_bins(path: Path, labels: set[BinLabel], table: TableValues) -> dict[BinLabel, int]:
    """Return the row of the matrix for each of its bin labels.

    The labels are those of the table's bins, or numbers that count the bins from 0 or from 1. Either way they may
    cover all its rows, or only those that have a value.
    """
    all_bins = table.bins or [(f"{x:.10g}",) for x in table.x]
    bins_with_values = [all_bins[row] for row in table.index]
    orders: list[Sequence[BinLabel]] = [all_bins, bins_with_values]
    for n_bins in len(all_bins), len(bins_with_values):
        for first in 0, 1:
            orders.append([(str(number),) for number in range(first, first + n_bins)])
    for order in orders:
        if len(order) == len(labels) and set(order) == labels:
            return {label: position for position, label in enumerate(order)}
    raise StudyError(
        f"{path} has {len(labels)} bins, which are not the {table.n_rows} bins of {table.path}, nor their "
        "numbers. Give the matrix as a square, with its rows in the order of the data."
    )
