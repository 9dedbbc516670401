"""The sum rules for a batch of PDFs, forward and back."""

from dataclasses import dataclass

import torch
from torch import Tensor

from multiclosure.arrays import FloatArray
from multiclosure.fit import sum_rules
from multiclosure.fit.devices import single


@dataclass(frozen=True)
class Normalised:
    """PDFs before and after the sum rules, with what the way back needs."""

    raw: Tensor
    """x·f (..., flavours, nodes) before the sum rules."""
    integrals: tuple[Tensor, ...]
    """Each flavour's integral (...) of that."""
    factors: Tensor
    """The normalisations (..., flavours), which are 1 for flavours that no rule fixes."""
    pdfs: Tensor
    """x·f (..., flavours, nodes) after the sum rules."""


class SumRules:
    """The rules of `fit/sum_rules.py` on a device, given the `weights` (flavours, nodes) of their integrals."""

    def __init__(self, weights: FloatArray, device: torch.device) -> None:
        self.weights = single(weights, device)
        self.rules = sum_rules.rules_of(len(weights))
        self.totals = single([rule.total for rule in self.rules], device).unbind()

    def forward(self, raw: Tensor) -> Normalised:
        """Impose the rules on x·f (..., flavours, nodes). Autograd can follow this."""
        integrals = (raw * self.weights).sum(dim=-1).unbind(-1)
        by_flavour = sum_rules.normalisations(self.rules, integrals, self.totals)
        factors = self._stack(by_flavour, default=torch.ones_like(integrals[0]))
        return Normalised(raw, integrals, factors, raw * factors[..., None])

    def backward(self, normalised: Normalised, d_pdfs: Tensor) -> Tensor:
        """Turn the gradient `d_pdfs` (..., flavours, nodes) by the PDFs into that by the raw ones, in place."""
        d_factors = (d_pdfs * normalised.raw).sum(dim=-1).unbind(-1)
        by_flavour = sum_rules.pull_back(self.rules, d_factors, normalised.factors.unbind(-1), normalised.integrals)
        minus_d_integrals = self._stack(by_flavour, default=torch.zeros_like(d_factors[0]))
        d_pdfs.mul_(normalised.factors[..., None])
        return d_pdfs.addcmul_(minus_d_integrals[..., None], self.weights, value=-1)

    def _stack(self, by_flavour: dict[int, Tensor], default: Tensor) -> Tensor:
        return torch.stack([by_flavour.get(flavour, default) for flavour in range(len(self.weights))], dim=-1)
