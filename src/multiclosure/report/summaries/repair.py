"""Summaries of the repair: what it added, and what that did."""

from multiclosure.card.card import Card
from multiclosure.estimators.tables.repairs import effects
from multiclosure.report import repair
from multiclosure.report.choices import MAX_PANELS, Tables, label
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import WORDS


def verdicts(card: Card, tables: Tables) -> Table:
    """The verdicts of the plain and of the repaired fits, side by side."""
    headings = ["λ", "Plain", "Ratio", "Repaired", "Ratio", "Uncertainty", "True error"]
    table = Table(headings, text=(1, 3))
    for lam, effect in effects(tables).iterrows():
        cells = [f"{lam:g}"]
        for name in "verdicts", "repaired_verdicts":
            (verdict,) = tables[name][tables[name]["lambda"] == lam].to_dict("records")
            cells += [WORDS[verdict["verdict"]], with_error(verdict["ratio"], verdict["ratio_error"])]
        table.rows.append([*cells, *(f"× {number(effect[column])}" for column in ("uncertainty", "true_error"))])
    return table


def forms(card: Card, tables: Tables) -> Table:
    """The significant terms that most universes of a closure test are given."""
    significant = tables["repairs"][tables["repairs"]["significant"]]
    counts = significant.groupby(["lambda", "group", "form"])["fit"].nunique().nlargest(MAX_PANELS)
    table = Table(["Data", "λ", "Found to need", "Universes"], text=(0, 2))
    for row in counts.reset_index().sort_values("lambda", kind="stable").to_dict("records"):
        table.rows.append(
            [label(row["group"]), f"{row['lambda']:g}", repair.FORMS[row["form"]], f"{row['fit']} of {card.fits}"]
        )
    return table


def terms(card: Card, tables: Tables) -> Table:
    """Every term that was added to the covariance of measured data."""
    table = Table(["Data", "Is given", "Gain in 2 ln L"], text=(0, 1))
    for position, term in enumerate(tables["repairs"].to_dict("records")):
        table.rows.append([label(term["group"]), repair.in_words(term), number(term["gain"], 1)])
        if term["significant"]:
            table.bold.add((position, 2))
    return table


def retest(card: Card, tables: Tables) -> Table:
    """The tests of each dataset in the repaired fit."""
    table = Table(["Dataset", "Points", "Passes", "p, joint", "p, χ²", "n_σ"])
    rows = tables["repaired_diagnosis"].sort_values(["flagged", "n_sigma"], ascending=False)
    for position, row in enumerate(rows.to_dict("records")):
        p_values = [number(row[column], 2, "g") for column in ("p_joint", "p_chi2")]
        passes = "no" if row["flagged"] else "yes"
        table.rows.append([label(row["dataset"]), str(row["n_points"]), passes, *p_values, number(row["n_sigma"], 1)])
        if row["flagged"]:
            table.bold |= {(position, 0), (position, 2)}
    return table
