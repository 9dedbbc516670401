"""Figures of the training."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.card.card import Card
from multiclosure.fit import vetoes
from multiclosure.report.choices import Tables, at_lambda, some_lambdas
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing


def stopping(card: Card, tables: Tables) -> Drawing:
    """Histograms of the best epoch and of the final χ²/N, over the surviving replicas of the plain fits."""
    replicas = tables["replicas"]
    replicas = replicas[replicas["weighted_dataset"].isna() & (replicas["status"] == vetoes.OK)]
    replicas = replicas.assign(best_epoch=replicas["best_epoch"].fillna(replicas["stop_epoch"]))
    labels = {"best_epoch": "best epoch", "chi2_level1": "χ²/N of a replica against its universe's data"}
    figure, axes = style.panels(2, columns=2, height=2.7)
    drawn = []
    for panel, (column, label) in zip(axes, labels.items(), strict=True):
        edges = np.histogram_bin_edges(replicas[column], 30)
        for position, lam in enumerate(some_lambdas(replicas, 3)):
            values = at_lambda(replicas, lam)[column]
            bins = style.histogram(panel, values, edges, lw=1.5, label=f"λ = {lam:g}", **style.line_style(position))
            drawn.append(bins.assign(**{"lambda": lam}, of=column))
        panel.set(xlabel=label, ylabel="probability density")
    style.legend(figure)
    return Drawing(figure, pd.concat(drawn))


def history(card: Card, tables: Tables) -> Drawing:
    """The training χ²/N against the epoch, at the largest and the smallest λ, and at any lower levels."""
    table = tables["history"]
    table = table[table["lambda"].isin(some_lambdas(table, 2)) | (table["level"] < card.level)]
    figure, (panel,) = style.panels(1, columns=1, height=3.2)
    for position, ((lam, level), rows) in enumerate(table.groupby(["lambda", "level"], sort=False)):
        descent(panel, rows, position, f"level {level}, λ = {lam:g}")
    style.legend(figure)
    return Drawing(figure, table)


def descent(panel: Axes, rows: pd.DataFrame, position: int, label: str) -> None:
    """Draw how the training χ²/N falls with the epoch, as the median over replicas within its 68% band.

    Args:
        panel: The panel to draw in.
        rows: The rows of the table `history` for one λ and level.
        position: The curve's number among those of the panel, which sets its style.
        label: Its label in the legend.
    """
    line = style.line_style(position)
    panel.fill_between(rows["epoch"], rows["low"], rows["high"], color=line["color"], alpha=0.2, lw=0)
    panel.plot(rows["epoch"], rows["median"], label=label, **line)
    panel.set(xscale="log", yscale="log", xlabel="epoch or generation", ylabel="training χ²/N")
    style.plain_ticks(panel.yaxis)
