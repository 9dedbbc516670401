"""The network in the kernel, forward and back. Vectors run along x, and an activation is (units, nodes)."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit.llvm.jit import Array, Function, Index, Value, Variable

# tanh a ≈ a·P(a²)/Q(a²): a minimax fit on |a| ≤ 9, with a relative error of 2e-8. Beyond 9, tanh rounds to 1.
TANH_P = 1.341982495e-08, 2.066126468e-05, 0.003498996202, 0.1338398038, 1.0
TANH_Q = 7.804730595e-07, 0.000329103858, 0.02589020685, 0.4671730186, 1.0


def tanh(f: Function, a: Value) -> Value:
    a = f.where(a > 9, 9, a)
    a = f.where(a < -9, -9, a)
    square = a * a
    p, q = (square * each[0] + each[1] for each in (TANH_P, TANH_Q))
    for next_p, next_q in zip(TANH_P[2:], TANH_Q[2:], strict=True):
        p, q = p * square + next_p, q * square + next_q
    return a * p / q


ACTIVATIONS: dict[str, tuple[Callable[[Function, Value], Value], Callable[[Function, Value], Value]]] = {
    "tanh": (tanh, lambda f, y: 1 - y * y),
    "sigmoid": (lambda f, a: tanh(f, a * 0.5) * 0.5 + 0.5, lambda f, y: y * (1 - y)),
    "relu": (lambda f, a: f.where(a < 0, 0, a), lambda f, y: f.where(y > 0, f.splat(1), 0)),
}
"""Each function, and its slope from its own value."""


class Layers:
    """Parameters lie in one array, each tensor in whole vectors, with the longer axis of a weight matrix last.

    `tensors` has each one's range there, and `places` where each of the usual flat parameters lies.
    """

    def __init__(self, f: Function, layers: Sequence[int], x: FloatArray, activation: str) -> None:
        self.activate, self.derivative = ACTIVATIONS[activation]
        self.f, self.nodes, self.shapes = f, len(x), list(itertools.pairwise(layers))
        self.tensors: list[range] = []
        places, start = [], 0
        for n_in, n_out in self.shapes:
            weights = np.arange(n_in * n_out)
            for order in weights if n_in >= n_out else weights.reshape(n_in, n_out).T.ravel(), np.arange(n_out):
                places.append(start + order)
                self.tensors.append(range(start, start := start + math.ceil(len(order) / f.width) * f.width))
        self.places, self.size = np.concatenate(places), start
        self.activations = [f.table([x, np.log(x)])]
        self.activations += [f.table(np.zeros((units, len(x)))) for units in layers[1:]]
        self.slopes = [f.table(np.zeros((units, len(x)))) for units in layers[1:]]
        self.ones = f.table(np.ones(len(x)))

    def forward(self, parameters: Array) -> Array:
        """The output layer's values."""
        f = self.f
        for depth, (n_in, n_out) in enumerate(self.shapes):
            weights, biases = (parameters + self.tensors[2 * depth + k].start for k in (0, 1))
            above = self.activations[depth + 1]
            self._product(weights, self._strides(depth), self.activations[depth], (n_in, n_out), above, biases)
            if depth < len(self.shapes) - 1:
                with f.loop(0, n_out * self.nodes, f.width) as at:
                    above[at] = self.activate(f, above.vector(at))
        return self.activations[-1]

    def backward(self, parameters: Array, gradient: Array) -> None:
        """Fill `gradient`, given the loss's slope in the output layer in `slopes[-1]`."""
        for depth, (n_in, n_out) in reversed(list(enumerate(self.shapes))):
            slope, below = self.slopes[depth], self.activations[depth]
            of_weights, of_biases = self.tensors[2 * depth : 2 * depth + 2]
            # A row's last vector spills zeros past its end. What comes next in memory must be written later,
            # or, as for the layer above, be put back.
            spoilt = gradient.vector(of_biases.stop)
            short, long = (slope, n_out), (below, n_in)
            self._dots(*((short, long) if n_in >= n_out else (long, short)), gradient + of_weights.start)
            self._dots((self.ones, 1), (slope, n_out), gradient + of_biases.start)
            gradient[of_biases.stop] = spoilt
            if depth:

                def through_activation(at: Value, value: Value, below: Array = below) -> Value:
                    return value * self.derivative(self.f, below.vector(at))

                weights, strides = parameters + of_weights.start, self._strides(depth)[::-1]
                self._product(weights, strides, slope, (n_out, n_in), self.slopes[depth - 1], None, through_activation)

    def _strides(self, depth: int) -> tuple[int, ...]:
        """How far apart a layer's weights are, along its inputs and along its outputs."""
        n_in, n_out = self.shapes[depth]
        return (1, n_in) if n_in >= n_out else (n_out, 1)

    def _product(
        self,
        weights: Array,
        strides: tuple[int, ...],
        source: Array,
        shape: tuple[int, int],
        target: Array,
        biases: Array | None,
        finish: Callable[[Value, Value], Value] = lambda at, value: value,
    ) -> None:
        """target = weights @ source + biases, in tiles of as many sums as the registers hold."""
        f, (n_in, n_out) = self.f, shape
        across = math.gcd(self.nodes // f.width, f.machine.registers // 8)
        down = math.ceil(n_out / math.ceil(n_out / ((f.machine.registers - across - 2) // across)))

        def tile(first: Index, rows: int) -> None:
            with f.loop(0, self.nodes, across * f.width) as node:
                starts = [f.splat(biases[first + j] if biases else 0) for j in range(rows)]
                sums = [[Variable(start) for _ in range(across)] for start in starts]
                with f.loop(0, n_in) as i:
                    inputs = [(source + i * self.nodes + node).vector(k * f.width) for k in range(across)]
                    for j, row in enumerate(sums):
                        weight = f.splat((weights + i * strides[0] + first * strides[1])[j * strides[1]])
                        for total, value in zip(row, inputs, strict=True):
                            total.value += weight * value
                for j, k in itertools.product(range(rows), range(across)):
                    at = node + first * self.nodes + (j * self.nodes + k * f.width)
                    target[at] = finish(at, sums[j][k].value)

        with f.loop(0, n_out - n_out % down, down) as first:
            tile(first, down)
        if n_out % down:
            tile(n_out - n_out % down, n_out % down)

    def _dots(self, left: tuple[Array, int], right: tuple[Array, int], target: Array) -> None:
        """target = left @ right.T, each given as an activation and its number of rows."""
        f, offsets = self.f, range(0, self.nodes, self.f.width)
        with f.loop(0, left[1]) as row:
            held = [(left[0] + row * self.nodes).vector(offset) for offset in offsets]

            def dot(other: Array) -> Value:
                first, *rest = (value * other.vector(offset) for value, offset in zip(held, offsets, strict=True))
                return sum(rest, first)

            def group(first: Index, count: int) -> None:
                others = right[0] + first * self.nodes
                target[row * right[1] + first] = f.sums([dot(others + k * self.nodes) for k in range(count)])

            whole = right[1] - right[1] % f.width
            with f.loop(0, whole, f.width) as first:
                group(first, f.width)
            if whole < right[1]:
                group(whole, right[1] - whole)
