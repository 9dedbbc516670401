"""The tables behind the figures that look at one universe, or at a few points."""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.estimators import places
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.models.ensemble import Ensemble
from multiclosure.rows import Row, columns_to_rows

TABLES = ("ellipses", "samples", "correlations", "levels")
MOST_UNIVERSES_IN_ELLIPSES = 500
MOST_POINTS_PAIRED = 500
"""The pair is sought among the points whose uncertainty is most correlated."""
MOST_SAMPLES = 20
MOST_CORRELATED_FITS = 25
MOST_CURVES = 12
CORRELATED_FLAVOURS = ("g", "Σ", "u", "ubar", "dbar")


def details(fitted: FittedStudy, featured: Sequence[str]) -> dict[str, list[Row]]:
    """The rows of the `TABLES` that apply to the study. `featured` are the datasets to show point by point."""
    problem = fitted.problem
    tables = {"ellipses": _ellipses(problem, featured)}
    if not problem.parameters:
        ensembles = fitted.ensembles_of(Scenario(scenarios.reference_lambda(fitted.study)))
        tables["samples"] = _samples(ensembles[0])
        tables["correlations"] = [row for name in featured for row in _correlations(problem, ensembles, name)]
    if fitted.study.components:
        tables["levels"] = _levels(fitted)
    return tables


def _ellipses(problem: Problem, featured: Sequence[str]) -> list[Row]:
    """Each universe's noise at the two most correlated points of a dataset, and the outlines that hold 68% of it.

    One outline is that of the true covariance, and the other that of the covariance at the smallest λ.
    """
    card = problem.card
    lam = min(card.lambdas)
    name = next((name for name in (*featured, *problem.t0) if len(problem.t0[name]) > 1), featured[0])
    drawn = problem.distribution(lam).covariance.select([name])
    true, given = drawn.metric(), problem.told(lam).select([name]).metric()
    uncorrelated_share = drawn.sigma / drawn.total
    candidates = np.sort(np.argsort(uncorrelated_share, kind="stable")[:MOST_POINTS_PAIRED])
    correlation = np.abs(true.covariance_of(candidates) / np.outer(drawn.total[candidates], drawn.total[candidates]))
    np.fill_diagonal(correlation, -1)  # a point is not to be paired with itself
    pair = candidates[list(np.unravel_index(correlation.argmax(), correlation.shape))]

    noise = problem.level1_noise(min(card.fits, MOST_UNIVERSES_IN_ELLIPSES), lam)
    curves = {
        "data": noise[:, problem.covariance.rows[name][pair]].T,
        "true": _outline(true.covariance_of(pair)),
        "given": _outline(given.covariance_of(pair)),
    }
    index_a, index_b = problem.measurement(name).index[pair]
    about = {"lambda": lam, "dataset": name, "index_a": index_a, "index_b": index_b}
    return [row for kind, (a, b) in curves.items() for row in columns_to_rows(about | {"kind": kind, "a": a, "b": b})]


def _outline(covariance: FloatArray) -> FloatArray:
    """The ellipse (2, points) that holds 68% of a Gaussian with this covariance (2, 2)."""
    angle = np.linspace(0, 2 * np.pi, 73)
    variances, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(np.abs(variances)) @ vectors.T
    return np.sqrt(-2 * np.log(1 - ONE_SIGMA)) * root @ [np.cos(angle), np.sin(angle)]


def _samples(ensemble: Ensemble) -> list[Row]:
    about = places.columns(ensemble.problem) | {"lambda": ensemble.universe.scenario.lam}
    values = places.values(ensemble.problem, ensemble.pdfs())
    rows = []
    for replica, of_replica in zip(ensemble.survivors[:MOST_SAMPLES], values, strict=False):
        rows += columns_to_rows(about | {"replica": replica, "value": of_replica})
    return rows


def _correlations(problem: Problem, ensembles: Sequence[Ensemble], dataset: str) -> list[Row]:
    """The correlation of a dataset's predictions with the PDFs, Eq. (33) of arXiv:2503.17447.

    It comes from the replicas of many fits, each about its own mean. There is a curve for some points of the fullest
    bin in Q², and one for the average of some bins.
    """
    named = places.columns(problem)
    shown = np.flatnonzero(np.isin(named["flavour"], CORRELATED_FLAVOURS) & (named["x"] > 1e-5))
    pdfs = [ensemble.pdfs() for ensemble in ensembles[:MOST_CORRELATED_FITS]]
    of_points = _about_their_means([problem.observable(dataset).predict(fit) for fit in pdfs])
    of_places = _about_their_means([places.values(problem, fit)[:, shown] for fit in pdfs])
    norms = np.outer(np.linalg.norm(of_points, axis=0), np.linalg.norm(of_places, axis=0))
    rho = of_points.T @ of_places / np.maximum(norms, np.finfo(float).tiny)

    measurement = problem.measurement(dataset)
    x, _, q2 = np.nan_to_num(measurement.kinematics.T)
    scales, bin_of_point, counts = np.unique(q2, return_inverse=True, return_counts=True)
    curves = [
        {"kind": "point", "index": measurement.index[point], "point_x": x[point], "Q2": q2[point], "rho": rho[point]}
        for point in _spread_over(np.flatnonzero(bin_of_point == counts.argmax()))
    ]
    curves += [
        {"kind": "bin", "Q2": scales[number], "rho": rho[bin_of_point == number].mean(axis=0)}
        for number in _spread_over(np.arange(len(scales)))
    ]
    lam = ensembles[0].universe.scenario.lam
    about = {"lambda": lam, "dataset": dataset, "flavour": named["flavour"][shown], "x": named["x"][shown]}
    return [row for curve in curves for row in columns_to_rows(about | curve)]


def _about_their_means(fits: Sequence[FloatArray]) -> FloatArray:
    return np.vstack([replicas - replicas.mean(axis=0) for replicas in fits])


def _spread_over(items: IntArray) -> IntArray:
    """A few of these items, evenly spaced from the first to the last."""
    return items[np.unique(np.linspace(0, len(items) - 1, MOST_CURVES).round().astype(int))]


def _levels(fitted: FittedStudy) -> list[Row]:
    """Universe 0 at each level. A component's variance is what its level adds to the level below."""
    problem = fitted.problem
    at_each_level = [*scenarios.lower_levels(fitted.study), Scenario(scenarios.reference_lambda(fitted.study))]
    rows = []
    std_below = np.zeros(1)
    for level, scenario in enumerate(at_each_level):
        values = places.values(problem, fitted.ensembles_of(scenario)[0].pdfs())
        std = values.std(axis=0, ddof=1)
        component = np.sqrt(np.maximum(std**2 - std_below**2, 0))
        columns = {"level": level, "mean": values.mean(axis=0), "std": std, "component": component}
        rows += columns_to_rows(places.columns(problem) | columns)
        std_below = std
    return rows
