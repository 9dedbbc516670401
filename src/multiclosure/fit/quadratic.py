"""χ² as a small quadratic form, so that training never touches the data points.

Linear predictions move in far fewer directions than there are points. Each DIS ratio is a direction of its own. With
all these as the columns of G (points, directions), a prediction is G·z, where z holds linear functions of the PDF
and then the ratios. χ² of any subset of these points is a quadratic form in z. Hadronic data are left out.

The directions come from the forward map, the covariance and a fixed sample of random networks. No data enter.
"""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.inputs import FitInputs

SAMPLES = 1000
THRESHOLD = 5e-4
"""A direction is dropped if random networks move along it by fewer standard deviations of the data than this."""


class Compression:
    """z is `linear` (·, columns) times the PDF, followed by the ratios.

    `linear` is upper triangular in the `columns` that the data depend on, and zero in the others.
    """

    def __init__(self, problem: FitInputs, exponents: network.Exponents = network.EXPONENTS) -> None:
        self.problem = problem
        self.metric = metric = Metric(problem.other_covariance)
        tables = problem.tables.copy()
        tables[problem.ratios] = 0
        white = metric.whiten(tables)
        if len(problem.x):
            family = _random_networks(problem.x, exponents) / np.sqrt(SAMPLES)
        else:  # each parameter moves by a million times its own uncertainty
            family = np.diag(1e6 / np.maximum(np.linalg.norm(white, axis=0), 1e-100))
        reach = np.linalg.norm(white, axis=0) * np.linalg.norm(family, axis=1)
        for each in problem.hadronic:
            reach[each.observable.columns] = np.inf
        self.columns = np.flatnonzero(reach > THRESHOLD / 10)
        tables, white, family = tables[:, self.columns], white[:, self.columns], family[self.columns]

        # The singular vectors of the whitened predictions. Cutting a covariance down never raises a χ², so what
        # is negligible for all the points is negligible for any training set.
        root = np.linalg.qr(white, mode="r")
        left, singular, right = np.linalg.svd(root @ family, full_matrices=False)
        kept = singular > THRESHOLD
        rotation, triangle = np.linalg.qr(left[:, kept].T @ root)
        self.linear = np.zeros((len(triangle), problem.tables.shape[1]))
        self.linear[:, self.columns] = triangle

        own = np.zeros((len(tables), len(problem.ratios)))
        own[problem.ratios, np.arange(own.shape[1])] = 1
        self.directions = np.hstack([tables @ (family @ (right[kept].T / singular[kept]) @ rotation), own])
        self.weighed = metric.weigh(self.directions)
        self.gram = self.directions.T @ self.weighed


def _random_networks(x: FloatArray, exponents: network.Exponents) -> FloatArray:
    """PDFs (columns, SAMPLES) of random networks, with weights a few times those of trained ones."""
    normal = (generator := np.random.default_rng(0)).standard_normal
    first = np.tanh(normal((SAMPLES, 25, 3)) @ np.array([2 * x, 1.2 * np.log(x), np.full_like(x, 2)]))
    second = np.tanh(0.6 * normal((SAMPLES, 20, 25)) @ first + 2 * normal((SAMPLES, 20, 1)))
    outputs = 0.5 * normal((SAMPLES, len(exponents), 20)) @ second
    shapes = [network.preprocessing(*network.draw_exponents(exponents, generator), x) for _ in range(SAMPLES)]
    return (outputs * shapes).reshape(SAMPLES, -1).T
