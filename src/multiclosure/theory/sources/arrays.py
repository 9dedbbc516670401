"""The source of a problem that was made from arrays in Python. There is nothing left to read."""

from collections.abc import Sequence

from multiclosure.card.data import DatasetInput
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.theory.sources.loaded import Loaded
from multiclosure.theory.sources.theory import Theory


class Arrays(Theory):
    name = "<arrays>"

    def load(self, entries: Sequence[DatasetInput], notes: Notes) -> Loaded:
        raise StudyError("Arrays can only be given in Python, to `Problem.from_arrays`.")

    def description(self) -> str:
        return "The theory is the forward maps that were given as arrays."

    def truth_description(self) -> str:
        return "The truth is the parameters that were given with them."
