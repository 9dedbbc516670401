"""A dataset's `inconsistency`: the fault that a closure test injects, and that λ scans."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from multiclosure.card.sections import Section, Text, refuse_keys_of_other_choices
from multiclosure.card.values import Count, File, Integer, Number, Positive, Share, SomeNames

KEYS_OF_KIND = {
    "systematics": "systematics treatments shared",
    "statistical": "",
    "correlation": "systematics treatments variable bins",
    "outliers": "share sigmas",
    "offset": "size variable power file column",
}
"""The keys that each kind has, besides `points`."""

USUAL_OFFSET = 0.05


class Inconsistency(Section):
    kind: Literal["systematics", "statistical", "correlation", "outliers", "offset"] = "systematics"
    """[What is wrong](methodology.md#faults): `systematics`, `statistical`, `correlation`, `outliers` or `offset`."""
    points: Annotated[tuple[Integer, ...], Field(min_length=1)] | None = None
    """The rows of the uncut dataset that are affected, counted from 0. The default is all."""
    systematics: SomeNames | None = None
    """Names of correlated systematics. The default is all. `check` lists each with its treatment, size and sharing."""
    treatments: Annotated[tuple[Literal["ADD", "MULT"], ...], Field(min_length=1)] | None = None
    """`[ADD]` or `[MULT]`. The default is both."""
    shared: Literal["own", "everywhere"] = "own"
    """`own` scales only this dataset's part of a shared systematic. `everywhere` scales it in the others too."""
    variable: Text = "index"
    """The variable in whose bins a `correlation` is lost, or of which an `offset` is a power. It is any that `cuts`
    can use, or a table's `x`."""
    bins: Count | None = None
    """The number of those bins. By default each value of the variable is a bin."""
    share: Share = 0.05
    """The share of the points that are `outliers`. There is at least one."""
    sigmas: Positive = 5.0
    """How far each outlier is displaced at λ = 0, in its total standard deviations."""
    size: Number | None = None
    """The largest `offset` at λ = 0, as a share of the true value: by default 0.05. With `file`, a factor on that."""
    power: Annotated[Number, Field(ge=-20, le=20)] = 0.0
    """The offset is proportional to the true value, and to this power of `variable`. At 0 it is a normalisation."""
    file: File | None = None
    """In place of that, a table with `index`, and with the offset of each point in the units of the data."""
    column: Text | None = None
    """The column of that table, if it has several."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        refuse_keys_of_other_choices(self, "kind", KEYS_OF_KIND)
        if self.size == 0:
            raise ValueError("an offset of size 0 is no fault")
        if self.column and not self.file:
            raise ValueError("'column' needs a 'file'")
        if self.file and self.power:
            raise ValueError("an offset is either a 'power' or the column of a 'file'")
        if self.kind == "offset" and self.variable != "index" and not self.power:
            raise ValueError("'variable' does nothing for an offset that has no 'power'")
        if self.power and self.variable == "index":
            raise ValueError("'power' needs a 'variable', such as x")
        return self
