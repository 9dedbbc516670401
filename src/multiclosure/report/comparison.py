"""The summary and the figure of studies side by side. `estimators.comparison.compare` gives their numbers."""

from collections.abc import Mapping

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.estimators import figure_pdfs
from multiclosure.estimators.comparison import column_of, letter
from multiclosure.estimators.definitions import R_B_IF_EXACT, R_BV, RATIO, XI, Estimator
from multiclosure.report.choices import Tables, at_lambda, label
from multiclosure.report.figures import style
from multiclosure.report.figures.estimators import faithful_line
from multiclosure.report.figures.training import descent
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import Record

NOTE = """The ratio is of true errors to quoted ones, from R_b and its exact value R_b_faithful. 1 is best.
Errors are from resampling fits: the same ones in A and another study, where they have the same universes."""

DRAWN_ESTIMATORS = (RATIO, XI, R_BV)


def summary(table: pd.DataFrame, n_studies: int) -> Table:
    """The rows of a comparison `table` for all the data, and for the out-of-sample data."""
    later = range(1, n_studies)
    columns = {letter(position): letter(position).upper() for position in range(n_studies)}
    columns |= {column_of("difference", position): f"{letter(position).upper()} − A" for position in later}
    shown = Table(["Data", "λ", "Estimator", *columns.values(), "Paired"], text=(0, 2))
    for row in table[table["group"].isin(["total", "out_of_sample"])].to_dict("records"):
        values = [_cell(row, column) for column in columns]
        paired = ", ".join(
            {True: "yes", False: "no"}.get(row[column_of("paired", position)], "–") for position in later
        )
        shown.rows.append([label(row["group"]), number(row["lambda"], 3, "g"), row["estimator"], *values, paired])
    return shown


def _cell(row: Record, column: str) -> str:
    if row["estimator"] == R_B_IF_EXACT.name:  # it is not resampled, and so has no error
        return number(row[column], 3)
    digits = 4 if row["a"] < 0.1 else 3
    return with_error(row[column], row[f"{column}_error"], digits)


def render(table: pd.DataFrame, studies: Mapping[str, Tables]) -> dict[str, bytes]:
    """Draw the estimators against λ, and where all studies have them, the gluon's uncertainty and the training.

    Args:
        table: The comparison.
        studies: The tables of each study, by the name that each has in the legend.

    Returns:
        The content of the figure's files, by their suffix.
    """
    total = table[table["group"] == "total"].sort_values("lambda")
    # Each of these draws one study's curve from the table that it is listed under, and returns the rows that it drew.
    painters = {"pdfs": _gluon_uncertainty, "history": _training}
    shared_tables = [name for name in painters if all(name in tables for tables in studies.values())]
    drawn = [total]
    with mpl.rc_context(style.STYLE):
        figure, axes = style.panels(len(DRAWN_ESTIMATORS) + len(shared_tables), columns=3, height=3.0)
        estimator_panels = axes[: len(DRAWN_ESTIMATORS)]
        other_panels = axes[len(DRAWN_ESTIMATORS) :]
        for position, (study, tables) in enumerate(studies.items()):
            study_label = style.wrapped_label(study, 60)
            for panel, estimator in zip(estimator_panels, DRAWN_ESTIMATORS, strict=True):
                _against_lambda(panel, total, estimator, position, study_label)
            for panel, name in zip(other_panels, shared_tables, strict=True):
                numbers = painters[name](panel, at_lambda(tables[name], total["lambda"].max()), position, study_label)
                drawn.append(numbers.assign(study=letter(position), of=name))
        style.legend(figure)
    return style.Drawing(figure, pd.concat(drawn)).files()


def _against_lambda(panel: Axes, total: pd.DataFrame, estimator: Estimator, position: int, study_label: str) -> None:
    """Draw one estimator of all the data, for the study at this `position`."""
    side = letter(position)
    rows = total[total["estimator"] == estimator.name].dropna(subset=side)
    nudged = rows["lambda"] - 0.01 * position
    marker = style.marker(position)
    panel.errorbar(
        nudged, rows[side], rows[f"{side}_error"], marker=marker, label=study_label, **style.line_style(position)
    )
    faithful_line(panel, estimator, "exact")
    panel.set(xlabel="λ", ylabel=estimator.axis_label, xlim=(total["lambda"].max() + 0.1, total["lambda"].min() - 0.1))


def _gluon_uncertainty(panel: Axes, pdfs: pd.DataFrame, position: int, study_label: str) -> pd.DataFrame:
    rows = figure_pdfs.mean_uncertainty(style.within_x_range(pdfs[pdfs["flavour"] == "g"]))
    panel.plot(rows["x"], rows["std"], **style.line_style(position))
    panel.set(yscale="log", ylabel="uncertainty of $xg$ at 1.65 GeV")
    style.along_x(panel, "")
    return rows


def _training(panel: Axes, history: pd.DataFrame, position: int, study_label: str) -> pd.DataFrame:
    rows = history[history["level"] == history["level"].max()]
    descent(panel, rows, position, study_label)
    return rows
