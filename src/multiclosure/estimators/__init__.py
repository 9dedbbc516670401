"""The estimators of a closure test, and its verdict. Importing this package loads neither pandas nor matplotlib."""

from multiclosure.estimators.bias import NormalisedBias, normalised_bias

__all__ = ["NormalisedBias", "normalised_bias"]
