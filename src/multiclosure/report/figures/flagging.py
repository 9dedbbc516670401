"""Figures of how often each test names a dataset, in a closure test."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.report.choices import MAX_PANELS, TESTS, Tables, at_lambda, distinct, flagging_of, label_of_test
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing

CRITERIA = {
    "C1": {"label": "C1 = S1", "color": style.BLUE, "ls": "-"},
    "C2": {"label": "C2 = S1 and (S2 or S3)", "color": style.ORANGE, "ls": "--"},
    "C3": {"label": "C3 = S2 or S3", "color": style.RED, "ls": "-"},
    "S2": {"label": "S2", "color": style.GREEN, "ls": ":"},
    "S3": {"label": "S3", "color": style.PURPLE, "ls": ":"},
}
"""The look of each criterion's curve."""

RANGE_OF_RATES = (-0.03, 1.03)


def flag_rates(card: Card, tables: Tables) -> Drawing:
    """The share of fits that each criterion gets right, against the threshold Z, for each dataset and λ."""
    cases = list(tables["flag_rates"].groupby(["lambda", "dataset"], sort=False))[:MAX_PANELS]
    figure, axes = style.panels(len(cases), columns=4, height=2.5, sharey=True)
    for panel, ((lam, name), case) in zip(axes, cases, strict=True):
        for criterion, look in CRITERIA.items():
            rows = case[case["criterion"] == criterion]
            panel.plot(rows["threshold"], rows["rate"], label=look["label"], color=look["color"], ls=look["ls"])
            if criterion == "C3":
                panel.fill_between(rows["threshold"], rows["low"], rows["high"], color=look["color"], alpha=0.15, lw=0)
        outcomes = "true positives" if case["kind"].iloc[0] == "true_positive" else "true negatives"
        panel.set(
            title=f"{style.wrapped_label(name)}\nλ = {lam:g}, {outcomes}", xlabel="threshold Z", ylim=RANGE_OF_RATES
        )
    style.label_rows(axes, 4, "share of fits")
    style.legend(figure)
    return Drawing(figure, pd.concat(case for _, case in cases))


def power(card: Card, tables: Tables) -> Drawing:
    """Each test's rate of rejection at the card's α, against λ."""
    alpha = flagging_of(card).alpha
    drawing = _rates(tables["power"], along="lambda")
    lambdas = drawing.numbers["lambda"]
    for panel in drawing.figure.axes:
        panel.axhline(alpha, color=style.GREY, lw=0.8, label=f"α = {alpha:g}")
        panel.set(xlabel="λ", xlim=(lambdas.max() + 0.07, lambdas.min() - 0.07))
    style.legend(drawing.figure)
    return drawing


def roc(card: Card, tables: Tables) -> Drawing:
    """Each test's rate of rejection at the smallest flagged λ, against α."""
    lam = min(flagging_of(card).lambdas)
    drawing = _rates(at_lambda(tables["roc"], lam), along="alpha")
    for panel in drawing.figure.axes:
        panel.plot([0, 1], [0, 1], color=style.GREY, lw=0.8, label="chance")
        panel.set_xlabel(f"α, at λ = {lam:g}")
    style.legend(drawing.figure)
    return drawing


def _rates(table: pd.DataFrame, along: str) -> Drawing:
    """Draw rows of `roc` or `power` against the column `along`, in a panel for each dataset or group.

    The inconsistent ones come first, and their panels have the oracle too.
    """
    tests = [*TESTS, *(test for test in distinct(table["test"]) if test not in TESTS)]
    oracle = table[table["test"] == "oracle"]
    table = table[table["group"] != "total"]
    inconsistent = set(table.loc[table["kind"] == "detection", "group"])
    groups = sorted(distinct(table["group"]), key=lambda group: group not in inconsistent)[:MAX_PANELS]
    figure, axes = style.panels(len(groups), columns=4, height=2.5, sharey=True)
    drawn = []
    for panel, group in zip(axes, groups, strict=True):
        rows = table[table["group"] == group]
        drawn.append(rows)
        if group in inconsistent:
            rows = pd.concat([rows, oracle])
        for position, test in enumerate(tests):
            of_test = rows[rows["test"] == test].sort_values(along)
            if len(of_test):
                _curve_of_rates(panel, of_test, along, position, style.without_mathtext(label_of_test(test)))
        made = "made inconsistent" if group in inconsistent else "consistent"
        panel.set(title=f"{style.wrapped_label(group)}\n{made}", ylim=RANGE_OF_RATES)
    style.label_rows(axes, 4, "share with p ≤ α")
    return Drawing(figure, pd.concat([*drawn, oracle]))


def _curve_of_rates(panel: Axes, rows: pd.DataFrame, along: str, position: int, label: str) -> None:
    panel.errorbar(
        rows[along],
        rows["rate"],
        yerr=np.abs([rows["low"] - rows["rate"], rows["high"] - rows["rate"]]),
        marker=style.marker(position),
        ms=4,
        elinewidth=0.7,
        label=label,
        **style.line_style(position),
    )
