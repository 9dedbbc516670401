"""Figures of the training."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.fit import vetoes
from multiclosure.report.choices import Card, Tables, some_lambdas
from multiclosure.report.figures.style import Drawer, Drawing, histogram, legend, panels, plain_ticks, styled


def fits(card: Card, tables: Tables) -> Drawing:
    table, drawn = tables["replicas"], []
    table = table[table["weighted_dataset"].isna() & (table["status"] == vetoes.OK)]
    table = table.assign(best_epoch=table["best_epoch"].fillna(table["stop_epoch"]))
    figure, axes = panels(2, 2, 2.7)
    columns = {"best_epoch": "best epoch", "chi2_level1": "χ²/N of a replica against its universe's data"}
    for each, (column, label) in zip(axes, columns.items(), strict=True):
        edges = np.histogram_bin_edges(table[column], 30)
        for k, lam in enumerate(some_lambdas(table, 3)):
            found = histogram(
                each, table.loc[table["lambda"] == lam, column], edges, lw=1.5, label=f"λ = {lam:g}", **styled(k)
            )
            drawn.append(found.assign(**{"lambda": lam}, of=column))
        each.set(xlabel=label, ylabel="probability density")
    legend(figure)
    return figure, pd.concat(drawn)


def descent(axes: Axes, rows: pd.DataFrame, k: int, label: str) -> None:
    axes.fill_between(rows["epoch"], rows["low"], rows["high"], color=styled(k)["color"], alpha=0.2, lw=0)
    axes.plot(rows["epoch"], rows["median"], label=label, **styled(k))
    axes.set(xscale="log", yscale="log", xlabel="epoch or generation", ylabel="training χ²/N")
    plain_ticks(axes.yaxis)


def history(card: Card, tables: Tables) -> Drawing:
    table, (figure, (axes,)) = tables["history"], panels(1, 1, 3.2)
    table = table[table["lambda"].isin(some_lambdas(table, 2)) | (table["level"] < card["level"])]
    for k, ((lam, level), rows) in enumerate(table.groupby(["lambda", "level"], sort=False)):
        descent(axes, rows, k, f"level {level}, λ = {lam:g}")
    legend(figure)
    return figure, table


FIGURES: dict[str, Drawer] = {each.__name__: each for each in (fits, history)}
