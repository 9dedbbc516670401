"""What a fit is given: the inputs that all its replicas share, and what each replica draws for itself."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.data.metric import Metric, Submatrices
from multiclosure.fit.chi2 import DiagonalMetric, along_eigenvectors
from multiclosure.theory.forward import Observable

SMALL_SUBMATRIX = 100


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
    covariance: Metric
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
    def hadronic_blocks(self) -> list[IntArray]:
        """The rows of each block of the covariance that has hadronic points."""
        return [rows for rows, _ in self.covariance.blocks if np.isin(rows, self.hadronic_rows).any()]

    @functools.cached_property
    def hadronic_covariance(self) -> Submatrices:
        return [(rows, self.covariance.covariance_of(rows)) for rows in with_small_ones_joined(self.hadronic_blocks)]

    @functools.cached_property
    def diagonal_metric(self) -> DiagonalMetric:
        return along_eigenvectors(self.covariance)

    @property
    def metric(self) -> Metric:
        """The covariance, in the form whose `restricted` takes a training mask."""
        return self.diagonal_metric if self.splits_diagonally else self.covariance

    def by_covariance(self, draws: Sequence[ReplicaDraws]) -> Iterator[tuple[FitInputs, slice]]:
        """Yield each run of these replicas that has one covariance, as its own inputs and its place among them."""
        start = 0
        for make_metric, run in itertools.groupby(draws, lambda draw: draw.own_covariance):
            stop = start + len(list(run))
            yield self._under(make_metric) if make_metric else self, slice(start, stop)
            start = stop

    @functools.cached_property
    def _under(self) -> Callable[[Callable[[], Metric]], FitInputs]:
        """Only the latest covariance is remembered, since each can take much memory."""
        return functools.lru_cache(1)(lambda make_metric: replace(self, covariance=make_metric()))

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
    own_covariance: Callable[[], Metric] | None = None
    """What makes its covariance, if that is the inputs' plus further uncertainties. The split must be by points."""


def with_small_ones_joined(blocks: Sequence[IntArray]) -> list[IntArray]:
    """Join the rows of small blocks, since each block costs a call whenever χ² is computed."""
    joined: list[IntArray] = []
    for rows in sorted(blocks, key=len):
        if joined and len(joined[-1]) + len(rows) <= SMALL_SUBMATRIX:
            rows = np.concatenate([joined.pop(), rows])
        joined.append(rows)
    return joined
