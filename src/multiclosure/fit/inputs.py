"""What a fit is given: the inputs that all its replicas share, and what each replica draws for itself."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.theory.forward import Observable


@dataclass(frozen=True)
class Constraint:
    """A positivity set: points whose predictions must be positive."""

    tables: FloatArray
    """FK tables (tables, points, columns). With tk for table k applied to the PDF, the prediction is t0 if there is
    one table, and otherwise t0·t1 + t2·t3 + …."""
    strongest: float
    """The multiplier of the set's penalty at the last epoch."""


@dataclass(frozen=True)
class Hadronic:
    """A hadronic dataset, or a DIS ratio that shares a systematic with one."""

    rows: IntArray
    """The positions of its points among all the points of the fit."""
    observable: Observable


@dataclass(frozen=True)
class FitInputs:
    """All that the replicas fitted under one covariance share.

    The "columns" are the entries of x·f, flattened from (flavours, nodes). If the fit is not of PDFs, `x` is empty and
    the columns are the parameters of the forward map.
    """

    x: FloatArray
    """The nodes (nodes,) at which the PDF is given."""
    quadrature: FloatArray
    """Weights (nodes,) that integrate over ln x."""
    tables: FloatArray
    """The FK table (points, columns). A ratio has its numerator here, and the row of a hadronic point is zero."""
    ratios: IntArray
    """The positions of the points that are ratios of two linear predictions."""
    denominators: FloatArray
    """The FK table (ratios, columns) of their denominators."""
    covariance: list[tuple[IntArray, FloatArray]]
    """The rows and the matrix of each independent submatrix of the covariance."""
    positivity: list[Constraint]
    integrability: FloatArray
    """The FK table (points, columns) of the values that must be small for the PDF to be integrable."""
    hadronic: Sequence[Hadronic] = ()

    @property
    def has_pdfs(self) -> bool:
        return len(self.x) > 0

    @property
    def n_columns(self) -> int:
        return self.tables.shape[1]

    @functools.cached_property
    def hadronic_rows(self) -> IntArray:
        return np.concatenate([np.empty(0, int), *(dataset.rows for dataset in self.hadronic)])

    @property
    def non_hadronic_covariance(self) -> list[tuple[IntArray, FloatArray]]:
        """The submatrices of the covariance, cut down to the points that are not hadronic."""
        submatrices = []
        for rows, matrix in self.covariance:
            kept = ~np.isin(rows, self.hadronic_rows)
            if kept.any():
                submatrices.append((rows[kept], matrix[np.ix_(kept, kept)]))
        return submatrices

    def predict(self, pdfs: FloatArray) -> FloatArray:
        """Return the exact predictions (..., points) of PDFs (..., columns)."""
        predictions = pdfs @ self.tables.T
        predictions[..., self.ratios] /= pdfs @ self.denominators.T
        for dataset in self.hadronic:
            predictions[..., dataset.rows] = dataset.observable.predict(pdfs[..., None, :])
        return predictions


@dataclass(frozen=True)
class ReplicaDraws:
    """All that is random in one replica."""

    data: FloatArray
    """The pseudodata (points,) that it is fitted to."""
    training: BoolArray
    """Which points (points,) train. The others validate."""
    alpha: FloatArray
    """The preprocessing exponents (flavours,) at small x."""
    beta: FloatArray
    """The preprocessing exponents (flavours,) at large x."""
    parameters: FloatArray
    """The weights (parameters,) from which training starts."""
