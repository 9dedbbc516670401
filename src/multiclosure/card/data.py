"""The card's datasets, cuts and truth."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from multiclosure.card.inconsistency import Inconsistency
from multiclosure.card.remedy import Remedy
from multiclosure.card.sections import Section, Text
from multiclosure.card.tables import TableKeys
from multiclosure.card.theory import TrueQcdKeys
from multiclosure.card.values import File, Integer, Label, Names, Number, Rows, Share, SomeNames, TheoryName

USUAL_FRAC = 0.75
"""The share of a dataset's points that train, here and in n3fit's diagonal split."""


class Bounds(Section):
    min: Number | None = None
    """The lowest value that is kept."""
    max: Number | None = None
    """The highest."""


class Cuts(Section):
    q2min: Number = 3.49
    """DIS points need Q² above this, in GeV²."""
    w2min: Number = 12.5
    """They need Q²(1 − x)/x above this."""
    theory: Annotated[Integer, Field(ge=0)] | None = None
    """The NNPDF theory whose order and scheme choose each dataset's cuts, if not the study's own. Without either, they
    are NNPDF4.0's, at NNLO."""


class Selection(Section):
    nnpdf_cuts: bool = True
    """`false` lifts the cuts that NNPDF has for this set. Those on Q² and W² of all DIS data stay."""
    cuts: dict[Text, Bounds] | None = None
    """Further bounds, as in `{Q2: {min: 10}, index: {max: 40}}`."""
    drop: Rows = ()
    """Further rows to leave out, counted from 0 in the uncut set."""


class DatasetInput(Selection, TableKeys):
    dataset: Label
    """Its name in nnpdf-data, or your own name for it."""
    variant: Text | SomeNames | None = None
    """Its variant in nnpdf-data, or a list that is applied in turn. NNPDF4.0 uses those in the shipped cards."""
    role: Literal["in", "out", "inconsistent"] = "in"
    """`in` is fitted. `inconsistent` is fitted with a fault that λ scans. `out` is only predicted. A diagnosis
    has no λ: there `inconsistent` marks a suspect, and only the suspects are refitted."""
    frac: Share | None = None
    """The share of points that train. The default is `model.frac`."""
    cfac: Names = ()
    """The C-factors that multiply a real theory. The built-in theory takes only those that its own corrections
    stand for, and applies none twice."""
    inconsistency: Inconsistency | None = None
    """The fault, if it is not that the fit is given λ times every correlated systematic."""
    remedy: Remedy | None = None
    """Changes to the uncertainties that the fit is given. They apply in the order of their keys below, and after λ."""
    folder: File | None = None
    """Your own measurement, in NNPDF's commondata format."""
    uncertainties: SomeNames | None = None
    """Files in that format, which replace the dataset's uncertainties."""
    shift: Number = 0.0
    """A theory error: the true values are 1 + `shift` times the truth's predictions."""
    template: File | None = None
    """The shapes of a missing systematic, for the tests and the repair: a table with `index`, and a column for each."""

    @model_validator(mode="after")
    def _only_if_inconsistent(self) -> Self:
        if self.inconsistency is not None and self.role != "inconsistent":
            raise ValueError(f"{self.dataset} has the key 'inconsistency', which needs 'role: inconsistent'")
        return self

    @property
    def fault(self) -> Inconsistency | None:
        """The fault of an `inconsistent` dataset, and None for any other."""
        return self.inconsistency or Inconsistency() if self.role == "inconsistent" else None

    @property
    def shape_files(self) -> list[tuple[str, str | None]]:
        """The file and the column of each shape that its fault and its remedy read."""
        sections = [self.inconsistency, *(self.remedy.add if self.remedy else ())]
        return [(section.file, section.column) for section in sections if section and section.file]

    @property
    def variants(self) -> tuple[str, ...]:
        return (self.variant,) if isinstance(self.variant, str) else self.variant or ()


class Truth(Section):
    lhapdf: File | None = None
    """An LHAPDF set's name or folder, in place of the built-in truth."""
    member: Annotated[Integer, Field(ge=0)] = 1
    """Its member."""
    parameters: File | None = None
    """With `theory: tables`, a table with the columns `parameter` and `value`."""
    theory: TheoryName | None = None
    """The theory that gives the true values, if it is not the fit's."""
    qcd: TrueQcdKeys | None = None
    """The order and the coupling of the true values, where they are not the fit's."""
    measured: bool = False
    """There is no truth: the measured values are diagnosed. `truth: measured` is short for this."""
