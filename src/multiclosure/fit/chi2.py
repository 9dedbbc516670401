"""The two ways to split χ² into training and validation: by points, and by eigenvectors."""

import copy
import functools

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.data.metric import Dense, Metric

DEGENERATE = 1e-9
"""Eigenvalues of a correlation matrix count as equal if they differ by less than this share of the largest."""


class AlongEigenvectors(Dense):
    """A covariance that is whitened along the eigenvectors of its correlation matrix, in the order of their values."""

    @functools.cached_property
    def whitener(self) -> FloatArray:
        sigma = np.sqrt(self.matrix.diagonal())
        eigenvalues, eigenvectors = np.linalg.eigh(self.matrix / np.outer(sigma, sigma))
        whitener = (eigenvectors / np.sqrt(eigenvalues)).T / sigma
        # Any mixture of eigenvectors with equal eigenvalues is one too, and rounding would choose among them. So they
        # are chosen to diagonalise the number of the row as well. For uncorrelated data they are then the points.
        positions = np.arange(len(sigma))
        is_gap = np.diff(eigenvalues) > DEGENERATE * eigenvalues[-1]
        for equal in np.split(positions, np.flatnonzero(is_gap) + 1):
            if len(equal) > 1:
                vectors = eigenvectors[:, equal]
                _, mixtures = np.linalg.eigh(vectors.T * positions @ vectors)
                whitener[equal] = mixtures.T @ whitener[equal]
        return whitener

    def counting(self, kept: BoolArray) -> Dense:
        """Return the block that counts only the eigenvectors that are `kept`."""
        fewer = copy.copy(self)
        fewer.whitener = self.whitener * kept[:, None]
        return fewer


class DiagonalMetric(Metric):
    """The metric of the diagonal split.

    A block's eigenvectors take the places of its rows. So a training mask is one of the whitened residuals.
    """

    blocks: list[tuple[IntArray, AlongEigenvectors]]

    def restricted(self, kept: BoolArray) -> Metric:
        """Return the metric that counts only the eigenvectors that are `kept`."""
        return Metric([(rows, block.counting(kept[rows])) for rows, block in self.blocks])


def along_eigenvectors(metric: Metric) -> DiagonalMetric:
    """Return the same χ², in the form that the diagonal split needs."""
    return DiagonalMetric([(rows, AlongEigenvectors(matrix)) for rows, matrix in metric.submatrices()])


def n_sigma(chi2: FloatArray, n_points: int) -> FloatArray:
    """How many standard deviations an unnormalised χ² of `n_points` lies above its mean.

    Eq. (18) of arXiv:2503.17447.

    >>> float(n_sigma(np.array(220.0), n_points=200))
    1.0
    """
    return (chi2 - n_points) / np.sqrt(2 * n_points)
