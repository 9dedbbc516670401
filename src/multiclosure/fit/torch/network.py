"""The networks of a batch of replicas, forward and back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.devices import single
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.loss import LossPlan
from multiclosure.fit.torch.descent import Backward, Parametrisation
from multiclosure.fit.torch.sum_rules import SumRules


class Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    """The function itself, which overwrites its argument."""
    backward: Callable[[Tensor, Tensor], Tensor]
    """The gradient by its argument, from the gradient by its value and that value."""


def _tanh(values: Tensor) -> Tensor:
    """Use tanh a = 2 sigmoid(2a) − 1, because torch's sigmoid is the faster by far."""
    return values.mul_(2).sigmoid_().mul_(2).sub_(1)


ACTIVATIONS = {
    "tanh": Activation(_tanh, torch.ops.aten.tanh_backward),
    "sigmoid": Activation(torch.sigmoid_, torch.ops.aten.sigmoid_backward),
    "relu": Activation(torch.relu_, lambda d_values, values: d_values * (values > 0)),
}


def preprocessing(draws: Sequence[ReplicaDraws], x: FloatArray, device: torch.device) -> Tensor:
    """Return each replica's x^(1−α) (1−x)^β, as (replicas, flavours, len(x))."""
    return single([network.preprocessing(draw.alpha, draw.beta, x) for draw in draws], device)


class NetworkBatch(Parametrisation):
    """The parametrisation of `fit/network.py`, with its gradient written out."""

    can_be_graphed = True

    def __init__(
        self, plan: LossPlan, architecture: network.Architecture, draws: Sequence[ReplicaDraws], device: torch.device
    ) -> None:
        self.architecture = architecture
        self.activation = ACTIVATIONS[architecture.activation]
        self.input_layer = single(architecture.inputs(plan.inputs.x), device)
        self.preprocessing = preprocessing(draws, plan.inputs.x, device)
        self.sum_rules = SumRules(plan.sum_rule_weights, device)

    def keep(self, kept: Tensor) -> None:
        self.preprocessing = self.preprocessing[kept]

    def forward(self, parameters: Tensor) -> tuple[Tensor, Backward]:
        n_replicas = len(parameters)
        layers = network.unflatten(self.architecture.layers, parameters)
        values = network.forward(layers, self.input_layer.expand(n_replicas, -1, -1), self.activation.forward, _affine)
        normalised = self.sum_rules.forward(self.architecture.outputs(values.pop()).mul_(self.preprocessing))

        def backward(d_pdfs: Tensor) -> list[Tensor]:
            d_raw = self.sum_rules.backward(normalised, d_pdfs.view_as(normalised.pdfs))
            d_outputs = d_raw.mul_(self.preprocessing)
            if self.architecture.scaling:  # The last node, x = 1, was subtracted from all the others.
                d_outputs = torch.cat([d_outputs, -d_outputs.sum(dim=2, keepdim=True)], dim=2)
            return self._through_layers(layers, values, d_outputs)

        return normalised.pdfs.view(n_replicas, 1, -1), backward

    def _through_layers(self, layers: list[network.Layer], inputs: list[Tensor], d_outputs: Tensor) -> list[Tensor]:
        """Return the gradient by each tensor, given each layer's `inputs` and the gradient by the last one's output."""
        gradients: list[Tensor] = []
        for depth in reversed(range(len(layers))):
            d_weights = torch.bmm(d_outputs, inputs[depth].mT).flatten(1)
            d_biases = d_outputs.sum(dim=2)
            gradients = [d_weights, d_biases, *gradients]
            if depth > 0:
                d_inputs = torch.bmm(layers[depth].weights.mT, d_outputs)
                d_outputs = self.activation.backward(d_inputs, inputs[depth])
        return gradients


def _affine(layer: network.Layer, values: Tensor) -> Tensor:
    return torch.baddbmm(layer.biases, layer.weights, values)
