"""Summaries of a diagnosis of measured data."""

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.report.choices import Tables, flagging_of, label
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import Record

P_VALUES = {
    "p_global": "p, corrected",
    "p_value": "p, C3",
    "p_scale": "p, scale",
    "p_missing_source": "p, missing source",
}
"""The headings of the p-values that every diagnosis has, by their column in the table `diagnosis`."""


def ranking(card: Card, tables: Tables) -> Table:
    """The p-values of each dataset, from the most suspect."""
    of_extra_tests = {f"p_{test}": f"p, {test}" for test in flagging_of(card).extra_tests}
    p_values = P_VALUES | of_extra_tests
    table = Table(["Dataset", "Points", "Flagged", *p_values.values(), "n_σ", "weighted"])
    table.verbatim = {table.headings.index(heading) for heading in of_extra_tests.values()}
    for position, row in enumerate(tables["diagnosis"].to_dict("records")):
        cells = [label(row["dataset"]), str(row["n_points"]), "yes" if row["flagged"] else "no"]
        cells += [number(row[column], 2, "g") for column in p_values]
        cells += [number(row["n_sigma"], 1), number(row["n_sigma_weighted"], 1)]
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
    if pd.isna(row["tensions"]):
        return ["not refitted", "not refitted"]
    tensions = [label(name) for name in row["tensions"].split("; ") if name]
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
