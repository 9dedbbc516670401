"""The bins of the datasets of top pairs and of single tops. Masses are in GeV, and cross sections in pb."""

from dataclasses import replace

from multiclosure.theory.builtin import matrix_elements
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.bins.binning import BOTH_SIGNS, Bin, Binning, width
from multiclosure.theory.builtin.collisions import Term
from multiclosure.theory.builtin.phase_space import Region

MAX_MASS = 4000
"""The mass of the final state up to which a total cross section is integrated."""


def top_quarks(binning: Binning) -> list[Bin]:
    """Return the bins of a total cross section, of a ratio of tops to antitops, or of a distribution."""
    name = binning.name
    total = _total(binning)
    if "TCHANNEL" in name:
        antitops = replace(total, process=matrix_elements.single_top(-1))
        if name.startswith("CMS_SINGLETOP_7"):  # this is their sum, and all the others are their ratio
            return [Bin([total, antitops])]
        return [Bin([total], [antitops])]
    if "TOT" in name:
        return [Bin([total])]
    return _distribution(binning, total)


def _total(binning: Binning) -> Term:
    """Return the total cross section of a dataset's process."""
    if "SINGLETOP" in binning.name:
        process = matrix_elements.single_top(-1 if "TBAR-" in binning.name else 1)
        masses = sm.TOP_MASS, 0.0
    else:
        process = matrix_elements.top_pair
        masses = sm.TOP_MASS, sm.TOP_MASS
    span = sum(masses), min(binning.energy, MAX_MASS)
    return Term(process, Region(binning.energy, "mass", span, (-4, 4), masses=masses), sm.TOP_MASS, 1)


def _distribution(binning: Binning, total: Term) -> list[Bin]:
    """Return the bins in the rapidity of the top or of the pair, and perhaps in the pair's mass."""
    rapidities = binning.ranges("y_t", "y_ttBar")
    has_mass_bins = "m_ttBar" in binning.centres
    mass_ranges = binning.ranges("m_ttBar") if has_mass_bins else [total.region.span] * binning.n_rows
    has_negative_bins = rapidities[0][0] < 0
    signs = 1 if has_negative_bins or "LJ_2016" in binning.name else BOTH_SIGNS
    threshold = total.region.span[0]
    denominator = [total] if "NORM" in binning.name else []

    bins = []
    for rapidity, mass in zip(rapidities, mass_ranges, strict=True):
        region = replace(
            total.region,
            span=(max(mass[0], threshold), mass[1]),
            rapidity=rapidity,
            rapidity_of="particle" if "y_t" in binning.centres else "pair",
        )
        divisor = width(rapidity, mass) if has_mass_bins else width(rapidity)
        bins.append(Bin([replace(total, region=region, factor=signs / divisor)], denominator))
    return bins
