"""The card's `estimators`, `flagging` and `report`."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from multiclosure.card.sections import Section
from multiclosure.card.values import Count, Integer, Label, Lambdas, Names, Number, Positive, Share, SomeNames

ALL_DATASETS = ("*",)
"""What `flagging.datasets: all` is read as. No dataset can have this name."""
MANY_DATASETS = 20
"""The tests that take minutes for each dataset are by default made only if there are no more than these."""


class Estimators(Section):
    explained_variance: Annotated[Number, Field(gt=0, le=0.99999)] = 0.99
    """The share of the trace that the principal components keep."""
    bootstrap: Count = 100
    """Bootstrap samples, for the errors of the estimators, or in a diagnosis for those of the removals."""
    sigmas: Annotated[tuple[Annotated[Integer, Field(ge=2, le=9)], ...], Field(max_length=8)] = (2,)
    """The n of ξ_nσ, besides 1."""


class Abc(Section):
    max: Positive
    """The prior is uniform from no inconsistency up to this value of τ or s."""
    form: Literal["missing_source", "scale"] = "missing_source"
    """`missing_source` for τ, the relative size of a systematic that the dataset lacks. Or `scale` for s, the factor
    by which its correlated systematics are too small."""
    datasets: SomeNames | None = None
    """Those that get a posterior, if not all the refitted ones."""
    universes: Annotated[Integer, Field(ge=100, le=10_000)] = 500
    """The universes that are simulated and fitted, for each dataset and λ."""
    keep: Share = 0.1
    """The share of them, nearest to the data, that make the posterior."""

    @model_validator(mode="after")
    def _above_one(self) -> Self:
        if self.form == "scale" and self.max <= 1:
            raise ValueError("the scale of a consistent dataset is 1, so 'max' must be above that")
        return self


def nulls_needed(alpha: float) -> int:
    """The fewest null universes with which a p-value can reach α.

    >>> nulls_needed(0.05), nulls_needed(0.03)
    (19, 33)
    """
    return math.ceil(round(1 / alpha, 9)) - 1


class Flagging(Section):
    datasets: Names | None = None
    """The datasets that get a weighted refit: a list, `all`, or `[]` for none. The default is all if there are at most
    20, and else none. The joint likelihood tests every fitted dataset in any case."""
    lambdas: Lambdas = (0.0,)
    """The λ at which datasets are flagged. One that is not in the scan gets plain fits too."""
    threshold: Number = 0.5
    """The fixed threshold Z on n_σ in [the conditions S1 to S3](methodology.md#weighted-refits)."""
    alpha: Annotated[Number, Field(gt=0, le=0.5)] = 0.05
    """The chance that consistent data have any dataset `flagged`."""
    null_fits: Annotated[Integer, Field(ge=0, le=10_000)] | None = None
    """The null universes that calibrate the tests. The default is 2/`alpha` − 1, or 0 if nothing is refitted and
    there are no `extra_tests`. With 0, the joint likelihood alone flags, by its toys."""
    fits: Count | None = None
    """How many of the study's universes are tested. The default is all."""
    replicas: Count | None = None
    """The replicas of each refit and null universe. The default is the study's number, which is also the most."""
    groups: dict[Label, SomeNames] | None = None
    """Experiments by name, for the tests, the repair and χ², if not [the usual ones](repair.md#the-method)."""
    abc: Abc | None = None
    """Approximate Bayesian computation of the missing uncertainty."""
    extra_tests: Names = ()
    """Flagging tests from `plugins`, by name. They are calibrated with the others, and count towards `flagged`."""

    @field_validator("datasets", mode="before")
    @classmethod
    def _all(cls, value: object) -> object:
        if isinstance(value, str) and value != "all":
            raise ValueError(f"expected 'all' or a list of dataset names, not '{value}'")
        return ALL_DATASETS if value == "all" else value

    @model_validator(mode="after")
    def _resolves_alpha(self) -> Self:
        needed = nulls_needed(self.alpha)
        if needed > 10_000:
            raise ValueError(f"alpha = {self.alpha:g} needs {needed:,} null universes, and the limit is 10,000")
        if self.null_fits is None:
            object.__setattr__(self, "null_fits", min(nulls_needed(self.alpha / 2), 10_000))
        elif 0 < self.null_fits < needed:
            raise ValueError(
                f"with {self.null_fits} null universes no p-value is below {1 / (self.null_fits + 1):.3g}. For "
                f"alpha = {self.alpha:g}, null_fits must be at least {needed}"
            )
        return self


class Report(Section):
    datasets: Annotated[SomeNames, Field(max_length=6)] | None = None
    """Up to six datasets to draw point by point. The default is those with the worst χ², and for the figures of a
    closure test's bias the inconsistent one and the out-of-sample one whose R_b is largest."""
    fit: Annotated[Integer, Field(ge=0)] = 0
    """The universe whose data are set against its fit, in `chi2`, `residuals`, `bins` and `nuisances`."""
    Q: Annotated[Number, Field(ge=1.65, le=100_000)] = 100.0
    """The scale in GeV of the table and the figure `evolved_pdfs`."""
    sqrt_s: Annotated[Number, Field(ge=100, le=200_000)] = 13_600.0
    """The collision energy in GeV of the [luminosities](theory-errors.md#luminosities)."""
