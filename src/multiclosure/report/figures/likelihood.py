"""Figures of a missing uncertainty: how large it may be, and how significant it is."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.report.choices import MAX_PANELS, Tables, at_lambda, distinct, flagging_of
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing, StyledFigure

FORMS = {"scale": "factor s on the systematics", "missing_source": "size τ of a missing systematic"}
"""The axis label of each form, which is a way in which an uncertainty may be underestimated."""

STATISTICS = {
    "z_joint": r"joint, $\sqrt{\mathrm{gain}}$",
    "statistic": "C3's statistic",
    "z_scale": r"scale, $\sqrt{q_0}$",
    "z_missing_source": r"missing source, $\sqrt{q_0}$",
}
"""The labels of the tests' statistics, by their column in the tables `flags` and `nulls`."""

MAX_DATASETS = 40
MAX_UNIVERSES = 30


def limits(card: Card, tables: Tables) -> Drawing:
    """The best size of each form and its upper limit in the first universe, beside the limit that is expected."""
    expected = tables["expected"]
    expected = expected[(expected["quantity"] == "upper_limit") & (expected["method"] == "monte_carlo")]
    observed = at_lambda(tables["likelihood"], min(flagging_of(card).lambdas))
    columns = ["lambda", "group", "form", "estimate", "low68", "high68", "upper_limit"]
    table = observed.loc[observed["fit"] == 0, columns].merge(expected)
    names = distinct(table["group"])[:MAX_DATASETS]
    table = table[table["group"].isin(names)]
    figure, axes = panels_with_names_along_y(names, len(FORMS))
    for panel, form in zip(axes, FORMS, strict=True):
        _limits_of_form(panel, form, table[table["form"] == form].replace(np.inf, np.nan), names)
    label_y_with_names(axes[0], names)
    style.legend(figure)
    return Drawing(figure, table)


def _limits_of_form(panel: Axes, form: str, rows: pd.DataFrame, names: list[str]) -> None:
    """Draw one form's expected and observed limits, each at the height of its dataset or group among the `names`."""
    y_positions = [names.index(name) for name in rows["group"]]
    bands = [("minus2", "plus2", style.ORANGE, "95%"), ("minus1", "plus1", style.GREEN, "68%")]
    for low, high, colour, level in bands:
        label = f"expected limit, {level}"
        panel.barh(
            y_positions, rows[high] - rows[low], height=0.7, left=rows[low], color=colour, alpha=0.5, label=label
        )
    panel.plot(rows["upper_limit"], y_positions, "<", color="black", label="95% CLs limit")
    panel.hlines(y_positions, rows["low68"], rows["high68"], color=style.BLUE)
    panel.plot(rows["estimate"], y_positions, "o", ms=4, color=style.BLUE, label="maximum, 68% interval")
    panel.set_xlabel(FORMS[form])
    left_edge = 0.9 if form == "scale" else rows["minus2"].min() / 5
    if len(rows) and left_edge > 0:
        panel.set(xscale="log", xlim=(left_edge, None))
        style.plain_ticks(panel.xaxis)


def abc(card: Card, tables: Tables) -> Drawing:
    """The posterior from approximate Bayesian computation in each universe, beside the result of the likelihood."""
    posteriors = tables["abc"][tables["abc"]["fit"] < MAX_UNIVERSES]
    form = posteriors["form"].iloc[0]
    likelihood = tables["likelihood"][tables["likelihood"]["form"] == form].rename(columns={"group": "dataset"})
    table = posteriors.merge(likelihood[["lambda", "fit", "dataset", "estimate", "low68", "high68"]], how="left")
    methods = {"ABC posterior": ["median", "low", "high"], "likelihood": ["estimate", "low68", "high68"]}
    cases = list(table.groupby(["lambda", "dataset"], sort=False))[:MAX_PANELS]
    figure, axes = style.panels(len(cases), columns=2, height=2.6)
    for panel, ((lam, name), rows) in zip(axes, cases, strict=True):
        for position, (label, columns) in enumerate(methods.items()):
            best, low, high = rows[columns].replace(np.inf, np.nan).to_numpy().T
            nudged = rows["fit"] + 0.25 * position
            colour = style.COLOURS[position]
            panel.vlines(nudged, low, high, color=colour)
            panel.plot(nudged, best, style.marker(position), ms=4, color=colour, label=label)
        panel.set_title(f"{style.wrapped_label(name, 40)}, λ = {lam:g}")
        panel.set(xlabel="universe", ylabel=FORMS[form], xlim=(-1, len(rows)))
    style.legend(figure)
    return Drawing(figure, table)


def significance(card: Card, tables: Tables) -> Drawing:
    """Each test's statistic for the measured data, beside its values in the null universes."""
    names = list(tables["diagnosis"]["dataset"].head(MAX_DATASETS))
    table = pd.concat([tables["nulls"].assign(of="null"), tables["flags"].assign(of="measured")])
    statistics = {column: words for column, words in STATISTICS.items() if column in table and table[column].count()}
    table = table.loc[table["dataset"].isin(names), ["of", "fit", "dataset", *statistics]]
    looks = {"null": ("null universes", "|", style.GREY), "measured": ("measured data", "o", style.RED)}
    figure, axes = panels_with_names_along_y(names, len(statistics))
    for panel, (column, axis_label) in zip(axes, statistics.items(), strict=True):
        for origin, (label, marker, colour) in looks.items():
            rows = table[table["of"] == origin]
            y_positions = [names.index(name) for name in rows["dataset"]]
            panel.plot(rows[column], y_positions, marker, color=colour, label=label)
        panel.set_xlabel(axis_label)
    label_y_with_names(axes[0], names)
    style.legend(figure)
    return Drawing(figure, table)


def panels_with_names_along_y(names: list[str], count: int) -> tuple[StyledFigure, list[Axes]]:
    """A figure of `count` panels side by side, which are tall enough for all the `names` along their y axis."""
    return style.panels(count, columns=count, height=1.2 + 0.3 * len(names), sharey=True)


def label_y_with_names(panel: Axes, names: list[str]) -> None:
    panel.set_yticks(range(len(names)), [style.wrapped_label(name, 45) for name in names])
    panel.set_ylim(len(names) - 0.4, -0.6)  # reversed, so that the first name is at the top
