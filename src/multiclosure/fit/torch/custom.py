"""A user's torch module as the parametrisation, trained like the network, and the check that it can be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.fit import network
from multiclosure.fit.devices import single
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Optimiser, Settings
from multiclosure.fit.torch import modules
from multiclosure.fit.torch.descent import Backward, Descent, Parametrisation
from multiclosure.fit.torch.fitter import BatchFitter
from multiclosure.fit.torch.modules import MakeModule, ModulePdfs, StackedModule


@dataclass(frozen=True)
class ModuleFitter(BatchFitter):
    """Train the module that `make_module` makes by gradient descent. `modules.py` says what it must compute."""

    make_module: MakeModule
    settings: Settings
    optimiser: Optimiser

    exponents = network.EXPONENTS  # A module has no preprocessing, but the compression's random networks do.

    def draw_parameters(self, generator: np.random.Generator) -> FloatArray:
        return modules.draw_weights(self.make_module, generator)

    def start(self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device) -> Descent:
        return Descent(plan, draws, device, ModuleBatch(self.make_module, plan.inputs, device), self.optimiser)

    def pdfs(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32]
    ) -> FloatArray:
        return modules.evaluate(self.make_module, inputs, parameters)


class ModuleBatch(Parametrisation):
    """The module's PDFs, with their gradient from autograd."""

    can_be_graphed = False  # A user's code may do anything.

    def __init__(self, make_module: MakeModule, inputs: FitInputs, device: torch.device) -> None:
        self.pdfs = ModulePdfs(make_module, inputs, device)

    def keep(self, kept: Tensor) -> None:
        """Do nothing, because all that a replica has is in its parameters."""

    def forward(self, parameters: Tensor) -> tuple[Tensor, Backward]:
        leaf = parameters.detach().requires_grad_()
        with torch.enable_grad():
            pdfs = self.pdfs(leaf)

        def backward(d_pdfs: Tensor) -> list[Tensor]:
            stacked = self.pdfs.stacked
            (gradient,) = torch.autograd.grad(pdfs, leaf, d_pdfs)
            by_tensor = torch.split(gradient, stacked.sizes, dim=1)
            return [part * is_trained for part, is_trained in zip(by_tensor, stacked.is_trained, strict=True)]

        return pdfs.detach(), backward


def check(make_module: MakeModule, x: FloatArray, shape: tuple[int, ...], label: str) -> None:
    """Try a module as training will use it, on two replicas, and raise a `StudyError` that says what is wrong.

    `x` (nodes,) is its argument, or is empty if it takes none. `shape` is that of the output which one replica must
    give. `label` names the module in messages, as in "powers.py: Powers".
    """
    try:
        instances = [modules.seeded_module(make_module, seed) for seed in (1, 2)]
        stacked = StackedModule(make_module, x)
        parameters = single([modules.flat_weights(instance) for instance in instances]).requires_grad_()
        together = stacked(parameters)
        together.sum().backward()  # type: ignore[no-untyped-call]
        one_by_one = torch.stack([instance(*stacked.arguments) for instance in instances])
    except Exception as error:
        file, separator, name = label.rpartition(": ")
        raise StudyError(f"{file}{separator}the model {name} fails with {type(error).__name__}: {error}") from None
    if together.shape[1:] != shape or together.dtype != torch.float32:
        found = f"{tuple(together.shape[1:])} in {together.dtype}"
        raise StudyError(f"{label} gives the shape {found}, and must give {shape} in torch.float32.")
    if not _agree(together, one_by_one):
        raise StudyError(
            f"{label} draws a value that is neither a parameter nor a floating-point buffer, so all "
            "replicas would share it. Store it with `register_buffer`, as a float."
        )
    if not _same_in_training_mode(stacked, parameters.detach(), together):
        raise StudyError(
            f"{label} behaves differently in training mode, as dropout does. "
            "One pass gives both the training and the validation χ², so that cannot be honoured. Take those layers out."
        )


def _agree(first: Tensor, second: Tensor) -> bool:
    """Allow far more than the rounding by which a batched call differs from a single one."""
    first = first.nan_to_num(0, 0, 0)
    second = second.nan_to_num(0, 0, 0)
    return bool((first - second).abs().max() <= 1e-3 * first.abs().max())


def _same_in_training_mode(stacked: StackedModule, parameters: Tensor, outputs: Tensor) -> bool:
    stacked.module.train()
    try:
        return _agree(outputs, stacked(parameters.clone()))
    except RuntimeError:  # vmap refuses random numbers.
        return False
