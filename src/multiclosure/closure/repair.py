"""A repair: the terms that are added to one universe's covariance. `flagging.joint` finds them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from multiclosure.arrays import FloatArray
from multiclosure.closure.problem import Problem
from multiclosure.data.covariance import Covariance
from multiclosure.data.terms import Term

SIGNIFICANT = 7.0
"""A term that gains more than this in 2·ln L explains an excess. One form does so by chance about once in 250."""


@dataclass(frozen=True, eq=False)
class Repair:
    """What one fit has shown its data to be missing.

    Attributes:
        terms: The terms, from the one that matters most.
        gains: What 2·ln L would lose without each, or for one of two rival explanations what it gains alone.
        predictions: The first fit's predictions (points,), of which relative sizes are shares. They are in the order
            of `Universe.data`.
    """

    terms: Sequence[Term]
    gains: Sequence[float]
    predictions: FloatArray

    def applied(self, given: Covariance, problem: Problem, lam: float) -> Covariance:
        """The covariance that was `given` to the first fit of this problem's fitted datasets, plus the terms."""
        return problem.forms(lam, problem.by_dataset(self.predictions)).add(given, self.terms, "repair")

    def as_remedies(self, problem: Problem) -> dict[str, dict[str, Any]]:
        """By dataset, the card's `remedy` that adds the same terms, after whatever remedy the dataset had."""
        entries = {entry.dataset: entry for entry in problem.card.datasets}
        remedies = {
            name: entry.remedy.model_dump(mode="json", exclude_defaults=True)
            for name, entry in entries.items()
            if entry.remedy
        }
        taken = [addition.get("shared") for remedy in remedies.values() for addition in remedy.get("add", ())]
        free_names = (name for number in itertools.count(1) if (name := f"repair {number}") not in taken)
        for term in self.terms:
            keys = _keys_of(term) | ({"shared": next(free_names)} if len(term.datasets) > 1 else {})
            for name in term.datasets:
                labels = problem.measurement(name).systematics().keys()
                if term.form == "systematics" and labels.isdisjoint(
                    term.labels or problem.covariance.experimental_labels
                ):
                    continue
                of_file = {"file": entries[name].template} if term.form == "file" else {}
                remedies.setdefault(name, {}).setdefault("add", []).append(keys | of_file)
        return remedies


def _keys_of(term: Term) -> dict[str, Any]:
    keys = {"form": term.form, "size": term.size, "length": term.length}
    lists = {"systematics": term.labels, "points": term.points}
    return {key: value for key, value in keys.items() if value} | {
        key: list(value) for key, value in lists.items() if value
    }
