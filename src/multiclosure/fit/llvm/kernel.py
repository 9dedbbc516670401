"""The compiled step with a replica loaded into it: run its epochs, validate them, and replay them.

The validation loss steers nothing but the stop. So it is found afterwards, for a whole "stretch" of
epochs in one matrix product. The step is deterministic, so the weights of any of those epochs can be had by repeating
the start of the stretch.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from multiclosure.fit import network
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm.forms import Expansion, NonHadronicForms
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.memory import Buffer
from multiclosure.fit.llvm.step import Step
from multiclosure.fit.llvm.surrogate import Correction, Surrogate
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.schedule import RAISE_EVERY
from multiclosure.fit.settings import Optimiser


@dataclass(frozen=True)
class Stretch:
    """Consecutive epochs that were run under one expansion: how to repeat them, and how to judge them."""

    first: int
    count: int
    state: Buffer
    """The optimiser's state at the first epoch."""
    expansion: Expansion
    candidates: Buffer
    """The epochs (candidates,) that may obey positivity. The others certainly do not."""
    chi2_validation: Buffer
    """Their validation χ² (candidates,)."""
    penalties: Buffer
    """Their positivity penalties (candidates, sets), at the first multiplier."""
    last_u: Mapping[int, Buffer]
    """By epoch, the arguments u at the stretch's last epoch in each multiplier stage."""

    @property
    def end(self) -> int:
        """The epoch after the last one, at which the stretch leaves the weights."""
        return self.first + self.count

    def training_chi2(self, epoch: int) -> float:
        """Return the training χ² at one of the epochs in `last_u`."""
        return float(self.expansion.recorded.at(self.last_u[epoch]))


class Kernel:
    """A kernel that is compiled once, and then serves one replica after another."""

    draw: ReplicaDraws
    """The replica that is loaded."""
    expansion: Expansion
    """The forms that stand for its χ² at present."""

    def __init__(
        self, plan: LossPlan, architecture: network.Architecture, optimiser: Optimiser, machine: Machine
    ) -> None:
        self.inputs = plan.inputs
        self.architecture = architecture
        self.step = Step(plan, architecture, optimiser, machine)
        self.forms = NonHadronicForms(plan.compression, self.step.argument_layout, self.step.stiff)
        self.surrogate = Surrogate(plan.inputs, self.forms, machine) if plan.inputs.hadronic else None

    @property
    def parameters(self) -> Buffer:
        """A copy of the present weights (parameters,), in the usual order."""
        return self.step.descent.weights.values[self.step.weight_layout.positions]

    def load(self, draw: ReplicaDraws) -> None:
        """Start on a replica, at epoch 0."""
        self.draw = draw
        self.step.normalisation.preprocessing[:] = network.preprocessing(draw.alpha, draw.beta, self.inputs.x)
        self.step.descent.state[:] = 0
        self.step.penalties.strayed[:] = 0
        self.step.descent.weights.values[self.step.weight_layout.positions] = draw.parameters
        self.forms.load(draw)
        if self.surrogate:
            self.surrogate.load(draw)
            self.correct(0)
        else:
            self._use(self.forms.expand(self._present_u()))

    def correct(self, epoch: int) -> Correction:
        """Expand the hadronic χ² about the present weights, which are those of this epoch, and train on that."""
        if self.surrogate is None:
            raise ValueError("Without hadronic data each stretch makes its own expansion, which needs no check.")
        u = self._present_u()
        correction = self.surrogate.correct(self.step.normalisation.pdf.values.ravel(), u, epoch)
        self._use(correction)
        return correction

    def run(self, first: int, count: int) -> Stretch:
        """Take `count` steps from epoch `first`, and validate the epochs that may obey positivity."""
        if not self.surrogate:
            self._use(self.forms.expand(self._present_u()))
        state = self.snapshot()
        found = []
        last_u = {}
        for start, length in _by_multiplier_stage(first, count):
            found.append([field.copy() for field in self.step.advance(start, length)])
            last_u[start + length - 1] = self.step.chi2.last_u()
        epochs, u, points = map(np.concatenate, zip(*found, strict=True))
        chi2 = self.expansion.validation().at(u) if len(epochs) else np.zeros(0)
        return Stretch(first, count, state, self.expansion, epochs, chi2, self.step.penalties.of_sets(points), last_u)

    def replay(self, stretch: Stretch, epoch: int) -> None:
        """Bring back the weights that the replica had at this epoch of an earlier stretch."""
        self.restore(stretch.state)
        self._use(stretch.expansion)
        for start, length in _by_multiplier_stage(stretch.first, epoch - stretch.first):
            self.step.advance(start, length)

    def snapshot(self) -> Buffer:
        """Return a copy of the optimiser's state, with the weights."""
        return self.step.descent.state.copy()

    def restore(self, state: Buffer) -> None:
        """Go back to a `snapshot`."""
        self.step.descent.state[:] = state

    def has_diverged(self) -> bool:
        return not np.isfinite(self.step.descent.weights.values).all()

    def _use(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self.step.chi2.load(expansion.training)
        if expansion.fixed_target is not None:
            self.step.arguments.load_fixed_target(expansion.fixed_target)

    def _present_u(self) -> Buffer:
        """Evaluate the PDF of the present weights, and return its arguments u."""
        self.step.advance(0, 0)
        return self.step.arguments.u.values


def _by_multiplier_stage(first: int, count: int) -> Iterator[tuple[int, int]]:
    """Cut some epochs where the multipliers change, and yield the first epoch and the length of each part.

    >>> list(_by_multiplier_stage(150, 200))
    [(150, 50), (200, 100), (300, 50)]
    """
    cuts = [first, *range((first // RAISE_EVERY + 1) * RAISE_EVERY, first + count, RAISE_EVERY), first + count]
    return ((start, stop - start) for start, stop in itertools.pairwise(cuts))
