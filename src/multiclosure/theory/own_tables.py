"""A user's own linear problem as forward maps. Its "PDF" is one row of parameters."""

from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.study import Study
from multiclosure.data import own_tables
from multiclosure.data.correlations import Described
from multiclosure.data.sheets import Notes
from multiclosure.theory.forward import Observable


def parameters(study: Study, notes: Notes) -> tuple[list[str], FloatArray]:
    """Their names, and their true values (1, parameters). Measured data have zeros, and the first table's names."""
    if study.truth.parameters:
        return own_tables.read_parameters(Path(study.truth.parameters), ["value"], notes)
    path = Path(str(min(study.in_sample, key=lambda entry: entry.dataset).forward))
    names = own_tables.read_parameter_names(path)
    return names, np.zeros((1, len(names)))


def load(described: Described, names: list[str], notes: Notes, *, true: bool = False) -> Observable:
    """The forward map of a dataset for these parameters: the fit's, or with `true` the truth's."""
    entry, measurement = described.entry, described.measurement
    path = Path(str((true and entry.true_forward) or entry.forward))
    return Observable(entry.dataset, measurement.index, own_tables.read_forward(path, names, measurement, notes)[None])
