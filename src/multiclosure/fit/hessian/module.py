"""A user's torch module as the parametrisation of a Hessian fit. `torch/modules.py` says what it must compute."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit import sum_rules
from multiclosure.fit.hessian.parametrisation import Parametrisation
from multiclosure.fit.torch.modules import MakeModule

ROUNDING = 1e-12


class UserModule(Parametrisation):
    """The module in double precision. Its weights are the parameters that are not frozen.

    It is made once under each of the `seeds`, which gives the starts. Its buffers are those of the first. `x` (nodes,)
    is its argument, and is empty if it takes none.
    """

    def __init__(self, make_module: MakeModule, seeds: Sequence[int], x: FloatArray, quadrature: FloatArray) -> None:
        instances = []
        for seed in seeds:
            with torch.random.fork_rng(devices=[]), _in_double_precision():
                torch.default_generator.manual_seed(seed)
                instances.append(make_module().double().eval())
        self.module = instances[0]
        self.shapes = {name: tensor.shape for name, tensor in _free_tensors(self.module).items()}
        as_vector = torch.nn.utils.parameters_to_vector
        self.starts = np.unique([as_vector(_free_tensors(each).values()).tolist() for each in instances], axis=0)
        self.arguments = (torch.tensor(x),) if len(x) else ()
        self.rule_weights = torch.tensor(sum_rules.weights(x, quadrature))

    def output(self, weights: Tensor) -> Tensor:
        """Return what the module itself gives for one vector of `weights`."""
        parts = torch.split(weights, [shape.numel() for shape in self.shapes.values()])
        tensors = {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}
        with _in_double_precision():
            return torch.func.functional_call(self.module, tensors, self.arguments)

    def values(self, weights: FloatArray) -> FloatArray:
        stacked = torch.tensor(weights.reshape(-1, weights.shape[-1]))
        return torch.vmap(self._under_sum_rules)(stacked).numpy().reshape(*weights.shape[:-1], -1)

    def jacobian(self, weights: FloatArray) -> FloatArray:
        """A weight that a sum rule undoes has slopes of rounding errors, which would pass for a direction to fit."""
        slopes = torch.func.jacrev(self._under_sum_rules)(torch.tensor(weights)).numpy()
        changes = np.abs(slopes) * np.maximum(np.abs(weights), 1)
        return slopes * (changes > ROUNDING * np.abs(self.values(weights))[:, None]).any(axis=0)

    def _under_sum_rules(self, weights: Tensor) -> Tensor:
        output = self.output(weights)
        if not self.arguments:
            return output
        factors = sum_rules.normalisations(sum_rules.rules_of(), (output * self.rule_weights).sum(dim=1).unbind())
        return torch.cat([curve * factors.get(flavour, 1) for flavour, curve in enumerate(output)])


def _free_tensors(module: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}


@contextlib.contextmanager
def _in_double_precision() -> Iterator[None]:
    """Tensors that the module makes for itself are then doubles too."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(before)
