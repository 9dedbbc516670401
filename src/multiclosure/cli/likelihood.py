"""`multiclosure likelihood`: the likelihood tests and their power, with no fit."""

from pathlib import Path

from rich.console import Console

from multiclosure.card.analysis import ALL_DATASETS, Flagging
from multiclosure.cli import output
from multiclosure.cli.forecast import cached, require_closure_test
from multiclosure.closure.problem import Problem
from multiclosure.flagging.methods.likelihood import LikelihoodTest
from multiclosure.report.typeset import Table, number
from multiclosure.rows import Row
from multiclosure.storage.layout import Layout


def likelihood(layout: Layout, out: Path | None, console: Console) -> None:
    """A card that refits no dataset has every fitted one tested."""
    require_closure_test(layout.study, out)
    tested = {"datasets": layout.study.refitted or ALL_DATASETS}
    flagging = (layout.study.flagging or Flagging()).model_copy(update=tested)
    study = layout.study.model_copy(update={"flagging": flagging})

    def compute(problem: Problem) -> dict[str, list[Row]]:
        return LikelihoodTest(study).at_lambdas(problem, study.lambdas)

    tables = cached(layout, "likelihood", compute, ["likelihood", "roc_of_toys"])
    rates = tables["roc_of_toys"]
    power = rates[rates["alpha"] == flagging.alpha].set_index(["lambda", "group", "test"])["rate"]
    first_universe = [row for row in tables["likelihood"].to_dict("records") if row["fit"] == 0]
    for lam in study.lambdas:
        shown = Table([f"λ = {lam:g}", "form", "maximum", "68% from", "to", "95% limit", "p", "power"], (0, 1))
        for row in first_universe:
            if row["lambda"] == lam:
                cells = [number(row[key], 3, "g") for key in ("estimate", "low68", "high68", "upper_limit", "p_value")]
                shown.rows.append([row["group"], row["form"], *cells, number(power[lam, row["group"], row["form"]])])
        output.show(console, shown)
    console.print(
        f"The results are those of universe 0, and the power is the share of toys with p ≤ {flagging.alpha:g}."
    )
    if out is not None:
        output.write(out, tables["likelihood"], layout.view_hash)
