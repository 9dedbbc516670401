"""Structure functions as FK tables: massless NNLO, with corrections for the masses of the target and of heavy quarks.

Every result is linear in the PDF at Q0, and ends in the axes (points, flavours × nodes). The arguments `x` and `q2`
(points,) are each point's Bjorken x and its Q² in GeV². Masses are in GeV.
"""

from typing import NamedTuple, Self

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import bases, grid
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.operators import Operators, scale_weights
from multiclosure.theory.builtin.partons import GLUON, select

_GAUSS_ROOTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(96)


class Rescaling(NamedTuple):
    """What quark masses do at leading order: x becomes `shift` × x, and F2, 2xF1 and xF3 get a factor each.

    Every field has the shape (points,).
    """

    shift: FloatArray
    f2: FloatArray
    f1: FloatArray
    f3: FloatArray

    @classmethod
    def massless(cls, q2: FloatArray) -> Self:
        """Return the rescaling that changes nothing."""
        ones = np.ones_like(q2)
        return cls(ones, ones, ones, ones)

    @classmethod
    def production(cls, mass: float, q2: FloatArray) -> Self:
        """Return the slow rescaling of a massless quark that absorbs a W and becomes a quark of this mass."""
        shift = 1 + mass**2 / q2
        return cls(shift, np.ones_like(q2), 1 / shift, 1 / shift)

    @classmethod
    def scattering(cls, mass: float, q2: FloatArray) -> Self:
        """Return the rescaling of a quark of this mass in the proton that absorbs a photon."""
        root = np.sqrt(1 + 4 * mass**2 / q2)
        shift = (1 + root) / 2
        return cls(shift, root / shift, 1 / (root * shift), 1 / shift)


class StructureFunctions:
    """The building blocks of every DIS cross section and of the constraints, for one set of `Operators`."""

    def __init__(self, operators: Operators) -> None:
        self.basis = bases.of_size(operators.evolution.shape[-1])
        self._alpha_s = operators.alpha_s
        self._evolution = operators.evolution
        self._massless = _massless_by_quark(operators)

    def pdf(self, partons: FloatArray, x: FloatArray, q2: FloatArray) -> FloatArray:
        """Return the FK table of x·f(x, Q²), summed over partons with the weights `partons` (partons,)."""
        return _contract(self._evolution, q2, partons, grid.interpolation(x))

    def light(
        self,
        even: FloatArray,
        odd: FloatArray,
        x: FloatArray,
        q2: FloatArray,
        *,
        target_mass: float = sm.NUCLEON_MASS,
        rescaling: Rescaling | None = None,
    ) -> FloatArray:
        """Return the FK tables (3, points, flavours × nodes) of F2, FL = F2 − 2xF1 and xF3 of massless quarks.

        They have the full target-mass corrections of Georgi and Politzer.

        Args:
            even: Each parton's coupling in F2 and FL, as (partons,) or (points, partons).
            odd: Each parton's coupling in xF3, likewise.
            x: Bjorken x (points,).
            q2: Q² (points,) in GeV².
            target_mass: The target's mass in GeV. With 0 there are no target-mass corrections.
            rescaling: The leading-order effect of a heavy quark's mass, if there is one.
        """
        if rescaling is None:
            rescaling = Rescaling.massless(q2)
        mu = target_mass**2 / q2
        r = np.sqrt(1 + 4 * mu * x**2)
        xi = 2 * x / (1 + r)  # Nachtmann's variable

        # These are weights (points, nodes) on a structure function F of a massless target. They give (x/ξ)² F(ξ),
        # and the integrals h = ∫ du F(u)/u² and g = ∫ du (u − ξ) F(u)/u² from ξ upwards.
        leading = (x / xi)[:, None] ** 2 * grid.interpolation(xi * rescaling.shift)
        u, du = _integration_points(xi, 1 / rescaling.shift)
        at_u = grid.interpolation(u * rescaling.shift[:, None])
        h = _integrate(du / u**2, at_u)
        g = _integrate(du * (u - xi[:, None]) / u**2, at_u)

        x = x[:, None]
        mu = mu[:, None]
        r = r[:, None]
        k2 = rescaling.f2[:, None]
        k1 = rescaling.f1[:, None]
        k3 = rescaling.f3[:, None]
        # Each a_to_b holds the weights (points, nodes) with which a of a massless target enters b of the real one.
        f2_to_f2 = k2 * (leading / r**3 + 6 * mu * x**3 / r**4 * h + 12 * mu**2 * x**4 / r**5 * g)
        f2_to_2xf1 = k1 * leading / r + k2 * (2 * mu * x**3 / r**2 * h + 4 * mu**2 * x**4 / r**3 * g)
        fl_to_fl = k1 * leading / r
        xf3_to_xf3 = k3 * (leading / r**2 + 2 * mu * x**3 / r**3 * h)
        f2, fl, xf3 = self._massless
        return np.array(
            [
                _contract(f2, q2, even, f2_to_f2),
                _contract(f2, q2, even, f2_to_f2 - f2_to_2xf1) + _contract(fl, q2, even, fl_to_fl),
                _contract(xf3, q2, odd, xf3_to_xf3),
            ]
        )

    def gluon_fusion(self, mass: float, x: FloatArray, q2: FloatArray, *, asymptotic: bool) -> FloatArray:
        """Return the FK tables (3, points, flavours × nodes) of F2, FL and xF3 of γ* g → h h̄ at order αs.

        The heavy quark h has this `mass` and unit charge, and xF3 is zero. With `asymptotic`, the coefficient
        functions are replaced by their limit for Q² ≫ m².
        """
        epsilon = (mass**2 / q2)[:, None]
        x = np.minimum(x, 0.999)  # a rescaled x can pass 1; no gluon is left by then
        largest_z = np.ones_like(x) if asymptotic else 1 / (1 + 4 * epsilon[:, 0])
        z, dz = _integration_points(x, largest_z)
        splitting = z**2 + (1 - z) ** 2
        z_zbar = z * (1 - z)
        if asymptotic:
            c2 = splitting * np.log((1 - z) / (z * epsilon)) + 8 * z_zbar - 1
            cl = 4 * z_zbar
        else:
            beta = np.sqrt(np.maximum(1 - 4 * epsilon * z / (1 - z), 0))  # the heavy quark's velocity in the pair
            log = 2 * np.arctanh(beta)
            c2 = (splitting + 4 * epsilon * z * (1 - 3 * z) - 8 * (epsilon * z) ** 2) * log
            c2 += beta * (8 * z_zbar - 1 - 4 * epsilon * z_zbar)
            cl = 4 * beta * z_zbar - 8 * epsilon * z**2 * log
        alpha_s = scale_weights(q2) @ self._alpha_s
        measure = dz * alpha_s[:, None] / (2 * np.pi)
        at_gluon_x = grid.interpolation(x[:, None] / z)
        f2 = _contract(self._evolution, q2, select(GLUON), _integrate(c2 * measure, at_gluon_x))
        fl = _contract(self._evolution, q2, select(GLUON), _integrate(cl * measure, at_gluon_x))
        return np.array([f2, fl, np.zeros_like(f2)])


def _massless_by_quark(operators: Operators) -> FloatArray:
    """Return each quark's and antiquark's part of F2, FL and xF3 (3, scales, partons, nodes, flavours × nodes)."""
    partons = operators.evolution
    antipartons = partons[:, ::-1]
    gluon_position = grid.PARTONS.index(GLUON)
    gluon = partons[:, gluon_position]
    singlet = partons.sum(axis=1) - gluon
    by_quark = operators.same[:, :, None] @ partons + operators.opposite[:, :, None] @ antipartons
    by_quark += (operators.singlet @ singlet + operators.gluon @ gluon)[:, :, None]
    by_quark[:, :, gluon_position] = 0
    is_absent = ~partons.any(axis=(2, 3))  # this is bottom, at the scales below its threshold
    by_quark[:, is_absent] = 0
    return by_quark


def _integration_points(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the points u and weights du (points, 96) of a Gauss rule from `low` to `high` (points,).

    The rule is in ln u, and is crowded at both ends, where the integrands are steep. If `high` is below `low`, the
    weights are zero.
    """
    angle = np.pi * (_GAUSS_ROOTS + 1) / 2
    span = np.log(np.maximum(high / low, 1))[:, None]
    u = low[:, None] * np.exp(span * (1 - np.cos(angle)) / 2)
    du = u * span * np.pi / 4 * np.sin(angle) * _GAUSS_WEIGHTS
    return u, du


def _integrate(weights: FloatArray, interpolation: FloatArray) -> FloatArray:
    """Turn weights (points, k) at k values of x into weights (points, nodes), by interpolation (points, k, nodes)."""
    return np.einsum("pk,pkn->pn", weights, interpolation)


def _contract(operator: FloatArray, q2: FloatArray, partons: FloatArray, nodes: FloatArray) -> FloatArray:
    """Return the FK table (points, flavours × nodes) of a weighted sum over partons and nodes, at each point's Q².

    Args:
        operator: What is summed, as matrices (scales, partons, nodes, flavours × nodes) on the PDF at Q0.
        q2: Q² (points,) in GeV².
        partons: The partons' weights, as (partons,) or (points, partons).
        nodes: The nodes' weights (points, nodes).
    """
    partons = np.broadcast_to(partons, (len(q2), len(grid.PARTONS)))
    used = np.flatnonzero(partons.any(axis=0))
    weights = np.einsum("pq,pf,pn->pqfn", scale_weights(q2), partons[:, used], nodes)
    return np.tensordot(weights, operator.take(used, axis=1), axes=3)
