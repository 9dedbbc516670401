"""The values at each point that a dataset's fault and remedy need: kinematic variables, and shapes from files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import commondata, own_tables
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError, nearest

Columns = Mapping[str, Mapping[str, FloatArray]]
"""By dataset and by name, an array (points, columns)."""


def read_columns(
    entries: Sequence[DatasetInput], measurements: Sequence[Measurement], notes: Notes, *, of_pdfs: bool
) -> Columns:
    """All that these datasets' keys name. Only in a fit `of_pdfs` do they have the variables of commondata."""
    found = {}
    for entry, measurement in zip(entries, measurements, strict=True):
        columns = {}
        for section in entry.inconsistency, entry.remedy and entry.remedy.decorrelate:
            if section:
                columns[section.variable] = _variable(entry, measurement, section.variable, of_pdfs=of_pdfs)[:, None]
        for file, column in entry.shape_files:
            columns[name_of_shapes(file, column)] = own_tables.read_shapes(Path(file), measurement.index, notes, column)
        found[entry.dataset] = columns
    return found


def read_templates(
    entries: Sequence[DatasetInput], measurements: Sequence[Measurement], notes: Notes
) -> dict[str, FloatArray]:
    """By dataset, the shapes (points, shapes) in the file that its key `template` names."""
    return {
        measurement.name: own_tables.read_shapes(Path(entry.template), measurement.index, notes)
        for entry, measurement in zip(entries, measurements, strict=True)
        if entry.template
    }


def name_of_shapes(file: str, column: str | None) -> str:
    """The name under which the shapes from a file, or from one column of it, are among a dataset's columns."""
    return f"{column or 'all columns'} of {file}"


def _variable(entry: DatasetInput, measurement: Measurement, name: str, *, of_pdfs: bool) -> FloatArray:
    known = {"index": measurement.index.astype(float)}
    if of_pdfs and name != "index":
        known = {variable: values[measurement.index] for variable, values in commondata.load_points(entry).items()}
    elif np.isfinite(measurement.kinematics[:, 0]).all():
        known["x"] = measurement.kinematics[:, 0]
    if name not in known:
        raise StudyError(f"{entry.dataset} has no variable '{name}'. {nearest(name, known)}")
    return known[name]
