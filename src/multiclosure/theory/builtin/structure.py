"""Structure functions as FK tables, with the masses of the target and of heavy quarks.

Every result is linear in the PDF at Q0, and ends in the axes (points, columns). The columns are usually the PDF's
flavours × nodes. The arguments `x` and `q2` (points,) are each point's Bjorken x and its Q² in GeV². Masses are in GeV.
"""

import functools
from typing import NamedTuple, Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.theory import bases, grid
from multiclosure.theory.builtin import massive, massless
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.partons import BOTTOM, GLUON, HEAVY_MASSES, QUARK_SIGN, select
from multiclosure.theory.evolution.operator import Evolution, Scales

ISOVECTORS = ("T3", "V3")
"""The flavours that a neutron has with the opposite sign."""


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
    """The building blocks of every DIS cross section and of the constraints.

    Args:
        partons: x·f (scales, partons, nodes, columns) at each of the `Scales`.
        powers: (orders, scales, columns or 1). The powers of α_s/2π that multiply the coefficient functions.
        is_isovector: (columns,). Whether a column changes its sign from a proton to a neutron.
    """

    def __init__(self, partons: FloatArray, powers: FloatArray, is_isovector: BoolArray) -> None:
        self.is_isovector = is_isovector
        self._partons = partons
        self._powers = powers[:, :, None, :]
        gluon = partons[:, grid.PARTONS.index(GLUON)]
        self._gluon_and_singlet = np.stack([gluon, partons.sum(axis=1) - gluon], axis=1)

    @classmethod
    def of(cls, evolution: Evolution) -> Self:
        """The structure functions at an evolution's order, as FK tables on the PDF at Q0."""
        powers = (evolution.alpha_s / (2 * np.pi)) ** np.arange(evolution.qcd.loops)[:, None]
        flavours = bases.of_size(evolution.matrices.shape[-1]).flavours
        return cls(evolution.matrices, powers[..., None], np.repeat(np.isin(flavours, ISOVECTORS), grid.NODES))

    def pdf(self, partons: FloatArray, x: FloatArray, q2: FloatArray) -> FloatArray:
        """Return the FK table of x·f(x, Q²), summed over partons with the weights `partons` (partons,)."""
        return _contract(self._partons, q2, partons, grid.interpolation(x))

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
        """Return the FK tables (3, points, columns) of F2, FL = F2 − 2xF1 and xF3 of massless quarks.

        Args:
            even: Each parton's coupling in F2 and FL, as (partons,) or (points, partons).
            odd: Each parton's coupling in xF3, likewise.
            x: Bjorken x (points,).
            q2: Q² (points,) in GeV².
            target_mass: The target's mass in GeV. With 0 there are no target-mass corrections.
            rescaling: The leading-order effect of a heavy quark's mass, if there is one.
        """
        return _OnTarget(x, q2, target_mass, rescaling).tables(self._massless, even, odd)

    def heavy(
        self, code: int, even: FloatArray, odd: FloatArray, x: FloatArray, q2: FloatArray, *, target_mass: float
    ) -> FloatArray:
        """Return charm's or bottom's part of the neutral current's F2, FL and xF3. The arguments are those of `light`.

        As in the ACOT and FONLL schemes, it is the production of a massive pair, plus scattering off the heavy quark,
        minus what the two have in common. The scattering is the massless result, rescaled.
        """
        mass = HEAVY_MASSES[code]
        struck = select(code, -code)
        coupling = even[:, [grid.PARTONS.index(code)]]
        exact, asymptotic = self._pair_production[code]
        pair = _OnTarget(x, q2, target_mass).tables(exact, coupling, coupling)
        rescaled = _OnTarget(x, q2, target_mass, Rescaling.scattering(mass, q2))
        scattering = rescaled.tables(self._massless, even * struck, odd * struck)
        overlap = rescaled.tables(asymptotic, coupling, coupling)
        # Bottom has its threshold inside the data, so its scattering is switched on smoothly.
        damping = np.maximum(1 - mass**2 / q2, 0)[:, None] ** 2 if code == BOTTOM else 1
        return pair + damping * (scattering - overlap)

    @functools.cached_property
    def _massless(self) -> FloatArray:
        """Each quark's and antiquark's part of F2, FL and xF3 (3, scales, partons, nodes, columns)."""
        kernels = massless.load(len(self._powers))
        by_quark = np.zeros((3, *self._partons.shape))
        for scale, n_flavours in enumerate(Scales().n_flavours):
            active = np.flatnonzero(np.isin(np.abs(grid.PARTONS), np.arange(1, n_flavours + 1)))
            quarks = self._partons[scale, active]
            gluon, singlet = self._gluon_and_singlet[scale]
            valence = np.tensordot(QUARK_SIGN[active], quarks, axes=1)
            for order, power in enumerate(self._powers[:, scale]):
                at = order, massless.N_FLAVOURS.index(n_flavours), slice(None), None
                term = kernels.same[at] @ quarks + kernels.opposite[at] @ quarks[::-1]
                term += kernels.singlet[at] @ singlet + kernels.gluon[at] @ gluon
                term += kernels.valence[at] @ valence * QUARK_SIGN[active, None, None]
                by_quark[:, scale, active] += power * term
        return by_quark

    @functools.cached_property
    def _pair_production(self) -> dict[int, tuple[FloatArray, FloatArray]]:
        """By heavy quark, the structure functions of its pairs, and their limit for Q² ≫ m²."""
        loaded = {code: massive.load(mass) for code, mass in HEAVY_MASSES.items()}
        return {code: (self._of_pairs(of.exact), self._of_pairs(of.asymptotic)) for code, of in loaded.items()}

    def _of_pairs(self, coefficients: FloatArray) -> FloatArray:
        """Return F2, FL and xF3 (3, scales, 1, nodes, columns) of one field of a `massive.PairProduction`."""
        found = np.zeros((3, *self._partons[:, :1].shape))
        for power, of_order in zip(self._powers[1:], coefficients[1:], strict=False):
            found[:2, :, 0] += power * (of_order @ self._gluon_and_singlet).sum(axis=2)
        return found


class _OnTarget:
    """Takes structure functions to some points, with Georgi and Politzer's corrections for the target's mass."""

    def __init__(self, x: FloatArray, q2: FloatArray, target_mass: float, rescaling: Rescaling | None = None) -> None:
        rescaling = rescaling or Rescaling.massless(q2)
        mu = target_mass**2 / q2
        r = np.sqrt(1 + 4 * mu * x**2)
        xi = 2 * x / (1 + r)  # Nachtmann's variable

        # These are weights (points, nodes) on a structure function F of a massless target. They give (x/ξ)² F(ξ),
        # and the integrals h = ∫ du F(u)/u² and g = ∫ du (u − ξ) F(u)/u² from ξ upwards.
        leading = (x / xi)[:, None] ** 2 * grid.interpolation(xi * rescaling.shift)
        u, du = grid.integration_points(xi, 1 / rescaling.shift)
        at_u = grid.interpolation(u * rescaling.shift[:, None])
        h = grid.integrate(du / u**2, at_u)
        g = grid.integrate(du * (u - xi[:, None]) / u**2, at_u)

        x = x[:, None]
        mu = mu[:, None]
        r = r[:, None]
        k2 = rescaling.f2[:, None]
        k1 = rescaling.f1[:, None]
        k3 = rescaling.f3[:, None]
        # Each a_to_b holds the weights (points, nodes) with which a of a massless target enters b of the real one.
        f2_to_2xf1 = k1 * leading / r + k2 * (2 * mu * x**3 / r**2 * h + 4 * mu**2 * x**4 / r**3 * g)
        self.f2_to_f2 = k2 * (leading / r**3 + 6 * mu * x**3 / r**4 * h + 12 * mu**2 * x**4 / r**5 * g)
        self.f2_to_fl = self.f2_to_f2 - f2_to_2xf1
        self.fl_to_fl = k1 * leading / r
        self.xf3_to_xf3 = k3 * (leading / r**2 + 2 * mu * x**3 / r**3 * h)
        self.q2 = q2

    def tables(self, parts: FloatArray, even: FloatArray, odd: FloatArray) -> FloatArray:
        """Return F2, FL and xF3 (3, points, columns) from their `parts` (3, scales, parts, nodes, columns).

        `even` are the parts' couplings in F2 and FL, and `odd` those in xF3, as (parts,) or (points, parts).
        """
        f2, fl, xf3 = parts
        return np.array(
            [
                _contract(f2, self.q2, even, self.f2_to_f2),
                _contract(f2, self.q2, even, self.f2_to_fl) + _contract(fl, self.q2, even, self.fl_to_fl),
                _contract(xf3, self.q2, odd, self.xf3_to_xf3),
            ]
        )


def _contract(operator: FloatArray, q2: FloatArray, parts: FloatArray, nodes: FloatArray) -> FloatArray:
    """Return the FK table (points, columns) of a weighted sum over parts and nodes, at each point's Q².

    Args:
        operator: What is summed, as matrices (scales, parts, nodes, columns).
        q2: Q² (points,) in GeV².
        parts: The parts' weights, as (parts,) or (points, parts).
        nodes: The nodes' weights (points, nodes).
    """
    parts = np.broadcast_to(parts, (len(q2), operator.shape[1]))
    table = np.zeros((len(q2), operator.shape[-1]))
    for at_scale, weights in zip(operator, Scales().weights(q2).T, strict=True):
        points = np.flatnonzero(weights)
        for part in np.flatnonzero(parts[points].any(axis=0)):
            table[points] += (weights * parts[:, part])[points, None] * nodes[points] @ at_scale[part]
    return table
