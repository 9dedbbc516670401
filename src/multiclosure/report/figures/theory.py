"""The figure of the theory covariance."""

import numpy as np

from multiclosure.card.card import Card
from multiclosure.report.choices import MAX_PANELS, Tables, distinct
from multiclosure.report.figures import style
from multiclosure.report.figures.style import Drawing


def theory_errors(card: Card, tables: Tables) -> Drawing:
    """For each dataset that has a theory covariance, its size and any actual theory error, in the data's errors."""
    table = tables["theory_errors"]
    names = distinct(table.loc[table["sigma"] > 0, "dataset"])[:MAX_PANELS]
    table = table[table["dataset"].isin(names)]
    table = table.assign(
        size=table["sigma"] / table["error"], actual=(table["truth"] - table["prediction"]) / table["error"]
    )
    figure, axes = style.panels(len(names), columns=4, height=2.0)
    for panel, name in zip(axes, names, strict=True):
        rows = table[table["dataset"] == name]
        edges = np.arange(len(rows) + 1) - 0.5
        size = rows["size"].to_numpy()
        panel.stairs(size, edges, baseline=-size, fill=True, color=style.SKY, alpha=0.6, label="theory uncertainty")
        if table["actual"].abs().max() > 0:
            panel.plot(rows["actual"].to_numpy(), ".", ms=2.5, color=style.RED, label="true value minus prediction")
        panel.axhline(0, color="black", lw=0.8)
        panel.use_sticky_edges = False
        panel.set(title=style.wrapped_label(name), xlabel="point")
    style.label_rows(axes, 4, "over the data's error")
    style.legend(figure)
    return Drawing(figure, table)
