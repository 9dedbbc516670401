"""The members of a set of PDFs, and the uncertainty that they stand for."""

import functools
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import erfinv

from multiclosure.arrays import FloatArray

ErrorType = Literal["replicas", "hessian", "symmhessian"]
SAMPLES = "Hessian sample"
"""The name of the random stream from which a replica is drawn, where a Gaussian stands in for replicas."""
ONE_SIGMA_PERCENT = 68.26894921370859
"""The confidence level of one standard deviation, in per cent."""


@dataclass(frozen=True)
class Members:
    """`values` (members, ...) in LHAPDF's order, which starts with the central one.

    What follows depends on the `error_type`: replicas, a pair of members on either side along each eigenvector, or one
    member along each. Hessian members lie at the `confidence` level, in per cent.
    """

    values: FloatArray
    error_type: ErrorType
    confidence: float = ONE_SIGMA_PERCENT

    @classmethod
    def of_replicas(cls, replicas: FloatArray) -> Self:
        return cls(np.concatenate([replicas.mean(axis=0, keepdims=True), replicas]), "replicas")

    @property
    def central(self) -> FloatArray:
        return self.values[0]

    @functools.cached_property
    def shifts(self) -> FloatArray:
        """The move (eigenvectors, ...) of one standard deviation along each. A pair gives half of its difference.

        >>> Members(np.array([1.0, 4.0, 0.0]), "hessian").shifts.round(6).tolist()
        [2.0]
        >>> Members(np.array([1.0, 2.645]), "symmhessian", confidence=90).shifts.round(3).tolist()
        [1.0]
        """
        if self.error_type == "replicas":
            raise ValueError("A set of replicas has no eigenvectors.")
        is_paired = self.error_type == "hessian"
        moves = (self.values[1::2] - self.values[2::2]) / 2 if is_paired else self.values[1:] - self.central
        sigmas = np.sqrt(2) * erfinv(self.confidence / 100)
        return moves / sigmas

    def symmetrised(self) -> Members:
        """The set with one member along each eigenvector, whose every kind of uncertainty is that of `sample`."""
        return Members(np.concatenate([self.values[:1], self.central + self.shifts]), "symmhessian")

    def sample(self, generator: np.random.Generator) -> FloatArray:
        """One draw from the Gaussian that Hessian members stand for."""
        return self.central + np.tensordot(generator.standard_normal(len(self.shifts)), self.shifts, axes=1)

    def describe(self) -> str:
        if self.error_type == "replicas":
            return f"the mean, and {len(self.values) - 1} replicas"
        return f"the best fit, and {len(self.shifts)} eigenvectors"
