"""A replica's χ² as a sum of squares in the kernel's arguments u."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from multiclosure.arrays import FloatArray
from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import CPU
from multiclosure.fit.forms import TRAINING, VALIDATION, forms_of
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm.arguments import ArgumentLayout
from multiclosure.fit.llvm.memory import Buffer

JITTER = 1e-10
"""A form has directions that none of its points sees. Adding this share of its diagonal lets it be factorised."""


@dataclass(frozen=True)
class Form:
    """χ² = |matrix·u + constants|² + 2 tilt·u + remainder.

    `matrix` is (rows, arguments), `constants` is (rows,) and `tilt` is (arguments,). The tilt is zero unless there are
    hadronic data, for which `surrogate.py` uses it to give the form the exact gradient.
    """

    matrix: FloatArray
    constants: FloatArray
    tilt: FloatArray
    remainder: float

    def at(self, u: FloatArray) -> float:
        """Return χ² at one u (arguments,)."""
        residuals = self.matrix @ u.astype(self.matrix.dtype) + self.constants
        return float(np.sum(residuals**2) + 2 * self.tilt @ u + self.remainder)

    def at_many(self, u: Buffer) -> Buffer:
        """Return χ² (epochs,) at many u (epochs, arguments), in single precision if the matrix is."""
        residuals = u @ self.matrix.T + self.constants.astype(np.float32)
        return np.einsum("ek,ek->e", residuals, residuals) + 2 * (u @ self.tilt.astype(np.float32)) + self.remainder


@dataclass(frozen=True)
class Expansion:
    """The forms that stand for a replica's χ² during some epochs. Without hadronic data, they hold for all epochs."""

    training: Form
    validation: Callable[[], Form]
    """A function that gives the validation form. No epoch that fails positivity needs it, so it may be made late."""
    fixed_target: FloatArray | None
    """The linearised fixed-target ratios, as `Arguments.load_fixed_target` takes them."""


class NonHadronicForms:
    """The maker of each replica's forms for all the data that are not hadronic."""

    def __init__(self, compression: Compression, layout: ArgumentLayout) -> None:
        self.forms = forms_of(compression, CPU)
        self.layout = layout
        self.splits_diagonally = compression.inputs.splits_diagonally
        self.ratio_points = compression.inputs.ratios
        self.linear = torch.tensor(compression.linear[:, compression.columns])

    def of(self, draw: ReplicaDraws) -> tuple[Form, Form]:
        """Return the training form and the validation form."""
        centres, matrices = next(self.forms.of([draw]))
        jitter = JITTER * (matrices[0, TRAINING].diag() + matrices[0, VALIDATION].diag() + 1)
        training = self._factorise(centres[0], matrices[0, TRAINING], jitter)
        validation = self._factorise(centres[0], matrices[0, VALIDATION], jitter)
        if self.splits_diagonally:
            return training, validation
        # In the validation form, the row of a ratio that is a training point holds only the jitter, so it is dropped.
        is_needed = np.concatenate([np.ones(len(self.linear), bool), ~draw.training[self.ratio_points]])
        validation = replace(validation, matrix=validation.matrix[is_needed], constants=validation.constants[is_needed])
        return training, validation

    def _factorise(self, centre: torch.Tensor, gram: torch.Tensor, jitter: torch.Tensor) -> Form:
        """With RᵀR as the matrix `gram` of `Forms.of`, χ² = |R·δ|², and δ is linear in u."""
        gram.diagonal().add_(jitter)
        root = torch.linalg.cholesky(gram).mT
        n_linear, n_columns = self.linear.shape
        matrix = np.zeros((len(root) - 1, self.layout.size))
        matrix[:n_linear, :n_columns] = (root[:n_linear, :n_linear] @ self.linear).numpy()
        matrix[:, self.layout.dis_ratios] = root[:-1, n_linear:-1].numpy()
        constants = (root[:-1, -1] - root[:-1, :-1] @ centre).numpy()
        return Form(matrix, constants, tilt=np.zeros(self.layout.size), remainder=root[-1, -1].item() ** 2)
