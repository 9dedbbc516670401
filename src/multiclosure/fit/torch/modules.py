"""A user's torch module, written for one replica, as a function of the flat weights of many.

For PDFs, its `forward(x)` gives x·f (8, len(x)) before the sum rules. Otherwise `forward()` gives the parameters of
the forward map.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit import sum_rules
from multiclosure.fit.devices import CPU, single, training_arithmetic
from multiclosure.fit.inputs import FitInputs
from multiclosure.fit.torch.sum_rules import SumRules

MakeModule = Callable[[], torch.nn.Module]
"""A function that makes a new instance of the module, and draws whatever is random in it from torch's generator."""


def seeded_module(make_module: MakeModule, seed: int) -> torch.nn.Module:
    """Make the module under this seed, and leave torch's generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return make_module().float().eval()


def flat_weights(module: torch.nn.Module) -> FloatArray:
    """Return the module's parameters and floating-point buffers as one vector (parameters,)."""
    return torch.cat([tensor.detach().flatten() for tensor in _tensors(module).values()]).double().numpy()


def draw_weights(make_module: MakeModule, generator: np.random.Generator) -> FloatArray:
    """Draw the flat weights (parameters,) of one replica."""
    return flat_weights(seeded_module(make_module, int(generator.integers(2**63))))


def _tensors(module: torch.nn.Module) -> dict[str, Tensor]:
    """Return the tensors by name, with the buffers and frozen parameters, which are drawn but never trained."""
    buffers = {name: buffer for name, buffer in module.named_buffers() if buffer.is_floating_point()}
    return dict(module.named_parameters()) | buffers


class StackedModule:
    """The module for many replicas at once. `x` (nodes,) is its argument, and is empty if it takes none."""

    def __init__(self, make_module: MakeModule, x: FloatArray, device: torch.device = CPU) -> None:
        self.module = seeded_module(make_module, 0).to(device)
        self.arguments = (single(x, device),) if len(x) else ()
        self.tensors = _tensors(self.module)
        self.sizes = [tensor.numel() for tensor in self.tensors.values()]
        self.is_trained = [tensor.requires_grad for tensor in self.tensors.values()]

    def __call__(self, parameters: Tensor) -> Tensor:
        """Return the module's outputs (replicas, ...) for `parameters` (replicas, parameters)."""
        return torch.vmap(self._of_one)(parameters)

    def jacobian(self, parameters: Tensor) -> Tensor:
        """Return their slopes (replicas, ..., parameters), which are zero along buffers and frozen parameters."""
        mask = single(np.repeat(self.is_trained, self.sizes), parameters.device)
        return torch.vmap(torch.func.jacrev(self._of_one))(parameters) * mask

    def _of_one(self, parameters: Tensor) -> Tensor:
        tensors = {}
        for (name, tensor), flat in zip(self.tensors.items(), torch.split(parameters, self.sizes), strict=True):
            tensors[name] = flat.reshape(tensor.shape)
        return torch.func.functional_call(self.module, tensors, self.arguments)


class ModulePdfs:
    """The module's outputs as the loss takes them: flattened, and under the sum rules if they are PDFs."""

    def __init__(self, make_module: MakeModule, inputs: FitInputs, device: torch.device) -> None:
        self.stacked = StackedModule(make_module, inputs.x, device)
        self.sum_rules = SumRules(sum_rules.weights(inputs.x, inputs.quadrature), device) if inputs.has_pdfs else None

    def __call__(self, parameters: Tensor) -> Tensor:
        """Return the PDFs (replicas, 1, columns) of `parameters` (replicas, parameters)."""
        outputs = self.stacked(parameters)
        if self.sum_rules:
            outputs = self.sum_rules.forward(outputs).pdfs
        return outputs.reshape(len(parameters), 1, -1)


@training_arithmetic()
@torch.no_grad()
def evaluate(make_module: MakeModule, inputs: FitInputs, parameters: np.typing.NDArray[np.float32]) -> FloatArray:
    """Return the PDFs (replicas, columns) of trained `parameters` (replicas, parameters), computed on the CPU."""
    return ModulePdfs(make_module, inputs, CPU)(single(parameters))[:, 0].double().numpy()
