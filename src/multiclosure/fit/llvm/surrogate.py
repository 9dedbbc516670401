"""The quadratic forms that stand for χ² between two corrections, where there are hadronic data.

Hadronic χ² is not quadratic in u, so the kernel trains on an expansion of it. A "correction" makes that expansion anew,
about the replica's present PDF. The forms get the exact value and gradient there, and the Gauss-Newton curvature at a
recent PDF. So they have the exact loss's minima, and use nothing of the closure test's truth.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit.forms import TRAINING, VALIDATION
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.llvm.arguments import is_fixed_target_ratio
from multiclosure.fit.llvm.collisions import Collisions
from multiclosure.fit.llvm.forms import Expansion, Form, NonHadronicForms
from multiclosure.fit.llvm.hadronic_chi2 import ByEigenvectors, ByPoints
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.memory import Buffer

CURVATURE_LASTS = 1.4
"""The curvature is found anew when the epoch has grown by this factor."""

DOUBTED_CURVATURE_LASTS = 1.03
"""That factor once a form has failed the check in `rollback.py`. Finding the curvature after every failure would take
50% longer, and save no more replicas."""


@dataclass(frozen=True, kw_only=True)
class Correction(Expansion):
    """An expansion, with the point about which it was made."""

    pdf: FloatArray
    """The PDF (columns,) of that point."""
    exact: Sequence[float]
    """Its exact training and validation χ²."""


class Surrogate:
    """The maker of corrections for one replica at a time.

    It orders the hadronic points in its own way: first those whose predictions are expanded, and then the fixed-target
    ratios, which are entries of u.
    """

    def __init__(self, inputs: FitInputs, non_hadronic: NonHadronicForms, machine: Machine) -> None:
        self.non_hadronic = non_hadronic
        self.layout = layout = non_hadronic.layout
        self.stiff = non_hadronic.stiff
        expanded = [dataset for dataset in inputs.hadronic if not is_fixed_target_ratio(inputs, dataset)]
        self.collisions = Collisions(
            [dataset.observable for dataset in expanded], layout.columns, self.stiff.lift, machine
        )
        self.rows = np.concatenate([dataset.rows for dataset in (*expanded, *layout.fixed_target)])
        self.n_expanded = sum(len(dataset.rows) for dataset in expanded)
        self.fixed_target_points = np.arange(self.n_expanded, len(self.rows))
        by_split = ByEigenvectors if inputs.splits_diagonally else ByPoints
        self.hadronic = by_split(inputs, self.rows, layout.columns, self.stiff.lift)

    def load(self, draw: ReplicaDraws) -> None:
        """Start on the replica that `non_hadronic` has loaded."""
        self.hadronic.load(draw)
        self.other_curvatures = [self.non_hadronic.curvature(split) for split in (TRAINING, VALIDATION)]
        self.curvature_epoch = 0
        self.curvature_lasts = CURVATURE_LASTS

    def doubt_curvature(self) -> None:
        """Find the curvature anew sooner than usual, because a form has failed."""
        self.curvature_lasts = DOUBTED_CURVATURE_LASTS

    def correct(self, present_pdf: Buffer, present_u: Buffer, epoch: int) -> Correction:
        """Expand χ² about the PDF (columns,) that the replica has at this epoch, and its arguments u."""
        layout = self.layout
        pdf = present_pdf.astype(float)
        fixed_target = self._linearise_fixed_target(pdf)
        fixed_target_ratios = _divide(fixed_target, pdf)
        predictions = np.concatenate([self.collisions.predict(pdf[layout.columns]), fixed_target_ratios])
        # The epoch can also lie before that of the curvature, after a rollback.
        curvature_is_recent = self.curvature_epoch <= epoch < self.curvature_lasts * self.curvature_epoch
        if not curvature_is_recent:
            self.roots = self._curvature()
            self.curvature_epoch = epoch
            self.curvature_lasts = CURVATURE_LASTS

        u = present_u.copy()
        u[layout.fixed_target_ratios] = fixed_target_ratios

        hadronic = self.hadronic.at(predictions, pdf)
        # These are half the gradients of both hadronic χ², at constant fixed-target ratios.
        by_columns = self.collisions.pull_back(hadronic.by_predictions[:, : self.n_expanded])
        for of_linear_data in hadronic.by_columns:
            by_columns += of_linear_data
        exact = []
        makers = []  # The validation form is costly and often not needed, so each form is made by a later call.
        for split in TRAINING, VALIDATION:
            of_others, half_gradient = self.non_hadronic.exact[split].expanded(u)
            half_gradient[: len(layout.columns)] += by_columns[split]
            half_gradient[layout.fixed_target_ratios] += hadronic.by_predictions[split, self.fixed_target_points]
            exact.append(hadronic.chi2[split] + of_others)
            makers.append(functools.partial(_form, self.roots[split], u, half_gradient, exact[split]))
        training = makers[TRAINING]()
        return Correction(training, training, makers[VALIDATION], fixed_target, pdf=pdf, exact=exact)

    def arguments_under(self, earlier: Expansion, latest: Correction) -> Buffer:
        """Return the u that the kernel would compute at the PDF of `latest`, if it still used the `earlier` forms."""
        u = latest.training.centre.copy()
        if earlier.fixed_target is not None:
            u[self.layout.fixed_target_ratios] = _divide(earlier.fixed_target, latest.pdf)
        return u

    def _curvature(self) -> list[Callable[[], Buffer]]:
        """Return functions that give the training and the validation matrix, each factorised when first needed."""
        jacobian = np.zeros((len(self.rows), self.stiff.size), dtype=np.float32)
        jacobian[: self.n_expanded, : len(self.stiff.project)] = self.collisions.jacobian()
        n_ratios = len(self.fixed_target_points)
        jacobian[self.n_expanded :, self.stiff.size - n_ratios :] = np.eye(n_ratios)
        return [
            functools.cache(functools.partial(self.stiff.root, of_others, whitened))
            for of_others, whitened in zip(self.other_curvatures, self.hadronic.whiten(jacobian), strict=True)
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


def _form(root: Callable[[], Buffer], centre: Buffer, half_gradient: Buffer, chi2: float) -> Form:
    return Form(root(), centre, half_gradient, chi2)


def _divide(linearised: FloatArray, pdf: FloatArray) -> FloatArray:
    numerators, denominators = linearised @ np.append(pdf, 1)
    return numerators / denominators
