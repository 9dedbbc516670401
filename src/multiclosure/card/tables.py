"""The keys of a dataset that is given as the user's own tables."""

from multiclosure.card.values import File
from multiclosure.sections import Section

DATA_FILES = ("data",)
"""The keys that name the files from which the values and their uncertainties are read."""

FORWARD_FILES = ("forward", "true_forward")


class TableKeys(Section):
    data: File | None = None
    """With `theory: tables`, the table of values and uncertainties."""
    forward: File | None = None
    """With `theory: tables`, the table that takes the parameters to these points."""
    true_forward: File | None = None
    """The same for the truth, if it has another theory than the fit."""
