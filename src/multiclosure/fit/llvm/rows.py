"""An FK table whose rows are used one at a time. A point at x needs no node below that, so those are not stored."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit.llvm.jit import Array, Function, Index, Value, Variable, add_up
from multiclosure.fit.llvm.memory import Buffer, Memory
from multiclosure.fit.loss import support


class Rows:
    """The rows of an `fk_table` (rows, flavours × nodes).

    Each is stored from its first vector of nodes that has an entry, in the order in which it is read: that vector of
    every flavour, then the next one of every flavour, and so on.
    """

    def __init__(self, memory: Memory, fk_table: FloatArray, n_nodes: int, width: int) -> None:
        self.n_nodes = n_nodes
        self.n_flavours = fk_table.shape[1] // n_nodes
        shape = len(fk_table), self.n_flavours, n_nodes // width, width
        by_vector = fk_table.reshape(shape).swapaxes(1, 2)
        first_vectors = support(fk_table).reshape(shape).any(axis=(1, 3)).argmax(axis=1)
        stored = [row[first:].ravel() for row, first in zip(by_vector, first_vectors, strict=True)]
        self.entries = memory.copy(np.concatenate([np.empty(0), *stored]))
        self.first_nodes = memory.copy(first_vectors * width, np.int32)
        # Where each row would begin if its leading zeros were stored, so that it can be indexed by node.
        ends = np.cumsum([len(row) for row in stored])
        self.origins = memory.copy(ends - fk_table.shape[1], np.int32)

    def dot(self, code: Function, row: Index, source: Buffer, *, absolute: bool = False) -> Value:
        """Emit the product of a row, or of its `absolute` values, and a `source` (flavours × nodes,)."""
        sums = [Variable(code.splat(0)) for _ in range(4)]  # Independent sums hide the latency of a multiply-add.
        with code.loop(code.array(self.first_nodes)[row], self.n_nodes, code.width) as node:
            entries = self._at(code, row, node)
            for flavour in range(self.n_flavours):
                entry = entries.vector(flavour * code.width)
                values = (code.array(source) + node).vector(flavour * self.n_nodes)
                sums[flavour % len(sums)].value += (code.call("fabs", entry) if absolute else entry) * values
        first, second, third, fourth = (total.value for total in sums)
        return code.total(add_up([first + second, third + fourth]))

    def add(self, code: Function, row: Index, factor: Value, target: Buffer) -> None:
        """Emit target (flavours × nodes,) += factor × row."""
        with code.loop(code.array(self.first_nodes)[row], self.n_nodes, code.width) as node:
            entries = self._at(code, row, node)
            for flavour in range(self.n_flavours):
                total = code.array(target) + node + flavour * self.n_nodes
                total[0] = total.vector(0) + entries.vector(flavour * code.width) * factor

    def _at(self, code: Function, row: Index, node: Value) -> Array:
        return code.array(self.entries) + (code.array(self.origins)[row] + node * self.n_flavours)
