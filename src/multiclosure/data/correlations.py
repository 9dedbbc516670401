"""From a table's measurement to a dataset: which uncertainties are correlated, and what their sizes are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import data_tables, hepdata, matrices, sheets
from multiclosure.data.measurement import Measurement, Source
from multiclosure.data.sheets import Notes
from multiclosure.data.table_values import TableValues, Uncertainty
from multiclosure.errors import StudyError, nearest

MATRIX, STATISTICAL_MATRIX = "matrix", "stat matrix"
"""The name of the systematics that stand for a matrix, and their name if it describes only `stat`."""

AGREEMENT = 0.05
"""By how much a rounded uncertainty in a table may differ from the one that a covariance gives."""

ALMOST_ZERO = 1e-100
"""It stands for a measured zero. A MULT size is kept as a share of the value, and zero would lose that share."""


@dataclass(frozen=True)
class Described:
    """A measurement with what the card says of it.

    `types` has the type of `Source` for each uncertainty that the `matrix` (points, points) does not describe.
    """

    entry: DatasetInput
    measurement: TableValues
    types: dict[str, str]
    matrix: FloatArray | None


def _matches(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, sheets.key(pattern).split("*"))), name))


def read(entry: DatasetInput, notes: Notes) -> Described:
    """Read the files of a dataset's values and uncertainties."""
    path = Path(str(entry.data))
    seen: set[str] = set()

    def is_ignored(name: str) -> bool:
        seen.add(name)
        return any(_matches(name, pattern) for pattern in entry.ignore or ())

    if hepdata.is_hepdata(path):
        measurement = hepdata.read(path, entry.variable, is_ignored, notes)
    elif entry.variable is not None:
        raise StudyError(f"'variable' of {entry.dataset} does nothing here: {path} is not a HEPData table.")
    else:
        measurement = data_tables.read(path, is_ignored, notes)
    _require_used(entry, "ignore", entry.ignore or (), sorted(seen))
    matrix_file = entry.covariance or entry.correlation
    if not measurement.uncertainties and not entry.covariance:
        raise StudyError(f"{path} has no column 'stat', nor any other uncertainty. Add one, or give a 'covariance'.")
    types = _types(entry, measurement)
    if matrix_file is None:
        return Described(entry, measurement, types, None)
    matrix = matrices.read(Path(matrix_file), measurement, notes, is_correlation=entry.correlation is not None)
    return Described(entry, measurement, types, matrix)


def _require_used(entry: DatasetInput, key: str, patterns: Sequence[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in names):
            raise StudyError(
                f"'{key}' of {entry.dataset} lists '{pattern}', which {entry.data} does not have. "
                + nearest(pattern, names)
            )


def _types(entry: DatasetInput, measurement: TableValues) -> dict[str, str]:
    """The card decides, with a full name before a pattern. Where it is silent, the uncertainty's own name may."""
    names = [each.name for each in measurement.uncertainties]
    choices = [("uncorrelated", pattern, "UNCORR") for pattern in entry.uncorrelated or ()]
    choices += [("correlated", pattern, "CORR") for pattern in entry.correlated or ()]
    choices += [("shared_as", pattern, sheets.key(shared)) for pattern, shared in (entry.shared_as or {}).items()]
    choices += [("matrix_of", pattern, "") for pattern in entry.matrix_of or ()]
    for key, pattern, _ in choices:
        _require_used(entry, key, [pattern], names)
    matrix_has_all = bool(entry.covariance or entry.correlation) and entry.matrix_of is None
    if matrix_has_all and choices:
        raise StudyError(
            f"'{choices[0][0]}' of {entry.dataset} does nothing here: the matrix describes every uncertainty. "
            "List under 'matrix_of' those that it does describe."
        )
    if entry.correlation and (entry.matrix_of == () or (matrix_has_all and len(names) > 1)):
        raise StudyError(
            f"{entry.correlation} could be the correlation of any of these: {', '.join(names):.200}. List under "
            "'matrix_of' those that it describes together."
        )
    if matrix_has_all:
        return {}
    types: dict[str, str] = {}
    deciding = set()
    for name in names:
        chosen = [choice for choice in choices if sheets.key(choice[1]) == name]
        chosen = chosen or [choice for choice in choices if _matches(name, choice[1])]
        if len({kind for _, _, kind in chosen}) > 1:
            keys = " and ".join(f"'{key}'" for key, _, _ in chosen)
            raise StudyError(f"The uncertainty '{name}' of {entry.dataset} is under both {keys}. Keep one.")
        deciding.update(chosen)
        kind = chosen[0][2] if chosen else _type_by_name(name, measurement)
        if kind not in ("UNCORR", "CORR") and kind in types.values():
            raise StudyError(f"{entry.dataset} shares two uncertainties as '{kind}'. Give each a name of its own.")
        if kind:
            types[name] = kind
    if idle := [choice for choice in choices if choice not in deciding]:
        raise StudyError(f"'{idle[0][1]}' under '{idle[0][0]}' of {entry.dataset} does nothing: no other name is left.")
    return types


def _type_by_name(name: str, measurement: TableValues) -> str:
    """HEPData's labels follow no rule, so only its `stat` speaks for itself."""
    is_own_table = measurement.bins is None
    if (data_tables.UNCORRELATED if is_own_table else data_tables.STATISTICAL).fullmatch(name):
        return "UNCORR"
    systematic = data_tables.SYSTEMATIC.fullmatch(name)
    if is_own_table and systematic and not re.search("(^|[_ ])uncor", name):
        return systematic[1]
    raise StudyError(
        f"{measurement.path} has the {'column' if is_own_table else 'error'} '{name}', and nothing says whether it is "
        "correlated between points. In the card, list it under the dataset's 'correlated', 'uncorrelated', "
        "'shared_as' or 'ignore'."
        + (" Or call it sys_<name> if it is correlated, and uncorr_<name> if it is not." if is_own_table else "")
    )


def dataset(described: Described, true_values: FloatArray | None) -> Measurement:
    """The dataset, with symmetric uncertainties. `true_values` (points,) are a closure test's, and None in a diagnosis.

    A closure test uses no measured value, so its per-cent uncertainties are shares of the true values. In a diagnosis
    they are shares of the measured ones, and those that are correlated scale with t0, as any MULT source does.
    """
    measurement, types = described.measurement, described.types
    values = measurement.values
    if true_values is not None and any(each.has_relative_part for each in measurement.uncertainties):
        values = true_values
    multiplicative = {
        each.name
        for each in measurement.uncertainties
        if each.is_relative and types.get(each.name, "UNCORR") != "UNCORR"
    }
    nonzero = np.where(values == 0, ALMOST_ZERO, values) if multiplicative else values
    # The order is fixed by the names, so that the order of a table's columns changes no result.
    ordered = sorted(measurement.uncertainties, key=lambda each: (types.get(each.name) != "UNCORR", each.name))
    sources, sizes = [], []
    for each in ordered:
        if each.name in types:
            is_mult = each.name in multiplicative
            sources.append(Source(each.name, "MULT" if is_mult else "ADD", types[each.name]))
            sizes.append(each.symmetrised(nonzero if is_mult else values)[1])
    if described.matrix is not None:
        covered = [each for each in ordered if each.name not in types]
        sigma, systematics = _parts_of_matrix(described, described.matrix, covered, values)
        is_statistical = len(covered) == 1 and data_tables.STATISTICAL.fullmatch(covered[0].name)
        name = STATISTICAL_MATRIX if is_statistical else MATRIX
        sources += [Source(name, "ADD", "UNCORR"), *[Source(name, "ADD", "CORR")] * systematics.shape[1]]
        sizes += [sigma, *systematics.T]
    offset = 0 if values is true_values else sum(each.symmetrised(values)[0] for each in ordered)
    values = nonzero + offset
    kinematics = np.full((len(values), 3), np.nan)
    kinematics[:, 0] = measurement.x
    return Measurement(
        described.entry.dataset, measurement.index, values, tuple(sources), np.transpose(sizes), kinematics
    )


def _parts_of_matrix(
    described: Described, matrix: FloatArray, covered: Sequence[Uncertainty], values: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The uncorrelated part (points,) and the systematics (points, rank) of the `covered` uncertainties' matrix."""
    entry = described.entry
    if entry.correlation:
        sigma = _total(covered, values)
        matrix = matrix * np.outer(sigma, sigma)
    else:
        values = described.measurement.values  # a covariance is absolute, and belongs to the measured values
        _require_agreement(described, np.sqrt(np.abs(matrix.diagonal())), covered)
    independent = [each for each in covered if data_tables.UNCORRELATED.fullmatch(each.name)]
    if independent:
        return matrices.split(matrix, _total(independent, values))
    if "UNCORR" in described.types.values():  # the table has the uncorrelated part, and the matrix is a systematic's
        return matrices.split(matrix, np.zeros(len(values)))
    return matrices.split(matrix, np.sqrt(np.abs(matrix.diagonal())))


def _total(uncertainties: Sequence[Uncertainty], values: FloatArray) -> FloatArray:
    return np.linalg.norm([each.symmetrised(values)[1] for each in uncertainties], axis=0)


def _require_agreement(described: Described, sigma: FloatArray, covered: Sequence[Uncertainty]) -> None:
    """A covariance takes the place of the uncertainties that it describes, so it must have their size."""
    entry, measurement = described.entry, described.measurement
    if not covered:
        return
    total = _total(covered, measurement.values)
    if (differs := np.abs(sigma - total) > AGREEMENT * sigma).any():
        point = np.argmax(differs)
        raise StudyError(
            f"{entry.covariance} gives point {measurement.index[point]} an uncertainty of {sigma[point]:.4g}, and "
            f"{measurement.path} gives it {total[point]:.4g} from {', '.join(each.name for each in covered):.200}. "
            "List under 'matrix_of' what the matrix includes, or write 'matrix_of: []' to add it to them. If it is the "
            "whole uncertainty, list them under 'ignore'."
        )
