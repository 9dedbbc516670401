"""A user's torch module as the parametrisation, batched with torch.func.

For PDFs, `forward(x)` gives x·f (8, len(x)) before the sum rules. For tables, `forward()` gives the parameters.
"""

import functools
import json
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.fit.batched import Batch, Evaluation
from multiclosure.fit.inputs import ReplicaDraws, Settings
from multiclosure.fit.objective import CPU, single
from multiclosure.fit.quadratic import Compression


@functools.cache
def _class(source: str, name: str) -> Any:
    module = sys.modules[f"multiclosure_custom_{name}"] = types.ModuleType(f"multiclosure_custom_{name}")
    exec(compile(source, "the custom model", "exec"), module.__dict__)
    return getattr(module, name)


def _make(settings: Settings, seed: int) -> torch.nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return _class(settings.source, settings.module)(**json.loads(settings.options)).float().eval()


def _tensors(module: torch.nn.Module) -> dict[str, Tensor]:
    """All that a replica has of its own. Buffers and frozen parameters are drawn with it, and then kept."""
    return dict(module.named_parameters()) | {
        name: each for name, each in module.named_buffers() if each.is_floating_point()
    }


def draw_parameters(settings: Settings, generator: np.random.Generator) -> FloatArray:
    return _flattened(_make(settings, int(generator.integers(2**63))))


def _flattened(module: torch.nn.Module) -> FloatArray:
    return torch.cat([each.detach().flatten() for each in _tensors(module).values()]).double().numpy()


class Stacked:
    """The module's output (replicas, ...), for flat parameters (replicas, ·)."""

    def __init__(self, settings: Settings, x: FloatArray, device: torch.device = CPU) -> None:
        self.module = _make(settings, 0).to(device)
        self.tensors, self.arguments = _tensors(self.module), (single(x, device),) * bool(len(x))
        self.sizes = [each.numel() for each in self.tensors.values()]

    def __call__(self, parameters: Tensor) -> Tensor:
        return torch.vmap(self._of_one)(parameters)

    def jacobian(self, parameters: Tensor) -> Tensor:
        """Its slopes (replicas, ..., ·), which are zero along buffers and frozen parameters."""
        trained = torch.cat([torch.full_like(each, each.requires_grad).flatten() for each in self.tensors.values()])
        return torch.vmap(torch.func.jacrev(self._of_one))(parameters) * trained

    def _of_one(self, parameters: Tensor) -> Tensor:
        parts = zip(self.tensors.items(), torch.split(parameters, self.sizes), strict=True)
        tensors = {name: part.reshape(each.shape) for (name, each), part in parts}
        return torch.func.functional_call(self.module, tensors, self.arguments)


def check(settings: Settings, x: FloatArray, shape: tuple[int, ...], file: str) -> None:
    """Try the module as training will use it, on two replicas."""
    try:
        modules, stacked = [_make(settings, seed) for seed in (1, 2)], Stacked(settings, x)
        draws = single(list(map(_flattened, modules))).requires_grad_()
        output = stacked(draws)
        output.sum().backward()  # type: ignore[no-untyped-call]
        alone = torch.stack([module(*stacked.arguments) for module in modules])
    except Exception as error:
        raise StudyError(f"{file}: the model {settings.module} fails with {type(error).__name__}: {error}") from None
    if output.shape[1:] != shape or output.dtype != torch.float32:
        found = f"{tuple(output.shape[1:])} in {output.dtype}"
        raise StudyError(f"{file}: {settings.module} gives the shape {found}, and must give {shape} in torch.float32.")
    if not _agree(output, alone):
        raise StudyError(
            f"{file}: {settings.module} draws a value that is neither a parameter nor a floating-point buffer, so all "
            "replicas would share it. Store it with `register_buffer`, as a float."
        )
    if not _same_in_training_mode(stacked, draws.detach(), output):
        raise StudyError(
            f"{file}: {settings.module} behaves differently in training mode, as dropout does. "
            "One pass gives both the training and the validation χ², so that cannot be honoured. Take those layers out."
        )


def _agree(first: Tensor, second: Tensor) -> bool:
    """To far more than the rounding by which a batched call differs from a single one."""
    first, second = first.nan_to_num(0, 0, 0), second.nan_to_num(0, 0, 0)
    return bool((first - second).abs().max() <= 1e-3 * first.abs().max())


def _same_in_training_mode(stacked: Stacked, draws: Tensor, output: Tensor) -> bool:
    stacked.module.train()
    try:
        return _agree(output, stacked(draws.clone()))
    except RuntimeError:  # vmap refuses random numbers
        return False


class CustomBatch(Batch):
    can_be_graphed = False  # a user's code may do anything

    def __init__(
        self, compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device = CPU
    ) -> None:
        super().__init__(compression, replicas, settings, device)
        self.stacked = Stacked(settings, compression.problem.x, device)

    def pdfs(self, parameters: Tensor) -> Tensor:
        """(replicas, 1, columns)."""
        raw = self.stacked(parameters)
        return (raw * self.objective.norms(raw)[0][..., None] if raw.ndim == 3 else raw).reshape(len(raw), 1, -1)

    def __call__(self, parameters: Tensor, epoch: Tensor) -> Evaluation:
        with torch.enable_grad():
            pdfs = self.pdfs(leaf := parameters.detach().requires_grad_())
        loss = self.objective(pdfs.detach(), epoch)
        parts = torch.split(torch.autograd.grad(pdfs, leaf, loss.gradient())[0], self.stacked.sizes, dim=1)
        gradients = [part * each.requires_grad for part, each in zip(parts, self.stacked.tensors.values(), strict=True)]
        return Evaluation(loss.chi2[:, 0, 0], loss.chi2[:, 0, 1], loss.positivity[:, 0], gradients)
