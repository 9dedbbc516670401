"""The card's `model.prior`."""

from typing import Literal

from multiclosure.card.sections import Section
from multiclosure.card.values import File, Positive


class Prior(Section):
    kernel: Literal["squared_exponential", "matern52", "matern32", "exponential", "white"] = "squared_exponential"
    """For PDFs, the kernel of each flavour's Gaussian process, in −ln x + 5(1 − x)."""
    length: Positive = 0.5
    """Its correlation length."""
    amplitude: Positive = 0.3
    """Its standard deviation, over a smooth envelope of the flavour."""
    file: File | None = None
    """With `theory: tables`, a Gaussian prior: a table with the columns `parameter`, `mean` and `sigma`. Every
    universe is fitted with it as it is written."""
