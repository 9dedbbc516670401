"""Products with a covariance C and with its inverse, at a cost that follows its structure. It needs numpy alone.

A covariance is made of independent *blocks*. A small block is a dense matrix. A large one is nearly always something
simpler plus a few systematics, and Woodbury's identity then makes its cost linear in the points.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray

Submatrices = list[tuple[IntArray, FloatArray]]
"""The rows and the matrix of each independent submatrix of a covariance."""


class Block(ABC):
    """A covariance C, with a whitener W such that C⁻¹ = WᵀW. Nothing is inverted before it is needed.

    `vectors` are (points,) or (points, n), and `points` are positions among the block's own.
    """

    @abstractmethod
    def multiply(self, vectors: FloatArray) -> FloatArray:
        """Return C times the `vectors`."""

    @abstractmethod
    def whiten(self, vectors: FloatArray) -> FloatArray:
        """Return W times the `vectors`. The squares of a whitened residual add up to its χ²."""

    @abstractmethod
    def whiten_transposed(self, vectors: FloatArray) -> FloatArray:
        """Return Wᵀ times the `vectors`."""

    @abstractmethod
    def covariance_of(self, points: IntArray) -> FloatArray:
        """Return the submatrix (points, points) of C."""

    @abstractmethod
    def precision_of(self, points: IntArray) -> FloatArray:
        """Return the submatrix (points, points) of C⁻¹."""

    @abstractmethod
    def of_points(self, kept: BoolArray) -> Block:
        """Return the smaller covariance of the points that are `kept`."""

    def weigh(self, vectors: FloatArray) -> FloatArray:
        """Return C⁻¹ times the `vectors`."""
        return self.whiten_transposed(self.whiten(vectors))


class Diagonal(Block):
    """Uncorrelated points, with these standard deviations."""

    def __init__(self, sigma: FloatArray) -> None:
        self.sigma = sigma

    def multiply(self, vectors: FloatArray) -> FloatArray:
        return (vectors.T * self.sigma**2).T

    def whiten(self, vectors: FloatArray) -> FloatArray:
        return (vectors.T / self.sigma).T

    def whiten_transposed(self, vectors: FloatArray) -> FloatArray:
        return self.whiten(vectors)

    def covariance_of(self, points: IntArray) -> FloatArray:
        return np.diag(self.sigma[points] ** 2)

    def precision_of(self, points: IntArray) -> FloatArray:
        return np.diag(self.sigma[points] ** -2.0)

    def of_points(self, kept: BoolArray) -> Block:
        return Diagonal(self.sigma[kept])


class Dense(Block):
    """Any covariance `matrix`. Its whitener is the inverse of its Cholesky factor."""

    def __init__(self, matrix: FloatArray) -> None:
        self.matrix = matrix

    @functools.cached_property
    def whitener(self) -> FloatArray:
        return np.linalg.inv(np.linalg.cholesky(self.matrix))

    def multiply(self, vectors: FloatArray) -> FloatArray:
        return self.matrix @ vectors

    def whiten(self, vectors: FloatArray) -> FloatArray:
        return self.whitener @ vectors

    def whiten_transposed(self, vectors: FloatArray) -> FloatArray:
        return self.whitener.T @ vectors

    def covariance_of(self, points: IntArray) -> FloatArray:
        return self.matrix[np.ix_(points, points)]

    def precision_of(self, points: IntArray) -> FloatArray:
        columns = self.whitener[:, points]
        return columns.T @ columns

    def of_points(self, kept: BoolArray) -> Block:
        return Dense(self.matrix[np.ix_(kept, kept)])


class LowRank(Block):
    """The covariance B + S·Sᵀ, for a `base` B and some `shifts` S (points, systematics).

    Once B is whitened, the covariance is 1 + d² along each singular direction of S, and 1 across them. So the whitener
    only has to shrink those directions. It is the same on every machine, whichever singular vectors are found.
    """

    def __init__(self, base: Block, shifts: FloatArray) -> None:
        self.base = base
        self.shifts = shifts

    @functools.cached_property
    def shrinking(self) -> tuple[FloatArray, FloatArray]:
        """The whitened directions (points, directions), and the share (directions,) that is taken out along each."""
        directions, singular_values, _ = np.linalg.svd(self.base.whiten(self.shifts), full_matrices=False)
        return directions, 1 - 1 / np.hypot(1, singular_values)

    @functools.cached_property
    def absorbed(self) -> FloatArray:
        """The matrix G (points, directions) with C⁻¹ = B⁻¹ − G·Gᵀ."""
        directions, taken = self.shrinking
        return self.base.whiten_transposed(directions * np.sqrt(1 - (1 - taken) ** 2))

    def multiply(self, vectors: FloatArray) -> FloatArray:
        return self.base.multiply(vectors) + self.shifts @ (self.shifts.T @ vectors)

    def whiten(self, vectors: FloatArray) -> FloatArray:
        return self._shrink(self.base.whiten(vectors))

    def whiten_transposed(self, vectors: FloatArray) -> FloatArray:
        return self.base.whiten_transposed(self._shrink(vectors))

    def covariance_of(self, points: IntArray) -> FloatArray:
        shifts = self.shifts[points]
        return self.base.covariance_of(points) + shifts @ shifts.T

    def precision_of(self, points: IntArray) -> FloatArray:
        absorbed = self.absorbed[points]
        return self.base.precision_of(points) - absorbed @ absorbed.T

    def of_points(self, kept: BoolArray) -> Block:
        return LowRank(self.base.of_points(kept), self.shifts[kept])

    def _shrink(self, vectors: FloatArray) -> FloatArray:
        directions, taken = self.shrinking
        return vectors - directions @ (vectors.T @ directions * taken).T


class Metric(Block):
    """A covariance of independent `blocks`, each with its rows. A row that is in no block has no weight."""

    def __init__(self, blocks: Sequence[tuple[IntArray, Block]]) -> None:
        self.blocks = blocks

    @classmethod
    def of(cls, submatrices: Iterable[tuple[IntArray, FloatArray]]) -> Self:
        """Make one from the rows and the matrix of each independent submatrix."""
        return cls([(rows, Dense(matrix)) for rows, matrix in submatrices])

    @property
    def rows(self) -> IntArray:
        """The rows that have a weight."""
        return np.concatenate([np.empty(0, int), *(rows for rows, _ in self.blocks)])

    def submatrices(self) -> Submatrices:
        """Return the rows and the dense matrix of each block."""
        return [(rows, block.covariance_of(np.arange(len(rows)))) for rows, block in self.blocks]

    def restricted(self, kept: BoolArray) -> Metric:
        """Return the metric in which only the `kept` rows count: the covariance is cut down, and inverted then."""
        return Metric(
            [
                (rows[inside], block if inside.all() else block.of_points(inside))
                for rows, block in self.blocks
                if (inside := kept[rows]).any()
            ]
        )

    def apart_from(self, rows: IntArray) -> Self:
        """Return the metric of the blocks that have none of these rows."""
        return type(self)([(own, block) for own, block in self.blocks if not np.isin(own, rows).any()])

    def chi2_per_point(self, residuals: FloatArray) -> FloatArray:
        """Return χ² over the number of points, (...), for `residuals` (points, ...)."""
        return (self.whiten(residuals) ** 2).mean(axis=0)

    def multiply(self, vectors: FloatArray) -> FloatArray:
        return self._by_block(vectors, lambda block: block.multiply)

    def whiten(self, vectors: FloatArray) -> FloatArray:
        return self._by_block(vectors, lambda block: block.whiten)

    def whiten_transposed(self, vectors: FloatArray) -> FloatArray:
        return self._by_block(vectors, lambda block: block.whiten_transposed)

    def covariance_of(self, points: IntArray) -> FloatArray:
        return self._submatrix(points, lambda block: block.covariance_of)

    def precision_of(self, points: IntArray) -> FloatArray:
        return self._submatrix(points, lambda block: block.precision_of)

    def of_points(self, kept: BoolArray) -> Block:
        new_row = np.cumsum(kept) - 1
        return Metric([(new_row[rows], block) for rows, block in self.restricted(kept).blocks])

    def _by_block(
        self, vectors: FloatArray, product: Callable[[Block], Callable[[FloatArray], FloatArray]]
    ) -> FloatArray:
        result = np.zeros_like(vectors)
        for rows, block in self.blocks:
            result[rows] = product(block)(vectors[rows])
        return result

    def _submatrix(self, rows: IntArray, part: Callable[[Block], Callable[[IntArray], FloatArray]]) -> FloatArray:
        found = np.zeros((len(rows), len(rows)))
        for block, among_rows, in_block in self._locate(rows):
            found[np.ix_(among_rows, among_rows)] = part(block)(in_block)
        return found

    def _locate(self, rows: IntArray) -> Iterator[tuple[Block, IntArray, IntArray]]:
        """Yield each block that has some of these `rows`, with their positions among the `rows` and in the block."""
        numbers, positions = self._places[rows].T
        for number in np.unique(numbers[numbers >= 0]):
            inside = np.flatnonzero(numbers == number)
            yield self.blocks[number][1], inside, positions[inside]

    @functools.cached_property
    def _places(self) -> IntArray:
        """For each row, the number of its block and its position there: (rows, 2)."""
        places = np.full((self.rows.max() + 1, 2), -1)
        for number, (rows, _) in enumerate(self.blocks):
            places[rows, 0] = number
            places[rows, 1] = np.arange(len(rows))
        return places
