"""A dataset's `remedy`: changes to the uncertainties that its fit is given."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from multiclosure.card.sections import Section, Text, refuse_keys_of_other_choices
from multiclosure.card.values import Count, File, Label, Number, Positive, Rows, Share, SomeNames

KEYS_OF_FORM = {
    "normalisation": "shared",
    "smooth": "shared length",
    "additive": "shared length",
    "scatter": "points",
    "statistical": "points",
    "systematics": "shared systematics",
    "file": "file column",
}
"""The keys that each form of an added uncertainty has, besides `size`."""

USUAL_LENGTH = 0.7
ALL_SYSTEMATICS = "*"
Factor = Annotated[Number, Field(ge=0, le=1e6)]


class Decorrelation(Section):
    systematics: SomeNames | None = None
    """The names of the systematics. The default is all."""
    variable: Text = "index"
    """They become independent between the bins of this variable. With `index`, every point is independent."""
    bins: Count | None = None
    """The number of bins. By default each value of the variable is a bin."""
    share: Share = 1.0
    """The share of their variance that becomes independent."""


class Addition(Section):
    form: Literal["normalisation", "smooth", "additive", "scatter", "statistical", "systematics", "file"]
    """[Its shape](repair.md#the-forms): `normalisation`, `smooth`, `additive`, `scatter`, `statistical`, `systematics`
    or `file`."""
    size: Positive
    """Its standard deviation, in the unit that goes with the form."""
    length: Annotated[Number, Field(ge=0.01, le=100)] = USUAL_LENGTH
    """The correlation length of a `smooth` or `additive` source, in standard deviations of the points' coordinates."""
    points: Annotated[Rows, Field(min_length=1)] | None = None
    """The rows of the uncut dataset that get uncorrelated scatter, if not all."""
    systematics: SomeNames | None = None
    """The names of the systematics that are added once more, if not all."""
    file: File | None = None
    """A table with `index`, and a column for each source, in the units of the data."""
    column: Text | None = None
    """The one column of that table to take, if not all."""
    shared: Label | None = None
    """A name under which several datasets have this one source together."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        refuse_keys_of_other_choices(self, "form", KEYS_OF_FORM)
        if self.form == "file" and not self.file:
            raise ValueError("the form 'file' needs the key 'file'")
        return self


class Remedy(Section):
    scale: dict[Text, Factor] = Field(default={})
    """By the name of a correlated systematic, a factor on it. A plain number is a factor on all of them."""
    decorrelate: Decorrelation | None = None
    """Makes systematics independent between points or bins. A list of names is short for `{systematics: [...]}`."""
    weight: Annotated[Number, Field(ge=1e-8, le=1e8)] = 1.0
    """The dataset's χ² counts this many times, so its covariance is divided by it."""
    add: Annotated[tuple[Addition, ...], Field(max_length=1000)] = ()
    """Further uncertainties: one, or a list."""

    @field_validator("scale", mode="before")
    @classmethod
    def _one_factor_for_all(cls, value: object) -> object:
        return value if isinstance(value, dict) else {ALL_SYSTEMATICS: value}

    @field_validator("decorrelate", mode="before")
    @classmethod
    def _names_alone(cls, value: object) -> object:
        return {"systematics": value} if isinstance(value, list | tuple) else value

    @field_validator("add", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, dict) else value
