"""A replica's χ² as a quadratic function of the kernel's arguments u."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import CPU
from multiclosure.fit.forms import TRAINING, VALIDATION, ReplicaForms
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm.arguments import ArgumentLayout
from multiclosure.fit.llvm.memory import Buffer
from multiclosure.fit.llvm.stiff import JITTER, StiffDirections


class Quadratic(Protocol):
    def at(self, u: Buffer) -> Buffer:
        """Return χ² (...) at the arguments u (..., arguments), in single precision."""


@dataclass(frozen=True)
class Form:
    """χ² = chi2 + 2 tilt·δ + |matrix·δ|², where δ is u − centre.

    `matrix` is (rows, arguments), and `centre` and `tilt` are (arguments,). All are in single precision.
    """

    matrix: Buffer
    centre: Buffer
    tilt: Buffer
    chi2: float

    def at(self, u: Buffer) -> Buffer:
        change = u - self.centre
        residuals = change @ self.matrix.T
        return np.vecdot(residuals, residuals) + 2 * (change @ self.tilt) + np.float32(self.chi2)


@dataclass(frozen=True)
class Expansion:
    """What stands for a replica's χ² during one stretch of epochs."""

    training: Form
    """The kernel trains on this."""
    recorded: Quadratic
    """The best that is known of the training χ², for its history."""
    validation: Callable[[], Quadratic]
    """A function that gives the validation χ². No epoch that fails positivity needs it, so it may be made late."""
    fixed_target: FloatArray | None = None
    """The linearised fixed-target ratios, as `Arguments.load_fixed_target` takes them."""


class ExactChi2:
    """The χ² of one side of a replica's split, for all data but the hadronic ones.

    It is δᵀ·matrix·δ, where δ is z − centre followed by a 1: see `Forms.of`. `linear` takes the columns of u to z.
    """

    def __init__(self, linear: Buffer, layout: ArgumentLayout, centre: FloatArray, matrix: FloatArray) -> None:
        self.linear = linear
        # The validation χ² needs none of the ratios that train.
        has_ratio = matrix.diagonal()[len(linear) : -1] != 0
        self.used = used = np.flatnonzero(np.concatenate([np.ones(len(linear), bool), has_ratio]))
        self.ratios = layout.dis_ratios[has_ratio]
        self.centre = centre[used].astype(np.float32)
        self.gram = matrix.astype(np.float32).take(used, axis=0).take(used, axis=1)
        self.half_slope = matrix[-1, used].astype(np.float32)
        self.constant = np.float32(matrix[-1, -1])

    def at(self, u: Buffer) -> Buffer:
        change = self._change(u)
        return np.vecdot(change @ self.gram + 2 * self.half_slope, change) + self.constant

    def expanded(self, u: Buffer) -> tuple[float, Buffer]:
        """Return χ² at one u (arguments,), and half its gradient."""
        change = self._change(u)
        by_z = self.gram @ change + self.half_slope
        half_gradient = np.zeros_like(u)
        half_gradient[: self.linear.shape[1]] = by_z[: len(self.linear)] @ self.linear
        half_gradient[self.ratios] = by_z[len(self.linear) :]
        return float((by_z + self.half_slope) @ change + self.constant), half_gradient

    def _change(self, u: Buffer) -> Buffer:
        of_columns = u[..., : self.linear.shape[1]] @ self.linear.T
        return np.concatenate([of_columns, u[..., self.ratios]], axis=-1) - self.centre


class NonHadronicForms:
    """The χ² of one replica at a time, for all the data that are not hadronic."""

    exact: list[ExactChi2]
    """Of the training and of the validation points."""

    def __init__(self, compression: Compression, layout: ArgumentLayout, stiff: StiffDirections) -> None:
        self.forms = ReplicaForms(compression, CPU)
        self.layout = layout
        self.stiff = stiff
        linear = compression.linear[:, compression.columns]
        self.linear = linear.astype(np.float32)
        self.linear_by_stiff = linear @ stiff.lift

    def load(self, draw: ReplicaDraws) -> None:
        """Start on a replica."""
        centres, matrices = next(self.forms.of([draw]))
        self.matrices = matrices[0].numpy()
        self.exact = [ExactChi2(self.linear, self.layout, centres[0].numpy(), matrix) for matrix in self.matrices]
        self._root: Buffer | None = None

    def curvature(self, split: int) -> FloatArray:
        """Return the matrix (size, size) of the training or validation χ² in the stiff coordinates."""
        n_linear = len(self.linear)
        # A direction that this side does not see has the rounding errors of the other side's curvature.
        matrix = self.matrices[split, :-1, :-1] + np.diag(JITTER * self.forms.compression.gram.diagonal())
        half_done = np.hstack([matrix[:, :n_linear] @ self.linear_by_stiff, matrix[:, n_linear:]])
        done = np.vstack([self.linear_by_stiff.T @ half_done[:n_linear], half_done[n_linear:]])
        return np.pad(done, (0, self.stiff.size - len(done)))  # Fixed-target ratios come last.

    def expand(self, u: Buffer) -> Expansion:
        """Expand about u (arguments,), for a fit that has no hadronic data. What is recorded or judged is exact."""
        if self._root is None:
            self._root = self.stiff.root(self.curvature(TRAINING))
        training, validation = self.exact[TRAINING], self.exact[VALIDATION]
        chi2, half_gradient = training.expanded(u)
        return Expansion(Form(self._root, u.copy(), half_gradient, chi2), training, lambda: validation)
