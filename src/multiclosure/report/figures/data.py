"""Figures of single points: where they lie, their bias, their noise, and their correlation with the PDFs."""

import numpy as np
import pandas as pd
from matplotlib import cm, colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from multiclosure.card.card import Card
from multiclosure.estimators.definitions import R_B
from multiclosure.report.choices import Tables, at_lambda, distinct, featured, true_roles
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing

KINEMATIC_PLANE = {"xscale": "log", "yscale": "log", "xlabel": "$x$", "ylabel": "$Q^2$ (GeV²)"}

ROLES = {
    "in": ("in sample", "v", style.GREEN),
    "out": ("out of sample", "+", style.BLUE),
    "inconsistent": ("inconsistent", "o", style.RED),
}
"""The label, marker and colour of the points of each role."""

SHORTEST_LOG_AXIS = 1.5
"""An axis of fewer decades than this is too short to label by its powers of ten."""


def _points_in_plane(tables: Tables) -> pd.DataFrame:
    """The points that have kinematics, at the smallest λ. A hadronic one is there twice, with the x of each hadron."""
    rows = at_lambda(tables["points"], tables["points"]["lambda"].min())
    rows = rows.assign(role=true_roles(rows, "dataset", tables["faults"]))
    of_both_hadrons = pd.concat([rows, rows.assign(x=rows["x_other"])]).dropna(subset=["x", "Q2"])
    return of_both_hadrons[["lambda", "dataset", "role", "index", "x", "Q2", "R_b"]]


def coverage(card: Card, tables: Tables) -> Drawing:
    """Every point in the plane of x and Q², by its role."""
    table = _points_in_plane(tables)
    figure, (panel,) = style.panels(1, columns=1, height=4.4)
    for role, (label, marker, colour) in ROLES.items():
        rows = table[table["role"] == role]
        if len(rows):
            panel.plot(rows["x"], rows["Q2"], marker, ms=4, mew=0.6, mfc="none", color=colour, label=label)
    panel.set(**KINEMATIC_PLANE)
    style.legend(figure)
    return Drawing(figure, table.drop(columns=["lambda", "R_b"]))


def points(card: Card, tables: Tables) -> Drawing:
    """The R_b of each point of the featured datasets, in the plane of x and Q²."""
    names = featured(card, tables)
    table = _points_in_plane(tables)
    table = table[table["dataset"].isin(names)]
    figure, axes = style.panels(len(names), columns=2, height=3.4)
    scale = colors.Normalize(table["R_b"].min(), table["R_b"].max()) if len(table) else colors.Normalize(0, 1)
    for panel, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name]
        panel.scatter(rows["x"], rows["Q2"], c=rows["R_b"], norm=scale, s=24)
        panel.set_title(f"{style.wrapped_label(name, 40)}, λ = {min(card.lambdas):g}")
        if rows.empty:  # a logarithmic axis needs a point
            continue
        panel.set(**KINEMATIC_PLANE)
        for axis in panel.xaxis, panel.yaxis:
            if np.ptp(np.log10(axis.get_view_interval())) < SHORTEST_LOG_AXIS:
                style.plain_ticks(axis)
    figure.colorbar(cm.ScalarMappable(scale), ax=axes, label=f"{R_B.mathtext} of the point")
    return Drawing(figure, table)


def ellipses(card: Card, tables: Tables) -> Drawing:
    """The noise of two points in each universe, within the outlines of the true and of the given covariance."""
    table = tables["ellipses"]
    about = table.iloc[0]
    universes = table[table["kind"] == "data"]
    titles = {"true": "the true covariance", "given": f"the covariance at λ = {about['lambda']:g}"}
    figure, axes = style.panels(2, columns=2, height=3.4, sharex=True, sharey=True)
    for panel, (kind, title) in zip(axes, titles.items(), strict=True):
        outline = table[table["kind"] == kind]
        panel.plot(universes["a"], universes["b"], ".", color=style.BLUE, label="universes")
        panel.plot(outline["a"], outline["b"], color=style.RED, label="should hold 68%")
        panel.set_title(f"{style.wrapped_label(about['dataset'], 40)}:\n{title}")
        panel.set_xlabel(f"data − truth, point {about['index_a']}")
    axes[0].set_ylabel(f"data − truth, point {about['index_b']}")
    style.legend(figure)
    return Drawing(figure, table)


def correlations(card: Card, tables: Tables) -> Drawing:
    """The correlation of predictions with each flavour, in two rows of panels for each dataset.

    One row has a curve for each point of one bin, and the other a curve for each bin.
    """
    table = tables["correlations"]
    cases = [case for _, case in table.groupby(["dataset", "kind"], sort=False)]
    flavours = distinct(table["flavour"])
    figure, axes = style.panels(len(cases) * len(flavours), columns=len(flavours), height=2.1, sharey=True)
    for row, case in enumerate(cases):
        first = row * len(flavours)
        _row_of_correlations(figure, axes[first : first + len(flavours)], flavours, case)
    return Drawing(figure, table)


def _row_of_correlations(figure: Figure, axes: list[Axes], flavours: list[str], case: pd.DataFrame) -> None:
    """Draw the curves of one dataset and kind, coloured by the x of their point or by the Q² of their bin."""
    about = case.iloc[0]
    if about["kind"] == "point":
        coloured_by = case["point_x"].clip(lower=1e-9)
        colour_label = "$x$ of the point"
        subtitle = f"at $Q^2$ = {about['Q2']:.4g} GeV²"
    else:
        coloured_by = case["Q2"].clip(lower=1e-9)
        colour_label = "$Q^2$ of the bin"
        subtitle = "by bin"
    scale = cm.ScalarMappable(colors.LogNorm(coloured_by.min() / 1.2, coloured_by.max() * 1.2))
    for panel, flavour in zip(axes, flavours, strict=True):
        panel.axhline(0, color=style.GREY, lw=0.6)
        for _, curve in case[case["flavour"] == flavour].groupby(["index", "Q2"], dropna=False):
            panel.plot(curve["x"], curve["rho"], lw=0.9, color=scale.to_rgba(coloured_by[curve.index[0]]))
        style.along_x(panel, style.flavour(flavour))
        panel.set(ylim=(-1, 1), xticks=[1e-4, 1e-2, 1])
    axes[0].set_ylabel(f"ρ, {style.wrapped_label(about['dataset'], 24)}\n{subtitle}", fontsize=9)
    bar = figure.colorbar(scale, ax=axes, label=colour_label, aspect=10, pad=0.01)
    ticks = np.unique([coloured_by.min(), coloured_by.max()]).tolist()
    bar.set_ticks(ticks, labels=[f"{tick:.3g}" for tick in ticks])
    bar.minorticks_off()
