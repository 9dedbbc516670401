"""The estimators of one λ, for each dataset and each total."""

from collections.abc import Iterator

import numpy as np

from multiclosure import store
from multiclosure.arrays import FloatArray
from multiclosure.data.covariance import Covariance
from multiclosure.data.streams import Streams
from multiclosure.estimators import ensemble
from multiclosure.estimators.bias import bias_of
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.summary import estimate
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import FittedArm
from multiclosure.layout import Layout
from multiclosure.plan import Arm
from multiclosure.theory import forward, grid

TOTALS = {"in_sample": ("in", "inconsistent"), "out_of_sample": ("out",), "total": ("in", "inconsistent", "out")}
NEGLIGIBLE_VARIANCE = 1e-7


def estimate_lambda(layout: Layout, arm: Arm) -> None:
    inputs, fitted = Inputs.read(layout.view / "inputs.parquet"), FittedArm(layout, arm)
    fits, seed, settings = range(layout.card["fits"]), layout.card["seed"], layout.card["estimators"]
    roles = {entry.dataset: entry.role for entry in inputs.entries}
    members = {name: [name] for name in roles} | {name: inputs.names(*each) for name, each in TOTALS.items()}
    rows = {name: np.concatenate([inputs.covariance.rows[n] for n in each]) for name, each in members.items() if each}

    def predictions() -> Iterator[FloatArray]:
        return (forward.predict(inputs.observables, fitted.pdfs(fit)) for fit in fits)

    groups = {name: (points, name in TOTALS) for name, points in rows.items()}
    ensembles = ensemble.reduce(predictions, inputs.level0, groups, NEGLIGIBLE_VARIANCE)
    noise = np.array([inputs.level1(seed, fit) - inputs.level0 for fit in fits])
    tables: dict[str, list[store.Row]] = {"estimators": [], "pdfs": _pdfs(fitted, inputs.truth)}
    for name, group in ensembles.items():
        data = DataSpace(group, _precision(inputs.covariance.select(members[name])), noise[:, rows[name]])
        generator = Streams(seed, 0).generator("bootstrap")
        estimates = estimate(
            group, data, generator, explained_variance=settings["explained_variance"], samples=settings["bootstrap"]
        )
        bias = bias_of(group, group.observed(), settings["explained_variance"])
        about = {"group": name, "role": roles.get(name, "total"), "n_points": len(rows[name])}
        tables["estimators"] += [
            about | vars(each) | {"estimator": estimator, "n_components": bias.n_components}
            for estimator, each in estimates.items()
        ]
        if name == "total":
            tables["deltas"] = [
                {"fit": fit, "component": component, "delta": delta}
                for (fit, component), delta in np.ndenumerate(bias.deltas)
            ]
    for name, content in tables.items():
        content = [row | {"lambda": arm.lam} for row in content]
        store.write(layout.estimates(arm.lam, name), content, store.TABLES[name], made_from=layout.view_hash)


def _precision(covariance: Covariance) -> FloatArray:
    precision = np.zeros((covariance.n_points,) * 2)
    for rows, matrix in covariance.blocks():
        precision[np.ix_(rows, rows)] = np.linalg.inv(matrix)
    return precision


def _pdfs(fitted: FittedArm, truth: FloatArray) -> list[store.Row]:
    rows = []
    for fit in sorted(fitted.survivors):
        pdfs = fitted.pdfs(fit)
        mean, std = pdfs.mean(axis=0), pdfs.std(axis=0, ddof=1)
        rows += [
            {
                "fit": fit,
                "flavour": grid.FLAVOURS[f],
                "x": grid.X[n],
                "truth": true,
                "mean": mean[f, n],
                "std": std[f, n],
            }
            for (f, n), true in np.ndenumerate(truth)
        ]
    return rows
