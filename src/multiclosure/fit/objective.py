"""The loss as a function of the PDF, for a batch of replicas in single precision. Nothing couples the replicas.

The backward pass is written out: autograd's bookkeeping would cost as much as the arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from multiclosure.fit import network, schedule
from multiclosure.fit.constraints import Positivity
from multiclosure.fit.forms import Forms
from multiclosure.fit.hadronic import HadronicLoss
from multiclosure.fit.inputs import ReplicaDraws, Settings
from multiclosure.fit.quadratic import Compression

CPU = torch.device("cpu")


def single(array: ArrayLike, device: torch.device = CPU) -> Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32, order="C")).to(device)


@dataclass(frozen=True)
class Loss:
    """Each starts with the axes (replicas, PDFs). `chi2` ends in training and validation, and `positivity` in each
    set's penalty at the first multiplier. The training loss and its gradient are worked out only if asked for."""

    chi2: Tensor
    positivity: Tensor
    training: Callable[[], Tensor]
    gradient: Callable[[], Tensor]


class Objective:
    def __init__(
        self, compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device
    ) -> None:
        problem, positivity = compression.problem, Positivity.of(compression.problem, settings)
        self.first_multiplier = settings.positivity_start
        self.sets, self.positivity = single(positivity.sets, device), single(positivity.multipliers, device)
        self.integrability = single(schedule.integrability_stages(settings), device)
        self.sum_rules = single(network.sum_rule_weights(problem.x, problem.quadrature), device)
        self.valence = single(list(network.VALENCE.values()), device)
        self.hadronic = HadronicLoss(problem, replicas, device) if problem.hadronic else None

        # One matrix product gives every linear function of the PDF that the loss needs.
        groups = [compression.linear, problem.tables[problem.ratios], problem.denominators, problem.integrability]
        groups += [positivity.linear, positivity.products.reshape(-1, problem.tables.shape[1])]
        self.tables, self.groups = single(np.vstack(groups), device), [len(group) for group in groups]
        self.pairs = len(positivity.products) // 2, 2, positivity.products.shape[1]

        size, done = len(compression.gram), 0
        self.centres = torch.empty(len(replicas), 1, size, device=device)
        self.matrices = torch.empty(len(replicas), size + 1, 2 * (size + 1), device=device)
        for centres, matrices in Forms(compression, device).of(replicas):
            chunk = slice(done, done := done + len(centres))
            self.centres[chunk, 0], self.matrices[chunk] = centres, matrices.transpose(1, 2).flatten(2)

    def keep(self, kept: Tensor) -> None:
        """Drop every other replica from the batch."""
        self.centres, self.matrices = self.centres[kept], self.matrices[kept]
        if self.hadronic:
            self.hadronic.keep(kept)

    def norms(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """The factors (..., flavours) with which x·f (..., flavours, nodes) obeys the sum rules, and its integrals."""
        integrals = (raw * self.sum_rules).sum(dim=-1)
        totals = [1 - integrals[..., network.SINGLET, None], self.valence.expand(*integrals.shape[:-1], -1)]
        ruled = torch.cat(totals, dim=-1) / integrals[..., network.RULED]
        return torch.nn.functional.pad(
            ruled, (network.RULED.start, raw.shape[-2] - network.RULED.stop), value=1
        ), integrals

    def __call__(self, pdf: Tensor, epoch: Tensor) -> Loss:
        """For PDFs (replicas, PDFs, columns). `epoch` (1,) stays on the device, as does every branch."""
        z, numerators, denominators, integrable, positive, factors = torch.split(
            pdf @ self.tables.T, self.groups, dim=2
        )
        ratios, factors = numerators / denominators, torch.unflatten(factors, 2, self.pairs)
        delta = torch.nn.functional.pad(torch.cat([z, ratios], dim=2).sub_(self.centres), (0, 1), value=1)
        slopes = torch.bmm(delta, self.matrices).view(*pdf.shape[:2], 2, -1)
        chi2 = (slopes * delta[:, :, None]).sum(dim=3)
        if self.hadronic:
            of_hadronic, hadronic_gradient = self.hadronic(pdf)
            chi2 += of_hadronic
        values = torch.cat([positive, (factors[:, :, :, 0] * factors[:, :, :, 1]).sum(dim=2)], dim=2)
        stage = epoch // schedule.RAISE_EVERY
        against, strength = -self.positivity.index_select(0, stage), self.integrability.index_select(0, stage) ** 2

        def training() -> Tensor:
            return chi2[..., 0] + _elu(against * values).sum(dim=2) + strength * (integrable**2).sum(dim=2)

        def gradient() -> Tensor:
            d_z, d_ratios = torch.split(2 * slopes[:, :, 0, :-1], [z.shape[2], ratios.shape[2]], dim=2)
            d_numerators = d_ratios / denominators
            slope = (against * values).clamp_(-60, 0).exp_().mul_(schedule.ELU_ALPHA)
            d_values = slope.masked_fill_(values < 0, 1).mul_(against)
            d_positive, d_products = torch.split(d_values, [positive.shape[2], self.pairs[2]], dim=2)
            d_factors = (factors.flip(3) * d_products[:, :, None, None]).flatten(2)
            d_groups = [d_z, d_numerators, -d_numerators * ratios, 2 * strength * integrable, d_positive, d_factors]
            d_pdf = torch.cat(d_groups, dim=2) @ self.tables
            return d_pdf + hadronic_gradient() if self.hadronic else d_pdf

        return Loss(chi2, _elu(-self.first_multiplier * values) @ self.sets, training, gradient)


def _elu(values: Tensor) -> Tensor:
    """Beyond 60 the exponentials are nothing beside the other terms, and slow to compute."""
    return torch.nn.functional.elu(values.clamp_(min=-60), schedule.ELU_ALPHA)
