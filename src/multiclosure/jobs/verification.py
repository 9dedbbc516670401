"""Make sure that an analysis has the data, the covariance and the theory with which the replicas were fitted."""

import numpy as np

from multiclosure.errors import StudyError
from multiclosure.fit.chi2 import Metric
from multiclosure.jobs.summaries import FittedArm, describe
from multiclosure.jobs.universes import Universes
from multiclosure.theory import forward

TOLERANCE = 1e-5
"""Relative, in χ². Rounding differs between machines by far less."""


def require_fitted_data(fitted: FittedArm, universes: Universes) -> None:
    """Pseudodata are drawn anew wherever they are needed. So the χ² that each job stored for a replica of each fit is
    computed again from these `universes`, and must be the same."""
    metric = Metric(universes.covariance.submatrices())
    for fit, survivors in fitted.survivors.items():
        one_of_each_job = list({fitted.blocks[fit][replica]: replica for replica in survivors}.values())
        predictions = forward.predict(universes.inputs.observables, fitted.pdfs(fit, one_of_each_job))
        found = np.mean(metric.whiten((predictions - universes.level1(fit)).T) ** 2, axis=0)
        stored = [fitted.value("chi2_level1", fit, replica) for replica in one_of_each_job]
        if not np.allclose(found, stored, rtol=TOLERANCE, atol=TOLERANCE**2):
            raise StudyError(
                f"Fit {fit} at {describe(fitted.arm)} was fitted to other data than this analysis has: a replica's "
                f"χ²/N was {stored[0]:.6g}, and is {found[0]:.6g} here. Use the same versions of multiclosure and "
                "numpy on all machines, or fit again under another `name`."
            )
