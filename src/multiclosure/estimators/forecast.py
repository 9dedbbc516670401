"""The estimators' expectations when predictions are linear in Gaussian variables: Sect. 4.4 of arXiv:2111.05787."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from multiclosure.arrays import FloatArray
from multiclosure.estimators.bias import components_kept, r_b, r_bv


@dataclass(frozen=True)
class LinearErrors:
    """Predictions that are linear in Gaussian variables.

    Attributes:
        basis: (points, variables). Replicas scatter by this matrix times standard normals.
        offset: (points,). The amount by which the central prediction misses the truth, on average over universes.
        errors: (variables, variables). In one universe it also misses by `basis` times normals of this covariance.
    """

    basis: FloatArray
    offset: FloatArray
    errors: FloatArray


def forecast(
    model: LinearErrors, white: LinearErrors, explained_variance: float, *, standardise: bool
) -> dict[str, float]:
    """What `R_b`, `xi_1sigma`, `R_bv`, `bias` and `variance` would be with unlimited fits.

    Args:
        model: The predictions, in the data's units.
        white: The same predictions, in the units in which the data's covariance is the identity.
        explained_variance: The share of the trace that the kept principal components hold.
        standardise: Whether those are the components of the correlation matrix.
    """
    means, widths = _distribution_of_deltas(model, explained_variance, standardise)
    chances_within_one = ndtr((1 - means) / widths) - ndtr((-1 - means) / widths)
    n_points = len(model.basis)
    gram = white.basis.T @ white.basis
    bias = (np.sum(gram * model.errors) + white.offset @ white.offset) / n_points
    variance = np.trace(gram) / n_points
    return {
        "R_b": r_b(widths**2 + means**2),
        "xi_1sigma": np.mean(chances_within_one),
        "R_bv": r_bv(bias, variance),
        "bias": bias,
        "variance": variance,
    }


def _distribution_of_deltas(
    model: LinearErrors, explained_variance: float, standardise: bool
) -> tuple[FloatArray, FloatArray]:
    """The mean and the standard deviation (components,) of δ over universes, along each kept principal component."""
    sigma = np.linalg.norm(model.basis, axis=1) if standardise else np.ones(len(model.basis))
    sigma[sigma == 0] = np.inf  # a point that no replica moves does not count
    basis = model.basis / sigma[:, None]
    rising_variances, all_vectors = np.linalg.eigh(basis.T @ basis)
    kept = components_kept(rising_variances[::-1], explained_variance)
    variances = rising_variances[::-1][:kept]
    vectors = all_vectors[:, ::-1][:, :kept]
    means = (model.offset / sigma) @ basis @ vectors / variances
    widths = np.sqrt((vectors * (model.errors @ vectors)).sum(axis=0))
    return means, widths
