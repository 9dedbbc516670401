"""NNPDF4.1's input to the network: x, mapped so that the FK tables' nodes lie evenly between −1 and 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class FeatureScaling:
    """The monotonic cubic in ln x that has the `values` (knots,) at these `x` (knots,)."""

    x: FloatArray
    values: FloatArray

    @classmethod
    def of(cls, nodes: FloatArray, uses: IntArray, n_points: int) -> Self:
        """Interpolate the share of all the sets' nodes that lie below x, as n3fit does.

        The knots are `n_points` of the nodes, evenly spaced among those in use. The second node is a knot as well,
        because the first lies far below any data. So the network is nearly constant where there are none.

        Args:
            nodes: The values of x (nodes,) in rising order. They do not include 1.
            uses: The number of datasets and constraint sets (nodes,) that use each. One that uses the last is taken to
                use x = 1 too, as real FK tables do.
            n_points: The number of evenly spaced knots.
        """
        counts = np.append(uses, uses[-1])
        counts[[0, -1]] = np.maximum(counts[[0, -1]], 1)
        x = np.append(nodes, 1)[counts > 0]
        counts = counts[counts > 0]
        shares = (np.cumsum(counts) - counts[0]) / (counts.sum() - 1)
        evenly_spaced = np.round(np.arange(1, n_points) * (len(x) / (n_points - 1)) - 1).astype(int)
        knots = np.union1d([0, 1], evenly_spaced.clip(0))
        return cls(x[knots], 2 * shares[knots] - 1)

    def __call__(self, x: FloatArray) -> FloatArray:
        """Return the network's input at `x`."""
        from scipy.interpolate import PchipInterpolator  # Only this input needs scipy, which is slow to import.

        return np.asarray(PchipInterpolator(np.log(self.x), self.values)(np.log(x)))
