"""Figures of what a study means at the LHC: luminosities, evolved PDFs, and the strong coupling."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.estimators import measurements
from multiclosure.estimators.quantiles import ONE_SIGMA
from multiclosure.report.choices import Tables, at_lambda, some_lambdas
from multiclosure.report.figures import style
from multiclosure.report.figures.residuals import FITS
from multiclosure.report.figures.style import Drawing

CHANNELS = {"gg": "$gg$", "qqbar": r"$q\bar q$", "qq": "$qq$"}
PARTONS = ["g", "u", "d", "s", "ubar", "dbar", "sbar", "c", "b"]


def _curves(card: Card, tables: Tables, name: str) -> dict[str, pd.DataFrame]:
    """By label, the rows of the plain fits at the largest and the smallest λ, and of repaired ones at the second."""
    lambdas = some_lambdas(tables[name], 2)
    found = {("plain fit" if card.truth.measured else f"λ = {lam:g}"): at_lambda(tables[name], lam) for lam in lambdas}
    if f"repaired_{name}" in tables:
        label = "repaired fit" if card.truth.measured else f"λ = {lambdas[-1]:g}, repaired"
        found[label] = at_lambda(tables[f"repaired_{name}"], lambdas[-1])
    return found


def _look(position: int) -> dict[str, Any]:
    return {"color": (style.BLUE, style.RED, style.GREEN)[position], "ls": style.LINES[position]}


def _band(panel: Axes, along: pd.Series, centre: pd.Series, width: pd.Series, label: str, position: int) -> None:
    """Only the first band is filled, so that no colours mix."""
    look = _look(position)
    panel.plot(along, centre, label=label, **look)
    if position == 0:
        panel.fill_between(along, centre - width, centre + width, color=look["color"], alpha=0.2, lw=0)
    else:
        panel.plot(along, np.transpose([centre - width, centre + width]), lw=0.5, **look)


def _along_mass(panel: Axes) -> None:
    panel.set(xscale="log", xlabel="mass in GeV")
    style.plain_ticks(panel.xaxis)


def luminosities(card: Card, tables: Tables) -> Drawing:
    """For each channel, the fits' mean ratio to the truth with their mean uncertainty, the pull, and the coverage."""
    figure, axes = style.panels(3 * len(CHANNELS), len(CHANNELS), height=1.9, sharex=True)
    pulls = _curves(card, tables, "luminosity_pulls")
    drawn = []
    for position, (label, rows) in enumerate(_curves(card, tables, "luminosities").items()):
        judged = pulls[label].query("judged").drop(columns="judged")
        table = measurements.of_luminosities(rows)[["channel", "mass", "mean", "error"]].merge(judged)
        drawn.append(table.assign(of=label))
        for column, channel in enumerate(CHANNELS):
            of_ratio, of_pull, of_coverage = axes[column :: len(CHANNELS)]
            curve = table[table["channel"] == channel]
            _band(of_ratio, curve["mass"], curve["mean"], curve["error"], label, position)
            of_pull.plot(curve["mass"], curve["rms_pull"], **_look(position))
            of_coverage.plot(curve["mass"], curve["coverage"], **_look(position))
    for column, title in enumerate(CHANNELS.values()):
        of_ratio, of_pull, of_coverage = axes[column :: len(CHANNELS)]
        for panel, faithful in (of_ratio, 1), (of_pull, 1), (of_coverage, ONE_SIGMA):
            panel.axhline(faithful, color="black", lw=0.8)
        of_ratio.set_title(f"{title} at {card.report.sqrt_s / 1000:g} TeV")
        of_pull.set_ylim(0, max(of_pull.get_ylim()[1], 2))
        of_coverage.set_ylim(-0.04, 1.04)
        _along_mass(of_coverage)
    for panel, label in zip(axes[:: len(CHANNELS)], ("ratio to the truth", "rms pull", "coverage"), strict=True):
        panel.set_ylabel(label)
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def fitted_luminosities(card: Card, tables: Tables) -> Drawing:
    """For measured data, each channel's band over the plain fit's mean."""
    figure, axes = style.panels(len(CHANNELS), len(CHANNELS), height=2.8)
    plain = tables["luminosities"].groupby(["channel", "mass"])["mean"].first()
    drawn = []
    for position, (label, rows) in enumerate(_curves(card, tables, "luminosities").items()):
        unit = rows.join(plain.rename("unit"), on=["channel", "mass"])["unit"]
        table = rows[["channel", "mass"]].assign(ratio=rows["mean"] / unit, error=rows["std"] / unit.abs(), of=label)
        drawn.append(table)
        for panel, channel in zip(axes, CHANNELS, strict=True):
            curve = table[table["channel"] == channel]
            _band(panel, curve["mass"], curve["ratio"], curve["error"], label, position)
    for panel, title in zip(axes, CHANNELS.values(), strict=True):
        panel.set_title(f"{title} at {card.report.sqrt_s / 1000:g} TeV")
        _near_one(panel)
        _along_mass(panel)
    axes[0].set_ylabel("ratio to the plain fit")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def _near_one(panel: Axes, reach: float = 0.25) -> None:
    """Bands flare where there are no data, so the axis stops this far from 1."""
    low, high = panel.get_ylim()
    panel.set_ylim(max(low, 1 - reach), min(high, 1 + reach))


def evolved_pdfs(card: Card, tables: Tables) -> Drawing:
    """One fit's partons at the scale `report.Q`, over the truth, or for measured data over their own mean."""
    figure, axes = style.panels(len(PARTONS), columns=3, height=2.2, sharex=True)
    drawn = []
    for position, (label, rows) in enumerate(_curves(card, tables, "evolved_pdfs").items()):
        rows = style.within_x_range(rows[(rows["fit"] == card.report.fit) & rows["flavour"].isin(PARTONS)])
        unit = rows["mean" if card.truth.measured else "truth"]
        unit = unit.where(unit > 2 * rows["std"])  # a ratio says nothing where the parton is compatible with zero
        table = rows[["lambda", "Q", "flavour", "x"]].assign(ratio=rows["mean"] / unit, error=rows["std"] / unit)
        drawn.append(table)
        for panel, parton in zip(axes, PARTONS, strict=True):
            curve = table[table["flavour"] == parton]
            _band(panel, curve["x"], curve["ratio"], curve["error"], label, position)
    for panel, parton in zip(axes, PARTONS, strict=True):
        panel.axhline(1, color="black", lw=0.8)
        _near_one(panel)
        style.along_x(panel, f"{style.flavour(parton)} at {card.report.Q:g} GeV")
    for panel in axes[:-3]:
        panel.set_xlabel("")
    style.label_rows(axes, 3, "ratio to the mean" if card.truth.measured else "ratio to the truth")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def coupling(card: Card, tables: Tables) -> Drawing:
    """At each λ: every universe's α_s with their mean and quoted error, the rms pull, and the coverage."""
    figure, (of_values, of_pulls, of_coverage) = style.panels(3, columns=3, height=3.0)
    lambdas = sorted(card.lambdas, reverse=True)
    fits = {
        words: (tables[name], colour)
        for prefix, (words, colour) in FITS.items()
        if (name := f"{prefix}measurements") in tables
    }
    drawn = []
    for position, (words, (rows, colour)) in enumerate(fits.items()):
        table = measurements.calibration(rows, ["lambda", "parameter"]).sort_values("lambda")
        drawn.append(table.assign(of=words))
        aside = 0.25 * (position - (len(fits) - 1) / 2)
        places = table["lambda"].map(lambdas.index) + aside
        look: dict[str, Any] = {"color": colour, "marker": style.marker(position), "ls": ""}
        of_values.plot(
            rows["lambda"].map(lambdas.index) + aside + 0.08, rows["value"], ".", ms=3, alpha=0.4, color=colour
        )
        of_values.errorbar(places, table["mean"], table["error"], capsize=3, label=f"{words} fits", **look)
        of_pulls.errorbar(places, table["rms_pull"], table["rms_pull"] / np.sqrt(2 * table["n_fits"]), **look)
        of_coverage.errorbar(places, table["coverage"], np.sqrt(ONE_SIGMA * (1 - ONE_SIGMA) / table["n_fits"]), **look)
    truth = drawn[0]["truth"].iloc[0]
    for panel, label, right in (
        (of_values, r"$\alpha_s(M_Z)$", truth),
        (of_pulls, "rms pull", 1),
        (of_coverage, "coverage", ONE_SIGMA),
    ):
        panel.axhline(right, color="black", lw=0.8)
        panel.set_xticks(range(len(lambdas)), [f"{lam:g}" for lam in lambdas])
        panel.set(xlabel="λ", ylabel=label, xlim=(-0.6, len(lambdas) - 0.4))
    of_pulls.set_ylim(bottom=0)
    of_coverage.set_ylim(-0.04, 1.04)
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))
