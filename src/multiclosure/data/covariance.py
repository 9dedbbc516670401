"""The covariance of a list of datasets: C, its t0 form, C^λ, and the form with one dataset weighted."""

import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from multiclosure.arrays import BoolArray, FloatArray, IntArray, orientation
from multiclosure.data.measurement import THEORY, UNCORRELATED, Measurement
from multiclosure.errors import StudyError

SINGULAR = 1e-12
"""A point whose variance, given the points before it, is a smaller share of the whole than this has none."""


@dataclass(frozen=True)
class Part:
    """One dataset's uncorrelated `sigma` (points,) and correlated `systematics` (points, labels).

    Datasets share a systematic where they have the same label.
    """

    sigma: FloatArray
    labels: tuple[str, ...]
    systematics: FloatArray


@dataclass(frozen=True)
class Covariance:
    """C = diag(σ²) + Σ_k s_k s_kᵀ, Eq. (16) of arXiv:2503.17447, kept as its parts by dataset name."""

    parts: Mapping[str, Part]

    @classmethod
    def of(cls, datasets: Sequence[Measurement], t0: Mapping[str, FloatArray] | None = None) -> Self:
        """The published covariance, or with `t0` the one whose MULT sources scale with those predictions."""
        return cls({data.name: _part(data, data.values if t0 is None else t0[data.name]) for data in datasets})

    def rescaled(self, lam: float, scaled: Mapping[str, BoolArray]) -> Self:
        """C^λ, Eq. (17). By dataset, `scaled` (points, labels) marks the entries that λ multiplies."""
        parts = {
            name: replace(part, systematics=part.systematics * np.where(scaled[name], lam, 1))
            for name, part in self.parts.items()
            if name in scaled
        }
        return type(self)({**self.parts, **parts})

    def weighted(self, name: str) -> Self:
        """C_jk / sqrt(w_j w_k), with w = N_data/N_i on this dataset (Eq. 22) and 1 elsewhere."""
        part = self.parts[name]
        scale = np.sqrt(len(part.sigma) / self.n_points)
        return type(self)({**self.parts, name: Part(scale * part.sigma, part.labels, scale * part.systematics)})

    def plus(self, names: Sequence[str], matrix: FloatArray, label: str) -> Self:
        """With a covariance of these datasets' points added, as one systematic for each column of its root."""
        columns, parts = square_root(matrix), dict(self.parts)
        labels = tuple(f"{THEORY}{label} {k}" for k in range(columns.shape[1]))
        for name, rows in self.select(names).rows.items():
            part = parts[name]
            parts[name] = Part(part.sigma, part.labels + labels, np.hstack([part.systematics, columns[rows]]))
        return type(self)(parts)

    def without(self, name: str) -> Self:
        """With this dataset independent of the others, and too uncertain to count. Its rows stay in place."""
        part = self.parts[name]
        sigma = 1e4 * np.hypot(part.sigma, np.linalg.norm(part.systematics, axis=1))
        return type(self)({**self.parts, name: Part(sigma, (), part.systematics[:, :0])})

    def experimental(self) -> Self:
        """Without the theory covariance."""
        masks = {name: np.array(list(map(is_theory, part.labels)), bool) for name, part in self.parts.items()}
        return self.rescaled(0, masks)

    def experimental_groups(self) -> list[list[str]]:
        """Like `groups`, but a theory covariance joins none."""
        labels = {
            name: tuple(label for label in part.labels if not is_theory(label)) for name, part in self.parts.items()
        }
        return type(self)({name: replace(part, labels=labels[name]) for name, part in self.parts.items()}).groups()

    def systematics(self, labels: Sequence[str], names: Collection[str] | None = None) -> FloatArray:
        """These systematics (points, labels), on the points of all datasets or of the named ones alone."""
        result = np.zeros((self.n_points, len(labels)))
        for name in self.parts if names is None else names:
            _, theirs, ours = np.intersect1d(labels, self.parts[name].labels, return_indices=True)
            result[np.ix_(self.rows[name], theirs)] = self.parts[name].systematics[:, ours]
        return result

    @property
    def labels(self) -> list[str]:
        """Those of all the correlated systematics."""
        return sorted({label for part in self.parts.values() for label in part.labels})

    def draw(self, generator: np.random.Generator, count: int) -> FloatArray:
        """Noise (points, count) with this covariance."""
        sigma, systematics = np.concatenate([part.sigma for part in self.parts.values()]), self.systematics(self.labels)
        uncorrelated = sigma[:, None] * generator.standard_normal((len(sigma), count))
        return uncorrelated + systematics @ generator.standard_normal((systematics.shape[1], count))

    def select(self, names: Sequence[str]) -> Self:
        return type(self)({name: self.parts[name] for name in names})

    @property
    def n_points(self) -> int:
        return sum(len(part.sigma) for part in self.parts.values())

    @functools.cached_property
    def rows(self) -> dict[str, IntArray]:
        """Each dataset's rows of the matrix."""
        ends = np.cumsum([len(part.sigma) for part in self.parts.values()])
        return dict(zip(self.parts, np.split(np.arange(self.n_points), ends[:-1]), strict=True))

    def matrix(self) -> FloatArray:
        """The dense matrix (points, points)."""
        result = np.diag(np.concatenate([part.sigma**2 for part in self.parts.values()]))
        for (a, first), (b, second) in itertools.combinations_with_replacement(self.parts.items(), 2):
            shared, i, j = np.intersect1d(first.labels, second.labels, return_indices=True)
            if len(shared):
                block = first.systematics[:, i] @ second.systematics[:, j].T
                result[np.ix_(self.rows[a], self.rows[b])] += block
                if a != b:
                    result[np.ix_(self.rows[b], self.rows[a])] += block.T
        return result

    def groups(self) -> list[list[str]]:
        """The datasets, gathered so that no two groups share a systematic."""
        labels = [set(part.labels) for part in self.parts.values()]
        count, group = connected_components(np.array([[not a.isdisjoint(b) for a in labels] for b in labels]))
        return [[name for name, g in zip(self.parts, group, strict=True) if g == k] for k in range(count)]

    def submatrices(self) -> list[tuple[IntArray, FloatArray]]:
        """The rows and the matrix of each independent diagonal block."""
        return [
            (np.concatenate([self.rows[name] for name in names]), self.select(names).matrix())
            for names in self.groups()
        ]

    def require_positive_definite(self, context: str) -> None:
        """Refuse a covariance that cannot be inverted, naming the dataset at which it fails."""
        for names in self.groups():
            group = self.select(names)
            matrix = group.matrix()
            factor, failed_at = lapack.dpotrf(matrix, lower=True)
            sound = np.diag(factor) ** 2 > SINGULAR * np.diag(matrix)
            if failed_at:
                sound[failed_at - 1 :] = False
            if not sound.all():
                name = next(name for name, rows in group.rows.items() if not sound[rows].all())
                bare = np.count_nonzero(self.parts[name].sigma == 0)
                raise StudyError(
                    f"The covariance of {name} is not positive definite {context}: {bare} of its points have "
                    "no uncorrelated uncertainty, and its correlated systematics do not make up for that. "
                    "Choose another variant, role or λ."
                )


def is_theory(label: str) -> bool:
    return label.startswith(THEORY)


def square_root(matrix: FloatArray) -> FloatArray:
    """S (points, rank) with S·Sᵀ = matrix, but for any negative eigenvalues.

    Points may be in any units, and S is the same on every machine.
    """
    sigma = np.sqrt(np.abs(matrix.diagonal()))
    unit = np.where(sigma > 0, sigma, 1)
    variances, vectors = np.linalg.eigh(matrix / np.outer(unit, unit))
    kept = variances > SINGULAR * variances[-1]
    root = vectors[:, kept] * np.sqrt(variances[kept])
    return sigma[:, None] * root @ orientation(root)


def _part(data: Measurement, t0: FloatArray) -> Part:
    # A measured value of zero has MULT sizes of zero, and no relative size to carry over to t0.
    ratio = np.divide(t0, data.values, out=np.ones_like(t0), where=data.values != 0)
    multiplicative = np.array([source.treatment == "MULT" for source in data.sources])
    sizes = data.sizes * np.where(multiplicative, ratio[:, None], 1)
    uncorrelated, systematics = [source.type in UNCORRELATED for source in data.sources], data.systematics()
    return Part(
        np.linalg.norm(sizes[:, uncorrelated], axis=1), tuple(systematics), sizes[:, list(systematics.values())]
    )
