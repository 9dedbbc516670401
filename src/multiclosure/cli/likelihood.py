"""`multiclosure likelihood`: the likelihood tests and their power, with no fit."""

from pathlib import Path

import pandas as pd
from rich.console import Console

from multiclosure.card.analysis import ALL_DATASETS, Flagging
from multiclosure.cli import output
from multiclosure.cli.forecast import closure_problem
from multiclosure.flagging.methods.likelihood import LikelihoodTest
from multiclosure.report.typeset import Table, number
from multiclosure.storage.layout import Layout


def likelihood(layout: Layout, out: Path | None, console: Console) -> None:
    """A card that refits no dataset has every fitted one tested."""
    problem = closure_problem(layout.study, out)
    tested = {"datasets": layout.study.refitted or ALL_DATASETS}
    flagging = (layout.study.flagging or Flagging()).model_copy(update=tested)
    study = layout.study.model_copy(update={"flagging": flagging})
    alpha = study.require_flagging().alpha
    rows = []
    for lam in study.lambdas:
        tables = LikelihoodTest(study).at_lambda(problem, lam)
        rows += tables["likelihood"]
        power = {(row["group"], row["test"]): row["rate"] for row in tables["roc_of_toys"] if row["alpha"] == alpha}
        shown = Table([f"λ = {lam:g}", "form", "maximum", "68% from", "to", "95% limit", "p", "power"], (0, 1))
        for row in tables["likelihood"]:
            if row["fit"] == 0:
                cells = [number(row[key], 3, "g") for key in ("estimate", "low68", "high68", "upper_limit", "p_value")]
                shown.rows.append([row["group"], row["form"], *cells, number(power[row["group"], row["form"]])])
        output.show(console, shown)
    console.print(f"The results are those of universe 0, and the power is the share of toys with p ≤ {alpha:g}.")
    if out is not None:
        output.write(out, pd.DataFrame(rows), layout.view_hash)
