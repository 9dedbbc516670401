"""The report as one self-contained page of HTML."""

import base64
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jinja2
from markupsafe import Markup, escape

from multiclosure.card.card import Card
from multiclosure.estimators import figure_fits, figure_pdfs
from multiclosure.report import catalogue, choices, repair, summaries, typeset, verdict
from multiclosure.report.choices import Tables
from multiclosure.report.entries import Entry, Section
from multiclosure.report.summaries.flagging import Suspect, suspects


@dataclass(frozen=True)
class Descriptions:
    """What the parts of a study say of themselves. All is plain text, which the page escapes.

    Attributes:
        model: Sentences on the model, or "" if there is nothing to say.
        theory: Sentences on the theory.
        truth: Sentences on the truth, or "" for measured data.
        prior: The words that complete "a linear fit of all points, with …", such as "a flat prior".
        epochs: The length of the longest training, or None if the model is not trained.
        card_text: The resolved card, as JSON.
    """

    model: str
    theory: str
    truth: str
    prior: str
    epochs: int | None
    card_text: str


def render(
    card: Card, tables: Tables, images: Mapping[str, bytes], provenance: Mapping[str, Any], descriptions: Descriptions
) -> str:
    """The page of a closure test, or of a fit or a diagnosis of measured data.

    Args:
        card: The study's card.
        tables: The study's tables.
        images: The PNG of each figure, by name. A figure that is not among them is left out.
        provenance: The `key` of the fits, the machines that made the `fits`, and the one that made the `analysis`. A
            machine is a mapping from the name of each of its properties to the value.
        descriptions: What the model, the theory and the truth say of themselves.
    """
    table_names = set(tables)
    made_summaries = {name: summaries.make(name, card, tables) for name in catalogue.summaries(card, table_names)}
    templates = environment()
    templates.globals |= {
        "card": card,
        "descriptions": descriptions,
        "provenance": provenance,
        "table_names": table_names,
        "has_pdfs": "pdfs" in table_names,
        "sections": _sections(card, images, made_summaries),
        "summaries": made_summaries,
        "images": {name: base64.b64encode(image).decode() for name, image in images.items()},
        "never_positive": figure_fits.count_never_positive(tables["replicas"]),
    }
    if card.truth.measured:
        return templates.get_template("measured.html").render(
            ranked=tables["diagnosis"].to_dict("records") if card.is_diagnosis else [],
            chi2=tables["chi2"].to_dict("records"),
            worst_bins=repair.worst_bins(tables["bins"]),
            explanations=repair.explanations(tables) if card.repair else [],
            outcome=repair.outcome(tables) if card.repair else "",
            is_cured=card.repair and repair.is_cured(tables),
            unfitted=choices.with_role(card, "out"),
        )
    is_judged = "verdicts" in table_names
    return templates.get_template("closure.html").render(
        inconsistent=choices.with_role(card, "inconsistent"),
        openings=verdict.openings(card, tables) if is_judged else [],
        replica_correlation=tables["verdicts"]["replica_correlation"].max() if is_judged else 0,
        most_flagged=_most_flagged(tables) if "flags" in table_names else [],
        fitted_chi2=figure_fits.mean_fitted_chi2(tables["universes"]),
    )


def environment() -> jinja2.Environment:
    """The templates, with the filters and functions that they and the captions may use."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("multiclosure.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )

    def filled_in(template: str) -> Markup:
        """Only for the catalogue's own headings and captions: a user's text must never be run as a template."""
        html = templates.from_string(template).render()
        return Markup(" ".join(html.split()))

    templates.filters |= {
        "filled_in": filled_in,
        "label": choices.label,
        "subscripts": _with_subscripts,
        "alpha_s": _with_alpha_s,
    }
    templates.globals |= {
        "number": typeset.number,
        "distance_of_one_sigma": figure_pdfs.distance_of_one_sigma,
        "max_panels": choices.MAX_PANELS,
        "max_parameters": choices.MAX_PARAMETERS,
    }
    return templates


def _with_subscripts(text: str) -> Markup:
    """Plain text as HTML, in which every X_y has a subscript."""
    return Markup(typeset.SUBSCRIPT.sub(r"<sub>\1</sub>", str(escape(text))))


def _with_alpha_s(text: str) -> Markup:
    """Plain text as HTML, in which only α_s has a subscript. Other underscores may be in the names of users' files."""
    return escape(text).replace("α_s", _with_subscripts("α_s"))


def _sections(card: Card, figure_names: Collection[str], summary_names: Collection[str]) -> dict[Section, list[Entry]]:
    """The sections that have something to show, each with its figures and summaries, in the order of the page."""
    names_by_kind = {"figure": figure_names, "summary": summary_names}
    sections: dict[Section, list[Entry]] = {section: [] for section in catalogue.SECTIONS}
    for entry in catalogue.CONTENTS:
        if entry.name in names_by_kind[entry.kind]:
            sections[entry.section_for(card)].append(entry)
    return {section: entries for section, entries in sections.items() if entries}


def _most_flagged(tables: Tables) -> list[Suspect]:
    """Each tested dataset at each λ, from the one that most universes flag."""
    return sorted(suspects(tables), key=lambda suspect: suspect.n_flagged, reverse=True)
