"""`multiclosure forecast` and `multiclosure likelihood`: what the linearised model answers without a fit."""

from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from multiclosure.card.analysis import Flagging
from multiclosure.card.study import Study
from multiclosure.commands import output
from multiclosure.errors import StudyError
from multiclosure.jobs import forecasts, likelihoods, prepare
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.resolve import study_of
from multiclosure.report.page import prior_words
from multiclosure.report.typeset import Table, number
from multiclosure.storage.layout import Layout


def _inputs(layout: Layout, out: Path | None) -> tuple[Study, Inputs]:
    if layout.measured:
        raise StudyError(
            "This needs a truth, and the card has `truth: measured`. `multiclosure diagnose` tests such data."
        )
    if layout.card["level"] < 2:
        raise StudyError(f"This is for fits at level 2, and the card has `level: {layout.card['level']}`.")
    if out is not None:
        output.check_name(out)
    prepare.check_data(layout)
    study = study_of(layout)
    return study, prepare.assemble(study, study.datasets)


def forecast(layout: Layout, out: Path | None, console: Console) -> None:
    study, inputs = _inputs(layout, out)
    table = pd.DataFrame(forecasts.rows(study, inputs))
    for estimator in "R_b", "R_bv", "xi_1sigma":
        groups = table[table["estimator"] == estimator].groupby("group", sort=False)
        rows = [[str(name), *map(number, own["value"])] for name, own in groups]
        output.show(console, Table([estimator, *(f"λ = {lam:g}" for lam in study.lambdas)], rows=rows))
    console.print(f"This is a linear fit of all points, with {study.replicas} replicas and {prior_words(layout.card)}.")
    if out is not None:
        output.write(out, table, layout.view_hash)


def likelihood(layout: Layout, out: Path | None, console: Console) -> None:
    study, inputs = _inputs(layout, out)
    every = Flagging().model_dump() | {"datasets": inputs.names("in", "inconsistent"), "fits": study.fits}
    flagging: dict[str, Any] = layout.card["flagging"] or every
    card, alpha, found = layout.card | {"flagging": flagging}, flagging["alpha"], []
    for lam in study.lambdas:
        tables = likelihoods.Tests(card, layout.spec, inputs.fitted(), lam).run(flagging["fits"], 0)
        found += tables["likelihood"]
        rates = {(row["group"], row["test"]): row["rate"] for row in tables["roc"] if row["alpha"] == alpha}
        shown = Table([f"λ = {lam:g}", "form", "maximum", "68% from", "to", "95% limit", "p", "power"], (0, 1))
        for row in filter(lambda row: row["fit"] == 0, tables["likelihood"]):
            cells = (number(row[key], 3, "g") for key in ("estimate", "low68", "high68", "upper_limit", "p_value"))
            shown.rows.append([row["group"], row["form"], *cells, number(rates[row["group"], row["form"]])])
        output.show(console, shown)
    console.print(f"The results are those of universe 0, and the power is the share of toys with p ≤ {alpha:g}.")
    if out is not None:
        output.write(out, pd.DataFrame(found), layout.view_hash)
