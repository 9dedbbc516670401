"""The report of a scan: faithfulness against precision. `estimators.scan.scan_table` gives its numbers."""

import base64
import math

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.report.choices import label
from multiclosure.report.figures import style
from multiclosure.report.page import environment
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import FAILURES, WORDS, Record

COLUMNS = 3
QUANTITIES = {"ratio": "true error over uncertainty", "true_error": "true error, over the first's"}
"""What the upper and the lower panel of a λ show."""


def conclusions(table: pd.DataFrame) -> list[str]:
    """For each λ, a few sentences that name the most precise setting that is faithful."""
    return [_conclusion(rows) for _, rows in table.groupby("lambda", sort=False)]


def _conclusion(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    opening = f"At λ = {first['lambda']:g},"
    if rows["best"].any():
        (best,) = rows[rows["best"]].to_dict("records")
        return f"{opening} the most precise setting that is faithful is {best['setting']}.{_gain(best, first)}"
    if rows["faithful"].any():
        return f"{opening} the settings have no parameter or PDF region in common, so they cannot be ranked."
    if (rows["verdict"] == "undecided").all():
        return f"{opening} there are too few fits to judge any setting."
    on_average = rows[(rows["ratio"] <= 1) & rows["verdict"].isin(FAILURES)].dropna(subset="uncertainty")
    if on_average.empty:
        return f"{opening} no setting is shown to be faithful."
    nearest = on_average.sort_values("uncertainty").to_dict("records")[0]
    return (
        f"{opening} no setting is shown to be faithful. The most precise one whose total ratio is at most 1 is "
        f"{nearest['setting']}, but its uncertainties are {nearest['verdict']} for {label(nearest['worst'])}."
        f"{_gain(nearest, first)}"
    )


def _gain(row: Record, first: pd.Series) -> str:
    if row["study"] == first["study"]:
        return ""
    uncertainty, true_error = (with_error(row[size], row[f"{size}_error"], 3) for size in ("uncertainty", "true_error"))
    return (
        f" Its uncertainties are {uncertainty} times those of {first['setting']}, "
        f"and its true errors {true_error} times."
    )


def summary(table: pd.DataFrame) -> Table:
    """Every setting at every λ. The most precise faithful one is bold."""
    shown = Table(["λ", "Setting", "Verdict", "Ratio", "Uncertainty", "True error", "Worst"], text=(1, 2, 6))
    for position, row in enumerate(table.to_dict("records")):
        numbers = [with_error(row[name], row[f"{name}_error"], 3) for name in ("ratio", "uncertainty", "true_error")]
        worst = f"{label(row['worst'])}: {number(row['worst_ratio'])}" if row["verdict"] in FAILURES else ""
        shown.rows.append([f"{row['lambda']:g}", row["setting"], WORDS[row["verdict"]], *numbers, worst])
        if row["best"]:
            shown.bold |= {(position, 1), (position, 4)}
    return shown


def render(table: pd.DataFrame) -> dict[str, bytes]:
    """A column for each λ: each setting's ratio above its true error, both against its uncertainty.

    Gives the files' content, by suffix.
    """
    positions = {study: position for position, study in enumerate(table["study"].unique())}
    by_lambda = list(table.groupby("lambda", sort=False))
    columns = min(len(by_lambda), COLUMNS)
    with mpl.rc_context(style.STYLE):
        figure, axes = style.panels(2 * columns * math.ceil(len(by_lambda) / columns), columns, height=2.8)
        unused = set(axes)
        for position, (lam, rows) in enumerate(by_lambda):
            row, column = divmod(position, columns)
            for below, (quantity, words) in enumerate(QUANTITIES.items()):
                panel = axes[(2 * row + below) * columns + column]
                unused.remove(panel)
                for record in rows.to_dict("records"):
                    _draw_setting(panel, record, quantity, positions[record["study"]])
                _logarithmic_if_wide(panel, rows["uncertainty"])
                panel.axhline(1, color=style.GREY, lw=0.8)
                panel.set_ylabel("" if column else words)
                panel.set_xlabel("uncertainty, over the first setting's" if below else "")
                panel.set_title("" if below else f"λ = {lam:g}")
        for panel in unused:
            panel.remove()
        style.legend(figure)
    return style.Drawing(figure, table).files()


def _draw_setting(panel: Axes, row: Record, quantity: str, position: int) -> None:
    colour = style.line_style(position)["color"]
    look = {"color": colour, "marker": style.marker(position), "ls": "none", "markersize": 8}
    panel.plot([], [], label=style.wrapped_label(row["setting"], 50), **look)
    fill = colour if row["faithful"] else "none"
    errors = {"xerr": row["uncertainty_error"], "yerr": row[f"{quantity}_error"]}
    panel.errorbar(row["uncertainty"], row[quantity], markerfacecolor=fill, **errors, **look)


def _logarithmic_if_wide(panel: Axes, uncertainties: pd.Series) -> None:
    """One very cautious setting would otherwise crowd the others into a corner."""
    if uncertainties.max() > 4 * uncertainties.min():
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}")


def page(name: str, table: pd.DataFrame, image: bytes) -> str:
    """The scan of the study of this `name`, as one page of HTML. `image` is the PNG of its figure."""
    return (
        environment()
        .get_template("scan.html")
        .render(
            name=name,
            conclusions=zip(conclusions(table), table.groupby("lambda", sort=False)["best"].any(), strict=True),
            table=summary(table),
            image=base64.b64encode(image).decode(),
            studies=table.drop_duplicates("study").to_dict("records"),
        )
    )
