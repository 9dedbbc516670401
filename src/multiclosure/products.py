"""The tables and figures that a card gives. Standard library only."""

from collections.abc import Mapping
from typing import Any

TABLES = {
    "verdicts": "judged",
    "checks": "judged",
    "pulls": "judged",
    "faults": "closure",
    "estimators": "closure",
    "forecast": "forecast",
    "universes": "closure",
    "variances": "closure",
    "deltas": "closure",
    "conditioning": "closure",
    "points": "closure",
    "ellipses": "closure",
    "pdfs": "closure pdfs",
    "parameters": "closure tables",
    "samples": "closure pdfs",
    "correlations": "closure pdfs",
    "levels": "components",
    "replicas": "",
    "other_replicas": "others",
    "history": "trained",
    "refits": "flagging",
    "flags": "flagging",
    "nulls": "calibrated",
    "flag_rates": "closure flagging",
    "likelihood": "flagging",
    "expected": "flagging",
    "roc": "closure flagging",
    "power": "closure flagging",
    "sensitivity": "closure flagging",
    "abc": "abc",
    "removals": "measured",
    "diagnosis": "measured",
}
FIGURES = {
    "pulls": "judged pdfs",
    "estimators": "closure",
    "datasets": "closure",
    "deltas": "closure",
    "bias_variance": "closure",
    "spreads": "closure",
    "conditioning": "closure",
    "coverage": "closure pdfs",
    "points": "closure pdfs",
    "ellipses": "closure",
    "pdfs": "closure pdfs",
    "flavours": "closure pdfs",
    "distances": "closure pdfs scan",
    "samples": "closure pdfs",
    "correlations": "closure pdfs",
    "parameters": "closure tables",
    "levels": "components",
    "fits": "trained",
    "history": "trained",
    "n_sigma": "closure",
    "flag_rates": "closure flagging",
    "power": "closure flagging",
    "roc": "closure flagging",
    "limits": "flagging",
    "abc": "abc",
    "significance": "measured",
    "removals": "measured",
}
SUMMARIES = {
    "faithfulness": "judged",
    "setup": "closure",
    "bias": "closure",
    "quantiles": "closure",
    "totals": "closure",
    "verdicts": "closure calibrated",
    "criteria": "closure flagging",
    "detection": "closure flagging",
    "ranking": "measured",
    "sizes": "measured",
    "training": "",
}
"""The report's own tables, which also come as LaTeX. Each product has the traits that a card needs for it."""


def traits(card: Mapping[str, Any]) -> set[str]:
    flagging, model, tables = card["flagging"] or {}, card["model"], card["theory"] == "tables"
    closure = not card["truth"]["measured"]
    holds = {
        "closure": closure,
        "judged": closure and card["level"] == 2,
        "measured": not closure,
        "pdfs": not tables,
        "tables": tables,
        "scan": len(card["lambdas"]) > 1,
        "trained": model["kind"] != "linear" and not card["sets"],
        # Data need not determine every parameter that a custom model predicts, and a flat prior then has no answer.
        "forecast": closure and card["level"] == 2 and (model["kind"] == "linear" or model["prior"]),
        "components": card["components"],
        "flagging": flagging,
        "calibrated": flagging.get("null_fits"),
        "abc": flagging.get("abc"),
        "others": card["components"] or flagging.get("null_fits") or flagging.get("abc"),
    }
    return {name for name, value in holds.items() if value}


def chosen(products: Mapping[str, str], card: Mapping[str, Any] | None) -> list[str]:
    """Those of a card, or with none, all."""
    return [name for name, needs in products.items() if card is None or traits(card) >= set(needs.split())]


def files(card: Mapping[str, Any] | None) -> list[str]:
    """Their files and the report, relative to a view or to the study's folder."""
    tables = [f"tables/{name}.{suffix}" for name in chosen(TABLES, card) for suffix in ("parquet", "csv")]
    figures = [f"figures/{name}.{suffix}" for name in chosen(FIGURES, card) for suffix in ("png", "pdf", "csv")]
    return [*tables, *figures, *(f"latex/{name}.tex" for name in chosen(SUMMARIES, card)), "report.html"]
