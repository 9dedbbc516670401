"""Which datasets are truly inconsistent: those whose level-1 data are not distributed as their fit is told.

That is read from what is drawn, and never from the card. A role can be idle, and a fault can reach other datasets.
"""

import numpy as np

from multiclosure.jobs.inputs import Inputs
from multiclosure.rows import Row

UNDERSTATED, OVERSTATED, THEORY_ERROR = "understated systematics", "overstated systematics", "theory error"

NEGLIGIBLE = 1e-6
"""A theory error of fewer standard deviations than this is rounding."""


def faults(inputs: Inputs, lam: float) -> list[Row]:
    """The rows of `faults` at this λ. Out-of-sample data are given to no fit, so only a theory error counts there."""
    given, rows = inputs.rescaled(lam), []
    for entry, observable in zip(inputs.entries, inputs.observables, strict=True):
        name = entry.dataset
        true_part, given_part = inputs.noise.parts[name], given.parts[name]
        difference = np.abs(given_part.systematics) - np.abs(true_part.systematics)
        sigma = np.hypot(true_part.sigma, np.linalg.norm(inputs.covariance.parts[name].systematics, axis=1))
        theory_error = np.sqrt(np.mean(((inputs.t0[name] - observable.predict(inputs.truth)) / sigma) ** 2))
        has = {
            UNDERSTATED: entry.role != "out" and (difference < 0).any(),
            OVERSTATED: entry.role != "out" and (difference > 0).any(),
            THEORY_ERROR: theory_error > NEGLIGIBLE,
        }
        found = [fault for fault, present in has.items() if present]
        row = {"lambda": lam, "dataset": name, "role": entry.role, "theory_error": theory_error}
        rows.append(row | {"inconsistent": bool(found), "fault": "; ".join(found) or None})
    return rows
