"""Figures of the estimators against λ, and of the principal components on which they rest."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.estimators.definitions import R_B, R_BV, XI, Estimator
from multiclosure.report.choices import MAX_PANELS, Tables, at_lambda, featured, true_roles, with_role
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing

ROLES = {"in": "in sample", "out": "out of sample", "inconsistent": "inconsistent"}

NUDGES = (0.0, 0.015, -0.015)
"""How far the groups of one panel are moved along λ, so that their error bars do not hide each other."""

BAND_PADDING = 0.04
"""How far the band of exact uncertainties reaches beyond the first and last λ, so that a single λ has a band too."""

SMALLEST_DROPPED_SHARE = 1e-6
"""The share of dropped variance at which the axis of the figure `conditioning` ends."""


def estimators(card: Card, tables: Tables) -> Drawing:
    """R_b, ξ_1σ and R_bv of the totals against λ."""
    groups = {"total": "all data"}
    if with_role(card, "out"):
        groups |= {"in_sample": "in sample", "out_of_sample": "out of sample"}
    figure, axes = style.panels(3, columns=3, height=3.3)
    drawn = []
    for panel, estimator in zip(axes, (R_B, XI, R_BV), strict=True):
        drawn.append(_against_lambda(panel, tables, estimator, groups))
        panel.set(ylabel=estimator.axis_label)
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def datasets(card: Card, tables: Tables) -> Drawing:
    """R_b of single datasets against λ. Inconsistent datasets come first, and then those with the largest R_b."""
    rows = tables["estimators"]
    rows = rows[(rows["estimator"] == R_B.name) & (rows["role"] != "total")]
    rows = rows.assign(role=true_roles(rows, "group", tables["faults"]))
    rows = rows.assign(is_faulty=rows["role"] == "inconsistent")
    chosen = rows.sort_values(["is_faulty", "value"], ascending=False).drop_duplicates("group").head(MAX_PANELS)
    figure, axes = style.panels(len(chosen), columns=4, height=2.2, sharey=True)
    drawn = []
    for panel, name, role in zip(axes, chosen["group"], chosen["role"], strict=True):
        drawn.append(_against_lambda(panel, tables, R_B, {name: "this study"}))
        panel.set_title(f"{style.wrapped_label(name)}\n({ROLES[role]})")
    style.label_rows(axes, 4, R_B.mathtext)
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def _against_lambda(panel: Axes, tables: Tables, estimator: Estimator, groups: dict[str, str]) -> pd.DataFrame:
    """Draw one estimator of some `groups`, which are given with their labels, and give the numbers.

    The first group also has a line, its forecast, and its band of exact uncertainties.
    """

    def rows_of(table_name: str, estimator_name: str, group: str) -> pd.DataFrame:
        table = tables[table_name]
        rows = table[(table["estimator"] == estimator_name) & (table["group"] == group)]
        return rows.sort_values("lambda").assign(table=table_name)

    drawn = []
    for position, (group, label) in enumerate(groups.items()):
        rows = rows_of("estimators", estimator.name, group)
        panel.errorbar(
            rows["lambda"] + NUDGES[position],
            rows["value"],
            rows["error"],
            color=style.COLOURS[position],
            marker=style.marker(position),
            ms=5,
            ls="-" if position == 0 else "none",
            label=label,
        )
        drawn.append(rows)
    first_group = next(iter(groups))
    if "forecast" in tables:
        forecast = rows_of("forecast", estimator.name, first_group)
        panel.plot(forecast["lambda"], forecast["value"], "x--", color=style.GREEN, label="linear forecast")
        drawn.append(forecast)
    exact = rows_of("estimators", f"{estimator.name}_faithful", first_group)
    if len(exact):
        _band_of_exact_uncertainties(panel, exact)
        drawn.append(exact)
    faithful_line(panel, estimator, "exact, unlimited sample")
    panel.set_xlabel("λ")
    panel.invert_xaxis()
    return pd.concat(drawn)[["table", "group", "estimator", "lambda", "value", "error"]]


def _band_of_exact_uncertainties(panel: Axes, exact: pd.DataFrame) -> None:
    lambdas = exact["lambda"].to_numpy()
    padded = [lambdas[0] - BAND_PADDING, *lambdas, lambdas[-1] + BAND_PADDING]
    low = np.pad(exact["value"] - exact["error"], 1, mode="edge")
    high = np.pad(exact["value"] + exact["error"], 1, mode="edge")
    panel.fill_between(padded, low, high, color=style.GREY, alpha=0.2, lw=0, label="exact, at this sample size")


def faithful_line(panel: Axes, estimator: Estimator, label: str) -> None:
    """Draw a dotted line at the estimator's value for faithful uncertainties, if it has one."""
    if estimator.faithful is not None:
        panel.axhline(estimator.faithful, color=style.GREY, ls=":", label=label)


def conditioning(card: Card, tables: Tables) -> Drawing:
    """The condition number of the kept components against the share of the variance that is dropped."""
    table = at_lambda(tables["conditioning"], tables["conditioning"]["lambda"].max())
    table = table[table["group"].isin([*featured(card, tables), "total"])]
    table = table[table["explained_variance"] < 1 - SMALLEST_DROPPED_SHARE]
    figure, (panel,) = style.panels(1, columns=1, height=3.2)
    for position, (group, rows) in enumerate(table.groupby("group", sort=False)):
        dropped = 1 - rows["explained_variance"]
        panel.plot(
            dropped,
            rows["condition_number"],
            marker=".",
            label=style.wrapped_label(group, 40),
            **style.line_style(position),
        )
    panel.axvline(1 - card.estimators.explained_variance, color=style.GREY, ls=":", label="the cut")
    panel.set(xlim=(1, SMALLEST_DROPPED_SHARE), ylim=(0.8, 1e7), xscale="log", yscale="log")
    panel.set(xlabel="share of the variance that is dropped", ylabel="condition number")
    style.legend(figure)
    return Drawing(figure, table)
