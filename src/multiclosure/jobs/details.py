"""The tables behind the figures that look at one universe, or at a few points."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from multiclosure import plan
from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.jobs import shapes
from multiclosure.jobs.faults import faults
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import FittedArm
from multiclosure.report.choices import featured
from multiclosure.rows import Row, columns_to_rows
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout

SAMPLES, CORRELATED_FITS, CURVES = 20, 25, 12
CORRELATED_FLAVOURS = ("g", "Σ", "u", "ubar", "dbar")


def write_details(layout: Layout) -> None:
    inputs, lambdas = Inputs.read(layout.view / "inputs.parquet"), layout.card["lambdas"]
    estimators = parquet.read(layout.pieces(min(lambdas))["estimators"]).to_pandas()
    tables = {
        "estimators": estimators,
        "faults": pd.DataFrame([row for lam in layout.lambdas for row in faults(inputs, lam)]),
    }
    names, reference = featured(layout.card, tables), FittedArm(layout, plan.Arm(layout.reference))
    makers: dict[str, Callable[[], list[Row]]] = {
        "ellipses": lambda: _ellipses(layout, inputs, names),
        "samples": lambda: _samples(inputs, reference),
        "correlations": lambda: [row for name in names for row in _correlations(inputs, reference, name)],
        "levels": lambda: _levels(layout, inputs),
    }
    for name, path in layout.details.items():
        parquet.write(path, makers[name](), schemas.TABLES[name], made_from=layout.view_hash)


def _ellipses(layout: Layout, inputs: Inputs, names: list[str]) -> list[Row]:
    """The two most correlated points of a dataset: each universe's noise, and the outlines that hold 68% of it under
    the true covariance and under that of the smallest λ."""
    sizes = {name: len(inputs.t0[name]) for name in (*names, *inputs.t0)}
    name, lam = next((name for name, size in sizes.items() if size > 1), names[0]), min(layout.card["lambdas"])
    true, given = (each.select([name]).matrix() for each in (inputs.noise, inputs.rescaled(lam)))
    sigma = np.sqrt(true.diagonal())
    closeness = np.abs(true / np.outer(sigma, sigma)) - 2 * np.eye(len(true))
    pair = np.array(np.unravel_index(closeness.argmax(), closeness.shape))
    index = next(data.index[pair] for data in inputs.data if data.name == name)
    noise = [
        inputs.level1(layout.card["seed"], fit, layout.card["level"]) - inputs.level0
        for fit in range(min(layout.card["fits"], 500))
    ]
    angle = np.linspace(0, 2 * np.pi, 73)
    curves = {"data": np.array(noise)[:, inputs.covariance.rows[name][pair]].T}
    for kind, matrix in ("true", true), ("given", given):
        variances, vectors = np.linalg.eigh(matrix[np.ix_(pair, pair)])
        root = vectors * np.sqrt(np.abs(variances)) @ vectors.T
        curves[kind] = np.sqrt(-2 * np.log(1 - ONE_SIGMA)) * root @ [np.cos(angle), np.sin(angle)]
    about = {"lambda": lam, "dataset": name, "index_a": index[0], "index_b": index[1]}
    return [row for kind, (a, b) in curves.items() for row in columns_to_rows(about | {"kind": kind, "a": a, "b": b})]


def _samples(inputs: Inputs, fitted: FittedArm) -> list[Row]:
    about = shapes.places(inputs) | {"lambda": fitted.arm.lam}
    chosen = zip(fitted.survivors[0][:SAMPLES], shapes.flatten(inputs, fitted.pdfs(0)), strict=False)
    return [row for replica, values in chosen for row in columns_to_rows(about | {"replica": replica, "value": values})]


def _correlations(inputs: Inputs, fitted: FittedArm, name: str) -> list[Row]:
    """Eq. (33) of arXiv:2503.17447, from the replicas of many fits, each about its own mean: for the points of the
    fullest bin in Q², and averaged over each bin."""
    observable, data = next(each for each in zip(inputs.observables, inputs.data, strict=True) if each[1].name == name)
    places = pd.DataFrame(shapes.places(inputs))
    places = places[places["flavour"].isin(CORRELATED_FLAVOURS) & (places["x"] > 1e-5)]
    pdfs = [fitted.pdfs(fit) for fit in sorted(fitted.survivors)[:CORRELATED_FITS]]
    both = [list(map(observable.predict, pdfs)), [shapes.flatten(inputs, each)[:, places.index] for each in pdfs]]
    a, b = (np.vstack([each - each.mean(axis=0) for each in fits]) for fits in both)
    rho = a.T @ b / np.maximum(np.outer(np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0)), np.finfo(float).tiny)
    x, _, q2 = np.nan_to_num(data.kinematics.T)
    scales, bin_of, counts = np.unique(q2, return_inverse=True, return_counts=True)

    def some(items: np.typing.NDArray[np.intp]) -> np.typing.NDArray[np.intp]:
        return items[np.unique(np.linspace(0, len(items) - 1, CURVES).round().astype(int))]

    curves = [
        {"kind": "point", "index": data.index[k], "point_x": x[k], "Q2": q2[k], "rho": rho[k]}
        for k in some(np.flatnonzero(bin_of == counts.argmax()))
    ]
    curves += [
        {"kind": "bin", "Q2": scales[k], "rho": rho[bin_of == k].mean(axis=0)} for k in some(np.arange(len(scales)))
    ]
    about = {
        "lambda": fitted.arm.lam,
        "dataset": name,
        "flavour": places["flavour"].to_numpy(),
        "x": places["x"].to_numpy(),
    }
    return [row for curve in curves for row in columns_to_rows(about | curve)]


def _levels(layout: Layout, inputs: Inputs) -> list[Row]:
    """Universe 0 at each level. A component's variance is what its level adds to the level below."""
    rows, below = list[Row](), 0.0
    for level, kind in enumerate([*plan.LEVELS, ""]):
        values = shapes.flatten(inputs, FittedArm(layout, plan.Arm(layout.reference, kind=kind)).pdfs(0))
        mean, std = values.mean(axis=0), values.std(axis=0, ddof=1)
        columns = {"level": level, "mean": mean, "std": std, "component": np.sqrt(np.maximum(std**2 - below**2, 0))}
        rows, below = rows + columns_to_rows(shapes.places(inputs) | columns), std
    return rows
