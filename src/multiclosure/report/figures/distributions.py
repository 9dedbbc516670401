"""Histograms over the fits of a closure test, each beside what it should be."""

from typing import Any

import numpy as np
import pandas as pd

from multiclosure.card.card import Card
from multiclosure.estimators import figure_histograms
from multiclosure.estimators.bias import r_b
from multiclosure.report.choices import MAX_PANELS, Tables, at_lambda, faulty, some_lambdas, with_role
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing

OF_ALL_COMPONENTS: dict[str, Any] = {
    "color": style.BLUE,
    "alpha": 0.6,
    "fill": True,
    "label": "all fits and components",
}
"""The look of a histogram with an entry for each fit and principal component."""


def deltas(card: Card, tables: Tables) -> Drawing:
    """The distances δ from the truth, beside the unit normal."""
    lambdas = some_lambdas(tables["deltas"], 6)
    edges = np.linspace(-6, 6, 37)
    figure, axes = style.panels(len(lambdas), columns=3, height=2.6, sharey=True)
    drawn = []
    for panel, lam in zip(axes, lambdas, strict=True):
        values = at_lambda(tables["deltas"], lam)["delta"]
        bins = style.histogram(panel, values, edges, **OF_ALL_COMPONENTS)
        drawn.append(bins.assign(**{"lambda": lam}))
        style.unit_normal(panel, edges[0], edges[-1])
        panel.set(title=f"λ = {lam:g}, rms {r_b(values**2):.2f}", xlabel="δ = (prediction − truth)/σ")
    style.label_rows(axes, 3, "probability density")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def bias_variance(card: Card, tables: Tables) -> Drawing:
    """The bias of each fit, beside the variance of each replica."""
    group = tables["variances"]["group"].iloc[0]
    universes = tables["universes"][tables["universes"]["group"] == group]
    lambdas = some_lambdas(tables["variances"], 3)
    figure, axes = style.panels(len(lambdas), columns=3, height=2.8)
    drawn = []
    for panel, lam in zip(axes, lambdas, strict=True):
        distances = {
            "bias of each fit": at_lambda(universes, lam)["bias"],
            "variance of each replica": at_lambda(tables["variances"], lam)["variance"],
        }
        reach = 1.1 * max(values.quantile(0.99) for values in distances.values())
        edges = np.linspace(0, reach, 26)
        for position, (label, values) in enumerate(distances.items()):
            colour = style.COLOURS[position]
            bins = style.histogram(panel, values, edges, color=colour, alpha=0.55, fill=True, label=label)
            drawn.append(bins.assign(**{"lambda": lam, "group": group, "of": label}))
            panel.axvline(values.mean(), **style.line_style(position))
        panel.set(
            title=f"{style.wrapped_label(group)}, λ = {lam:g}", xlabel="squared distance per point, in units of C"
        )
    style.label_rows(axes, 3, "probability density")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def spreads(card: Card, tables: Tables) -> Drawing:
    """Each fit's variance over the mean one, beside what fits with equal covariances would give."""
    places = tables["parameters" if "parameters" in tables else "pdfs"]
    degrees = figure_histograms.degrees_of_freedom(places["n_replicas"])
    expected_spread = figure_histograms.variance_ratio_spread(degrees)
    edges = np.linspace(max(1 - 6 * expected_spread, 0), 1 + 8 * expected_spread, 36)
    fine_ratios = np.linspace(edges[0], edges[-1], 200)[1:]  # the density can be infinite at zero
    expected_density = figure_histograms.variance_ratio_density(fine_ratios, degrees)

    lambdas = some_lambdas(tables["deltas"], 3)
    figure, axes = style.panels(len(lambdas), columns=3, height=2.6, sharey=True)
    drawn = []
    for panel, lam in zip(axes, lambdas, strict=True):
        ratios = at_lambda(tables["deltas"], lam)["variance_ratio"]
        bins = style.histogram(panel, ratios, edges, **OF_ALL_COMPONENTS)
        drawn.append(bins.assign(**{"lambda": lam}))
        panel.plot(fine_ratios, expected_density, color="black", lw=1, label="equal covariances")
        panel.set_title(f"λ = {lam:g}: spread {ratios.std():.2f}, expected {expected_spread:.2f}")
        panel.set_xlabel("a fit's variance over the mean one")
    style.label_rows(axes, 3, "probability density")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def n_sigma(card: Card, tables: Tables) -> Drawing:
    """The n_σ of each fitted dataset at the smallest λ, with the truly inconsistent datasets first."""
    lam = min(card.lambdas)
    universes = at_lambda(tables["universes"], lam)
    inconsistent = faulty(at_lambda(tables["faults"], lam))
    fitted = [*with_role(card, "inconsistent"), *with_role(card, "in")]
    names = sorted(fitted, key=lambda name: name not in inconsistent)[:MAX_PANELS]
    figure, axes = style.panels(len(names), columns=4, height=2.1)
    drawn = []
    for panel, name in zip(axes, names, strict=True):
        values = universes.loc[universes["group"] == name, "n_sigma"]
        low = min(values.min(), -3.5)
        high = max(float(values.quantile(0.95)), 4.5)
        colour = style.ORANGE if name in inconsistent else style.BLUE
        label = "made inconsistent" if name in inconsistent else "consistent"
        edges = np.linspace(low, high, 15)
        bins = style.histogram(panel, values, edges, color=colour, alpha=0.6, fill=True, label=label)
        drawn.append(bins.assign(dataset=name))
        style.unit_normal(panel, low, high)
        panel.axvline(figure_histograms.NORMAL_95_PERCENT, color=style.GREY, ls=":", label="its 95% quantile")
        panel.set(title=style.wrapped_label(name), xlabel=rf"$n_\sigma$ at λ = {lam:g}")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))
