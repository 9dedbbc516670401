"""The tables that set one fit against its data: that of the measured values, or of the universe `report.fit`."""

from multiclosure.closure import residuals
from multiclosure.closure.scenarios import Scenario
from multiclosure.estimators import places
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.estimators.tables import derived
from multiclosure.rows import Row, columns_to_rows

FITTED_VALUES = ("pdfs", "parameters", *derived.TABLES)
"""A closure test has these from its estimators, for all its fits."""


def one_fit(fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
    """The rows that this scenario adds to `residuals.TABLES`, and for measured data to `FITTED_VALUES`."""
    ensemble = fitted.ensembles_of(scenario)[fitted.study.report.fit]
    tables = {name: ensemble.against_data.table(name) for name in residuals.TABLES}
    if fitted.problem.measured:
        values = places.values(fitted.problem, ensemble.pdfs())
        about = {"lambda": scenario.lam, "fit": 0, "n_replicas": len(values)}
        columns = {"mean": values.mean(axis=0), "std": values.std(axis=0, ddof=1)}
        tables["pdfs"] = tables["parameters"] = columns_to_rows(about | places.columns(fitted.problem) | columns)
        tables |= derived.derived_tables(
            fitted.problem, [ensemble], derived.luminosities_of(fitted.problem, [ensemble])
        )
    return tables
