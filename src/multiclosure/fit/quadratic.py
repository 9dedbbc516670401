"""χ² as a small quadratic form, so that training never touches the data points.

Predictions move in far fewer directions than there are points. With those directions as the columns of G
(points, directions), a prediction is G·z. The coordinates z are linear in the PDF for linear observables, and
linear in the exact ratios for the others. χ² of any subset of points is then a quadratic form in z.

The directions come from the forward map, the covariance and a fixed sample of random networks. No truth or data enter.
"""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.problem import Problem, Replica

SAMPLES = 1000
THRESHOLD = 4e-4
"""A direction is dropped if random networks move along it by fewer standard deviations of the data than this."""

PROTON_LIKE = (2, 2, 2, 1, 1.5, 1, 1, 2)
"""Rough sizes of the flavours, beside their preprocessing factors."""


@dataclass(frozen=True)
class Form:
    """One replica's χ² = δᵀ·matrix·δ + 2 vector·δ + constant, with δ = z − centre.

    The last three have a first axis for training and validation. The centre is the replica's data, which keeps
    every term near the size of χ² itself, so that single precision suffices.
    """

    centre: FloatArray
    matrix: FloatArray
    vector: FloatArray
    constant: FloatArray


class Compression:
    """z joins `linear` (·, columns) times the PDF and `of_ratios` (·, ratios) times the predicted ratios."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.metric = metric = Metric(problem.covariance)
        outputs, shapes = _random_networks(problem.x)

        tables = problem.tables.copy()
        tables[problem.ratios] = 0
        linear, self.linear = _directions(metric, tables, (outputs * shapes).reshape(SAMPLES, -1).T)

        # A ratio needs PDFs of a physical sign, or its denominator could vanish.
        physical = (np.exp(0.1 * outputs) * shapes * np.array(PROTON_LIKE)[:, None]).reshape(SAMPLES, -1).T
        ratios = (problem.tables[problem.ratios] @ physical) / (problem.denominators @ physical)
        placing = np.zeros((len(tables), len(problem.ratios)))
        placing[problem.ratios, np.arange(len(problem.ratios))] = 1
        of_ratios, self.of_ratios = _directions(metric, placing, ratios)

        self.directions = np.hstack([linear, of_ratios])
        self.weighed = metric.weigh(self.directions)
        self.gram = self.directions.T @ self.weighed
        self.inverse_gram = np.linalg.inv(self.gram)

    def form(self, replica: Replica) -> Form:
        centre = self.inverse_gram @ (replica.data @ self.weighed)
        rest = (self.directions @ centre - replica.data)[:, None]
        weighed = self.metric.weigh(rest)
        # The residual is G·δ + rest. The centre is the least-squares one, so Gᵀ Ω rest = 0 over all points.
        total = np.pad(self.gram, (0, 1))
        total[-1, -1] = (rest.T @ weighed).item()
        vectors = np.hstack([self.directions, rest]), np.hstack([self.weighed, weighed])
        both = np.array(self.metric.split(*vectors, total, replica.training))
        return Form(centre, both[:, :-1, :-1], both[:, :-1, -1], both[:, -1, -1])


def _directions(metric: Metric, tables: FloatArray, family: FloatArray) -> tuple[FloatArray, FloatArray]:
    """G and P with tables·f ≈ G·P·f, for every f that is like the columns of `family`.

    G is orthonormal under C⁻¹. Cutting a covariance down never raises a χ², so what is small for all points is
    small for any training set.
    """
    white = metric.whiten(tables)
    family = family / np.sqrt(SAMPLES)
    _, singular, right = np.linalg.svd(np.linalg.qr(white, mode="r") @ family, full_matrices=False)
    kept = singular > THRESHOLD
    combinations = family @ right[kept].T / singular[kept]
    return tables @ combinations, (white @ combinations).T @ white


def _random_networks(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Outputs and preprocessing factors (SAMPLES, flavours, nodes) of networks a little wilder than trained ones."""
    normal = (generator := np.random.default_rng(0)).standard_normal
    first = np.tanh(normal((SAMPLES, 25, 3)) @ np.array([x, 0.7 * np.log(x), np.ones_like(x)]))
    second = np.tanh(0.5 * normal((SAMPLES, 20, 25)) @ first + normal((SAMPLES, 20, 1)))
    shapes = [network.preprocessing(*network.draw_exponents(generator), x) for _ in range(SAMPLES)]
    return 0.5 * normal((SAMPLES, network.ALPHA.shape[1], 20)) @ second, np.array(shapes)
