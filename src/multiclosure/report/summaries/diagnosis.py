"""Summaries of a diagnosis of measured data."""

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.report.choices import Tables, flagging_of, label
from multiclosure.report.repair import FORMS
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import Record


def ranking(card: Card, tables: Tables) -> Table:
    """The p-values of each dataset, from the most suspect."""
    flagging = flagging_of(card)
    of_extra_tests = {f"p_{test}": f"p, {test}" for test in flagging.extra_tests}
    of_refits = {"p_value": "p, C3"} if card.refitted else {}
    p_values = {"p_global": "p, corrected", "p_joint": "p, joint"} | of_refits | of_extra_tests
    distances = {"n_sigma": "n_σ"} | ({"n_sigma_weighted": "n_σ, weighted"} if card.refitted else {})
    headings = ["Dataset", "Points", "Flagged", *p_values.values(), *distances.values(), "Most likely lacks"]
    table = Table(headings, text=(0, len(headings) - 1))
    table.verbatim = {table.headings.index(heading) for heading in of_extra_tests.values()}
    for position, row in enumerate(tables["diagnosis"].to_dict("records")):
        cells = [label(row["dataset"]), str(row["n_points"]), "yes" if row["flagged"] else "no"]
        cells += [number(row[column], 2, "g") for column in p_values]
        cells += [number(row[column], 1) for column in distances]
        cells.append(FORMS[row["form"]] if row["p_joint"] <= flagging.alpha else "–")
        table.rows.append(cells)
        if row["flagged"]:
            table.bold |= {(position, table.headings.index(heading)) for heading in ("Dataset", "Flagged")}
    return table


def sizes(card: Card, tables: Tables) -> Table:
    """What each dataset may be missing, which others it pulls against, and what leaving it out does."""
    headings = ["Dataset", "Scale s", "Missing source τ", "In tension with", "Largest shift without it"]
    table = Table(headings, text=(0, 3, 4))
    for row in tables["diagnosis"].to_dict("records"):
        table.rows.append([label(row["dataset"]), interval(row, "scale"), interval(row, "tau"), *_refit_cells(row)])
    return table


def _refit_cells(row: Record) -> list[str]:
    """The datasets with which one is in tension, and the largest shift of the fit without it."""
    if pd.isna(row["removal_place"]):
        return ["not refitted", "not refitted"]
    tensions = (
        ["not tested"] if pd.isna(row["tensions"]) else [label(name) for name in row["tensions"].split("; ") if name]
    )
    shift = with_error(row["removal_shift"], row["removal_error"], 1)
    return [", ".join(tensions) or "none", f"{shift} σ in {row['removal_place']}"]


def interval(row: Record, parameter: str) -> str:
    """The best value and the interval of the `parameter` "scale" or "tau", from a row of the table `diagnosis`.

    >>> interval({"tau": 0.0312, "tau_low": 0.02, "tau_high": 0.051}, "tau")
    '0.031 (0.02 to 0.051)'
    """
    digits = 3 if parameter == "scale" else 2
    best = number(row[parameter], digits, "g")
    if pd.isna(row[parameter]):
        return best
    low = number(row[f"{parameter}_low"], digits, "g")
    high = number(row[f"{parameter}_high"], digits, "g")
    return f"{best} ({low} to {high})"
