"""The covariance C of a list of datasets, and the forms of it that a fit may be given.

Equation numbers are those of arXiv:2503.17447.
"""

import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from multiclosure.arrays import BoolArray, FloatArray, IntArray, merged, orientation
from multiclosure.data.measurement import THEORY, UNCORRELATED, Measurement
from multiclosure.data.metric import Block, Dense, Diagonal, LowRank, Metric
from multiclosure.errors import StudyError

SINGULAR = 1e-12
"""A variance that is a smaller share than this of the one it is compared with is rounding, and counts as zero."""

ROUNDING_OF_A_ROOT = 1e-10
"""A root that is meant to be exact may miss this share of a point's variance."""

SMALL_BLOCK = 300
"""The covariance of up to so many points is quickest as a dense matrix."""

SAFE_SHARE = 1e-8
"""Woodbury's identity loses digits where systematics dwarf all else. The rest must have this share of the variance."""

ADDED = "Added "
"""The start of the label of every systematic that a fault, a remedy or a repair adds."""

LEFT_OUT_FACTOR = 1e4
"""The factor on the uncertainties of a dataset that is to have no weight in a fit."""


@dataclass(frozen=True)
class Part:
    """One dataset's part of a covariance, in the units of its values.

    Attributes:
        sigma: The total uncorrelated uncertainty (points,).
        labels: The label of each correlated systematic. Datasets share a systematic if they have the same label.
        systematics: The shift (points, labels) of each point by one standard deviation of each systematic.
    """

    sigma: FloatArray
    labels: tuple[str, ...]
    systematics: FloatArray

    @functools.cached_property
    def total(self) -> FloatArray:
        """The whole standard deviation (points,) of each point."""
        return np.hypot(self.sigma, np.linalg.norm(self.systematics, axis=1))


@dataclass(frozen=True)
class Covariance:
    """The covariance C = diag(σ²) + Σ_k s_k s_kᵀ of Eq. (16), kept as σ and the systematics s_k of each dataset.

    `parts` has them by dataset name. Its order is the order of the matrix's rows.
    """

    parts: Mapping[str, Part]

    @classmethod
    def of(cls, datasets: Sequence[Measurement], t0: Mapping[str, FloatArray] | None = None) -> Self:
        """Build the covariance of these measurements.

        Args:
            datasets: The measurements, in the order of the matrix's rows.
            t0: Predictions (points,) by dataset name. With them, MULT sources are proportional to the predictions
                and not to the measured values, which is the t0 covariance. Without them it is the published one.
        """
        parts = {}
        for measurement in datasets:
            predictions = measurement.values if t0 is None else t0[measurement.name]
            parts[measurement.name] = _part_of(measurement, predictions)
        return cls(parts)

    @property
    def n_points(self) -> int:
        """The number of points of all datasets together."""
        return sum(len(part.sigma) for part in self.parts.values())

    @functools.cached_property
    def rows(self) -> dict[str, IntArray]:
        """The rows of the matrix (points,) that belong to each dataset."""
        ends = np.cumsum([len(part.sigma) for part in self.parts.values()])
        return dict(zip(self.parts, np.split(np.arange(self.n_points), ends[:-1]), strict=True))

    @property
    def sigma(self) -> FloatArray:
        """The uncorrelated uncertainty (points,) of all points."""
        return np.concatenate([part.sigma for part in self.parts.values()])

    @functools.cached_property
    def total(self) -> FloatArray:
        """The whole standard deviation (points,) of all points."""
        return np.concatenate([part.total for part in self.parts.values()])

    @property
    def labels(self) -> list[str]:
        """The labels of all correlated systematics, sorted."""
        return sorted({label for part in self.parts.values() for label in part.labels})

    @property
    def experimental_labels(self) -> list[str]:
        """The labels of the systematics that move some point, and that are not from a theory covariance, sorted."""
        moving = {
            part.labels[column]
            for part in self.parts.values()
            for column in np.flatnonzero(part.systematics.any(axis=0))
        }
        return sorted(label for label in moving if not is_theory(label))

    def select(self, names: Sequence[str]) -> Self:
        """Return the covariance of these datasets alone, in this order."""
        return type(self)({name: self.parts[name] for name in names})

    def rescaled(self, lam: float, scaled: Mapping[str, BoolArray]) -> Self:
        """Return C^λ of Eq. (17), in which some systematics are multiplied by λ.

        Args:
            lam: The factor λ.
            scaled: By dataset name, a mask (points, labels) of the entries of its systematics that λ multiplies.
                A dataset that has no mask stays as it is.
        """
        changed = {
            name: replace(part, systematics=part.systematics * np.where(scaled[name], lam, 1))
            for name, part in self.parts.items()
            if name in scaled
        }
        return self._with_parts(changed)

    def weighted(self, name: str) -> Self:
        """Return C_jk / sqrt(w_j w_k), with the weight w = N_data/N_i of Eq. (22) on this dataset and 1 elsewhere."""
        scale = np.sqrt(len(self.parts[name].sigma) / self.n_points)
        return self.times(name, uncorrelated=scale, correlated=scale)

    def times(self, name: str, *, uncorrelated: FloatArray | float = 1, correlated: FloatArray | float = 1) -> Self:
        """Return this covariance with factors on one dataset's σ (points,) and its systematics (points, labels)."""
        part = self.parts[name]
        return self._with_parts({name: Part(uncorrelated * part.sigma, part.labels, correlated * part.systematics)})

    def decorrelated(self, name: str, chosen: BoolArray, bins: IntArray, share: float) -> Self:
        """Return the covariance in which some of one dataset's systematics fluctuate independently in each bin.

        Args:
            name: The dataset.
            chosen: A mask (points, labels) of the entries of its systematics.
            bins: The number of each point's bin (points,).
            share: The share of their variance that is independent between the bins. The rest stays as it was.
        """
        shifts = self.parts[name].systematics * chosen
        blocks = [np.zeros((len(bins), 0))]
        for number in np.unique(bins):
            inside = bins == number
            root = pivoted_root(shifts[inside] @ shifts[inside].T, ROUNDING_OF_A_ROOT)
            blocks.append(np.zeros((len(bins), root.shape[1])))
            blocks[-1][inside] = np.sqrt(share) * root
        rest = self.times(name, correlated=np.where(chosen, np.sqrt(1 - share), 1))
        return rest.plus_sources([name], np.hstack(blocks), f"{ADDED}bins of {name}")

    def plus_scatter(self, names: Sequence[str], sigma: FloatArray) -> Self:
        """Return this covariance with the uncorrelated uncertainty `sigma` (points of these datasets,) added."""
        changed = {}
        for name, rows in self.select(names).rows.items():
            changed[name] = replace(self.parts[name], sigma=np.hypot(self.parts[name].sigma, sigma[rows]))
        return self._with_parts(changed)

    def plus_sources(self, names: Sequence[str], shifts: FloatArray, label: str) -> Self:
        """Return this covariance with the systematics `shifts` (points of these datasets, sources) added.

        Each gets the `label` and the number of its column, so no other source may have that label.
        """
        return self.plus_labelled(names, shifts, tuple(f"{label} {column}" for column in range(shifts.shape[1])))

    def plus_labelled(self, names: Sequence[str], shifts: FloatArray, added_labels: tuple[str, ...]) -> Self:
        """The same as `plus_sources`, with a whole label for each systematic."""
        changed = {}
        for name, rows in self.select(names).rows.items():
            part = self.parts[name]
            changed[name] = Part(part.sigma, part.labels + added_labels, np.hstack([part.systematics, shifts[rows]]))
        return self._with_parts(changed)

    def plus(self, names: Sequence[str], matrix: FloatArray, label: str) -> Self:
        """Return this covariance plus a theory covariance, each column of whose square root becomes a systematic.

        Args:
            names: The datasets that the theory covariance covers, in the order of its rows.
            matrix: The theory covariance (points, points) of those datasets.
            label: A name that tells its systematics from those of any other theory covariance.
        """
        return self.plus_sources(names, square_root(matrix), f"{THEORY}{label}")

    def without(self, name: str) -> Self:
        """Return the covariance with which a fit ignores this dataset.

        The dataset becomes independent of the others, and too uncertain to count. The matrix keeps all its rows.
        """
        part = self.parts[name]
        no_systematics = part.systematics[:, :0]
        return self._with_parts({name: Part(LEFT_OUT_FACTOR * part.total, (), no_systematics)})

    def experimental(self) -> Self:
        """Return this covariance with the systematics of any theory covariance set to zero."""
        return self.zeroed([label for label in self.labels if is_theory(label)])

    def zeroed(self, labels: Collection[str]) -> Self:
        """Return this covariance with the systematics that have these labels set to zero."""
        zeroed = set(labels)
        masks = {name: np.array([label in zeroed for label in part.labels], bool) for name, part in self.parts.items()}
        return self.rescaled(0, masks)

    def _with_parts(self, changed: Mapping[str, Part]) -> Self:
        return type(self)({**self.parts, **changed})

    def systematics(self, labels: Sequence[str], names: Collection[str] | None = None) -> FloatArray:
        """Return the shifts (points, labels) of all points by the systematics with these labels.

        With `names`, the shifts are zero outside those datasets.
        """
        shifts = np.zeros((self.n_points, len(labels)))
        for rows, columns, values in self._systematics_by_dataset(labels, self.parts if names is None else names):
            shifts[rows[:, None], columns] = values
        return shifts

    def _systematics_by_dataset(
        self, labels: Sequence[str], names: Collection[str]
    ) -> Iterator[tuple[IntArray, list[int], FloatArray]]:
        """Yield each dataset's rows, the positions among the `labels` of those that it has, and its shifts by them."""
        position = {label: k for k, label in enumerate(labels)}
        for name in names:
            part = self.parts[name]
            own = [k for k, label in enumerate(part.labels) if label in position]
            yield self.rows[name], [position[part.labels[k]] for k in own], part.systematics[:, own]

    def draw(self, generator: np.random.Generator, count: int) -> FloatArray:
        """Draw `count` vectors of Gaussian noise (points, count) with this covariance."""
        labels = self.labels
        noise = self.sigma[:, None] * generator.standard_normal((self.n_points, count))
        normals = generator.standard_normal((len(labels), count))
        for rows, columns, shifts in self._systematics_by_dataset(labels, self.parts):
            noise[rows] += shifts @ normals[columns]
        return noise

    def matrix(self) -> FloatArray:
        """Return C as a dense matrix (points, points)."""
        return self.metric().covariance_of(np.arange(self.n_points))

    def metric(self) -> Metric:
        """Return C in the form that computes χ², with a block for each of its `groups`."""
        return Metric([(rows, group._without_matrix(group.total) or group._dense()) for rows, group in self._split()])

    def _split(self) -> list[tuple[IntArray, Self]]:
        """The rows and the covariance of each of the `groups`."""
        return [(np.concatenate([self.rows[name] for name in names]), self.select(names)) for names in self.groups()]

    def _dense(self) -> Dense:
        systematics = self.systematics(self.labels)
        matrix = systematics @ systematics.T
        matrix[np.diag_indices_from(matrix)] += self.sigma**2
        return Dense(matrix)

    def _without_matrix(self, total: FloatArray) -> Block | None:
        """One group's covariance as its most widely shared systematics plus the rest, if that is quicker and safe.

        `total` (points,) is the standard deviation of each point before any systematic was taken out.
        """
        sharers = Counter(label for part in self.parts.values() for label in part.labels)
        if not sharers:
            return Diagonal(self.sigma) if (self.sigma**2 > SAFE_SHARE * total**2).all() else None
        most = max(sharers.values())
        widest = [label for label, count in sharers.items() if count == most]
        if self.n_points <= max(SMALL_BLOCK, 2 * len(widest)):
            return None
        blocks = []
        for rows, group in self._without_sources(widest)._split():
            block = group._without_matrix(total[rows])
            if block is None:
                block = group._dense()
                if not (_independent_variances(block.matrix) > SAFE_SHARE * total[rows] ** 2).all():
                    return None
            blocks.append((rows, block))
        return LowRank(Metric(blocks), self.systematics(widest))

    def _without_sources(self, labels: Collection[str]) -> Self:
        removed = set(labels)
        parts = {}
        for name, part in self.parts.items():
            kept = [k for k, label in enumerate(part.labels) if label not in removed]
            parts[name] = Part(part.sigma, tuple(part.labels[k] for k in kept), part.systematics[:, kept])
        return type(self)(parts)

    def groups(self) -> list[list[str]]:
        """Gather the datasets' names into the smallest groups of which no two share a systematic."""
        return independent_groups({name: set(part.labels) for name, part in self.parts.items()})

    def experimental_groups(self) -> list[list[str]]:
        """Gather the datasets' names into groups as `groups` does, but by their experimental systematics alone."""
        labels = {name: {label for label in part.labels if not is_theory(label)} for name, part in self.parts.items()}
        return independent_groups(labels)

    def require_positive_definite(self, context: str) -> None:
        """Refuse a covariance that cannot be inverted, and name the dataset at which it fails.

        `context` says in the error message which covariance this is, as in "at λ = 0".
        """
        for names in self.groups():
            group = self.select(names)
            if (group.sigma**2 > SINGULAR * group.total**2).all() or group._without_matrix(group.total):
                continue
            is_independent = _independent_variances(group._dense().matrix) > SINGULAR * group.total**2
            if is_independent.all():
                continue
            name = next(name for name, rows in group.rows.items() if not is_independent[rows].all())
            n_without_sigma = np.count_nonzero(self.parts[name].sigma == 0)
            raise StudyError(
                f"The covariance of {name} is not positive definite {context}: {n_without_sigma} of its points have "
                "no uncorrelated uncertainty, and its correlated systematics do not make up for that. "
                "Choose another variant, role or λ."
            )


def is_theory(label: str) -> bool:
    """Say whether the systematic with this label comes from a theory covariance."""
    return label.startswith(THEORY)


def square_root(matrix: FloatArray) -> FloatArray:
    """Return a root S (points, rank) with S·Sᵀ = `matrix` (points, points), leaving out any negative eigenvalues.

    S is the same on every machine. It comes from the correlation matrix, so the points may be in different units.
    """
    sigma = np.sqrt(np.abs(matrix.diagonal()))
    unit = np.where(sigma > 0, sigma, 1)
    correlation = matrix / np.outer(unit, unit)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    kept = eigenvalues > SINGULAR * eigenvalues[-1]
    root = eigenvectors[:, kept] * np.sqrt(eigenvalues[kept])
    return sigma[:, None] * root @ orientation(root)


def pivoted_root(matrix: FloatArray, tolerance: float) -> FloatArray:
    """Return a root (points, rank) of a covariance that misses at most the share `tolerance` of any point's variance.

    This is a Cholesky factor with pivots, and is quick if the rank is low. LAPACK's would not be the same on every
    machine, since rounding decides its ties. So the pivot is the first point that is nearly the least explained.
    """
    variance = matrix.diagonal()
    unit = np.where(variance > 0, variance, 1)
    unexplained = variance / unit
    columns = np.zeros_like(matrix)
    rank = 0
    while (largest := unexplained.max()) > tolerance:
        pivot = np.argmax(unexplained > largest / np.sqrt(3))
        column = matrix[pivot] - columns[:rank, pivot] @ columns[:rank]
        columns[rank] = column / np.sqrt(column[pivot])
        unexplained -= columns[rank] ** 2 / unit
        rank += 1
    return columns[:rank].T.copy()


def _part_of(measurement: Measurement, t0: FloatArray) -> Part:
    """Scale a measurement's MULT sources to the predictions `t0` (points,), and add up its uncorrelated ones."""
    # A measured value of zero has MULT sizes of zero, and no relative size to carry over to t0.
    t0_over_measured = np.divide(t0, measurement.values, out=np.ones_like(t0), where=measurement.values != 0)
    is_multiplicative = np.array([source.treatment == "MULT" for source in measurement.sources])
    sizes = measurement.sizes * np.where(is_multiplicative, t0_over_measured[:, None], 1)
    is_uncorrelated = [source.type in UNCORRELATED for source in measurement.sources]
    sigma = np.linalg.norm(sizes[:, is_uncorrelated], axis=1)
    positions = measurement.systematics()
    return Part(sigma, tuple(positions), sizes[:, list(positions.values())])


def independent_groups(labels: Mapping[str, set[str]]) -> list[list[str]]:
    """Group the datasets that share labels, whether directly or through other datasets."""
    number = {name: k for k, name in enumerate(labels)}
    first_owner: dict[str, int] = {}
    links = [
        [number[name], *{first_owner.setdefault(label, number[name]) for label in of_dataset}]
        for name, of_dataset in labels.items()
    ]
    names = list(labels)
    return [[names[k] for k in group] for group in merged(links, len(names))]


def _independent_variances(matrix: FloatArray) -> FloatArray:
    """The variance (points,) that each point has left once the points before it are known.

    That is the square of the diagonal of the Cholesky factor.
    """
    factor, failed_row = lapack.dpotrf(matrix, lower=True)
    variances = np.diag(factor) ** 2
    if failed_row:  # LAPACK counts rows from 1, and computes nothing from that row on
        variances[failed_row - 1 :] = 0
    return variances
