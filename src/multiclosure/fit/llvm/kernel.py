"""The compiled step with a replica loaded into it: run its epochs, validate them, and replay them.

The validation loss steers nothing but the stop. So it is found afterwards, for a whole "stretch" of up to a hundred
epochs in one matrix product. The step is deterministic, so the weights of any of those epochs can be had by repeating
the start of the stretch.
"""

from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.llvm.forms import Expansion, NonHadronicForms
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.memory import Buffer
from multiclosure.fit.llvm.step import Step
from multiclosure.fit.llvm.surrogate import Correction, Surrogate
from multiclosure.fit.loss import LossPlan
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

    @property
    def end(self) -> int:
        """The epoch after the last one, at which the stretch leaves the weights."""
        return self.first + self.count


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
        self.forms = NonHadronicForms(plan.compression, self.step.argument_layout)
        self.surrogate = Surrogate(plan.inputs, self.step.argument_layout, machine) if plan.inputs.hadronic else None

    @property
    def parameters(self) -> Buffer:
        """A copy of the present weights (parameters,), in the usual order."""
        return self.step.descent.weights.values[self.step.weight_layout.positions]

    def load(self, draw: ReplicaDraws) -> None:
        """Start on a replica, at epoch 0."""
        self.draw = draw
        self.step.normalisation.preprocessing[:] = network.preprocessing(draw.alpha, draw.beta, self.inputs.x)
        self.step.descent.state[:] = 0
        self.step.descent.weights.values[self.step.weight_layout.positions] = draw.parameters
        training, validation = self.forms.of(draw)
        if self.surrogate:
            self.surrogate.load(draw, [training, validation])
            self.correct(0)
        else:
            in_single_precision = replace(validation, matrix=validation.matrix.astype(np.float32))
            self._use(Expansion(training, lambda: in_single_precision, fixed_target=None))

    def correct(self, epoch: int) -> Correction:
        """Expand the hadronic χ² about the present weights, which are those of this epoch, and train on that."""
        if self.surrogate is None:
            raise ValueError("Without hadronic data the forms are exact, and there is nothing to correct.")
        correction = self.surrogate.correct(self._pdf(), epoch)
        self._use(correction)
        return correction

    def run(self, first: int, count: int) -> Stretch:
        """Take `count` steps from epoch `first`, and validate the epochs that may obey positivity."""
        state = self.snapshot()
        candidates = self.step.advance(first, count)
        if len(candidates.epochs):
            chi2 = self.expansion.validation().at_many(candidates.u)
            penalties = self.step.penalties.of_sets(candidates.points)
        else:
            chi2 = np.zeros(0)
            penalties = np.zeros((0, len(self.inputs.positivity)))
        return Stretch(first, count, state, self.expansion, candidates.epochs.copy(), chi2, penalties)

    def last_training_chi2(self) -> float:
        """Return the training χ² of the last epoch that was run. Ask for it before the next correction."""
        return self.step.chi2.value(self.expansion.training)

    def replay(self, stretch: Stretch, epoch: int) -> None:
        """Bring back the weights that the replica had at this epoch of an earlier stretch."""
        self.restore(stretch.state)
        self._use(stretch.expansion)
        self.step.advance(stretch.first, epoch - stretch.first)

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

    def _pdf(self) -> FloatArray:
        """Return the PDF (columns,) of the present weights, in double precision."""
        exponents = self.draw.alpha, self.draw.beta
        rule = self.inputs.x, self.inputs.quadrature
        return network.evaluate(self.architecture, self.parameters, exponents, rule, self.inputs.x).ravel()
