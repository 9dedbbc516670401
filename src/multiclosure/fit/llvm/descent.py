"""The end of an epoch in the kernel: clipping, and then the optimiser's step."""

from multiclosure.fit import schedule
from multiclosure.fit.llvm.jit import Function, Index, Value, Variable
from multiclosure.fit.llvm.memory import Link, Memory
from multiclosure.fit.llvm.network import WeightLayout
from multiclosure.fit.settings import Optimiser

OVERFLOW_GUARD = 2.0**-36
"""An untrained ratio can have a gradient whose square overflows single precision, unless it is first scaled by this."""


class Descent:
    """The `weights` of a replica, with the optimiser that moves them."""

    def __init__(self, memory: Memory, layout: WeightLayout, optimiser: Optimiser, epochs: int) -> None:
        self.tensors = layout.tensors
        self.optimiser = optimiser
        self.state = memory.zeros(3, layout.size)
        """All that a step changes: the weights, the gradient's running mean, and its running mean square."""
        self.weights = Link(self.state[0], memory.zeros(layout.size))
        self.coefficients = memory.copy(schedule.coefficients(optimiser, epochs))

    def update(self, code: Function, epoch: Index) -> None:
        """Emit the step after this epoch, down `weights.gradient`. `schedule.coefficients` gives its formula."""
        beta1 = self.optimiser.beta1
        beta2 = self.optimiser.beta2
        weights, means, mean_squares = map(code.array, self.state)
        scales = [self._clipping(code, tensor) for tensor in self.tensors]
        coefficients = code.array(self.coefficients) + epoch * self.coefficients.shape[1]
        of_mean, of_gradient, of_root = (coefficients[k] for k in range(3))
        for tensor, scale in zip(self.tensors, scales, strict=True):
            with code.loop(tensor.start, tensor.stop, code.width) as at:
                gradient = code.array(self.weights.gradient).vector(at) * scale
                mean = means.vector(at) * beta1 + gradient * (1 - beta1)
                means[at] = mean
                mean_square = mean_squares.vector(at) * beta2 + gradient * gradient * (1 - beta2)
                mean_squares[at] = mean_square
                weight = weights.vector(at)
                direction = of_mean * mean + of_gradient * gradient
                weights[at] = weight - direction / (of_root * code.call("sqrt", mean_square) + self.optimiser.epsilon)

    def _clipping(self, code: Function, tensor: slice) -> Value:
        """Emit the factor that brings this tensor's gradient down to the clipping norm."""
        squares = Variable(code.splat(0))
        with code.loop(tensor.start, tensor.stop, code.width) as at:
            shrunk = code.array(self.weights.gradient).vector(at) * OVERFLOW_GUARD
            squares.value += shrunk * shrunk
        norm = code.call("sqrt", code.total(squares.value))
        limit = self.optimiser.clip_norm * OVERFLOW_GUARD
        return code.where(norm < limit, 1, limit / norm)
