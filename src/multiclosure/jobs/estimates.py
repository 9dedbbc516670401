"""The estimators of one λ, for each dataset and each total."""

from collections.abc import Iterator

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.values import TOTALS
from multiclosure.data.covariance import Covariance
from multiclosure.data.streams import Streams
from multiclosure.errors import StudyError
from multiclosure.estimators import quantiles, reduced
from multiclosure.estimators.bias import Components
from multiclosure.estimators.data_space import DataSpace
from multiclosure.estimators.summary import estimate, over_fits
from multiclosure.fit.chi2 import Metric
from multiclosure.flagging.criteria import n_sigma
from multiclosure.jobs import shapes
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import FittedArm
from multiclosure.jobs.universes import Universes
from multiclosure.jobs.verdicts import Judgement
from multiclosure.jobs.verification import require_fitted_data
from multiclosure.plan import Arm
from multiclosure.rows import Row, columns_to_rows
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout
from multiclosure.theory import forward


def groups(inputs: Inputs) -> dict[str, list[str]]:
    """The datasets of each group that has any."""
    members = {name: [name] for name in inputs.t0} | {name: inputs.names(*roles) for name, roles in TOTALS.items()}
    return {name: each for name, each in members.items() if each}


def estimate_lambda(layout: Layout, arm: Arm) -> None:
    inputs, fitted = Inputs.read(layout.view / "inputs.parquet"), FittedArm(layout, arm)
    require_fitted_data(fitted, Universes(layout.spec, inputs.fitted(), arm))
    fits, seed, settings = range(layout.card["fits"]), layout.card["seed"], layout.card["estimators"]
    roles = {entry.dataset: entry.role for entry in inputs.entries}
    members = groups(inputs)
    ns = [1, *settings["sigmas"]]
    rows = {name: np.concatenate([inputs.covariance.rows[n] for n in each]) for name, each in members.items()}

    def predictions() -> Iterator[FloatArray]:
        return (forward.predict(inputs.observables, fitted.pdfs(fit)) for fit in fits)

    chosen = {name: (points, name in TOTALS) for name, points in rows.items()}
    try:
        ensembles = reduced.reduce(predictions, inputs.level0, chosen, reduced.NEGLIGIBLE_VARIANCE)
    except reduced.NoSpreadError as error:
        raise StudyError(
            f"The replicas all predict the same for {error}, so there is no uncertainty to test."
        ) from None
    noise = np.array([inputs.level1(seed, fit, layout.card["level"]) - inputs.level0 for fit in fits])
    given, tables = inputs.rescaled(arm.lam), {name: list[Row]() for name in layout.pieces(arm.lam)}
    tables["parameters" if inputs.parameters else "pdfs"], pdf_shares = shapes.describe(fitted, inputs, ns)
    spaces = {
        name: DataSpace(group, _precision(inputs.covariance.select(members[name])), noise[:, rows[name]])
        for name, group in ensembles.items()
    }
    judgement = Judgement(inputs, fitted, spaces)
    tables |= judgement.tables()
    for name, group in ensembles.items():
        covariance, data = inputs.covariance.select(members[name]), spaces[name]
        generator, kept = Streams(seed, 0).generator("bootstrap"), settings["explained_variance"]
        estimates = estimate(group, data, generator, explained_variance=kept, samples=settings["bootstrap"], ns=ns)
        estimates |= judgement.checked.faithful[name]
        estimates |= over_fits(_data_shares(group, covariance, ns), ns, "data")
        estimates |= over_fits(pdf_shares, ns, "pdf") if name == "total" else {}
        components = Components(group, observed := group.observed(), kept)
        about = {"group": name, "role": roles.get(name, "total"), "n_points": len(rows[name])}
        tables["estimators"] += [
            about | vars(each) | {"estimator": estimator, "n_components": components.kept}
            for estimator, each in estimates.items()
        ]
        tables["conditioning"] += columns_to_rows({"group": name} | components.conditioning())
        chi2 = (Metric(given.select(members[name]).submatrices()).whiten((group.offsets - data.noise).T) ** 2).sum(
            axis=0
        )
        deltas, distances = components.deltas(), data.by_replica()
        by_fit = {"fit": np.array(fits), "chi2": chi2 / len(rows[name]), "n_sigma": n_sigma(chi2, len(rows[name]))}
        by_fit |= {"R_b": np.sqrt((deltas**2).mean(axis=1)), "xi_1sigma": (np.abs(deltas) < 1).mean(axis=1)}
        by_fit |= data.by_fit(observed) | {"variance": np.array([each.mean() for each in distances])}
        tables["universes"] += columns_to_rows(about | by_fit)
        if name in roles:
            tables["points"] += _points(inputs, name, roles[name], group)
        if name == ("out_of_sample" if "out_of_sample" in members else "total"):
            for fit, each in enumerate(distances):
                own = {"group": name, "fit": fit, "replica": fitted.survivors[fit], "variance": each}
                tables["variances"] += columns_to_rows(own)
        if name == "total":
            fit_of, component = np.indices(deltas.shape).reshape(2, -1)
            own = {"fit": fit_of, "component": component, "delta": deltas.ravel()}
            tables["deltas"] = columns_to_rows(own | {"variance_ratio": components.variance_ratios().ravel()})
    for name, path in layout.pieces(arm.lam).items():
        parquet.write(
            path, [row | {"lambda": arm.lam} for row in tables[name]], schemas.TABLES[name], made_from=layout.view_hash
        )


def _precision(covariance: Covariance) -> FloatArray:
    return Metric(covariance.submatrices()).weigh(np.eye(covariance.n_points))


def _data_shares(group: reduced.ReducedFits, covariance: Covariance, ns: list[int]) -> FloatArray:
    """Each fit's ξ_nσ in the eigenbasis of the data's covariance."""
    basis, offsets = np.empty_like(group.basis), np.empty_like(group.offsets)
    for rows, matrix in covariance.submatrices():
        vectors = np.linalg.eigh(matrix)[1]
        basis[rows], offsets[:, rows] = vectors.T @ group.basis[rows], group.offsets[:, rows] @ vectors
    sigmas = ((each @ basis.T).std(axis=0, ddof=1) for each in group.coordinates)
    return np.array([quantiles.shares(offset, sigma, ns) for offset, sigma in zip(offsets, sigmas, strict=True)])


def _points(inputs: Inputs, name: str, role: str, group: reduced.ReducedFits) -> list[Row]:
    data = next(each for each in inputs.data if each.name == name)
    sigma = group.sigma()
    bias = np.sqrt((group.offsets**2).mean(axis=0)) / np.where(sigma > 0, sigma, np.nan)
    columns = {"dataset": name, "role": role, "index": data.index, "truth": inputs.t0[name], "std": sigma, "R_b": bias}
    return columns_to_rows(columns | dict(zip(("x", "x_other", "Q2"), data.kinematics.T, strict=True)))
