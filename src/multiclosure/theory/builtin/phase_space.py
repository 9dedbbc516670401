"""The one integrator of every hadronic process: two partons in, two particles out. Momenta and masses are in GeV."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import qmc

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.theory.builtin import parameters as sm

Range = tuple[float, float]
"""The lowest and the highest value of a variable."""

EVENTS = 2**14
"""The number of Sobol points in each bin, before cuts."""


class Resonance(NamedTuple):
    """The mass and the width of a resonance."""

    mass: float
    width: float


@dataclass(frozen=True)
class Events:
    """Points of phase space, at which partons 1 and 2 make particles 3 and 4. Each field has the shape (events,).

    A cross section in pb is the sum of `weight` × the averaged |M|² × x1·f(x1) × x2·f(x2).

    Attributes:
        x1: The momentum fraction of parton 1, which comes from the beam.
        x2: The momentum fraction of parton 2, which comes from the target.
        s: The Mandelstam variable (p1 + p2)².
        t: The Mandelstam variable (p1 − p3)².
        u: The Mandelstam variable (p1 − p4)².
        pt: The transverse momentum of either particle.
        y3: The rapidity of particle 3.
        y4: The rapidity of particle 4.
        weight: The event's share of phase space, with the flux, in pb.
        spare: Two more uniform numbers for each event (2, events), from which a decay takes its angles.
    """

    x1: FloatArray
    x2: FloatArray
    s: FloatArray
    t: FloatArray
    u: FloatArray
    pt: FloatArray
    y3: FloatArray
    y4: FloatArray
    weight: FloatArray
    spare: FloatArray


Cut = Callable[[Events], BoolArray | FloatArray]
"""A function that says which events pass, or what share of each a detector accepts."""


@dataclass(frozen=True)
class Region:
    """The part of phase space that a bin covers.

    Attributes:
        energy: The hadrons' collision energy √s.
        variable: What `span` is a range of: the pair's mass, or the transverse momentum.
        span: The range of that variable.
        rapidity: The range of the rapidity.
        rapidity_of: Whose rapidity that is: the pair's, or that of particle 3.
        angle: The range of the pseudorapidity of particle 3 in the pair's rest frame.
        masses: The masses of particles 3 and 4.
        peak: Any resonance in the pair's mass, at which the events are then crowded.
        cut: Any further cut.
    """

    energy: float
    variable: Literal["mass", "pt"]
    span: Range
    rapidity: Range
    rapidity_of: Literal["pair", "particle"] = "pair"
    angle: Range = (-5, 5)
    masses: tuple[float, float] = (0, 0)
    peak: Resonance | None = None
    cut: Cut | None = None


@functools.cache
def _sobol_points() -> FloatArray:
    """Return points (5, EVENTS) in the unit cube, shifted by half a step so that none lies on its faces."""
    return qmc.Sobol(5, scramble=False).random(EVENTS).T + 0.5 / EVENTS


def _spread_evenly(span: Range, uniform: FloatArray) -> FloatArray:
    low, high = span
    return low + (high - low) * uniform


def spread_over(span: Range, peak: Resonance | None, uniform: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Map numbers (events,) from 0 to 1 onto a span, and return the values and the Jacobian of that map.

    The values follow a Breit-Wigner shape if the `peak` is in or near the span, and are even in the logarithm if not.
    """
    low, high = span
    if peak is None or not 0.9 * low < peak.mass < 1.1 * high:
        values = low * (high / low) ** uniform
        return values, values * np.log(high / low)
    start, end = np.arctan((np.array(span) - peak.mass) / peak.width)
    tangent = np.tan(start + (end - start) * uniform)
    return peak.mass + peak.width * tangent, peak.width * (end - start) * (1 + tangent**2)


def sample(region: Region) -> Events:
    """Return Sobol points of a region, less those that its cut or the beam energy forbids.

    Their weights are those of dσ = x1·f(x1) x2·f(x2) |M|²/(16π s²) dy3 dy4 dpT².
    """
    uniform = _sobol_points()
    sampled, jacobian = spread_over(region.span, region.peak, uniform[0])
    angle = _spread_evenly(region.angle, uniform[1])
    rapidity = _spread_evenly(region.rapidity, uniform[2])

    # In the pair's rest frame, the two particles have opposite momenta of size p.
    m3, m4 = region.masses
    if region.variable == "pt":
        p = sampled * np.cosh(angle)
    else:
        p = np.sqrt((sampled**2 - (m3 + m4) ** 2) * (sampled**2 - (m3 - m4) ** 2)) / (2 * sampled)
    pt = p / np.cosh(angle)
    pz = p * np.tanh(angle)
    e3 = np.hypot(p, m3)
    e4 = np.hypot(p, m4)
    mass = e3 + e4
    y3 = np.arctanh(pz / e3)
    y4 = -np.arctanh(pz / e4)

    pair_rapidity = rapidity - y3 if region.rapidity_of == "particle" else rapidity
    x1, x2 = mass / region.energy * np.exp([pair_rapidity, -pair_rapidity])
    # This is the Jacobian from (y3, y4, pT) to the rapidity, the angle and the sampled variable.
    change_of_variables = mass * p / (e3 * e4) if region.variable == "pt" else pt / p
    measure = 2 * pt * change_of_variables * jacobian
    volume = np.ptp(region.angle) * np.ptp(region.rapidity) / EVENTS
    events = Events(
        x1=x1,
        x2=x2,
        s=mass**2,
        t=m3**2 - mass * (e3 - pz),
        u=m3**2 - mass * (e3 + pz),
        pt=pt,
        y3=y3 + pair_rapidity,
        y4=y4 + pair_rapidity,
        weight=sm.PICOBARN * volume * measure / (16 * np.pi * mass**4),
        spare=uniform[3:],
    )

    acceptance = np.where((x1 < 1) & (x2 < 1), 1.0, 0.0)
    if region.cut is not None:
        acceptance *= region.cut(events)
    events = replace(events, weight=events.weight * acceptance)
    kept = np.flatnonzero(events.weight > 0)
    return Events(**{name: values.take(kept, axis=-1) for name, values in vars(events).items()})


def decay(events: Events, mass: float) -> tuple[FloatArray, FloatArray]:
    """Return the pT and pseudorapidity (2, events) of the massless products of an isotropic decay of particle 3."""
    cos_theta = 2 * events.spare[0] - 1
    sin_theta = np.sqrt(1 - cos_theta**2)
    phi = 2 * np.pi * events.spare[1]
    # These are the products' momenta in the rest frame, in units of the mass. The x axis is along the parent's pT.
    opposite_halves = np.array([[0.5], [-0.5]])
    x = opposite_halves * (sin_theta * np.cos(phi))
    y = opposite_halves * (sin_theta * np.sin(phi))
    z = opposite_halves * cos_theta
    transverse_mass = np.hypot(events.pt, mass)
    pt = np.hypot(transverse_mass * x + events.pt / 2, mass * y)
    return pt, events.y3 + np.arcsinh(mass * z / pt)
