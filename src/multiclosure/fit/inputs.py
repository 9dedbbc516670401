"""What a fit is given and what it returns."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.fit import network
from multiclosure.theory.forward import Observable

LEAST_SQUARES = "levenberg-marquardt"


@dataclass(frozen=True)
class Settings:
    """The keys of a card's `model`. A custom one has the text of its file as `source`, and its `options` in JSON."""

    kind: str = "network"
    epochs: int = 17_000
    patience: float = 0.1
    warmup: float = 1 / 17
    chi2_threshold: float = 3.5
    chi2_threshold_vetoes: bool = False
    positivity_threshold: float = 1e-6
    layers: tuple[int, ...] = (2, 25, 20, 8)
    activation: str = "tanh"
    optimiser: str = "nadam"
    learning_rate: float = 2.621e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-7
    clip_norm: float = 6.073e-6
    positivity_start: float = 184.8
    integrability_start: float = 10.0
    integrability_end: float = 100.0
    exponents: network.Exponents = network.EXPONENTS
    mutants: int = 80
    mutation_rate: float = 0.05
    mutation_size: float = 15.0
    source: str = ""
    module: str = ""
    options: str = "{}"

    @property
    def patience_epochs(self) -> int:
        return max(round(self.patience * self.epochs), 1)

    @property
    def warmup_epochs(self) -> int:
        return round(self.warmup * self.epochs)

    @property
    def checkpoints(self) -> IntArray:
        """The epochs whose training χ² is recorded: some thirty. In a long descent, each is the last of its hundred."""
        if self.optimiser == LEAST_SQUARES:
            return np.unique(np.geomspace(1, self.epochs, 40).round().astype(int))
        return np.unique(np.geomspace(1, max(self.epochs // 100, 1), 40).round().astype(int)) * 100 - 1

    def chi2_limit(self, replica: "ReplicaDraws") -> float:
        """The validation χ² that a replica must get below before its training may stop early."""
        return self.chi2_threshold * max(int(np.count_nonzero(~replica.training)), 1)


@dataclass(frozen=True)
class Constraint:
    """A positivity set, whose multiplier grows to `strongest`.

    Its `tables` (tables, points, columns) give t0 if there is one, and otherwise t0·t1 + t2·t3 + …
    """

    tables: FloatArray
    strongest: float


@dataclass(frozen=True)
class Hadronic:
    """The `rows` of a hadronic dataset, or of a DIS ratio that shares a systematic with such."""

    rows: IntArray
    observable: Observable


@dataclass(frozen=True)
class FitInputs:
    """All that the replicas of one λ and weighting share. Tables act on x·f, flattened from (flavours, nodes).

    A prediction is a row of `tables` (points, columns), divided for the `ratios` by a row of `denominators`.
    The rows of `hadronic` data are zero there.
    `covariance` lists the rows and the matrix of each independent block. `quadrature` integrates over ln x.
    A problem that is not about PDFs has no `x`, and its tables act on its parameters.
    """

    x: FloatArray
    quadrature: FloatArray
    tables: FloatArray
    ratios: IntArray
    denominators: FloatArray
    covariance: list[tuple[IntArray, FloatArray]]
    positivity: list[Constraint]
    integrability: FloatArray
    hadronic: Sequence[Hadronic] = ()

    @functools.cached_property
    def hadronic_rows(self) -> IntArray:
        return np.concatenate([np.empty(0, int), *(each.rows for each in self.hadronic)])

    @property
    def other_covariance(self) -> list[tuple[IntArray, FloatArray]]:
        """The blocks, cut down to the rows that are not hadronic."""
        others = ((rows, matrix, ~np.isin(rows, self.hadronic_rows)) for rows, matrix in self.covariance)
        return [(rows[kept], matrix[np.ix_(kept, kept)]) for rows, matrix, kept in others if kept.any()]

    def predict(self, pdfs: FloatArray) -> FloatArray:
        """Exact predictions (..., points) for PDFs (..., columns)."""
        predictions = pdfs @ self.tables.T
        predictions[..., self.ratios] /= pdfs @ self.denominators.T
        for each in self.hadronic:
            predictions[..., each.rows] = each.observable.predict(pdfs[..., None, :])
        return predictions


@dataclass(frozen=True)
class ReplicaDraws:
    """One replica's draws: its `data` and `training` mask (points,), exponents (flavours,) and first weights."""

    data: FloatArray
    training: BoolArray
    alpha: FloatArray
    beta: FloatArray
    parameters: FloatArray


@dataclass(frozen=True)
class Trained:
    """The best `parameters` (replicas, parameters), or the last where `best_epoch` is 0: none was accepted.

    `history` (replicas, checkpoints) is the training χ², and NaN after the stop.
    """

    parameters: np.typing.NDArray[np.float32]
    best_epoch: IntArray
    stop_epoch: IntArray
    history: FloatArray

    @classmethod
    def empty(cls, replicas: Sequence[ReplicaDraws], settings: Settings) -> Self:
        parameters = np.zeros((len(replicas), len(replicas[0].parameters)), dtype=np.float32)
        best, stop = np.zeros((2, len(replicas)), dtype=np.int64)
        return cls(parameters, best, stop, np.full((len(replicas), len(settings.checkpoints)), np.nan))
