"""Figures of the fitted PDFs."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.estimators import figure_pdfs
from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.report.choices import Tables, at_lambda, some_lambdas
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing

PARTONS = ["g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "cbar"]
"""Anticharm is drawn only where it can differ from charm."""

SAMPLED_FLAVOURS = ["g", "Σ", "V", "T3"]


def evolution_basis(card: Card, tables: Tables) -> Drawing:
    """The ratios of the first fit to the truth, in the evolution basis."""
    return _ratios(tables, *style.evolution_basis(tables["pdfs"]))


def flavour_basis(card: Card, tables: Tables) -> Drawing:
    """The ratios of the first fit to the truth, in the flavour basis."""
    flavours, columns = style.evolution_basis(tables["pdfs"])
    return _ratios(tables, PARTONS[: len(flavours)], columns)


def _first_fit(tables: Tables) -> pd.DataFrame:
    return style.within_x_range(tables["pdfs"][tables["pdfs"]["fit"] == 0])


def _ratios(tables: Tables, flavours: list[str], columns: int) -> Drawing:
    table = _first_fit(tables)
    figure, axes = style.panels(len(flavours), columns, height=2.5)
    drawn = []
    for panel, flavour in zip(axes, flavours, strict=True):
        distances_from_one: list[float] = []
        for position, lam in enumerate(some_lambdas(table, 3)):
            rows = at_lambda(table[table["flavour"] == flavour], lam)
            ratio, error = figure_pdfs.ratio_to_truth(rows)
            panel.fill_between(rows["x"], ratio - error, ratio + error, color=style.COLOURS[position], alpha=0.22, lw=0)
            panel.plot(rows["x"], ratio, label=f"λ = {lam:g}", **style.line_style(position))
            distances_from_one.extend(((ratio - 1).abs() + error).dropna())
            drawn.append(rows[["lambda", "flavour", "x"]].assign(ratio=ratio, error=error))
        # The bands flare where there are no data, so the axis is fitted to most of them and not to all.
        reach = min(1.4 * float(np.percentile(distances_from_one or [1], 85)), 1)
        panel.axhline(1, color="black", lw=0.8)
        panel.set_ylim(1 - reach, 1 + reach)
        style.along_x(panel, f"{style.flavour(flavour)} at 1.65 GeV")
    style.label_rows(axes, columns, "ratio to the truth")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def pulls(card: Card, tables: Tables) -> Drawing:
    """Rows of flavours, each with its pull above its coverage. Lines are faint where nothing is judged."""
    table = tables["pulls"]
    flavours, columns = style.evolution_basis(table)
    table = table[table["x"].between(1e-5, 0.9) & table["flavour"].isin(flavours)]
    lambdas = some_lambdas(table, 2)
    table = table[table["lambda"].isin(lambdas)]
    judged_pulls = table.loc[table["judged"], "rms_pull"].to_numpy()
    reach = 1.4 * judged_pulls[np.isfinite(judged_pulls)].max(initial=1.5)

    figure, axes = style.panels(2 * len(flavours), columns, height=1.75, sharex=True, sharey="row")
    for position, flavour in enumerate(flavours):
        row, column = divmod(position, columns)
        above = axes[2 * row * columns + column]
        below = axes[(2 * row + 1) * columns + column]
        above.axhspan(-1, 1, color=style.GREY, alpha=0.15, lw=0, label="within the uncertainty")
        below.axhline(ONE_SIGMA, color=style.GREY, ls=":", label="68%")
        for lam, colour, dashes in zip(lambdas, (style.BLUE, style.RED), style.LINES, strict=False):
            rows = at_lambda(table[table["flavour"] == flavour], lam)
            _pull_and_coverage(above, below, rows, f"λ = {lam:g}", colour, dashes)
        above.set(title=f"{style.flavour(flavour)} at 1.65 GeV", ylim=(-reach, reach))
        below.set(xscale="log", xlim=(1e-5, 1), ylim=(-0.04, 1.04), xticks=[1e-4, 1e-2, 1])
        if column == 0:
            above.set_ylabel("(fit − truth)/σ")
            below.set_ylabel("coverage")
    for panel in axes[-columns:]:
        panel.set_xlabel("$x$")
    style.legend(figure)
    return Drawing(figure, table.drop(columns="parameter"))


def _pull_and_coverage(above: Axes, below: Axes, rows: pd.DataFrame, label: str, colour: str, dashes: str) -> None:
    """Draw the `rows` of the table `pulls` for one flavour at one λ."""
    judged = rows[["pull", "rms_pull", "coverage"]].where(rows["judged"])
    scatter = figure_pdfs.pull_scatter(judged)
    low = judged["pull"] - scatter
    high = judged["pull"] + scatter
    above.fill_between(rows["x"], low, high, facecolor="none", edgecolor=colour, lw=0.5)
    for panel, column in (above, "pull"), (below, "coverage"):
        panel.plot(rows["x"], rows[column], alpha=0.25, lw=1, color=colour, ls=dashes)
        panel.plot(rows["x"], judged[column], label=label, color=colour, ls=dashes)


def distances(card: Card, tables: Tables) -> Drawing:
    """The distances of the fits at up to two other λ from those at the largest, in both bases."""
    pdfs = style.within_x_range(tables["pdfs"])
    reference, *others = some_lambdas(pdfs, 3)
    table = figure_pdfs.distances(pdfs[pdfs["lambda"].isin(others)], at_lambda(pdfs, reference))
    evolution, _ = style.evolution_basis(pdfs)
    bases = {"evolution": evolution, "flavour": PARTONS[: len(evolution)]}
    figure, axes = style.panels(len(others) * len(bases), columns=2, height=3.0, sharey=True)
    for panel, (lam, basis) in zip(axes, itertools.product(others, bases), strict=True):
        for position, flavour in enumerate(bases[basis]):
            rows = at_lambda(table[table["flavour"] == flavour], lam)
            panel.plot(rows["x"], rows["distance"], label=style.flavour(flavour), **style.line_style(position))
        style.along_x(panel, f"λ = {lam:g} against {reference:g}, {basis} basis")
        panel.legend(ncols=4, loc="upper left", columnspacing=1)
    largest = table["distance"].max()
    axes[0].set_ylim(0, 1.3 * largest if largest else 1)
    style.label_rows(axes, 2, "distance, rms over fits")
    return Drawing(figure, table)


def samples(card: Card, tables: Tables) -> Drawing:
    """Some replicas of the first fit, with its mean and standard deviation, and the truth."""
    replicas = style.within_x_range(tables["samples"])
    table = at_lambda(_first_fit(tables), replicas["lambda"].iloc[0])
    table = table[table["flavour"].isin(SAMPLED_FLAVOURS)]
    figure, axes = style.panels(len(SAMPLED_FLAVOURS), columns=2, height=2.7)
    for panel, flavour in zip(axes, SAMPLED_FLAVOURS, strict=True):
        for _, replica in replicas[replicas["flavour"] == flavour].groupby("replica"):
            panel.plot(replica["x"], replica["value"], color=style.GREY, lw=0.4, alpha=0.5, label="replicas")
        rows = table[table["flavour"] == flavour]
        low = rows["mean"] - rows["std"]
        high = rows["mean"] + rows["std"]
        panel.fill_between(rows["x"], low, high, color=style.ORANGE, alpha=0.35, lw=0)
        panel.plot(rows["x"], rows["mean"], label="mean and standard deviation", color=style.ORANGE, ls="--")
        panel.plot(rows["x"], rows["truth"], label="truth", color=style.BLUE, ls="-")
        style.along_x(panel, f"$x${style.flavour(flavour)} at 1.65 GeV")
    style.legend(figure)
    by_replica = replicas.pivot(index=["flavour", "x"], columns="replica", values="value").add_prefix("replica_")
    return Drawing(figure, table.merge(by_replica.reset_index()))
