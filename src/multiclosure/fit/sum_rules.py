"""The momentum and valence sum rules, each of which fixes the normalisation of one flavour.

The arithmetic here uses only operators. So it serves numpy's arrays, torch's tensors, and the values with which the
kernel is written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiclosure.arrays import FloatArray

N_FLAVOURS = 8
"""The usual number of flavours. A fit with a charm asymmetry has V15 too."""

SINGLET, GLUON, V, V3, V8, T3, T8, T15, V15 = range(N_FLAVOURS + 1)

Number = Any
"""A float, or an array, a tensor or a kernel's value that holds one for each PDF."""

ByFlavour = Mapping[int, Number] | Sequence[Number]


@dataclass(frozen=True)
class SumRule:
    """∫ x^`moment` f(x) dx, summed over `flavour` and the `others`, equals `total`. Only `flavour` is rescaled."""

    flavour: int
    moment: int
    total: float
    others: tuple[int, ...] = ()

    @property
    def flavours(self) -> tuple[int, ...]:
        return self.flavour, *self.others


_RULES = (
    SumRule(GLUON, moment=1, total=1.0, others=(SINGLET,)),
    SumRule(V, moment=0, total=3.0),
    SumRule(V3, moment=0, total=1.0),
    SumRule(V8, moment=0, total=3.0),
    SumRule(V15, moment=0, total=3.0),
)
"""No flavour may be in two rules."""

Rules = Sequence[SumRule]


def rules_of(n_flavours: int = N_FLAVOURS) -> Rules:
    """Return the rules of a PDF that has eight flavours, or nine."""
    return [rule for rule in _RULES if rule.flavour < n_flavours]


def weights(x: FloatArray, quadrature: FloatArray, n_flavours: int = N_FLAVOURS) -> FloatArray:
    """Return the weights (flavours, nodes) that take each flavour's x·f to the integral in its rule.

    `quadrature` (nodes,) integrates over ln x at the nodes `x`. A flavour that is in no rule has zero weights.
    """
    result = np.zeros((n_flavours, len(x)))
    for rule in rules_of(n_flavours):
        result[list(rule.flavours)] = quadrature * x**rule.moment
    return result


def as_matrix(x: FloatArray, quadrature: FloatArray, n_flavours: int = N_FLAVOURS) -> FloatArray:
    """Return the matrix (rules, flavours × nodes) that takes a flattened x·f to the left side of each rule."""
    rules = rules_of(n_flavours)
    of_all_flavours = weights(x, quadrature, n_flavours)
    matrix = np.zeros((len(rules), n_flavours, len(x)))
    for row, rule in zip(matrix, rules, strict=True):
        row[list(rule.flavours)] = of_all_flavours[list(rule.flavours)]
    return matrix.reshape(len(rules), -1)


def normalisations(rules: Rules, integrals: ByFlavour, totals: Sequence[Number] | None = None) -> dict[int, Number]:
    """Return the factor by which each rule multiplies its flavour, given each flavour's integral before that.

    torch passes the rules' `totals` as tensors, because it divides a float by a tensor with an extra rounding.

    >>> normalisations(rules_of(8), [0.5, 0.25, 1.0, 2.0, 6.0])
    {1: 2.0, 2: 3.0, 3: 0.5, 4: 0.5}
    """
    factors = {}
    for k, rule in enumerate(rules):
        remaining = totals[k] if totals else rule.total
        for other in rule.others:
            remaining = remaining - integrals[other]
        factors[rule.flavour] = remaining / integrals[rule.flavour]
    return factors


def pull_back(rules: Rules, d_factors: ByFlavour, factors: ByFlavour, integrals: ByFlavour) -> dict[int, Number]:
    """Return minus the derivative of the loss by each integral, given its derivatives by the `normalisations`.

    `d_factors` are those derivatives, and `factors` and `integrals` are what that function gave and took.
    A factor is (total − others) / integral, so it falls as any of these integrals grows.
    """
    minus_d_integrals = {}
    for rule in rules:
        d_remaining = d_factors[rule.flavour] / integrals[rule.flavour]
        minus_d_integrals[rule.flavour] = d_remaining * factors[rule.flavour]
        for other in rule.others:
            minus_d_integrals[other] = d_remaining
    return minus_d_integrals
