"""The buffers that compiled code reads and writes. Python sees them as ordinary numpy arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Buffer = NDArray[Any]
"""A contiguous array of 32-bit floats or integers. Compiled code holds its address, so assign only to its entries."""

CACHE_LINE = 64
HUGE_PAGE = 2**21
GAP = 2 * CACHE_LINE
"""The least number of unused bytes after each buffer."""


def padded(count: int, multiple: int) -> int:
    """Round `count` up to a multiple.

    >>> padded(17, 8)
    24
    """
    return math.ceil(count / multiple) * multiple


@dataclass(frozen=True)
class Link:
    """What joins two stages: the `values` that flow forward, and the loss's `gradient` by them, which flows back."""

    values: Buffer
    gradient: Buffer


class Memory:
    """An allocator of buffers that start on cache lines.

    They share large slabs, for which numpy asks Linux for huge pages. Scattered small pages collide in the cache.
    """

    def __init__(self) -> None:
        self.gaps: list[NDArray[np.uint8]] = []
        """The unused bytes after each buffer. The tests watch them, to show that no code runs past a buffer's end."""
        self._free = np.zeros(0, dtype=np.uint8)

    def copy(self, values: ArrayLike, dtype: type = np.float32) -> Buffer:
        """Return a new buffer that holds these values."""
        source: Buffer = np.asarray(values, dtype=dtype)
        size = padded(source.nbytes, CACHE_LINE) + GAP
        if len(self._free) < size:
            slab = np.zeros(size + 4 * HUGE_PAGE, dtype=np.uint8)
            to_next_page = -slab.ctypes.data % HUGE_PAGE
            self._free = slab[to_next_page:]
        buffer = self._free[: source.nbytes].view(source.dtype).reshape(source.shape)
        buffer[...] = source
        self.gaps.append(self._free[source.nbytes : size])
        self._free = self._free[size:]
        return buffer

    def zeros(self, *shape: int, dtype: type = np.float32) -> Buffer:
        """Return a new buffer of zeros."""
        return self.copy(np.zeros(shape), dtype)

    def link(self, *shape: int) -> Link:
        """Return a new link, whose values and gradient have this shape."""
        return Link(self.zeros(*shape), self.zeros(*shape))
