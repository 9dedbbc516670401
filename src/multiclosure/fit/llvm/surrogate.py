"""The quadratic forms that stand for χ² between two corrections, where there are hadronic data.

Hadronic χ² is not quadratic in u, so the kernel trains on an expansion of it. A "correction" makes that expansion anew,
about the replica's present PDF. The forms get the exact value and gradient there, and the Gauss-Newton curvature at a
recent PDF. So they have the exact loss's minima, and use nothing of the closure test's truth.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from multiclosure.arrays import FloatArray
from multiclosure.fit.forms import TRAINING, VALIDATION
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.llvm.arguments import ArgumentLayout, is_fixed_target_ratio
from multiclosure.fit.llvm.collisions import Collisions
from multiclosure.fit.llvm.forms import JITTER, Expansion, Form
from multiclosure.fit.llvm.hadronic_chi2 import ByEigenvectors, ByPoints
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.memory import Buffer

CURVATURE_LASTS = 1.4
"""The curvature is found anew when the epoch has grown by this factor."""

DOUBTED_CURVATURE_LASTS = 1.03
"""That factor once a form has failed the check in `rollback.py`. Finding the curvature after every failure would take
50% longer, and save no more replicas."""


@dataclass(frozen=True)
class Correction(Expansion):
    """An expansion, with the point about which it was made."""

    pdf: FloatArray
    """The PDF (columns,) of that point."""
    u: FloatArray
    """Its arguments (arguments,)."""
    exact: Sequence[float]
    """Its exact training and validation χ²."""


class Surrogate:
    """The maker of corrections for one replica at a time.

    It orders the hadronic points in its own way: first those whose predictions are expanded, and then the fixed-target
    ratios, which are entries of u.
    """

    def __init__(self, inputs: FitInputs, layout: ArgumentLayout, machine: Machine) -> None:
        self.inputs = inputs
        self.layout = layout
        expanded = [dataset for dataset in inputs.hadronic if not is_fixed_target_ratio(inputs, dataset)]
        self.collisions = Collisions([dataset.observable for dataset in expanded], layout.columns, machine)
        self.rows = np.concatenate([dataset.rows for dataset in (*expanded, *layout.fixed_target)])
        self.n_expanded = sum(len(dataset.rows) for dataset in expanded)
        self.fixed_target_points = np.arange(self.n_expanded, len(self.rows))
        self.dis_numerators = inputs.tables[inputs.ratios]
        self.hadronic = (ByEigenvectors if inputs.splits_diagonally else ByPoints)(inputs, self.rows, layout.columns)

    def load(self, draw: ReplicaDraws, non_hadronic: Sequence[Form]) -> None:
        """Start on a replica, given the training and validation forms of its other data."""
        self.hadronic.load(draw)
        self.non_hadronic = [_Polynomial(form) for form in non_hadronic]
        self.curvature_epoch = 0
        self.curvature_lasts = CURVATURE_LASTS

    def doubt_curvature(self) -> None:
        """Find the curvature anew sooner than usual, because a form has failed."""
        self.curvature_lasts = DOUBTED_CURVATURE_LASTS

    def correct(self, pdf: FloatArray, epoch: int) -> Correction:
        """Expand χ² about the PDF (columns,) that the replica has at this epoch."""
        layout = self.layout
        fixed_target = self._linearise_fixed_target(pdf)
        fixed_target_ratios = _divide(fixed_target, pdf)
        predictions = np.concatenate([self.collisions.predict(pdf[layout.columns]), fixed_target_ratios])
        # The epoch can also lie before that of the curvature, after a rollback.
        curvature_is_recent = self.curvature_epoch <= epoch < self.curvature_lasts * self.curvature_epoch
        if not curvature_is_recent:
            self.roots = self._curvature()
            self.curvature_epoch = epoch
            self.curvature_lasts = CURVATURE_LASTS

        u = np.zeros(layout.size)
        u[: len(layout.columns)] = pdf[layout.columns]
        u[layout.dis_ratios] = self.dis_numerators @ pdf / (self.inputs.denominators @ pdf)
        u[layout.fixed_target_ratios] = fixed_target_ratios

        hadronic = self.hadronic.at(predictions, pdf)
        # These are half the gradients of both hadronic χ², at constant fixed-target ratios.
        by_columns = self.collisions.pull_back(hadronic.by_predictions[:, : self.n_expanded])
        for of_linear_data in hadronic.by_columns:
            by_columns += of_linear_data
        exact = []
        makers = []  # The validation form is costly and often not needed, so each form is made by a later call.
        for split in TRAINING, VALIDATION:
            polynomial = self.non_hadronic[split]
            half_gradient = polynomial.gram @ u + polynomial.half_slope
            # The second and third terms are uᵀ·gram·u + 2 half_slope·u + constant, the χ² of the other data.
            chi2 = float(hadronic.chi2[split] + (half_gradient + polynomial.half_slope) @ u + polynomial.constant)
            half_gradient[: len(layout.columns)] += by_columns[split]
            half_gradient[layout.fixed_target_ratios] += hadronic.by_predictions[split, self.fixed_target_points]
            exact.append(chi2)
            makers.append(functools.partial(_form_about, u, chi2, half_gradient, self.roots[split]))
        return Correction(makers[TRAINING](), functools.cache(makers[VALIDATION]), fixed_target, pdf, u, exact)

    def arguments_under(self, earlier: Expansion, latest: Correction) -> FloatArray:
        """Return the u that the kernel would compute at the PDF of `latest`, if it still used the `earlier` forms."""
        u = latest.u.copy()
        if earlier.fixed_target is not None:
            u[self.layout.fixed_target_ratios] = _divide(earlier.fixed_target, latest.pdf)
        return u

    def _curvature(self) -> list[Callable[[], FloatArray]]:
        """Return functions that give the training and the validation matrix, each factorised when first needed."""
        n_columns = len(self.layout.columns)
        jacobian = np.zeros((len(self.rows), self.layout.size), dtype=np.float32)
        jacobian[: self.n_expanded, :n_columns] = self.collisions.jacobian()
        jacobian[self.fixed_target_points, self.layout.fixed_target_ratios] = 1
        return [
            functools.cache(functools.partial(_root, polynomial.gram, whitened))
            for polynomial, whitened in zip(self.non_hadronic, self.hadronic.whiten(jacobian), strict=True)
        ]

    def _linearise_fixed_target(self, pdf: FloatArray) -> FloatArray:
        """Return the numerators and denominators (2, ratios, columns + 1), which act on the PDF followed by a 1."""
        linearised = np.zeros((2, len(self.fixed_target_points), len(pdf) + 1))
        start = 0
        for dataset in self.layout.fixed_target:
            rows = slice(start, start + len(dataset.rows))
            for side, (values, slopes) in zip(linearised, dataset.observable.linearise_parts(pdf), strict=True):
                side[rows, :-1] = dataset.observable.on_grid(slopes)
                side[rows, -1] = values - side[rows, :-1] @ pdf
            start = rows.stop
        return linearised


class _Polynomial:
    """A form without a tilt, multiplied out: χ² = uᵀ·gram·u + 2 half_slope·u + constant."""

    def __init__(self, form: Form) -> None:
        self.gram = form.matrix.T @ form.matrix
        self.half_slope = form.constants @ form.matrix
        self.constant = form.at(np.zeros(len(self.gram)))


def _form_about(u: FloatArray, chi2: float, half_gradient: FloatArray, root: Callable[[], FloatArray]) -> Form:
    """Return the form that has this χ² and gradient at u, and the matrix that `root` gives."""
    matrix = root()
    return Form(matrix, -(matrix @ u.astype(np.float32)), half_gradient, float(chi2 - 2 * half_gradient @ u))


def _root(gram: FloatArray, whitened_jacobian: Buffer) -> FloatArray:
    """Return the upper triangular R with RᵀR = gram + JᵀJ. That of a replica which has diverged means nothing."""
    jacobian = whitened_jacobian.astype(float)
    curvature = gram + jacobian.T @ jacobian
    curvature[np.diag_indices_from(curvature)] += JITTER * (curvature.diagonal() + 1)
    lower, _ = torch.linalg.cholesky_ex(torch.from_numpy(curvature))
    return lower.mT.float().numpy()


def _divide(linearised: FloatArray, pdf: FloatArray) -> FloatArray:
    numerators, denominators = linearised @ np.append(pdf, 1)
    return numerators / denominators
