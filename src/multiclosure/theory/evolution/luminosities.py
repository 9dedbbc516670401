"""PDFs at any scale, and the parton luminosities of a proton-proton collider.

The luminosity of the partons i and j at the mass M is (1/s) ∫ dy fᵢ(x₁, M) fⱼ(x₂, M), with x₁,₂ = M e^(±y)/√s.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.theory import bases, grid
from multiclosure.theory.builtin.partons import GLUON, QUARK_SIGN
from multiclosure.theory.evolution import operator
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.shifts import ALPHA_S_STEP

PARTONS = ("bbar", "cbar", "sbar", "ubar", "dbar", "g", "d", "u", "s", "c", "b")
"""The names of `grid.PARTONS`."""

CHANNELS = ("gg", "qqbar", "qq")
"""Two gluons; a quark and its own antiquark, from either proton; and any two of all quarks and antiquarks."""

HIGGS_MASS = 125.0
_MASSES = (
    10,
    20,
    30,
    50,
    80,
    HIGGS_MASS,
    200,
    300,
    500,
    700,
    1000,
    1500,
    2000,
    3000,
    4000,
    5000,
    10_000,
    20_000,
    40_000,
)


def usual_masses(sqrt_s: float) -> list[float]:
    """The masses in GeV of the table `luminosities`, up to where the PDFs at x = M/√s are nearly zero."""
    return [float(mass) for mass in _MASSES if mass < 0.4 * sqrt_s]


@dataclass(frozen=True)
class Evolver:
    """Takes PDFs (members, flavours, nodes) from Q0 to other scales.

    Attributes:
        qcd: The parameters of the evolution.
        couplings: Each member's own α_s (members,), if it is not that of `qcd`. The evolution is then interpolated.
    """

    qcd: Qcd
    couplings: FloatArray | None = None

    def partons(self, pdfs: FloatArray, q: float) -> FloatArray:
        """Return x·f (members, partons, nodes) at a scale in GeV."""
        flat = pdfs.reshape(len(pdfs), -1)

        def with_coupling(alpha_s: float) -> FloatArray:
            matrices = _matrices(replace(self.qcd, alpha_s=round(alpha_s, 9)), bases.of_size(flat.shape[1]), q)
            return np.tensordot(flat, matrices, axes=(1, 2))

        if self.couplings is None:
            return with_coupling(self.qcd.alpha_s)
        known = self.qcd.alpha_s + ALPHA_S_STEP * np.arange(-1, 2)
        at_known = [with_coupling(alpha_s) for alpha_s in known.tolist()]
        return np.einsum("mk,kmpn->mpn", grid.lagrange(self.couplings, known), at_known)

    def luminosities(self, pdfs: FloatArray, masses: Sequence[float], sqrt_s: float) -> FloatArray:
        """Return the luminosities (members, CHANNELS, masses) in GeV⁻², at these masses and collision energy in GeV."""
        found = np.zeros((len(pdfs), len(CHANNELS), len(masses)))
        for position, mass in enumerate(masses):
            partons = self.partons(pdfs, mass)
            gluon = partons[:, [grid.PARTONS.index(GLUON)]]
            quarks = partons[:, QUARK_SIGN != 0]
            singlet = quarks.sum(axis=1, keepdims=True)
            kernel = _kernel(mass, sqrt_s)
            for channel, (first, second) in enumerate([(gluon, gluon), (quarks, quarks[:, ::-1]), (singlet, singlet)]):
                found[:, channel, position] = np.sum(first @ kernel * second, axis=(1, 2))
        return found


@functools.lru_cache(maxsize=80)
def _matrices(qcd: Qcd, basis: bases.Basis, q: float) -> FloatArray:
    _, matrices = operator.load(qcd, basis).at(q)
    return matrices


@functools.lru_cache(maxsize=80)
def _kernel(mass: float, sqrt_s: float) -> FloatArray:
    """Return the matrix (nodes, nodes) that gives a luminosity when it stands between two distributions x·f."""
    tau = (mass / sqrt_s) ** 2
    if not grid.X_MIN <= tau < 1:
        raise StudyError(f"At √s = {sqrt_s:g} GeV, a luminosity at {mass:g} GeV needs x outside {grid.X_MIN:g} to 1.")
    (x1,), (dx1,) = grid.integration_points(np.array([tau]), np.ones(1))
    return grid.interpolation(x1).T * (dx1 / x1) @ grid.interpolation(tau / x1) / mass**2
