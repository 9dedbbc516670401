"""A quadratic form that stands for χ² over some epochs, where there are hadronic data.

It has the exact value and gradient at the replica's own PDF of the moment, and the Gauss-Newton curvature at a recent
one. So it has the exact loss's minima, and knows nothing of the truth.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from multiclosure.arrays import FloatArray
from multiclosure.fit.compression import Compression
from multiclosure.fit.conditioning import condition
from multiclosure.fit.inputs import FitInputs, Hadronic, ReplicaDraws
from multiclosure.fit.llvm.collisions import Collisions
from multiclosure.fit.llvm.jit import Machine

JITTER = 1e-10
"""A form has directions that none of its points sees. This share of the diagonal lets it be factorised."""

INTERVALS = {0: 5, 60: 10, 200: 20, 600: 50, 1500: 100}
"""From each of these epochs on, the epochs between two corrections. The PDF moves fastest at first."""

CURVATURE_LASTS, AFTER_A_FAILURE = 1.4, 1.03
"""The curvature is found anew when the epoch has grown by the first factor, or by the second if a form has failed.
Finding it after every failure takes half as long again, and saves no more replicas."""

TOLERANCES = {0: 0.5, 600: 0.01}
"""From each of these epochs on, a form may end its stretch off by this share of χ², plus 1. At first any form is rough.
One that fails has slopes with too little curvature, and training would run away down them."""

FAR, LOST = 10, 400
"""A replica is given up after this many failures at a training χ²/N above `FAR`: it would need a correction in almost
every epoch. One that recovers can take a hundred."""

FIXED_TARGET_X = 1e-3


@dataclass(frozen=True)
class Form:
    """χ² = |matrix·u + constants|² + 2 tilt·u + remainder."""

    matrix: FloatArray
    constants: FloatArray
    tilt: FloatArray
    remainder: float

    def at(self, u: FloatArray) -> float:
        return float(
            np.sum((self.matrix @ u.astype(self.matrix.dtype) + self.constants) ** 2)
            + 2 * self.tilt @ u
            + self.remainder
        )


@dataclass(frozen=True)
class Expansion:
    """`quotients` (2, ratios, columns + 1) are the numerators and denominators of the ratios that the kernel divides
    for the surrogate. They act on the PDF followed by a 1. The validation form is made when it is asked for:
    no epoch that fails positivity needs it."""

    training: Form
    validation: Callable[[], Form]
    quotients: FloatArray | None = None


def interval(epoch: int) -> int:
    return int(_in_force(INTERVALS, epoch))


def _in_force(schedule: Mapping[int, float], epoch: int) -> float:
    return schedule[max(start for start in schedule if start <= epoch)]


def divided(problem: FitInputs) -> list[Hadronic]:
    """The fixed-target ratios. Antiquarks at large x are nearly zero, so a denominator can change by its own size in a
    few epochs. Only the numerator and the denominator are expanded, and the kernel divides them in each epoch."""
    return [
        each
        for each in problem.hadronic
        if each.observable.denominator is not None
        and (
            any(len(part) == 1 for part in each.observable.parts)
            or problem.x[each.observable.columns % len(problem.x)].min() > FIXED_TARGET_X
        )
    ]


class Surrogate:
    """u is the PDF in the compression's columns, and from `first_ratio` on the DIS ratios and the divided ones."""

    def __init__(self, compression: Compression, first_ratio: int, machine: Machine) -> None:
        self.problem = problem = compression.inputs
        ratios = divided(problem)
        others = [each for each in problem.hadronic if not any(each is ratio for ratio in ratios)]
        self.collisions = Collisions([each.observable for each in others], compression.columns, machine)
        self.fixed_target = [each.observable for each in ratios]
        self.rows = np.concatenate([each.rows for each in (*others, *ratios)])
        self.expanded = sum(len(each.rows) for each in others)
        self.columns, self.ratios = compression.columns, first_ratio + np.arange(len(problem.ratios))
        self.divided = np.arange(self.expanded, len(self.rows))
        self.slots = first_ratio + len(problem.ratios) + np.arange(len(self.divided))

    def load(self, replica: ReplicaDraws, others: Sequence[Form]) -> None:
        """Start on a replica, given the training and validation forms of its other data."""
        place = np.zeros(len(replica.data), dtype=int)
        place[self.rows] = np.arange(len(self.rows))
        self.data, self.whiteners, self.shifts = np.zeros(len(self.rows)), [], []
        for block in condition(self.problem, [replica], torch.device("cpu"), torch.float64):
            rows = place[block.rows]
            self.data[rows] = block.data[0].numpy()
            self.whiteners.append((rows, block.whiteners[0].float().numpy()))
            if block.shifts is not None:
                self.shifts.append((rows, block.shifts[0].numpy()))
        self.masks = np.equal.outer([True, False], replica.training[self.rows])
        self.found_at, self.lasts = 0, CURVATURE_LASTS
        self.far, self.failures = FAR * replica.training.sum(), 0
        self.grams = [each.matrix.T @ each.matrix for each in others]
        self.at_zero = [(each.constants @ each.matrix, each.at(np.zeros(len(self.grams[0])))) for each in others]

    def at(self, pdf: FloatArray, epoch: int) -> Expansion:
        """The expansion about this PDF (columns,)."""
        quotients = self._quotients(pdf)
        predictions = np.concatenate([self.collisions.predict(pdf[self.columns]), _divide(quotients, pdf)])
        if not self.found_at <= epoch < self.lasts * self.found_at:
            self.roots, self.found_at, self.lasts = self._curvature(), epoch, CURVATURE_LASTS
        residuals, weighed = predictions - self.data, np.zeros((2, len(self.rows)))
        for rows, shifts in self.shifts:
            residuals[rows] -= shifts @ pdf
        for rows, whitener in self.whiteners:
            weighed[:, rows] = whitener @ residuals[rows].astype(np.float32) @ whitener * self.masks[:, rows]
        gradients = self.collisions.pull_back(weighed[:, : self.expanded])
        for rows, shifts in self.shifts:
            gradients -= (weighed[:, rows] @ shifts)[:, self.columns]

        u, tilts, self.exact = np.zeros(len(self.grams[0])), [], []
        u[: len(self.columns)], u[self.slots] = pdf[self.columns], predictions[self.divided]
        u[self.ratios] = self.problem.tables[self.problem.ratios] @ pdf / (self.problem.denominators @ pdf)
        for gram, (slope, value), own, gradient in zip(self.grams, self.at_zero, weighed, gradients, strict=True):
            tilt = gram @ u + slope
            self.exact.append(float(own @ residuals + (tilt + slope) @ u + value))
            tilt[: len(self.columns)] += gradient
            tilt[self.slots] += own[self.divided]
            tilts.append(tilt)
        self.pdf, self.u = pdf, u
        training, validation = (
            functools.partial(_about, u, *each) for each in zip(self.exact, tilts, self.roots, strict=True)
        )
        return Expansion(training(), functools.cache(validation), quotients)

    def bears_out(self, earlier: Expansion, epoch: int, *, validation: bool) -> bool:
        """Whether an earlier expansion still has the exact training χ², and if asked the validation χ², at the PDF of
        the latest one."""
        u = self.u.copy()
        if earlier.quotients is not None:
            u[self.slots] = _divide(earlier.quotients, self.pdf)
        forms = [earlier.training, earlier.validation()] if validation else [earlier.training]
        believed = [form.at(u) for form in forms]
        return np.allclose(believed, self.exact[: len(forms)], atol=1, rtol=_in_force(TOLERANCES, epoch))

    def gives_up(self) -> bool:
        """Count a failure of the stretch that starts at the latest expansion."""
        self.failures += not self.exact[0] < self.far
        return self.failures >= LOST

    def _curvature(self) -> list[Callable[[], FloatArray]]:
        white, size = np.zeros((len(self.rows), len(self.grams[0])), dtype=np.float32), len(self.columns)
        white[: self.expanded, :size], white[self.divided, self.slots] = self.collisions.jacobian(), 1
        for rows, shifts in self.shifts:
            white[rows, :size] -= shifts[:, self.columns]
        for rows, whitener in self.whiteners:
            white[rows] = whitener @ white[rows]
        return [
            functools.cache(functools.partial(_root, gram, white[mask]))
            for gram, mask in zip(self.grams, self.masks, strict=True)
        ]

    def _quotients(self, pdf: FloatArray) -> FloatArray:
        quotients, rows = np.zeros((2, len(self.divided), len(pdf) + 1)), slice(0, 0)
        for each in self.fixed_target:
            rows = slice(rows.stop, rows.stop + len(each.index))
            for side, (value, slope) in zip(quotients, each.linearise_parts(pdf), strict=True):
                side[rows, :-1] = each.on_grid(slope)
                side[rows, -1] = value - side[rows, :-1] @ pdf
        return quotients


def _about(u: FloatArray, chi2: float, tilt: FloatArray, root: Callable[[], FloatArray]) -> Form:
    """The form that has this χ² and half-gradient at u."""
    return Form(root(), -(root() @ u.astype(np.float32)), tilt, float(chi2 - 2 * tilt @ u))


def _root(gram: FloatArray, white: np.typing.NDArray[np.float32]) -> FloatArray:
    """The upper triangular R with RᵀR = gram + whiteᵀ·white. That of a replica which diverged means nothing."""
    double = white.astype(float)
    total = gram + double.T @ double
    total[np.diag_indices_from(total)] += JITTER * (total.diagonal() + 1)
    return torch.linalg.cholesky_ex(torch.from_numpy(total))[0].mT.float().numpy()


def _divide(quotients: FloatArray, pdf: FloatArray) -> FloatArray:
    above, below = quotients @ np.append(pdf, 1)
    return above / below
