"""The network of a batch of replicas, forward and back, as stacked single-precision tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.fit import network
from multiclosure.fit.inputs import ReplicaDraws, Settings
from multiclosure.fit.objective import CPU, Objective, single
from multiclosure.fit.quadratic import Compression


@dataclass(frozen=True)
class Evaluation:
    """Each has the replicas on its first axis. `positivity` is each set's penalty at the first multiplier."""

    chi2_training: Tensor
    chi2_validation: Tensor
    positivity: Tensor
    gradients: list[Tensor]


class Batch:
    """A parametrisation of the PDF, for these replicas. `epoch` (1,) stays on the device."""

    can_be_graphed = True

    def __init__(
        self, compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device = CPU
    ) -> None:
        x, self.settings = compression.problem.x, settings
        self.objective, self.inputs = Objective(compression, replicas, settings, device), single([x, np.log(x)], device)
        self.preprocessing = single([network.preprocessing(r.alpha, r.beta, x) for r in replicas], device)

    def keep(self, kept: Tensor) -> None:
        """Drop every other replica from the batch."""
        self.objective.keep(kept)
        self.preprocessing = self.preprocessing[kept]

    def __call__(self, parameters: Tensor, epoch: Tensor) -> Evaluation:
        raise NotImplementedError


class NetworkBatch(Batch):
    def __call__(self, parameters: Tensor, epoch: Tensor) -> Evaluation:
        count, kind = len(parameters), self.settings.activation
        parts = torch.split(parameters, network.sizes(self.settings.layers), dim=1)
        shapes = network.shapes(self.settings.layers)
        tensors = [part.view(count, *shape) for part, shape in zip(parts, shapes, strict=True)]
        weights, biases = tensors[::2], tensors[1::2]

        activations = [self.inputs.expand(count, -1, -1)]
        for w, b in zip(weights[:-1], biases[:-1], strict=True):
            if kind == "tanh":  # tanh a = 2 sigmoid(2a) − 1, and torch's sigmoid is the faster by far
                activations.append(torch.baddbmm(b, w, activations[-1], beta=2, alpha=2).sigmoid_().mul_(2).sub_(1))
            else:
                activations.append(getattr(torch, kind)(torch.baddbmm(b, w, activations[-1])))
        raw = torch.baddbmm(biases[-1], weights[-1], activations[-1]).mul_(self.preprocessing)
        norms, integrals = self.objective.norms(raw)

        loss = self.objective((raw * norms[:, :, None]).view(count, 1, -1), epoch)

        d_pdf, ruled = loss.gradient().view_as(raw), network.RULED
        d_totals = (d_pdf * raw).sum(dim=2)[:, ruled] / integrals[:, ruled]
        d_integrals = torch.zeros_like(integrals)
        d_integrals[:, ruled] = -d_totals * norms[:, ruled]
        d_integrals[:, network.SINGLET] = -d_totals[:, 0]
        d_layer = d_pdf.mul_(norms[:, :, None]).addcmul_(d_integrals[:, :, None], self.objective.sum_rules)
        d_layer.mul_(self.preprocessing)
        gradients: list[Tensor] = []
        for depth in reversed(range(len(weights))):
            below = activations[depth]
            gradients = [torch.bmm(d_layer, below.mT).flatten(1), d_layer.sum(dim=2), *gradients]
            if depth:
                d_layer = torch.bmm(weights[depth].mT, d_layer)
                d_layer = (
                    d_layer * (below > 0)
                    if kind == "relu"
                    else getattr(torch.ops.aten, f"{kind}_backward")(d_layer, below)
                )
        return Evaluation(loss.chi2[:, 0, 0], loss.chi2[:, 0, 1], loss.positivity[:, 0], gradients)
