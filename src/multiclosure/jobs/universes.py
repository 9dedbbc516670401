"""The data of each fit and replica of an arm."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from multiclosure import plan
from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.data import pseudodata
from multiclosure.data.streams import Streams
from multiclosure.jobs.inputs import Inputs
from multiclosure.theory import forward

FIRST_SIMULATED = {plan.NULL: -1, plan.ABC: -1_000_000}
"""The streams of these universes count down from here, so that none is ever a judged one's."""


class Universes:
    """`spec` is a key's, and `inputs` are in sample. An ABC arm needs the card's `abc`, and its template."""

    def __init__(
        self, spec: Mapping[str, Any], inputs: Inputs, arm: plan.Arm, abc: Mapping[str, Any] | None = None
    ) -> None:
        self.seed, self.inputs, self.arm, self.abc = spec["seed"], inputs, arm, abc or {}
        self.level = int(arm.kind[-1]) if arm.kind in plan.LEVELS else spec.get("level", 2)
        self.covariance, self.unweighted = inputs.given_covariance(arm), inputs.given_covariance(plan.Arm(arm.lam))
        self.predicted = forward.predict(inputs.observables, inputs.truth) if arm.kind in FIRST_SIMULATED else None
        # A trained model of measured PDF data has no prior. Its likelihood tests expand about the anchor.
        self.has_own_prior = spec["model"].get("kind") == "linear" or bool(inputs.parameters)

    def streams(self, fit: int, replica: int | None = None) -> Streams:
        first = FIRST_SIMULATED.get(self.arm.kind)
        return Streams(self.seed, fit if first is None else first - fit, replica)

    def level1(self, fit: int) -> FloatArray:
        """A null universe has the covariance that its fit is given, and no theory error beyond that."""
        if self.predicted is None:
            return self.inputs.level1(self.seed, fit, self.level)
        covariance, values, name = self.unweighted, self.predicted.copy(), str(self.arm.dataset)
        if self.arm.kind == plan.ABC and self.abc["form"] == "scale":
            covariance = covariance.rescaled(self.abc_parameter(fit), {name: np.array(True)})
        elif self.arm.kind == plan.ABC:
            template = self.inputs.template(name)
            normals = self.streams(fit).generator("missing source").standard_normal(template.shape[1])
            values[covariance.rows[name]] += self.abc_parameter(fit) * template @ normals
        return pseudodata.level1(values, covariance, self.seed, self.streams(fit).fit)

    def abc_parameter(self, fit: int) -> float:
        return self.streams(fit).generator("abc prior").uniform(float(self.abc["form"] == "scale"), self.abc["max"])

    def replica(self, level1: FloatArray, fit: int, replica: int) -> tuple[FloatArray, BoolArray]:
        """The data that a replica is fitted to, and those among them that train."""
        streams = self.streams(fit, replica)
        fractions = {entry.dataset: entry.frac or 1 for entry in self.inputs.entries}
        data = pseudodata.level2(level1, self.covariance, streams) if self.level == 2 else level1
        return data, pseudodata.training_mask(self.covariance, fractions, streams)

    def prior_mean(self, fit: int) -> FloatArray:
        """The mean of the prior with which this universe is fitted and tested."""
        inputs, prior = self.inputs, self.inputs.require_prior()
        if prior.flat:
            return prior.mean
        if inputs.measured and not self.has_own_prior:
            return inputs.truth.ravel()
        # The null hypothesis of a diagnosis is that the prior is right too, so its simulated universes draw the mean.
        if inputs.prior_is_drawn or (inputs.measured and self.predicted is not None):
            return inputs.truth.ravel() + self.prior_noise(fit)
        return prior.mean

    def prior_noise(self, fit: int, replica: int | None = None) -> FloatArray:
        prior = self.inputs.require_prior()
        if prior.flat:
            return np.zeros(len(prior.mean))
        return prior.root @ self.streams(fit, replica).generator("prior").standard_normal(prior.root.shape[1])


def training_sum(data: FloatArray, training: BoolArray) -> float:
    """A number that any change to a replica's data or mask would alter, and that rounding would not."""
    return float(abs(data[training]).sum())
