"""Turn a user's table into a measurement, with the correlations that the card and any matrix give it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import data_tables, decomposition, hepdata, hepdata_files, matrices, uncertainty_types
from multiclosure.data.measurement import Measurement, Source
from multiclosure.data.sheets import Notes
from multiclosure.data.table_values import TableValues, Uncertainty
from multiclosure.errors import StudyError

MATRIX = "matrix"
"""The name of the sources into which a dataset's covariance or correlation matrix is decomposed."""

STATISTICAL_MATRIX = "stat matrix"
"""The name of those sources if the matrix describes only the statistical uncertainty."""

AGREEMENT = 0.05
"""The share by which a rounded uncertainty in a table may differ from the one that a covariance gives."""

ALMOST_ZERO = 1e-100
"""The stand-in for a value of zero. A MULT size is kept as a share of the value, and zero would lose that share."""


@dataclass(frozen=True)
class Described:
    """A user's table, with what the card says of its correlations.

    Attributes:
        entry: The dataset's entry in the card.
        table: The values and uncertainties as the user's file has them.
        types: By name, the `Source.type` of each uncertainty that the matrix does not describe.
        matrix: The covariance or correlation (points, points) that the entry names, if it names one.
    """

    entry: DatasetInput
    table: TableValues
    types: dict[str, str]
    matrix: FloatArray | None


def read(entry: DatasetInput, notes: Notes) -> Described:
    """Read a dataset's table and any matrix. A sentence is added to `notes` for whatever is left out of them."""
    table = _read_table(entry, notes)
    types = uncertainty_types.decide(entry, table)
    matrix_file = entry.covariance or entry.correlation
    if matrix_file is None:
        return Described(entry, table, types, None)
    matrix = matrices.read(Path(matrix_file), table, notes, is_correlation=entry.correlation is not None)
    return Described(entry, table, types, matrix)


def _read_table(entry: DatasetInput, notes: Notes) -> TableValues:
    path = Path(str(entry.data))
    ignored_patterns = entry.ignore or ()
    names_in_file: set[str] = set()

    def is_ignored(name: str) -> bool:
        names_in_file.add(name)
        return any(uncertainty_types.matches(name, pattern) for pattern in ignored_patterns)

    if hepdata_files.is_hepdata(path):
        table = hepdata.read(path, entry.variable, is_ignored, notes)
    elif entry.variable is not None:
        raise StudyError(f"'variable' of {entry.dataset} does nothing here: {path} is not a HEPData table.")
    else:
        table = data_tables.read(path, is_ignored, notes)
    for pattern in ignored_patterns:
        uncertainty_types.require_match(entry, "ignore", pattern, sorted(names_in_file))
    if not table.uncertainties and not entry.covariance:
        raise StudyError(f"{path} has no column 'stat', nor any other uncertainty. Add one, or give a 'covariance'.")
    return table


def dataset(described: Described, true_values: FloatArray | None) -> Measurement:
    """Return the measurement of a user's table, with symmetric uncertainties.

    A closure test uses no measured value, so its per-cent uncertainties are shares of the true values. In a diagnosis
    they are shares of the measured ones, and those that are correlated scale with t0, as any MULT source does.

    Args:
        described: The table, and how its uncertainties are correlated.
        true_values: The true values (points,) in a closure test, in the table's units. In a diagnosis it is None.
    """
    table = described.table
    types = described.types
    # The order is fixed by the names, with the uncorrelated first, so that the order of the columns changes no result.
    uncertainties = sorted(
        table.uncertainties, key=lambda uncertainty: (types.get(uncertainty.name) != "UNCORR", uncertainty.name)
    )
    outside_matrix = [uncertainty for uncertainty in uncertainties if uncertainty.name in types]
    in_matrix = [uncertainty for uncertainty in uncertainties if uncertainty.name not in types]
    multiplicative = {
        uncertainty.name
        for uncertainty in outside_matrix
        if uncertainty.is_relative and types[uncertainty.name] != "UNCORR"
    }

    # Making an uncertainty symmetric moves a measured value by an offset. A true value must stay where it is.
    if true_values is not None and any(uncertainty.has_relative_part for uncertainty in uncertainties):
        values = true_values
        offset: FloatArray | int = 0
    else:
        values = table.values
        offset = sum(uncertainty.offset(values) for uncertainty in uncertainties)
    nonzero_values = np.where(values == 0, ALMOST_ZERO, values) if multiplicative else values

    sources = []
    sizes = []
    for uncertainty in outside_matrix:
        if uncertainty.name in multiplicative:
            sources.append(Source(uncertainty.name, "MULT", types[uncertainty.name]))
            sizes.append(uncertainty.symmetric_size(nonzero_values))
        else:
            sources.append(Source(uncertainty.name, "ADD", types[uncertainty.name]))
            sizes.append(uncertainty.symmetric_size(values))
    if described.matrix is not None:
        sigma, systematics = _decompose_matrix(described, described.matrix, in_matrix, values)
        is_statistical = len(in_matrix) == 1 and data_tables.STATISTICAL.fullmatch(in_matrix[0].name)
        name = STATISTICAL_MATRIX if is_statistical else MATRIX
        sources.append(Source(name, "ADD", "UNCORR"))
        sizes.append(sigma)
        for systematic in systematics.T:
            sources.append(Source(name, "ADD", "CORR"))
            sizes.append(systematic)

    kinematics = np.full((len(values), 3), np.nan)
    kinematics[:, 0] = table.x
    return Measurement(
        described.entry.dataset, table.index, nonzero_values + offset, tuple(sources), np.transpose(sizes), kinematics
    )


def _decompose_matrix(
    described: Described, matrix: FloatArray, in_matrix: Sequence[Uncertainty], values: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Split a dataset's matrix into an uncorrelated uncertainty (points,) and systematics (points, rank).

    `in_matrix` are the uncertainties that the matrix describes. Their per-cent sizes are shares of the `values`.
    """
    if described.entry.correlation:
        sigma = _in_quadrature(in_matrix, values)
        covariance = matrix * np.outer(sigma, sigma)
    else:
        covariance = matrix
        values = described.table.values  # a covariance is absolute, and belongs to the measured values
        _require_agreement(described, np.sqrt(np.abs(covariance.diagonal())), in_matrix)

    # A matrix does not say how much of it is uncorrelated, so the table's columns decide how much to split off.
    uncorrelated = [uncertainty for uncertainty in in_matrix if data_tables.UNCORRELATED.fullmatch(uncertainty.name)]
    if uncorrelated:
        largest_uncorrelated = _in_quadrature(uncorrelated, values)
    elif "UNCORR" in described.types.values():  # the table has the uncorrelated part, and the matrix is a systematic's
        largest_uncorrelated = np.zeros(len(values))
    else:
        largest_uncorrelated = np.sqrt(np.abs(covariance.diagonal()))
    return decomposition.split(covariance, largest_uncorrelated)


def _in_quadrature(uncertainties: Sequence[Uncertainty], values: FloatArray) -> FloatArray:
    return np.linalg.norm([uncertainty.symmetric_size(values) for uncertainty in uncertainties], axis=0)


def _require_agreement(described: Described, sigma: FloatArray, in_matrix: Sequence[Uncertainty]) -> None:
    """Refuse a covariance whose standard deviations `sigma` (points,) differ from the uncertainties it replaces."""
    if not in_matrix:
        return
    table = described.table
    total = _in_quadrature(in_matrix, table.values)
    differs = np.abs(sigma - total) > AGREEMENT * sigma
    if differs.any():
        point = np.argmax(differs)
        names = ", ".join(uncertainty.name for uncertainty in in_matrix)
        raise StudyError(
            f"{described.entry.covariance} gives point {table.index[point]} an uncertainty of {sigma[point]:.4g}, and "
            f"{table.path} gives it {total[point]:.4g} from {names:.200}. "
            "List under 'matrix_of' what the matrix includes, or write 'matrix_of: []' to add it to them. If it is the "
            "whole uncertainty, list them under 'ignore'."
        )
