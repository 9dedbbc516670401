"""What a theory source gives: measurements, forward maps and a truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data.dataset import Dataset, finite_array
from multiclosure.data.measurement import Measurement
from multiclosure.data.own_tables import MAX_PARAMETERS, MAX_POINTS
from multiclosure.errors import StudyError
from multiclosure.theory.forward import Observable


@dataclass(frozen=True)
class Loaded:
    """What a source gives for some datasets. `measurements` and `observables` are in the order of those."""

    measurements: Sequence[Measurement]
    observables: Sequence[Observable]
    truth: FloatArray
    """x·f (flavours, nodes), or the values (1, parameters). For measured data it is only a first guess."""
    parameters: Sequence[str] = ()
    """The names of the fitted parameters. There are none in a fit of PDFs."""
    overridden_values: Mapping[str, FloatArray] = field(default_factory=dict)
    """By dataset, the true values that are not its observable's predictions for the truth."""
    positivity: Sequence[Observable] = ()
    integrability: Sequence[Observable] = ()

    @classmethod
    def from_arrays(cls, datasets: Mapping[str, Dataset], truth: ArrayLike | Mapping[str, float] | None) -> Self:
        """The arguments of `Problem.from_arrays`, after checking that their shapes agree."""
        if not datasets:
            raise StudyError("A problem needs at least one dataset.")
        forwards = {name: dataset.forward_matrix(name) for name, dataset in datasets.items()}
        require_few_points(sum(len(matrix) for matrix in forwards.values()))
        first = next(iter(forwards))
        count = forwards[first].shape[1]
        if count > MAX_PARAMETERS:
            raise StudyError(f"{first} has {count:,} parameters, and the limit is {MAX_PARAMETERS:,}.")
        for name, matrix in forwards.items():
            if matrix.shape[1] != count:
                raise StudyError(f"'forward' of {name} has {matrix.shape[1]} columns, and that of {first} has {count}.")

        names = [f"p{number}" for number in range(count)]
        if isinstance(truth, Mapping):
            names = [str(name) for name in truth]
            truth = list(truth.values())
        values = np.zeros(count) if truth is None else finite_array(truth, "The truth")
        if values.shape != (count,):
            raise StudyError(f"The truth has the shape {values.shape}, and the forward maps have {count} columns.")
        measurements = [dataset.measurement(name) for name, dataset in datasets.items()]
        observables = [Observable(name, np.arange(len(matrix)), matrix[None]) for name, matrix in forwards.items()]
        return cls(measurements, observables, values[None], names)

    def without_dropped_points(self, entries: Sequence[DatasetInput]) -> Self:
        """A problem of parameters, without the rows that each dataset's `drop` lists."""
        measurements, observables = [], []
        true_values = dict(self.overridden_values)
        for entry, data, observable in zip(entries, self.measurements, self.observables, strict=True):
            if absent := set(entry.drop) - set(data.index.tolist()):
                raise StudyError(
                    f"drop: {data.name} has no row {min(absent)}. Its rows run from 0 to {data.index[-1]}."
                )
            kept = ~np.isin(data.index, entry.drop)
            if not kept.any():
                raise StudyError(f"drop: no point of {data.name} is left. Leave the dataset out instead.")
            at_points = {key: getattr(data, key)[kept] for key in ("index", "values", "sizes", "kinematics")}
            measurements.append(replace(data, **at_points))
            observables.append(replace(observable, index=data.index[kept], numerator=observable.numerator[:, kept]))
            if data.name in true_values:
                true_values[data.name] = true_values[data.name][kept]
        return replace(self, measurements=measurements, observables=observables, overridden_values=true_values)


def true_values(
    entries: Sequence[DatasetInput],
    observables: Mapping[str, Observable],
    true_observables: Mapping[str, Observable],
    truth: FloatArray,
) -> dict[str, FloatArray]:
    """The true values of the datasets that have a theory error: a `shift`, or a forward map of the truth's own."""
    found = {}
    for entry in entries:
        if entry.shift or entry.dataset in true_observables:
            observable = true_observables.get(entry.dataset, observables[entry.dataset])
            found[entry.dataset] = (1 + entry.shift) * observable.predict(truth)
    return found


def require_few_points(count: int) -> None:
    if count > MAX_POINTS:
        raise StudyError(f"The datasets have {count:,} points in all, and the limit is {MAX_POINTS:,}.")


def require_values(measurements: Sequence[Measurement]) -> None:
    """Arrays need no measured values for a closure test, and a fit of the data does."""
    for measurement in measurements:
        if np.isnan(measurement.values).any():
            raise StudyError(f"{measurement.name} has no measured values to fit. Give its Dataset `values`.")
