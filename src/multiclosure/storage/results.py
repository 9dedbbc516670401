"""A stored study as the library's own objects, which read their files when they are first needed."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from multiclosure.api.analysis import Analysis
from multiclosure.api.results import Results, Tables
from multiclosure.api.steps import Step
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.models.ensemble import Ensemble
from multiclosure.storage import parquet, problems, repairs
from multiclosure.storage.blocks import Block
from multiclosure.storage.layout import Layout

CHI2_TOLERANCE = 1e-5
"""Relative. Rounding differs between machines by far less."""
COLUMNS_IN_MEMORY = 4
"""A scenario keeps only so many columns of its blocks, so that a large study need not fit in memory."""


def open_results(folder: str | Path) -> Results:
    """Open a study that the workflow has finished. Files are read when they are first needed.

    Args:
        folder: The folder of its report, such as `results/demo`.
    """
    return results_of(Layout.on_show(Path(folder).resolve()))


def results_of(layout: Layout) -> Results:
    stored = StoredFits(layout)

    def read_table(name: str) -> pd.DataFrame:
        return parquet.read(layout.table(name)).to_pandas()

    names = sorted(path.stem for path in layout.view.glob("tables/*.parquet"))
    tables = Tables(names, read_table)
    return Results(layout.card, tables, lambda: stored.problem, stored.ensembles_of, layout.resolved, layout.view_hash)


class StoredFits:
    """The problem and the ensembles of a view whose scenarios have been summarised."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._fits: dict[Scenario, list[Ensemble]] = {}
        self._blocks: dict[Scenario, dict[int, dict[int, Block]]] = {}
        self._verified: set[Scenario] = set()

    @functools.cached_property
    def problem(self) -> Problem:
        problem = problems.read(self.layout.whole_problem, self.layout.card)
        return problems.anchored(self.layout, problem, Scenario(1.0))

    def ensembles_of(self, scenario: Scenario) -> list[Ensemble]:
        """A scenario's ensembles, which read their replicas from its blocks."""
        if scenario not in self._fits:
            self._fits[scenario] = self._open(scenario)
        return self._fits[scenario]

    def _open(self, scenario: Scenario) -> list[Ensemble]:
        status: dict[int, dict[int, str]] = defaultdict(dict)
        blocks = self._blocks[scenario] = defaultdict(dict)
        parse = functools.cache(Block.parse)
        for row in parquet.read(self.layout.summary(scenario), ["fit", "replica", "status", "block"]).to_pylist():
            status[row["fit"]][row["replica"]] = row["status"]
            blocks[row["fit"]][row["replica"]] = parse(row["block"])

        @functools.lru_cache(COLUMNS_IN_MEMORY)
        def column(block: Block, field: str) -> Any:
            return parquet.read(self.layout.block(scenario, block), [field])[field].to_numpy()

        def replica_field(fit: int, field: str, replica: int) -> Any:
            block = blocks[fit][replica]
            return column(block, field)[block.row_of(fit, replica)]

        return [
            Ensemble(self.problem, universe, status[universe.fit], functools.partial(replica_field, universe.fit))
            for universe in draw_universes(
                self.problem, scenario, sorted(status), repairs.read(self.layout, scenario, status)
            )
        ]

    def verified_ensembles_of(self, scenario: Scenario) -> list[Ensemble]:
        """The same, after making sure that they have the data, covariance and theory with which they were fitted.

        Pseudodata are drawn anew wherever they are needed. So the χ² that each job stored for one replica of each fit
        is computed again, and must be the same.
        """
        ensembles = self.ensembles_of(scenario)
        if scenario not in self._verified:
            for _, group in itertools.groupby(ensembles, lambda ensemble: id(ensemble.universe.covariance)):
                with_one_covariance = list(group)
                metric = with_one_covariance[0].universe.covariance.metric()
                for ensemble in with_one_covariance:
                    _require_stored_chi2(ensemble, self._blocks[scenario][ensemble.universe.fit], metric)
            self._verified.add(scenario)
        return ensembles


def _require_stored_chi2(ensemble: Ensemble, blocks: Mapping[int, Block], metric: Metric) -> None:
    universe = ensemble.universe
    one_of_each_job = list({blocks[replica]: replica for replica in ensemble.survivors}.values())
    residuals = universe.problem.predict(ensemble.pdfs(one_of_each_job)) - universe.data
    found = metric.chi2_per_point(residuals.T)
    stored = [ensemble.replica_field("chi2_level1", replica) for replica in one_of_each_job]
    if not np.allclose(found, stored, rtol=CHI2_TOLERANCE, atol=CHI2_TOLERANCE**2):
        raise StudyError(
            f"Fit {universe.fit} at {universe.scenario.describe()} was fitted to other data than this analysis has: a "
            f"replica's χ²/N was {stored[0]:.6g}, and is {found[0]:.6g} here. Use the same versions of multiclosure "
            "and numpy on all machines, or fit again under another `name`."
        )


class StoredAnalysis(Analysis):
    """The analysis of a run of the workflow. It reads the pieces and summaries that other jobs have written."""

    def __init__(self, layout: Layout) -> None:
        stored = StoredFits(layout)
        super().__init__(FittedStudy(layout.study, stored.problem, stored.verified_ensembles_of))
        self.layout = layout

    def path(self, step: Step, scenario: Scenario, table: str) -> Path:
        return self.layout.pieces(step.name, is_test=step.is_test) / str(scenario) / f"{table}.parquet"

    def piece(self, step: Step, scenario: Scenario, table: str) -> pa.Table:
        return parquet.read(self.path(step, scenario, table))

    def outcomes(self, scenario: Scenario) -> pa.Table:
        return parquet.read(self.layout.summary(scenario))
