"""One self-contained page of HTML."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import jinja2
import pandas as pd

from multiclosure.data.catalogue import label
from multiclosure.report.figures import MAX_PANELS, Tables
from multiclosure.report.verdict import verdicts

TOTALS = {"in_sample": "Total, in sample", "out_of_sample": "Total, out of sample", "total": "Total"}
ESTIMATORS = ("R_b", "R_b_faithful", "xi_1sigma", "xi_1sigma_faithful", "R_bv", "delta_chi2")


def render(card: Mapping[str, Any], tables: Tables, images: Mapping[str, bytes], provenance: Mapping[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("multiclosure.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    estimators = tables["estimators"]
    totals = estimators[estimators["group"] == "total"].sort_values("lambda", ascending=False)
    return environment.get_template("report.html").render(
        card=card,
        card_text=json.dumps(card, indent=1, ensure_ascii=False),
        label=label,
        inconsistent=[entry["dataset"] for entry in card["datasets"] if entry["role"] == "inconsistent"],
        verdicts=verdicts(estimators, "total"),
        bias_rows=_bias_rows(card, estimators),
        totals=[
            rows.set_index("estimator").loc[list(ESTIMATORS)].to_dict("records")
            for _, rows in totals.groupby("lambda", sort=False)
        ],
        rates=_rates(tables["flag_rates"], card["flagging"]["threshold"]) if "flag_rates" in tables else [],
        max_panels=MAX_PANELS,
        arms=_arms(tables["replicas"]),
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
        provenance=provenance,
    )


def _bias_rows(card: Mapping[str, Any], estimators: pd.DataFrame) -> list[dict[str, Any]]:
    """Table 1 of arXiv:2503.17447: consistent, inconsistent and out-of-sample datasets, with their totals."""

    def named(role: str) -> list[str]:
        return [entry["dataset"] for entry in card["datasets"] if entry["role"] == role]

    points = dict(zip(estimators["group"], estimators["n_points"], strict=True))
    split = ["in_sample", *named("out"), "out_of_sample"] if named("out") else []
    return [
        {
            "name": group,
            "label": TOTALS.get(group) or label(group),
            "is_total": group in TOTALS,
            "n_points": points[group],
            "verdicts": verdicts(estimators, group),
        }
        for group in [*named("in"), *named("inconsistent"), *split, "total"]
    ]


def _rates(rates: pd.DataFrame, threshold: float) -> list[dict[str, Any]]:
    """For each refit, the number of fits that each criterion flags at the card's threshold."""
    rows = []
    for _, case in rates[rates["threshold"] == threshold].groupby(["lambda", "dataset"], sort=False):
        first = case.iloc[0]
        flagged = case["rate"] if first["kind"] == "true_positive" else 1 - case["rate"]
        counts = dict(zip(case["criterion"], (flagged * case["n_fits"]).round().astype(int), strict=True))
        rows.append({key: first[key] for key in ("lambda", "dataset", "kind", "n_fits")} | counts)
    return rows


def _arms(replicas: pd.DataFrame) -> list[dict[str, Any]]:
    rows = []
    for _, arm in replicas.fillna({"weighted_dataset": ""}).groupby(["lambda", "weighted_dataset"], sort=False):
        good = arm["status"] == "ok"
        medians = arm.loc[good, ["best_epoch", "chi2_training", "chi2_validation", "chi2_level1"]].median()
        about = {key: arm[key].iloc[0] for key in ("lambda", "weighted_dataset")}
        vetoed = arm.loc[~good, "status"].value_counts().to_dict()
        rows.append(about | {"count": len(arm), "vetoed": vetoed, "medians": medians.to_dict()})
    return rows
