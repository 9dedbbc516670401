"""Each replica's χ² over its training points and over its validation points, set up in double precision.

With Ω = C⁻¹, training points t and validation points v, any matrix G has
G_tᵀ (C_tt)⁻¹ G_t = GᵀΩG − (ΩG)_vᵀ (Ω_vv)⁻¹ (ΩG)_v. So Ω is found once, and a replica only factorises matrices the
size of its validation set.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.quadratic import Compression

Block = tuple[IntArray, int, Tensor, Tensor, Tensor]
"""Rows, the directions that they need, the rows on the device, the covariance and its inverse."""


class Forms:
    def __init__(self, compression: Compression, device: torch.device) -> None:
        self.compression, self.device = compression, device
        # One at a time on a CPU, so that not even the last bit of a replica depends on its neighbours.
        self.chunk = 1 if device.type == "cpu" else 32
        self.directions, self.weighed, self.gram, self.inverse_gram = (
            torch.tensor(array, device=device)
            for array in (
                compression.directions,
                compression.weighed,
                compression.gram,
                np.linalg.inv(compression.gram),
            )
        )
        self.compressed = self._blocks(compression.metric)

    def _blocks(self, metric: Metric) -> list[Block]:
        compression, blocks = self.compression, []
        for (rows, matrix), precision in zip(metric.blocks, metric.precisions, strict=True):
            # Ratios come last among the directions, and most blocks have none.
            width = len(compression.gram if np.isin(rows, compression.problem.ratios).any() else compression.linear)
            points, cut, inverse = (torch.tensor(each, device=self.device) for each in (rows, matrix, precision))
            blocks.append((rows, width, points, cut, inverse))
        return blocks

    def of(self, replicas: Sequence[ReplicaDraws]) -> Iterator[tuple[Tensor, Tensor]]:
        """Chunks of centres (replicas, directions) and matrices (replicas, 2, directions + 1, directions + 1).

        Training and validation χ², but for hadronic data, are δᵀ·matrix·δ, where δ is z − centre followed by a 1.
        The centre is the least-squares fit to all the replica's data. That keeps each term near the size of χ²
        itself, so that single precision suffices afterwards.
        """
        for start in range(0, len(replicas), self.chunk):
            chunk = replicas[start : start + self.chunk]
            data = torch.tensor(np.array([replica.data for replica in chunk]), device=self.device)
            centres = data @ self.weighed @ self.inverse_gram
            yield centres, self._split(chunk, centres @ self.directions.T - data, len(self.gram), self.compressed)

    def chi2(self, replicas: Sequence[ReplicaDraws], predictions: FloatArray, metric: Metric) -> FloatArray:
        """The exact training and validation χ² (replicas, 2) of `predictions` (replicas, points), for all the data."""
        residuals = torch.tensor(predictions - [replica.data for replica in replicas], device=self.device)
        chunks = (slice(start, start + self.chunk) for start in range(0, len(replicas), self.chunk))
        blocks = self._blocks(metric)
        return torch.cat([self._split(replicas[c], residuals[c], 0, blocks)[..., 0, 0] for c in chunks]).cpu().numpy()

    def _split(self, replicas: Sequence[ReplicaDraws], rest: Tensor, size: int, blocks: list[Block]) -> Tensor:
        """Both Gram matrices of the first `size` directions and of `rest` (replicas, points), which is Ω-orthogonal
        to them."""
        result = rest.new_zeros(len(replicas), 2, size + 1, size + 1)
        result[:, 0, :size, :size] = self.gram[:size, :size]
        for rows, width, points, matrix, precision in blocks:
            width, own = min(width, size), rest[:, points]
            weighed = own @ precision
            result[:, 0, -1, -1] += (own * weighed).sum(dim=1)
            # Each replica's validation points come first. Where one has fewer, `real` blanks the surplus.
            training = np.array([replica.training[rows] for replica in replicas])
            order = np.argsort(training, axis=1, kind="stable")[:, : (~training).sum(axis=1).max()]
            real = torch.tensor(~np.take_along_axis(training, order, axis=1), device=self.device).double()[..., None]
            v = torch.tensor(order, device=self.device)
            for part, (sign, metric, shared, last) in enumerate(
                [(-1, precision, self.weighed, weighed), (1, matrix, self.directions, own)]
            ):
                cut = metric[v[:, :, None], v[:, None, :]]
                vectors = torch.cat([shared[points[v], :width], last.gather(1, v)[..., None]], dim=2)
                if len(replicas) > 1:
                    cut, vectors = cut * real * real.mT + torch.diag_embed(1 - real[..., 0]), vectors * real
                white = torch.linalg.solve_triangular(torch.linalg.cholesky(cut).mT, vectors.mT, upper=True, left=False)
                gram = white @ white.mT
                for target, source in (slice(width), slice(width)), (-1, -1):
                    result[:, part, target, :width].add_(gram[:, source, :width], alpha=sign)
                    result[:, part, target, -1].add_(gram[:, source, -1], alpha=sign)
        return result
