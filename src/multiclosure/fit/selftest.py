"""Test and time the torch back end on a GPU, with only torch and numpy: python -m multiclosure.fit.selftest FILE

`multiclosure benchmark STUDY --save FILE` writes the inputs, on any machine. Feature scaling needs scipy too. With
`--device cpu`, the comparisons of the device with the CPU show only that each fitter runs and gives finite numbers.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from multiclosure.arrays import FloatArray
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.fit import portable, sum_rules
from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import CPU, open_device, training_arithmetic
from multiclosure.fit.fitter import Fitter
from multiclosure.fit.forms import TRAINING, VALIDATION
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.network_fitter import NetworkFitter
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.stopping import NO_EPOCH
from multiclosure.fit.torch.custom import ModuleFitter
from multiclosure.fit.torch.genetic import GeneticFitter
from multiclosure.fit.torch.least_squares import LeastSquaresFitter

FEW_STEPS = 5
FEW_REPLICAS = 4


class Check(NamedTuple):
    """What was compared, the largest difference found, and the largest that is allowed."""

    what: str
    difference: float
    allowed: float

    @property
    def passed(self) -> bool:
        return self.difference <= self.allowed


def check_network(
    fitter: NetworkFitter, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device
) -> Iterator[Check]:
    """Compare the CUDA graph with plain steps, and the loss of fully trained networks with the plain one."""
    plan = LossPlan.of(compression, fitter.settings)
    stepped = fitter.start(plan, draws, device)
    for _ in range(FEW_STEPS):
        stepped.step()
    graphed = fitter.start(plan, draws, device)
    graphed.advance(FEW_STEPS)
    difference = float((stepped.parameters - graphed.parameters).abs().max())
    yield Check("five steps of the graph against plain steps", difference, 2e-6)

    trained = fitter.start(plan, draws, device).train()
    yield Check("share of replicas never accepted", float(np.mean(trained.best_epoch == NO_EPOCH)), 0.25)

    fitted = [replace(draw, parameters=weights) for draw, weights in zip(draws, trained.parameters, strict=True)]
    epoch = fitter.settings.epochs // 2
    descent = fitter.start(plan, fitted, device)
    descent.epoch.fill_(epoch)
    values, by_tensor = descent.evaluate()
    gradients = torch.cat(by_tensor, dim=1).cpu()
    chi2_errors = []
    gradient_errors = []
    for k in np.flatnonzero(trained.best_epoch != NO_EPOCH).tolist():
        plain = PlainLoss(compression.inputs, draws[k], fitter.settings)
        parameters = torch.tensor(trained.parameters[k], dtype=torch.float64, requires_grad=True)
        pdf = plain.network_pdf(fitter.architecture(compression.inputs), parameters)
        for part in TRAINING, VALIDATION:
            chi2_errors.append(abs(plain.chi2(pdf, training=part == TRAINING).item() - values.chi2[k, 0, part].item()))
        (exact,) = torch.autograd.grad(plain.training(pdf, epoch), parameters)
        gradient_errors.append(float((gradients[k] - exact).norm() / exact.norm()))
    yield Check("χ² of fitted replicas against the plain loss", _largest(chi2_errors), 0.1)
    yield Check("their gradient against the plain loss, relative", _largest(gradient_errors), 1e-2)


def check_genetic(
    network: NetworkFitter, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device
) -> Iterator[Check]:
    """Mutations are the same on any device, so the same mutants must win."""
    fitter = GeneticFitter(network.exponents, network.settings, mutants=10, mutation_rate=0.1, mutation_size=1.0)
    yield from _check_few_steps("genetic fit", fitter, compression, draws, device)


def check_module(
    network: NetworkFitter, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device
) -> Iterator[Check]:
    """Train a module that has both weights and a buffer."""
    fitter = ModuleFitter(_PowerLaws, network.settings, network.optimiser)
    yield from _check_few_steps("custom module", fitter, compression, draws, device)


def check_least_squares(device: torch.device) -> Iterator[Check]:
    """Fit positive parameters to made-up linear data. Only one replica has validation points, in one submatrix."""
    generator = np.random.default_rng(0)
    n_points = 40
    forward = generator.random((n_points, _Exponentials.SIZE))
    none = np.zeros((0, _Exponentials.SIZE))
    covariance = Metric.of((rows, 0.01 * np.eye(len(rows)) + 0.002) for rows in np.split(np.arange(n_points), 2))
    inputs = FitInputs(np.zeros(0), np.zeros(0), forward, np.zeros(0, int), none, covariance, [], none)
    level1 = forward @ np.arange(1.0, _Exponentials.SIZE + 1)
    masks = np.ones((FEW_REPLICAS, n_points), dtype=bool)
    masks[0, : n_points // 2 : 2] = False

    fitter = LeastSquaresFitter(_Exponentials, steps=100)
    draws = [fitter.draw(generator.normal(level1, 0.1), mask, lambda purpose: generator) for mask in masks]
    on_device = fitter.fit(inputs, draws, [level1] * FEW_REPLICAS, device.type)
    on_cpu = fitter.fit(inputs, draws, [level1] * FEW_REPLICAS)
    difference = _relative(np.array([fit.pdf for fit in on_device]), np.array([fit.pdf for fit in on_cpu]))
    yield Check("least squares: the fitted parameters against the CPU's, relative", difference, 1e-3)


def _check_few_steps(
    name: str,
    fitter: GeneticFitter | ModuleFitter,
    compression: Compression,
    network_draws: Sequence[ReplicaDraws],
    device: torch.device,
) -> Iterator[Check]:
    plan = LossPlan.of(compression, fitter.settings)
    draws = _with_new_weights(fitter, network_draws[:FEW_REPLICAS])
    on_device = fitter.start(plan, draws, device)
    on_cpu = fitter.start(plan, draws, CPU)
    on_device.advance(FEW_STEPS)
    on_cpu.advance(FEW_STEPS)
    start = np.array([draw.parameters for draw in draws])
    moves = on_device.parameters.cpu().numpy() - start
    cpu_moves = on_cpu.parameters.numpy() - start
    difference = float(np.linalg.norm(moves - cpu_moves) / np.linalg.norm(cpu_moves))
    yield Check(f"{name}: five steps against the CPU's, relative", difference, 1e-2)
    difference = _relative(on_device.chi2_training.cpu().numpy(), on_cpu.chi2_training.numpy())
    yield Check(f"{name}: χ² after them against the CPU's, relative", difference, 1e-2)


def _with_new_weights(fitter: Fitter, draws: Sequence[ReplicaDraws]) -> list[ReplicaDraws]:
    generator = np.random.default_rng(0)
    return [replace(draw, parameters=fitter.draw_parameters(generator)) for draw in draws]


def _relative(found: FloatArray, expected: FloatArray) -> float:
    return _largest(np.abs(found / expected - 1))


def _largest(differences: ArrayLike) -> float:
    """Return NaN, which passes no check, if there was nothing to compare."""
    return float(np.asarray(differences).max()) if np.size(differences) else np.nan


class _PowerLaws(torch.nn.Module):
    large_x: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.sizes = torch.nn.Parameter(0.5 + 0.1 * torch.rand(8, 1))
        self.small_x = torch.nn.Parameter(0.5 + 0.1 * torch.rand(8, 1))
        self.register_buffer("large_x", 3 + torch.rand(8, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.sizes * x**self.small_x * (1 - x) ** self.large_x


class _Exponentials(torch.nn.Module):
    SIZE = 5

    def __init__(self) -> None:
        super().__init__()
        self.logarithms = torch.nn.Parameter(0.3 * torch.randn(self.SIZE))

    def forward(self) -> torch.Tensor:
        return self.logarithms.exp()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batches", type=int, nargs="+", default=[100, 500, 2500], help="the sizes to time")
    options = parser.parse_args()
    device = open_device(options.device)
    inputs, draws, fitter = portable.load(options.file)
    print(torch.cuda.get_device_name() if device.type == "cuda" else "CPU", "with torch", torch.__version__)

    compression = fitter.compress(inputs)
    checks = [check_network(fitter, compression, draws, device), check_least_squares(device)]
    if inputs.n_flavours == sum_rules.N_FLAVOURS:  # Only the network fits a ninth.
        checks += [check_genetic(fitter, compression, draws, device), check_module(fitter, compression, draws, device)]
    all_passed = True
    with training_arithmetic():
        for check in itertools.chain(*checks):
            all_passed &= check.passed
            verdict = "ok" if check.passed else "FAILED"
            print(f"{verdict}: {check.what}: {check.difference:.2g}, of at most {check.allowed:g}", flush=True)
    for size in options.batches:
        batch = list(itertools.islice(itertools.cycle(draws), size))
        print(f"{size} replicas: {fitter.time_torch(compression, batch, device):.3g} µs per replica and epoch")
    return 0 if all_passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {error}")
