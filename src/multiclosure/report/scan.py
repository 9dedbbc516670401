"""The report of a scan: faithfulness against precision. `estimators.scan.scan_table` gives its numbers."""

import base64

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes

from multiclosure.report.choices import label
from multiclosure.report.figures import style
from multiclosure.report.page import environment
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import FAILURES, WORDS, Record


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
    """A panel for each λ, with each setting's ratio against its uncertainty. Gives the files' content, by suffix."""
    positions = {study: position for position, study in enumerate(table["study"].unique())}
    with mpl.rc_context(style.STYLE):
        figure, axes = style.panels(table["lambda"].nunique(), columns=3, height=3.4)
        for panel, (lam, rows) in zip(axes, table.groupby("lambda", sort=False), strict=True):
            for row in rows.to_dict("records"):
                _draw_setting(panel, row, positions[row["study"]])
            panel.axhline(1, color=style.GREY, lw=0.8)
            panel.set(title=f"λ = {lam:g}", xlabel="uncertainty, over the first setting's")
        style.label_rows(axes, 3, "true error over uncertainty")
        style.legend(figure)
    return style.Drawing(figure, table).files()


def _draw_setting(panel: Axes, row: Record, position: int) -> None:
    colour = style.line_style(position)["color"]
    look = {"color": colour, "marker": style.marker(position), "ls": "none", "markersize": 8}
    panel.plot([], [], label=style.wrapped_label(row["setting"], 50), **look)
    fill = colour if row["faithful"] else "white"
    errors = {"xerr": row["uncertainty_error"], "yerr": row["ratio_error"]}
    panel.errorbar(row["uncertainty"], row["ratio"], markerfacecolor=fill, **errors, **look)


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
