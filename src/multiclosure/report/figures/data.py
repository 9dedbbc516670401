"""Figures of single points: where they lie, their bias, their noise and their correlation with the PDFs."""

import numpy as np
import pandas as pd
from matplotlib import cm, colors

from multiclosure.report.choices import Card, Tables, featured, shown_role
from multiclosure.report.figures.pdfs import along_x
from multiclosure.report.figures.style import COLOURS, GREY, Drawer, Drawing, flavour, legend, panels, plain_ticks, text

PLANE = {"xscale": "log", "yscale": "log", "xlabel": "$x$", "ylabel": "$Q^2$ (GeV²)"}


def _in_plane(tables: Tables) -> pd.DataFrame:
    """At the smallest λ. A hadronic point is there twice, with the x of each hadron."""
    table = tables["points"][tables["points"]["lambda"] == tables["points"]["lambda"].min()]
    table = table.assign(role=shown_role(table, "dataset", tables["faults"]))
    both = pd.concat([table, table.assign(x=table["x_other"])]).dropna(subset=["x", "Q2"])
    return both[["lambda", "dataset", "role", "index", "x", "Q2", "R_b"]]


def coverage(card: Card, tables: Tables) -> Drawing:
    table, (figure, (axes,)) = _in_plane(tables), panels(1, 1, 4.4)
    styles = {"in": ("in sample", "v", 3), "out": ("out of sample", "+", 0), "inconsistent": ("inconsistent", "o", 2)}
    for role, (label, marker, colour) in styles.items():
        if len(rows := table[table["role"] == role]):
            axes.plot(rows["x"], rows["Q2"], marker, ms=4, mew=0.6, mfc="none", color=COLOURS[colour], label=label)
    axes.set(**PLANE)
    legend(figure)
    return figure, table.drop(columns=["lambda", "R_b"])


def points(card: Card, tables: Tables) -> Drawing:
    names, table = featured(card, tables), _in_plane(tables)
    table = table[table["dataset"].isin(names)]
    figure, axes = panels(len(names), 2, 3.4)
    scale = colors.Normalize(*((table["R_b"].min(), table["R_b"].max()) if len(table) else (0, 1)))
    for each, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name]
        each.scatter(rows["x"], rows["Q2"], c=rows["R_b"], norm=scale, s=24)
        each.set(title=f"{text(name, 40)}, λ = {min(card['lambdas']):g}", **PLANE if len(rows) else {})
        for axis in (each.xaxis, each.yaxis) if len(rows) else ():
            if np.ptp(np.log10(axis.get_view_interval())) < 1.5:  # too short to label by its powers of ten
                plain_ticks(axis)
    figure.colorbar(cm.ScalarMappable(scale), ax=axes, label="$R_b$ of the point")
    return figure, table


def ellipses(card: Card, tables: Tables) -> Drawing:
    table, (figure, axes) = tables["ellipses"], panels(2, 2, 3.4, sharex=True, sharey=True)
    first, data = table.iloc[0], table[table["kind"] == "data"]
    titles = {"true": "the true covariance", "given": f"the covariance at λ = {first['lambda']:g}"}
    for each, (kind, title) in zip(axes, titles.items(), strict=True):
        each.plot(data["a"], data["b"], ".", color=COLOURS[0], label="universes")
        each.plot(*table.loc[table["kind"] == kind, ["a", "b"]].to_numpy().T, color=COLOURS[2], label="should hold 68%")
        each.set(title=f"{text(first['dataset'], 40)}:\n{title}", xlabel=f"data − truth, point {first['index_a']}")
    axes[0].set_ylabel(f"data − truth, point {first['index_b']}")
    legend(figure)
    return figure, table


def correlations(card: Card, tables: Tables) -> Drawing:
    table = tables["correlations"]
    cases, names = list(table.groupby(["dataset", "kind"], sort=False)), list(dict.fromkeys(table["flavour"]))
    figure, axes = panels(len(cases) * len(names), len(names), 2.1, sharey=True)
    for row, ((dataset, kind), case) in enumerate(cases):
        column, own = "point_x" if kind == "point" else "Q2", axes[row * len(names) :][: len(names)]
        values = case[column].clip(lower=1e-9)
        scale = cm.ScalarMappable(colors.LogNorm(values.min() / 1.2, values.max() * 1.2))
        for each, name in zip(own, names, strict=True):
            each.axhline(0, color=GREY, lw=0.6)
            for _, curve in case[case["flavour"] == name].groupby(["index", "Q2"], dropna=False):
                each.plot(curve["x"], curve["rho"], lw=0.9, color=scale.to_rgba(values[curve.index[0]]))
            along_x(each, flavour(name))
            each.set(ylim=(-1, 1), xticks=[1e-4, 1e-2, 1])
        about = f"at $Q^2$ = {case['Q2'].iloc[0]:.4g} GeV²" if kind == "point" else "by bin"
        own[0].set_ylabel(f"ρ, {text(dataset, 24)}\n{about}", fontsize=9)
        bar = figure.colorbar(
            scale, ax=own, label="$x$ of the point" if kind == "point" else "$Q^2$ of the bin", aspect=10, pad=0.01
        )
        bar.set_ticks(
            ticks := np.unique([values.min(), values.max()]).tolist(), labels=[f"{each:.3g}" for each in ticks]
        )
        bar.minorticks_off()
    return figure, table


FIGURES: dict[str, Drawer] = {each.__name__: each for each in (coverage, points, ellipses, correlations)}
