"""NNPDF3.1's fit: a 2-5-3-1 network for each flavour, bred by mutation on the same loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit.batched import Batch, Evaluation
from multiclosure.fit.inputs import ReplicaDraws, Settings
from multiclosure.fit.objective import CPU
from multiclosure.fit.quadratic import Compression
from multiclosure.fit.trainer import Trainer

LAYERS = (5, 2 + 1), (3, 5 + 1), (1, 3 + 1)
"""The nodes of each layer, and each one's weights followed by its bias."""

NODE = np.repeat(np.arange(9), [inputs for nodes, inputs in LAYERS for _ in range(nodes)])
"""The node to which each of a flavour's parameters belongs."""


def draw_parameters(settings: Settings, generator: np.random.Generator) -> FloatArray:
    return generator.standard_normal(len(settings.exponents) * len(NODE))


def uniform(seeds: Tensor, counters: Tensor) -> Tensor:
    """SplitMix64: a number in (0, 1) for each seed and counter, and so the same in any batch and on any device."""
    z = seeds + counters * -0x61C8864680B583EB
    for shift, factor in (30, -0x40A7B892E31B1A47), (27, -0x6B2FB644ECCEEE15):
        z = (z ^ ((z >> shift) & (2 ** (64 - shift) - 1))) * factor
    return (((z >> 41) & (2**23 - 1)) + 0.5) / 2**23


class GeneticBatch(Batch):
    def pdfs(self, parameters: Tensor) -> Tensor:
        """(replicas, members, columns), for parameters (replicas, members, ·) or (replicas, ·)."""
        by_flavour, values = parameters.reshape(-1, len(NODE)), self.inputs
        parts = torch.split(by_flavour, [nodes * inputs for nodes, inputs in LAYERS], dim=1)
        for depth, (part, shape) in enumerate(zip(parts, LAYERS, strict=True)):
            layer = part.reshape(-1, *shape)
            values = (layer[..., :-1] @ (values.sigmoid_() if depth else values)).add_(layer[..., -1:])
        raw = values.view(len(parameters), -1, *self.preprocessing.shape[1:]) * self.preprocessing[:, None]
        return (raw * self.objective.norms(raw)[0][..., None]).flatten(2)


class Breeder(Trainer):
    """An epoch is a generation. The parent competes with its mutants, so the training loss never rises within a stage
    of the multipliers."""

    loss: GeneticBatch

    def __init__(
        self, compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device = CPU
    ) -> None:
        super().__init__(compression, replicas, settings, device, GeneticBatch)
        # The first weights come from the replica's own stream, so their bits seed its mutations.
        self.seeds = torch.tensor(
            [int(replica.parameters[:1].view(np.int64)[0]) for replica in replicas], device=device
        )
        shape = settings.mutants, len(settings.exponents), NODE.max() + 2 + len(NODE)
        self.counters = torch.arange(np.prod(shape), device=device).view(*shape)
        self.node = torch.tensor(NODE, device=device)

    def mutations(self) -> Tensor:
        """(replicas, mutants, parameters)."""
        seeds = self.seeds[self.positions, None, None, None]
        draws = uniform(seeds, self.counters + self.epoch * self.counters.numel())
        power, chances, moves = torch.split(draws, [1, draws.shape[3] - 1 - len(NODE), len(NODE)], dim=3)
        mutates = (chances < self.settings.mutation_rate)[..., self.node]
        return (mutates * (2 * moves - 1) * (self.settings.mutation_size / (self.epoch + 1) ** power)).flatten(2)

    def step(self) -> None:
        members = self.parameters[:, None] + torch.nn.functional.pad(self.mutations(), (0, 0, 1, 0))
        loss = self.loss.objective(self.loss.pdfs(members), self.epoch)
        self.judge(Evaluation(loss.chi2[:, 0, 0], loss.chi2[:, 0, 1], loss.positivity[:, 0], []))
        fittest = loss.training().nan_to_num(torch.inf).argmin(dim=1)
        self.parameters.copy_(members.take_along_dim(fittest[:, None, None], dim=1)[:, 0])
        self.epoch.add_(1)
