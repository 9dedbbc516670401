"""A repair of measured data, in plain words."""

import numpy as np
import pandas as pd

from multiclosure.card.remedy import USUAL_LENGTH
from multiclosure.report.choices import Tables, label
from multiclosure.report.typeset import number
from multiclosure.report.verdict import Record, listed

FORMS = {
    "normalisation": "a normalisation",
    "smooth": "a smooth relative systematic",
    "additive": "a smooth additive systematic",
    "scatter": "uncorrelated relative scatter",
    "statistical": "larger uncorrelated errors",
    "systematics": "larger systematics",
    "file": "its template",
}
"""Each form in a few words."""

VARIABLES = {"x": "x", "Q2": "Q²", "index": "the points"}
CLEAR_EXCESS = 2.0
"""In standard deviations."""


def in_words(term: Record) -> str:
    """A row of the table `repairs`, as words that can follow "needs"."""
    size = term["size"]
    factor = number(np.hypot(1, size), 3, "g")
    if not pd.isna(term["index"]):
        return f"a factor {factor} on the uncorrelated error of point {term['index']:.0f}, which is an outlier"
    if not pd.isna(term["systematic"]):
        return f"a factor {factor} on the systematic {term['systematic'].removeprefix(term['group'] + ':')}"
    words = {
        "statistical": f"a factor {factor} on its uncorrelated errors",
        "systematics": f"a factor {factor} on all its correlated systematics",
        "file": f"its template, times {number(size, 2, 'g')}",
        "additive": f"{FORMS['additive']} of {number(size, 2, 'g')}",
    }.get(term["form"], f"{FORMS[term['form']]} of {number(100 * size, 3 if size >= 1 else 2, 'g')}%")
    return f"{words}, which varies over short distances" if term["length"] < USUAL_LENGTH else words


def explanations(tables: Tables) -> list[str]:
    """For each dataset or experiment that is flagged or has a significant term, a sentence on what it needs."""
    repairs = tables["repairs"]
    flagged = list(tables["diagnosis"].query("flagged")["dataset"]) if "diagnosis" in tables else []
    significant = repairs[repairs["significant"] | repairs["group"].isin(flagged)]
    return [
        f"{label(group)} needs {_and([in_words(term) for term in terms.to_dict('records')])}."
        for group, terms in significant.groupby("group", sort=False)
    ]


def _and(phrases: list[str]) -> str:
    return ", and ".join(phrases) if len(phrases) <= 2 else listed(phrases)


def worst_bins(bins: pd.DataFrame) -> dict[str, str]:
    """By dataset, a sentence on the kinematic bin with the largest excess, if it has a clear one."""
    worst = bins[bins["n_sigma"] > CLEAR_EXCESS].sort_values("n_sigma").drop_duplicates("group", keep="last")
    return {
        row["group"]: f"Its largest excess, of {number(row['n_sigma'], 1)} σ, is at {VARIABLES[row['variable']]} from "
        f"{number(row['low'], 4, 'g')} to {number(row['high'], 4, 'g')}{' GeV²' if row['variable'] == 'Q2' else ''}."
        for row in worst.to_dict("records")
    }


def is_cured(tables: Tables) -> bool:
    return not tables["repaired_diagnosis"]["flagged"].any()


def outcome(tables: Tables) -> str:
    """What the repaired fit's own tests say. Only data that pass them are said to be cured."""
    before, after = (tables[name].set_index("group")["chi2"]["total"] for name in ("chi2", "repaired_chi2"))
    if tables["repairs"].empty:
        change = f"The repair finds nothing to add, and χ²/N stays {number(before, 3, 'g')}."
    else:
        change = f"The repair takes χ²/N from {number(before, 3, 'g')} to {number(after, 3, 'g')}."
    if is_cured(tables):
        return f"{change} The data were fitted and tested again, and every dataset passes the joint likelihood and χ²."
    failing = [label(name) for name in tables["repaired_diagnosis"].query("flagged")["dataset"]]
    return (
        f"{change} That is no cure: in the new fit these still fail their tests: {listed(failing)}. The cause may lie "
        "in the theory, or in a model that is too stiff."
    )
