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
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.torch.hadronic_chi2 import ByEigenvectors, ByPoints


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

        self.chi2 = (ByEigenvectors if inputs.splits_diagonally else ByPoints)(inputs, draws, device)
        # For each point, the indices of its two parts.
        self.numerators, self.denominators = integers(parts_of_point[:, self.chi2.rows])

    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""
        self.chi2.keep(kept)

    def __call__(self, pdfs: Tensor) -> HadronicValues:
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

        residuals = (self.predictions.T.reshape(*pdfs.shape[:2], -1) - loss.chi2.data[:, None]).contiguous()
        terms, self.half_slopes = loss.chi2.terms(residuals, pdfs)
        training = loss.chi2.training[:, None]
        self.chi2 = torch.stack([(terms * training).sum(dim=2), (terms * (1 - training)).sum(dim=2)], dim=2)

    def gradient(self) -> Tensor:
        """Return the gradient (replicas, members, columns) of the training χ².

        It overwrites the large tensors of the forward pass, so it can be called only once.
        """
        loss = self.loss
        d_residuals, of_linear_data = loss.chi2.backward(2 * self.half_slopes * loss.chi2.training[:, None])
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
        for of_submatrix in of_linear_data:
            d_pdfs += of_submatrix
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
