"""The exact loss of one replica, written for clarity, in double precision and for autograd.

It is the reference to which the tests hold both back ends. So it deliberately shares no arithmetic with them: it has
its own network, sum rules and multipliers. The map of feature scaling and the eigenvectors are given to it, and have
tests of their own.
"""

import itertools

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.network import Architecture
from multiclosure.fit.settings import Settings


def network_outputs(architecture: Architecture, parameters: Tensor, x: FloatArray) -> Tensor:
    """Return NN(x, ln x), or with feature scaling NN(x) − NN(1), as (flavours, len(x)).

    It is for the flat `parameters` of one network.
    """
    if scaling := architecture.scaling:
        at_one = _last_layer(architecture, parameters, scaling(np.ones((1, 1))))
        return _last_layer(architecture, parameters, scaling(x[None])) - at_one
    return _last_layer(architecture, parameters, np.array([x, np.log(x)]))


def _last_layer(architecture: Architecture, parameters: Tensor, inputs: FloatArray) -> Tensor:
    activate = getattr(torch, architecture.activation)
    values = torch.tensor(inputs)
    unused = parameters
    for depth, (n_in, n_out) in enumerate(itertools.pairwise(architecture.layers)):
        weights, biases, unused = torch.tensor_split(unused, [n_out * n_in, n_out * n_in + n_out])
        if depth > 0:
            values = activate(values)
        values = weights.view(n_out, n_in) @ values + biases[:, None]
    return values


class PlainLoss:
    """The terms of one replica's loss. A `pdf` is x·f, flattened from (flavours, nodes)."""

    def __init__(self, inputs: FitInputs, draw: ReplicaDraws, settings: Settings) -> None:
        self.inputs = inputs
        self.draw = draw
        self.settings = settings

    def network_pdf(self, architecture: Architecture, parameters: Tensor) -> Tensor:
        """Return the PDF of a network with these flat `parameters`."""
        return self.normalise(network_outputs(architecture, parameters, self.inputs.x))

    def normalise(self, outputs: Tensor) -> Tensor:
        """Return the PDF that the preprocessing and the sum rules make of a network's `outputs` (flavours, nodes)."""
        x = torch.tensor(self.inputs.x)
        dlnx = torch.tensor(self.inputs.quadrature)
        alpha = torch.tensor(self.draw.alpha)[:, None]
        beta = torch.tensor(self.draw.beta)[:, None]
        singlet, gluon, v, v3, v8, t3, t8, t15, *v15 = x ** (1 - alpha) * (1 - x) ** beta * outputs
        gluon = gluon * (1 - (x * singlet) @ dlnx) / ((x * gluon) @ dlnx)
        valence = [3 * v / (v @ dlnx), v3 / (v3 @ dlnx), 3 * v8 / (v8 @ dlnx)]
        any_ninth = [3 * flavour / (flavour @ dlnx) for flavour in v15]
        return torch.cat([singlet, gluon, *valence, t3, t8, t15, *any_ninth])

    def predictions(self, pdf: Tensor) -> Tensor:
        """Return the predictions (points,)."""
        denominators = torch.ones(len(self.draw.data), dtype=torch.float64)
        denominators[torch.tensor(self.inputs.ratios)] = torch.tensor(self.inputs.denominators) @ pdf
        predictions = torch.tensor(self.inputs.tables) @ pdf / denominators
        for dataset in self.inputs.hadronic:
            observable = dataset.observable
            coordinates = pdf if observable.basis is None else torch.tensor(observable.basis) @ pdf
            values = _convolve(observable.numerator, coordinates)
            if observable.denominator is not None:
                values = values / _convolve(observable.denominator, coordinates)
            predictions = predictions.index_put([torch.tensor(dataset.rows)], values)
        return predictions

    def chi2(self, pdf: Tensor, *, training: bool) -> Tensor:
        """Return χ² of the training or of the validation points. The covariance is cut down first, then inverted."""
        residuals = self.predictions(pdf) - torch.tensor(self.draw.data)
        total = pdf.new_zeros(())
        if self.inputs.splits_diagonally:
            for rows, block in self.inputs.diagonal_metric.blocks:
                along_eigenvectors = torch.tensor(block.whitener[self.draw.training[rows] == training])
                total = total + ((along_eigenvectors @ residuals[torch.tensor(rows)]) ** 2).sum()
            return total
        for rows, covariance in self.inputs.covariance.submatrices():
            kept = self.draw.training[rows] == training
            residual = residuals[torch.tensor(rows[kept])]
            total = total + residual @ torch.linalg.solve(torch.tensor(covariance[np.ix_(kept, kept)]), residual)
        return total

    def positivity(self, pdf: Tensor, epoch: int) -> list[Tensor]:
        """Return each positivity set's penalty, with the multipliers that hold after `epoch` steps."""
        penalties = []
        for constraint in self.inputs.positivity:
            multiplier = self._multiplier(self.settings.positivity_start, constraint.strongest, epoch)
            values = _convolve(constraint.tables, pdf)
            penalties.append(torch.nn.functional.elu(-multiplier * values, alpha=1e-7).sum())
        return penalties

    def integrability(self, pdf: Tensor, epoch: int) -> Tensor:
        """Return the integrability penalty, with the multiplier that holds after `epoch` steps."""
        multiplier = self._multiplier(self.settings.integrability_start, self.settings.integrability_end, epoch)
        return ((multiplier * torch.tensor(self.inputs.integrability) @ pdf) ** 2).sum()

    def training(self, pdf: Tensor, epoch: int) -> Tensor:
        """Return the loss that training minimises at this epoch."""
        return self.chi2(pdf, training=True) + sum(self.positivity(pdf, epoch)) + self.integrability(pdf, epoch)

    def _multiplier(self, start: float, end: float, epoch: int) -> float:
        hundreds_in_all = max(self.settings.epochs // 100, 1)
        return float(start * (end / start) ** (epoch // 100 / hundreds_in_all))


def _convolve(fk_tables: FloatArray, pdf: Tensor) -> Tensor:
    factors = torch.tensor(fk_tables) @ pdf
    if len(factors) == 1:
        return factors[0]
    return (factors[::2] * factors[1::2]).sum(dim=0)
