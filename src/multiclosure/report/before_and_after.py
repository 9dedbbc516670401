"""The summary and the figure of studies of measured data. `flagging.diagnosis.compare` gives their numbers."""

from collections.abc import Mapping

import matplotlib as mpl
import numpy as np
import pandas as pd

from multiclosure.estimators.comparison import letter
from multiclosure.report.choices import Tables, label
from multiclosure.report.figures import style
from multiclosure.report.figures.likelihood import MAX_DATASETS, label_y_with_names, panels_with_names_along_y
from multiclosure.report.typeset import Table, number

NOTE = """A is before, and any other after. These are their plain fits, with whatever remedies their cards have.
p is corrected for all datasets and tests."""

COLOURS = (style.RED, style.BLUE, style.GREEN, style.PURPLE, style.ORANGE, style.SKY)


def summary(table: pd.DataFrame, n_studies: int) -> Table:
    """Each dataset's n_σ, p-value and flag, before and after."""
    sides = [letter(position) for position in range(n_studies)]
    headings = [f"{what}, {side.upper()}" for what in ("Points", "n_σ", "p", "Flagged") for side in sides]
    shown = Table(["Dataset", *headings])
    for row in table.to_dict("records"):
        cells = [number(row[f"n_points_{side}"], 0) for side in sides]
        cells += [number(row[f"n_sigma_{side}"], 1) for side in sides]
        cells += [number(row[f"p_global_{side}"], 2, "g") for side in sides]
        cells += [{True: "yes", False: "no"}.get(row[f"flagged_{side}"], "–") for side in sides]
        shown.rows.append([label(row["dataset"]), *cells])
    return shown


def render(table: pd.DataFrame, studies: Mapping[str, Tables]) -> dict[str, bytes]:
    """The content of the figure's files, by their suffix. `studies` has the names for the legend."""
    table = table.head(MAX_DATASETS)
    names = list(table["dataset"])
    sides = [letter(position) for position in range(len(studies))]
    quantities = {"n_sigma": r"$n_\sigma$"}
    if table[[f"p_global_{side}" for side in sides]].count().any():
        quantities["p_global"] = "corrected p-value"
    with mpl.rc_context(style.STYLE):
        figure, axes = panels_with_names_along_y(names, len(quantities))
        for panel, (column, axis_label) in zip(axes, quantities.items(), strict=True):
            values = table[[f"{column}_{side}" for side in sides]].to_numpy(float).T
            panel.hlines(
                np.arange(len(names)), np.fmin.reduce(values), np.fmax.reduce(values), color=style.GREY, lw=0.8
            )
            for position, study in enumerate(studies):
                colour = COLOURS[position % len(COLOURS)]
                study_label = style.wrapped_label(study, 60)
                panel.plot(values[position], range(len(names)), style.marker(position), color=colour, label=study_label)
            panel.set(xlabel=axis_label, xscale="log" if column == "p_global" else "linear")
        label_y_with_names(axes[0], names)
        style.legend(figure)
    return style.Drawing(figure, table).files()
