"""Level 1 and level 2 pseudodata, and the split into training and validation points.

Level 0 is the truth's prediction itself. Negative values are kept: redrawing them would bias the mean.
"""

import math
from collections.abc import Mapping

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.closure.streams import Streams
from multiclosure.data.covariance import Covariance


def level1(level0: FloatArray, covariance: Covariance, seed: int, fit: int) -> FloatArray:
    """One run of the universe, Eq. (9) of arXiv:2503.17447. `covariance` is the true C."""
    return level0 + _noise(covariance, Streams(seed, fit), "level 1")


def level2(data: FloatArray, covariance: Covariance, streams: Streams) -> FloatArray:
    """One replica of the data, Eq. (2). `covariance` is the one that the fit is given."""
    return data + _noise(covariance, streams, "level 2")


def training_mask(covariance: Covariance, fractions: Mapping[str, float], streams: Streams) -> BoolArray:
    """True for floor(fraction × N) random points of each dataset, or with that probability for a lone point."""
    masks = []
    for name, rows in covariance.rows.items():
        if fractions[name] == 1:
            masks.append(np.ones(len(rows), bool))
            continue
        generator = streams.generator("split", name)
        if len(rows) == 1:
            masks.append(generator.random(1) < fractions[name])
        else:
            masks.append(generator.permutation(len(rows)) < math.floor(fractions[name] * len(rows)))
    return np.concatenate(masks)


def _noise(covariance: Covariance, streams: Streams, purpose: str) -> FloatArray:
    """σ·z + Σ_k s_k z_k, with the same standard normals whatever σ and s are."""
    parts = covariance.parts
    of_systematics = streams.named_normals(purpose, [label for part in parts.values() for label in part.labels])
    noise = []
    start = 0
    for name, part in parts.items():
        stop = start + len(part.labels)
        uncorrelated = part.sigma * streams.generator(purpose, name).standard_normal(len(part.sigma))
        noise.append(uncorrelated + part.systematics @ of_systematics[start:stop])
        start = stop
    return np.concatenate(noise)
