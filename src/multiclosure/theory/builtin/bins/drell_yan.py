"""The bins of the datasets of Drell-Yan, W and Z production. Momenta and masses are in GeV."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.bins.binning import (
    BOTH_SIGNS,
    IN_FEMTOBARN,
    IN_NANOBARN,
    Bin,
    Binning,
    both_particles,
    geometric_centre,
    inside,
    width,
)
from multiclosure.theory.builtin.collisions import Term
from multiclosure.theory.builtin.matrix_elements import Current
from multiclosure.theory.builtin.phase_space import Cut, Events, Range, Region, decay

NEUTRAL = Current(0)

# These are ranges of the lepton pair's mass.
Z_WINDOW = (66.0, 116.0)
WIDE_Z_WINDOW = (60.0, 120.0)
W_WINDOW = (40.0, 200.0)

# These are the ranges of pseudorapidity that detectors cover.
CENTRAL = (-2.5, 2.5)
MUON_CHAMBERS = (-2.4, 2.4)
ATLAS_FORWARD = (2.5, 4.9)
LHCB = (2.0, 4.5)


def _typical_mass(current: Current, window: Range) -> float:
    """Return the boson's mass if a window holds it, to within 1 GeV, and otherwise the window's centre."""
    low, high = window
    mass = current.peak.mass
    return mass if low <= mass + 1 and mass - 1 <= high else geometric_centre(window)


def _lepton_pair(binning: Binning, window: Range, rapidity: Range, cut: Cut | None, factor: float) -> Term:
    """Return the cross section of γ*/Z → two leptons in a window of their mass and a range of their rapidity."""
    angle = (-2.5, 2.5) if cut else (-5, 5)  # leptons that are closer to the beam have too little pT for any cut
    region = Region(binning.energy, "mass", window, rapidity, angle=angle, peak=NEUTRAL.peak, cut=cut)
    return Term(NEUTRAL.drell_yan, region, _typical_mass(NEUTRAL, window), factor, binning.target)


def fixed_target(binning: Binning) -> list[Bin]:
    """Return the points of E605, E866 or E906, as narrow bins.

    E866 quotes M³ dσ/dM dy, and E605 quotes s dσ/d√τ dy, both in nb GeV². The ratios are of deuteron to proton.
    """
    is_e605 = "E605" in binning.name
    bins = []
    for mass, y in zip(np.sqrt(binning.centres["M2"]), binning.centres["y"], strict=True):
        window = 0.999 * mass, 1.001 * mass
        rapidity = y - 0.001, y + 0.001
        factor = (binning.energy if is_e605 else mass) ** 3 * IN_NANOBARN / width(window, rapidity)
        on_proton = _lepton_pair(binning, window, rapidity, None, factor)
        if "E906" in binning.name:
            x2 = mass / binning.energy * np.exp(-y)
            on_proton = replace(on_proton, region=_e906_region(on_proton.region, x2))
        if "RATIO" in binning.name:
            bins.append(Bin([replace(on_proton, target="deuteron")], [on_proton]))
        elif is_e605:
            bins.append(Bin([replace(on_proton, target="copper")]))
        else:
            bins.append(Bin([on_proton]))
    return bins


def _e906_region(region: Region, x2: float) -> Region:
    """Widen a point's region to E906's bin, which is in the target's x alone.

    Its spectrometer takes masses above 4.5 GeV and the beam's x up to 0.8. It takes more of the pairs that go more
    forward, which is modelled as an acceptance proportional to x1 − x2.
    """

    def acceptance(events: Events) -> FloatArray:
        is_in_bin = (events.x1 < 0.8) & inside(events.x2, (0.9 * x2, 1.1 * x2))
        return np.where(is_in_bin, events.x1 - events.x2, 0)

    largest_mass = np.sqrt(0.8 * 1.1 * x2) * region.energy
    return replace(region, span=(4.5, largest_mass), rapidity=(0, 1), cut=acceptance)


class _ZAnalysis(NamedTuple):
    """A measurement of the lepton pair's rapidity.

    `masses` is its mass window, or if it also has bins in mass, their lowest edge. `factor` converts from pb.
    """

    masses: Range | float
    cut: Cut | None
    factor: float


_Z_ANALYSES = {
    "CDF_Z0": _ZAnalysis(Z_WINDOW, None, 1),
    "D0_Z0": _ZAnalysis((71, 111), None, 1),
    "ATLAS_Z0_7TEV_36PB": _ZAnalysis(Z_WINDOW, both_particles(20), IN_FEMTOBARN),
    "ATLAS_Z0_7TEV_46FB_CC": _ZAnalysis(46, both_particles(20, CENTRAL), IN_FEMTOBARN),
    "ATLAS_Z0_7TEV_46FB_CF": _ZAnalysis(66, both_particles(20, CENTRAL, ATLAS_FORWARD), IN_FEMTOBARN),
    "ATLAS_Z0_8TEV_HIMASS": _ZAnalysis(116, both_particles(30, CENTRAL), BOTH_SIGNS),
    "ATLAS_Z0_8TEV_LOWMASS": _ZAnalysis(46, both_particles(20, MUON_CHAMBERS), IN_FEMTOBARN),
    "CMS_Z0_7TEV": _ZAnalysis(20, both_particles(9, MUON_CHAMBERS), BOTH_SIGNS * IN_FEMTOBARN),
    "LHCB_Z0": _ZAnalysis(WIDE_Z_WINDOW, both_particles(20, LHCB), IN_FEMTOBARN),
}
"""The analyses, by the start of their datasets' names."""


def z_rapidity(binning: Binning) -> list[Bin]:
    """Return the bins of a distribution in the rapidity of a neutral lepton pair, and perhaps in its mass."""
    name = binning.name
    analysis = next(analysis for start, analysis in _Z_ANALYSES.items() if name.startswith(start))
    if isinstance(analysis.masses, tuple):
        windows = [analysis.masses] * binning.n_rows
    else:
        windows = binning.ranges("m_ll2", "m_Z2", start=analysis.masses)
    has_forward_lepton = "_CF" in name
    rapidities = binning.ranges("y", "abs_y", "abs_eta", start=1.2 if has_forward_lepton else 0)
    is_normalised = name.startswith("D0")
    total = [_lepton_pair(binning, windows[0], (-3, 3), None, 1)] if is_normalised else []

    bins = []
    for window, rapidity in zip(windows, rapidities, strict=True):
        if re.match("LHCB.*MUON_Y", name):  # these quote the cross section in each bin
            divisor = 1.0
        elif "LOWMASS" in name:
            divisor = width(rapidity, window)
        else:
            divisor = width(rapidity)
        bins.append(Bin([_lepton_pair(binning, window, rapidity, analysis.cut, analysis.factor / divisor)], total))
    return bins


def z_mass(binning: Binning) -> list[Bin]:
    """Return the bins of ATLAS's distributions in the mass of a neutral lepton pair, or of its total on the Z peak."""
    cut = both_particles(6, MUON_CHAMBERS) if "LOMASS" in binning.name else both_particles(25, CENTRAL)
    if "TOT" in binning.name:
        return [Bin([_lepton_pair(binning, Z_WINDOW, CENTRAL, cut, IN_FEMTOBARN)])]
    return [
        Bin([_lepton_pair(binning, window, CENTRAL, cut, IN_FEMTOBARN / width(window))])
        for window in binning.ranges("m_ll", start=116)
    ]


def w_lepton(binning: Binning) -> list[Bin]:
    """Return the bins of a distribution or an asymmetry in the pseudorapidity of a W's lepton, or of the totals."""
    name = binning.name
    if "ELECTRON" in name:
        min_pt = 35
    elif "LHCB" in name or "36PB" in name:
        min_pt = 20
    else:
        min_pt = 25

    def term(charge: int, eta: Range, factor: float) -> Term:
        current = Current(charge)
        region = Region(
            binning.energy,
            "mass",
            W_WINDOW,
            eta,
            rapidity_of="particle",
            angle=(-2.5, 2.5),
            peak=current.peak,
            cut=lambda events: events.pt > min_pt,
        )
        return Term(current.drell_yan, region, sm.W_MASS, factor, binning.target)

    if "TOT" in name:
        return [Bin([term(charge, CENTRAL, IN_FEMTOBARN)]) for charge in (-1, 1)]
    bins = []
    for row, eta in enumerate(binning.ranges("y", "eta", "abs_eta")):
        if "ASY" in name:
            w_plus = term(1, eta, factor=1)
            w_minus = term(-1, eta, factor=1)
            bins.append(Bin([w_plus, replace(w_minus, factor=-1)], [w_plus, w_minus]))
        else:
            charge = 1 if row < binning.n_rows / 2 else -1  # all the rows of W⁺ come first
            divisor = 1 if name.startswith("LHCB") else width(eta)
            bins.append(Bin([term(charge, eta, IN_FEMTOBARN / divisor)]))
    return bins


def boson_pt(binning: Binning) -> list[Bin]:
    """Return the bins of a distribution in the transverse momentum of a W, or of a Z in bins of mass or rapidity."""
    is_cms = binning.name.startswith("CMS")
    if "_WJ_" in binning.name:
        current = Current(1 if "_WP-" in binning.name else -1)
        windows = [W_WINDOW] * binning.n_rows
        rapidities = [(0.0, 4.0)] * binning.n_rows
    else:
        current = NEUTRAL
        windows = binning.ranges("m_ll2", "m_Z2")
        rapidities = binning.ranges("y", "abs_y")

    bins = []
    for window, rapidity, pt in zip(windows, rapidities, binning.ranges("pT"), strict=True):
        mass = _typical_mass(current, window)
        cut = _w_and_jet_cut(mass) if current.charge else _z_decay_cut(mass, min_pt=10 if is_cms else 20)
        span = max(pt[0], 1), pt[1]  # leading order diverges at pT = 0
        region = Region(
            binning.energy, "pt", span, rapidity, rapidity_of="particle", angle=(-4, 4), masses=(mass, 0), cut=cut
        )
        transverse_mass = np.hypot(mass, geometric_centre(span))
        divisor = width(pt, rapidity) if is_cms else width(pt)
        bins.append(Bin([Term(current.with_jet(window), region, transverse_mass, BOTH_SIGNS * IN_FEMTOBARN / divisor)]))
    return bins


def _w_and_jet_cut(mass: float) -> Cut:
    """Return ATLAS's cuts on the jet, on the pT of both decay products of a W, and on the charged one's direction."""

    def passes(events: Events) -> BoolArray:
        lepton_pt, lepton_eta = decay(events, mass)
        return (events.pt > 30) & (lepton_pt.min(axis=0) > 25) & (np.abs(lepton_eta[0]) < 2.47)

    return passes


def _z_decay_cut(mass: float, min_pt: float) -> Cut:
    """Return the cuts on both leptons of a neutral pair of this mass."""

    def passes(events: Events) -> BoolArray:
        lepton_pt, lepton_eta = decay(events, mass)
        return (lepton_pt.min(axis=0) > min_pt) & (np.abs(lepton_eta).max(axis=0) < 2.4)

    return passes
