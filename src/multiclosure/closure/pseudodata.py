"""Level 1 and level 2 pseudodata, and the split into training and validation points.

Level 0 is the truth's prediction itself. Negative values are kept: redrawing them would bias the mean.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.closure.streams import Streams
from multiclosure.data.covariance import Covariance


@dataclass(frozen=True)
class Outliers:
    """In each universe, `count` of a dataset's `candidates` are moved up or down by their `distances` (points,)."""

    dataset: str
    candidates: IntArray
    count: int
    distances: FloatArray

    def draw(self, generator: np.random.Generator) -> FloatArray:
        """The displacement (points of the dataset,) in one universe."""
        signs = np.zeros(len(self.distances))
        signs[generator.choice(self.candidates, self.count, replace=False)] = generator.choice([-1, 1], self.count)
        return signs * self.distances

    @property
    def sigma(self) -> FloatArray:
        """The standard deviation (points of the dataset,) of the displacement."""
        chance = np.zeros(len(self.distances))
        chance[self.candidates] = self.count / len(self.candidates)
        return np.sqrt(chance) * np.abs(self.distances)


@dataclass(frozen=True)
class Level1:
    """The distribution of a universe's data: `centre` (points,), plus Gaussian `noise`, plus any `outliers`."""

    centre: FloatArray
    noise: Covariance
    outliers: Sequence[Outliers] = ()

    @property
    def covariance(self) -> Covariance:
        """The covariance of the data, to which the outliers add."""
        covariance = self.noise
        for outliers in self.outliers:
            covariance = covariance.plus_scatter([outliers.dataset], outliers.sigma)
        return covariance

    def draw(self, streams: Streams) -> FloatArray:
        """The data (points,) of one universe, Eq. (9) of arXiv:2503.17447."""
        data = self.centre + _noise(self.noise, streams, "level 1")
        for outliers in self.outliers:
            data[self.noise.rows[outliers.dataset]] += outliers.draw(streams.generator("outliers", outliers.dataset))
        return data

    def fluctuations(self, generator: np.random.Generator, count: int) -> FloatArray:
        """The data minus their centre (points, count) in so many toy universes."""
        toys = self.noise.draw(generator, count)
        for outliers in self.outliers:
            toys[self.noise.rows[outliers.dataset]] += np.transpose([outliers.draw(generator) for _ in range(count)])
        return toys


def level2(data: FloatArray, covariance: Covariance, streams: Streams, factor: float = 1.0) -> FloatArray:
    """One replica of the data, Eq. (2), with a `factor` on its noise. `covariance` is what the fit is given."""
    return data + factor * _noise(covariance, streams, "level 2")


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


def diagonal_mask(n_points: int, fraction: float, streams: Streams) -> BoolArray:
    """True for floor(fraction × N) random eigenvectors of the whole correlation matrix. See `DiagonalMetric`."""
    return streams.generator("diagonal split").permutation(n_points) < math.floor(fraction * n_points)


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
