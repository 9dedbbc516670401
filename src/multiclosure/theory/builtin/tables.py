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
from multiclosure.theory.builtin import bins, collisions, constraints, dis, normalisation
from multiclosure.theory.builtin.structure import StructureFunctions
from multiclosure.theory.evolution import operator
from multiclosure.theory.evolution.qcd import DEFAULT_QCD, Qcd

TOLERANCE = 1e-4
"""The relative tolerance to which a hadronic point is compressed."""


def load(names: Iterable[str], basis: Basis = USUAL, qcd: Qcd = DEFAULT_QCD) -> dict[str, forward.Observable]:
    """Return the forward map of each of these datasets and constraint sets, for every row that a card can keep.

    A hadronic set's factor for missing orders is that of the default order and α_s, so that the set follows `qcd`.
    """
    observables = load_unnormalised(names, basis, qcd)
    hadronic = [name for name in observables if name in labels.HADRONIC]
    by_default = observables if qcd == DEFAULT_QCD else load_unnormalised(hadronic, basis)
    truth = pdfs.builtin_truth(basis)
    for name in hadronic:
        observables[name] = normalisation.applied(observables[name], by_default[name].predict(truth))
    return observables


def load_unnormalised(
    names: Iterable[str], basis: Basis = USUAL, qcd: Qcd = DEFAULT_QCD
) -> dict[str, forward.Observable]:
    """Return these sets' forward maps without the factors for missing orders, which depend on the built-in truth."""
    depends_on = [*(version(package) for package in ("nnpdf-data", "hoppet", "adani")), basis.flavours, vars(qcd)]
    builder = _Builder(basis, qcd)
    observables = {}
    for name in track(list(names), f"Preparing the built-in theory's sets at {qcd.describe()}"):
        build = functools.partial(builder.build, name)
        cached = cache.fetch(f"theory/builtin/{name}", schemas.CACHED_THEORY, depends_on, build)
        observables[name] = forward.from_row(parquet.rows(cached)[0])
    return observables


class _Builder:
    """Computes the sets that the cache lacks. What they share is loaded once, and only if one of them needs it."""

    def __init__(self, basis: Basis, qcd: Qcd) -> None:
        self.basis = basis
        self.qcd = qcd

    @functools.cached_property
    def evolution(self) -> operator.Evolution:
        return operator.load(self.qcd, self.basis)

    @functools.cached_property
    def structure(self) -> StructureFunctions:
        return StructureFunctions.of(self.evolution)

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
        return forward.Observable(name, index, constraints.fk_tables(self.structure, self.basis, name, points))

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
        total = collisions.matrix(self.evolution, terms[0])
        for term in terms[1:]:
            total += collisions.matrix(self.evolution, term)
        return total
