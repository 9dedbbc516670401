"""The exact loss of one replica, written for clarity: the reference for the fast one. Double precision, autograd."""

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit import network, schedule
from multiclosure.fit.inputs import FitInputs, ReplicaDraws, Settings


def _value(tables: FloatArray, pdf: Tensor) -> Tensor:
    t = torch.tensor(tables) @ pdf
    return t[0] if len(t) == 1 else (t[::2] * t[1::2]).sum(dim=0)


class PlainLoss:
    def __init__(self, problem: FitInputs, replica: ReplicaDraws, settings: Settings) -> None:
        self.problem, self.replica, self.settings = problem, replica, settings

    def pdf(self, parameters: Tensor) -> Tensor:
        """x·f on the grid, flattened."""
        x, dlnx = torch.tensor(self.problem.x), torch.tensor(self.problem.quadrature)
        parts = torch.split(parameters, network.sizes(self.settings.layers))
        tensors = [part.view(shape) for part, shape in zip(parts, network.shapes(self.settings.layers), strict=True)]
        values = tensors[0] @ torch.stack([x, x.log()]) + tensors[1]
        for weights, biases in zip(tensors[2::2], tensors[3::2], strict=True):
            values = weights @ getattr(torch, self.settings.activation)(values) + biases
        alpha, beta = torch.tensor(self.replica.alpha)[:, None], torch.tensor(self.replica.beta)[:, None]
        singlet, gluon, v, v3, v8, *triplets = x ** (1 - alpha) * (1 - x) ** beta * values
        gluon = gluon * (1 - (x * singlet) @ dlnx) / ((x * gluon) @ dlnx)
        return torch.cat([singlet, gluon, 3 * v / (v @ dlnx), v3 / (v3 @ dlnx), 3 * v8 / (v8 @ dlnx), *triplets])

    def chi2(self, pdf: Tensor, *, training: bool) -> Tensor:
        """χ² of the training or of the validation points. The covariance is cut down first, then inverted."""
        denominators = torch.ones(len(self.replica.data), dtype=torch.float64)
        denominators[torch.tensor(self.problem.ratios)] = torch.tensor(self.problem.denominators) @ pdf
        predictions = torch.tensor(self.problem.tables) @ pdf / denominators
        for each in self.problem.hadronic:
            u = pdf if each.observable.basis is None else torch.tensor(each.observable.basis) @ pdf
            above, *below = (_value(part, u) for part in each.observable.parts)
            predictions = predictions.index_put([torch.tensor(each.rows)], above / below[0] if below else above)
        residuals = predictions - torch.tensor(self.replica.data)
        total = pdf.new_zeros(())
        for rows, covariance in self.problem.covariance:
            kept = self.replica.training[rows] == training
            residual = residuals[torch.tensor(rows[kept])]
            total = total + residual @ torch.linalg.solve(torch.tensor(covariance[np.ix_(kept, kept)]), residual)
        return total

    def positivity(self, pdf: Tensor, epoch: int) -> list[Tensor]:
        """Each positivity set's penalty, with the multipliers that hold after `epoch` steps."""
        penalties = []
        for constraint in self.problem.positivity:
            values = _value(constraint.tables, pdf)
            strength = schedule.multiplier(
                self.settings.positivity_start, constraint.strongest, epoch, self.settings.epochs
            )
            penalties.append(torch.nn.functional.elu(-float(strength) * values, schedule.ELU_ALPHA).sum())
        return penalties

    def training(self, parameters: Tensor, epoch: int) -> Tensor:
        pdf = self.pdf(parameters)
        strength = schedule.multiplier(
            self.settings.integrability_start, self.settings.integrability_end, epoch, self.settings.epochs
        )
        integrability = ((float(strength) * torch.tensor(self.problem.integrability) @ pdf) ** 2).sum()
        return self.chi2(pdf, training=True) + sum(self.positivity(pdf, epoch)) + integrability

    def validation(self, parameters: Tensor) -> Tensor:
        """The multipliers stay at their first values here, as in n3fit, so that all epochs are judged alike."""
        pdf = self.pdf(parameters)
        return self.chi2(pdf, training=False) + sum(self.positivity(pdf, 0))
