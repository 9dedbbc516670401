"""Remake the built-in truth: one replica, fitted to the measured values of all 82 datasets. `make truth` runs this."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from multiclosure import Network, files
from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.reading import find_card
from multiclosure.card.study import Study, read_study
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.streams import Streams
from multiclosure.closure.universe import Universe
from multiclosure.data import catalogue, labels
from multiclosure.data.commondata import kept_rows, load_dataset
from multiclosure.data.covariance import Covariance
from multiclosure.fit import vetoes
from multiclosure.theory import grid, pdfs
from multiclosure.theory.builtin import normalisation, tables
from multiclosure.theory.sources import Builtin

REPLICAS = 8
GLOBAL_ITERATIONS = 3


def problem_of(study: Study, entries: Sequence[DatasetInput]) -> Problem:
    """These datasets with the built-in theory as it is computed, which owes nothing to the present truth."""
    with_constraints = [*entries, *Builtin(study).constraint_entries]
    uncut = tables.load_unnormalised(entry.dataset for entry in with_constraints)
    observables = {entry.dataset: uncut[entry.dataset].at(kept_rows(entry)) for entry in with_constraints}
    positivity, integrability = catalogue.constraints(study)
    return Problem(
        study,
        entries,
        [load_dataset(entry) for entry in entries],
        [observables[entry.dataset] for entry in entries],
        truth=np.full((len(grid.FLAVOURS), grid.NODES), np.nan),
        positivity=[observables[name] for name in positivity],
        integrability=[observables[name] for name in integrability],
    )


def fit(problem: Problem, covariance: Covariance) -> FloatArray:
    """The PDFs of the replicas that pass the vetoes, in the order of their χ².

    They have no noise of their own, which would only take the truth further from the data.
    """
    values = np.concatenate([measurement.values for measurement in problem.measurements])
    universe = Universe(problem, Scenario(1.0), 0, values, covariance, level=1, streams=Streams(0, 0))
    (replicas,) = Network().fit([universe], range(REPLICAS))
    accepted = [replica for replica in replicas if replica.status == vetoes.OK]
    good = [replica for replica in accepted if replica.small_x_sums.max() <= vetoes.SMALL_X_LIMIT]
    good.sort(key=lambda replica: replica.chi2_level1)
    print("χ²/N against the measured values:", *(f"{replica.chi2_level1:.3f}" for replica in good), flush=True)
    return np.array([replica.pdf for replica in good], dtype=float).reshape(-1, *problem.truth.shape)


def with_missing_orders(problem: Problem, pdf: FloatArray) -> tuple[Problem, Covariance]:
    """About this PDF, each hadronic set gets its level, and its prior as a theory uncertainty.

    So the fit learns from ratios and shapes, and nothing from the size of a leading-order cross section.
    """
    levelled = [
        normalisation.applied(observable, observable.predict(pdf), with_shape=False)
        if observable.name in labels.HADRONIC
        else observable
        for observable in problem.observables
    ]
    t0 = {observable.name: observable.predict(pdf) for observable in levelled}
    covariance = Covariance.of(problem.measurements, t0)
    for observable in levelled:
        name = observable.name
        if name in labels.HADRONIC:
            prior = normalisation.prior(observable)
            size = 1 if normalisation.is_asymmetry(observable) else np.outer(t0[name], t0[name])
            covariance = covariance.plus([name], size * (prior.level + prior.shape + prior.scatter), name)
    return replace(problem, observables=levelled), covariance


def main() -> None:
    """Fit a few replicas to the DIS data, then to all, iterating t0 with their mean. Keep the one of median χ²."""
    study = read_study(find_card("jets")).resolved("cpu")
    dis = problem_of(study, [entry for entry in study.datasets if entry.dataset in labels.DIS])
    everything = problem_of(study, study.datasets)
    fitted = fit(dis, Covariance.of(dis.measurements))
    for _ in range(GLOBAL_ITERATIONS):
        fitted = fit(*with_missing_orders(everything, fitted.mean(axis=0)))
    median = fitted[(len(fitted) - 1) // 2]
    text = io.StringIO()
    header = ",".join(["x", *grid.FLAVOURS])
    np.savetxt(text, np.column_stack([grid.X, median.T]), fmt="%.9g", delimiter=",", header=header, comments="")
    files.write(pdfs.BUILTIN_TRUTH, text.getvalue())


if __name__ == "__main__":
    main()
