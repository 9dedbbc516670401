"""Compute the built-in theory's FK tables, set by set, and keep them in the shared cache."""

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
from multiclosure.theory.bases import USUAL, Basis
from multiclosure.theory.builtin import bins, collisions, constraints, dis, normalisation, operators
from multiclosure.theory.builtin.structure import StructureFunctions

TOLERANCE = 1e-4
"""The relative tolerance to which a hadronic point is compressed."""


def load(names: Iterable[str], basis: Basis = USUAL) -> dict[str, forward.Observable]:
    """Return the forward map of each of these datasets and constraint sets, for every row that a card can keep."""
    truth = pdfs.builtin_truth(basis)
    unnormalised = load_unnormalised(names, basis)
    return {name: normalisation.applied(observable, truth) for name, observable in unnormalised.items()}


def load_unnormalised(names: Iterable[str], basis: Basis = USUAL) -> dict[str, forward.Observable]:
    """Return these sets' forward maps without the factors for missing orders, which depend on the built-in truth."""
    depends_on = [version("nnpdf-data"), version("hoppet"), basis.flavours]
    builder = _Builder(basis)
    observables = {}
    for name in track(list(names), "Preparing the built-in theory's sets"):
        build = functools.partial(builder.build, name)
        cached = cache.fetch(f"theory/builtin/{name}", schemas.CACHED_THEORY, depends_on, build)
        observables[name] = forward.from_row(parquet.rows(cached)[0])
    return observables


class _Builder:
    """Computes the sets that the cache lacks. What they share is loaded once, and only if one of them needs it."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis

    @functools.cached_property
    def operators(self) -> operators.Operators:
        return operators.load(self.basis)

    @functools.cached_property
    def structure(self) -> StructureFunctions:
        return StructureFunctions(self.operators)

    def build(self, name: str) -> list[Row]:
        """Compute one set's forward map, as the content of its file in the cache."""
        observable = self._hadronic(name) if name in labels.HADRONIC else self._dis_or_constraint(name)
        return [forward.to_row(observable)]

    def _dis_or_constraint(self, name: str) -> forward.Observable:
        """Compute every row from Q0 upwards, so that a card may loosen the cuts."""
        all_points = load_points(DatasetInput(dataset=name))
        index = np.flatnonzero(all_points["Q2"] >= grid.Q0**2 * (1 - 1e-9))
        points = {variable: values[index] for variable, values in all_points.items()}
        if name in labels.DIS:
            numerator, denominator = dis.fk_tables(self.structure, name, points)
            return forward.Observable(name, index, numerator, denominator)
        return forward.Observable(name, index, constraints.fk_tables(self.structure, name, points))

    def _hadronic(self, name: str) -> forward.Observable:
        """Compute the rows that pass NNPDF4.0's cuts."""
        index = kept_rows(DatasetInput(dataset=name))
        all_bins = bins.of(name)
        numerators = [all_bins[row].numerator for row in index]
        denominators = [all_bins[row].denominator for row in index if all_bins[row].denominator]
        # Every row of a normalised distribution is divided by the same total, which is then computed only once.
        if all(terms == denominators[0] for terms in denominators):
            denominators = denominators[:1]
        return bilinear.compress(name, index, map(self._matrix, numerators), map(self._matrix, denominators), TOLERANCE)

    def _matrix(self, terms: list[collisions.Term]) -> FloatArray:
        total = collisions.matrix(self.operators, terms[0])
        for term in terms[1:]:
            total += collisions.matrix(self.operators, term)
        return total
