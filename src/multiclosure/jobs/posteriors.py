"""The ABC posterior of one dataset's missing uncertainty, in each judged universe."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.fit.chi2 import Metric
from multiclosure.flagging import abc
from multiclosure.jobs import anchors
from multiclosure.jobs.summaries import FittedArm
from multiclosure.jobs.universes import Universes
from multiclosure.jobs.verification import require_fitted_data
from multiclosure.plan import Arm
from multiclosure.rows import columns_to_rows
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout
from multiclosure.theory import forward

QUANTILES = {"low": 0.1587, "median": 0.5, "high": 0.8413, "upper_limit": 0.95}


def write_posterior(layout: Layout, arm: Arm) -> None:
    inputs, flagging, name = anchors.load(layout, arm, whole=True).fitted(), layout.card["flagging"], str(arm.dataset)
    settings, given = flagging["abc"], inputs.given_covariance(arm)
    own = given.parts[name].systematics if settings["form"] == "scale" else inputs.template(name)
    directions, metric = np.zeros((given.n_points, own.shape[1])), Metric(given.submatrices())
    directions[given.rows[name]] = own
    basis, singular, _ = np.linalg.svd(metric.whiten(directions), full_matrices=False)
    basis = basis[:, singular > 1e-7 * singular.max(initial=0)]
    if not basis.size:
        raise StudyError(f"flagging.abc: at λ = {arm.lam:g}, {name} has no correlated systematic to scale.")

    def residuals(of: Arm, count: int) -> FloatArray:
        fitted, universes = FittedArm(layout, of), Universes(layout.spec, inputs, of, settings)
        require_fitted_data(fitted, universes)
        pdfs = (fitted.pdfs(fit, fitted.survivors[fit][: flagging["replicas"]]) for fit in range(count))
        found = [
            universes.level1(fit) - forward.predict(inputs.observables, each).mean(axis=0)
            for fit, each in enumerate(pdfs)
        ]
        return metric.whiten(np.transpose(found)).T @ basis

    fits, simulated = 1 if inputs.measured else flagging["fits"], Universes(layout.spec, inputs, arm, settings)
    parameters = np.array([simulated.abc_parameter(fit) for fit in range(settings["universes"])])
    samples = abc.posteriors(
        parameters, residuals(arm, len(parameters)), residuals(Arm(arm.lam), fits), settings["keep"]
    )
    columns = {
        "lambda": arm.lam,
        "fit": np.arange(fits),
        "dataset": name,
        "form": settings["form"],
        "n_kept": samples.shape[1],
    }
    columns |= {key: np.quantile(samples, share, axis=1) for key, share in QUANTILES.items()}
    parquet.write(layout.comparison(arm), columns_to_rows(columns), schemas.TABLES["abc"], made_from=layout.view_hash)
