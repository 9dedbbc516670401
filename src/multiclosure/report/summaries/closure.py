"""Summaries of a closure test: what was done to the data, the estimators, and the verdicts."""

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.card.data import DatasetInput
from multiclosure.closure.faults import THEORY_ERROR
from multiclosure.estimators import definitions
from multiclosure.estimators.definitions import Estimator
from multiclosure.report.choices import TOTALS, Tables, faulty, label, with_role
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import WORDS, name_of

DIGITS_OF_TOTALS = {
    definitions.R_B: 2,
    definitions.R_B_IF_EXACT: 2,
    definitions.R_BV: 2,
    definitions.XI_OF_DATA: 2,
    definitions.XI_FROM_R_BV: 2,
    definitions.BIAS: 3,
    definitions.VARIANCE: 3,
    definitions.DELTA_CHI2: 3,
}
"""The columns of `totals`, each with its digits after the point."""


def faithfulness(card: Card, tables: Tables) -> Table:
    """The verdict of each λ, with its worst dataset and its worst place."""
    checks = tables["checks"]
    place = "parameter" if "parameters" in tables else "region"
    headings = ["λ", "Verdict", "Total ratio", "Worst dataset", "Its ratio", f"Worst {place}", "Its ratio"]
    table = Table(headings, text=(1, 3, 5))
    for verdict in tables["verdicts"].sort_values("lambda", ascending=False).to_dict("records"):
        total_ratio = with_error(verdict["ratio"], verdict["ratio_error"])
        row = [f"{verdict['lambda']:g}", WORDS[verdict["verdict"]], total_ratio]
        for kind in "dataset", "place":
            worst = checks[(checks["kind"] == kind) & (checks["name"] == verdict[f"worst_{kind}"])].to_dict("records")
            row.append(name_of(worst[0]) if worst else "–")
            row.append(number(verdict[f"worst_{kind}_ratio"]))
        table.rows.append(row)
    return table


def setup(card: Card, tables: Tables) -> Table:
    """How each dataset is used, and what is wrong with it."""
    faults = tables["faults"]
    table = Table(["Dataset", "Use", "Share that trains", "What is wrong with it"], text=(0, 1, 3))
    for entry in card.datasets:
        use = ["predicted", "–"] if entry.role == "out" else ["fitted", f"{card.frac_of(entry):g}"]
        sentences = _what_is_wrong(card, entry, faults[faults["dataset"] == entry.dataset])
        table.rows.append([label(entry.dataset), *use, " ".join(sentences) or "Nothing."])
    return table


def _what_is_wrong(card: Card, entry: DatasetInput, faults: pd.DataFrame) -> list[str]:
    """A sentence for each fault in `faults`, which are the rows of one dataset."""

    def lambdas_with(fault: str) -> list[float]:
        return list(faults.loc[faults["fault"].str.contains(fault, na=False), "lambda"])

    sentences = []
    found = dict.fromkeys(fault for of_lambda in faults["fault"].dropna() for fault in of_lambda.split("; "))
    for fault in [fault for fault in found if fault != THEORY_ERROR]:
        lambdas = lambdas_with(fault)
        if entry.remedy:
            cause = ", after its remedy"
        # λ can overstate an uncertainty only if it is above 1, so at any other λ the theory covariance must do that.
        elif fault.startswith("overstated") and min(lambdas) <= 1:
            cause = ": it is given a theory covariance, and no random theory error is drawn"
        elif entry.role != "inconsistent":
            cause = ", which it shares with an inconsistent dataset"
        else:
            cause = ""
        listed = ", ".join(f"{lam:g}" for lam in lambdas)
        sentences.append(f"{fault.capitalize()} at λ = {listed}{cause}.")
    if lambdas_with(THEORY_ERROR):
        causes = []
        if entry.true_forward or card.truth.theory:
            causes.append("come from another theory")
        if entry.shift:
            causes.append(f"have a shift of {100 * entry.shift:+g}%")
        size = number(faults["theory_error"].iloc[0], 3, "g")
        sentences.append(f"A theory error of {size} σ per point: its true values {' and '.join(causes)}.")
    return sentences


def bias(card: Card, tables: Tables) -> Table:
    """R_b of each dataset at each λ, as Table 1 of arXiv:2503.17447."""
    return _by_group(card, tables, definitions.R_B)


def quantiles(card: Card, tables: Tables) -> Table:
    """ξ_1σ of each dataset at each λ, as Table 2 of arXiv:2503.17447."""
    return _by_group(card, tables, definitions.XI)


def _by_group(card: Card, tables: Tables, estimator: Estimator) -> Table:
    """One estimator of the consistent, the inconsistent and the out-of-sample datasets, and of their totals."""
    estimates = tables["estimators"]
    estimates = estimates[estimates["estimator"] == estimator.name].sort_values("lambda", ascending=False)
    groups = [*with_role(card, "in"), *with_role(card, "inconsistent")]
    if predicted := with_role(card, "out"):
        groups += ["in_sample", *predicted, "out_of_sample"]
    groups.append("total")
    inconsistent = faulty(tables["faults"])
    failures = _too_small(tables, estimator)

    table = Table(["Dataset", "Points", *(f"λ = {lam:g}" for lam in estimates["lambda"].unique())])
    for position, group in enumerate(groups):
        rows = estimates[estimates["group"] == group]
        name = f"{label(group)} *" if group in inconsistent else label(group)
        cells = [name, str(rows["n_points"].iloc[0])]
        for lam, value, error in zip(rows["lambda"], rows["value"], rows["error"], strict=True):
            if (group, lam) in failures:
                table.bold.add((position, len(cells)))
            cells.append(with_error(value, error))
        table.rows.append(cells)
        if group in TOTALS:
            table.totals.add(position)
    return table


def _too_small(tables: Tables, estimator: Estimator) -> set[tuple[str, float]]:
    """Each (group, λ) whose uncertainties the verdict finds too small by this estimator."""
    if "checks" not in tables:
        return set()
    checks = tables["checks"]
    failed = checks[(checks["estimator"] == estimator.name) & (checks["failure"] == "too small")]
    return set(zip(failed["name"], failed["lambda"], strict=True))


def totals(card: Card, tables: Tables) -> Table:
    """The estimators of all data, and of the out-of-sample data, as Table 1 of arXiv:2111.05787."""
    groups = {"total": "all"}
    if with_role(card, "out"):
        groups["out_of_sample"] = "out of sample"
    estimates = tables["estimators"].sort_values("lambda", ascending=False)
    table = Table(["Data", "λ", *(estimator.text for estimator in DIGITS_OF_TOTALS)])
    for group, words in groups.items():
        for lam, rows in estimates[estimates["group"] == group].groupby("lambda", sort=False):
            by_name = rows.set_index("estimator")
            cells = [
                with_error(by_name["value"][estimator.name], by_name["error"][estimator.name], digits)
                for estimator, digits in DIGITS_OF_TOTALS.items()
            ]
            table.rows.append([words, f"{lam:g}", *cells])
    return table
