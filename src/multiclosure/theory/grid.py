"""The x grid on which a PDF is given, and interpolation and integration on it.

A PDF is an array (flavours, nodes) of x·f at Q0, in the evolution basis. It vanishes at x = 1, which is not a node.
"""

import numpy as np

from multiclosure.arrays import FloatArray

Q0 = 1.65
FLAVOURS = ("Σ", "g", "V", "V3", "V8", "T3", "T8", "T15")
PARTONS = (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)
"""PDG codes. The parton at position 5 + k is the quark k, the antiquark −k, or for k = 0 the gluon."""

X_MIN = 1e-9
NODES = 64
STENCIL = 6


def _coordinate(x: FloatArray) -> FloatArray:
    """The variable t in which nodes are evenly spaced: 1.4 nodes per e-fold at x = 1e-9, and 19 at x = 1."""
    return 1.2 * np.log(x) + 4 * (x**0.15 - 1) / 0.15 + 14 * (x - 1)


def _density(x: FloatArray) -> FloatArray:
    """dt/d ln x."""
    return 1.2 + 4 * x**0.15 + 14 * x


_START = float(_coordinate(np.array(X_MIN)))
_STEP = -_START / NODES


def nodes(count: int) -> FloatArray:
    """Nodes that are even in t, from X_MIN up to, and without, 1."""
    x, target = np.ones(count), _START - _START / count * np.arange(count)
    for _ in range(30):  # t is convex in ln x, so Newton's method converges from x = 1
        x = x * np.exp((target - _coordinate(x)) / _density(x))
    x[0] = X_MIN
    return x


X = nodes(NODES)

QUADRATURE = _STEP / _density(X) * np.where(np.arange(NODES) == 0, 0.5, 1)
"""Weights of the trapezoid rule in t, for ∫ h(x) d ln x from X_MIN to 1."""


def interpolation(x: FloatArray) -> FloatArray:
    """Weights (..., nodes) that give a function at x (...) from its values on the nodes, and zero from x = 1 on.

    They are the Lagrange polynomials in t through the six nearest nodes.
    """
    position = (_coordinate(np.minimum(x, 1)) - _START) / _STEP
    first = np.clip(np.floor(position).astype(int) - STENCIL // 2 + 1, 0, NODES + 1 - STENCIL)
    weights = np.zeros((*np.shape(x), NODES + 1))
    local = lagrange(position - first, np.arange(STENCIL, dtype=float))
    np.put_along_axis(weights, first[..., None] + np.arange(STENCIL), local, axis=-1)
    return weights[..., :NODES]


def lagrange(at: FloatArray, nodes: FloatArray) -> FloatArray:
    """The Lagrange polynomials (..., nodes) through `nodes`, evaluated at `at` (...)."""
    others = (np.delete(nodes, k) for k in range(len(nodes)))
    factors = ((at[..., None] - rest) / (node - rest) for node, rest in zip(nodes, others, strict=True))
    return np.stack([factor.prod(axis=-1) for factor in factors], axis=-1)


FROM_PARTONS = np.array(
    [
        # b̄   c̄   s̄   ū   d̄  g   d  u   s   c  b
        [0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0],
        [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0],
        [0, 0, -1, -1, -1, 0, 1, 1, 1, 0, 0],
        [0, 0, 0, -1, 1, 0, -1, 1, 0, 0, 0],
        [0, 0, 2, -1, -1, 0, 1, 1, -2, 0, 0],
        [0, 0, 0, 1, -1, 0, -1, 1, 0, 0, 0],
        [0, 0, -2, 1, 1, 0, 1, 1, -2, 0, 0],
        [0, -3, 1, 1, 1, 0, 1, 1, 1, -3, 0],
    ],
    dtype=float,
)
"""(flavours, partons). At Q0 there is no bottom, and charm equals anticharm."""

TO_PARTONS = np.linalg.pinv(FROM_PARTONS).round(15)
"""(partons, flavours)."""
