"""The default shapes of a missing systematic."""

import itertools

import numpy as np

from multiclosure.arrays import FloatArray, orientation


def smooth(kinematics: FloatArray, t0: FloatArray) -> FloatArray:
    """(points, shapes): t0 times polynomials up to degree 2 in ln x and ln Q², or up to 3 in a table's `x` or row.

    They are orthogonal, and together have an rms of t0. So τ is the missing uncertainty's relative size.
    """
    x, _, q2 = kinematics.T
    if np.isfinite(q2).all() and np.isfinite(x).all():
        coordinates, degree = [np.log(x), np.log(q2)], 2
    else:
        coordinates, degree = [x if np.isfinite(x).all() else np.arange(len(t0), dtype=float)], 3
    scaled = [(each - each.mean()) / each.std() for each in coordinates if np.ptp(each) > 0]
    products = (each for n in range(degree + 1) for each in itertools.combinations_with_replacement(scaled, n))
    vectors, singular, _ = np.linalg.svd(
        np.transpose([np.prod([np.ones(len(t0)), *each], axis=0) for each in products]), full_matrices=False
    )
    vectors = vectors[:, singular > 1e-8 * singular[0]]
    return t0[:, None] * (vectors @ orientation(vectors)) * np.sqrt(len(t0) / vectors.shape[1])
