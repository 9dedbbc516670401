"""A batch's χ² as a function of its hadronic predictions, in each kind of split."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import IntArray
from multiclosure.fit.conditioning import condition, rotate
from multiclosure.fit.devices import single
from multiclosure.fit.inputs import FitInputs, ReplicaDraws


class HadronicChi2(ABC):
    """χ² is a sum of terms, each of which counts for training or for validation."""

    rows: IntArray
    """The hadronic points, in the order in which their predictions are wanted."""
    data: Tensor
    """What is subtracted from those predictions, as (replicas, points)."""
    training: Tensor
    """1 for each term that trains and 0 for the others, as (replicas, terms)."""

    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""
        self.data = self.data[kept]
        self.training = self.training[kept]

    @abstractmethod
    def terms(self, residuals: Tensor, pdfs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the terms (replicas, members, terms), and the half slopes of the same shape that `backward` needs.

        `residuals` (replicas, members, points) are the predictions less `data`, and may be overwritten.
        """

    @abstractmethod
    def backward(self, slopes: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the gradient by the residuals, and what each submatrix's linear data add to that by the PDFs.

        `slopes` are twice those from `terms`, with zeros for the validation terms.
        """


class ByPoints(HadronicChi2):
    """Some points train, so each replica has its own precision matrices."""

    def __init__(self, inputs: FitInputs, draws: Sequence[ReplicaDraws], device: torch.device) -> None:
        submatrices = condition(inputs, draws, device, torch.float32)
        self.rows = np.concatenate([submatrix.rows for submatrix in submatrices])
        self.sizes = [len(submatrix.rows) for submatrix in submatrices]
        self.data = torch.cat([submatrix.data for submatrix in submatrices], dim=1)
        self.training = single([draw.training[self.rows] for draw in draws], device)
        self.precisions = [submatrix.whiteners.mT @ submatrix.whiteners for submatrix in submatrices]
        self.shifts = {k: submatrix.shifts for k, submatrix in enumerate(submatrices) if submatrix.shifts is not None}

    def keep(self, kept: Tensor) -> None:
        super().keep(kept)
        self.precisions = [precision[kept] for precision in self.precisions]
        self.shifts = {k: shifts[kept] for k, shifts in self.shifts.items()}

    def terms(self, residuals: Tensor, pdfs: Tensor) -> tuple[Tensor, Tensor]:
        by_submatrix = torch.split(residuals, self.sizes, dim=2)
        for k, shifts in self.shifts.items():
            by_submatrix[k].sub_(torch.bmm(pdfs, shifts.mT))
        weighed = torch.cat(list(map(torch.bmm, by_submatrix, self.precisions, strict=True)), dim=2)
        return residuals * weighed, weighed

    def backward(self, slopes: Tensor) -> tuple[Tensor, list[Tensor]]:
        by_submatrix = torch.split(slopes, self.sizes, dim=2)
        return slopes, [torch.bmm(by_submatrix[k], shifts).neg_() for k, shifts in self.shifts.items()]


class ByEigenvectors(HadronicChi2):
    """Some eigenvectors train, so all replicas share their matrices."""

    def __init__(self, inputs: FitInputs, draws: Sequence[ReplicaDraws], device: torch.device) -> None:
        submatrices = rotate(inputs)
        data = np.array([draw.data for draw in draws])
        eigenvectors = np.concatenate([submatrix.eigenvectors for submatrix in submatrices])
        self.rows = np.concatenate([submatrix.rows for submatrix in submatrices])
        self.n_points = [len(submatrix.rows) for submatrix in submatrices]
        self.n_terms = [len(submatrix.eigenvectors) for submatrix in submatrices]
        self.data = single(data[:, self.rows], device)
        self.linear_data = single(np.hstack([data[:, each.linear] @ each.of_linear.T for each in submatrices]), device)
        self.training = single([draw.training[eigenvectors] for draw in draws], device)
        self.of_hadronic = [single(submatrix.of_hadronic, device) for submatrix in submatrices]
        self.of_pdf = {k: single(each.of_pdf, device) for k, each in enumerate(submatrices) if each.of_pdf is not None}

    def keep(self, kept: Tensor) -> None:
        super().keep(kept)
        self.linear_data = self.linear_data[kept]

    def terms(self, residuals: Tensor, pdfs: Tensor) -> tuple[Tensor, Tensor]:
        by_submatrix = torch.split(residuals, self.n_points, dim=2)
        rotated = [own @ matrix.T for own, matrix in zip(by_submatrix, self.of_hadronic, strict=True)]
        for k, matrix in self.of_pdf.items():
            rotated[k] += pdfs @ matrix.T
        whitened = torch.cat(rotated, dim=2).sub_(self.linear_data[:, None])
        return whitened**2, whitened

    def backward(self, slopes: Tensor) -> tuple[Tensor, list[Tensor]]:
        by_submatrix = torch.split(slopes, self.n_terms, dim=2)
        d_residuals = torch.cat(list(map(torch.matmul, by_submatrix, self.of_hadronic, strict=True)), dim=2)
        return d_residuals, [by_submatrix[k] @ matrix for k, matrix in self.of_pdf.items()]
