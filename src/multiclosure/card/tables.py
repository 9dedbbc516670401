"""The keys of a dataset that is given as the user's own tables."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from multiclosure.card.sections import Section, Text
from multiclosure.card.values import File, Names, SomeNames

DATA_FILES = ("data", "covariance", "correlation")
"""The keys that name the files from which the values and their uncertainties are read."""

FORWARD_FILES = ("forward", "true_forward")


class TableKeys(Section):
    data: File | None = None
    """With `theory: tables`, the table of values and uncertainties: your own, or HEPData's CSV or YAML."""
    forward: File | None = None
    """With `theory: tables`, the table that takes the parameters to these points."""
    true_forward: File | None = None
    """The same for the truth, if it has another theory than the fit."""
    variable: Text | None = None
    """Which dependent variable to take from a HEPData table that has several: its name, or its place counted from 0."""
    uncorrelated: SomeNames | None = None
    """The uncertainties in `data` that are independent from point to point. In a name, * stands for any text."""
    correlated: SomeNames | None = None
    """Those that are fully correlated between this dataset's points, and with no other dataset."""
    shared_as: Annotated[dict[Text, Annotated[Text, Field(min_length=1)]], Field(min_length=1)] | None = None
    """Those that other datasets share, each with the name under which they do, as in `{"sys,lumi": lumi}`."""
    ignore: SomeNames | None = None
    """The columns or uncertainties in `data` to leave out, such as a total that is listed beside its parts."""
    covariance: File | None = None
    """The covariance matrix of this dataset's points."""
    correlation: File | None = None
    """Their correlation matrix, in place of `covariance`."""
    matrix_of: Names | None = None
    """The uncertainties in `data` that the matrix describes, or all. With `[]`, a covariance is added to them."""

    @model_validator(mode="after")
    def _one_matrix(self) -> Self:
        if self.covariance and self.correlation:
            raise ValueError("a dataset takes 'covariance' or 'correlation', and not both")
        if self.matrix_of is not None and not (self.covariance or self.correlation):
            raise ValueError("'matrix_of' does nothing here: it needs 'covariance' or 'correlation'. Leave it out")
        return self
