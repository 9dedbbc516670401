"""The parameters, or the regions of each flavour, whose pulls a verdict checks."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import BoolArray, IntArray
from multiclosure.card.model import Prior
from multiclosure.fit.chi2 import Metric
from multiclosure.jobs import linear, prepare, shapes
from multiclosure.jobs.inputs import Inputs

EDGES = (1e-9, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0)

CONSTRAINED = 0.25
"""The data constrain a place if they take away this share of its variance under the default prior."""


@dataclass(frozen=True)
class Region:
    """A parameter, or a flavour from `x_low` to `x_high`. `places` are its positions in `shapes.flatten`."""

    places: IntArray
    parameter: str | None = None
    flavour: str | None = None
    x_low: float | None = None
    x_high: float | None = None

    @property
    def name(self) -> str:
        return self.parameter or f"{self.flavour} at x = {self.x_low:g} to {self.x_high:g}"


def regions(inputs: Inputs) -> list[Region]:
    if inputs.parameters:
        return [Region(np.array([k]), parameter=name) for k, name in enumerate(inputs.parameters)]
    places, constrained, found = shapes.places(inputs), _constrained(inputs), []
    flavour, x = places["flavour"], places["x"].astype(float)
    for name, (low, high) in itertools.product(dict.fromkeys(flavour.tolist()), itertools.pairwise(EDGES)):
        if len(inside := np.flatnonzero(constrained & (flavour == name) & (x >= low) & (x < high))):
            found.append(Region(inside, flavour=name, x_low=low, x_high=high))
    return found


def _constrained(inputs: Inputs) -> BoolArray:
    """The linear model decides, with the published covariance. So the regions are the same for any method and λ."""
    fitted = replace(inputs.fitted(), prior=prepare.pdf_prior(Prior()))
    posterior = linear.solver(fitted, fitted.linearise(fitted.truth)[1], Metric(fitted.covariance.submatrices()))
    after, before = (
        np.sum(shapes.flatten(inputs, root.T.reshape(-1, *inputs.truth.shape)) ** 2, axis=0)
        for root in (posterior.root, fitted.require_prior().root)
    )
    return after < (1 - CONSTRAINED) * before
