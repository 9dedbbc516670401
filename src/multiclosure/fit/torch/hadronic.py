"""The exact χ² of the hadronic data and its gradient, for a batch of replicas.

A "part" is the numerator or the denominator of one point, and is a sum of products t0·t1 + t2·t3 + …. Each "factor" tk
is an FK table applied to its dataset's "coordinates", which are linear in the PDF. The products of all parts are in one
list, so that only the matrix products are done dataset by dataset. An extra part, of value 1, is the denominator of the
points that are not ratios.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit.conditioning import condition
from multiclosure.fit.inputs import FitInputs, ReplicaDraws


class HadronicLoss:
    """The hadronic FK tables, and the data and precision matrices of some replicas, on a device."""

    def __init__(self, inputs: FitInputs, draws: Sequence[ReplicaDraws], device: torch.device) -> None:
        def floats(array: ArrayLike) -> Tensor:
            return torch.tensor(np.asarray(array), dtype=torch.float32, device=device)

        def integers(array: ArrayLike) -> Tensor:
            return torch.tensor(np.asarray(array), dtype=torch.int64, device=device)

        parts_of_point = np.full((2, len(inputs.tables)), -1)  # The numerators, then the denominators.
        part_of_product = []
        is_linear = []
        bases = []
        self.fk_tables = []
        self.partner_tables = []
        self.n_parts = 0
        for dataset in inputs.hadronic:
            pairs = []
            for side, fk_tables in enumerate(dataset.observable.parts):
                nonzero_pairs, point_of_pair = _nonzero_pairs(fk_tables)
                pairs.append(nonzero_pairs)
                part_of_product.append(self.n_parts + point_of_pair)
                is_linear.append(np.full(len(point_of_pair), len(fk_tables) == 1))
                parts_of_point[side, dataset.rows] = self.n_parts + np.arange(fk_tables.shape[1])
                self.n_parts += fk_tables.shape[1]
            joined = floats(np.concatenate(pairs))
            self.fk_tables.append(joined.flatten(0, 1))
            self.partner_tables.append(joined.flip(1).flatten(0, 1).T)
            bases.append(dataset.observable.on_grid(np.eye(joined.shape[2])))
        parts_of_point[parts_of_point < 0] = self.n_parts
        self.basis = floats(np.vstack(bases))
        self.basis_sizes = [len(basis) for basis in bases]
        self.part_of_product = integers(np.concatenate(part_of_product))
        self.linear_products = integers(np.flatnonzero(np.concatenate(is_linear)))

        submatrices = condition(inputs, draws, device, torch.float32)
        rows = np.concatenate([submatrix.rows for submatrix in submatrices])
        self.submatrix_sizes = [len(submatrix.rows) for submatrix in submatrices]
        # For each point, the indices of its two parts.
        self.numerators, self.denominators = integers(parts_of_point[:, rows])
        self.data = torch.cat([submatrix.data for submatrix in submatrices], dim=1)
        self.training = floats([draw.training[rows] for draw in draws])
        self.precisions = [submatrix.whiteners.mT @ submatrix.whiteners for submatrix in submatrices]
        self.shifts = {k: submatrix.shifts for k, submatrix in enumerate(submatrices) if submatrix.shifts is not None}

    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""
        self.data = self.data[kept]
        self.training = self.training[kept]
        self.precisions = [precision[kept] for precision in self.precisions]
        self.shifts = {k: shifts[kept] for k, shifts in self.shifts.items()}

    def __call__(self, pdfs: Tensor) -> "HadronicValues":
        """Evaluate χ² of `pdfs` (replicas, members, columns)."""
        return HadronicValues(self, pdfs)


class HadronicValues:
    """The hadronic χ² at some PDFs. Until the residuals, the last axis of each tensor runs over all those PDFs."""

    chi2: Tensor
    """The training and validation χ² (replicas, members, 2)."""

    def __init__(self, loss: HadronicLoss, pdfs: Tensor) -> None:
        self.loss = loss
        self.shape = pdfs.shape
        self.coordinates = loss.basis @ pdfs.flatten(0, 1).T
        n_pdfs = self.coordinates.shape[1]
        self.factors = pdfs.new_empty(len(loss.part_of_product), 2, n_pdfs)
        self.coordinates_by_dataset = torch.split(self.coordinates, loss.basis_sizes)
        self.factors_by_dataset = torch.split(self.factors.flatten(0, 1), list(map(len, loss.fk_tables)))
        for k, fk_table in enumerate(loss.fk_tables):
            torch.mm(fk_table, self.coordinates_by_dataset[k], out=self.factors_by_dataset[k])
        self.factors[:, 1].index_fill_(0, loss.linear_products, 1)

        self.parts = pdfs.new_zeros(loss.n_parts + 1, n_pdfs)
        self.parts.index_add_(0, loss.part_of_product, self.factors[:, 0] * self.factors[:, 1])
        self.parts[-1].fill_(1)
        self.denominators = self.parts[loss.denominators]
        self.predictions = self.parts[loss.numerators] / self.denominators

        residuals = (self.predictions.T.reshape(*pdfs.shape[:2], -1) - loss.data[:, None]).contiguous()
        by_submatrix = torch.split(residuals, loss.submatrix_sizes, dim=2)
        for k, shifts in loss.shifts.items():
            by_submatrix[k].sub_(torch.bmm(pdfs, shifts.mT))
        self.weighed = torch.cat(list(map(torch.bmm, by_submatrix, loss.precisions)), dim=2)
        terms = residuals * self.weighed
        training = loss.training[:, None]
        self.chi2 = torch.stack([(terms * training).sum(dim=2), (terms * (1 - training)).sum(dim=2)], dim=2)

    def gradient(self) -> Tensor:
        """Return the gradient (replicas, members, columns) of the training χ².

        It overwrites the large tensors of the forward pass, so it can be called only once.
        """
        loss = self.loss
        d_residuals = 2 * self.weighed * loss.training[:, None]
        d_numerators = d_residuals.flatten(0, 1).T / self.denominators
        d_parts = self.parts.zero_()
        d_parts.index_add_(0, loss.numerators, d_numerators)
        d_parts.index_add_(0, loss.denominators, d_numerators * self.predictions, alpha=-1)

        # The derivative by one factor of a product is the other factor, so each meets its partner's FK table.
        self.factors.mul_(d_parts[loss.part_of_product, None])
        for k, partner_table in enumerate(loss.partner_tables):
            torch.mm(partner_table, self.factors_by_dataset[k], out=self.coordinates_by_dataset[k])
        d_coordinates = self.coordinates  # The products above wrote into views of it.
        d_pdfs = (d_coordinates.T @ loss.basis).view(self.shape)
        by_submatrix = torch.split(d_residuals, loss.submatrix_sizes, dim=2)
        for k, shifts in loss.shifts.items():
            d_pdfs -= torch.bmm(by_submatrix[k], shifts)
        return d_pdfs


def _nonzero_pairs(fk_tables: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the pairs of rows (pairs, 2, columns) in FK tables (tables, points, columns), and the point of each.

    A lone table gets a partner of zeros, whose value is later set to 1.
    """
    n_tables, n_points, n_columns = fk_tables.shape
    padded = np.pad(fk_tables, [(0, n_tables % 2), (0, 0), (0, 0)])
    by_point = padded.swapaxes(0, 1).reshape(n_points, -1, 2, n_columns)
    point, pair = np.nonzero(by_point.any(axis=(2, 3)))
    return by_point[point, pair], point
