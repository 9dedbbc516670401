"""The verdict of each λ, in plain words."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from multiclosure.card.card import Card
from multiclosure.closure.faults import THEORY_ERROR
from multiclosure.errors import StudyError
from multiclosure.estimators.checks import inverse_ratio
from multiclosure.estimators.definitions import ESTIMATORS, R_B, R_B_IF_EXACT
from multiclosure.estimators.figure_fits import worst_fitted
from multiclosure.report.choices import Tables, at_lambda, label, of_repaired_fits
from multiclosure.report.typeset import number, with_error

Record = Mapping[Hashable, Any]
"""One row of a table, by column."""

WORDS = {
    "faithful": "faithful",
    "cautious": "faithful, on the cautious side",
    "too small": "too small",
    "too large": "too large",
    "undecided": "too few fits to judge",
}
"""Each verdict in a few words."""

FAILURES = ("too small", "too large")

POOR_FIT = 3.0
"""A dataset is said to be fitted badly if its mean n_σ is above this."""

MAX_LISTED = 6
"""A sentence lists at most this many names, and counts the rest."""


@dataclass(frozen=True)
class Opening:
    """What the top of the report says of one λ.

    Attributes:
        lam: The λ.
        kind: The `verdict` in the table `verdicts`.
        situation: A sentence on what this λ does to the data.
        words: The verdict itself.
        details: Sentences on the worst dataset and place, and on whatever else fails.
        r_b: The total R_b with its error.
        r_b_faithful: The same for exact uncertainties.
        repaired: The verdict on the repaired fits, if there are any.
    """

    lam: float
    kind: str
    situation: str
    words: str
    details: list[str]
    r_b: str
    r_b_faithful: str
    repaired: str | None


def sentence(lam: float, tables: Tables) -> str:
    """The verdict at `lam` in one plain sentence, from the tables `verdicts` and `checks`."""
    verdicts = at_lambda(tables["verdicts"], lam).to_dict("records")
    if not verdicts:
        judged = ", ".join(f"{other:g}" for other in tables["verdicts"]["lambda"])
        raise StudyError(f"There is no verdict at λ = {lam:g}. The study has one at λ = {judged}.")
    verdict = verdicts[0]
    if _fails_only_in_places(verdict, at_lambda(tables["checks"], lam)):
        return (
            f"The uncertainties are {verdict['verdict']} in places, although in total {_total_ratio_clause(verdict)}."
        )
    return _overall_verdict(verdict)


def openings(card: Card, tables: Tables) -> list[Opening]:
    """The opening of each λ that has a verdict, from the largest λ down."""
    verdicts = tables["verdicts"].sort_values("lambda", ascending=False)
    return [_opening(card, tables, verdict) for verdict in verdicts.to_dict("records")]


def name_of(check: Record) -> str:
    """What people call the dataset, total or place that a row of the table `checks` is about."""
    if check["kind"] == "luminosity":
        return (
            check["name"]
            .replace("qqbar", "quark-antiquark")
            .replace("qq ", "quark-quark ")
            .replace("gg ", "gluon-gluon ")
        )
    if check["kind"] != "place":
        return label(check["name"])
    if check["flavour"] == "g":
        return check["name"].replace("g", "the gluon", 1)
    return check["name"]


def _opening(card: Card, tables: Tables, verdict: Record) -> Opening:
    lam = verdict["lambda"]
    checks = at_lambda(tables["checks"], lam)
    estimators = at_lambda(tables["estimators"], lam)
    total = estimators[estimators["group"] == "total"].set_index("estimator")
    return Opening(
        lam=lam,
        kind=verdict["verdict"],
        situation=_situation(card, lam, at_lambda(tables["faults"], lam)),
        words=_headline(verdict, checks),
        details=[
            *_worst_checks(verdict, checks, card.fits),
            *_other_failures(verdict, checks),
            *_poor_fit(at_lambda(tables["universes"], lam)),
        ],
        r_b=with_error(total["value"][R_B.name], total["error"][R_B.name]),
        r_b_faithful=with_error(total["value"][R_B_IF_EXACT.name], total["error"][R_B_IF_EXACT.name]),
        repaired=sentence(lam, of_repaired_fits(tables)) if card.repair else None,
    )


def _situation(card: Card, lam: float, faults: pd.DataFrame) -> str:
    """A sentence on what the fits at this λ were given, from the rows of the table `faults` at that λ."""
    lambda_has_an_effect = card.sets or (faults["role"] == "inconsistent").any()
    if lam == 1 or not lambda_has_an_effect:
        words = "systematics as published"
    elif any(entry.fault and entry.fault.kind != "systematics" for entry in card.datasets):
        found = faults["fault"].dropna().str.split("; ").explode()
        words = f"with {' and '.join(found[found != THEORY_ERROR].unique()) or 'no fault'}"
    elif lam == 0:
        words = "systematics left out"
    else:
        words = f"systematics at {100 * lam:g}% of their size"
    if any(entry.remedy for entry in card.datasets):
        words += ", before the card's remedies"
    with_theory_error = faults.loc[faults["fault"].str.contains(THEORY_ERROR, na=False), "dataset"]
    if len(with_theory_error):
        words += f", and a theory error in {listed([label(name) for name in with_theory_error])}"
    return f"λ = {lam:g}, {words}."


def _headline(verdict: Record, checks: pd.DataFrame) -> str:
    """The verdict as the page words it. Unlike `sentence`, it says so if the total R_b hides a failure."""
    if _fails_only_in_places(verdict, checks):
        return (
            f"The uncertainties are {verdict['verdict']} in places. "
            f"The total normalised bias hides that: by it, {_total_ratio_clause(verdict)}."
        )
    return _overall_verdict(verdict)


def _fails_only_in_places(verdict: Record, checks: pd.DataFrame) -> bool:
    """Whether the study fails although its total R_b does not."""
    overall = checks[(checks["kind"] == "total") & (checks["name"] == "total") & (checks["estimator"] == R_B.name)]
    return verdict["verdict"] in FAILURES and not (overall["failure"] == verdict["verdict"]).any()


def _overall_verdict(verdict: Record) -> str:
    finding = {
        "too small": "The uncertainties are too small",
        "too large": f"The uncertainties are too large, by a factor {_factor_too_large(verdict)}",
        "cautious": "The uncertainties are faithful, on the cautious side",
        "faithful": "The uncertainties are faithful, within the precision of this study",
        "undecided": "The study has too few fits and replicas to judge the uncertainties",
    }[verdict["verdict"]]
    return f"{finding}: {_total_ratio_clause(verdict)}."


def _total_ratio_clause(verdict: Record) -> str:
    return f"the true errors are {_ratio_with_error(verdict)} times as large"


def _factor_too_large(verdict: Record) -> str:
    """The words that complete "too large, by a factor …". A ratio that is compatible with zero has no inverse."""
    ratio = verdict["ratio"]
    if ratio > 2 * verdict["ratio_error"]:
        factor, error = inverse_ratio(ratio, verdict["ratio_error"])
        return f"of {with_error(factor, error, 0 if ratio < 0.2 else 1)}"
    return "that is too great to measure with so few replicas"


def _worst_checks(verdict: Record, checks: pd.DataFrame, n_fits: int) -> list[str]:
    """What there is to say of the worst dataset, of the worst place, and of the worst luminosity."""
    sentences = []
    for kind in "dataset", "place", "luminosity":
        is_worst = (checks["name"] == verdict[f"worst_{kind}"]) & (checks["ratio"] == verdict[f"worst_{kind}_ratio"])
        matches = checks[(checks["kind"] == kind) & is_worst].to_dict("records")
        if matches:
            check = matches[0]
            introduction = f"The worst {_kind_in_words(check)} is {name_of(check)}."
            if kind == "luminosity":
                introduction = f"At the LHC, the worst is the {name_of(check)}."
            words = f"{introduction} {_ratio_sentence(check)} {_direction_sentence(check, n_fits)}"
            sentences.append(words.strip())
    return sentences


def _kind_in_words(check: Record) -> str:
    if check["kind"] == "dataset":
        return "dataset"
    return "region" if pd.isna(check["parameter"]) else "parameter"


def _ratio_sentence(check: Record) -> str:
    if np.isinf(check["ratio"]):
        return "The model gives it no uncertainty, and misses its true value."
    size = f"Its true errors are {_ratio_with_error(check)} times its uncertainty"
    if check["estimator"] != "pull":
        size += f", by its {ESTIMATORS[check['estimator']].words}"
    return f"{size}." if check["failure"] in FAILURES else f"{size}, which the verdict allows."


def _direction_sentence(check: Record, n_fits: int) -> str:
    """Where a place fails, a sentence on which side of the truth the fits lie."""
    if check["failure"] != "too small" or not np.isfinite(check["pull"]):
        return ""
    where = "The fits lie" if np.isnan(check["x"]) else f"At x = {check['x']:.2g} the fits lie"
    if check["kind"] == "luminosity":
        where = f"At {check['mass']:g} GeV the fits lie"
    side = f"{number(abs(check['pull']), 1)} σ {'above' if check['pull'] > 0 else 'below'}"
    covered = round(check["coverage"] * n_fits)
    return f"{where} {side} the truth on average, and the 1σ band holds the truth in {covered} of {n_fits} universes."


def _other_failures(verdict: Record, checks: pd.DataFrame) -> list[str]:
    """Sentences that list what fails besides the worst dataset and place. Each is named once, the worst first."""
    sentences = []
    for failure in FAILURES:
        failed = checks[checks["failure"] == failure].sort_values("ratio", ascending=failure == "too large")
        if (failed["kind"] != "total").any():  # the totals then add nothing
            failed = failed[failed["kind"] != "total"]
        names = [
            f"{name_of(check)} ({number(check['ratio'], _digits(check['ratio']))})"
            for check in failed.drop_duplicates(["kind", "name"]).to_dict("records")
            if check["name"] != verdict.get(f"worst_{check['kind']}")
        ]
        if names:
            finding = f"also {failure}" if failure == verdict["verdict"] else failure
            sentences.append(f"Uncertainties are {finding} for {listed(names)}.")
    return sentences


def _poor_fit(universes: pd.DataFrame) -> list[str]:
    """A sentence on the dataset that is fitted worst, or none if even that one is fitted well."""
    name, chi2, n_sigma = worst_fitted(universes)
    if n_sigma <= POOR_FIT:
        return []
    return [f"The fits do not describe their data. They are furthest from {label(name)}, with χ²/N = {chi2:.3g}."]


def _digits(ratio: float) -> int:
    if ratio < 10:
        return 2
    return 1 if ratio < 100 else 0


def _ratio_with_error(row: Record) -> str:
    return with_error(row["ratio"], row["ratio_error"], _digits(row["ratio"]))


def listed(names: list[str]) -> str:
    """The first few of these names, with a count of the rest."""
    first = "; ".join(names[:MAX_LISTED])
    if len(names) > MAX_LISTED:
        return f"{first}; and {len(names) - MAX_LISTED} more"
    return first
