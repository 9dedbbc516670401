"""Summaries of one fit against its data."""

from multiclosure.card.card import Card
from multiclosure.report.choices import Tables, label, of_shown_fit
from multiclosure.report.typeset import Table, number

KINDS = {"fitted": "fitted", "predicted": "predicted", "experiment": "together", "total": "all fitted"}
MAX_ROWS = 200


def chi2(card: Card, tables: Tables) -> Table:
    """χ² of each dataset and experiment, in the plain fit and in any repaired one."""
    fits = [of_shown_fit(card, tables[name]).set_index("group") for name in ("chi2", "repaired_chi2") if name in tables]
    table = Table(
        ["Data", "Use", "Points", "χ²/N", "n_σ", "χ²/N, repaired", "n_σ, repaired"][: 3 + 2 * len(fits)], (0, 1)
    )
    for position, (group, row) in enumerate(fits[0].iterrows()):
        cells = [label(group), KINDS[row["kind"]], str(row["n_points"])]
        for fit in fits:
            cells += [number(fit["chi2"][str(group)]), number(fit["n_sigma"][str(group)], 1)]
        table.rows.append(cells)
        if row["kind"] in ("experiment", "total"):
            table.totals.add(position)
    return table


def parameters(card: Card, tables: Tables) -> Table:
    """The value and the uncertainty of each parameter, in the plain fit and in any repaired one."""
    fits = [tables[name].head(MAX_ROWS) for name in ("parameters", "repaired_parameters") if name in tables]
    headings = ["Parameter", "Value", "Uncertainty", "Value, repaired", "Uncertainty, repaired"]
    table = Table(headings[: 1 + 2 * len(fits)])
    for position, name in enumerate(fits[0]["parameter"]):
        table.rows.append([name])
        for fit in fits:
            table.rows[-1] += [number(fit["mean"].iloc[position], 6, "g"), number(fit["std"].iloc[position], 2, "g")]
    return table
