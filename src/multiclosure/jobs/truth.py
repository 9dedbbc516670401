"""Remake the built-in truth: one replica, fitted to the measured values of all 82 datasets."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from multiclosure import files
from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.study import find_card, read_study
from multiclosure.data import catalogue, labels
from multiclosure.data.commondata import kept_rows, load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.fit import vetoes
from multiclosure.fit.quadratic import Compression
from multiclosure.jobs import replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.plan import Arm
from multiclosure.theory import grid, pdfs, sources
from multiclosure.theory.builtin import normalisation, tables

BATCH = 8
GLOBAL_ITERATIONS = 3


def _inputs(entries: Sequence[DatasetInput]) -> Inputs:
    study = read_study(find_card("jets"))
    every = [*entries, *sources.constraint_entries(study)]
    whole = tables.load_unnormalised(entry.dataset for entry in every)
    theory = {entry.dataset: whole[entry.dataset].at(kept_rows(entry)) for entry in every}
    positivity, integrability = ([theory[name] for name in names] for names in catalogue.constraints(study))
    data, unknown = [load_dataset(entry) for entry in entries], np.full((len(grid.FLAVOURS), grid.NODES), np.nan)
    return Inputs(entries, data, [theory[entry.dataset] for entry in entries], positivity, integrability, unknown)


def _fit(inputs: Inputs, covariance: Covariance) -> FloatArray:
    """The PDFs of the replicas that pass the vetoes, in the order of their χ².

    They have no noise of their own, which would only take the truth further from the data.
    """
    fitter = replicas.Fitter({"seed": 0, "level": 1, "model": {}}, replace(inputs, measured=True), Arm(1.0))
    compression = Compression(replicas.problem(inputs, covariance))
    rows = replicas.fit(compression, *fitter.draw((0, k) for k in range(BATCH)), fitter.settings)
    good = [row for row in rows if row["status"] == vetoes.OK and row["small_x_sums"].max() <= vetoes.SMALL_X_LIMIT]
    good.sort(key=lambda row: row["chi2_level1"])
    print("χ²/N against the measured values:", *(f"{row['chi2_level1']:.3f}" for row in good), flush=True)
    return np.array([row["pdf"] for row in good], dtype=float).reshape(-1, *inputs.truth.shape)


def _with_missing_orders(inputs: Inputs, pdf: FloatArray) -> tuple[Inputs, Covariance]:
    """About this PDF, each hadronic set gets its level, and its prior as a theory uncertainty. So the fit learns from
    ratios and shapes, and nothing from the size of a leading-order cross section."""
    levelled = [
        normalisation.applied(each, pdf, with_shape=False) if each.name in labels.HADRONIC else each
        for each in inputs.observables
    ]
    t0 = {each.name: each.predict(pdf) for each in levelled}
    covariance = Covariance.of(inputs.data, t0)
    for each in filter(lambda each: each.name in labels.HADRONIC, levelled):
        prior = normalisation.prior(each)
        size = 1 if normalisation.is_asymmetry(each) else np.outer(*[t0[each.name]] * 2)
        covariance = covariance.plus([each.name], size * (prior.level + prior.shape + prior.scatter), each.name)
    return replace(inputs, observables=levelled), covariance


def main() -> None:
    """Fit a few replicas to the DIS data, then to all, iterating t0 with their mean. Keep that of median χ²."""
    entries = read_study(find_card("jets")).datasets
    dis, inputs = _inputs([entry for entry in entries if entry.dataset in labels.DIS]), _inputs(entries)
    fitted = _fit(dis, Covariance.of(dis.data))
    for _ in range(GLOBAL_ITERATIONS):
        fitted = _fit(*_with_missing_orders(inputs, fitted.mean(axis=0)))
    text = io.StringIO()
    header = ",".join(["x", *grid.FLAVOURS])
    np.savetxt(
        text,
        np.column_stack([grid.X, fitted[(len(fitted) - 1) // 2].T]),
        fmt="%.9g",
        delimiter=",",
        header=header,
        comments="",
    )
    files.write(pdfs.BUILTIN_TRUTH, text.getvalue())


if __name__ == "__main__":
    main()
