"""The interface of a flagging test."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.analysis import Flagging
from multiclosure.card.study import Study
from multiclosure.closure.scenarios import NULL, OWN, Scenario
from multiclosure.closure.universe import Universe
from multiclosure.errors import StudyError
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.models.ensemble import Ensemble
from multiclosure.registry import Registry
from multiclosure.rows import Row

if TYPE_CHECKING:
    import pandas as pd

TESTS: "Registry[FlaggingTest]" = Registry("flagging test")
ROW_COLUMNS = ["lambda", "fit", "dataset"]
"""The columns that name a row of `flags`."""
TAKEN = re.compile(
    r"(p|z|n|tau|scale|removal|max_shift)(_.*)?|lambda|fit|dataset|weighted_dataset|rank|is_null|flagged|statistic|"
    r"threshold|significance|tensions|value|global|missing_source|oracle|form|chi2"
)
"""A test's name and its p-value become columns. These names would clash with the columns and tests that exist."""
Joined = Callable[[str], "pd.DataFrame"]
"""Gives one of a test's `tables`, with the rows of all its jobs."""


@dataclass(frozen=True)
class StatisticColumn:
    """A `column` of `flags` that grows with a dataset's inconsistency, and that counts towards the verdict."""

    column: str
    is_significance: bool = False
    """Whether it is in standard deviations already. If not, the null universes make it so."""
    label: str | None = None
    """The name under which `roc` has its rates, if it has a p-value of its own."""
    p_column: str | None = None
    """The column of the p-value that the null universes give it."""
    threshold_column: str | None = None
    """The column, if any, of the value above which that p-value is at most α."""
    toys_column: str | None = None
    """The column, if any, of a p-value that the test has from its own toys, and that is corrected for all datasets."""


class FlaggingTest:
    """A test of whether a dataset is consistent with the others. It must not read the truth.

    A subclass sets `name` and implements `statistic`. If a study lists that name in `flagging.extra_tests`, the
    statistic is computed for the study's own and for the null universes, gets a calibrated p-value, and counts towards
    `flagged`. The other methods are for tests that need more than that.
    """

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if not re.fullmatch(r"[a-z][a-z0-9_]*", cls.name):
                raise StudyError(f"A test's name has lower-case letters, digits and '_', and '{cls.name}' has not.")
            if TAKEN.fullmatch(cls.name):
                raise StudyError(f"A test cannot be called '{cls.name}': the tables use that name already.")
            TESTS.add(cls.name, cls)

    def __init__(self, study: Study) -> None:
        self.study = study
        self.flagging = study.flagging or Flagging()

    def statistic(self, universe: Universe, dataset: str, residuals: FloatArray) -> float:
        """A number that is large if the dataset is inconsistent.

        Args:
            universe: The data, and the covariance that the fit was given.
            dataset: The dataset that is tested.
            residuals: Its data minus the plain fit's mean prediction, (points of the dataset,).
        """
        raise NotImplementedError(f"{type(self).__name__} must implement statistic.")

    @property
    def rule(self) -> str:
        """The name of its rule in the workflow."""
        return f"run_{self.name}"

    @property
    def tables(self) -> Sequence[str]:
        """The tables to which each of its jobs adds rows."""
        return [f"statistics_of_{self.name}"]

    @property
    def columns(self) -> Sequence[StatisticColumn]:
        return [StatisticColumn(self.name, label=self.name, p_column=f"p_{self.name}")]

    def jobs(self) -> dict[Scenario, list[Scenario]]:
        """The scenario of each job, with the scenarios whose fits that job reads."""
        kinds = [OWN, NULL] if self.flagging.null_fits else [OWN]
        plain = [Scenario(lam, kind=kind) for kind in kinds for lam in self.flagging.lambdas]
        return {scenario: [scenario] for scenario in plain}

    def seconds(self) -> float | None:
        """How long a job takes on one core, or None if it is light enough for a cluster's login node."""
        return None

    def run(self, fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
        """Do one job, and give its rows of each of the `tables`."""
        rows = []
        for ensemble in self.tested_fits(fitted, scenario):
            universe = ensemble.universe
            residuals = ensemble.residuals(self.first_replicas(ensemble.survivors))
            for dataset in universe.covariance.parts:
                value = float(self.statistic(universe, dataset, residuals[universe.covariance.rows[dataset]]))
                if not np.isfinite(value):
                    raise StudyError(f"The test '{self.name}' gives {value} for {dataset} in {universe}.")
                about = {"lambda": scenario.lam, "fit": universe.fit, "dataset": dataset}
                rows.append(about | {"is_null": scenario.kind == NULL, self.name: value})
        return {self.tables[0]: rows}

    def values(self, joined: Joined, *, of_nulls: bool) -> "pd.DataFrame | None":
        """The columns `ROW_COLUMNS` and its own `columns`, for the judged or for the null universes."""
        table = joined(self.tables[0])
        return table.loc[table["is_null"] == of_nulls, [*ROW_COLUMNS, self.name]]

    def tested_fits(self, fitted: FittedStudy, scenario: Scenario) -> Sequence[Ensemble]:
        """All fits of null universes, or the first `flagging.fits` of the study's own."""
        return fitted.ensembles_of(scenario)[: None if scenario.kind == NULL else self.study.refit_size.fits]

    def first_replicas(self, survivors: list[int]) -> list[int]:
        """As many of these replicas as a simulated universe has, so that a statistic is distributed alike in both."""
        return survivors[: self.study.refit_size.replicas]
