"""The tables of a fitted study, each computed when it is first asked for."""

import functools
from collections.abc import Callable

import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from multiclosure.api.steps import Step, steps_of
from multiclosure.closure import scenarios
from multiclosure.closure.faults import faults_at_every_lambda
from multiclosure.closure.scenarios import OWN, Scenario
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.tables.history import history_rows
from multiclosure.estimators.tables.repairs import repair_rows
from multiclosure.estimators.tables.theory_errors import theory_error_rows
from multiclosure.fit.replica import Replica
from multiclosure.flagging import diagnosis, flags, rates
from multiclosure.flagging.methods import tests_of
from multiclosure.flagging.methods.likelihood import tested_groups
from multiclosure.models.ensemble import OUTCOME, outcome_row
from multiclosure.progress import track
from multiclosure.rows import Row
from multiclosure.storage import schemas


class Analysis:
    """Gathers the pieces that the steps give into the study's tables, and derives the other tables from those."""

    def __init__(self, fitted: FittedStudy) -> None:
        self.fitted = fitted
        self.study = fitted.study
        self.steps = steps_of(self.study)
        self.tests = tests_of(self.study)
        self.statistics = [statistic for test in self.tests for statistic in test.columns]
        self._pieces: dict[tuple[str, Scenario], dict[str, pa.Table]] = {}
        self._tables: dict[str, pa.Table] = {}
        self._derived: dict[str, Callable[[], pd.DataFrame | list[Row]]] = {
            "replicas": self._make_replicas,
            "other_replicas": self._make_other_replicas,
            "history": self._make_history,
            "faults": self._make_faults,
            "theory_errors": self._make_theory_errors,
            "nulls": self._make_nulls,
            "flags": self._make_flags,
            "flag_rates": self._make_flag_rates,
            "roc": self._make_roc,
            "power": self._make_power,
            "sensitivity": self._make_sensitivity,
            "removals": self._make_removals,
            "diagnosis": self._make_diagnosis,
            "repairs": self._make_repairs,
        }
        """How each table is made that is not just the pieces of a step."""

    def run(self, step: Step, scenario: Scenario) -> dict[str, pa.Table]:
        """Do one job of a step, and give its piece of each of the step's tables."""

        def read_piece(earlier: Step, of: Scenario, table: str) -> pd.DataFrame:
            return self.piece(earlier, of, table).to_pandas()

        with threadpool_limits(1):  # the last bits of a matrix product depend on the threads
            rows = step.run(self.fitted, scenario, read_piece)
        return {table: schemas.typed_piece(table, rows.get(table, [])) for table in step.tables}

    def piece(self, step: Step, scenario: Scenario, table: str) -> pa.Table:
        """One job's rows of a table. The workflow reads them from a file instead."""
        if (step.name, scenario) not in self._pieces:
            self._pieces[step.name, scenario] = self.run(step, scenario)
        return self._pieces[step.name, scenario][table]

    def outcomes(self, scenario: Scenario) -> pa.Table:
        """A row for each replica of a scenario. The workflow reads them from a file instead."""
        rows = []
        for ensemble in self.fitted.ensembles_of(scenario):
            for number, status in ensemble.status.items():
                fields = {field: ensemble.replica_field(field, number) for field in (*OUTCOME, "history")}
                rows.append(outcome_row(scenario, ensemble.universe.fit, number, Replica(status=status, **fields)))
        return pa.Table.from_pylist(rows, schema=schemas.SUMMARY)

    def joined(self, table: str) -> pd.DataFrame:
        """All pieces of a table that a step gives."""
        jobs = [(step, scenario) for step in self.steps if table in step.tables for scenario in step.jobs]
        pieces = [self.piece(step, scenario, table) for step, scenario in track(jobs, f"Computing the table {table}")]
        return pa.concat_tables(pieces or [schemas.typed_piece(table, [])]).to_pandas()

    def arrow_table(self, name: str) -> pa.Table:
        """One of the study's tables, with the columns and types that its file has."""
        if name not in self._tables:
            content = self._derived[name]() if name in self._derived else self.joined(name)
            self._tables[name] = schemas.typed_table(name, content, self._columns_of_added_tests(name))
        return self._tables[name]

    def table(self, name: str) -> pd.DataFrame:
        return self.arrow_table(name).to_pandas()

    def _columns_of_added_tests(self, name: str) -> list[str]:
        values = [statistic.column for statistic in self.statistics]
        p_values = [statistic.p_column for statistic in self.statistics if statistic.p_column]
        return {"nulls": values, "flags": values + p_values, "diagnosis": p_values}.get(name, [])

    @functools.cached_property
    def _outcomes(self) -> pd.DataFrame:
        return pa.concat_tables([self.outcomes(scenario) for scenario in scenarios.sizes(self.study)]).to_pandas()

    def _make_replicas(self) -> pd.DataFrame:
        return self._outcomes[self._outcomes["kind"] == OWN]

    def _make_other_replicas(self) -> pd.DataFrame:
        return self._outcomes[self._outcomes["kind"] != OWN]

    def _make_history(self) -> list[Row]:
        return history_rows(self.study, self._outcomes)

    def _make_faults(self) -> list[Row]:
        return faults_at_every_lambda(self.fitted.problem)

    def _make_theory_errors(self) -> list[Row]:
        return theory_error_rows(self.fitted.problem)

    def _make_nulls(self) -> pd.DataFrame:
        return flags.statistics_table(self.tests, self.joined, of_nulls=True)

    def _make_flags(self) -> pd.DataFrame:
        settings = self.study.require_flagging()
        observed = flags.statistics_table(self.tests, self.joined, of_nulls=False)
        nulls = self.table("nulls") if settings.null_fits else None
        return flags.calibrated(observed, nulls, self.statistics, settings.alpha)

    def _make_flag_rates(self) -> list[Row]:
        return rates.flag_rates(self.table("flags"), self.table("faults"), self.study.require_flagging().threshold)

    def _make_roc(self) -> pd.DataFrame:
        of_fits = rates.roc_of_fits(self.table("flags"), self.statistics, self.study.require_flagging().alpha)
        roc = pd.DataFrame([*of_fits, *self.joined("roc_of_toys").to_dict("records")])
        groups = {name: [name] for name in self.fitted.problem.fitted_names}
        groups |= tested_groups(self.study, self.fitted.problem.in_sample.covariance)
        return rates.with_kinds(roc, self.table("faults"), groups)

    def _make_power(self) -> pd.DataFrame:
        roc = self.table("roc")
        return roc[roc["alpha"] == self.study.require_flagging().alpha]

    def _make_sensitivity(self) -> list[Row]:
        return rates.sensitivity(self.table("power"))

    def _make_repairs(self) -> list[Row]:
        return repair_rows(self.fitted)

    def _make_removals(self) -> list[Row]:
        return diagnosis.removals(self.fitted)

    def _make_diagnosis(self) -> list[Row]:
        alpha = self.study.require_flagging().alpha
        with_n_points = self._make_flags()  # the finished table has dropped that column
        return diagnosis.diagnose(with_n_points, self.table("removals"), self.joined, self.statistics, alpha)
