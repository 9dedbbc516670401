"""Whether the uncertainties are faithful, in plain words."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

SIGNIFICANT = 2.0
"""Standard errors by which R_b must differ from its faithful value before the difference is called real."""

LARGEST_USEFUL_ERROR = 0.2


@dataclass(frozen=True)
class Verdict:
    """A group's R_b with its error, and the value and spread that exact uncertainties give at the same size."""

    lam: float
    value: float
    bootstrap_error: float
    faithful: float
    faithful_spread: float

    @property
    def error(self) -> float:
        """The bootstrap of a few fits can come out too narrow, so chance alone sets a floor."""
        return max(self.bootstrap_error, self.faithful_spread)

    @property
    def ratio(self) -> float:
        """The true errors over the quoted uncertainties, with the effect of the sample's size taken out."""
        return self.value / self.faithful

    @property
    def ratio_error(self) -> float:
        return self.error / self.faithful

    @property
    def kind(self) -> Literal["too small", "cautious", "undecided", "faithful"]:
        if abs(self.ratio - 1) > SIGNIFICANT * self.ratio_error:
            return "too small" if self.ratio > 1 else "cautious"
        return "faithful" if self.ratio_error < LARGEST_USEFUL_ERROR else "undecided"

    @property
    def words(self) -> str:
        """
        >>> Verdict(0.0, 1.65, 0.11, 1.1, 0.04).words
        'The uncertainties are too small: the true errors are 1.50 ± 0.10 times as large.'
        """
        size = f"the true errors are {self.ratio:.2f} ± {self.ratio_error:.2f} times as large."
        return {
            "too small": f"The uncertainties are too small: {size}",
            "cautious": f"The uncertainties are faithful, on the cautious side: {size}",
            "faithful": f"The uncertainties are faithful, within the precision of this study: {size}",
            "undecided": f"The study has too few fits and replicas to judge the uncertainties: {size}",
        }[self.kind]


def verdicts(estimators: pd.DataFrame, group: str) -> list[Verdict]:
    """A verdict for each λ, from the largest down."""
    rows = estimators[estimators["group"] == group].set_index(["estimator", "lambda"])[["value", "error"]]
    found = {key: tuple(values) for key, values in zip(rows.index, rows.to_numpy().tolist(), strict=True)}
    lambdas = sorted(set(estimators["lambda"]), reverse=True)
    return [Verdict(lam, *found["R_b", lam], *found["R_b_faithful", lam]) for lam in lambdas]
