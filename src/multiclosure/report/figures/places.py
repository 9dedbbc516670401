"""Figures with a value for each place, which is a parameter of a user's problem, or a flavour at one x."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.estimators import figure_pdfs
from multiclosure.report.choices import MAX_PANELS, MAX_PARAMETERS, Tables, distinct, some_lambdas
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing
from multiclosure.theory import grid

LEVELS = {0: "interpolation", 1: "and the choice among fits", 2: "and the data's noise"}
"""What makes the replicas differ at each level."""

FLAVOURS_OF_LEVELS = ["g", "Σ"]


def parameters(card: Card, tables: Tables) -> Drawing:
    """The mean and the spread over fits of each parameter's pull."""
    table = tables["parameters"][tables["parameters"]["std"] > 0]
    names = distinct(table["parameter"])[:MAX_PARAMETERS]
    pulls = figure_pdfs.parameter_pulls(table)
    figure, (panel,) = style.panels(1, columns=1, height=1.2 + 0.35 * len(names))
    for position, lam in enumerate(some_lambdas(table, 3)):
        rows = pulls.xs(lam).reindex(names)
        panel.errorbar(
            rows["mean"],
            np.arange(len(names)) + 0.2 * (position - 1),
            xerr=rows["std"],
            color=style.COLOURS[position],
            marker=style.marker(position),
            ls="none",
            label=f"λ = {lam:g}",
        )
    panel.axvspan(-1, 1, color=style.GREY, alpha=0.15, lw=0)
    panel.set_yticks(range(len(names)), [style.wrapped_label(name) for name in names])
    panel.set(xlabel="(fit − truth)/uncertainty: mean and spread over fits", ylim=(len(names) - 0.5, -0.5))
    style.legend(figure)
    return Drawing(figure, pulls.reset_index())


def levels(card: Card, tables: Tables) -> Drawing:
    """The relative uncertainty at levels 0, 1 and 2: of the gluon and the singlet, or of each parameter."""
    table = tables["levels"].assign(relative=figure_pdfs.relative_uncertainty(tables["levels"]))
    if _is_of_pdfs(table):
        table = style.within_x_range(table[table["flavour"].isin(FLAVOURS_OF_LEVELS)])
        cases = list(itertools.product(FLAVOURS_OF_LEVELS, ("log", "linear")))
        figure, axes = style.panels(len(cases), columns=2, height=2.8)
        for panel, (flavour, scale) in zip(axes, cases, strict=True):
            _curves_of_levels(panel, table[table["flavour"] == flavour])
            panel.set(title=f"{style.flavour(flavour)} at 1.65 GeV", xlabel="$x$", xscale=scale)
    else:
        figure, (panel,) = style.panels(1, columns=1, height=2.8)
        _curves_of_levels(panel, table)
    style.legend(figure)
    return Drawing(figure, table)


def _curves_of_levels(panel: Axes, rows: pd.DataFrame) -> None:
    for level, words in LEVELS.items():
        _by_place(panel, rows[rows["level"] == level], "relative", level, f"level {level}: {words}")
    panel.set(yscale="log", ylabel="relative uncertainty")


def removals(card: Card, tables: Tables) -> Drawing:
    """How far the fit moves without each dataset, from the most suspect, at the places that are judged."""
    table = tables["removals"]
    is_of_pdfs = _is_of_pdfs(table)
    left_out = set(table["dataset"])
    names = [name for name in tables["diagnosis"]["dataset"] if name in left_out][:MAX_PANELS]
    table = table[table["dataset"].isin(names) & table["judged"]]
    figure, axes = style.panels(len(names), columns=4, height=2.5, sharey=True)
    for panel, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name]
        panel.axhspan(-1, 1, color=style.GREY, alpha=0.15, lw=0)
        if is_of_pdfs:
            for position, flavour in enumerate(grid.FLAVOURS):
                _by_place(panel, rows[rows["flavour"] == flavour], "shift", position, style.flavour(flavour))
            style.along_x(panel, "")
        else:
            _by_place(panel, rows, "shift", 0, label=None)
        panel.set_title(f"without\n{style.wrapped_label(name)}")
    style.label_rows(axes, 4, "shift, in σ of the fit without it")
    style.legend(figure)
    return Drawing(figure, table)


def _is_of_pdfs(places: pd.DataFrame) -> bool:
    return bool(places["x"].notna().any())


def _by_place(panel: Axes, rows: pd.DataFrame, column: str, position: int, label: str | None) -> None:
    """Draw a column as a curve along x, or as a marker for each parameter, in the style of this `position`."""
    if _is_of_pdfs(rows):
        panel.plot(rows["x"], rows[column], label=label, **style.line_style(position))
        return
    rows = rows.head(MAX_PARAMETERS)
    ticks = range(len(rows))
    colour = style.line_style(position)["color"]
    panel.plot(ticks, rows[column], color=colour, marker=style.marker(position), ls="none", label=label)
    panel.set_xticks(ticks, [style.wrapped_label(name) for name in rows["parameter"]], rotation=90)
