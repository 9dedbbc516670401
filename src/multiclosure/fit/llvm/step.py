"""Whole epochs as one compiled function: the stages of the loss forward and back, and then the optimiser's step.

A "stage" is one of the classes that `Step` joins. A "multiplier stage" is unrelated: it is a run of `RAISE_EVERY`
epochs in which the penalties' multipliers are constant.
"""

from typing import NamedTuple

import numpy as np

from multiclosure.fit.llvm.arguments import ArgumentLayout, Arguments
from multiclosure.fit.llvm.chi2 import Chi2
from multiclosure.fit.llvm.descent import Descent
from multiclosure.fit.llvm.jit import Function, Machine, Value, Variable
from multiclosure.fit.llvm.memory import Buffer, Memory
from multiclosure.fit.llvm.network import Network, WeightLayout
from multiclosure.fit.llvm.normalisation import Normalisation
from multiclosure.fit.llvm.penalties import Penalties
from multiclosure.fit.llvm.stiff import StiffDirections
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.network import Architecture
from multiclosure.fit.schedule import RAISE_EVERY
from multiclosure.fit.settings import Optimiser


class Candidates(NamedTuple):
    """The epochs that may obey positivity, with what is needed to judge them."""

    epochs: Buffer
    """Their numbers (candidates,)."""
    u: Buffer
    """The arguments (candidates, arguments) of χ²."""
    points: Buffer
    """The positivity points (candidates, points)."""


class Step:
    """The stages, joined and compiled for one plan of the loss, one network and one processor."""

    def __init__(self, plan: LossPlan, architecture: Architecture, optimiser: Optimiser, machine: Machine) -> None:
        width = machine.width
        if len(plan.inputs.x) % width:
            raise ValueError(f"The {len(plan.inputs.x)} nodes in x do not fill vectors of {width}.")
        self.epochs = plan.settings.epochs
        self.weight_layout = WeightLayout(architecture.layers, width)
        self.argument_layout = ArgumentLayout(plan.compression, width)
        self.stiff = StiffDirections(plan.compression, self.argument_layout)

        memory = Memory()
        self.memory = memory
        self.descent = Descent(memory, self.weight_layout, optimiser, self.epochs)
        self.network = Network(memory, architecture, plan.inputs.x, self.weight_layout, self.descent.weights, width)
        self.normalisation = Normalisation(memory, plan.sum_rule_weights, self.network.outputs)
        self.arguments = Arguments(memory, plan, self.argument_layout, self.normalisation.pdf, width)
        self.chi2 = Chi2(memory, self.stiff.first_columns, self.arguments.u, width)
        self.penalties = Penalties(memory, plan, self.normalisation.pdf, width)
        self._candidates = Candidates(
            epochs=memory.zeros(RAISE_EVERY, dtype=np.int32),
            u=memory.zeros(RAISE_EVERY, self.argument_layout.size),
            points=memory.zeros(RAISE_EVERY, plan.positivity.n_points),
        )

        code = Function(machine, n_arguments=2)
        self._compiled = code.compile(self.emit(code, *code.arguments))

    def advance(self, first: int, count: int) -> Candidates:
        """Evaluate `count` epochs from `first` on, and take a step after each. The next call overwrites the result.

        Afterwards the PDF and u are those of the weights that the last step has left, even if `count` is 0.

        Compiled code checks no index, so this does: the epochs must exist, and must share their multipliers.
        """
        end_of_stage = (first // RAISE_EVERY + 1) * RAISE_EVERY
        if not 0 <= first <= first + count <= min(end_of_stage, self.epochs + 1):
            raise ValueError(
                f"Cannot take {count} steps from epoch {first}. They must lie within one stage of {RAISE_EVERY} "
                f"epochs, and between the epochs 0 and {self.epochs}."
            )
        found = self._compiled(first, count)
        return Candidates(self._candidates.epochs[:found], self._candidates.u[:found], self._candidates.points[:found])

    def emit(self, code: Function, first: Value, count: Value) -> Value:
        """Emit the loop over `count` epochs from `first` on, and return the number of `Candidates` that it finds."""
        multiplier_stage = first / RAISE_EVERY  # Both are integers, so the emitted division drops the remainder.
        n_candidates = Variable(code.integer(0))
        with code.loop(first, first + count + 1) as epoch:
            self.network.forward(code)
            self.normalisation.forward(code)
            self.arguments.forward(code)
            with code.when_below(epoch, first + count):
                with code.when_below(epoch, first + 1):
                    self.penalties.begin_stretch(code, multiplier_stage)
                self._emit_gradient(code, multiplier_stage)
                self.descent.update(code, epoch)
                with code.when(self.penalties.may_obey_positivity(code)):
                    code.array(self._candidates.epochs)[n_candidates.value] = epoch
                    _copy_to_row(code, self.arguments.u.values, self._candidates.u, n_candidates.value)
                    _copy_to_row(code, self.penalties.points, self._candidates.points, n_candidates.value)
                    n_candidates.value += 1
        return n_candidates.value

    def _emit_gradient(self, code: Function, multiplier_stage: Value) -> None:
        self.chi2.forward_and_backward(code)
        self.arguments.backward(code)  # This sets the gradient by the PDF, and the penalties add to it.
        self.penalties.forward(code)
        self.penalties.backward(code, multiplier_stage)
        self.normalisation.backward(code)
        self.network.backward(code)


def _copy_to_row(code: Function, source: Buffer, target: Buffer, row: Value) -> None:
    destination = code.array(target) + row * len(source)
    for at, lanes in code.tiles(len(source), code.width):
        destination.store(at, code.array(source).vector(at, lanes), lanes)
