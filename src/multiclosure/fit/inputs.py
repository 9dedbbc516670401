"""What a fit is given: the inputs that all its replicas share, and what each replica draws for itself."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.fit.chi2 import Metric, Submatrices, metric_of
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
    covariance: Submatrices
    positivity: list[Constraint]
    integrability: FloatArray
    """The FK table (points, columns) of the values that must be small for the PDF to be integrable."""
    hadronic: Sequence[Hadronic] = ()
    splits_diagonally: bool = False
    """Whether training masks are of the eigenvectors of the correlation matrix, as in `DiagonalMetric`."""
    node_uses: IntArray = field(default_factory=lambda: np.zeros(0, int))
    """The number of datasets and constraint sets (nodes,) that use each node, for feature scaling."""

    @property
    def has_pdfs(self) -> bool:
        return len(self.x) > 0

    @property
    def n_columns(self) -> int:
        return self.tables.shape[1]

    @property
    def n_flavours(self) -> int:
        return self.n_columns // len(self.x) if self.has_pdfs else 0

    @functools.cached_property
    def hadronic_rows(self) -> IntArray:
        return np.concatenate([np.empty(0, int), *(dataset.rows for dataset in self.hadronic)])

    @functools.cached_property
    def metric(self) -> Metric:
        return metric_of(self.covariance, splits_diagonally=self.splits_diagonally)

    def non_hadronic_metric(self) -> Metric:
        """Return the metric of the part of χ² that needs no hadronic prediction.

        Eigenvectors mix all the points of a submatrix, so the diagonal split leaves out whole submatrices.
        """
        if not self.hadronic:
            return self.metric
        if self.splits_diagonally:
            return self.metric.apart_from(self.hadronic_rows)
        return self.metric.restricted(~np.isin(np.arange(len(self.tables)), self.hadronic_rows))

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
    """Which points (points,) train, or in the diagonal split which eigenvectors. The others validate."""
    alpha: FloatArray
    """The preprocessing exponents (flavours,) at small x."""
    beta: FloatArray
    """The preprocessing exponents (flavours,) at large x."""
    parameters: FloatArray
    """The weights (parameters,) from which training starts."""
