"""The card's keys for the order of QCD, for scale variations, and for the theories that are varied."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from multiclosure.card.sections import Section
from multiclosure.card.values import Number, Positive, TheoryName

Order = Literal["lo", "nlo", "nnlo", "n3lo"]
ORDERS: tuple[Order, ...] = get_args(Order)
AlphaS = Annotated[Number, Field(ge=0.1, le=0.135)]


def _in_lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


class QcdKeys(Section):
    order: Annotated[Order, BeforeValidator(_in_lower_case)] = "nnlo"
    """`lo`, `nlo`, `nnlo` or `n3lo`."""
    alpha_s: AlphaS = 0.118
    """The strong coupling at the Z mass."""


class TrueQcdKeys(Section):
    order: Annotated[Order | None, BeforeValidator(_in_lower_case)] = None
    """The order of the true values, if it is not the fit's."""
    alpha_s: AlphaS | None = None
    """The true strong coupling, if it is not the fit's."""

    def over(self, of_fit: QcdKeys) -> QcdKeys:
        """The truth's keys, with the fit's for those that it leaves out."""
        return of_fit.model_copy(update=self.model_dump(exclude_none=True))


class ScaleCovariance(Section):
    scales: Literal[3, 7, 9]
    """The number of points in [the prescription](theory-errors.md#scale-variations): 3, 7 or 9."""


class Variation(Section):
    theory: TheoryName
    """An NNPDF theory id, or a folder of FK tables."""
    mu_f: Positive = 1.0
    """The factor on its factorisation scale: 0.5, 1 or 2."""
    mu_r: Positive = 1.0
    """The factor on its renormalisation scale."""
    alpha_s: AlphaS | None = None
    """Its strong coupling, if that is what it varies."""

    @model_validator(mode="after")
    def _varies_one_thing(self) -> Self:
        if not {self.mu_f, self.mu_r} <= {0.5, 1, 2}:
            raise ValueError("mu_f and mu_r are 0.5, 1 or 2")
        if ((self.mu_f, self.mu_r) == (1, 1)) == (self.alpha_s is None):
            raise ValueError("a varied theory has either other scales, in mu_f and mu_r, or another alpha_s")
        return self
