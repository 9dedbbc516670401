"""The first stage of the kernel: from the weights to the network's outputs (flavours, nodes)."""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.llvm import dense
from multiclosure.fit.llvm.activations import ACTIVATIONS
from multiclosure.fit.llvm.jit import Function, Value, add_up
from multiclosure.fit.llvm.memory import Buffer, Link, Memory, padded


class WeightLayout:
    """Where the kernel keeps the weights: in one buffer, in which each tensor is padded to whole vectors.

    A matrix is stored with its longer axis last, because its gradient is written in vectors along that axis.
    """

    def __init__(self, layers: Sequence[int], width: int) -> None:
        self.tensors: list[slice] = []
        """The part of the buffer that each of `network.shapes` takes, with its padding."""
        self.size = 0
        positions = []
        for n_rows, n_columns in network.shapes(layers):
            stored = self.size + np.arange(n_rows * n_columns)
            if is_transposed(n_rows, n_columns):
                stored = stored.reshape(n_columns, n_rows).T.ravel()
            positions.append(stored)
            self.tensors.append(slice(self.size, self.size + padded(n_rows * n_columns, width)))
            self.size = self.tensors[-1].stop
        self.positions = np.concatenate(positions)
        """The position in the buffer of each of the usual flat parameters."""


def is_transposed(n_rows: int, n_columns: int) -> bool:
    """Say whether a matrix of this shape is stored column by column."""
    return n_rows > n_columns


class Subtraction:
    """The `differences` NN(x) − NN(1) at `n_nodes` nodes, from a `last` layer whose rows end in a vector of NN(1)."""

    def __init__(self, memory: Memory, last: Link, n_nodes: int) -> None:
        self.last = last
        self.n_nodes = n_nodes
        self.differences = memory.link(len(last.values), n_nodes)

    def forward(self, code: Function) -> None:
        """Emit the code that sets `differences.values`."""
        for row, differences in zip(self.last.values, self.differences.values, strict=True):
            at_one = code.array(row).vector(self.n_nodes)
            for at in range(0, self.n_nodes, code.width):
                code.array(differences)[at] = code.array(row).vector(at) - at_one

    def backward(self, code: Function) -> None:
        """Emit the code that sets `last.gradient`. Each lane of NN(1) gets that of the nodes that it was taken from."""
        for d_row, d_differences in zip(self.last.gradient, self.differences.gradient, strict=True):
            by_position = {at: code.array(d_differences).vector(at) for at in range(0, self.n_nodes, code.width)}
            for at, gradient in by_position.items():
                code.array(d_row)[at] = gradient
            code.array(d_row)[self.n_nodes] = -add_up(list(by_position.values()))


class Network:
    """The layers of the network at the nodes `x`, given its `weights` in this `layout`.

    With feature scaling, each row of a layer ends in one more vector, whose lanes all have x = 1.
    """

    def __init__(
        self,
        memory: Memory,
        architecture: network.Architecture,
        x: FloatArray,
        layout: WeightLayout,
        weights: Link,
        width: int,
    ) -> None:
        inputs = architecture.inputs(x, n_ones=width)
        self.units = architecture.layers
        self.activation = ACTIVATIONS[architecture.activation]
        self.n_nodes = inputs.shape[1]
        self.weights = weights
        self.matrices = layout.tensors[::2]
        self.biases = layout.tensors[1::2]
        self.ones = memory.copy(np.ones(self.n_nodes))
        # A hidden layer's values are those after its activation, and its gradient is that by the values before it.
        self.layers = [memory.link(n_units, self.n_nodes) for n_units in self.units]
        self.layers[0].values[:] = inputs
        self.subtraction = Subtraction(memory, self.layers[-1], len(x)) if architecture.scaling else None
        self.outputs = self.subtraction.differences if self.subtraction else self.layers[-1]

    def forward(self, code: Function) -> None:
        """Emit the code that sets `outputs.values`."""
        for depth, layer in enumerate(self.layers[1:]):
            inputs = code.array(self.layers[depth].values)
            values = code.array(layer.values)
            biases = code.array(self.weights.values[self.biases[depth]])
            dense.multiply(code, self._matrix(code, depth), inputs, self.n_nodes, values.__setitem__, biases)
            if layer is not self.layers[-1]:
                with code.loop(0, layer.values.size, code.width) as at:
                    values[at] = self.activation.forward(code, values.vector(at))
        if self.subtraction:
            self.subtraction.forward(code)

    def backward(self, code: Function) -> None:
        """Emit the code that sets `weights.gradient` from `outputs.gradient`."""
        if self.subtraction:
            self.subtraction.backward(code)
        for depth in reversed(range(len(self.matrices))):
            inputs = self.layers[depth].values
            d_outputs = self.layers[depth + 1].gradient
            d_matrix = self.weights.gradient[self.matrices[depth]]
            if is_transposed(len(d_outputs), len(inputs)):
                self._dot_rows(code, inputs, d_outputs, d_matrix)
            else:
                self._dot_rows(code, d_outputs, inputs, d_matrix)
            # The gradient by a bias is the sum over the nodes, which is a product with a row of ones.
            self._dot_rows(code, self.ones[None], d_outputs, self.weights.gradient[self.biases[depth]])
            if depth > 0:
                self._back_to_hidden_layer(code, depth)

    def _back_to_hidden_layer(self, code: Function, depth: int) -> None:
        values = code.array(self.layers[depth].values)
        gradient = code.array(self.layers[depth].gradient)

        def store(at: Value, d_values: Value) -> None:
            gradient[at] = d_values * self.activation.slope(code, values.vector(at))

        d_outputs = code.array(self.layers[depth + 1].gradient)
        dense.multiply(code, self._matrix(code, depth).transposed(), d_outputs, self.n_nodes, store)

    def _matrix(self, code: Function, depth: int) -> dense.Weights:
        n_inputs, n_outputs = self.units[depth : depth + 2]
        array = code.array(self.weights.values[self.matrices[depth]])
        if is_transposed(n_outputs, n_inputs):
            return dense.Weights(array, n_outputs, n_inputs, row_stride=1, column_stride=n_outputs)
        return dense.Weights(array, n_outputs, n_inputs, row_stride=n_inputs, column_stride=1)

    def _dot_rows(self, code: Function, left: Buffer, right: Buffer, target: Buffer) -> None:
        dense.dot_rows(
            code, code.array(left), len(left), code.array(right), len(right), self.n_nodes, code.array(target)
        )
