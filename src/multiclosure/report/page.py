"""One self-contained page of HTML."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup, escape

from multiclosure.report import choices, summaries, typeset
from multiclosure.report.verdict import openings


def prior_words(card: choices.Card) -> str:
    prior = card["model"]["prior"]
    if not prior:
        return "a flat prior"
    if prior["file"]:
        return f"the Gaussian prior of {prior['file'].split('/')[-1]}"
    kernel = prior["kernel"].replace("_", "-")
    return (
        f"a Gaussian process for each flavour, with the {kernel} kernel of length {prior['length']:g}, "
        f"an amplitude of {prior['amplitude']:.0%}, and the sum rules"
    )


def render(
    card: choices.Card,
    tables: choices.Tables,
    shown: Mapping[str, typeset.Table],
    images: Mapping[str, bytes],
    provenance: Mapping[str, Any],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("multiclosure.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["subscripts"] = lambda text: Markup(typeset.SUBSCRIPT.sub(r"<sub>\1</sub>", str(escape(text))))
    environment.filters["label"] = choices.label
    environment.globals |= {
        "card": card,
        "card_text": json.dumps(card, indent=1, ensure_ascii=False),
        "label": choices.label,
        "with_error": typeset.with_error,
        "number": typeset.number,
        "interval": summaries.interval,
        "max_panels": choices.MAX_PANELS,
        "prior": prior_words(card),
        "shown": shown,
        "images": {name: base64.b64encode(image).decode() for name, image in images.items()},
        "provenance": provenance,
        "not_positive": len(tables["replicas"].query("status == 'ok' and best_epoch.isna() and stop_epoch.notna()")),
    }
    if card["truth"]["measured"]:
        return environment.get_template("diagnosis.html").render(
            ranked=tables["diagnosis"].to_dict("records"), unfitted=choices.named(card, "out")
        )
    return environment.get_template("closure.html").render(
        inconsistent=choices.named(card, "inconsistent"),
        openings=openings(card, tables) if "verdicts" in tables else [],
        correlation=tables["verdicts"]["replica_correlation"].max() if "verdicts" in tables else 0,
        blamed=sorted((row[:5] for row in shown.get("verdicts", typeset.Table([])).rows), key=lambda row: -int(row[4])),
        chi2=tables["universes"].query("group == 'in_sample'")["chi2"].mean(),
    )
