"""The parametrisation x·f = A x^(1−α) (1−x)^β NN(x, ln x), in the basis Σ, g, V, V3, V8, T3, T8, T15 and perhaps V15.

With feature scaling s it is x·f = A x^(1−α) [NN(s(x)) − NN(s(1))], and β is zero.

`layers` always lists the units of every layer, from the inputs to the flavours: (2, 25, 20, 8) in NNPDF4.0.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import sum_rules
from multiclosure.fit.feature_scaling import FeatureScaling

Array = Any
"""A numpy array or a torch tensor."""

ACTIVATIONS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "tanh": np.tanh,
    "sigmoid": lambda values: (1 + np.tanh(values / 2)) / 2,
    "relu": lambda values: np.maximum(values, 0),
}

Exponents = tuple[tuple[tuple[float, float], tuple[float, float]], ...]
"""For each flavour, the range of α and the range of β."""

EXPONENTS: Exponents = (
    ((1.094, 1.118), (1.46, 3.003)),
    ((0.8189, 1.044), (2.791, 5.697)),
    ((0.457, 0.7326), (1.56, 3.431)),
    ((0.1462, 0.4061), (1.745, 3.452)),
    ((0.5401, 0.7665), (1.539, 3.393)),
    ((-0.4401, 0.9163), (1.773, 3.333)),
    ((0.5852, 0.8537), (1.533, 3.436)),
    ((1.082, 1.142), (1.461, 3.1)),
)
"""NNPDF4.0's ranges."""

NNPDF41_ALPHAS = (
    (1.023, 1.153),
    (0.8591, 1.148),
    (0.4141, 0.6628),
    (0.09623, 0.5375),
    (0.5572, 0.7787),
    (-0.559, 1.0),
    (0.5409, 0.9899),
    (1.044, 1.148),
    (0.4547, 0.7577),
)
"""NNPDF4.1's ranges of α, with V15's last."""

TRUNCATED_STD = 0.87963
"""The standard deviation of a unit normal that is cut at ±2."""


@dataclass(frozen=True)
class Architecture:
    """The units of every layer, the name of the hidden layers' activation, and any feature scaling."""

    layers: tuple[int, ...]
    activation: str
    scaling: FeatureScaling | None = None

    def inputs(self, x: FloatArray, n_ones: int = 1) -> FloatArray:
        """Return the first layer (inputs, nodes) at `x`. With feature scaling, `n_ones` nodes at x = 1 follow."""
        if self.scaling is None:
            return input_layer(x)
        return self.scaling(np.append(x, np.ones(n_ones)))[None]

    def outputs(self, last_layer: Array) -> Array:
        """Return what the preprocessing multiplies (..., flavours, len(x)), given the last layer at `inputs(x)`."""
        return last_layer if self.scaling is None else last_layer[..., :-1] - last_layer[..., -1:]


class Layer(NamedTuple):
    """The `weights` (..., outputs, inputs) and `biases` (..., outputs, 1) of a layer, in one network or in a stack."""

    weights: Array
    biases: Array


def shapes(layers: Sequence[int]) -> list[tuple[int, int]]:
    """Return the shapes of the tensors in the flat parameters, in order: each layer's weights, then its biases."""
    result = []
    for n_in, n_out in itertools.pairwise(layers):
        result += [(n_out, n_in), (n_out, 1)]
    return result


def sizes(layers: Sequence[int]) -> list[int]:
    """Return the number of entries in each of those tensors.

    >>> sum(sizes((2, 25, 20, 8)))
    763
    """
    return [math.prod(shape) for shape in shapes(layers)]


def unflatten(layers: Sequence[int], parameters: Array) -> list[Layer]:
    """Return each layer's tensors, as views of the flat `parameters` (..., parameters)."""
    tensors = []
    start = 0
    for shape, size in zip(shapes(layers), sizes(layers), strict=True):
        tensors.append(parameters[..., start : start + size].reshape(*parameters.shape[:-1], *shape))
        start += size
    return [Layer(weights, biases) for weights, biases in zip(tensors[::2], tensors[1::2], strict=True)]


def input_layer(x: FloatArray) -> FloatArray:
    """Return NNPDF4.0's inputs (2, len(x))."""
    return np.array([x, np.log(x)])


def _affine(layer: Layer, values: Array) -> Array:
    result = layer.weights @ values
    result += layer.biases
    return result


def forward(
    layers: Sequence[Layer],
    inputs: Array,
    activate: Callable[[Array], Array],
    affine: Callable[[Layer, Array], Array] = _affine,
) -> list[Array]:
    """Return the values (..., units, nodes) of every layer, from `inputs` to the outputs, in numpy or in torch.

    `activate` acts on the hidden layers, and may overwrite its argument. `affine` computes weights·values + biases, for
    a back end that has one operation for that.
    """
    values = [inputs]
    for layer in layers[:-1]:
        values.append(activate(affine(layer, values[-1])))
    values.append(affine(layers[-1], values[-1]))
    return values


def draw_exponents(ranges: Exponents, generator: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Draw α (flavours,) and β (flavours,) uniformly from their ranges."""
    alpha_range, beta_range = np.transpose(ranges, (1, 2, 0))
    alpha = generator.uniform(alpha_range[0], alpha_range[1], len(ranges))
    beta = generator.uniform(beta_range[0], beta_range[1], len(ranges))
    return alpha, beta


def draw_parameters(layers: Sequence[int], generator: np.random.Generator) -> FloatArray:
    """Draw flat parameters: Glorot-normal weights, cut at two standard deviations, and zero biases."""
    tensors = []
    for n_in, n_out in itertools.pairwise(layers):
        normals = generator.standard_normal(n_in * n_out)
        while (beyond := np.abs(normals) > 2).any():
            normals[beyond] = generator.standard_normal(np.count_nonzero(beyond))
        tensors += [normals * math.sqrt(2 / (n_in + n_out)) / TRUNCATED_STD, np.zeros(n_out)]
    return np.concatenate(tensors)


def preprocessing(alpha: FloatArray, beta: FloatArray, x: FloatArray) -> FloatArray:
    """Return x^(1−α) (1−x)^β as (..., flavours, len(x)), for exponents (..., flavours)."""
    return x ** (1 - alpha[..., None]) * (1 - x) ** beta[..., None]


def evaluate(
    architecture: Architecture,
    parameters: np.typing.NDArray[np.floating],
    exponents: tuple[FloatArray, FloatArray],
    rule: tuple[FloatArray, FloatArray],
    x: FloatArray,
) -> FloatArray:
    """Return one replica's x·f (flavours, len(x)), in double precision.

    `parameters` are its flat weights, and `exponents` its α (flavours,) and β (flavours,). `rule` holds the nodes and
    the quadrature with which the sum rules are imposed.
    """
    nodes, quadrature = rule
    everywhere = np.concatenate([nodes, x])
    tensors = unflatten(architecture.layers, parameters.astype(float))
    last_layer = forward(tensors, architecture.inputs(everywhere), ACTIVATIONS[architecture.activation])[-1]
    values: FloatArray = architecture.outputs(last_layer)
    values *= preprocessing(*exponents, everywhere)
    integrals = (values[:, : len(nodes)] * sum_rules.weights(nodes, quadrature, len(values))).sum(axis=1)
    for flavour, factor in sum_rules.normalisations(sum_rules.rules_of(len(values)), list(integrals)).items():
        values[flavour] *= factor
    return values[:, len(nodes) :]
