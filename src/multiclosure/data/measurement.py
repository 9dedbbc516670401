"""The values of one dataset, with every source of their uncertainty."""

from collections import Counter
from dataclasses import dataclass

from multiclosure.arrays import FloatArray, IntArray

UNCORRELATED, CORRELATED = ("UNCORR", "THEORYUNCORR"), ("CORR", "THEORYCORR")
THEORY = "Theory covariance "
"""How the names start of the systematics that stand for one."""
TYPES = (*UNCORRELATED, *CORRELATED, "SKIP")


@dataclass(frozen=True)
class Source:
    """One source of uncertainty, as nnpdf-data describes it.

    `treatment` is ADD or MULT. `type` is UNCORR, CORR, SKIP, their THEORY forms, or the name under which
    datasets share the source.
    """

    name: str
    treatment: str
    type: str


@dataclass(frozen=True)
class Measurement:
    """Measured `values` (points,) and the `sizes` (points, sources) of their uncertainties, in the same units.

    `kinematics` (points, 3) are x, the other hadron's x and Q², where they are known.
    """

    name: str
    index: IntArray
    values: FloatArray
    sources: tuple[Source, ...]
    sizes: FloatArray
    kinematics: FloatArray

    def systematics(self) -> dict[str, int]:
        """The position of each correlated source, by a label that is the same in the datasets that share it.

        If several sources have one shared name, the second is shared with the second of another dataset, and so on.
        """
        labels, seen = dict[str, int](), Counter[str]()
        for position, source in enumerate(self.sources):
            if source.type not in (*UNCORRELATED, "SKIP"):
                label = f"{self.name}:{source.name}" if source.type in CORRELATED else source.type
                seen[label] += 1
                labels[label if seen[label] == 1 else f"{label}:{seen[label]}"] = position
        return labels
