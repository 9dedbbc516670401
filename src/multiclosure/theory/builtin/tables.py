"""Compute the built-in theory's tables, set by set, into the shared cache."""

import functools
from collections.abc import Iterable
from importlib.metadata import version

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import labels
from multiclosure.data.commondata import kept_rows, load_points
from multiclosure.progress import track
from multiclosure.rows import Row
from multiclosure.storage import cache, parquet, schemas
from multiclosure.theory import bilinear, forward, grid, pdfs
from multiclosure.theory.builtin import bins, collisions, constraints, dis, normalisation, operators, structure

TOLERANCE = 1e-4
"""Of a hadronic point's compression."""


def load(names: Iterable[str]) -> dict[str, forward.Observable]:
    """The forward map of these datasets and constraint sets, for every row that a card can keep."""
    truth = pdfs.builtin_truth()
    return {name: normalisation.applied(each, truth) for name, each in load_unnormalised(names).items()}


def load_unnormalised(names: Iterable[str]) -> dict[str, forward.Observable]:
    """The tables as computed, which owe nothing to the built-in truth."""
    depends_on, builder, found = [version("nnpdf-data"), version("hoppet")], _Builder(), {}
    for name in track(list(names), "Preparing the built-in theory's sets"):
        table = cache.fetch(
            f"theory/builtin/{name}", schemas.CACHED_THEORY, depends_on, functools.partial(builder, name)
        )
        found[name] = forward.from_row(parquet.rows(table)[0])
    return found


class _Builder:
    @functools.cached_property
    def operators(self) -> operators.Operators:
        return operators.load()

    @functools.cached_property
    def sf(self) -> structure.StructureFunctions:
        return structure.StructureFunctions(self.operators)

    def __call__(self, name: str) -> list[Row]:
        return [forward.to_row(self._hadronic(name) if name in labels.HADRONIC else self._pointwise(name))]

    def _pointwise(self, name: str) -> forward.Observable:
        points = load_points(DatasetInput(dataset=name))
        index = np.flatnonzero(points["Q2"] >= grid.Q0**2 * (1 - 1e-9))
        points = {variable: values[index] for variable, values in points.items()}
        if name in labels.DIS:
            return forward.Observable(name, index, *dis.tables(self.sf, name, points))
        return forward.Observable(name, index, constraints.tables(self.sf, name, points))

    def _hadronic(self, name: str) -> forward.Observable:
        def summed(terms: list[collisions.Term]) -> FloatArray:
            return np.sum([collisions.matrix(self.operators, term) for term in terms], axis=0)

        index, every = kept_rows(DatasetInput(dataset=name)), bins.of(name)
        above, below = [every[row].above for row in index], [every[row].below for row in index if every[row].below]
        if all(terms == below[0] for terms in below):
            below = below[:1]
        return bilinear.compress(name, index, map(summed, above), map(summed, below), TOLERANCE)
