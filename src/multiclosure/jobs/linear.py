"""The replicas of the linear model, which are solved and not trained."""

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.fit.chi2 import Metric
from multiclosure.fit.linear import Solver, UnderdeterminedError
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.universes import Universes, training_sum
from multiclosure.plan import Block
from multiclosure.rows import Row
from multiclosure.theory import forward


def solver(inputs: Inputs, jacobian: FloatArray, metric: Metric) -> Solver:
    try:
        return Solver(jacobian, metric.whiten, inputs.require_prior())
    except UnderdeterminedError as error:
        raise StudyError(
            f"The fitted data do not determine the parameter '{inputs.parameters[error.parameter]}', alone or together "
            "with others, and the prior is flat. Give model.prior a file, leave the parameter out of "
            "model.parameters, or train on more points."
        ) from None


def solve_block(universes: Universes, block: Block) -> list[Row]:
    """Ratios and hadronic data are expanded about each fit's own solution: the second of two Gauss-Newton steps."""
    inputs, covariance, rows = universes.inputs, universes.covariance.submatrices(), []
    is_linear = all(each.denominator is None and not each.is_hadronic for each in inputs.observables)
    metric = Metric(covariance)

    def expand(about: FloatArray) -> tuple[Solver, FloatArray]:
        predictions, jacobian = inputs.linearise(about)
        return solver(inputs, jacobian, metric), predictions - jacobian @ about.ravel()

    first = expand(inputs.truth)
    for fit in block.fits:
        level1, mean = universes.level1(fit), universes.prior_mean(fit)
        whole, offset = first if is_linear else expand(first[0].solve(level1 - first[1], mean))
        data, masks = map(np.array, zip(*(universes.replica(level1, fit, k) for k in block.replicas), strict=True))
        means = mean + np.array([universes.prior_noise(fit, k) for k in block.replicas])
        if masks.all():
            metrics, pdfs = None, whole.solve(data - offset, means)
        else:
            metrics = [[Metric(_cut(covariance, part)) for part in (mask, ~mask)] for mask in masks]
            own = (solver(inputs, whole.forward, training) for training, _ in metrics)
            pdfs = np.array(
                [each.solve(values, centre) for each, values, centre in zip(own, data - offset, means, strict=True)]
            )
        predictions = forward.predict(inputs.observables, pdfs[:, None])
        against_level1, against_own = (
            (metric.whiten((predictions - each).T) ** 2).mean(axis=0) for each in (level1, data)
        )
        for k, pdf in enumerate(pdfs):
            row = {"status": vetoes.OK, "pdf": pdf, "chi2_level1": against_level1[k], "chi2_training": against_own[k]}
            for name, each, mask in zip(
                ("training", "validation"), metrics[k] if metrics else (), (masks[k], ~masks[k]), strict=False
            ):
                row[f"chi2_{name}"] = (each.whiten(predictions[k] - data[k]) ** 2).sum() / max(mask.sum(), 1)
            rows.append(row | {"training_sum": training_sum(data[k], masks[k])})
    return rows


def _cut(covariance: list[tuple[IntArray, FloatArray]], kept: BoolArray) -> list[tuple[IntArray, FloatArray]]:
    return [(rows[kept[rows]], matrix[np.ix_(kept[rows], kept[rows])]) for rows, matrix in covariance]
