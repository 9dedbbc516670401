"""χ² as a small quadratic form, so that training never touches the data points.

Predictions move in far fewer directions than there are points. With those directions as the columns of G
(points, directions), a prediction is G·z. The coordinates z are linear in the PDF for linear observables, and
linear in the exact ratios for the others. χ² of any subset of points is then a quadratic form in z.

The directions come from the forward map, the covariance and a generic family of PDFs. No truth or data enter.
"""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.fit import network
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.problem import Problem, Replica

THRESHOLD = 0.01
"""A direction is dropped if the generic PDFs move along it by fewer standard deviations of the data than this."""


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
        typical, variations = _generic_pdfs(problem.x)

        tables = problem.tables.copy()
        tables[problem.ratios] = 0
        linear, self.linear = _directions(metric, tables, np.column_stack([typical, variations]))

        # A ratio is not linear, so its directions come from a sample, with smaller variations to keep it finite.
        normals = np.random.default_rng(0).standard_normal((variations.shape[1], 1000))
        sample = typical[:, None] + 0.3 * variations @ normals
        ratios = (problem.tables[problem.ratios] @ sample) / (problem.denominators @ sample)
        placing = np.zeros((len(tables), len(problem.ratios)))
        placing[problem.ratios, np.arange(len(problem.ratios))] = 1
        of_ratios, self.of_ratios = _directions(metric, placing, ratios / np.sqrt(ratios.shape[1]))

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
    """G and P with tables·f ≈ G·P·f, for every combination f of the columns of `family`.

    G is orthonormal under C⁻¹. Cutting a covariance down never raises a χ², so what is small for all points is
    small for any training set.
    """
    white = metric.whiten(tables)
    _, singular, right = np.linalg.svd(np.linalg.qr(white @ family, mode="r"), full_matrices=False)
    kept = singular > THRESHOLD
    combinations = family @ right[kept].T / singular[kept]
    return tables @ combinations, (white @ combinations).T @ white


def _generic_pdfs(x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A PDF (columns,) of the preprocessing's shape, and independent variations (columns, columns) of it.

    They are 30% changes of each flavour, correlated over about eight nodes, with a tail of sharper ones.
    """
    alpha, beta = network.ALPHA.mean(axis=0), network.BETA.mean(axis=0)
    shape = network.preprocessing(alpha, beta, x)
    typical = shape * np.array([2.0, 2.0, 2.0, 1.0, 1.5, 1.0, 1.0, 2.0])[:, None]
    distance = np.abs(np.subtract.outer(np.arange(len(x)), np.arange(len(x)))) * np.sqrt(3) / 8
    root = np.linalg.cholesky((1 + distance) * np.exp(-distance))  # Matérn 3/2
    return typical.ravel(), 0.3 * typical.reshape(-1, 1) * np.kron(np.eye(len(shape)), root)
