"""Places, at which a fit's own values are judged: each flavour at each node in x, or each parameter."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.card.prior import Prior
from multiclosure.closure.problem import Problem
from multiclosure.models import linear, priors
from multiclosure.theory import bases, grid

if TYPE_CHECKING:
    from multiclosure.estimators.tables.derived import Luminosities

PARTONS = {"u": 2, "ubar": -2, "d": 1, "dbar": -1, "s": 3, "sbar": -3, "c": 4}
ANTICHARM = {"cbar": -4}
"""This is a parton of its own only where V15 is fitted."""
DATA_REGION = (grid.X > 1e-4) & (grid.X < 0.8)
REGION_EDGES = (1e-9, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 0.6, 1.0)
MASS_EDGES = (10, 30, 100, 300, 1000, 3000, 10_000, 100_000)
CONSTRAINED = 0.25
"""The data constrain a place if they take away this share of its variance under the default prior."""


def _flavours(problem: Problem) -> dict[str, FloatArray]:
    """Each flavour of the evolution basis, and then each parton, with its weights (flavours,) in the first."""
    basis = problem.basis
    partons = PARTONS if basis is bases.USUAL else PARTONS | ANTICHARM
    of_evolution_basis = dict(zip(basis.flavours, np.eye(len(basis.flavours)), strict=True))
    return of_evolution_basis | {name: basis.to_partons[grid.PARTONS.index(code)] for name, code in partons.items()}


def values(problem: Problem, pdfs: FloatArray) -> FloatArray:
    """The values (..., places) of PDFs (..., flavours, nodes) or of parameters (..., 1, parameters)."""
    at_places = pdfs if problem.parameters else np.array(list(_flavours(problem).values())) @ pdfs
    return at_places.reshape(*pdfs.shape[:-2], -1)


def columns(problem: Problem) -> dict[str, Any]:
    """The columns (places,) that name each place in a table."""
    if problem.parameters:
        return {"parameter": np.array(problem.parameters)}
    flavours = list(_flavours(problem))
    return {"flavour": np.repeat(flavours, grid.NODES), "x": np.tile(grid.X, len(flavours))}


def in_data_region(problem: Problem) -> BoolArray:
    """Every parameter, or the usual eight flavours in a fixed range of x.

    ξ in PDF space and the shifts of a diagnosis count these places, which are the same in every study. A verdict
    must not fail a method where its data say nothing, so it uses the narrower `regions` instead.
    """
    if problem.parameters:
        return np.ones(len(problem.parameters), bool)
    is_usual = np.isin(list(_flavours(problem)), grid.FLAVOURS)
    return np.outer(is_usual, DATA_REGION).ravel()


@dataclass(frozen=True)
class Region:
    """A parameter, a flavour from `x_low` to `x_high`, or a luminosity's `channel` in a range of `masses`.

    `places` are its positions among all places, which the luminosities follow.
    """

    places: IntArray
    parameter: str | None = None
    flavour: str | None = None
    x_low: float | None = None
    x_high: float | None = None
    channel: str | None = None
    masses: tuple[float, float] = (0, 0)

    @property
    def name(self) -> str:
        if self.channel:
            return f"{self.channel} luminosity at {self.masses[0]:g} to {self.masses[1]:g} GeV"
        return self.parameter or f"{self.flavour} at x = {self.x_low:g} to {self.x_high:g}"


def regions(problem: Problem, luminosities: Luminosities | None = None) -> list[Region]:
    """The parameters, or the constrained regions of each flavour and luminosity, whose pulls a verdict checks."""
    if problem.parameters:
        return [Region(np.array([place]), parameter=name) for place, name in enumerate(problem.parameters)]
    named = columns(problem)
    directions = _Directions(problem)
    is_constrained = directions.constrain(lambda pdfs: values(problem, pdfs))
    found = []
    for flavour in _flavours(problem):
        for low, high in itertools.pairwise(REGION_EDGES):
            is_inside = (named["flavour"] == flavour) & (named["x"] >= low) & (named["x"] < high)
            found.append(Region(np.flatnonzero(is_constrained & is_inside), flavour=flavour, x_low=low, x_high=high))
    if luminosities:
        found += _regions_of_mass(luminosities, directions.constrain(luminosities.of), first=len(is_constrained))
    return [region for region in found if len(region.places)]


def _regions_of_mass(luminosities: Luminosities, is_constrained: BoolArray, first: int) -> Iterator[Region]:
    """`first` is the position of the first luminosity among the places."""
    channels, masses = luminosities.columns["channel"], luminosities.columns["mass"]
    for channel in dict.fromkeys(channels.tolist()):
        for low, high in itertools.pairwise(MASS_EDGES):
            is_inside = (channels == channel) & (masses >= low) & (masses < high)
            yield Region(first + np.flatnonzero(is_constrained & is_inside), channel=channel, masses=(low, high))


class _Directions:
    """The directions in which the PDF is uncertain, under the default prior and after the linear fit.

    That fit has the published covariance. So what it constrains is the same for any method and λ.
    """

    def __init__(self, problem: Problem) -> None:
        prior = priors.of_pdfs(Prior(), problem.basis)
        fitted = replace(problem.in_sample, prior=prior)
        _, jacobian = fitted.linearise(fitted.truth)
        posterior = linear.solver(fitted, jacobian, fitted.covariance.metric())
        self._truth = problem.truth
        self._before, self._after = (root.T.reshape(-1, *problem.truth.shape) for root in (prior.root, posterior.root))

    def constrain(self, function: Callable[[FloatArray], FloatArray]) -> BoolArray:
        """Say which values (values,) of a linear or quadratic function of PDFs the data constrain."""

        def variances(directions: FloatArray) -> FloatArray:
            slopes = (function(self._truth + directions) - function(self._truth - directions)) / 2
            return np.sum(slopes**2, axis=0)

        return variances(self._after) < (1 - CONSTRAINED) * variances(self._before)
