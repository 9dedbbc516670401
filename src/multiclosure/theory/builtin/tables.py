"""Compute every table of the built-in theory, into the shared cache."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from multiclosure import cache, store
from multiclosure.data import catalogue, cuts
from multiclosure.data.covariance import Covariance
from multiclosure.data.datasets import load_dataset, load_kinematics
from multiclosure.theory import forward, grid, pdfs
from multiclosure.theory.builtin import constraints, dis, operators, structure

NORMALISED = ("HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED",)
"""Sets that rest on the massive calculation, which is of order αs only."""


def load() -> dict[str, forward.Observable]:
    """The forward map of every dataset and constraint set, after cuts."""
    observables = load_unnormalised()
    return observables | {name: _normalised(observables[name]) for name in NORMALISED}


def load_unnormalised() -> dict[str, forward.Observable]:
    """The tables as computed, which owe nothing to the built-in truth."""
    code: list[Path | str] = [*sorted(Path(__file__).parent.glob("*.py")), grid.__file__, cuts.__file__]
    depends_on = [version("nnpdf-data"), version("hoppet"), cache.source_hash(*code), list(catalogue.DATASETS)]
    table = cache.fetch("theory/builtin", store.CACHED_THEORY, depends_on, _build)
    return {row["dataset"]: forward.from_row(row) for row in store.rows(table)}


def _build() -> list[store.Row]:
    sf = structure.StructureFunctions(operators.compute())
    rows = []
    for module, names in ((dis, catalogue.DATASETS), (constraints, catalogue.POSITIVITY + catalogue.INTEGRABILITY)):
        for name in names:
            points = load_kinematics(name)
            observable = forward.Observable(name, points.index, *module.tables(sf, name, points.variables))
            rows.append(forward.to_row(observable))
    return rows


def _normalised(observable: forward.Observable) -> forward.Observable:
    """Scale by a + b/ln(Q²/Λ²), the form of a missing order, so that the built-in truth best fits the data."""
    data = load_dataset(observable.name, "legacy")
    q2 = load_kinematics(observable.name).variables["Q2"]
    shapes = np.column_stack([np.ones_like(q2), 1 / np.log(q2 / 0.25**2)])
    design = shapes * observable.predict(pdfs.builtin_truth())[:, None]
    weighted = np.linalg.solve(Covariance.of([data]).matrix(), design).T
    factor = shapes @ np.linalg.solve(weighted @ design, weighted @ data.values)
    return replace(observable, tables=observable.tables * factor[:, None])
