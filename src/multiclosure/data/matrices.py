"""Read the covariance or correlation matrix of a dataset's points, and turn a covariance into systematics."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy.linalg

from multiclosure.arrays import FloatArray
from multiclosure.data import hepdata, sheets, spellings, table_files
from multiclosure.data.covariance import SINGULAR, square_root
from multiclosure.data.sheets import Notes
from multiclosure.data.table_files import Cells, Limits
from multiclosure.data.table_values import TableValues
from multiclosure.errors import StudyError

ROUNDING = 1e-3
"""By how much rounded numbers may break a matrix's symmetry, in units of the correlation."""


def read(path: Path, measurement: TableValues, notes: Notes, *, is_correlation: bool) -> FloatArray:
    """The matrix (points, points) in a file: a square of numbers, either triangle of one, or HEPData's list of pairs.

    A correlation may be in per cent.
    """
    if hepdata.is_hepdata(path):
        columns, lines, delimiter = _columns_of_pairs(path, measurement)
    else:
        columns, lines, delimiter = _columns_of_square(path, measurement, notes)
    if len(columns) == measurement.n_rows > len(measurement.index):
        columns = [[str(columns[column][row]) for row in measurement.index] for column in measurement.index]
        lines = [lines[row] for row in measurement.index]
    named = []
    for place, cells in enumerate(columns):
        if not isinstance(cells, np.ndarray):
            cells = [cell or str(columns[row][place]) for row, cell in enumerate(cells)]
            cells = [cell.rstrip("% \u00a0") for cell in cells] if is_correlation else cells
        named.append((f"column {place + 1} of the matrix", cells))
    sheet = sheets.from_columns(path, named, lines, delimiter)
    matrix = sheet.numbers(list(sheet.names))
    if not np.tril(matrix, -1).any() or not np.triu(matrix, 1).any():  # one triangle, with zeros in the other
        matrix = matrix + matrix.T - np.diag(matrix.diagonal())
    if is_correlation:
        matrix = matrix / (100 if np.allclose(matrix.diagonal(), 100, rtol=ROUNDING) else 1)
        if not (is_one := np.isclose(matrix.diagonal(), 1, rtol=ROUNDING)).all():
            raise StudyError(
                f"{sheet.at(np.argmin(is_one))}: a correlation matrix has 1 or 100% on its diagonal. If this is a "
                "covariance, name it under 'covariance'."
            )
    checked_root(matrix, sheet.at, list(sheet.names))
    return (matrix + matrix.T) / 2


def checked_root(matrix: FloatArray, at: Callable[[int], str], columns: Sequence[str]) -> FloatArray:
    """The square root (points, rank) of a matrix that must be a covariance. `at` and `columns` name its entries."""
    room = ROUNDING * np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
    if (lopsided := np.abs(matrix - matrix.T) > room).any():
        row, column = np.argwhere(lopsided)[0]
        raise StudyError(
            f"{at(row)}: '{columns[column]}' differs from its mirror image, and a covariance is symmetric."
        )
    root = square_root((matrix + matrix.T) / 2)
    if (missed := np.abs(root @ root.T - matrix) > 10 * room).any():
        row = np.argwhere(missed)[0, 0]
        raise StudyError(f"{at(row)}: the matrix is no covariance, since it has a negative eigenvalue.")
    return root


def split(covariance: FloatArray, sigma: FloatArray) -> tuple[FloatArray, FloatArray]:
    """An uncorrelated uncertainty (points,) and systematics (points, rank) that together make up a covariance C.

    The first is as much of `sigma` as C has room for: C − m·diag(σ²) is a covariance as long as 1/m is at least the
    largest eigenvalue of diag(σ)·C⁻¹·diag(σ).
    """
    share = 0.0
    if sigma.any():
        try:
            whitened = scipy.linalg.solve_triangular(np.linalg.cholesky(covariance), np.diag(sigma), lower=True)
            share = min(1.0, 1 / np.linalg.eigvalsh(whitened.T @ whitened)[-1])
        except np.linalg.LinAlgError:  # a singular matrix has no room for an uncorrelated part
            pass
    rest = covariance - np.diag(share * sigma**2)
    is_left = rest.diagonal() > SINGULAR * covariance.diagonal()  # what is below that is the rounding of the difference
    if not is_left.any():
        return np.sqrt(share) * sigma, np.zeros((len(sigma), 0))
    return np.sqrt(share) * sigma, square_root(rest * np.outer(is_left, is_left))


def _columns_of_square(path: Path, measurement: TableValues, notes: Notes) -> tuple[list[Cells], Sequence[int], str]:
    """The columns of a square, without the header and the labels that it may have; its rows' numbers; its delimiter."""
    sizes = {measurement.n_rows, len(measurement.index)}
    limits = Limits(rows=measurement.n_rows, columns=measurement.n_rows)
    found: list[tuple[list[Cells], Sequence[int], str]] = []
    if path.suffix.lower() == ".parquet":
        sheet = sheets.read(path, limits=limits)
        numeric = sheet.others([])
        sheet.note_unused(numeric, notes)
        found.append(([sheet.cells[name] for name in numeric], sheet.lines, ","))
    else:
        for reading in table_files.readings(path, limits):
            rows = [row for row in (*reading.head, *reading.rest) if not sheets.is_comment(row[1])]
            rows = [row for row in rows if any(map(spellings.starts_as_number, row[1]))]
            columns = [cells for cells in sheets.transposed([cells for _, cells in rows]) if any(cells)]
            if len(rows) - 1 in sizes and len(rows) not in sizes and _is_header([cells[0] for cells in columns]):
                rows, columns = rows[1:], [cells[1:] for cells in columns]
            if len(columns) == len(rows) + 1 and _are_labels(path, columns[0], measurement):
                notes.append(f"{path}: the first column, which labels the rows, is ignored.")
                columns = columns[1:]
            found.append((list(columns), [line for line, _ in rows], reading.delimiter))
    squares = [each for each in found if len(each[0]) == len(each[1]) and len(each[1]) in sizes]
    if len(squares) > 1 and path.suffix.lower() in table_files.WORKBOOKS:
        raise StudyError(f"{path} has a matrix on {len(squares)} sheets. Give each matrix a file of its own.")
    if not squares:
        widest, lines, _ = max(found, key=lambda each: len(each[0]))
        raise StudyError(
            f"{path} has {len(lines)} rows and {len(widest)} columns of numbers. It needs a row and a column for each "
            f"of the {len(measurement.index)} points of {measurement.path}, in their order."
        )
    return squares[0]


def _is_header(cells: Sequence[str]) -> bool:
    """A row of numbers is a header if its corner is no number, or if it counts the columns."""
    counts = any(list(cells) == [str(first + place) for place in range(len(cells))] for first in (0, 1))
    return counts or not all(spellings.PLAIN.fullmatch(spellings.plain(cell)) for cell in cells[:1])


def _are_labels(path: Path, cells: Sequence[str], measurement: TableValues) -> bool:
    """Labels are text, whole numbers or the table's `x`. Where they are numbers, they must follow the table's order."""
    if not all(map(spellings.PLAIN.fullmatch, cells)):
        return True
    numbers = np.array([cell.replace(",", ".") for cell in cells], float)
    if np.array_equal(numbers, measurement.x):
        return True
    are_whole = bool((numbers % 1 == 0).all())
    if are_whole and (np.diff(numbers) <= 0).any():
        raise StudyError(f"{path}: the rows' labels are out of order. Sort the matrix as {measurement.path} is sorted.")
    return are_whole


def _columns_of_pairs(path: Path, measurement: TableValues) -> tuple[list[Cells], Sequence[int], str]:
    """The same from HEPData's form, which has a row for each pair of bins."""
    variable, *others = hepdata.variables(path, measurement.n_rows**2)
    if others or not variable.axes or len(variable.axes) % 2 or variable.errors:
        raise StudyError(f"{path} is no matrix: that has the two bins of each row, and one variable with no errors.")
    half = len(variable.axes) // 2
    pairs = [(labels[:half], labels[half:]) for labels in variable.bins()]
    places = _places(path, {label for pair in pairs for label in pair}, measurement)
    size = max(places.values()) + 1
    columns = [[""] * size for _ in range(size)]
    lines = [variable.lines[0]] * size
    for (first, second), cell, line in zip(pairs, variable.values, variable.lines, strict=True):
        row, column = places[first], places[second]
        if columns[column][row]:
            raise StudyError(f"{path}, row {line}: this pair of bins is listed twice.")
        columns[column][row] = "" if cell in hepdata.MISSING else cell
        if row == column:
            lines[row] = line
    return list(columns), lines, variable.delimiter


def _places(path: Path, labels: set[tuple[str, ...]], measurement: TableValues) -> dict[tuple[str, ...], int]:
    """The place of each bin in the matrix. Its bins are those of the data, or numbers that count them."""
    bins = measurement.bins or [(f"{x:.10g}",) for x in measurement.x]
    orders = [bins, [bins[row] for row in measurement.index]]
    orders += [[(str(first + place),) for place in range(len(order))] for order in orders for first in (0, 1)]
    for order in orders:
        if len(order) == len(labels) and set(order) == labels:
            return {label: place for place, label in enumerate(order)}
    raise StudyError(
        f"{path} has {len(labels)} bins, which are not the {measurement.n_rows} bins of {measurement.path}, nor their "
        "numbers. Give the matrix as a square, with its rows in the order of the data."
    )
