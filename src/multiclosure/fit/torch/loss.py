"""The loss as a function of the PDF, for a batch of replicas in single precision. Nothing couples the replicas.

The gradient is written out, because autograd's bookkeeping would cost as much as the arithmetic. A name that starts
with `d_` is the derivative of the training loss by the rest of that name.

Each replica may have several PDFs, its "members", as in a generation of the genetic fit.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from multiclosure.fit import schedule
from multiclosure.fit.devices import single
from multiclosure.fit.forms import TRAINING, ReplicaForms
from multiclosure.fit.inputs import ReplicaDraws
from multiclosure.fit.loss import ELU_ALPHA, LOWEST_EXPONENT, LossPlan
from multiclosure.fit.torch.hadronic import HadronicLoss


class BatchLoss:
    """The plan of the loss and the quadratic forms of some replicas, on a device."""

    def __init__(self, plan: LossPlan, draws: Sequence[ReplicaDraws], device: torch.device) -> None:
        positivity = plan.positivity
        self.first_multiplier = plan.settings.positivity_start
        self.positivity_sets = single(positivity.sets, device)
        self.positivity_multipliers = single(positivity.multipliers, device)
        self.integrability_multipliers = single(plan.integrability_multipliers, device)
        self.hadronic = HadronicLoss(plan.inputs, draws, device) if plan.inputs.hadronic else None

        # One matrix product gives every linear function of the PDF that the loss needs. `LossValues` relies on the
        # order of these groups, both in its constructor and in `gradient`.
        groups = [
            plan.compression.linear,
            plan.numerators,
            plan.denominators,
            plan.integrability,
            positivity.linear,
            positivity.products.reshape(-1, plan.inputs.n_columns),
        ]
        self.fk_table = single(np.vstack(groups), device)
        self.group_sizes = [len(group) for group in groups]
        n_factors, n_product_points, _ = positivity.products.shape
        self.factor_shape = n_factors // 2, 2, n_product_points  # (pairs, the two factors of a pair, points)

        # A replica's training and validation matrices lie side by side, so that one product serves both.
        size = plan.compression.n_directions
        self.centres = torch.empty(len(draws), 1, size, device=device)
        self.matrices = torch.empty(len(draws), size + 1, 2 * (size + 1), device=device)
        start = 0
        for centres, matrices in ReplicaForms(plan.compression, device).of(draws):
            chunk = slice(start, start + len(centres))
            self.centres[chunk, 0] = centres
            self.matrices[chunk] = matrices.transpose(1, 2).flatten(2)
            start = chunk.stop

    def keep(self, kept: Tensor) -> None:
        """Drop the replicas for which `kept` (replicas,) is False."""
        self.centres = self.centres[kept]
        self.matrices = self.matrices[kept]
        if self.hadronic:
            self.hadronic.keep(kept)

    def __call__(self, pdfs: Tensor, epoch: Tensor) -> LossValues:
        """Evaluate the loss of `pdfs` (replicas, members, columns). `epoch` (1,) is on the device, and stays there."""
        return LossValues(self, pdfs, epoch)


class LossValues:
    """The loss at some PDFs. The training loss and its gradient are worked out only if they are asked for."""

    chi2: Tensor
    """The training and validation χ² (replicas, members, 2)."""
    penalties: Tensor
    """The penalty (replicas, members, sets) of each positivity set, at the first multiplier."""

    def __init__(self, loss: BatchLoss, pdfs: Tensor, epoch: Tensor) -> None:
        self.loss = loss
        groups = torch.split(pdfs @ loss.fk_table.T, loss.group_sizes, dim=2)
        linear, numerators, denominators, integrability, linear_positivity, factors = groups

        # χ² = δᵀ·matrix·δ, as in `Forms.of`, so matrix·δ is half of its gradient by δ.
        self.denominators = denominators
        self.ratios = numerators / denominators
        deltas = torch.cat([linear, self.ratios], dim=2).sub_(loss.centres)
        deltas = torch.nn.functional.pad(deltas, (0, 1), value=1)
        self.half_gradients = torch.bmm(deltas, loss.matrices).view(*pdfs.shape[:2], 2, -1)
        self.chi2 = (self.half_gradients * deltas[:, :, None]).sum(dim=3)
        self.hadronic = loss.hadronic(pdfs) if loss.hadronic else None
        if self.hadronic:
            self.chi2 += self.hadronic.chi2

        self.factors = torch.unflatten(factors, 2, loss.factor_shape)
        products = (self.factors[:, :, :, 0] * self.factors[:, :, :, 1]).sum(dim=2)
        self.positivity = torch.cat([linear_positivity, products], dim=2)
        self.penalties = _elu(-loss.first_multiplier * self.positivity) @ loss.positivity_sets
        self.integrability = integrability

        multiplier_stage = epoch // schedule.RAISE_EVERY
        self.minus_multipliers = -loss.positivity_multipliers.index_select(0, multiplier_stage)
        self.integrability_multiplier_squared = loss.integrability_multipliers.index_select(0, multiplier_stage) ** 2

    def training(self) -> Tensor:
        """Return the training loss (replicas, members). The genetic fit needs this, and descent needs `gradient`."""
        positivity = _elu(self.minus_multipliers * self.positivity).sum(dim=2)
        integrability = self.integrability_multiplier_squared * (self.integrability**2).sum(dim=2)
        return self.chi2[..., TRAINING] + positivity + integrability

    def gradient(self) -> Tensor:
        """Return the gradient (replicas, members, columns) of the training loss by the PDFs.

        Call it only once, because the hadronic part overwrites what its forward pass stored.
        """
        n_linear, n_ratios, _, _, n_linear_positivity, _ = self.loss.group_sizes
        d_linear, d_ratios = torch.split(2 * self.half_gradients[:, :, TRAINING, :-1], [n_linear, n_ratios], dim=2)
        d_numerators = d_ratios / self.denominators
        d_denominators = -d_numerators * self.ratios
        d_integrability = 2 * self.integrability_multiplier_squared * self.integrability

        # The slope of ELU(t) at t = −Λ y is 1 where y is negative, and ELU_ALPHA·exp(t) elsewhere.
        elu_slopes = (self.minus_multipliers * self.positivity).clamp_(LOWEST_EXPONENT, 0).exp_().mul_(ELU_ALPHA)
        elu_slopes.masked_fill_(self.positivity < 0, 1)
        d_positivity = elu_slopes.mul_(self.minus_multipliers)
        d_linear_positivity = d_positivity[:, :, :n_linear_positivity]
        d_products = d_positivity[:, :, n_linear_positivity:]
        # The derivative of a product by one factor is the other, which `flip` puts in its place.
        d_factors = (self.factors.flip(3) * d_products[:, :, None, None]).flatten(2)

        d_groups = [d_linear, d_numerators, d_denominators, d_integrability, d_linear_positivity, d_factors]
        d_pdfs = torch.cat(d_groups, dim=2) @ self.loss.fk_table
        return d_pdfs + self.hadronic.gradient() if self.hadronic else d_pdfs


def _elu(values: Tensor) -> Tensor:
    """Return the ELU of `values`, which are clamped in place."""
    return torch.nn.functional.elu(values.clamp_(min=LOWEST_EXPONENT), ELU_ALPHA)
