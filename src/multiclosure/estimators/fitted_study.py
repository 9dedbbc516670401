"""What an analysis is given: a study, its problem, and the ensembles of its scenarios."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from multiclosure.card.study import Study
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.models.ensemble import Ensemble


@dataclass(frozen=True)
class FittedStudy:
    """A study whose fits are done. The analysis does not know whether they are in memory or in files."""

    study: Study
    problem: Problem
    """All datasets. For measured data, its truth is the last anchor."""
    ensembles_of: Callable[[Scenario], Sequence[Ensemble]]
    """Gives a scenario's ensembles, in the order of their universes."""
