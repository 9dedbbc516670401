"""What to show where there is too much to show all, and what to call it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from multiclosure.data import catalogue

Card = Mapping[str, Any]
Tables = Mapping[str, pd.DataFrame]

TOTALS = {"in_sample": "Total, in sample", "out_of_sample": "Total, out of sample", "total": "Total"}
TESTS = {
    "C3": "C3, calibrated",
    "scale": "scale",
    "missing_source": "missing source",
    "flagged": "flagged",
    "oracle": "oracle",
}
MAX_PANELS = 20


def label(group: Any) -> str:
    return TOTALS.get(group) or catalogue.label(group)


def named(card: Card, role: str) -> list[str]:
    return [entry["dataset"] for entry in card["datasets"] if entry["role"] == role]


def faulty(faults: pd.DataFrame, lam: float | None = None) -> list[str]:
    """The datasets that are truly inconsistent at this λ, or at any."""
    rows = faults if lam is None else faults[faults["lambda"] == lam]
    return list(dict.fromkeys(rows.loc[rows["inconsistent"], "dataset"]))


def shown_role(rows: pd.DataFrame, column: str, faults: pd.DataFrame) -> pd.Series:
    """`out`, or for the fitted dataset in each row's `column` whether it is truly `inconsistent` or only `in`."""
    fitted = np.where(rows[column].isin(faulty(faults)), "inconsistent", "in")
    return rows["role"].where(rows["role"].isin(["out", "total"]), fitted)


def some_lambdas(table: pd.DataFrame, count: int) -> list[float]:
    """Up to `count` of the table's λ, from the largest to the smallest."""
    lambdas = np.unique(table["lambda"])[::-1]
    return lambdas[np.unique(np.linspace(0, len(lambdas) - 1, count).round().astype(int))].tolist()


def featured(card: Card, tables: Tables) -> list[str]:
    """The card's choice, or the fitted and the out-of-sample dataset with the largest R_b at the smallest λ.

    Inconsistent datasets go before consistent ones, and those of many points before those of few.
    """
    if card["report"]["datasets"]:
        return list(card["report"]["datasets"])
    estimators = tables["estimators"]
    rows = estimators[(estimators["estimator"] == "R_b") & (estimators["lambda"] == estimators["lambda"].min())]
    rows = rows.assign(made=rows["group"].isin(faulty(tables["faults"])), many=rows["n_points"] >= 5)
    rows = rows.sort_values(["made", "many", "value"], ascending=False)
    return [
        name for roles in (["in", "inconsistent"], ["out"]) for name in rows.loc[rows["role"].isin(roles), "group"][:1]
    ]
