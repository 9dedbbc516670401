"""The x grid on which a PDF is given, and interpolation and integration on it.

A PDF is an array (flavours, nodes) of x·f at Q0, in the evolution basis. It vanishes at x = 1, which is not a node.
"""

import numpy as np

from multiclosure.arrays import FloatArray, IntArray

Q0 = 1.65
"""The scale at which PDFs are fitted, in GeV."""

FLAVOURS = ("Σ", "g", "V", "V3", "V8", "T3", "T8", "T15")
"""The fitted combinations of partons, in the evolution basis."""

PARTONS = (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)
"""PDG codes. The parton at position 5 + k is the quark k, the antiquark −k, or for k = 0 the gluon."""

X_MIN = 1e-9
NODES = 64
STENCIL = 6
"""The number of neighbouring nodes from which a value is interpolated."""


def _coordinate(x: FloatArray) -> FloatArray:
    """Return the variable t in which nodes are evenly spaced: 1.4 nodes per e-fold at x = 1e-9, and 19 at x = 1."""
    return 1.2 * np.log(x) + 4 * (x**0.15 - 1) / 0.15 + 14 * (x - 1)


def _density(x: FloatArray) -> FloatArray:
    """Return dt/d ln x."""
    return 1.2 + 4 * x**0.15 + 14 * x


_T_MIN = float(_coordinate(np.array(X_MIN)))
_T_STEP = -_T_MIN / NODES


def nodes(count: int) -> FloatArray:
    """Return `count` values of x that are evenly spaced in t, from X_MIN up to 1, which is not among them."""
    t = _T_MIN - _T_MIN / count * np.arange(count)
    x = np.ones(count)
    for _ in range(30):  # t is convex in ln x, so Newton's method converges from x = 1
        x = x * np.exp((t - _coordinate(x)) / _density(x))
    x[0] = X_MIN
    return x


X = nodes(NODES)
"""The nodes (nodes,) on which a PDF is given."""

QUADRATURE = _T_STEP / _density(X) * np.where(np.arange(NODES) == 0, 0.5, 1)
"""The weights (nodes,) of the trapezoid rule in t, for ∫ h(x) d ln x from X_MIN to 1."""


def interpolation(x: FloatArray) -> FloatArray:
    """Return the weights (..., nodes) that give a function at x (...) from its values on the nodes.

    They are the Lagrange polynomials in t through the six nearest nodes. From x = 1 on, they are zero.
    """
    nearest_nodes, polynomials = _stencil(x)
    weights = np.zeros((*np.shape(x), NODES + 1))
    np.put_along_axis(weights, nearest_nodes, polynomials, axis=-1)
    return weights[..., :NODES]


def sparse_interpolation(x: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the nodes (used,) that `interpolation` uses at x (points,), and their weights (used, points).

    For many points that lie close together, this is much faster than the weights of all nodes.
    """
    nearest_nodes, polynomials = _stencil(x)
    first = nearest_nodes.min(initial=NODES)
    last = nearest_nodes.max(initial=first)
    spanned = np.arange(first, last + 1)
    weights = np.zeros((len(spanned), len(x)))
    weights[nearest_nodes - first, np.arange(len(x))[:, None]] = polynomials
    is_used = weights.any(axis=1) & (spanned < NODES)
    return spanned[is_used], weights[is_used]


def _stencil(x: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the nodes (..., STENCIL) nearest to x (...) and their weights. The node number NODES stands for x = 1."""
    position = (_coordinate(np.minimum(x, 1)) - _T_MIN) / _T_STEP
    first = np.clip(np.floor(position).astype(int) - STENCIL // 2 + 1, 0, NODES + 1 - STENCIL)
    return first[..., None] + np.arange(STENCIL), lagrange(position - first, np.arange(STENCIL, dtype=float))


def lagrange(at: FloatArray, nodes: FloatArray) -> FloatArray:
    """Return the Lagrange polynomials (..., nodes) through these `nodes` (nodes,), evaluated `at` the points (...)."""
    distances = [at - node for node in nodes]
    polynomials = []
    for k, node in enumerate(nodes):
        polynomial = np.ones(np.shape(at))
        for j, other_node in enumerate(nodes):
            if j != k:
                polynomial *= distances[j] / (node - other_node)
        polynomials.append(polynomial)
    return np.stack(polynomials, axis=-1)


_GAUSS_ROOTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(96)


def integration_points(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the points u and weights du (points, 96) of a Gauss rule from `low` to `high` (points,).

    The rule is in ln u, and is crowded at both ends, where the integrands are steep. If `high` is below `low`, the
    weights are zero.
    """
    angle = np.pi * (_GAUSS_ROOTS + 1) / 2
    span = np.log(np.maximum(high / low, 1))[:, None]
    u = low[:, None] * np.exp(span * (1 - np.cos(angle)) / 2)
    du = u * span * np.pi / 4 * np.sin(angle) * _GAUSS_WEIGHTS
    return u, du


def integrate(weights: FloatArray, interpolated: FloatArray) -> FloatArray:
    """Turn weights (points, k) at k values of x into weights (points, nodes), by interpolation (points, k, nodes)."""
    return np.einsum("pk,pkn->pn", weights, interpolated)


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
"""The matrix (flavours, partons) from partons to flavours. At Q0 there is no bottom, and charm equals anticharm."""

TO_PARTONS = np.linalg.pinv(FROM_PARTONS).round(15)
"""The matrix (partons, flavours) from flavours to partons."""
