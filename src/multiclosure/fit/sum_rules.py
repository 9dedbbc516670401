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
SINGLET, GLUON, V, V3, V8, T3, T8, T15 = range(N_FLAVOURS)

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


RULES = (
    SumRule(GLUON, moment=1, total=1.0, others=(SINGLET,)),
    SumRule(V, moment=0, total=3.0),
    SumRule(V3, moment=0, total=1.0),
    SumRule(V8, moment=0, total=3.0),
)
"""No flavour may be in two rules."""

TOTALS = tuple(rule.total for rule in RULES)


def weights(x: FloatArray, quadrature: FloatArray) -> FloatArray:
    """Return the weights (flavours, nodes) that take each flavour's x·f to the integral in its rule.

    `quadrature` (nodes,) integrates over ln x at the nodes `x`. A flavour that is in no rule has zero weights.
    """
    result = np.zeros((N_FLAVOURS, len(x)))
    for rule in RULES:
        result[list(rule.flavours)] = quadrature * x**rule.moment
    return result


def as_matrix(x: FloatArray, quadrature: FloatArray) -> FloatArray:
    """Return the matrix (rules, flavours × nodes) that takes a flattened x·f to the left side of each rule."""
    of_all_flavours = weights(x, quadrature)
    matrix = np.zeros((len(RULES), N_FLAVOURS, len(x)))
    for row, rule in zip(matrix, RULES, strict=True):
        row[list(rule.flavours)] = of_all_flavours[list(rule.flavours)]
    return matrix.reshape(len(RULES), -1)


def normalisations(integrals: ByFlavour, totals: Sequence[Number] = TOTALS) -> dict[int, Number]:
    """Return the factor by which each rule multiplies its flavour, given each flavour's integral before that.

    torch passes the `totals` as tensors, because it divides a float by a tensor with an extra rounding.

    >>> normalisations([0.5, 0.25, 1.0, 2.0, 6.0])
    {1: 2.0, 2: 3.0, 3: 0.5, 4: 0.5}
    """
    factors = {}
    for rule, total in zip(RULES, totals, strict=True):
        remaining = total
        for other in rule.others:
            remaining = remaining - integrals[other]
        factors[rule.flavour] = remaining / integrals[rule.flavour]
    return factors


def pull_back(d_factors: ByFlavour, factors: ByFlavour, integrals: ByFlavour) -> dict[int, Number]:
    """Return minus the derivative of the loss by each integral, given its derivatives by the `normalisations`.

    `d_factors` are those derivatives, and `factors` and `integrals` are the result and the argument of that function.
    A factor is (total − others) / integral, so it falls as any of these integrals grows.
    """
    minus_d_integrals = {}
    for rule in RULES:
        d_remaining = d_factors[rule.flavour] / integrals[rule.flavour]
        minus_d_integrals[rule.flavour] = d_remaining * factors[rule.flavour]
        for other in rule.others:
            minus_d_integrals[other] = d_remaining
    return minus_d_integrals
