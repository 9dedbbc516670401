"""Compare a weighted refit with its plain fit: n_σ of every in-sample dataset in both."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from multiclosure.flagging.criteria import n_sigma
from multiclosure.jobs import anchors
from multiclosure.jobs.summaries import FittedArm
from multiclosure.jobs.universes import Universes
from multiclosure.jobs.verification import require_fitted_data
from multiclosure.plan import Arm
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout
from multiclosure.theory import forward


def compare_refit(layout: Layout, arm: Arm) -> None:
    inputs = anchors.load(layout, arm, whole=True).fitted()
    both = FittedArm(layout, layout.baseline(arm)), FittedArm(layout, arm)
    universes = Universes(layout.spec, inputs, arm)
    for each in both:
        require_fitted_data(each, Universes(layout.spec, inputs, each.arm))
    fits = range(layout.size(arm)[0])
    counts, residuals = [], []
    for fit in fits:
        pdfs = both[0].paired_pdfs(both[1], fit)
        counts.append(len(pdfs[0]))
        central = [forward.predict(inputs.observables, each).mean(axis=0) for each in pdfs]
        residuals += list(central - universes.level1(fit))
    covariance, stacked, rows = inputs.given_covariance(Arm(arm.lam)), np.array(residuals).T, []
    for name, points in covariance.rows.items():
        lower = cholesky(covariance.select([name]).matrix(), lower=True)
        chi2 = (solve_triangular(lower, stacked[points], lower=True) ** 2).sum(axis=0)
        about = {"lambda": arm.lam, "weighted_dataset": arm.weighted, "dataset": name, "n_points": len(points)}
        rows += [
            about | {"fit": fit, "n_replicas": counts[fit], "n_sigma": plain, "n_sigma_weighted": weighted}
            for fit, (plain, weighted) in enumerate(n_sigma(chi2, len(points)).reshape(-1, 2))
        ]
    parquet.write(layout.comparison(arm), rows, schemas.TABLES["refits"], made_from=layout.view_hash)
