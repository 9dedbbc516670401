"""What each hadronic dataset measures: its process, bins, fiducial cuts and units.

At leading order two leptons have the same pT, so of two thresholds on it the lower one applies.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data.commondata import load_edges, load_points
from multiclosure.data.kinematics import energy
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin import processes
from multiclosure.theory.builtin.collisions import Term
from multiclosure.theory.builtin.phase_space import Cut, Events, Range, Region, decay
from multiclosure.theory.builtin.processes import Current

FEMTOBARN, NANOBARN = 1e3, 1e-3
ANYWHERE = (-6.0, 6.0)
Z_WINDOW, WIDE_Z_WINDOW, W_WINDOW = (66.0, 116.0), (60.0, 120.0), (40.0, 200.0)


@dataclass(frozen=True)
class Bin:
    """A point: the sum of the terms `above`, over the sum of any `below`."""

    above: list[Term]
    below: list[Term]


class Kinematics:
    def __init__(self, name: str) -> None:
        self.name, entry = name, DatasetInput(dataset=name)
        self.points, self.edges = load_points(entry), load_edges(entry)
        self.count = len(self.points["index"])
        self.energy = energy(name, self.points)
        self.target = "antiproton" if self.energy == 1960 else "proton"

    def ranges(self, *variables: str, start: float = 0) -> list[Range]:
        """Each row's bin in the first of these variables that the set has, with squared masses as masses.

        Some sets list only centres. Their bins adjoin, and begin again at `start` wherever the centres fall.
        """
        variable = next(filter(self.points.__contains__, variables))
        power = 0.5 if variable in ("m_ll2", "m_Z2") else 1
        if np.isfinite(self.edges[variable]).all():
            return [(low, high) for low, high in self.edges[variable] ** power]
        found, previous = [(start, start)], -np.inf
        for centre in self.points[variable] ** power:
            low = start if centre < previous else found[-1][int(centre > previous)]
            found.append((low, 2 * centre - low))
            previous = centre
        return found[1:]


def of(name: str) -> list[Bin]:
    """Every row of a dataset."""
    recipe = next(recipe for pattern, recipe in _RECIPES.items() if re.search(pattern, name))
    return list(recipe(Kinematics(name)))


def _width(*ranges: Range) -> float:
    return float(np.prod([high - low for low, high in ranges]))


def _centre(span: Range) -> float:
    return float(np.sqrt(span[0] * span[1]))


def _inside(values: FloatArray, span: Range) -> BoolArray:
    return (span[0] < values) & (values < span[1])


def _leptons(pt: float, first: Range = ANYWHERE, second: Range | None = None) -> Cut:
    """One lepton in each range of pseudorapidity, or both in the first."""
    other = second or first
    return lambda e: (
        (e.pt > pt) & (_inside(e.y3, first) & _inside(e.y4, other) | _inside(e.y4, first) & _inside(e.y3, other))
    )


def _mass_of(current: Current, window: Range) -> float:
    return current.peak[0] if window[0] <= current.peak[0] + 1 and current.peak[0] - 1 <= window[1] else _centre(window)


def _pair(k: Kinematics, window: Range, rapidity: Range, cut: Cut | None, factor: float) -> Term:
    region = Region(
        k.energy, "mass", window, rapidity, angle=(-2.5, 2.5) if cut else (-5, 5), peak=Current(0).peak, cut=cut
    )
    return Term(Current(0).drell_yan, region, _mass_of(Current(0), window), factor, k.target)


def _fixed_target(k: Kinematics) -> Iterator[Bin]:
    """Points, as narrow bins. E866 quotes M³ dσ/dM dy, and E605 quotes s dσ/d√τ dy, both in nb GeV²."""
    for mass, y in zip(np.sqrt(k.points["M2"]), k.points["y"], strict=True):
        window, rapidity = (0.999 * mass, 1.001 * mass), (y - 0.001, y + 0.001)
        factor = (k.energy if "E605" in k.name else mass) ** 3 * NANOBARN / _width(window, rapidity)
        term = _pair(k, window, rapidity, None, factor)
        if "E906" in k.name:
            term = replace(term, region=_seaquest(term.region, mass / k.energy * np.exp(-y)))
        if "RATIO" in k.name:
            yield Bin([replace(term, target="deuteron")], [term])
        else:
            yield Bin([replace(term, target="copper" if "E605" in k.name else "proton")], [])


def _seaquest(region: Region, x2: float) -> Region:
    """E906 bins the target's x alone. Its spectrometer takes masses above 4.5 GeV and the beam's x up to 0.8, and
    the more of them the more forward they go, which is modelled as an acceptance proportional to x1 − x2."""

    def acceptance(e: Events) -> FloatArray:
        return (e.x1 - e.x2) * (e.x1 < 0.8) * _inside(e.x2, (0.9 * x2, 1.1 * x2))

    return replace(region, span=(4.5, np.sqrt(0.8 * 1.1 * x2) * region.energy), rapidity=(0, 1), cut=acceptance)


_CENTRAL, _MUONS, _FORWARD = (-2.5, 2.5), (-2.4, 2.4), (2.0, 4.5)
_Z_RAPIDITY: dict[str, tuple[Range | float, Cut | None, float]] = {
    # The mass window or the lowest edge of the mass bins, the cuts, and the units. A factor 2 adds the bin at −y.
    "CDF_Z0": (Z_WINDOW, None, 1),
    "D0_Z0": ((71, 111), None, 1),
    "ATLAS_Z0_7TEV_36PB": (Z_WINDOW, _leptons(20), FEMTOBARN),
    "ATLAS_Z0_7TEV_46FB_CC": (46, _leptons(20, _CENTRAL), FEMTOBARN),
    "ATLAS_Z0_7TEV_46FB_CF": (66, _leptons(20, _CENTRAL, (2.5, 4.9)), FEMTOBARN),
    "ATLAS_Z0_8TEV_HIMASS": (116, _leptons(30, _CENTRAL), 2),
    "ATLAS_Z0_8TEV_LOWMASS": (46, _leptons(20, _MUONS), FEMTOBARN),
    "CMS_Z0_7TEV": (20, _leptons(9, _MUONS), 2 * FEMTOBARN),
    "LHCB_Z0": (WIDE_Z_WINDOW, _leptons(20, _FORWARD), FEMTOBARN),
}


def _z_rapidity(k: Kinematics) -> Iterator[Bin]:
    masses, cut, unit = next(each for start, each in _Z_RAPIDITY.items() if k.name.startswith(start))
    windows = [masses] * k.count if isinstance(masses, tuple) else k.ranges("m_ll2", "m_Z2", start=masses)
    rapidities = k.ranges("y", "abs_y", "abs_eta", start=1.2 if "_CF" in k.name else 0)
    total = [_pair(k, windows[0], (-3, 3), None, 1)] if k.name.startswith("D0") else []
    for window, y in zip(windows, rapidities, strict=True):
        per = 1 if re.match("LHCB.*MUON_Y", k.name) else _width(y, window) if "LOWMASS" in k.name else _width(y)
        yield Bin([_pair(k, window, y, cut, unit / per)], total)


def _z_mass(k: Kinematics) -> Iterator[Bin]:
    if "TOT" in k.name:
        yield Bin([_pair(k, Z_WINDOW, _CENTRAL, _leptons(25, _CENTRAL), FEMTOBARN)], [])
        return
    cut = _leptons(6, _MUONS) if "LOMASS" in k.name else _leptons(25, _CENTRAL)
    for window in k.ranges("m_ll", start=116):
        yield Bin([_pair(k, window, _CENTRAL, cut, FEMTOBARN / _width(window))], [])


_W_LEPTON_PT = {"ELECTRON": 35, "LHCB|36PB": 20, "": 25}


def _w_lepton(k: Kinematics) -> Iterator[Bin]:
    """A set of cross sections has all its W⁺ rows first, but for ATLAS at 13 TeV."""
    pt = next(value for pattern, value in _W_LEPTON_PT.items() if re.search(pattern, k.name))

    def term(charge: int, eta: Range, factor: float) -> Term:
        current = Current(charge)
        region = Region(
            k.energy, "mass", W_WINDOW, eta, "particle", (-2.5, 2.5), peak=current.peak, cut=lambda e: e.pt > pt
        )
        return Term(current.drell_yan, region, sm.W_MASS, factor, k.target)

    if "TOT" in k.name:
        yield from (Bin([term(charge, _CENTRAL, FEMTOBARN)], []) for charge in (-1, 1))
        return
    for row, eta in enumerate(k.ranges("y", "eta", "abs_eta")):
        if "ASY" in k.name:
            yield Bin([term(1, eta, 1), term(-1, eta, -1)], [term(1, eta, 1), term(-1, eta, 1)])
        else:
            unit = FEMTOBARN / (1 if k.name.startswith("LHCB") else _width(eta))
            yield Bin([term(1 if row < k.count / 2 else -1, eta, unit)], [])


def _boson_pt(k: Kinematics) -> Iterator[Bin]:
    current = Current({"WP": 1, "WM": -1}.get(k.name.split("_")[-1][:2], 0))
    windows = [W_WINDOW] * k.count if current.charge else k.ranges("m_ll2", "m_Z2")
    rapidities = [(0.0, 4.0)] * k.count if current.charge else k.ranges("y", "abs_y")
    for window, y, pt in zip(windows, rapidities, k.ranges("pT"), strict=True):
        mass = _mass_of(current, window)

        def cut(e: Events, mass: float = mass) -> BoolArray:
            lepton_pt, eta = decay(e, mass)
            if current.charge:
                return (e.pt > 30) & (lepton_pt.min(axis=0) > 25) & (np.abs(eta[0]) < 2.47)
            return (lepton_pt.min(axis=0) > (10 if k.name.startswith("CMS") else 20)) & (np.abs(eta).max(axis=0) < 2.4)

        region = Region(k.energy, "pt", (max(pt[0], 1), pt[1]), y, "particle", (-4, 4), (mass, 0), cut=cut)
        per = _width(pt, y) if k.name.startswith("CMS") else _width(pt)
        yield Bin(
            [Term(current.with_jet(window), region, np.hypot(mass, _centre(region.span)), 2 * FEMTOBARN / per)], []
        )


def _inclusive(k: Kinematics) -> Iterator[Bin]:
    """Jets and photons."""
    if "_PH_" in k.name:
        regions = (0, 0.6), (0.6, 1.37), (1.56, 1.81), (1.81, 2.37)
        rapidities = [next(each for each in regions if each[0] < eta < each[1]) for eta in k.points["eta"]]
    else:
        rapidities = k.ranges("y")
    for y, pt in zip(rapidities, k.ranges("pT", "ET", start=125), strict=True):
        region = Region(k.energy, "pt", pt, y, "particle", (-3.5, 3.5))
        if "_PH_" in k.name:
            yield Bin([Term(processes.photon, region, _centre(pt), 2 * FEMTOBARN / _width(pt))], [])
        else:
            yield Bin([Term(processes.jets, region, _centre(pt), 1 / _width(pt, y))], [])


def _dijets(k: Kinematics) -> Iterator[Bin]:
    """ATLAS bins half the rapidity difference, and CMS the larger |y|. Particle 3 is the more forward jet."""
    for y, mass in zip(k.ranges("ystar", "ymax"), k.ranges("m_jj"), strict=True):
        if "ystar" in k.points:
            region = Region(k.energy, "mass", mass, (-3, 3), angle=y, cut=_leptons(100, (-3, 3)))
            yield Bin([Term(processes.jets, region, mass[0] / (2 * np.cosh(y[0])), FEMTOBARN / _width(mass, y))], [])
        else:
            region = Region(
                k.energy, "mass", mass, y, "particle", (0, y[1]), cut=lambda e: (e.pt > 30) & (e.y4 > -e.y3)
            )
            yield Bin([Term(processes.jets, region, mass[0] / (2 * np.cosh(0.7 * y[0])), 1 / _width(mass, y))], [])


def _top(k: Kinematics) -> Iterator[Bin]:
    """Pairs and single tops: totals, their ratio, and distributions with or without normalisation."""
    single, masses = "SINGLETOP" in k.name, (sm.TOP_MASS, 0 if "SINGLETOP" in k.name else sm.TOP_MASS)
    whole = Region(k.energy, "mass", (sum(masses), min(k.energy, 4000)), (-4, 4), masses=masses)
    process = processes.single_top(-1 if "TBAR-" in k.name else 1) if single else processes.top_pair
    total = Term(process, whole, sm.TOP_MASS, 1)
    if "TCHANNEL" in k.name:
        anti = replace(total, process=processes.single_top(-1))
        yield Bin([total, anti], []) if k.name.startswith("CMS_SINGLETOP_7") else Bin([total], [anti])
    elif "TOT" in k.name:
        yield Bin([total], [])
    else:
        rapidities, by_mass = k.ranges("y_t", "y_ttBar"), "m_ttBar" in k.points
        for y, mass in zip(rapidities, k.ranges("m_ttBar") if by_mass else [whole.span] * k.count, strict=True):
            span = max(mass[0], whole.span[0]), mass[1]
            region = replace(whole, span=span, rapidity=y, of="particle" if "y_t" in k.points else "pair")
            factor = (1 if rapidities[0][0] < 0 or "LJ_2016" in k.name else 2) / (
                _width(y, mass) if by_mass else _width(y)
            )
            yield Bin([replace(total, region=region, factor=factor)], [total] if "NORM" in k.name else [])


_RECIPES: dict[str, Callable[[Kinematics], Iterator[Bin]]] = {
    "^DYE": _fixed_target,
    "_Z0_.*(49FB|LOMASS|TOT)": _z_mass,
    "_Z0_": _z_rapidity,
    "_WPWM_": _w_lepton,
    "_(WJ|Z0J)_": _boson_pt,
    "_(1JET|PH)_": _inclusive,
    "_2JET_": _dijets,
    "_(TTBAR|SINGLETOP)_": _top,
}
