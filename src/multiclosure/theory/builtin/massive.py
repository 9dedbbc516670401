"""The coefficient functions with which a photon makes a pair of heavy quarks, from adani, as matrices on the x grid.

They are the coefficients of the powers of α_s/2π, for a quark of unit charge, with both scales at Q.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from multiclosure.arrays import FloatArray
from multiclosure.storage import cache
from multiclosure.theory import grid
from multiclosure.theory.evolution.operator import Scales

ORDERS = 3
"""They are known exactly up to α_s², and there is none of the order α_s⁰."""

_CHANNELS = ((1, "g"), (2, "g"), (2, "q"))
"""The power of α_s and the parton of each coefficient function. `q` is the sum of all quarks and antiquarks."""

_MASSLESS = 1e-4
"""Below this m²/Q², the exact functions are nearer to their limit than their own numerical error."""

_LOGITS = np.linspace(-21, 14, 281)
"""The values of ln(r/(1 − r)) between which a coefficient function is interpolated. r is z over its largest value."""


@dataclass(frozen=True)
class PairProduction:
    """Each field is (orders, 2, scales, 2, nodes, nodes): F2 and FL, from x·f of the gluon and of all quarks.

    Attributes:
        exact: The coefficient functions with the whole dependence on the mass.
        asymptotic: Their limit for Q² ≫ m², which the massless calculation and the evolution already contain.
    """

    exact: FloatArray
    asymptotic: FloatArray


@functools.cache
def load(mass: float) -> PairProduction:
    """Read the matrices of a quark with this mass in GeV from the shared cache, or compute them."""
    build = functools.partial(_compute, mass)
    return PairProduction(**cache.fetch_arrays("theory/massive", [version("adani"), mass], build))


def _compute(mass: float) -> dict[str, FloatArray]:
    import adani

    exact, asymptotic = [], []
    for ratio in (mass / Scales().q) ** 2:
        asymptotic.append(_matrices(adani.HighScaleCoefficientFunction, ratio, largest_z=1))
        if ratio < _MASSLESS:
            exact.append(asymptotic[-1])
        else:
            exact.append(_matrices(adani.ExactCoefficientFunction, ratio, largest_z=1 / (1 + 4 * ratio)))
    return {"exact": np.stack(exact, axis=2), "asymptotic": np.stack(asymptotic, axis=2)}


def _matrices(family: Any, ratio: float, largest_z: float) -> FloatArray:
    """Return one of adani's families of functions as matrices (orders, 2, 2, nodes, nodes), at this m²/Q²."""
    convolve = _convolution(largest_z)
    matrices = np.zeros((ORDERS, 2, 2, grid.NODES, grid.NODES))
    for order, parton in _CHANNELS:
        for position, structure_function in enumerate("2L"):
            function = family(order, structure_function, parton)
            # The arguments are m²/Q², m²/μ², and the number of light quarks, which matters only from α_s³.
            values = np.array([function.fx(z, ratio, ratio, 3) for z in largest_z * expit(_LOGITS)])
            matrices[order, position, "gq".index(parton)] = convolve(values) / 2**order  # adani expands in α_s/4π
    return matrices


def _convolution(largest_z: float) -> Callable[[FloatArray], FloatArray]:
    """Return what turns a function C(z) at the `_LOGITS` into the matrix (nodes, nodes) of ∫ dz C(z) h(x/z)."""
    z, dz = grid.integration_points(grid.X, np.full(grid.NODES, largest_z))
    at_partons_x = grid.interpolation(grid.X[:, None] / z)
    logits = np.clip(logit(np.minimum(z / largest_z, 1)), _LOGITS[0], _LOGITS[-1])

    def convolve(values: FloatArray) -> FloatArray:
        z_times_values = CubicSpline(_LOGITS, largest_z * expit(_LOGITS) * values)  # C(z) grows as 1/z
        return grid.integrate(dz / z * z_times_values(logits), at_partons_x)

    return convolve
