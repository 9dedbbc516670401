"""Closure-test estimators: pure functions from arrays to numbers."""

from multiclosure.estimators.bias import NormalisedBias, normalised_bias

__all__ = ["NormalisedBias", "normalised_bias"]
