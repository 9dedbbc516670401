"""Figures of the fitted PDFs, or of a table's parameters."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.report.choices import MAX_PANELS, Card, Tables, some_lambdas
from multiclosure.report.figures.style import (
    COLOURS,
    GREY,
    LINES,
    MARKERS,
    Drawer,
    Drawing,
    flavour,
    legend,
    panels,
    styled,
    text,
)
from multiclosure.theory import grid

EVOLUTION = list(grid.FLAVOURS)
FLAVOURS = ["g", "u", "ubar", "d", "dbar", "s", "sbar", "c"]
LOW, HIGH = 1e-4, 0.8
MAX_PARAMETERS = 30


def shown(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["x"].between(LOW, HIGH)]


def along_x(axes: Axes, title: str) -> None:
    axes.set(title=title, xscale="log", xlabel="$x$", xlim=(LOW, 1))


def _ratios(tables: Tables, names: list[str]) -> Drawing:
    table, drawn = shown(tables["pdfs"].query("fit == 0")), []
    figure, axes = panels(len(names), 4, 2.5)
    for each, name in zip(axes, names, strict=True):
        reach = []
        for k, lam in enumerate(some_lambdas(table, 3)):
            rows = table[(table["lambda"] == lam) & (table["flavour"] == name)]
            size = rows["truth"].abs()
            truth = rows["truth"].where(size > 0.05 * size.max())  # no ratio to nearly nothing
            ratio, error = rows["mean"] / truth, rows["std"] / truth.abs()
            each.fill_between(rows["x"], ratio - error, ratio + error, color=COLOURS[k], alpha=0.22, lw=0)
            each.plot(rows["x"], ratio, label=f"λ = {lam:g}", **styled(k))
            reach += list(((ratio - 1).abs() + error).dropna())
            drawn.append(rows[["lambda", "flavour", "x"]].assign(ratio=ratio, error=error))
        span = min(1.4 * float(np.percentile(reach or [1], 85)), 1)
        each.axhline(1, color="black", lw=0.8)
        each.set_ylim(1 - span, 1 + span)
        along_x(each, f"{flavour(name)} at 1.65 GeV")
    for each in axes[::4]:
        each.set_ylabel("ratio to the truth")
    legend(figure)
    return figure, pd.concat(drawn)


def pdfs(card: Card, tables: Tables) -> Drawing:
    return _ratios(tables, EVOLUTION)


def flavours(card: Card, tables: Tables) -> Drawing:
    return _ratios(tables, FLAVOURS)


def pulls(card: Card, tables: Tables) -> Drawing:
    """Two rows of flavours, each with the pulls above the coverage. Lines are faint where nothing is judged."""
    table = tables["pulls"][tables["pulls"]["x"].between(1e-5, 0.9) & tables["pulls"]["flavour"].isin(EVOLUTION)]
    lambdas, columns = some_lambdas(table, 2), 4
    table = table[table["lambda"].isin(lambdas)]
    figure, axes = panels(2 * len(EVOLUTION), columns, 1.75, sharex=True, sharey="row")
    sizes = table.loc[table["judged"], "rms_pull"].to_numpy()
    reach = 1.4 * sizes[np.isfinite(sizes)].max(initial=1.5)
    for position, name in enumerate(EVOLUTION):
        first = position + position // columns * columns
        above, below = axes[first], axes[first + columns]
        above.axhspan(-1, 1, color=GREY, alpha=0.15, lw=0, label="within the uncertainty")
        below.axhline(ONE_SIGMA, color=GREY, ls=":", label="68%")
        for k, lam in enumerate(lambdas):
            rows = table[(table["lambda"] == lam) & (table["flavour"] == name)]
            judged = rows[["pull", "rms_pull", "coverage"]].where(rows["judged"])
            scatter = np.sqrt((judged["rms_pull"] ** 2 - judged["pull"] ** 2).clip(lower=0))
            style: dict[str, Any] = styled(2 * k) | {"ls": LINES[k]}
            low, high = judged["pull"] - scatter, judged["pull"] + scatter
            above.fill_between(rows["x"], low, high, facecolor="none", edgecolor=style["color"], lw=0.5)
            for each, column in (above, "pull"), (below, "coverage"):
                each.plot(rows["x"], rows[column], alpha=0.25, lw=1, **style)
                each.plot(rows["x"], judged[column], label=f"λ = {lam:g}", **style)
        above.set(title=f"{flavour(name)} at 1.65 GeV", ylim=(-reach, reach))
        below.set(xscale="log", xlim=(1e-5, 1), ylim=(-0.04, 1.04), xticks=[1e-4, 1e-2, 1])
        if position % columns == 0:
            above.set_ylabel("(fit − truth)/σ")
            below.set_ylabel("coverage")
    for each in axes[-columns:]:
        each.set_xlabel("$x$")
    legend(figure)
    return figure, table.drop(columns="parameter")


def distances(card: Card, tables: Tables) -> Drawing:
    table = shown(tables["pdfs"])
    reference, *others = some_lambdas(table, 3)
    both = table[table["lambda"].isin(others)].merge(
        table[table["lambda"] == reference], on=["fit", "flavour", "x"], suffixes=("", "_0")
    )
    both["square"] = (both["mean"] - both["mean_0"]) ** 2 / (
        both["std"] ** 2 / both["n_replicas"] + both["std_0"] ** 2 / both["n_replicas_0"]
    )
    drawn = (
        both.groupby(["lambda", "flavour", "x"])["square"]
        .agg(distance="mean", distance_fit_0="first")
        .pow(0.5)
        .reset_index()
    )
    figure, axes = panels(2 * len(others), 2, 3.0, sharey=True)
    for each, (lam, names) in zip(
        axes, ((lam, names) for lam in others for names in (EVOLUTION, FLAVOURS)), strict=True
    ):
        for k, name in enumerate(names):
            rows = drawn[(drawn["lambda"] == lam) & (drawn["flavour"] == name)]
            each.plot(rows["x"], rows["distance"], label=flavour(name), **styled(k))
        along_x(each, f"λ = {lam:g} against {reference:g}, {'evolution' if names is EVOLUTION else 'flavour'} basis")
        each.legend(ncols=4, loc="upper left", columnspacing=1)
    axes[0].set_ylim(0, 1.3 * drawn["distance"].max() or 1)
    for each in axes[::2]:
        each.set_ylabel("distance, rms over fits")
    return figure, drawn


def samples(card: Card, tables: Tables) -> Drawing:
    names, replicas = ["g", "Σ", "V", "T3"], shown(tables["samples"])
    table = shown(tables["pdfs"].query("fit == 0"))
    table = table[(table["lambda"] == replicas["lambda"].iloc[0]) & table["flavour"].isin(names)]
    figure, axes = panels(len(names), 2, 2.7)
    for each, name in zip(axes, names, strict=True):
        rows, own = table[table["flavour"] == name], replicas[replicas["flavour"] == name]
        for _, replica in own.groupby("replica"):
            each.plot(replica["x"], replica["value"], color=GREY, lw=0.4, alpha=0.5, label="replicas")
        each.fill_between(
            rows["x"], rows["mean"] - rows["std"], rows["mean"] + rows["std"], color=COLOURS[1], alpha=0.35, lw=0
        )
        each.plot(rows["x"], rows["mean"], label="mean and standard deviation", **styled(1))
        each.plot(rows["x"], rows["truth"], label="truth", **styled(0))
        along_x(each, f"$x${flavour(name)} at 1.65 GeV")
    legend(figure)
    return figure, table.merge(
        replicas.pivot(index=["flavour", "x"], columns="replica", values="value").add_prefix("replica_").reset_index()
    )


def parameters(card: Card, tables: Tables) -> Drawing:
    table = tables["parameters"].query("std > 0")
    names = list(dict.fromkeys(table["parameter"]))[:MAX_PARAMETERS]
    figure, (axes,) = panels(1, 1, 1.2 + 0.35 * len(names))
    pulls = table.assign(pull=(table["mean"] - table["truth"]) / table["std"])
    drawn = pulls.groupby(["lambda", "parameter"])["pull"].agg(["mean", "std"])
    for k, lam in enumerate(some_lambdas(table, 3)):
        rows = drawn.xs(lam).reindex(names)
        axes.errorbar(
            rows["mean"],
            np.arange(len(names)) + 0.2 * (k - 1),
            xerr=rows["std"],
            color=COLOURS[k],
            marker=MARKERS[k],
            ls="none",
            label=f"λ = {lam:g}",
        )
    axes.axvspan(-1, 1, color=GREY, alpha=0.15, lw=0)
    axes.set_yticks(range(len(names)), list(map(text, names)))
    axes.set(xlabel="(fit − truth)/uncertainty: mean and spread over fits", ylim=(len(names) - 0.5, -0.5))
    legend(figure)
    return figure, drawn.reset_index()


def by_place(axes: Axes, rows: pd.DataFrame, column: str, k: int, label: str) -> None:
    """Along x, or for a table along its parameters."""
    if rows["x"].notna().any():
        axes.plot(rows["x"], rows[column], label=label, **styled(k))
    else:
        rows = rows[:MAX_PARAMETERS]
        axes.plot(range(len(rows)), rows[column], color=COLOURS[k], marker=MARKERS[k], ls="none", label=label)
        axes.set_xticks(range(len(rows)), list(map(text, rows["parameter"])), rotation=90)


def levels(card: Card, tables: Tables) -> Drawing:
    table = tables["levels"].assign(relative=tables["levels"]["std"] / tables["levels"]["mean"].abs())
    cases = (
        [(name, scale) for name in ("g", "Σ") for scale in ("log", "linear")]
        if card["theory"] != "tables"
        else [("", "")]
    )
    table = shown(table[table["flavour"].isin(["g", "Σ"])]) if card["theory"] != "tables" else table
    figure, axes = panels(len(cases), 2, 2.8)
    for each, (name, scale) in zip(axes, cases, strict=True):
        for level, words in enumerate(["interpolation", "and the choice among fits", "and the data's noise"]):
            rows = table[(table["level"] == level) & (table["flavour"].fillna("") == name)]
            by_place(each, rows, "relative", level, f"level {level}: {words}")
        each.set(yscale="log", ylabel="relative uncertainty")
        if name:
            each.set(title=f"{flavour(name)} at 1.65 GeV", xlabel="$x$", xscale=scale)
    legend(figure)
    return figure, table


def removals(card: Card, tables: Tables) -> Drawing:
    table = tables["removals"]
    names = [name for name in tables["diagnosis"]["dataset"] if name in set(table["dataset"])][:MAX_PANELS]
    table = table[table["dataset"].isin(names) & table["judged"]]
    figure, axes = panels(len(names), 4, 2.5, sharey=True)
    for each, name in zip(axes, names, strict=True):
        own = table[table["dataset"] == name]
        each.axhspan(-1, 1, color=GREY, alpha=0.15, lw=0)
        if card["theory"] == "tables":
            by_place(each, own, "shift", 0, "_")
        else:
            for k, one in enumerate(EVOLUTION):
                by_place(each, own[own["flavour"] == one], "shift", k, flavour(one))
            along_x(each, "")
        each.set_title(f"without\n{text(name)}")
    for each in axes[::4]:
        each.set_ylabel("shift, in σ of the fit without it")
    legend(figure)
    return figure, table


FIGURES: dict[str, Drawer] = {
    each.__name__: each for each in (pulls, pdfs, flavours, distances, samples, parameters, levels, removals)
}
