"""The network's small dense matrix products. Its layers are (units, nodes), and vectors run along the nodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from multiclosure.fit.llvm.jit import Array, Function, Index, Value, Variable, add_up

SPARE_REGISTERS = 2


@dataclass(frozen=True)
class Weights:
    """A matrix whose entry (row, column) is at row × `row_stride` + column × `column_stride` in `array`."""

    array: Array
    n_rows: int
    n_columns: int
    row_stride: int
    column_stride: int

    def transposed(self) -> Weights:
        return Weights(self.array, self.n_columns, self.n_rows, self.column_stride, self.row_stride)


def multiply(
    code: Function,
    weights: Weights,
    source: Array,
    n_nodes: int,
    store: Callable[[Value, Value], None],
    biases: Array | None = None,
) -> None:
    """Emit weights @ source + biases, and call `store` with the position and the value of each vector of the result.

    For `weights` (rows, columns), `source` is (columns, nodes), `biases` is (rows,), and the result is (rows, nodes).
    It works in tiles of as many running sums as the registers hold.
    """
    registers = code.machine.registers
    # A tile is some rows by `n_vectors` vectors of nodes. Each of its sums takes a register, as does each input vector.
    n_vectors = math.gcd(n_nodes // code.width, registers // 8)
    most_rows = (registers - n_vectors - SPARE_REGISTERS) // n_vectors
    n_tiles = math.ceil(weights.n_rows / most_rows)
    offsets = [k * code.width for k in range(n_vectors)]

    for first_row, n_rows in code.tiles(weights.n_rows, math.ceil(weights.n_rows / n_tiles)):
        with code.loop(0, n_nodes, n_vectors * code.width) as node:
            starts = [code.splat(0 if biases is None else biases[first_row + row]) for row in range(n_rows)]
            sums = [[Variable(start) for _ in offsets] for start in starts]
            with code.loop(0, weights.n_columns) as column:
                inputs = [(source + column * n_nodes + node).vector(offset) for offset in offsets]
                of_column = weights.array + column * weights.column_stride + first_row * weights.row_stride
                for row in range(n_rows):
                    weight = code.splat(of_column[row * weights.row_stride])
                    for total, value in zip(sums[row], inputs, strict=True):
                        total.value += weight * value
            corner = node + first_row * n_nodes
            for row in range(n_rows):
                for total, offset in zip(sums[row], offsets, strict=True):
                    store(corner + (row * n_nodes + offset), total.value)


def dot_rows(code: Function, left: Array, n_left: int, right: Array, n_right: int, n_nodes: int, target: Array) -> None:
    """Emit target (n_left, n_right) = left @ right.T, for left (n_left, nodes) and right (n_right, nodes)."""
    offsets = range(0, n_nodes, code.width)
    with code.loop(0, n_left) as row:
        held = [(left + row * n_nodes).vector(offset) for offset in offsets]

        def products(first: Index, k: int) -> Value:
            other = right + first * n_nodes + k * n_nodes
            return add_up([value * other.vector(offset) for value, offset in zip(held, offsets, strict=True)])

        for first, lanes in code.tiles(n_right, code.width):
            target.store(row * n_right + first, code.sums([products(first, k) for k in range(lanes)]), lanes)
