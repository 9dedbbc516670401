"""Decompose a covariance matrix that a user gives into an uncorrelated uncertainty and correlated systematics."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.linalg

from multiclosure.arrays import FloatArray
from multiclosure.data.covariance import SINGULAR, square_root
from multiclosure.errors import StudyError

ROUNDING = 1e-3
"""By how much rounded numbers may break a matrix's symmetry, in units of the correlation."""


def checked_root(matrix: FloatArray, locate_row: Callable[[int], str], column_names: Sequence[str]) -> FloatArray:
    """Return the square root (points, rank) of a matrix, and refuse a matrix that is not a covariance.

    Args:
        matrix: The matrix (points, points). It must be symmetric and have no negative eigenvalue, up to rounding.
        locate_row: A function that says where a row is in the user's file, for an error message.
        column_names: The name of each column in that file.
    """
    tolerance = ROUNDING * np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
    is_asymmetric = np.abs(matrix - matrix.T) > tolerance
    if is_asymmetric.any():
        row, column = np.argwhere(is_asymmetric)[0].tolist()
        raise StudyError(
            f"{locate_row(row)}: '{column_names[column]}' differs from its mirror image, and a covariance is symmetric."
        )
    root = square_root((matrix + matrix.T) / 2)
    # The root leaves out negative eigenvalues, so it gives the matrix back only if there are none.
    is_missed = np.abs(root @ root.T - matrix) > 10 * tolerance
    if is_missed.any():
        row = int(np.argwhere(is_missed)[0, 0])
        raise StudyError(f"{locate_row(row)}: the matrix is no covariance, since it has a negative eigenvalue.")
    return root


def split(covariance: FloatArray, sigma: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return an uncorrelated uncertainty (points,) and systematics (points, rank) that add up to a covariance.

    Args:
        covariance: The covariance (points, points).
        sigma: The uncorrelated uncertainty (points,) to aim for. It is scaled down if the covariance has no room for
            all of it.
    """
    share = _uncorrelated_share(covariance, sigma)
    uncorrelated = np.sqrt(share) * sigma
    rest = covariance - np.diag(share * sigma**2)
    has_rest = rest.diagonal() > SINGULAR * covariance.diagonal()  # anything less is the rounding of the difference
    if not has_rest.any():
        return uncorrelated, np.zeros((len(sigma), 0))
    return uncorrelated, square_root(rest * np.outer(has_rest, has_rest))


def _uncorrelated_share(covariance: FloatArray, sigma: FloatArray) -> float:
    """Return the largest m ≤ 1 for which C − m·diag(σ²) is still a covariance.

    That holds as long as 1/m is at least the largest eigenvalue of diag(σ)·C⁻¹·diag(σ).
    """
    if not sigma.any():
        return 0.0
    try:
        whitened = scipy.linalg.solve_triangular(np.linalg.cholesky(covariance), np.diag(sigma), lower=True)
        largest_eigenvalue = np.linalg.eigvalsh(whitened.T @ whitened)[-1]
    except np.linalg.LinAlgError:  # a singular matrix has no room for an uncorrelated part
        return 0.0
    return min(1.0, 1 / largest_eigenvalue)
