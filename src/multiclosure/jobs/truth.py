"""Remake the built-in truth: one replica, fitted to the measured values of the `dis` card's 19 datasets."""

import io

import numpy as np

from multiclosure import files
from multiclosure.data.covariance import Covariance
from multiclosure.data.datasets import kept_rows
from multiclosure.data.streams import Streams
from multiclosure.fit import vetoes
from multiclosure.fit.problem import Settings
from multiclosure.fit.quadratic import Compression
from multiclosure.jobs import replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.study import find_card, read_study
from multiclosure.theory import grid, pdfs, sources
from multiclosure.theory.builtin import tables

BATCH = 8
T0_ITERATIONS = 2


def main() -> None:
    """Fit a few replicas, iterating t0 with their mean, and keep the first that passes the vetoes."""
    study, settings = read_study(find_card("dis")), Settings()
    unknown = np.full((len(grid.FLAVOURS), grid.NODES), np.nan)
    whole, entries = tables.load_unnormalised(), [*study.datasets, *sources.constraint_entries(study)]
    theory = {entry.dataset: whole[entry.dataset].at(kept_rows(entry)) for entry in entries}
    inputs = Inputs.assemble(study, study.datasets, theory, unknown)
    measured = np.concatenate([data.values for data in inputs.data])
    fractions = {entry.dataset: entry.frac for entry in study.datasets}
    covariance = published = Covariance.of(inputs.data)
    draws = [replicas.draw(measured, published, fractions, settings, Streams(0, 0, k)) for k in range(BATCH)]
    for _ in range(T0_ITERATIONS + 1):
        rows = replicas.fit(Compression(replicas.problem(inputs, covariance)), draws, [measured] * BATCH, settings)
        integrable = (row for row in rows if row["small_x_sums"].max() <= study.model.veto_integrability)
        good = [row for row in integrable if row["status"] == vetoes.OK]
        print("χ²/N against the measured values:", *(f"{row['chi2_level1']:.3f}" for row in good), flush=True)
        fitted = np.array([row["pdf"] for row in good], dtype=float).reshape(-1, *unknown.shape)
        t0 = {each.name: each.predict(fitted).mean(axis=0) for each in inputs.observables}
        covariance = Covariance.of(inputs.data, t0)
    text = io.StringIO()
    header = ",".join(["x", *grid.FLAVOURS])
    np.savetxt(text, np.column_stack([grid.X, fitted[0].T]), fmt="%.9g", delimiter=",", header=header, comments="")
    files.write(pdfs.BUILTIN_TRUTH, text.getvalue())


if __name__ == "__main__":
    main()
