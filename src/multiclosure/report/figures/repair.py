"""The figure of what the repair does to a closure test."""

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.estimators.tables.repairs import effects
from multiclosure.report.choices import Tables
from multiclosure.report.figures import style
from multiclosure.report.figures.residuals import FITS
from multiclosure.report.figures.style import Drawing

EFFECTS = {"uncertainty": ("uncertainty", style.GREEN, "^"), "true_error": ("true error", style.PURPLE, "v")}


def repair(card: Card, tables: Tables) -> Drawing:
    """Against λ: the ratios of the plain and the repaired fits, and the change of uncertainty and true error."""
    figure, (of_ratios, of_effects) = style.panels(2, columns=2, height=3.0)
    drawn = []
    for position, (prefix, (fit, colour)) in enumerate(FITS.items()):
        rows = tables[f"{prefix}verdicts"].sort_values("lambda")[["lambda", "ratio", "ratio_error"]]
        marker = style.marker(position)
        of_ratios.errorbar(
            rows["lambda"], rows["ratio"], rows["ratio_error"], color=colour, marker=marker, label=f"{fit} fits"
        )
        drawn.append(rows.assign(of=fit))
    changes = effects(tables).reset_index()
    for column, (label, colour, marker) in EFFECTS.items():
        of_effects.plot(changes["lambda"], changes[column], color=colour, marker=marker, label=label)
    for panel, label in (of_ratios, "true error over uncertainty"), (of_effects, "repaired over plain"):
        panel.axhline(1, color=style.GREY, lw=0.8)
        panel.set(xlabel="λ", ylabel=label, xlim=(max(card.lambdas) + 0.1, min(card.lambdas) - 0.1))
    style.legend(figure)
    return Drawing(figure, pd.concat([*drawn, changes.assign(of="repaired over plain")]))
