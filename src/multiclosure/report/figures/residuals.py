"""Figures of one fit against its data: the measured values, or one universe of a closure test."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.report.choices import Tables, label, of_shown_fit, worst_fitted
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing
from multiclosure.report.verdict import Record

VARIABLES = {"x": "$x$", "Q2": "$Q^2$ in GeV²", "index": "point"}
LARGEST_PULL = 4
MAX_NUISANCES = 25
MANY_DECADES = 100
"""Values that span more than this factor get a logarithmic axis."""
FITS = {"": ("plain", style.RED), "repaired_": ("repaired", style.BLUE)}
"""By the prefix of its tables, the label and the colour of a fit."""


def data_and_theory(card: Card, tables: Tables) -> Drawing:
    """The data of the worst datasets beside the theory, and their pulls, before and after the systematic shifts."""
    table = of_shown_fit(card, tables["residuals"])
    names = worst_fitted(card, tables["chi2"])
    figure, axes = style.panels(2 * len(names), columns=2, height=2.5)
    for name, of_values, of_pulls in zip(names, axes[::2], axes[1::2], strict=True):
        rows = table[table["dataset"] == name]
        has_one_coordinate = rows["Q2"].isna().all() and rows["x"].notna().all() and rows["x"].is_unique
        along = "x" if has_one_coordinate else "index"
        rows = rows.sort_values(along)
        _values(of_values, rows, along)
        _pulls(of_pulls, rows, along)
        for panel in of_values, of_pulls:
            panel.set(title=style.wrapped_label(name, 50), xlabel=VARIABLES[along])
    style.legend(figure)
    return Drawing(figure, table[table["dataset"].isin(names)])


def _values(panel: Axes, rows: pd.DataFrame, along: str) -> None:
    mark = "_" if len(rows) < 3 else ""  # a line needs several points to show
    panel.errorbar(rows[along], rows["data"], rows["uncorrelated"], fmt=".", ms=3, lw=0.6, color="black", label="data")
    panel.plot(rows[along], rows["theory"], color=style.ORANGE, lw=1, marker=mark, label="theory")
    panel.plot(
        rows[along], rows["shifted_theory"], color=style.BLUE, lw=1, ls="--", marker=mark, label="shifted theory"
    )
    panel.set_ylabel("value")
    if 0 < MANY_DECADES * rows["theory"].min() < rows["theory"].max():
        panel.set_yscale("log")


def _pulls(panel: Axes, rows: pd.DataFrame, along: str) -> None:
    panel.axhspan(-1, 1, color=style.GREY, alpha=0.15, lw=0)
    panel.plot(
        rows[along], rows["pull_unshifted"], "x", ms=3, mew=0.7, color=style.ORANGE, label="pull before the shifts"
    )
    panel.plot(rows[along], rows["pull"], ".", ms=4, color=style.BLUE, label="pull after them")
    panel.set_ylabel("(data − theory)/error")


def pull_map(card: Card, tables: Tables) -> Drawing:
    """The pull of each point of the worst datasets, in the plane of x and Q²."""
    names = worst_fitted(card, tables["chi2"])
    table = of_shown_fit(card, tables["residuals"])
    table = table[table["dataset"].isin(names)]
    figure, axes = style.panels(len(names), columns=2, height=3.0)
    for panel, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name].dropna(subset=["x", "Q2", "pull"])
        dots = panel.scatter(
            rows["x"],
            rows["Q2"],
            24,
            rows["pull"],
            cmap="RdBu_r",
            clim=(-LARGEST_PULL, LARGEST_PULL),
            ec="grey",
            lw=0.3,
        )
        panel.set(title=style.wrapped_label(name, 50), xlabel=VARIABLES["x"], ylabel=VARIABLES["Q2"])
        if len(rows):
            panel.set(xscale="log", yscale="log")
            style.plain_ticks(panel.xaxis)
            style.plain_ticks(panel.yaxis)
    figure.colorbar(dots, ax=axes, label="pull after the shifts", extend="both", aspect=30)
    return Drawing(figure, table[["dataset", "index", "x", "Q2", "pull"]])


def bins(card: Card, tables: Tables) -> Drawing:
    """The excess of χ² in each kinematic bin, for the worst experiment and the worst datasets."""
    chi2 = of_shown_fit(card, tables["chi2"])
    names = [*chi2[chi2["kind"] == "experiment"].nlargest(1, "n_sigma")["group"], *worst_fitted(card, tables["chi2"])]
    fits = [
        of_shown_fit(card, tables[f"{prefix}bins"]).assign(of=fit)
        for prefix, (fit, _) in FITS.items()
        if f"{prefix}bins" in tables
    ]
    table = pd.concat(fits)
    table = table[table["group"].isin(names)]
    cases = sorted(table.groupby(["group", "variable"]), key=lambda case: names.index(str(case[0][0])))
    figure, axes = style.panels(max(len(cases), 1), columns=2, height=2.2)
    for panel, ((name, variable), of_case) in zip(axes, cases, strict=False):
        is_logarithmic = (table.loc[table["group"] == name, "variable"] == "Q2").any()
        panel.axhspan(-1, 1, color=style.GREY, alpha=0.15, lw=0)
        for position, (fit, colour) in enumerate(FITS.values()):
            rows = of_case[of_case["of"] == fit]
            middle = np.sqrt(rows["low"] * rows["high"]) if is_logarithmic else (rows["low"] + rows["high"]) / 2
            if len(rows):
                panel.hlines(rows["n_sigma"], rows["low"], rows["high"], color=colour, lw=1)
                panel.plot(middle, rows["n_sigma"], style.marker(position), ms=4, color=colour, label=f"{fit} fit")
        panel.set(title=style.wrapped_label(name, 50), xlabel=VARIABLES[str(variable)], ylabel=r"$n_\sigma$ of the bin")
        if is_logarithmic:
            panel.set_xscale("log")
            style.plain_ticks(panel.xaxis)
    style.legend(figure)
    return Drawing(figure, table)


def nuisances(card: Card, tables: Tables) -> Drawing:
    """The systematics that the data shift furthest."""
    table = of_shown_fit(card, tables["nuisances"]).head(MAX_NUISANCES)
    figure, (panel,) = style.panels(1, columns=1, height=1.2 + 0.24 * len(table))
    figure.set_figwidth(style.WIDTH)  # the names are long
    panel.axvspan(-1, 1, color=style.GREY, alpha=0.15, lw=0)
    panel.errorbar(table["shift"], range(len(table)), xerr=table["error"], fmt="o", ms=4, color=style.BLUE)
    panel.set_yticks(range(len(table)), [_name_of_systematic(row) for row in table.to_dict("records")], fontsize=8)
    panel.set(xlabel="shift, in standard deviations", ylim=(max(len(table), 1) - 0.4, -0.6))
    if table.empty:
        panel.set_title("The fit was given no correlated systematic.")
    return Drawing(figure, table)


def _name_of_systematic(row: Record) -> str:
    datasets = row["datasets"].split("; ")
    owner = label(datasets[0]) if len(datasets) == 1 else f"{len(datasets)} datasets"
    return style.without_mathtext(f"{row['systematic'].removeprefix(datasets[0] + ':'):.45} ({owner:.35})")


def fitted_pdfs(card: Card, tables: Tables) -> Drawing:
    """The band of each flavour in the plain fit and in any repaired one, with the truth of a closure test."""
    fits = [
        style.within_x_range(of_shown_fit(card, tables[f"{prefix}pdfs"])).assign(of=fit)
        for prefix, (fit, _) in FITS.items()
        if f"{prefix}pdfs" in tables
    ]
    table = pd.concat(fits)
    flavours, columns = style.evolution_basis(table)
    table = table[table["flavour"].isin(flavours)]
    figure, axes = style.panels(len(flavours), columns, height=2.4)
    for panel, flavour in zip(axes, flavours, strict=True):
        of_flavour = table[table["flavour"] == flavour]
        for fit, colour in FITS.values():
            rows = of_flavour[of_flavour["of"] == fit]
            low, high = rows["mean"] - rows["std"], rows["mean"] + rows["std"]
            if fit == "plain":
                panel.fill_between(rows["x"], low, high, color=colour, alpha=0.35, lw=0, label="plain fit, ± 1σ")
            elif len(rows):
                panel.plot(rows["x"], low, color=colour, lw=1, label="repaired fit, ± 1σ")
                panel.plot(rows["x"], high, color=colour, lw=1)
        plain = of_flavour[of_flavour["of"] == "plain"]
        if plain["truth"].notna().all():
            panel.plot(plain["x"], plain["truth"], color="black", lw=1, ls="--", label="truth")
        style.along_x(panel, style.flavour(flavour))
    style.label_rows(axes, columns, "$x f$ at 1.65 GeV")
    style.legend(figure)
    return Drawing(figure, table)
