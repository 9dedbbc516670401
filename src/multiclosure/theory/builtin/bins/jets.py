"""The bins of the datasets of jets and of photons. Momenta and masses are in GeV."""

import numpy as np

from multiclosure.arrays import BoolArray
from multiclosure.theory.builtin import matrix_elements
from multiclosure.theory.builtin.bins.binning import (
    BOTH_SIGNS,
    IN_FEMTOBARN,
    Bin,
    Binning,
    both_particles,
    geometric_centre,
    width,
)
from multiclosure.theory.builtin.collisions import Term
from multiclosure.theory.builtin.phase_space import Events, Range, Region

ATLAS_PHOTON_ETA = (0, 0.6), (0.6, 1.37), (1.56, 1.81), (1.81, 2.37)
"""The bins in a photon's |η|. They do not adjoin, so their centres in nnpdf-data are not enough."""

ATLAS_PHOTON_MIN_ET = 125


def _single_particle(binning: Binning, pt: Range, rapidity: Range) -> Region:
    return Region(binning.energy, "pt", pt, rapidity, rapidity_of="particle", angle=(-3.5, 3.5))


def photons(binning: Binning) -> list[Bin]:
    """Return the bins of dσ/dET in fb/GeV of ATLAS's isolated photons, in ranges of |η|."""
    pt_ranges = binning.ranges("pT", "ET", start=ATLAS_PHOTON_MIN_ET)
    bins = []
    for eta_centre, pt in zip(binning.centres["eta"], pt_ranges, strict=True):
        eta = next((low, high) for low, high in ATLAS_PHOTON_ETA if low < eta_centre < high)
        region = _single_particle(binning, pt, eta)
        factor = BOTH_SIGNS * IN_FEMTOBARN / width(pt)
        bins.append(Bin([Term(matrix_elements.photon, region, geometric_centre(pt), factor)]))
    return bins


def inclusive_jets(binning: Binning) -> list[Bin]:
    """Return the bins of d²σ/dpT dy in pb/GeV of inclusive jets."""
    bins = []
    for rapidity, pt in zip(binning.ranges("y"), binning.ranges("pT"), strict=True):
        region = _single_particle(binning, pt, rapidity)
        bins.append(Bin([Term(matrix_elements.jets, region, geometric_centre(pt), 1 / width(pt, rapidity))]))
    return bins


def dijets(binning: Binning) -> list[Bin]:
    """Return the bins of a distribution in the mass of two jets and in a rapidity.

    ATLAS's rapidity is half the jets' difference, and CMS's is the larger |y|. Particle 3 is the more forward jet. The
    scale is a typical pT of the jets at the bin's lower edges.
    """
    bins = []
    for y, mass in zip(binning.ranges("ystar", "ymax"), binning.ranges("m_jj"), strict=True):
        if "ystar" in binning.centres:
            region = Region(binning.energy, "mass", mass, (-3, 3), angle=y, cut=both_particles(100, (-3, 3)))
            scale = mass[0] / (2 * np.cosh(y[0]))
            factor = IN_FEMTOBARN / width(mass, y)
        else:
            region = Region(
                binning.energy, "mass", mass, y, rapidity_of="particle", angle=(0, y[1]), cut=_cms_dijet_cut
            )
            scale = mass[0] / (2 * np.cosh(0.7 * y[0]))
            factor = 1 / width(mass, y)
        bins.append(Bin([Term(matrix_elements.jets, region, scale, factor)]))
    return bins


def dijets_by_pt(binning: Binning) -> list[Bin]:
    """Return the bins of d³σ/dpT dy* dyb in pb/GeV, with y* and yb half the difference and half the sum of two y."""
    bins = []
    for yb, ystar, pt in zip(binning.ranges("yb"), binning.ranges("ystar"), binning.ranges("pTavg"), strict=True):
        region = Region(binning.energy, "pt", pt, yb, angle=ystar, cut=both_particles(50, (-3, 3)))
        bins.append(Bin([Term(matrix_elements.jets, region, geometric_centre(pt), BOTH_SIGNS / width(pt, yb, ystar))]))
    return bins


def _cms_dijet_cut(events: Events) -> BoolArray:
    """Keep the events with both jets above 30 GeV in which particle 3 has the larger |y|."""
    return (events.pt > 30) & (events.y4 > -events.y3)
