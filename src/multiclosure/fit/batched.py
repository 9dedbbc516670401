"""The loss and gradient of a batch of replicas, as stacked single-precision tensors. Nothing couples the replicas.

The backward pass is written out: autograd's bookkeeping would cost as much as the arithmetic.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from multiclosure.fit import network, schedule
from multiclosure.fit.problem import Replica, Settings
from multiclosure.fit.quadratic import Compression


def single(array: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32, order="C"))


@dataclass(frozen=True)
class Evaluation:
    """Each has the replicas on its first axis. `positivity` is each set's penalty at the first multiplier."""

    chi2_training: Tensor
    chi2_validation: Tensor
    positivity: Tensor
    gradients: list[Tensor]


class BatchedLoss:
    def __init__(self, compression: Compression, replicas: Sequence[Replica], settings: Settings) -> None:
        problem = compression.problem
        self.settings = settings
        self.inputs = single([problem.x, np.log(problem.x)])
        self.sum_rules = single(network.sum_rule_weights(problem.x, problem.quadrature))
        self.valence = single(list(network.VALENCE.values()))
        self.of_ratios = single(compression.of_ratios)

        # One matrix product gives every linear function of the PDF that the loss needs.
        linear = [constraint for constraint in problem.positivity if len(constraint.tables) == 1]
        products = [constraint for constraint in problem.positivity if len(constraint.tables) == 4]
        none = np.empty((0, problem.tables.shape[1]))
        groups = [
            compression.linear,
            problem.tables[problem.ratios],
            problem.denominators,
            problem.integrability,
            np.vstack([none, *(constraint.tables[0] for constraint in linear)]),
            *(np.vstack([none, *(constraint.tables[k] for constraint in products)]) for k in range(4)),
        ]
        self.tables, self.groups = single(np.vstack(groups)), [len(group) for group in groups]
        counts = [constraint.tables.shape[1] for constraint in linear + products]
        self.sets = single(np.repeat(np.eye(len(counts)), counts, axis=0))
        self.strongest = np.repeat([constraint.strongest for constraint in linear + products], counts)
        self.set_epoch(0)

        size = len(compression.gram)
        self.centre = torch.empty(len(replicas), size)
        self.matrices = torch.empty(len(replicas), size, 2 * size)
        self.vectors, self.constants = torch.empty(len(replicas), 2, size), torch.empty(len(replicas), 2)
        for k, form in enumerate(map(compression.form, replicas)):
            self.centre[k], self.matrices[k] = single(form.centre), single(np.hstack(list(form.matrix)))
            self.vectors[k], self.constants[k] = single(form.vector), single(form.constant)
        self.preprocessing = single([network.preprocessing(r.alpha, r.beta, problem.x) for r in replicas])

    def keep(self, kept: Tensor) -> None:
        """Drop every other replica from the batch."""
        for name in ("centre", "matrices", "vectors", "constants", "preprocessing"):
            setattr(self, name, getattr(self, name)[kept])

    def set_epoch(self, epoch: int) -> None:
        """Use the multipliers that hold after `epoch` steps."""
        epochs = self.settings.epochs
        self.positivity = single(schedule.multiplier(schedule.POSITIVITY_START, self.strongest, epoch, epochs))
        self.integrability = float(
            schedule.multiplier(schedule.INTEGRABILITY_START, schedule.INTEGRABILITY_END, epoch, epochs)
        )

    def __call__(self, parameters: Tensor) -> Evaluation:
        count = len(parameters)
        parts = torch.split(parameters, network.sizes(self.settings.layers), dim=1)
        shapes = network.shapes(self.settings.layers)
        tensors = [part.view(count, *shape) for part, shape in zip(parts, shapes, strict=True)]
        weights, biases = tensors[::2], tensors[1::2]

        activations = [self.inputs.expand(count, -1, -1)]
        for w, b in zip(weights[:-1], biases[:-1], strict=True):
            # tanh a = 2 sigmoid(2a) − 1, and torch's sigmoid is the faster by far.
            activations.append(torch.baddbmm(b, w, activations[-1], beta=2, alpha=2).sigmoid_().mul_(2).sub_(1))
        raw = torch.baddbmm(biases[-1], weights[-1], activations[-1]).mul_(self.preprocessing)

        ruled = slice(network.GLUON, max(network.VALENCE) + 1)
        integrals = (raw * self.sum_rules).sum(dim=2)
        norms = torch.ones_like(integrals)
        totals = torch.cat([1 - integrals[:, network.SINGLET, None], self.valence.expand(count, -1)], dim=1)
        norms[:, ruled] = totals / integrals[:, ruled]
        pdf = raw * norms[:, :, None]

        chi2, penalties, d_pdf = self._of_pdf(pdf.view(count, -1))

        d_pdf = d_pdf.view_as(pdf)
        d_totals = (d_pdf * raw).sum(dim=2)[:, ruled] / integrals[:, ruled]
        d_integrals = torch.zeros_like(integrals)
        d_integrals[:, ruled] = -d_totals * norms[:, ruled]
        d_integrals[:, network.SINGLET] = -d_totals[:, 0]
        d_layer = d_pdf.mul_(norms[:, :, None]).addcmul_(d_integrals[:, :, None], self.sum_rules)
        d_layer.mul_(self.preprocessing)
        gradients: list[Tensor] = []
        for depth in reversed(range(len(weights))):
            below = activations[depth]
            gradients = [torch.bmm(d_layer, below.mT).flatten(1), d_layer.sum(dim=2), *gradients]
            if depth:
                d_layer = torch.ops.aten.tanh_backward(torch.bmm(weights[depth].mT, d_layer), below)
        return Evaluation(chi2[:, 0], chi2[:, 1], penalties, gradients)

    def _of_pdf(self, pdf: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Training and validation χ², the sets' penalties, and the training loss's gradient in the PDF."""
        z, numerators, denominators, integrable, positive, t0, t1, t2, t3 = torch.split(
            pdf @ self.tables.T, self.groups, dim=1
        )
        ratios = numerators / denominators
        delta = torch.cat([z, ratios @ self.of_ratios.T], dim=1).sub_(self.centre)[:, None]
        slopes = torch.bmm(delta, self.matrices).view_as(self.vectors).add_(self.vectors)
        chi2 = ((slopes + self.vectors) * delta).sum(dim=2) + self.constants
        d_z, d_coordinates = torch.split(2 * slopes[:, 0], [z.shape[1], len(self.of_ratios)], dim=1)
        d_numerators = d_coordinates @ self.of_ratios / denominators

        values = torch.cat([positive, torch.addcmul(t0 * t1, t2, t3)], dim=1)
        # Beyond 60 the exponentials are nothing beside the other terms, and slow to compute.
        first = (-schedule.POSITIVITY_START * values).clamp_(min=-60)
        penalties = torch.nn.functional.elu(first, schedule.ELU_ALPHA) @ self.sets
        slope = (-self.positivity * values).clamp_(-60, 0).exp_().mul_(schedule.ELU_ALPHA)
        d_values = slope.masked_fill_(values < 0, 1).mul_(-self.positivity)
        d_positive, d_products = torch.split(d_values, [positive.shape[1], t0.shape[1]], dim=1)

        d_groups = [d_z, d_numerators, -d_numerators * ratios, 2 * self.integrability**2 * integrable, d_positive]
        d_groups += [d_products * other for other in (t1, t0, t3, t2)]
        return chi2, penalties, torch.cat(d_groups, dim=1) @ self.tables
