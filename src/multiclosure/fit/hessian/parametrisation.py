"""What a Hessian fit varies: a function from a few weights to the PDF, or to a table's parameters."""

from abc import ABC, abstractmethod

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray


class Parametrisation(ABC):
    """A smooth function of some weights, in double precision."""

    starts: FloatArray
    """The weights (starts, weights) from which the minimum is looked for."""

    @abstractmethod
    def values(self, weights: FloatArray) -> FloatArray:
        """Return the flattened PDFs or the parameters (..., columns) of `weights` (..., weights)."""

    @abstractmethod
    def jacobian(self, weights: FloatArray) -> FloatArray:
        """Return the slopes (columns, weights) of the `values` at one vector of `weights`."""

    @property
    def widths(self) -> FloatArray:
        """How far (weights,) each may move from its start for a penalty of 1 in χ². It is infinite if there is none."""
        return np.full(self.starts.shape[1], np.inf)

    @property
    def is_held(self) -> BoolArray:
        """Which weights (weights,) stay at their best values along the eigenvectors."""
        return np.zeros(self.starts.shape[1], dtype=bool)


class Identity(Parametrisation):
    """A table's parameters themselves."""

    def __init__(self, n_parameters: int) -> None:
        self.starts = np.zeros((1, n_parameters))

    def values(self, weights: FloatArray) -> FloatArray:
        return weights

    def jacobian(self, weights: FloatArray) -> FloatArray:
        return np.eye(len(weights))
