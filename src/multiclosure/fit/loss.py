"""The plan of the training loss, which both back ends carry out.

    loss = χ² of the training points + Σ ELU(−Λ y) over the positivity points + Σ (Λ y)² over the integrability points

Here y is a point's prediction, and Λ a multiplier that rises at each "multiplier stage" of 100 epochs. `plain.py`
computes the same loss directly, and the tests compare both back ends with it. `docs/kernel.md` says how to add a term.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.fit import schedule, sum_rules
from multiclosure.fit.compression import Compression
from multiclosure.fit.inputs import FitInputs
from multiclosure.fit.settings import Settings

ELU_ALPHA = 1e-7
"""ELU(t) is t where t is positive, and this times (exp(t) − 1) where it is not."""

LOWEST_EXPONENT = -60
"""Below this an exponential is nothing beside the other terms, and slow to compute."""


@dataclass(frozen=True)
class Positivity:
    """The points of all positivity sets in one list: first the linear ones, then those that are sums of products."""

    linear: FloatArray
    """The FK table (points, columns) of the linear points."""
    products: FloatArray
    """The FK tables (factors, points, columns) of the others, whose values are t0·t1 + t2·t3 + …."""
    sets: FloatArray
    """The matrix (points, sets) that has a 1 where a point belongs to a set."""
    multipliers: FloatArray
    """Each point's Λ in each multiplier stage, as (stages, points)."""

    @classmethod
    def of(cls, inputs: FitInputs, settings: Settings) -> Self:
        """Join the sets of `inputs.positivity`. Their points are reordered, and `sets` says where each came from."""
        n_factors = [len(constraint.tables) for constraint in inputs.positivity]
        linear_sets = [k for k, count in enumerate(n_factors) if count == 1]
        product_sets = [k for k, count in enumerate(n_factors) if count > 1]
        linear, set_of_linear = _stack(inputs, linear_sets, 1)
        products, set_of_product = _stack(inputs, product_sets, max([2, *n_factors]))
        set_of_point = np.concatenate([set_of_linear, set_of_product])
        strongest = np.array([constraint.strongest for constraint in inputs.positivity])
        return cls(
            linear=linear[0],
            products=products,
            sets=np.eye(len(inputs.positivity))[set_of_point],
            multipliers=schedule.stages(settings.positivity_start, strongest[set_of_point], settings.epochs),
        )

    @property
    def n_points(self) -> int:
        return len(self.sets)


@dataclass(frozen=True)
class LossPlan:
    """Every matrix and multiplier of the loss that is the same for all replicas."""

    compression: Compression
    """The directions in which χ² is a quadratic form. `forms.py` sets up each replica's own form."""
    settings: Settings
    sum_rule_weights: FloatArray
    """The weights (flavours, nodes) of the sum rules' integrals."""
    numerators: FloatArray
    """The FK table (ratios, columns) of the DIS ratios' numerators."""
    denominators: FloatArray
    """The FK table (ratios, columns) of their denominators."""
    positivity: Positivity
    integrability: FloatArray
    """The FK table (points, columns) of the integrability points."""
    integrability_multipliers: FloatArray
    """Their Λ in each multiplier stage, as (stages,)."""

    @classmethod
    def of(cls, compression: Compression, settings: Settings) -> Self:
        """Gather the FK tables from the inputs of the `compression`, and the multipliers from the `settings`."""
        inputs = compression.inputs
        return cls(
            compression=compression,
            settings=settings,
            sum_rule_weights=sum_rules.weights(inputs.x, inputs.quadrature, inputs.n_flavours),
            numerators=inputs.tables[inputs.ratios],
            denominators=inputs.denominators,
            positivity=Positivity.of(inputs, settings),
            integrability=inputs.integrability,
            integrability_multipliers=schedule.stages(
                settings.integrability_start, settings.integrability_end, settings.epochs
            ),
        )

    @property
    def inputs(self) -> FitInputs:
        return self.compression.inputs


def support(matrix: FloatArray) -> BoolArray:
    """Say which entries of a matrix (rows, columns) are more than rounding errors of their row."""
    return np.abs(matrix) > 1e-12 * np.abs(matrix).max(axis=1, keepdims=True, initial=0)


def _stack(inputs: FitInputs, sets: list[int], n_factors: int) -> tuple[FloatArray, IntArray]:
    """Join the FK tables of these positivity sets as (factors, points, columns), and say which set has each point."""
    padded = [np.empty((n_factors, 0, inputs.n_columns))]
    set_of_point = [np.empty(0, int)]
    for k in sets:
        fk_tables = inputs.positivity[k].tables
        padded.append(np.pad(fk_tables, [(0, n_factors - len(fk_tables)), (0, 0), (0, 0)]))
        set_of_point.append(np.full(fk_tables.shape[1], k))
    stacked = np.concatenate(padded, axis=1)
    order = _by_first_node(stacked[0], len(inputs.x))
    return stacked[:, order], np.concatenate(set_of_point)[order]


def _by_first_node(fk_table: FloatArray, n_nodes: int) -> IntArray:
    """Return an order in which neighbouring rows have similar zeros, which the kernel can then skip together.

    An observable at x needs the PDF only above x, so the rows are sorted by the first node that they use.
    """
    if not len(fk_table):
        return np.empty(0, int)
    uses_node = support(fk_table).reshape(len(fk_table), -1, n_nodes).any(axis=1)
    return np.argsort(uses_node.argmax(axis=1), kind="stable")
