"""The summaries: small tables for people to read. Each is a function of the card and the study's tables."""

from multiclosure.card.card import Card
from multiclosure.report import catalogue
from multiclosure.report.choices import Tables
from multiclosure.report.entries import look_up
from multiclosure.report.typeset import Table


def make(name: str, card: Card, tables: Tables) -> Table:
    """Make one summary.

    Args:
        name: Its name in `catalogue.SUMMARIES`.
        card: The study's card.
        tables: The study's tables. Only those that the summary declares are read.
    """
    return look_up(name, catalogue.SUMMARIES, card, tables).make(card, tables)
