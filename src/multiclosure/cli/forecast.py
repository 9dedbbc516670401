"""`multiclosure forecast`: the estimators that the linearised model expects, with no fit."""

from pathlib import Path

import pandas as pd
from rich.console import Console

from multiclosure.api.preflight import check_files
from multiclosure.card.study import Study
from multiclosure.cli import output
from multiclosure.closure.problem import Problem
from multiclosure.errors import StudyError
from multiclosure.estimators.tables.forecasts import forecast_rows
from multiclosure.models import priors
from multiclosure.report.typeset import Table, number
from multiclosure.storage.layout import Layout


def forecast(layout: Layout, out: Path | None, console: Console) -> None:
    study = layout.study
    table = pd.DataFrame(forecast_rows(closure_problem(study, out)))
    for estimator in "R_b", "R_bv", "xi_1sigma":
        shown = Table([estimator, *(f"λ = {lam:g}" for lam in study.lambdas)])
        for group, rows in table[table["estimator"] == estimator].groupby("group", sort=False):
            shown.rows.append([str(group), *(number(value) for value in rows["value"])])
        output.show(console, shown)
    prior = priors.description(study.model.prior)
    console.print(f"This is a linear fit of all points, with {study.replicas} replicas and {prior}.")
    if out is not None:
        output.write(out, table, layout.view_hash)


def closure_problem(study: Study, out: Path | None) -> Problem:
    """The problem of a closure test at level 2. The name of the output is checked before the slow part."""
    if study.truth.measured:
        raise StudyError(
            "This needs a truth, and the card has `truth: measured`. `multiclosure diagnose` tests such data."
        )
    if study.level < 2:
        raise StudyError(f"This is for fits at level 2, and the card has `level: {study.level}`.")
    if out is not None:
        output.check_name(out)
    check_files(study)
    return study.load_problem()
