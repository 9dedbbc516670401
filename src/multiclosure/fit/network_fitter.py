"""NNPDF's fit: one network for all flavours, trained by gradient descent."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.compression import Compression
from multiclosure.fit.devices import CPU, training_arithmetic
from multiclosure.fit.feature_scaling import FeatureScaling
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.settings import Optimiser, Settings
from multiclosure.fit.torch import batches
from multiclosure.fit.torch.descent import Descent
from multiclosure.fit.torch.fitter import BatchFitter
from multiclosure.fit.torch.network import NetworkBatch
from multiclosure.fit.trained import Progress, Trained

WIDEST_VECTOR = 16
"""The most floats that any processor holds in one vector."""

TIMED_REPLICAS = 12
"""The number of DIS replicas that the benchmark trains in full."""


def has_kernel(inputs: FitInputs, device: torch.device) -> bool:
    """Say whether the compiled kernel can run. It needs a CPU, llvmlite, and an x grid that fills whole vectors."""
    fills_vectors = len(inputs.x) % WIDEST_VECTOR == 0
    return device.type == "cpu" and fills_vectors and importlib.util.find_spec("llvmlite") is not None


@dataclass(frozen=True)
class NetworkFitter(BatchFitter):
    """Train with the compiled kernel wherever it can run, and otherwise with torch."""

    hidden_layers: Sequence[int]
    """The units of each hidden layer."""
    activation: str
    """One of `network.ACTIVATIONS`."""
    exponents: network.Exponents
    settings: Settings
    optimiser: Optimiser
    scaling_points: int | None = None
    """The number of knots of the feature scaling, or None for the inputs x and ln x."""
    use_kernel: bool = True
    """Set this to False to train with torch on a CPU too. That is slower, and exact for hadronic data."""

    @property
    def layers(self) -> tuple[int, ...]:
        """The units of every layer, with the inputs and the outputs."""
        n_inputs = 1 if self.scaling_points else 2
        return n_inputs, *self.hidden_layers, len(self.exponents)

    def architecture(self, inputs: FitInputs) -> network.Architecture:
        """Return the network that fits these inputs, on whose nodes any feature scaling depends."""
        scaling = FeatureScaling.of(inputs.x, inputs.node_uses, self.scaling_points) if self.scaling_points else None
        return network.Architecture(self.layers, self.activation, scaling)

    def draw_parameters(self, generator: np.random.Generator) -> FloatArray:
        return network.draw_parameters(self.layers, generator)

    def train(
        self, compression: Compression, draws: Sequence[ReplicaDraws], device: torch.device, progress: Progress
    ) -> Trained:
        if not self._runs_kernel(compression.inputs, device):
            return super().train(compression, draws, device, progress)
        from multiclosure.fit.llvm import trainer  # llvmlite is optional.

        plan = LossPlan.of(compression, self.settings)
        return trainer.train(plan, self.architecture(plan.inputs), self.optimiser, draws, progress)

    def start(self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device) -> Descent:
        networks = NetworkBatch(plan, self.architecture(plan.inputs), draws, device)
        return Descent(plan, draws, device, networks, self.optimiser)

    def working_floats(self, inputs: FitInputs) -> int:
        return batches.working_floats(inputs, self.layers)

    def pdfs(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32]
    ) -> FloatArray:
        return np.reshape(self.pdfs_at(inputs, draws, parameters, inputs.x), (len(draws), -1))

    def pdfs_at(
        self, inputs: FitInputs, draws: Sequence[ReplicaDraws], parameters: np.typing.NDArray[np.float32], x: FloatArray
    ) -> list[FloatArray]:
        """Evaluate each replica's network at `x` itself."""
        rule = inputs.x, inputs.quadrature
        architecture = self.architecture(inputs)
        return [
            network.evaluate(architecture, weights, (draw.alpha, draw.beta), rule, x)
            for draw, weights in zip(draws, parameters, strict=True)
        ]

    def time_kernel(self, compression: Compression, draws: Sequence[ReplicaDraws]) -> dict[str, float]:
        if not self._runs_kernel(compression.inputs, CPU):
            return {}
        from multiclosure.fit.llvm import timing  # llvmlite is optional.

        # A few replicas of hadronic data cost ten times the others, so their mean needs the whole batch.
        timed = draws if compression.inputs.hadronic else draws[:TIMED_REPLICAS]
        plan = LossPlan.of(compression, self.settings)
        with training_arithmetic():
            return timing.figures(plan, self.architecture(plan.inputs), self.optimiser, timed)

    def _runs_kernel(self, inputs: FitInputs, device: torch.device) -> bool:
        return self.use_kernel and has_kernel(inputs, device)
