"""The shapes that a missing systematic is taken to have, where the card gives none."""

import itertools

import numpy as np

from multiclosure.arrays import FloatArray, orientation


def smooth(kinematics: FloatArray, t0: FloatArray) -> FloatArray:
    """Return smooth shapes (points, shapes) of a dataset's missing systematic, in the units of its values.

    They are t0 times polynomials: up to degree 2 in ln x and ln Q², or else up to degree 3 in a table's `x` or in the
    row number. The polynomials are orthogonal, and the shapes together have an rms of t0. So a factor τ on them is
    the relative size of the missing uncertainty.

    Args:
        kinematics: Each point's x, the other hadron's x, and Q² (points, 3), with NaN where they are unknown.
        t0: The dataset's predictions (points,).
    """
    x, _, q2 = kinematics.T
    n_points = len(t0)
    if not np.isfinite(x).all():
        monomials = _monomials([np.arange(n_points, dtype=float)], max_degree=3)
    elif not np.isfinite(q2).all():
        monomials = _monomials([x], max_degree=3)
    else:
        monomials = _monomials([np.log(x), np.log(q2)], max_degree=2)
    polynomials, singular_values, _ = np.linalg.svd(monomials, full_matrices=False)
    polynomials = polynomials[:, singular_values > 1e-8 * singular_values[0]]
    return t0[:, None] * (polynomials @ orientation(polynomials)) * np.sqrt(n_points / polynomials.shape[1])


def _monomials(coordinates: list[FloatArray], max_degree: int) -> FloatArray:
    """Return all products (points, monomials) of up to `max_degree` standardised coordinates, of those that vary."""
    ones = np.ones(len(coordinates[0]))
    varying = [coordinate for coordinate in coordinates if np.ptp(coordinate) > 0]
    standardised = [(coordinate - coordinate.mean()) / coordinate.std() for coordinate in varying]
    monomials = [
        np.prod([ones, *factors], axis=0)
        for degree in range(max_degree + 1)
        for factors in itertools.combinations_with_replacement(standardised, degree)
    ]
    return np.transpose(monomials)
