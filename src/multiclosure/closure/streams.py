"""Random streams, each a function of its labels alone. That is what pairs the draws of different fits."""

import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from multiclosure.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Streams:
    """The streams of one fit (with no `replica`) or of one replica."""

    seed: int
    fit: int
    replica: int | None = None

    def generator(self, purpose: str, dataset: str | None = None) -> np.random.Generator:
        label = json.dumps([self.seed, purpose, self.fit, self.replica, dataset])
        return np.random.Generator(np.random.PCG64(int.from_bytes(hashlib.sha256(label.encode()).digest())))

    def named_normals(self, purpose: str, names: Sequence[str]) -> FloatArray:
        """One standard normal for each name, whatever other names are asked for.

        A replica needs thousands, so each comes straight from a hash, with no generator to seed.
        """
        prefix = json.dumps([self.seed, purpose, self.fit, self.replica]).encode()
        distinct, positions = _without_repeats(tuple(names))
        digests = b"".join([hashlib.blake2b(prefix + name, digest_size=8).digest() for name in distinct])
        return ndtri(((np.frombuffer(digests, "<u8") >> 12) + 0.5) / 2**52)[positions]


@functools.lru_cache(maxsize=4)
def _without_repeats(names: tuple[str, ...]) -> tuple[list[bytes], IntArray]:
    """Each of the `names` once, and where each is among those. Datasets share most of their systematics."""
    position: dict[str, int] = {}
    positions = np.array([position.setdefault(name, len(position)) for name in names], dtype=int)
    return [name.encode() for name in position], positions
