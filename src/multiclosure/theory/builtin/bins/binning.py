"""A dataset's bin edges, and what the recipes of all processes share. Momenta and masses are in GeV."""

from dataclasses import dataclass, field

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import kinematics
from multiclosure.data.commondata import load_edges, load_points
from multiclosure.theory.builtin.collisions import Term
from multiclosure.theory.builtin.phase_space import Cut, Events, Range

# These factors convert a cross section from pb.
IN_FEMTOBARN = 1e3
IN_NANOBARN = 1e-3

BOTH_SIGNS = 2
"""The factor for a bin in |y| that is integrated over positive y alone."""

ANY_RAPIDITY = (-6.0, 6.0)
TEVATRON_ENERGY = 1960


@dataclass(frozen=True)
class Bin:
    """One row of a dataset: the sum of the terms in the `numerator`, over the sum of any in the `denominator`."""

    numerator: list[Term]
    denominator: list[Term] = field(default_factory=list)


class Binning:
    """The kinematics of a dataset in nnpdf-data.

    Attributes:
        name: The dataset's name.
        centres: The centre of each row's bin (rows,), by variable.
        n_rows: The number of rows before cuts.
        energy: The collision energy √s.
        target: What the proton collides with at a collider.
    """

    def __init__(self, name: str) -> None:
        entry = DatasetInput(dataset=name)
        self.name = name
        self.centres = load_points(entry)
        self.n_rows = len(self.centres["index"])
        self.energy = kinematics.energy(name, self.centres)
        self.target = "antiproton" if self.energy == TEVATRON_ENERGY else "proton"
        self._edges = load_edges(entry)

    def ranges(self, *variables: str, start: float = 0) -> list[Range]:
        """Return the lower and the upper edge of each row's bin. For a squared mass they are the edges in the mass.

        Args:
            variables: The names that the variable may have. The first one that the set has is used.
            start: The lowest edge, for a set that lists only the centres of its bins. Its bins are taken to adjoin. A
                repeated centre repeats the bin, and one below the previous centre begins a new run of bins at `start`.
        """
        variable = next(variable for variable in variables if variable in self.centres)
        power = 0.5 if variable in ("m_ll2", "m_Z2") else 1
        if np.isfinite(self._edges[variable]).all():
            return [(low, high) for low, high in self._edges[variable] ** power]
        ranges = []
        low = start
        high = start
        previous_centre = -np.inf
        for centre in self.centres[variable] ** power:
            if centre < previous_centre:
                low = start
            elif centre > previous_centre:
                low = high
            high = 2 * centre - low
            ranges.append((low, high))
            previous_centre = centre
        return ranges


def width(*ranges: Range) -> float:
    """Return the width of a bin, which in several variables is the product of their widths."""
    return float(np.prod([high - low for low, high in ranges]))


def geometric_centre(span: Range) -> float:
    """Return the geometric mean of a range's ends."""
    return float(np.sqrt(span[0] * span[1]))


def inside(values: FloatArray, span: Range) -> BoolArray:
    """Say which values lie strictly within a range."""
    return (span[0] < values) & (values < span[1])


def both_particles(min_pt: float, first: Range = ANY_RAPIDITY, second: Range | None = None) -> Cut:
    """Return the cut that needs both particles above `min_pt`, with one in each range of rapidity.

    Without a `second` range, both must be in the `first`. At leading order the two particles have the same pT, so
    where an experiment has two thresholds on it, the lower one is used.
    """
    other = second or first

    def passes(events: Events) -> BoolArray:
        in_order = inside(events.y3, first) & inside(events.y4, other)
        swapped = inside(events.y4, first) & inside(events.y3, other)
        return (events.pt > min_pt) & (in_order | swapped)

    return passes
