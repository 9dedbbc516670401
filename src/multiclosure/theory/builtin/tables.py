"""Compute every table of the built-in theory, into the shared cache."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from multiclosure import cache, store
from multiclosure.data import catalogue
from multiclosure.data.covariance import Covariance
from multiclosure.data.datasets import load_dataset, load_points
from multiclosure.study import DatasetInput
from multiclosure.theory import forward, grid, pdfs
from multiclosure.theory.builtin import constraints, dis, operators, structure

NORMALISED = ("HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED",)
"""Sets that rest on the massive calculation, which is of order αs only."""


def load() -> dict[str, forward.Observable]:
    """The forward map of every dataset and constraint set, for each row from Q0 up."""
    observables = load_unnormalised()
    return observables | {name: _normalised(observables[name]) for name in NORMALISED}


def load_unnormalised() -> dict[str, forward.Observable]:
    """The tables as computed, which owe nothing to the built-in truth."""
    code: list[Path | str] = [*sorted(Path(__file__).parent.glob("*.py")), grid.__file__, forward.__file__]
    depends_on = [version("nnpdf-data"), version("hoppet"), cache.source_hash(*code), list(catalogue.DATASETS)]
    table = cache.fetch("theory/builtin", store.CACHED_THEORY, depends_on, _build)
    return {row["dataset"]: forward.from_row(row) for row in store.rows(table)}


def _build() -> list[store.Row]:
    sf = structure.StructureFunctions(operators.compute())
    rows = []
    for name in *catalogue.DATASETS, *catalogue.POSITIVITY, *catalogue.INTEGRABILITY:
        points = load_points(DatasetInput(dataset=name))
        index = np.flatnonzero(points["Q2"] >= grid.Q0**2 * (1 - 1e-9))
        points = {variable: values[index] for variable, values in points.items()}
        parts = dis.tables(sf, name, points) if name in catalogue.DATASETS else (constraints.tables(sf, name, points),)
        rows.append(forward.to_row(forward.Observable(name, index, *parts)))
    return rows


def _normalised(observable: forward.Observable) -> forward.Observable:
    """Scale by a + b/ln(Q²/Λ²), the form of a missing order, so that the built-in truth best fits the data."""
    entry = DatasetInput(dataset=observable.name, variant="legacy")
    data, q2 = load_dataset(entry), load_points(entry)["Q2"][observable.index]
    shapes = np.column_stack([np.ones_like(q2), 1 / np.log(q2 / 0.25**2)])
    design = (shapes * observable.predict(pdfs.builtin_truth())[:, None])[np.isin(observable.index, data.index)]
    weighted = np.linalg.solve(Covariance.of([data]).matrix(), design).T
    factor = shapes @ np.linalg.solve(weighted @ design, weighted @ data.values)
    return replace(observable, numerator=observable.numerator * factor[:, None])
