"""One replica's χ² as a function of its hadronic predictions, in each kind of split, for the surrogate."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.conditioning import condition, rotate
from multiclosure.fit.devices import CPU
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.llvm.memory import Buffer


class Evaluated(NamedTuple):
    """The training and the validation `chi2`, and half of their gradients."""

    chi2: list[float]
    by_predictions: FloatArray
    """(2, points)."""
    by_columns: list[FloatArray]
    """What each submatrix adds through its linear data, as (2, needed columns)."""


class HadronicChi2(ABC):
    """The χ² of the hadronic points, in the order of `rows`, and of a PDF of which only some `columns` are needed.

    Slopes are by the stiff coordinates, of which the first move those columns by `lift` (columns, combinations).
    """

    def __init__(self, inputs: FitInputs, rows: IntArray, columns: IntArray, lift: FloatArray) -> None:
        self.inputs = inputs
        self.rows = rows
        self.columns = columns
        self.lift = lift
        self.point_of_row = np.zeros(len(inputs.tables), dtype=int)
        self.point_of_row[rows] = np.arange(len(rows))

    @abstractmethod
    def load(self, draw: ReplicaDraws) -> None:
        """Start on a replica."""

    @abstractmethod
    def at(self, predictions: FloatArray, pdf: FloatArray) -> Evaluated:
        """Evaluate χ² for a PDF (columns,) that has these hadronic `predictions` (points,)."""

    @abstractmethod
    def whiten(self, jacobian: Buffer) -> list[Buffer]:
        """Return the slopes (residuals, coordinates) of the whitened training residuals, and of the validation ones.

        `jacobian` (points, coordinates) is that of the predictions, and may be overwritten.
        """


class ByPoints(HadronicChi2):
    """Some points train, so each replica has its own matrices."""

    def load(self, draw: ReplicaDraws) -> None:
        self.data = np.zeros(len(self.rows))
        self.whiteners: list[tuple[IntArray, Buffer]] = []
        self.shifts: list[tuple[IntArray, FloatArray]] = []
        for submatrix in condition(self.inputs, [draw], CPU, torch.float64):
            points = self.point_of_row[submatrix.rows]
            self.data[points] = submatrix.data[0].numpy()
            self.whiteners.append((points, submatrix.whiteners[0].float().numpy()))
            if submatrix.shifts is not None:
                self.shifts.append((points, submatrix.shifts[0].numpy()))
        self.lifted_shifts = [(points, shifts[:, self.columns] @ self.lift) for points, shifts in self.shifts]
        self.masks = np.array([draw.training[self.rows], ~draw.training[self.rows]])

    def at(self, predictions: FloatArray, pdf: FloatArray) -> Evaluated:
        residuals = predictions - self.data
        for points, shifts in self.shifts:
            residuals[points] -= shifts @ pdf
        weighed = np.zeros((2, len(self.rows)))
        for points, whitener in self.whiteners:
            whitened = whitener @ residuals[points].astype(np.float32)
            weighed[:, points] = whitened @ whitener * self.masks[:, points]
        by_columns = [-(weighed[:, points] @ shifts)[:, self.columns] for points, shifts in self.shifts]
        return Evaluated([float(of_split @ residuals) for of_split in weighed], weighed, by_columns)

    def whiten(self, jacobian: Buffer) -> list[Buffer]:
        for points, shifts in self.lifted_shifts:
            jacobian[points, : shifts.shape[1]] -= shifts
        for points, whitener in self.whiteners:
            jacobian[points] = whitener @ jacobian[points]
        return [jacobian[mask] for mask in self.masks]


class _Eigenvectors(NamedTuple):
    """A `Rotated` submatrix: the `points` that it takes, and the `residuals` among all whitened ones that it gives."""

    points: IntArray
    residuals: slice
    of_hadronic: Buffer
    of_columns: FloatArray | None


class ByEigenvectors(HadronicChi2):
    """Some eigenvectors train, so replicas differ only in their data and their masks."""

    def __init__(self, inputs: FitInputs, rows: IntArray, columns: IntArray, lift: FloatArray) -> None:
        super().__init__(inputs, rows, columns, lift)
        self.rotated = rotate(inputs)
        self.eigenvectors = np.concatenate([submatrix.eigenvectors for submatrix in self.rotated])
        self.submatrices = []
        start = 0
        for submatrix in self.rotated:
            residuals = slice(start, start + len(submatrix.eigenvectors))
            of_hadronic = submatrix.of_hadronic.astype(np.float32)
            of_columns = None if submatrix.of_pdf is None else submatrix.of_pdf[:, columns]
            self.submatrices.append(
                _Eigenvectors(self.point_of_row[submatrix.rows], residuals, of_hadronic, of_columns)
            )
            start = residuals.stop

    def load(self, draw: ReplicaDraws) -> None:
        self.data = draw.data[self.rows]
        self.linear_data = np.concatenate([each.of_linear @ draw.data[each.linear] for each in self.rotated])
        training = draw.training[self.eigenvectors]
        self.masks = np.array([training, ~training])

    def at(self, predictions: FloatArray, pdf: FloatArray) -> Evaluated:
        differences = (predictions - self.data).astype(np.float32)
        whitened = -self.linear_data
        for points, residuals, of_hadronic, of_columns in self.submatrices:
            whitened[residuals] += of_hadronic @ differences[points]
            if of_columns is not None:
                whitened[residuals] += of_columns @ pdf[self.columns]
        masked = whitened * self.masks
        in_single_precision = masked.astype(np.float32)
        by_predictions = np.zeros((2, len(self.rows)))
        by_columns = []
        for points, residuals, of_hadronic, of_columns in self.submatrices:
            by_predictions[:, points] = in_single_precision[:, residuals] @ of_hadronic
            if of_columns is not None:
                by_columns.append(masked[:, residuals] @ of_columns)
        return Evaluated(list(masked @ whitened), by_predictions, by_columns)

    def whiten(self, jacobian: Buffer) -> list[Buffer]:
        slopes = np.empty((len(self.eigenvectors), jacobian.shape[1]), dtype=np.float32)
        for points, residuals, of_hadronic, of_columns in self.submatrices:
            slopes[residuals] = of_hadronic @ jacobian[points]
            if of_columns is not None:
                slopes[residuals, : self.lift.shape[1]] += of_columns @ self.lift
        return [slopes[mask] for mask in self.masks]
