"""Leading-order matrix elements, squared and averaged over the spins and colours that come in.

A process is a function of the events and of the strong coupling g² = 4π αs, which returns its channels.
`tests/theory/test_processes.py` holds each to a published value or a closed form.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.partons import CHARGES, GLUON, select
from multiclosure.theory.builtin.phase_space import Events, Range, Resonance, spread_over


class Channel(NamedTuple):
    """The collisions that have one matrix element.

    Attributes:
        partons: The weight (partons, partons) of each parton of the beam with each parton of the target. It is 0 or
            1, or a coupling or mixing factor.
        squared: |M|² (events,).
    """

    partons: FloatArray
    squared: FloatArray


Process = Callable[[Events, float], list[Channel]]

# These are the squares of the electromagnetic coupling, and of those of the W and the Z.
E2 = 4 * np.pi * sm.ALPHA_EM
G2_W = 4 * np.sqrt(2) * sm.FERMI_CONSTANT * sm.W_MASS**2
G2_Z = 4 * np.sqrt(2) * sm.FERMI_CONSTANT * sm.Z_MASS**2

CKM = {(2, 1): sm.V_UD, (2, 3): sm.V_US, (4, 1): sm.V_CD, (4, 3): sm.V_CS}
"""The mixing of two generations, by the PDG codes of the up-type and the down-type quark."""

UP_TYPE = (2, 4)
DOWN_TYPE = (1, 3, 5)

_GLUON = select(GLUON)
_QUARKS = 1 - _GLUON  # with the antiquarks
_TWO_GLUONS = np.outer(_GLUON, _GLUON)
_IDENTICAL_QUARKS = np.diag(_QUARKS)
_QUARK_AND_ITS_ANTIQUARK = _IDENTICAL_QUARKS[:, ::-1]


def _annihilating(codes: tuple[int, ...]) -> FloatArray:
    """Return the weights (partons, partons) of each of these quarks in the beam with its antiquark in the target."""
    return np.diag(select(*codes))[:, ::-1]


class _Annihilation(NamedTuple):
    """The `partons` (quarks, antiquarks) that annihilate into leptons with one strength, and their squared amplitudes.

    Those are for `equal` and for `opposite` helicities of the quark and the lepton. For a photon each is 2 e⁴ Q².
    """

    partons: FloatArray
    equal: FloatArray
    opposite: FloatArray


@dataclass(frozen=True)
class Current:
    """What a quark and an antiquark annihilate into: γ*/Z if `charge` is 0, and otherwise the W of that charge."""

    charge: int

    @property
    def peak(self) -> Resonance:
        """The mass and width of the W or the Z."""
        return Resonance(sm.W_MASS, sm.W_WIDTH) if self.charge else Resonance(sm.Z_MASS, sm.Z_WIDTH)

    def drell_yan(self, events: Events, _: float) -> list[Channel]:
        """Return the channels of q q̄ → two leptons. Particle 3 is a W's charged lepton, or else the negative one."""
        s = events.s
        # The formula has t between the quark and the lepton. From a W⁺, particle 3 is the antilepton.
        t, u = (events.u, events.t) if self.charge > 0 else (events.t, events.u)
        channels = []
        for partons, equal, opposite in self._annihilations(s):
            channels.append(Channel(partons, (equal * u**2 + opposite * t**2) / (3 * s**2)))
            channels.append(Channel(partons.T, (equal * t**2 + opposite * u**2) / (3 * s**2)))
        return channels

    def with_jet(self, window: Range) -> Process:
        """Return the process that makes a lepton pair, which is particle 3, and a parton.

        The pair's mass enters only through its coupling to the quarks, which is integrated over the mass `window`.
        """
        midpoints = (np.arange(400) + 0.5) / 400
        mass, jacobian = spread_over(window, self.peak, midpoints)
        by_quark_type = [
            partons * np.mean((equal + opposite) * jacobian / mass) / (24 * np.pi**2)
            for partons, equal, opposite in self._annihilations(mass**2)
        ]
        couplings = np.sum(by_quark_type, axis=0)
        return lambda events, g2: _boson_and_jet(events, g2, couplings)

    def _annihilations(self, s: FloatArray) -> list[_Annihilation]:
        """Return the ways to make a lepton pair of squared mass `s`: one for a W, and one per quark type for γ*/Z."""
        mass, width = self.peak
        propagator = s / (s - mass**2 + 1j * mass * width)
        if self.charge:
            make_w_plus = np.sum(
                [mixing**2 * np.outer(select(up), select(-down)) for (up, down), mixing in CKM.items()], axis=0
            )
            make_w_minus = make_w_plus.T[::-1, ::-1]  # the antiparticles, with the quark again first
            left_handed = np.abs(G2_W / 2 * propagator) ** 2
            return [_Annihilation(make_w_plus if self.charge > 0 else make_w_minus, left_handed, np.zeros_like(s))]

        # A fermion's left-handed and right-handed couplings to the Z are T3 − Q sin²θ and −Q sin²θ.
        lepton = np.array([-0.5, 0]) + sm.SIN2_THETA_W
        annihilations = []
        for codes in UP_TYPE, DOWN_TYPE:
            charge = CHARGES[codes[0]]
            quark = np.array([np.sign(charge) / 2, 0]) - charge * sm.SIN2_THETA_W
            by_helicities = np.abs(G2_Z * np.outer(quark, lepton)[..., None] * propagator - E2 * charge) ** 2
            equal = by_helicities[0, 0] + by_helicities[1, 1]
            opposite = by_helicities[0, 1] + by_helicities[1, 0]
            annihilations.append(_Annihilation(_annihilating(codes), equal, opposite))
        return annihilations


def photon(events: Events, g2: float) -> list[Channel]:
    """Return the channels that make a photon, which is particle 3, and a parton."""
    couplings = E2 * (CHARGES[1] ** 2 * _annihilating(DOWN_TYPE) + CHARGES[2] ** 2 * _annihilating(UP_TYPE))
    return _boson_and_jet(events, g2, couplings)


def _boson_and_jet(events: Events, g2: float, couplings: FloatArray) -> list[Channel]:
    """Return the channels q q̄ → V g, q g → V q and g q → V q, for a boson with `couplings` (quarks, antiquarks)."""
    s, t, u = events.s, events.t, events.u
    m2 = s + t + u
    annihilation = couplings + couplings.T
    compton = np.outer(annihilation.sum(axis=1), _GLUON)
    return [
        Channel(annihilation, g2 * 8 / 9 * (t**2 + u**2 + 2 * s * m2) / (t * u)),
        Channel(compton, -g2 / 3 * (s**2 + t**2 + 2 * u * m2) / (s * t)),
        Channel(compton.T, -g2 / 3 * (s**2 + u**2 + 2 * t * m2) / (s * u)),
    ]


def jets(events: Events, g2: float) -> list[Channel]:
    """Return the channels of two partons to two partons with five flavours, of Combridge, Kripfganz and Ranft.

    Either parton may be particle 3, so this counts jets, and half of it counts events.
    """
    other_quarks = np.outer(_QUARKS, _QUARKS) - _IDENTICAL_QUARKS - _QUARK_AND_ITS_ANTIQUARK
    quark_and_gluon = np.outer(_QUARKS, _GLUON) + np.outer(_GLUON, _QUARKS)
    initial_states = other_quarks, _IDENTICAL_QUARKS, _QUARK_AND_ITS_ANTIQUARK, quark_and_gluon, _TWO_GLUONS
    direct = _two_to_two(events.s, events.t, events.u)
    swapped = _two_to_two(events.s, events.u, events.t)
    return [
        Channel(partons, g2**2 * (one_order + other_order))
        for partons, one_order, other_order in zip(initial_states, direct, swapped, strict=True)
    ]


def _two_to_two(s: FloatArray, t: FloatArray, u: FloatArray) -> list[FloatArray]:
    """Return |M|²/g⁴ of q q′, q q, q q̄, q g and g g, each summed over final states in one order.

    Final states of two like partons have their factor ½.
    """
    gluon_exchange = 4 / 9 * (s**2 + u**2) / t**2
    gluons_to_quarks = (t**2 + u**2) * (1 / (6 * t * u) - 3 / (8 * s**2))
    identical_quarks = gluon_exchange - 4 / 27 * s**2 / (t * u)
    quark_and_antiquark = (
        gluon_exchange + 5 * 4 / 9 * (t**2 + u**2) / s**2 - 8 / 27 * u**2 / (s * t) + 32 / 9 * gluons_to_quarks
    )
    quark_and_gluon = (s**2 + u**2) * (1 / t**2 - 4 / (9 * s * u))
    two_gluons = 9 / 4 * (3 - t * u / s**2 - s * u / t**2 - s * t / u**2) + 5 * gluons_to_quarks
    return [gluon_exchange, identical_quarks, quark_and_antiquark, quark_and_gluon, two_gluons]


def top_pair(events: Events, g2: float) -> list[Channel]:
    """Return the channels q q̄ → t t̄ and g g → t t̄."""
    tau1 = (sm.TOP_MASS**2 - events.t) / events.s
    tau2 = (sm.TOP_MASS**2 - events.u) / events.s
    rho = 4 * sm.TOP_MASS**2 / events.s
    annihilation = g2**2 * 4 / 9 * (tau1**2 + tau2**2 + rho / 2)
    fusion = g2**2 * (1 / (6 * tau1 * tau2) - 3 / 8) * (tau1**2 + tau2**2 + rho - rho**2 / (4 * tau1 * tau2))
    return [Channel(_QUARK_AND_ITS_ANTIQUARK, annihilation), Channel(_TWO_GLUONS, fusion)]


def single_top(charge: int) -> Process:
    """Return the t-channel process b q → t q′. Particle 3 is the top for a `charge` of 1, and the antitop for −1."""
    bottom = select(5 * charge)
    with_quark = np.outer(bottom, select(2 * charge, 4 * charge))
    with_antiquark = np.outer(bottom, select(-charge, -3 * charge))

    def squared(invariant: FloatArray, w_virtuality: FloatArray) -> FloatArray:
        return G2_W**2 / 4 * invariant * (invariant - sm.TOP_MASS**2) / (w_virtuality - sm.W_MASS**2) ** 2

    def process(events: Events, _: float) -> list[Channel]:
        return [
            Channel(with_quark, squared(events.s, events.t)),
            Channel(with_antiquark, squared(events.u, events.t)),
            # With the bottom quark in the target, t and u change roles.
            Channel(with_quark.T, squared(events.s, events.u)),
            Channel(with_antiquark.T, squared(events.t, events.u)),
        ]

    return process
