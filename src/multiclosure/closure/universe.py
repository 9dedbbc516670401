"""A universe: one draw of level-1 data, with the covariance that its fit is given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.card.analysis import Abc
from multiclosure.closure import pseudodata
from multiclosure.closure.problem import Problem
from multiclosure.closure.repair import Repair
from multiclosure.closure.scenarios import ABC, LEVELS, NULL, REPAIRED, Scenario
from multiclosure.closure.streams import Streams
from multiclosure.data.covariance import Covariance

FIRST_SIMULATED = {NULL: -1, ABC: -1_000_000}
"""The streams of these kinds of universe count down from here, so that none is ever a judged universe's."""


@dataclass(frozen=True, eq=False, repr=False)
class Universe:
    """All that one fit is given. A model must not read `problem.truth`, unless it is meant to know the truth."""

    problem: Problem
    """The fitted datasets alone, sorted by name. Its `points` give the order of the data and the covariance."""
    scenario: Scenario
    fit: int
    """Its number among the universes of the scenario."""
    data: FloatArray
    """The level-1 data (points,), or the measured values."""
    covariance: Covariance
    """The covariance that the fit is given. A weight, a remedy and a repair change only this."""
    level: int
    """Replicas have noise of their own only at level 2."""
    streams: Streams
    repair: Repair | None = None
    """In a repaired scenario, what has been added to the covariance."""
    before_repair: Covariance | None = None
    """In a repaired scenario, the covariance without that. All its universes have the same."""

    def __repr__(self) -> str:
        return f"<Universe {self.fit} at {self.scenario.describe()}: {len(self.data):,} points>"

    def streams_of(self, replica: int) -> Streams:
        """The random streams of one replica. `streams_of(k).generator("any purpose")` is the same in every run."""
        fit = 0 if self.problem.card.replica_seeds == "shared" else self.streams.fit
        return replace(self.streams, fit=fit, replica=replica)

    def replica_data(self, replica: int) -> tuple[FloatArray, BoolArray]:
        """The data (points,) that a replica is fitted to, and a mask of those among them that train.

        With `model.split: diagonal`, the mask is one of eigenvectors.
        """
        streams = self.streams_of(replica)
        fractions = {entry.dataset: entry.frac or 1 for entry in self.problem.entries}
        data = self.data
        if self.level == 2:
            data = pseudodata.level2(data, self.covariance, streams, self.problem.card.replica_noise)
        if self.problem.card.splits_diagonally:
            (fraction,) = set(fractions.values())
            return data, pseudodata.diagonal_mask(len(data), fraction, streams)
        return data, pseudodata.training_mask(self.covariance, fractions, streams)

    def prior_mean(self, *, is_fitted_with_prior: bool = True) -> FloatArray:
        """The mean (values,) of the prior with which this universe is fitted and tested.

        - A user's prior of parameters has the mean that they wrote, and a flat prior has none that matters.
        - The prior of PDFs in a closure test has a mean that is drawn about the truth: see `Problem.prior_is_drawn`.
        - A diagnosis's simulated universes draw it about the anchor, since the null hypothesis holds the prior right.
        - If the model of measured PDF data is not `is_fitted_with_prior`, the likelihood tests expand about the anchor.
        """
        problem = self.problem
        prior = problem.require_prior()
        if prior.flat:
            return prior.mean
        if problem.measured and not (is_fitted_with_prior or problem.parameters):
            return problem.truth.ravel()
        is_simulated = self.scenario.kind in FIRST_SIMULATED
        if problem.prior_is_drawn or (problem.measured and is_simulated):
            return problem.truth.ravel() + self.prior_noise()
        return prior.mean

    def prior_noise(self, replica: int | None = None) -> FloatArray:
        """A draw from the prior about zero: the universe's own, or a replica's."""
        prior = self.problem.require_prior()
        if prior.flat:
            return np.zeros(len(prior.mean))
        streams = self.streams if replica is None else self.streams_of(replica)
        factor = 1.0 if replica is None else self.problem.card.replica_noise
        return factor * (prior.root @ streams.generator("prior").standard_normal(prior.root.shape[1:]))


def draw_universes(
    problem: Problem, scenario: Scenario, fits: Iterable[int], repairs: Mapping[int, Repair] | None = None
) -> list[Universe]:
    """The universes of a scenario that have these numbers. The seed and the level are those of the problem's card.

    A repaired scenario needs the `repairs` of those universes, by their numbers.
    """
    problem = problem.in_sample
    card = problem.card
    level = LEVELS.get(scenario.kind, card.level)
    given = problem.given_covariance(scenario)
    universes = []
    if scenario.kind not in FIRST_SIMULATED:
        for fit in fits:
            data = problem.level1(card.seed, fit, level, scenario.lam)
            universe = Universe(problem, scenario, fit, data, given, level, Streams(card.seed, fit))
            if scenario.kind == REPAIRED:
                repair = (repairs or {})[fit]
                repaired = repair.applied(given, problem, scenario.lam)
                universe = replace(universe, covariance=repaired, repair=repair, before_repair=given)
            universes.append(universe)
        return universes

    # A simulated universe has the covariance that a plain fit is given, and no theory error beyond that.
    predictions = problem.predict(problem.truth)
    plain = problem.told(scenario.lam)
    for fit in fits:
        streams = Streams(card.seed, FIRST_SIMULATED[scenario.kind] - fit)
        centre, noise = predictions, plain
        if card.flagging and card.flagging.abc and scenario.kind == ABC:
            centre, noise = _with_missing_uncertainty(
                problem, str(scenario.dataset), card.flagging.abc, centre, noise, streams
            )
        data = pseudodata.Level1(centre, noise).draw(streams)
        universes.append(Universe(problem, scenario, fit, data, given, level, streams))
    return universes


def missing_uncertainty(abc: Abc, streams: Streams) -> float:
    """The scale s or the size τ that an ABC universe draws from its uniform prior."""
    consistent = 1.0 if abc.form == "scale" else 0.0
    return streams.generator("abc prior").uniform(consistent, abc.max)


def _with_missing_uncertainty(
    problem: Problem, dataset: str, abc: Abc, centre: FloatArray, noise: Covariance, streams: Streams
) -> tuple[FloatArray, Covariance]:
    """The centre and the covariance of an ABC universe's data."""
    size = missing_uncertainty(abc, streams)
    if abc.form == "scale":
        every_systematic = np.ones_like(noise.parts[dataset].systematics, dtype=bool)
        return centre, noise.rescaled(size, {dataset: every_systematic})
    template = problem.template(dataset)
    normals = streams.generator("missing source").standard_normal(template.shape[1:])
    shifted = centre.copy()
    shifted[noise.rows[dataset]] += size * template @ normals
    return shifted, noise
