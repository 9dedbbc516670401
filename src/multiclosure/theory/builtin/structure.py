"""Structure functions as tables: massless NNLO, with target-mass and heavy-quark-mass corrections.

Every result is linear in the PDF at Q0, and ends in the axes (points, flavours × nodes).
"""

from typing import NamedTuple, Self

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.operators import Operators, scale_weights

GLUON = grid.PARTONS.index(21)
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(96)


class Rescaling(NamedTuple):
    """What quark masses do at leading order: x becomes `shift` × x, and F2, 2xF1 and xF3 get a factor each."""

    shift: FloatArray
    f2: FloatArray
    f1: FloatArray
    f3: FloatArray

    @classmethod
    def production(cls, mass: float, q2: FloatArray) -> Self:
        """A massless quark absorbs a W and becomes a heavy one (slow rescaling)."""
        shift = 1 + mass**2 / q2
        return cls(shift, np.ones_like(q2), 1 / shift, 1 / shift)

    @classmethod
    def scattering(cls, mass: float, q2: FloatArray) -> Self:
        """A heavy quark of the proton absorbs a photon."""
        root = np.sqrt(1 + 4 * mass**2 / q2)
        shift = (1 + root) / 2
        return cls(shift, root / shift, 1 / (root * shift), 1 / shift)


def _integration(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Points and weights (points, 96) for ∫ du, even in ln u and crowded at both ends, where integrands are steep."""
    angle = np.pi * (_ROOTS + 1) / 2
    span = np.log(np.maximum(high / low, 1))[:, None]
    u = low[:, None] * np.exp(span * (1 - np.cos(angle)) / 2)
    return u, u * span * np.pi / 4 * np.sin(angle) * _WEIGHTS


def _integrate(weights: FloatArray, x: FloatArray) -> FloatArray:
    """Node weights (points, nodes) of Σ_k weights_k h(x_k)."""
    return np.einsum("pk,pkn->pn", weights, grid.interpolation(x))


def _contract(table: FloatArray, q2: FloatArray, partons: FloatArray, nodes: FloatArray) -> FloatArray:
    """Sum a table (scales, partons, nodes, columns) with each point's parton and node weights, at its Q²."""
    partons = np.broadcast_to(partons, (len(q2), len(grid.PARTONS)))
    used = np.flatnonzero(partons.any(axis=0))
    weights = np.einsum("pq,pf,pn->pqfn", scale_weights(q2), partons[:, used], nodes)
    return np.tensordot(weights, table[:, used], axes=3)


def quark(*codes: int) -> FloatArray:
    """Unit weights (partons,) on these PDG codes."""
    return np.isin(grid.PARTONS, codes).astype(float)


class StructureFunctions:
    def __init__(self, operators: Operators) -> None:
        self.alpha_s = operators.alpha_s
        self.partons = partons = operators.evolution
        singlet = partons.sum(axis=1) - partons[:, GLUON]
        # Each quark's part of F2, FL and xF3: (3, scales, partons, nodes, columns).
        self.massless = operators.same[:, :, None] @ partons + operators.opposite[:, :, None] @ partons[:, ::-1]
        self.massless += (operators.singlet @ singlet + operators.gluon @ partons[:, GLUON])[:, :, None]
        self.massless[:, :, GLUON] = 0
        absent = ~partons.any(axis=(2, 3))  # bottom below its threshold
        self.massless[:, absent] = 0

    def pdf(self, partons: FloatArray, x: FloatArray, q2: FloatArray) -> FloatArray:
        """x·f(x, Q²), summed with the weights `partons`."""
        return _contract(self.partons, q2, partons, grid.interpolation(x))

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
        """F2, FL = F2 − 2xF1 and xF3, with the couplings `even` in the first two and `odd` in the third.

        Target-mass corrections are the full ones of Georgi and Politzer.
        """
        shift, k2, k1, k3 = (np.array(rescaling) if rescaling else np.ones((4, len(x))))[..., None]
        mu = target_mass**2 / q2
        r = np.sqrt(1 + 4 * mu * x**2)
        xi = 2 * x / (1 + r)
        u, du = _integration(xi, 1 / shift[:, 0])
        h = _integrate(du / u**2, u * shift)
        g = _integrate(du * (u - xi[:, None]) / u**2, u * shift)
        leading = (x / xi)[:, None] ** 2 * grid.interpolation(xi * shift[:, 0])
        x, mu, r = x[:, None], mu[:, None], r[:, None]
        f2_to_f2 = k2 * (leading / r**3 + 6 * mu * x**3 / r**4 * h + 12 * mu**2 * x**4 / r**5 * g)
        f2_to_2xf1 = k1 * leading / r + k2 * (2 * mu * x**3 / r**2 * h + 4 * mu**2 * x**4 / r**3 * g)
        f2, fl, xf3 = self.massless
        return np.array(
            [
                _contract(f2, q2, even, f2_to_f2),
                _contract(f2, q2, even, f2_to_f2 - f2_to_2xf1) + _contract(fl, q2, even, k1 * leading / r),
                _contract(xf3, q2, odd, k3 * (leading / r**2 + 2 * mu * x**3 / r**3 * h)),
            ]
        )

    def gluon_fusion(self, mass: float, x: FloatArray, q2: FloatArray, *, asymptotic: bool) -> FloatArray:
        """F2, FL and xF3 (zero) of γ* g → h h̄ at order αs for unit charge, or their limit for Q² ≫ m²."""
        eps = (mass**2 / q2)[:, None]
        x = np.minimum(x, 0.999)  # a rescaled x can pass 1; no gluon is left by then
        z, dz = _integration(x, np.ones_like(x) if asymptotic else 1 / (1 + 4 * eps[:, 0]))
        splitting, spin = z**2 + (1 - z) ** 2, z * (1 - z)
        if asymptotic:
            c2, cl = splitting * np.log((1 - z) / (z * eps)) + 8 * spin - 1, 4 * spin
        else:
            beta = np.sqrt(np.maximum(1 - 4 * eps * z / (1 - z), 0))
            log = 2 * np.arctanh(beta)
            c2 = (splitting + 4 * eps * z * (1 - 3 * z) - 8 * (eps * z) ** 2) * log
            c2 += beta * (8 * spin - 1 - 4 * eps * spin)
            cl = 4 * beta * spin - 8 * eps * z**2 * log
        dz = dz * (scale_weights(q2) @ self.alpha_s)[:, None] / (2 * np.pi)
        f2, fl = (_contract(self.partons, q2, quark(21), _integrate(c * dz, x[:, None] / z)) for c in (c2, cl))
        return np.array([f2, fl, np.zeros_like(f2)])
