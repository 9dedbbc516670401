"""The verdict of each λ, in plain words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiclosure.report.choices import Card, Tables, label
from multiclosure.report.typeset import number, with_error

Row = dict[Any, Any]

WORDS = {
    "faithful": "faithful",
    "cautious": "faithful, on the cautious side",
    "too small": "too small",
    "too large": "too large",
    "undecided": "too few fits to judge",
}

MEASURES = {"R_b": "normalised bias", "R_bv": "bias-variance ratio"}

POOR_FIT = 3.0
"""A dataset is said to be fitted badly if its mean n_σ is above this."""

MAX_LISTED = 6


@dataclass(frozen=True)
class Opening:
    """What the top of the report says of one λ. `kind` is the table's `verdict`, and `details` are sentences."""

    lam: float
    kind: str
    situation: str
    words: str
    details: list[str]
    r_b: str
    r_b_faithful: str


def openings(card: Card, tables: Tables) -> list[Opening]:
    """One for each λ, from the largest down."""
    found = []
    for verdict in tables["verdicts"].sort_values("lambda", ascending=False).to_dict("records"):
        lam = verdict["lambda"]
        checks, universes, faults, estimators = (
            tables[name][tables[name]["lambda"] == lam] for name in ("checks", "universes", "faults", "estimators")
        )
        total = estimators[estimators["group"] == "total"].set_index("estimator")
        details = [*_worst(verdict, checks, card["fits"]), *_others(verdict, checks), *_poor_fit(universes)]
        r_b, r_b_faithful = (with_error(*total.loc[name][["value", "error"]]) for name in ("R_b", "R_b_faithful"))
        situation, words = _situation(card, lam, faults), _words(verdict, checks)
        found.append(Opening(lam, verdict["verdict"], situation, words, details, r_b, r_b_faithful))
    return found


def _situation(card: Card, lam: float, faults: pd.DataFrame) -> str:
    if lam == 1 or not (card["sets"] or (faults["role"] == "inconsistent").any()):
        words = "systematics as published"
    else:
        words = "systematics left out" if lam == 0 else f"systematics at {100 * lam:g}% of their size"
    shifted = list(map(label, faults.loc[faults["fault"].str.contains("theory error", na=False), "dataset"]))
    if shifted:
        words += f", and a theory error in {_listed(shifted)}"
    return f"λ = {lam:g}, {words}."


def _words(verdict: Row, checks: pd.DataFrame) -> str:
    kind, ratio = verdict["verdict"], verdict["ratio"]
    size = f"the true errors are {_ratio(verdict)} times as large."
    overall = checks[(checks["kind"] == "total") & (checks["name"] == "total") & (checks["estimator"] == "R_b")]
    if kind in ("too small", "too large") and not (overall["failure"] == kind).any():
        return f"The uncertainties are {kind} in places. The total normalised bias hides that: by it, {size}"
    factor = "that is too great to measure with so few replicas"
    if ratio > 2 * verdict["ratio_error"]:
        factor = f"of {with_error(1 / ratio, verdict['ratio_error'] / ratio**2, 0 if ratio < 0.2 else 1)}"
    return {
        "too small": f"The uncertainties are too small: {size}",
        "too large": f"The uncertainties are too large, by a factor {factor}: {size}",
        "cautious": f"The uncertainties are faithful, on the cautious side: {size}",
        "faithful": f"The uncertainties are faithful, within the precision of this study: {size}",
        "undecided": f"The study has too few fits and replicas to judge the uncertainties: {size}",
    }[kind]


def _worst(verdict: Row, checks: pd.DataFrame, fits: int) -> list[str]:
    sentences = []
    for kind in "dataset", "place":
        own = checks[(checks["kind"] == kind) & (checks["name"] == verdict[f"worst_{kind}"])]
        for check in own[own["ratio"] == verdict[f"worst_{kind}_ratio"]].to_dict("records")[:1]:
            noun = kind if kind == "dataset" else "region" if pd.isna(check["parameter"]) else "parameter"
            sentences.append(f"The worst {noun} is {name_of(check)}. {_size(check)} {_side(check, fits)}".strip())
    return sentences


def _size(check: Row) -> str:
    if np.isinf(check["ratio"]):
        return "The model gives it no uncertainty, and misses its true value."
    size = f"Its true errors are {_ratio(check)} times its uncertainty"
    if check["estimator"] != "pull":
        size += f", by its {MEASURES[check['estimator']]}"
    return f"{size}." if isinstance(check["failure"], str) else f"{size}, which the verdict allows."


def _side(check: Row, fits: int) -> str:
    """Where a region fails, on which side of the truth the fits lie."""
    if check["failure"] != "too small" or not np.isfinite(check["pull"]):
        return ""
    where = "The fits lie" if np.isnan(check["x"]) else f"At x = {check['x']:.2g} the fits lie"
    side = f"{number(abs(check['pull']), 1)} σ {'above' if check['pull'] > 0 else 'below'}"
    covered = round(check["coverage"] * fits)
    return f"{where} {side} the truth on average, and the 1σ band holds the truth in {covered} of {fits} universes."


def _others(verdict: Row, checks: pd.DataFrame) -> list[str]:
    """The other checks that fail, each named once, from the farthest off."""
    sentences = []
    for failure in "too small", "too large":
        failed = checks[checks["failure"] == failure].sort_values("ratio", ascending=failure == "too large")
        if (failed["kind"] != "total").any():  # the totals then add nothing
            failed = failed[failed["kind"] != "total"]
        named = [
            f"{name_of(check)} ({number(check['ratio'], _digits(check['ratio']))})"
            for check in failed.drop_duplicates(["kind", "name"]).to_dict("records")
            if check["name"] != verdict.get(f"worst_{check['kind']}")
        ]
        if named:
            sentences.append(
                f"Uncertainties are {'also ' * (failure == verdict['verdict'])}{failure} for {_listed(named)}."
            )
    return sentences


def _poor_fit(universes: pd.DataFrame) -> list[str]:
    fitted = universes[universes["role"].isin(["in", "inconsistent"])].groupby("group")[["chi2", "n_sigma"]].mean()
    name = str(fitted["n_sigma"].idxmax())
    chi2, n_sigma = fitted["chi2"][name], fitted["n_sigma"][name]
    if n_sigma <= POOR_FIT:
        return []
    return [f"The fits do not describe their data. They are furthest from {label(name)}, with χ²/N = {chi2:.3g}."]


def name_of(check: Row) -> str:
    if check["kind"] != "place":
        return label(check["name"])
    return check["name"].replace("g", "the gluon", 1) if check["flavour"] == "g" else check["name"]


def _digits(ratio: float) -> int:
    return 2 if ratio < 10 else 1 if ratio < 100 else 0


def _ratio(row: Row) -> str:
    return with_error(row["ratio"], row["ratio_error"], _digits(row["ratio"]))


def _listed(names: list[str]) -> str:
    more = f"; and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return "; ".join(names[:MAX_LISTED]) + more
