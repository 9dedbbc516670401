"""The estimators of one λ, for each dataset and each total."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.values import TOTALS
from multiclosure.closure.problem import ROUNDING, Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.streams import Streams
from multiclosure.data.covariance import SMALL_BLOCK, Covariance
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.estimators import bias, places, quantiles, reduced
from multiclosure.estimators.bias import Components
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.reduced import ReducedFits
from multiclosure.estimators.summary import estimate, over_fits
from multiclosure.estimators.tables import derived
from multiclosure.estimators.tables.verdicts import Judgement
from multiclosure.fit.chi2 import n_sigma
from multiclosure.models.ensemble import Ensemble
from multiclosure.rows import Row, columns_to_rows

TABLES = (
    "estimators",
    "universes",
    "variances",
    "deltas",
    "conditioning",
    "points",
    "pdfs",
    "parameters",
    "verdicts",
    "checks",
    "pulls",
    "luminosity_pulls",
    "absorbed",
    *derived.TABLES,
)
LARGEST_EIGENBASIS = 3000


def estimate_lambda(fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
    """The rows that the plain or the repaired fits at one λ add to each of the `TABLES`."""
    lam = scenario.lam
    study = fitted.study
    problem = fitted.problem
    settings = study.estimators
    sigmas = [1, *settings.sigmas]
    ensembles = fitted.ensembles_of(scenario)
    groups = _reduce(problem, ensembles)
    noise = problem.level1_noise(study.fits, lam)
    spaces = {}
    for group, reduced_fits in groups.items():
        members = problem.groups[group]
        spaces[group] = DataSpace(
            reduced_fits, problem.covariance.select(members).metric(), noise[:, problem.rows_of(members)]
        )

    tables: dict[str, list[Row]] = defaultdict(list)
    luminosities = derived.luminosities_of(problem, ensembles)
    tables.update(derived.derived_tables(problem, ensembles, luminosities))
    judgement = Judgement(fitted, ensembles, spaces, luminosities)
    tables.update(judgement.tables())
    place_rows, place_shares = _at_places(problem, ensembles, sigmas)
    tables["parameters" if problem.parameters else "pdfs"] = place_rows

    given = problem.told(lam)
    displacement = problem.distribution(lam).centre - problem.targets
    is_displaced = np.abs(displacement) > ROUNDING * problem.covariance.total
    for group, reduced_fits in groups.items():
        members = problem.groups[group]
        components = Components(reduced_fits, reduced_fits.observed(), settings.explained_variance)
        about = {"group": group, "role": problem.roles.get(group, "total"), "n_points": reduced_fits.offsets.shape[1]}

        estimates = estimate(
            reduced_fits,
            spaces[group],
            Streams(study.seed, 0).generator("bootstrap"),
            explained_variance=settings.explained_variance,
            samples=settings.bootstrap,
            ns=sigmas,
        )
        estimates |= judgement.checked.faithful[group]
        estimates |= over_fits(_shares_of_data(reduced_fits, spaces[group].metric, sigmas), sigmas, "data")
        if group == "total":
            estimates |= over_fits(place_shares, sigmas, "pdf")
        for name, found in estimates.items():
            tables["estimators"].append(about | vars(found) | {"estimator": name, "n_components": components.kept})

        tables["conditioning"] += columns_to_rows({"group": group} | components.conditioning())
        tables["universes"] += columns_to_rows(
            about | _by_fit(reduced_fits, spaces[group], components, given.select(members))
        )
        rows = problem.rows_of(members)
        if group not in ("out_of_sample", "total") and about["role"] != "out" and is_displaced[rows].any():
            size, shares = spaces[group].absorbed(displacement[rows])
            share = {"share": shares.mean(), "error": shares.std(ddof=1) / np.sqrt(len(shares))}
            tables["absorbed"].append({"group": group, "size": size} | share)
        if group in problem.roles:
            tables["points"] += _by_point(problem, group, reduced_fits)
        if group == "total":
            tables["deltas"] = _by_component(components)

    group = "out_of_sample" if "out_of_sample" in groups else "total"
    for ensemble, distances in zip(ensembles, spaces[group].by_replica(), strict=True):
        columns = {"group": group, "fit": ensemble.universe.fit, "replica": ensemble.survivors, "variance": distances}
        tables["variances"] += columns_to_rows(columns)
    return {name: [row | {"lambda": lam} for row in tables[name]] for name in TABLES}


def _reduce(problem: Problem, ensembles: Sequence[Ensemble]) -> dict[str, ReducedFits]:
    """For each group, the fits' predictions. A total mixes units, so its points are standardised."""

    def predictions() -> Iterator[FloatArray]:
        return (ensemble.predicted() for ensemble in ensembles)

    groups = {group: (problem.rows_of(members), group in TOTALS) for group, members in problem.groups.items()}
    try:
        return reduced.reduce(predictions, problem.targets, groups, reduced.NEGLIGIBLE_VARIANCE)
    except reduced.NoSpreadError as error:
        raise StudyError(
            f"The replicas all predict the same for {error}, so there is no uncertainty to test."
        ) from None


def _at_places(problem: Problem, ensembles: Sequence[Ensemble], sigmas: list[int]) -> tuple[list[Row], FloatArray]:
    """Each fit's mean and standard deviation at every place, and its ξ_nσ (fits, sigmas) over the data region."""
    truth = places.values(problem, problem.truth)
    counted = places.in_data_region(problem)
    rows, shares = [], []
    for ensemble in ensembles:
        values = places.values(problem, ensemble.pdfs())
        mean = values.mean(axis=0)
        std = values.std(axis=0, ddof=1)
        columns = {"fit": ensemble.universe.fit, "n_replicas": len(values), "truth": truth, "mean": mean, "std": std}
        rows += columns_to_rows(places.columns(problem) | columns)
        shares.append(quantiles.shares((mean - truth)[counted], std[counted], sigmas))
    return rows, np.array(shares)


def _shares_of_data(reduced_fits: ReducedFits, metric: Metric, sigmas: list[int]) -> FloatArray:
    """Each fit's ξ_nσ (fits, sigmas) in the eigenbasis of the data's covariance."""
    basis = np.empty_like(reduced_fits.basis)
    offsets = np.empty_like(reduced_fits.offsets)
    for rows in _diagonalised_together(metric):
        _, vectors = np.linalg.eigh(metric.covariance_of(rows))
        basis[rows] = vectors.T @ reduced_fits.basis[rows]
        offsets[:, rows] = reduced_fits.offsets[:, rows] @ vectors
    shares = []
    for offset, coordinates in zip(offsets, reduced_fits.coordinates, strict=True):
        shares.append(quantiles.shares(offset, (coordinates @ basis.T).std(axis=0, ddof=1), sigmas))
    return np.array(shares)


def _diagonalised_together(metric: Metric) -> Iterator[IntArray]:
    """The rows of each block. The cost of an eigenbasis is cubic, so a very large block is cut into runs."""
    for rows, _ in metric.blocks:
        yield from [rows] if len(rows) <= LARGEST_EIGENBASIS else np.array_split(rows, len(rows) // SMALL_BLOCK)


def _by_fit(
    reduced_fits: ReducedFits, space: DataSpace, components: Components, given: Covariance
) -> dict[str, object]:
    """The columns (fits,) of `universes`. χ² is that of the central prediction, under the `given` covariance."""
    residuals = reduced_fits.offsets - space.noise
    chi2 = (given.metric().whiten(residuals.T) ** 2).sum(axis=0)
    deltas = components.deltas()
    return {
        "fit": np.arange(len(deltas)),
        "chi2": chi2 / given.n_points,
        "n_sigma": n_sigma(chi2, given.n_points),
        "R_b": bias.r_b(deltas**2, axis=1),
        "xi_1sigma": bias.xi(deltas, axis=1),
        "variance": np.array([distances.mean() for distances in space.by_replica()]),
        **space.by_fit(reduced_fits.observed()),
    }


def _by_point(problem: Problem, dataset: str, reduced_fits: ReducedFits) -> list[Row]:
    measurement = problem.measurement(dataset)
    x, x_other, q2 = measurement.kinematics.T
    sigma = reduced_fits.sigma()
    return columns_to_rows(
        {
            "dataset": dataset,
            "role": problem.roles[dataset],
            "index": measurement.index,
            "x": x,
            "x_other": x_other,
            "Q2": q2,
            "is_ratio": problem.observable(dataset).denominator is not None,
            "truth": problem.by_dataset(problem.targets)[dataset],
            "std": sigma,
            "R_b": bias.r_b(reduced_fits.offsets**2, axis=0) / np.where(sigma > 0, sigma, np.nan),
        }
    )


def _by_component(components: Components) -> list[Row]:
    deltas = components.deltas()
    fit, component = np.indices(deltas.shape).reshape(2, -1)
    ratios = components.variance_ratios()
    return columns_to_rows(
        {"fit": fit, "component": component, "delta": deltas.ravel(), "variance_ratio": ratios.ravel()}
    )
