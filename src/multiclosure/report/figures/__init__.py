"""The figures. Each is a function of the card and the study's tables, and gives the numbers that it draws as well."""

import matplotlib as mpl
from matplotlib.figure import Figure

from multiclosure.card.card import Card
from multiclosure.report import catalogue
from multiclosure.report.choices import Tables
from multiclosure.report.entries import look_up
from multiclosure.report.figures.style import STYLE, Drawing


def draw(name: str, card: Card, tables: Tables) -> Figure:
    """Draw one figure. It shows itself in a notebook, and pyplot knows nothing of it.

    Args:
        name: Its name in `catalogue.FIGURES`.
        card: The study's card.
        tables: The study's tables. Only those that the figure declares are read.
    """
    return _drawing(name, card, tables).figure


def render(name: str, card: Card, tables: Tables) -> dict[str, bytes]:
    """The content of one figure's files, by their suffix: `png`, `pdf` and `csv`. The arguments are those of `draw`."""
    return _drawing(name, card, tables).files()


def _drawing(name: str, card: Card, tables: Tables) -> Drawing:
    entry = look_up(name, catalogue.FIGURES, card, tables)
    with mpl.rc_context(STYLE):
        return entry.make(card, tables)
