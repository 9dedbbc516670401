"""The source of a problem that was made from arrays in Python. There is nothing left to read."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from multiclosure.card.data import DatasetInput
from multiclosure.data.dataset import Dataset, finite_array
from multiclosure.data.own_tables import MAX_PARAMETERS
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.theory.forward import Observable
from multiclosure.theory.sources.theory import Loaded, Theory, require_few_points


class Arrays(Theory):
    name = "<arrays>"

    @staticmethod
    def checked(datasets: Mapping[str, Dataset], truth: ArrayLike | Mapping[str, float] | None) -> Loaded:
        """What `Problem.from_arrays` was given, after checking that the shapes agree."""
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
        return Loaded(measurements, observables, values[None], names)

    def load(self, entries: Sequence[DatasetInput], notes: Notes) -> Loaded:
        raise StudyError("Arrays can only be given in Python, to `Problem.from_arrays`.")

    def description(self) -> str:
        return "The theory is the forward maps that were given as arrays."

    def truth_description(self) -> str:
        return "The truth is the parameters that were given with them."
