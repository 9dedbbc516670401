"""The values of one dataset after cuts, with every source of their uncertainty."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from multiclosure.arrays import FloatArray, IntArray

UNCORRELATED = ("UNCORR", "THEORYUNCORR")
"""The types of a source that moves each point independently."""

CORRELATED = ("CORR", "THEORYCORR")
"""The types of a source that moves the points of one dataset together, and that no other dataset shares."""

TYPES = (*UNCORRELATED, *CORRELATED, "SKIP")
"""The types that have a fixed meaning. Any other type is a name under which datasets share a source."""

THEORY = "Theory covariance "
"""The start of the name of every systematic that comes from a theory covariance."""


@dataclass(frozen=True)
class Source:
    """One source of uncertainty, as nnpdf-data describes it.

    Attributes:
        name: Its name within the dataset.
        treatment: ADD if its size is absolute, or MULT if its size is proportional to the value.
        type: One of `TYPES`, or the name under which several datasets share the source.
    """

    name: str
    treatment: str
    type: str


@dataclass(frozen=True)
class Measurement:
    """A dataset's measured values and their uncertainties, after cuts.

    Attributes:
        name: The dataset's name.
        index: The row of each point (points,) in the uncut dataset, counted from 0.
        values: The measured values (points,), in the dataset's units.
        sources: The sources of uncertainty.
        sizes: The signed shift (points, sources) of each value by one standard deviation, in the values' units.
        kinematics: Each point's x, the other hadron's x, and Q² in GeV² (points, 3). An unknown one is NaN.
    """

    name: str
    index: IntArray
    values: FloatArray
    sources: tuple[Source, ...]
    sizes: FloatArray
    kinematics: FloatArray

    def systematics(self) -> dict[str, int]:
        """Return the position in `sources` of each correlated source, by its label.

        A source has the same label in all the datasets that share it. If several sources have one shared name, the
        second is shared with the second of another dataset, and so on.
        """
        positions: dict[str, int] = {}
        occurrences: Counter[str] = Counter()
        for position, source in enumerate(self.sources):
            if source.type in UNCORRELATED or source.type == "SKIP":
                continue
            label = f"{self.name}:{source.name}" if source.type in CORRELATED else source.type
            occurrences[label] += 1
            if occurrences[label] > 1:
                label = f"{label}:{occurrences[label]}"
            positions[label] = position
        return positions

    def with_systematics(self, shifts: Mapping[str, FloatArray]) -> Self:
        """Return the measurement with additive systematics (points,) by shared name, in place of any of those names."""
        if not shifts:
            return self
        kept = [position for position, source in enumerate(self.sources) if source.type not in shifts]
        sources = [*(self.sources[position] for position in kept), *(Source(name, "ADD", name) for name in shifts)]
        sizes = np.column_stack([self.sizes[:, kept], *shifts.values()])
        return replace(self, sources=tuple(sources), sizes=np.ascontiguousarray(sizes))
