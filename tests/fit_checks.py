"""What the tests of `multiclosure.fit` share: NNPDF4.0's fitter, the plain loss, and one way to ask each back end."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
import torch

from multiclosure.fit import network
from multiclosure.fit.inputs import FitInputs
from multiclosure.fit.llvm.jit import Machine
from multiclosure.fit.llvm.kernel import Kernel
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.network_fitter import NetworkFitter
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.settings import Optimiser, Settings
from multiclosure.fit.torch.genetic import GeneticFitter

NNPDF40 = NetworkFitter(
    hidden_layers=(25, 20),
    activation="tanh",
    exponents=network.EXPONENTS,
    settings=Settings(
        epochs=17_000,
        patience=0.1,
        warmup=1 / 17,
        chi2_threshold=3.5,
        chi2_threshold_vetoes=False,
        positivity_threshold=1e-6,
        positivity_start=184.8,
        integrability_start=10,
        integrability_end=100,
    ),
    optimiser=Optimiser("nadam", learning_rate=2.621e-3, beta1=0.9, beta2=0.999, epsilon=1e-7, clip_norm=6.073e-6),
)

HOST = Machine.host()
MACHINES = {
    "kernel-16": replace(HOST, width=16, registers=32),
    "kernel-8": replace(HOST, width=8, registers=16),
    "kernel-4": replace(HOST, width=4, registers=32),
}
"""This processor, with the vectors of AVX-512, AVX2 and Arm."""


def changed(fitter, **changes):
    """Return the fitter with these changes to its own fields, its settings or its optimiser."""
    for name in "settings", "optimiser":
        if hasattr(fitter, name):
            part = getattr(fitter, name)
            of_part = {field.name: changes.pop(field.name) for field in fields(part) if field.name in changes}
            changes[name] = replace(part, **of_part)
    return replace(fitter, **changes)


LENIENT = changed(NNPDF40, epochs=100, warmup=0, chi2_threshold=np.inf, positivity_threshold=1e30)
"""A short fit, in which any epoch can be accepted."""

GENETIC = GeneticFitter(
    network.EXPONENTS, changed(NNPDF40, epochs=30_000, patience=1).settings, 80, mutation_rate=0.05, mutation_size=15.0
)
"""NNPDF3.1's fit."""


@dataclass(frozen=True, eq=False)
class Example:
    """Inputs, with a source of pseudodata for them."""

    inputs: FitInputs
    level0: np.ndarray
    level1: Callable
    """A function from a fit's number to its data."""
    replica: Callable
    """A function from the numbers of a fit and of a replica to the arguments of `Fitter.draw`."""
    rows: dict
    """By dataset, the positions of its points."""
    fitter: NetworkFitter = NNPDF40
    """The fitter for which it is compressed."""

    @functools.cached_property
    def compression(self):
        return self.fitter.compress(self.inputs)

    def draw(self, fit=0, replica=0, fitter=NNPDF40):
        return fitter.draw(*self.replica(fit, replica))

    def draws(self, count, fitter=NNPDF40):
        return [self.draw(0, replica, fitter) for replica in range(count)]

    def fit(self, fitter, draws, level1=None, **options):
        """Fit as `Fitter.fit` does, but with the compression and any kernel that an earlier test has made."""
        level1 = [self.level1(0)] * len(draws) if level1 is None else level1

        def reuse_kernel(plan, architecture, optimiser, machine):
            return compiled(plan.compression, fitter, machine)

        with mock.patch("multiclosure.fit.llvm.trainer.Kernel", reuse_kernel):
            return fitter.fit_compressed(self.compression, draws, level1, **options)


class Fitted(NamedTuple):
    """Replicas that were trained in full."""

    example: Example
    fitter: NetworkFitter
    draws: list
    replicas: list

    @classmethod
    def of(cls, example, fitter, numbers):
        """Train the replicas with these pairs of numbers (fit, replica)."""
        draws = [example.draw(fit, replica, fitter) for fit, replica in numbers]
        level1 = [example.level1(fit) for fit, _ in numbers]
        return cls(example, fitter, draws, example.fit(fitter, draws, level1))

    def at_their_best(self):
        """Yield each replica's draws, with the fitted weights in place of the first ones, and its record."""
        for draw, replica in zip(self.draws, self.replicas, strict=True):
            yield replace(draw, parameters=replica.parameters), replica


@functools.cache
def _compile(compression, fitter, machine):
    architecture = fitter.architecture(compression.inputs)
    return Kernel(LossPlan.of(compression, fitter.settings), architecture, fitter.optimiser, machine)


def compiled(compression, fitter, machine=HOST):
    """Return a kernel that is compiled once for all tests. One that changes its constants must put them back."""
    return _compile(compression, fitter, machine)


class Evaluation(NamedTuple):
    chi2: tuple
    """Of the training points and of the validation points."""
    penalties: np.ndarray
    """Of each positivity set, at the first multiplier."""
    gradient: np.ndarray


_EXACT = {}


def exact(compression, fitter, draw, epoch):
    """Evaluate the plain loss. The result is kept, because each back end is compared with it."""
    key = compression, fitter, epoch, *(array.tobytes() for array in vars(draw).values() if array is not None)
    if key not in _EXACT:
        plain = PlainLoss(compression.inputs, draw, fitter.settings)
        parameters = torch.tensor(draw.parameters, dtype=torch.float64, requires_grad=True)
        pdf = plain.network_pdf(fitter.architecture(compression.inputs), parameters)
        _EXACT[key] = Evaluation(
            chi2=tuple(plain.chi2(pdf, training=training).item() for training in (True, False)),
            penalties=np.array([penalty.item() for penalty in plain.positivity(pdf, 0)]),
            gradient=torch.autograd.grad(plain.training(pdf, epoch), parameters)[0].numpy(),
        )
    return _EXACT[key]


class TorchBackEnd:
    """The torch back end. The replica is the second of a batch, so that a mix-up between replicas would show."""

    def __init__(self, device):
        self.device = torch.device(device)

    def _start(self, compression, fitter, draw):
        neighbour = replace(draw, data=2 * draw.data)
        return fitter.start(LossPlan.of(compression, fitter.settings), [neighbour, draw], self.device)

    def evaluate(self, compression, fitter, draw, epoch):
        descent = self._start(compression, fitter, draw)
        descent.epoch.fill_(epoch)
        values, gradients = descent.evaluate()
        gradient = torch.cat(gradients, dim=1)[1].cpu().numpy()
        return Evaluation(tuple(values.chi2[1, 0].tolist()), values.penalties[1, 0].cpu().numpy(), gradient)

    def steps(self, compression, fitter, draw):
        """Yield the weights of epoch 0, epoch 1, and so on."""
        descent = self._start(compression, fitter, draw)
        while True:
            yield descent.parameters[1].cpu().numpy().copy()
            descent.advance(1)


class KernelBackEnd:
    def __init__(self, machine):
        self.machine = machine

    def evaluate(self, compression, fitter, draw, epoch):
        kernel = compiled(compression, fitter, self.machine)
        kernel.load(draw)
        step = kernel.step
        u = kernel.expansion.training.centre
        step.advance(epoch, 1)
        (penalties,) = step.penalties.of_sets(step.penalties.points[None])
        gradient = step.descent.weights.gradient[step.weight_layout.positions]
        return Evaluation((kernel.expansion.recorded.at(u), kernel.expansion.validation().at(u)), penalties, gradient)

    def steps(self, compression, fitter, draw):
        """Yield the weights of epoch 0, epoch 1, and so on."""
        kernel = compiled(compression, fitter, self.machine)
        kernel.load(draw)
        for epoch in range(fitter.settings.epochs):
            yield kernel.parameters
            kernel.run(epoch, 1)


TORCH_BACK_ENDS = {"torch": TorchBackEnd("cpu")} | ({"cuda": TorchBackEnd("cuda")} if torch.cuda.is_available() else {})
BACK_ENDS = TORCH_BACK_ENDS | {name: KernelBackEnd(machine) for name, machine in MACHINES.items()}


def weights_of_each_epoch(kernel, first, count):
    """Take these steps one by one to see the weights before each, and then put the kernel back."""
    state = kernel.snapshot()
    seen = {}
    for epoch in range(first, first + count):
        seen[epoch] = kernel.parameters
        kernel.step.advance(epoch, 1)
    kernel.restore(state)
    return seen


def assert_close(found, expected, tolerance):
    """Compare two vectors by the length of their difference."""
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


def assert_same_tensors(found, expected, layers, tolerance):
    """Compare flat gradients tensor by tensor, since each tensor is clipped by itself."""
    cuts = np.cumsum(network.sizes(layers))[:-1]
    for found_tensor, expected_tensor in zip(np.split(found, cuts), np.split(expected, cuts), strict=True):
        assert_close(found_tensor, expected_tensor, tolerance)


def assert_exact_when_untrained(back_end, compression, fitter, draw, epoch):
    found = back_end.evaluate(compression, fitter, draw, epoch)
    expected = exact(compression, fitter, draw, epoch)
    assert found.chi2 == pytest.approx(expected.chi2, rel=1e-3)
    assert found.penalties == pytest.approx(expected.penalties, rel=1e-3, abs=1e-8)
    assert_same_tensors(found.gradient, expected.gradient, fitter.layers, 1e-3)


def with_one_penalty(inputs, kind):
    """Keep only the `linear` positivity sets, those that are `products`, or the `integrability` points."""
    n_tables = {"linear": 1, "products": 4, "integrability": None}[kind]
    return replace(
        inputs,
        positivity=[constraint for constraint in inputs.positivity if len(constraint.tables) == n_tables],
        integrability=inputs.integrability[: 2 if kind == "integrability" else 0],
    )
