"""Compress a hadronic dataset, from a matrix of 262,144 entries for each point to a few thousand numbers.

A hadronic cross section is a quadratic form f·K·f in the flattened PDF f. There are three steps:

1. Each point's K is written as a sum of squares Σ w (r·f)², without the terms that are small for smooth PDFs.
2. The vectors r of all the dataset's points are expanded in one small basis.
3. Squares of opposite sign are paired into products, by p² − q² = (p + q)(p − q). That is an `Observable`'s form.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.theory import grid
from multiclosure.theory.forward import Observable

CORRELATION_LENGTH = 4
"""The number of nodes over which a smooth PDF varies."""

ROUGHNESS = 1e-2
"""The size of a PDF's roughest component, as a share of its smoothest, for which the tolerance still holds."""


class _SmoothPdfs(NamedTuple):
    """A distribution of flattened PDFs f = S·a, for standard normal a, against which "small" is judged.

    It has the matrix S as `root`, S⁻¹ as `inverse_root`, and S·Sᵀ as `covariance`.
    """

    root: FloatArray
    inverse_root: FloatArray
    covariance: FloatArray


class _Squares(NamedTuple):
    """A quadratic form Σ w (r·f)², with the `vectors` r (terms, flavours × nodes) and rising `weights` w (terms,)."""

    vectors: FloatArray
    weights: FloatArray


def compress(
    name: str, index: IntArray, numerators: Iterable[FloatArray], denominators: Iterable[FloatArray], tolerance: float
) -> Observable:
    """Return the forward map whose points are f·numerator·f, each divided by any f·denominator·f.

    Args:
        name: The dataset's name.
        index: The row of each point (points,) in the uncut dataset.
        numerators: A matrix (flavours × nodes, flavours × nodes) for each point. Only one at a time is held in memory.
        denominators: Such a matrix for each point, or one for all points, or none.
        tolerance: The relative error that a prediction may have, roughly.
    """
    numerator_squares = [_as_squares(matrix, tolerance) for matrix in numerators]
    denominator_squares = [_as_squares(matrix, tolerance) for matrix in denominators]
    basis, to_basis = _shared_basis(numerator_squares + denominator_squares, tolerance)
    numerator = _as_products(numerator_squares, to_basis)
    denominator = _as_products(denominator_squares, to_basis) if denominator_squares else None
    return Observable(name, index, numerator, denominator, _rounded(basis))


@functools.cache
def _smooth_pdfs(n_columns: int) -> _SmoothPdfs:
    """Return PDFs whose flavours are independent, vary smoothly from node to node, and fall with x."""
    nodes = np.arange(grid.NODES)
    distance = np.subtract.outer(nodes, nodes) / CORRELATION_LENGTH
    variances, modes = np.linalg.eigh(np.exp(-(distance**2) / 2))
    fluctuations = modes * np.sqrt(np.maximum(variances, ROUGHNESS**2 * variances[-1]))
    envelope = grid.X**-0.1 * (1 - grid.X) ** 3
    root = np.kron(np.eye(n_columns // grid.NODES), envelope[:, None] * fluctuations)
    return _SmoothPdfs(root, np.linalg.inv(root), root @ root.T)


def _as_squares(matrix: FloatArray, tolerance: float) -> _Squares:
    """Write f·matrix·f as a sum of squares, and drop those whose weight is below `tolerance` times the largest.

    With the smooth PDFs' covariance L·Lᵀ, the weights are the eigenvalues of Lᵀ·matrix·L. Every r·f then has unit
    variance, so a weight is the typical size of its term.
    """
    symmetric = (matrix + matrix.T) / 2
    used = np.flatnonzero(symmetric.any(axis=0))
    lower = np.linalg.cholesky(_smooth_pdfs(len(matrix)).covariance[np.ix_(used, used)])
    weights, eigenvectors = np.linalg.eigh(lower.T @ symmetric[np.ix_(used, used)] @ lower)
    kept = np.abs(weights) > tolerance * np.abs(weights).max(initial=0)
    vectors = np.zeros((np.count_nonzero(kept), len(matrix)))
    vectors[:, used] = solve_triangular(lower.T, eigenvectors[:, kept]).T
    return _Squares(vectors, weights[kept])


def _shared_basis(points: Sequence[_Squares], tolerance: float) -> tuple[FloatArray, FloatArray]:
    """Find the few directions that span the vectors r of all points, each of which counts by its relative weight.

    Returns:
        The basis B (directions, flavours × nodes), and the matrix T (flavours × nodes, directions) that expands a
        vector in it, so that r·f is nearly (r·T)·(B·f).
    """
    smooth = _smooth_pdfs(points[0].vectors.shape[1])
    weighted_vectors = np.vstack(
        [point.vectors * point.weights[:, None] / np.abs(point.weights).max(initial=0) for point in points]
    )
    # The triangle of a QR decomposition has the same singular values and directions, and far fewer rows.
    triangle = np.linalg.qr(weighted_vectors @ smooth.root, mode="r")
    _, singular_values, directions = np.linalg.svd(triangle, full_matrices=False)
    directions = directions[singular_values > tolerance]
    is_used = weighted_vectors.any(axis=0)  # elsewhere the basis would hold only rounding errors
    basis = directions @ smooth.inverse_root * is_used
    return basis, smooth.root @ directions.T


def _as_products(points: Sequence[_Squares], to_basis: FloatArray) -> FloatArray:
    """Return FK tables (tables, points, directions) whose products in pairs add up to each point's sum of squares.

    The largest positive square p² is paired with the largest negative one −q², and so on. Where a point runs out of
    squares of one sign, p or q is zero.
    """
    most_positive = max(np.count_nonzero(point.weights > 0) for point in points)
    most_negative = max(np.count_nonzero(point.weights < 0) for point in points)
    n_pairs = max(int(most_positive), int(most_negative), 1)
    shape = len(points), to_basis.shape[1]
    p = np.zeros((n_pairs, *shape))
    q = np.zeros((n_pairs, *shape))
    for position, point in enumerate(points):
        roots = point.vectors @ to_basis * np.sqrt(np.abs(point.weights))[:, None]
        positive = roots[point.weights > 0][::-1]
        negative = roots[point.weights < 0]
        p[: len(positive), position] = positive
        q[: len(negative), position] = negative
    tables = np.empty((2 * n_pairs, *shape))
    tables[::2] = p + q
    tables[1::2] = p - q
    return _rounded(tables)


def _rounded(array: FloatArray) -> FloatArray:
    """Round to single precision, which is far below any tolerance and halves the size of the compressed files."""
    return array.astype(np.float32).astype(float)
