"""The one look of all figures, and the parts that several of them share."""

import io
import math
import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from multiclosure.arrays import FloatArray
from multiclosure.estimators import figure_histograms
from multiclosure.report import choices
from multiclosure.theory import bases

# These are Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
RED = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
COLOURS = [BLUE, ORANGE, RED, GREEN, PURPLE, SKY]
GREY = "#666666"

LINES = ["-", "--", "-.", ":"]
MARKERS = ["o", "s", "^", "v", "D", "P", "X"]

STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "image.cmap": "viridis",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}

WIDTH = 10.0
"""The width in inches of a figure with several columns of panels."""

CHARACTERS_PER_INCH = 13
CHARACTERS_PER_HANDLE = 8
"""The room that a legend's sample line and its padding take."""

SYMBOLS = {"Σ": r"$\Sigma$", "ubar": r"$\bar u$", "dbar": r"$\bar d$", "sbar": r"$\bar s$", "cbar": r"$\bar c$"}

LOWEST_X = 1e-4
HIGHEST_X = 0.8
"""PDFs are drawn between these values of x."""


class StyledFigure(Figure):
    """A figure that keeps the report's style whenever it is saved, and that a notebook can show without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        # Ticks, the resolution and the type of font are only settled when a figure is saved.
        with mpl.rc_context(STYLE):
            super().savefig(*args, **kwargs)

    def to_bytes(self, suffix: str, **options: Any) -> bytes:
        """The content of a file with this suffix. The `options` are those of `savefig`."""
        stream = io.BytesIO()
        self.savefig(stream, format=suffix, **options)
        return stream.getvalue()

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", dpi="figure")


@dataclass(frozen=True)
class Drawing:
    """A figure, and the numbers that it shows."""

    figure: StyledFigure
    numbers: pd.DataFrame

    def files(self) -> dict[str, bytes]:
        """The content of its files, by their suffix. They hold no date, so the same numbers give the same bytes."""
        png = self.figure.to_bytes("png")
        self.figure.set_layout_engine(None)  # the PDF keeps the layout that was just found
        pdf = self.figure.to_bytes("pdf", metadata={"CreationDate": None})
        return {"png": png, "pdf": pdf, "csv": self.numbers.to_csv(index=False).encode()}


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[StyledFigure, list[Axes]]:
    """A new figure and its panels, row by row.

    Args:
        count: The number of panels.
        columns: The most panels in a row.
        height: The height of a row, in inches.
        shared: `sharex` and `sharey`, as for `Figure.subplots`.
    """
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    width = WIDTH if columns > 1 else WIDTH / 1.6
    figure = StyledFigure(figsize=(width, height * rows + 0.5))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def label_rows(axes: list[Axes], columns: int, label: str) -> None:
    """Label the y axis of the first panel in each row of this many `columns`."""
    for panel in axes[::columns]:
        panel.set_ylabel(label)


def legend(figure: Figure) -> None:
    """Put one legend for all panels above them, with each label once, in as few rows as fit."""
    handles = {}
    for panel in figure.axes:
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True):
            handles[label] = handle
    if not handles:
        return
    widest = max(len(label) for label in handles) + CHARACTERS_PER_HANDLE
    most_in_a_row = max(int(figure.get_figwidth() * CHARACTERS_PER_INCH / widest), 1)
    rows = math.ceil(len(handles) / most_in_a_row)
    figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=math.ceil(len(handles) / rows))


def without_mathtext(words: str) -> str:
    """Escape a user's words, so that matplotlib never reads them as mathematics."""
    return words.replace("$", r"\$")


def wrapped_label(name: Hashable, width: int = 28) -> str:
    """The label of a dataset, a total or a parameter, in lines of at most `width` characters."""
    return without_mathtext("\n".join(textwrap.wrap(choices.label(name), width)))


def evolution_basis(table: pd.DataFrame) -> tuple[list[str], int]:
    """The eight or nine flavours of the fit that a table's rows come from, and how many of their panels fill a row."""
    has_v15 = "V15" in set(table["flavour"])
    return list(bases.chosen(charm_asymmetry=has_v15).flavours), 3 if has_v15 else 4


def flavour(name: str) -> str:
    """A flavour's symbol in mathtext.

    >>> flavour("T15")
    '$T_{15}$'
    """
    return SYMBOLS.get(name) or f"${name[0]}_{{{name[1:]}}}$"


def line_style(position: int) -> dict[str, Any]:
    """The keywords of `plot` for the colour and the dashes of a panel's curve number `position`, counted from 0."""
    return {"color": COLOURS[position % len(COLOURS)], "ls": LINES[position % len(LINES)]}


def marker(position: int) -> str:
    """The marker of a panel's curve number `position`, counted from 0."""
    return MARKERS[position % len(MARKERS)]


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, such as 0.2 in place of 2 × 10⁻¹.

    The ticks are evenly spaced on a short axis, at 1, 2 and 5 in each decade on a longer one, and at the powers of ten
    on a very long one.
    """
    low, high = sorted(axis.get_view_interval())
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(5))
    elif high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(LogLocator(subs=(1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def within_x_range(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a table whose `x` is in the range over which PDFs are drawn."""
    return table[table["x"].between(LOWEST_X, HIGHEST_X)]


def along_x(panel: Axes, title: str) -> None:
    """Give a panel its title, and the logarithmic x axis of a PDF."""
    panel.set(title=title, xscale="log", xlabel="$x$", xlim=(LOWEST_X, 1))


def histogram(panel: Axes, values: pd.Series, edges: FloatArray, **style: Any) -> pd.DataFrame:
    """Draw the density of `values` in bins with these `edges`, and return those bins. `style` is passed to `stairs`."""
    bins = figure_histograms.density(values, edges)
    panel.stairs(bins["density"].to_numpy(), edges, **style)
    return bins


def unit_normal(panel: Axes, low: float, high: float) -> None:
    """Draw the unit normal density from `low` to `high`."""
    values = np.linspace(low, high, 400)
    panel.plot(values, figure_histograms.unit_normal_density(values), color="black", lw=1, label="unit normal")
