"""`multiclosure forecast`: the estimators that the linearised model expects, with no fit."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
from rich.console import Console
from threadpoolctl import threadpool_limits

from multiclosure.api.preflight import check_files
from multiclosure.card.study import Study
from multiclosure.cli import output
from multiclosure.closure.problem import Problem
from multiclosure.errors import StudyError
from multiclosure.estimators.tables.forecasts import forecast_rows
from multiclosure.models import priors
from multiclosure.report.typeset import Table, number
from multiclosure.rows import Row
from multiclosure.storage import cache, keys, schemas
from multiclosure.storage.layout import Layout


def forecast(layout: Layout, out: Path | None, console: Console) -> None:
    study = layout.study
    require_closure_test(study, out)
    table = cached(layout, "forecast", lambda problem: {"forecast": forecast_rows(problem)}, ["forecast"])["forecast"]
    for estimator in "R_b", "R_bv", "xi_1sigma":
        shown = Table([estimator, *(f"λ = {lam:g}" for lam in study.lambdas)])
        for group, rows in table[table["estimator"] == estimator].groupby("group", sort=False):
            shown.rows.append([str(group), *(number(value) for value in rows["value"])])
        output.show(console, shown)
    prior = priors.description(study.model.prior)
    console.print(f"This is a linear fit of all points, with {study.replicas} replicas and {prior}.")
    if out is not None:
        output.write(out, table, layout.view_hash)


def cached(
    layout: Layout, command: str, compute: Callable[[Problem], Mapping[str, list[Row]]], tables: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """These `tables` of what `compute` makes of the study's problem. The same card, files and code find them again."""
    study = layout.study

    @functools.cache
    def computed() -> Mapping[str, list[Row]]:
        check_files(study)
        with threadpool_limits(1):
            return compute(study.load_problem())

    def fetch(table: str) -> pd.DataFrame:
        schema = schemas.typed_piece(table, []).schema
        about = [command, layout.view_hash]
        return cache.fetch(table, schema, about, lambda: computed()[table], keys.input_files(study)).to_pandas()

    return {table: fetch(table) for table in tables}


def require_closure_test(study: Study, out: Path | None) -> None:
    """Refuse any study but a closure test at level 2, and check the name of the output before the slow part."""
    if study.truth.measured:
        raise StudyError(
            "This needs a truth, and the card has `truth: measured`. `multiclosure diagnose` tests such data."
        )
    if study.level < 2:
        raise StudyError(f"This is for fits at level 2, and the card has `level: {study.level}`.")
    if out is not None:
        output.check_name(out)
