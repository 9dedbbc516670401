"""The exact χ² of the hadronic data and its gradient, for a batch of replicas in torch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.fit.conditioning import condition
from multiclosure.fit.inputs import FitInputs, ReplicaDraws


class HadronicLoss:
    """Every product t0·t1 of every point is in one list, so that only the matrix products are done set by set.

    A *value* is a numerator or a denominator. The last value is 1, and divides the points that are no ratio.
    """

    def __init__(self, problem: FitInputs, replicas: Sequence[ReplicaDraws], device: torch.device) -> None:
        def tensor(array: np.typing.ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(np.asarray(array), dtype=dtype, device=device)

        places = np.full((2, len(problem.tables)), -1)
        bases, pairs, owners, linear, self.values = [], [], [], [], 0
        for each in problem.hadronic:
            own = []
            for side, part in zip(places, each.observable.parts, strict=False):
                padded = np.pad(part, [(0, len(part) % 2), (0, 0), (0, 0)])  # a lone table is multiplied by 1
                by_point = padded.swapaxes(0, 1).reshape(part.shape[1], -1, 2, part.shape[2])
                point, pair = np.nonzero(by_point.any(axis=(2, 3)))
                own.append(by_point[point, pair])
                owners.append(self.values + point)
                linear.append(np.full(len(point), len(part) == 1))
                side[each.rows] = self.values + np.arange(part.shape[1])
                self.values += part.shape[1]
            pairs.append(np.concatenate(own))
            bases.append(each.observable.on_grid(np.eye(pairs[-1].shape[2])))
        self.basis, self.ranks = tensor(np.vstack(bases)), [len(basis) for basis in bases]
        self.tables = [tensor(each).flatten(0, 1) for each in pairs]
        self.swapped = [tensor(each).flip(1).flatten(0, 1).T for each in pairs]
        self.owners, self.lone = (
            tensor(each, torch.int64) for each in (np.concatenate(owners), np.flatnonzero(np.concatenate(linear)))
        )

        blocks = condition(problem, replicas, device, torch.float32)
        order, self.sizes = np.concatenate([each.rows for each in blocks]), [len(each.rows) for each in blocks]
        self.above, self.below = tensor(places[:, order] % (self.values + 1), torch.int64)
        self.data = torch.cat([each.data for each in blocks], dim=1)
        self.training = tensor([replica.training[order] for replica in replicas])
        self.precisions = [each.whiteners.mT @ each.whiteners for each in blocks]
        self.shifts = {k: each.shifts for k, each in enumerate(blocks) if each.shifts is not None}

    def keep(self, kept: Tensor) -> None:
        self.data, self.training = self.data[kept], self.training[kept]
        self.precisions = [each[kept] for each in self.precisions]
        self.shifts = {k: each[kept] for k, each in self.shifts.items()}

    def __call__(self, pdfs: Tensor) -> tuple[Tensor, Callable[[], Tensor]]:
        """For PDFs (replicas, PDFs, columns): training and validation χ² (replicas, PDFs, 2), and a function that
        gives the gradient of the first, once."""
        u = self.basis @ pdfs.flatten(0, 1).T
        t = u.new_empty(len(self.owners), 2, u.shape[1])
        by_set = list(
            zip(
                torch.split(u, self.ranks),
                torch.split(t.flatten(0, 1), [len(each) for each in self.tables]),
                strict=True,
            )
        )
        for table, (own, factors) in zip(self.tables, by_set, strict=True):
            torch.mm(table, own, out=factors)
        t[:, 1].index_fill_(0, self.lone, 1)
        values = u.new_zeros(self.values + 1, u.shape[1]).index_add_(0, self.owners, t[:, 0] * t[:, 1])
        values[-1].fill_(1)
        denominators = values[self.below]
        predictions, training = values[self.above] / denominators, self.training[:, None]
        residuals = (predictions.T.reshape(*pdfs.shape[:2], -1) - self.data[:, None]).contiguous()
        pieces = torch.split(residuals, self.sizes, dim=2)
        for k, shifts in self.shifts.items():
            pieces[k].sub_(torch.bmm(pdfs, shifts.mT))
        weighed = torch.cat(list(map(torch.bmm, pieces, self.precisions)), dim=2)
        terms = residuals * weighed

        def gradient() -> Tensor:
            d_residuals = 2 * weighed * training
            d_above = d_residuals.flatten(0, 1).T / denominators
            d_values = values.zero_().index_add_(0, self.above, d_above)
            t.mul_(d_values.index_add_(0, self.below, d_above * predictions, alpha=-1)[self.owners, None])
            for table, (own, factors) in zip(self.swapped, by_set, strict=True):
                torch.mm(table, factors, out=own)
            d_pdfs = (u.T @ self.basis).view_as(pdfs)
            for k, shifts in self.shifts.items():
                d_pdfs -= torch.bmm(torch.split(d_residuals, self.sizes, dim=2)[k], shifts)
            return d_pdfs

        return torch.stack([(terms * mask).sum(dim=2) for mask in (training, 1 - training)], dim=2), gradient
