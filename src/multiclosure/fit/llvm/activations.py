"""The kernel's form of each of `network.ACTIVATIONS`."""

from collections.abc import Callable
from typing import NamedTuple

from multiclosure.fit.llvm.jit import Function, Value

# tanh a ≈ a·P(a²)/Q(a²): a minimax fit on |a| ≤ 9, with a relative error of 2e-8. Beyond 9, tanh rounds to 1.
TANH_LIMIT = 9
TANH_P = 1.341982495e-08, 2.066126468e-05, 0.003498996202, 0.1338398038, 1.0
TANH_Q = 7.804730595e-07, 0.000329103858, 0.02589020685, 0.4671730186, 1.0


class Activation(NamedTuple):
    forward: Callable[[Function, Value], Value]
    """The function itself."""
    slope: Callable[[Function, Value], Value]
    """Its derivative, in terms of its own value."""


def _polynomial(coefficients: tuple[float, ...], argument: Value) -> Value:
    """Apply Horner's rule. The coefficient of the highest power comes first."""
    result = argument * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        result = result * argument + coefficient
    return result


def _tanh(code: Function, a: Value) -> Value:
    a = code.where(a > TANH_LIMIT, TANH_LIMIT, a)
    a = code.where(a < -TANH_LIMIT, -TANH_LIMIT, a)
    square = a * a
    return a * _polynomial(TANH_P, square) / _polynomial(TANH_Q, square)


def _sigmoid(code: Function, a: Value) -> Value:
    return _tanh(code, a * 0.5) * 0.5 + 0.5


def _relu(code: Function, a: Value) -> Value:
    return code.where(a < 0, 0, a)


ACTIVATIONS = {
    "tanh": Activation(_tanh, lambda code, y: 1 - y * y),
    "sigmoid": Activation(_sigmoid, lambda code, y: y * (1 - y)),
    "relu": Activation(_relu, lambda code, y: code.where(y > 0, code.splat(1), 0)),
}
