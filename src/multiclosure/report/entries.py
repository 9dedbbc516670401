"""What the catalogue says of each figure, summary and section of the page."""

import pkgutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

from multiclosure.errors import StudyError, nearest

if TYPE_CHECKING:
    import pandas as pd

    from multiclosure.card.card import Card


@dataclass(frozen=True)
class Section:
    """A section of the page. `anchor` is its id in links, and `heading` is a template, as a caption is."""

    anchor: str
    heading: str


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A figure or a summary.

    Attributes:
        name: The stem of its files.
        function: What makes it from the card and the tables, as `module:function` within `multiclosure.report`.
        needs: The tables that it reads, and cannot do without.
        optional: The tables that it reads if the study has them.
        report_keys: The keys of the card's `report` that it reads.
        only_with: Tables that it does not read, but that mark the studies to which it applies. Only a study of PDFs has
            `pdfs`, for example, and only one with a trained model has `history`.
        condition: Anything further that must hold for the card.
        section: Where it is on the page.
        section_in_diagnosis: Where it is in a diagnosis of measured data, if that differs.
        title: Plain text, in which X_y has a subscript.
        caption: A Jinja template of HTML, which can use all that `page` gives to its templates.
        followed_by: A file in `templates/` with further text that comes after it.
    """

    kind: ClassVar[str]

    name: str
    function: str
    needs: tuple[str, ...]
    optional: tuple[str, ...] = ()
    report_keys: tuple[str, ...] = ()
    only_with: tuple[str, ...] = ()
    condition: Callable[[Card], bool] | None = None
    section: Section
    section_in_diagnosis: Section | None = None
    title: str
    caption: str
    followed_by: str | None = None

    def is_available(self, card: Card, table_names: Collection[str]) -> bool:
        """Whether a study with this card and these tables has it."""
        has_tables = set(table_names).issuperset(self.needs + self.only_with)
        return has_tables and (self.condition is None or self.condition(card))

    def section_for(self, card: Card) -> Section:
        """Where it is on the page of this card's study."""
        if card.truth.measured and self.section_in_diagnosis:
            return self.section_in_diagnosis
        return self.section

    def make(self, card: Card, tables: Mapping[str, pd.DataFrame]) -> Any:
        """Call its function with only the tables and the `report` keys that it declares.

        Asking for a table may compute it, and a figure is drawn again only if something that it declares has changed.
        """
        chosen = SimpleNamespace(**{key: getattr(card.report, key) for key in self.report_keys})
        card = card.model_copy(update={"report": chosen})
        table_names = set(tables)
        declared = {name: tables[name] for name in self.needs + self.optional if name in table_names}
        return pkgutil.resolve_name(f"multiclosure.report.{self.function}")(card, declared)


class Figure(Entry):
    """A figure, which comes as PNG and PDF, with its numbers as CSV."""

    kind = "figure"


class Summary(Entry):
    """A small table for people to read, which is on the page and comes as LaTeX."""

    kind = "summary"


def look_up[AnyEntry: Entry](
    name: str, entries: Mapping[str, AnyEntry], card: Card, table_names: Collection[str]
) -> AnyEntry:
    """The entry of this name among `entries`. If the study does not have it, the error says what it has."""
    kind = next(iter(entries.values())).kind
    if name not in entries:
        raise StudyError(f"There is no {kind} called '{name}'. {nearest(name, entries)}")
    if not entries[name].is_available(card, table_names):
        available = [other for other, entry in entries.items() if entry.is_available(card, table_names)]
        raise StudyError(f"The {kind} '{name}' does not apply to this study, which has: {', '.join(available)}.")
    return entries[name]
