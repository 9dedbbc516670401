"""Each replica's χ² over its training points and over its validation points, set up in double precision.

With Ω = C⁻¹, training points t and validation points v, any matrix G has

    G_tᵀ (C_tt)⁻¹ G_t = GᵀΩG − (ΩG)_vᵀ (Ω_vv)⁻¹ (ΩG)_v.

So Ω is found once, and a replica only factorises matrices the size of its validation set. In the diagonal split it
factorises nothing, because the training and the validation χ² are sums over different whitened residuals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data.metric import Metric
from multiclosure.fit.compression import Compression
from multiclosure.fit.inputs import FitInputs, ReplicaDraws, with_small_ones_joined

TRAINING, VALIDATION = 0, 1
"""Their positions on any axis that holds both."""

GPU_CHUNK = 32
"""The number of replicas that a GPU sets up at once."""

LARGEST_MATRIX = 3000
"""A block of the covariance with more points than this is never written out as a matrix."""


@dataclass(frozen=True)
class _Submatrix:
    """One independent part of the covariance, on the device."""

    rows: IntArray
    points: Tensor
    """The same rows, as a tensor."""
    n_directions: int
    """On these rows, only this many of the first columns of G can be other than zero."""
    covariance: Tensor
    precision: Tensor


class Forms:
    """The maker of the quadratic forms of any replicas of one compression."""

    def __init__(self, compression: Compression, device: torch.device) -> None:
        self.compression = compression
        self.device = device
        # A CPU takes one replica at a time, so that not even its last bit depends on its neighbours.
        self.chunk_size = 1 if device.type == "cpu" else GPU_CHUNK
        self.directions = self._tensor(compression.directions)
        self.weighed = self._tensor(compression.weighed)
        self.gram = self._tensor(compression.gram)
        self.inverse_gram = self._tensor(np.linalg.inv(compression.gram))
        self.submatrices = self._submatrices(compression.metric)

    def of(self, draws: Sequence[ReplicaDraws]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield chunks of centres (replicas, directions) and matrices (replicas, 2, directions + 1, directions + 1).

        The training and validation χ² of all but the hadronic data are δᵀ·matrix·δ, where δ is z − centre followed by
        a 1, and z is as in `compression.py`. The centre is the least-squares fit to all the replica's data. That keeps
        each term near the size of χ² itself, so that single precision suffices afterwards.
        """
        for chunk in self._chunks(len(draws)):
            data = self._tensor(np.array([draw.data for draw in draws[chunk]]))
            centres = data @ self.weighed @ self.inverse_gram
            residuals = centres @ self.directions.T - data
            yield centres, self._gram_matrices(draws[chunk], residuals, len(self.gram), self.submatrices)

    def exact_chi2(self, draws: Sequence[ReplicaDraws], predictions: FloatArray, metric: Metric) -> FloatArray:
        """Return the training and validation χ² (replicas, 2) of `predictions` (replicas, points) under `metric`."""
        residuals = self._tensor(predictions - [draw.data for draw in draws])
        submatrices = self._submatrices(metric)
        # With no directions, each Gram matrix has a single entry, which is the χ² of the residuals.
        chunks = [
            self._gram_matrices(draws[chunk], residuals[chunk], 0, submatrices) for chunk in self._chunks(len(draws))
        ]
        return torch.cat(chunks)[..., 0, 0].cpu().numpy()

    def _tensor(self, array: np.typing.NDArray[np.generic]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def _chunks(self, count: int) -> list[slice]:
        return [slice(start, start + self.chunk_size) for start in range(0, count, self.chunk_size)]

    def _submatrices(self, metric: Metric) -> list[_Submatrix]:
        submatrices = []
        for rows in with_small_ones_joined([rows for rows, _ in metric.blocks]):
            covariance, precision = metric.covariance_of(rows), metric.precision_of(rows)
            # Ratios come last among the directions, and most submatrices have none.
            has_ratios = np.isin(rows, self.compression.inputs.ratios).any()
            n_directions = self.compression.n_directions if has_ratios else len(self.compression.linear)
            submatrices.append(
                _Submatrix(rows, self._tensor(rows), n_directions, self._tensor(covariance), self._tensor(precision))
            )
        return submatrices

    def _gram_matrices(
        self, draws: Sequence[ReplicaDraws], residuals: Tensor, n_directions: int, submatrices: list[_Submatrix]
    ) -> Tensor:
        """Return the Gram matrices (replicas, 2, n + 1, n + 1) over the training and over the validation points.

        Their vectors are the first n = `n_directions` directions, and then the `residuals` (replicas, points), which
        must be Ω-orthogonal to those.
        """
        result = residuals.new_zeros(len(draws), 2, n_directions + 1, n_directions + 1)
        training = result[:, TRAINING]
        validation = result[:, VALIDATION]
        training[:, :-1, :-1] = self.gram[:n_directions, :n_directions]
        for submatrix in submatrices:
            width = min(submatrix.n_directions, n_directions)
            residual = residuals[:, submatrix.points]
            weighed_residual = residual @ submatrix.precision
            training[:, -1, -1] += (residual * weighed_residual).sum(dim=1)
            chosen = (_OfOneReplica if self.chunk_size == 1 else _ValidationPoints)(draws, submatrix)
            _add(training, chosen.gram(submatrix.precision, self.weighed[:, :width], weighed_residual), sign=-1)
            _add(validation, chosen.gram(submatrix.covariance, self.directions[:, :width], residual), sign=1)
        return result


class DiagonalForms(Forms):
    """The forms of replicas whose masks are of eigenvectors. The compression's metric whitens along those."""

    def __init__(self, compression: Compression, device: torch.device) -> None:
        super().__init__(compression, device)
        self.whitened_directions = self._tensor(compression.metric.whiten(compression.directions))

    def exact_chi2(self, draws: Sequence[ReplicaDraws], predictions: FloatArray, metric: Metric) -> FloatArray:
        squares = metric.whiten((predictions - [draw.data for draw in draws]).T).T ** 2
        training = np.array([draw.training for draw in draws])
        return np.column_stack([(squares * training).sum(axis=1), (squares * ~training).sum(axis=1)])

    def _submatrices(self, metric: Metric) -> list[_Submatrix]:
        return []

    def _gram_matrices(
        self, draws: Sequence[ReplicaDraws], residuals: Tensor, n_directions: int, submatrices: list[_Submatrix]
    ) -> Tensor:
        whitened = self._tensor(self.compression.metric.whiten(residuals.cpu().numpy().T).T)
        result = residuals.new_zeros(len(draws), 2, n_directions + 1, n_directions + 1)
        for draw, residual, matrices in zip(draws, whitened, result, strict=True):
            validating = self._tensor(np.flatnonzero(~draw.training))
            vectors = torch.column_stack([self.whitened_directions[validating], residual[validating]])
            matrices[VALIDATION] = vectors.T @ vectors
            matrices[TRAINING, :-1, :-1] = self.gram
            matrices[TRAINING, -1, -1] = residual @ residual
            matrices[TRAINING] -= matrices[VALIDATION]
        return result


class LargeForms(Forms):
    """The forms of very many correlated points. Each replica whitens its own, at a cost that is linear in them."""

    def exact_chi2(self, draws: Sequence[ReplicaDraws], predictions: FloatArray, metric: Metric) -> FloatArray:
        pairs = zip(draws, predictions, strict=True)
        return np.array([_grams(metric, draw, predicted - draw.data) for draw, predicted in pairs])

    def _submatrices(self, metric: Metric) -> list[_Submatrix]:
        return []

    def _gram_matrices(
        self, draws: Sequence[ReplicaDraws], residuals: Tensor, n_directions: int, submatrices: list[_Submatrix]
    ) -> Tensor:
        grams = [
            _grams(self.compression.metric, draw, np.column_stack([self.compression.directions, residual]))
            for draw, residual in zip(draws, residuals.cpu().numpy(), strict=True)
        ]
        return self._tensor(np.array(grams))


def _grams(metric: Metric, draw: ReplicaDraws, vectors: FloatArray) -> list[FloatArray]:
    """The Gram matrices of some `vectors` over a replica's training points, and over its validation points."""
    whitened = (metric.restricted(kept).whiten(vectors) for kept in (draw.training, ~draw.training))
    return [white.T @ white for white in whitened]


class ReplicaForms:
    """The forms of any replicas of one compression, each under its own covariance and in the inputs' kind of split."""

    def __init__(self, compression: Compression, device: torch.device) -> None:
        self.compression = compression
        self.device = device
        self._latest: Forms | None = None

    def of(self, draws: Sequence[ReplicaDraws]) -> Iterator[tuple[Tensor, Tensor]]:
        """As `Forms.of`."""
        for inputs, run in self.compression.inputs.by_covariance(draws):
            yield from self.under(inputs).of(draws[run])

    def under(self, inputs: FitInputs) -> Forms:
        """The maker of forms for one of the inputs that `FitInputs.by_covariance` gives."""
        if self._latest is None or self._latest.compression.inputs is not inputs:
            compression = self.compression.under(inputs)
            is_large = any(len(rows) > LARGEST_MATRIX for rows, _ in compression.metric.blocks)
            maker = DiagonalForms if inputs.splits_diagonally else LargeForms if is_large else Forms
            self._latest = maker(compression, self.device)
        return self._latest


class _ValidationPoints:
    """The validation points of some replicas in one submatrix, padded to the same number."""

    def __init__(self, draws: Sequence[ReplicaDraws], submatrix: _Submatrix) -> None:
        training = np.array([draw.training[submatrix.rows] for draw in draws])
        most = (~training).sum(axis=1).max()
        # False sorts first, so these are the validation points, followed by training points as padding.
        positions = np.argsort(training, axis=1, kind="stable")[:, :most]
        is_real = ~np.take_along_axis(training, positions, axis=1)
        self.positions = torch.tensor(positions, device=submatrix.points.device)
        self.points = submatrix.points[self.positions]
        self.is_real = torch.tensor(is_real, device=submatrix.points.device).double()[..., None]

    def gram(self, matrix: Tensor, shared: Tensor, last: Tensor) -> Tensor:
        """Return V_vᵀ (M_vv)⁻¹ V_v (replicas, n + 1, n + 1) for the `matrix` M (rows, rows).

        The columns of V are the `shared` ones (points, n), and then each replica's `last` one (replicas, rows).
        """
        cut = matrix[self.positions[:, :, None], self.positions[:, None, :]]
        vectors = torch.cat([shared[self.points], last.gather(1, self.positions)[..., None]], dim=2)
        cut = cut * self.is_real * self.is_real.mT + torch.diag_embed(1 - self.is_real[..., 0])
        vectors = vectors * self.is_real
        whitened = torch.linalg.solve_triangular(torch.linalg.cholesky(cut).mT, vectors.mT, upper=True, left=False)
        return whitened @ whitened.mT


class _OfOneReplica:
    """The same for one replica on a CPU. It needs no padding, and at these sizes numpy takes half of torch's time."""

    def __init__(self, draws: Sequence[ReplicaDraws], submatrix: _Submatrix) -> None:
        self.positions = np.flatnonzero(~draws[0].training[submatrix.rows])
        self.points = submatrix.rows[self.positions]
        self.entries = self.positions[:, None] * len(submatrix.rows) + self.positions

    def gram(self, matrix: Tensor, shared: Tensor, last: Tensor) -> Tensor:
        lower = torch.from_numpy(np.linalg.cholesky(matrix.numpy().take(self.entries)))
        vectors = torch.from_numpy(np.column_stack([shared.numpy()[self.points], last.numpy()[0, self.positions]]))
        whitened = torch.linalg.solve_triangular(lower.T, vectors.T, upper=True, left=False).numpy()
        return torch.from_numpy(whitened @ whitened.T)[None]


def _add(total: Tensor, gram: Tensor, sign: int) -> None:
    """Add a Gram matrix that may have fewer directions. Its last row and column belong to the last of `total`."""
    width = gram.shape[1] - 1
    for rows in slice(width), -1:
        total[:, rows, :width].add_(gram[:, rows, :width], alpha=sign)
        total[:, rows, -1].add_(gram[:, rows, -1], alpha=sign)
