"""NNPDF3.1's fit: a 2-5-3-1 network for each flavour, bred by mutation on the same loss as the other models."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit import network, sum_rules
from multiclosure.fit.devices import CPU, single, training_arithmetic
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Settings
from multiclosure.fit.torch import batches
from multiclosure.fit.torch.fitter import BatchFitter
from multiclosure.fit.torch.network import preprocessing
from multiclosure.fit.torch.sum_rules import SumRules
from multiclosure.fit.torch.trainer import Trainer

LAYERS = 2, 5, 3, 1

LAYER_SHAPES = [(n_out, n_in + 1) for n_in, n_out in itertools.pairwise(LAYERS)]
"""A flavour's parameters are stored unit by unit: each unit's weights, and then its bias."""

N_UNITS = sum(LAYERS[1:])

UNIT_OF_PARAMETER = np.repeat(np.arange(N_UNITS), [size for n_units, size in LAYER_SHAPES for _ in range(n_units)])

PARAMETERS_PER_FLAVOUR = len(UNIT_OF_PARAMETER)


@dataclass(frozen=True)
class GeneticFitter(BatchFitter):
    """In each generation, make `mutants` copies of a replica's networks, mutate them, and keep the fittest."""

    exponents: network.Exponents
    settings: Settings
    mutants: int
    mutation_rate: float
    """The chance that a unit mutates."""
    mutation_size: float
    """The largest change of a parameter."""

    benchmark_size = 12

    def draw_parameters(self, generator: np.random.Generator) -> FloatArray:
        return generator.standard_normal(len(self.exponents) * PARAMETERS_PER_FLAVOUR)

    def start(self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device) -> Breeder:
        return Breeder(plan, draws, device, self)

    def working_floats(self, inputs: FitInputs) -> int:
        return self.mutants * batches.working_floats(inputs)

    @training_arithmetic()
    def pdfs(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32]
    ) -> FloatArray:
        return FlavourNetworks(inputs, draws, CPU).pdfs(single(parameters)[:, None])[:, 0].double().numpy()


class FlavourNetworks:
    """The parametrisation, for a batch of replicas."""

    def __init__(self, inputs: FitInputs, draws: Sequence[ReplicaDraws], device: torch.device) -> None:
        self.input_layer = single(network.input_layer(inputs.x), device)
        self.preprocessing = preprocessing(draws, inputs.x, device)
        self.sum_rules = SumRules(sum_rules.weights(inputs.x, inputs.quadrature), device)

    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""
        self.preprocessing = self.preprocessing[kept]

    def pdfs(self, parameters: Tensor) -> Tensor:
        """Return the PDFs (replicas, members, columns) of `parameters` (replicas, members, parameters)."""
        by_network = parameters.reshape(-1, PARAMETERS_PER_FLAVOUR)
        by_layer = torch.split(by_network, [math.prod(shape) for shape in LAYER_SHAPES], dim=1)
        layers = []
        for flat, shape in zip(by_layer, LAYER_SHAPES, strict=True):
            units = flat.reshape(-1, *shape)
            layers.append(network.Layer(weights=units[..., :-1], biases=units[..., -1:]))
        outputs = network.forward(layers, self.input_layer, torch.sigmoid_)[-1]
        raw = outputs.view(*parameters.shape[:2], *self.preprocessing.shape[1:]) * self.preprocessing[:, None]
        return self.sum_rules.forward(raw).pdfs.flatten(2)


class Breeder(Trainer):
    """A trainer in which an epoch is a generation.

    The parent competes with its mutants, so the training loss never rises within a multiplier stage.
    """

    def __init__(
        self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device, fitter: GeneticFitter
    ) -> None:
        super().__init__(plan, draws, device)
        self.fitter = fitter
        self.model = FlavourNetworks(plan.inputs, draws, device)
        # The first weights come from the replica's own stream, so their bits can seed its mutations.
        self.seeds = torch.tensor([int(draw.parameters[:1].view(np.int64)[0]) for draw in draws], device=device)
        # Each flavour of each mutant draws a power, a chance for each unit, and a move for each parameter.
        self.draw_sizes = [1, N_UNITS, PARAMETERS_PER_FLAVOUR]
        shape = fitter.mutants, len(fitter.exponents), sum(self.draw_sizes)
        self.counters = torch.arange(math.prod(shape), device=device).view(*shape)
        self.unit_of_parameter = torch.tensor(UNIT_OF_PARAMETER, device=device)

    def mutations(self) -> Tensor:
        """Return this generation's changes (replicas, mutants, parameters).

        Each parameter of a unit that mutates moves by up to ±mutation_size / (epoch + 1)^p, with p uniform in (0, 1).
        """
        counters = self.counters + self.epoch * self.counters.numel()
        numbers = uniform(self.seeds[:, None, None, None], counters)
        powers, chances, moves = torch.split(numbers, self.draw_sizes, dim=3)
        mutates = (chances < self.fitter.mutation_rate)[..., self.unit_of_parameter]
        sizes = self.fitter.mutation_size / (self.epoch + 1) ** powers
        return (mutates * (2 * moves - 1) * sizes).flatten(2)

    def step(self) -> None:
        changes = torch.nn.functional.pad(self.mutations(), (0, 0, 1, 0))  # The first member is the parent.
        members = self.parameters[:, None] + changes
        values = self.loss(self.model.pdfs(members), self.epoch)
        self.judge(values)
        fittest = values.training().nan_to_num(torch.inf).argmin(dim=1)
        self.parameters.copy_(members.take_along_dim(fittest[:, None, None], dim=1)[:, 0])
        self.epoch.add_(1)

    def keep(self, kept: Tensor) -> None:
        super().keep(kept)
        self.model.keep(kept)
        self.seeds = self.seeds[kept]


def uniform(seeds: Tensor, counters: Tensor) -> Tensor:
    """Return a number in (0, 1) for each seed and counter, which is the same in any batch and on any device.

    This is Steele, Lea and Flood's SplitMix64. torch has only signed 64-bit integers, so the constants are written as
    such.
    """
    bits = seeds + counters * -0x61C8864680B583EB
    bits = (bits ^ _shift_right(bits, 30)) * -0x40A7B892E31B1A47
    bits = (bits ^ _shift_right(bits, 27)) * -0x6B2FB644ECCEEE15
    return (_shift_right(bits, 64 - 23) + 0.5) / 2**23


def _shift_right(bits: Tensor, places: int) -> Tensor:
    """Shift as if the integers had no sign."""
    return (bits >> places) & (2 ** (64 - places) - 1)
