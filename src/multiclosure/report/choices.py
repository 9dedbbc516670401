"""What to show where there is too much to show all, and what to call it."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from multiclosure.card.analysis import Flagging
from multiclosure.card.card import Card
from multiclosure.data import catalogue
from multiclosure.estimators.definitions import R_B

Tables = Mapping[str, pd.DataFrame]
"""A study's tables, by name."""

TOTALS = {"in_sample": "Total, in sample", "out_of_sample": "Total, out of sample", "total": "Total"}

TESTS = {
    "joint": "joint likelihood",
    "C3": "C3, calibrated",
    "scale": "scale",
    "missing_source": "missing source",
    "flagged": "flagged",
    "oracle": "oracle",
}
"""The labels of the tests that every study with flagging has. Any other test is shown under its own name."""

# A figure shows at most this many panels, and this many parameters.
MAX_PANELS = 20
MAX_PARAMETERS = 30
WORST_DATASETS = 4

MANY_POINTS = 5
"""A dataset with fewer points than this makes a poor picture, and is featured only if there is no other."""


def label(group: Hashable) -> str:
    """What people call a dataset or a total. Any other name stays as it is."""
    name = str(group)
    return TOTALS.get(name) or catalogue.label(name)


def label_of_test(test: str) -> str:
    """What people call a test of flagging."""
    return TESTS.get(test, test)


def flagging_of(card: Card) -> Flagging:
    """The card's `flagging`, which a study has whenever it has the tables of flagging."""
    if card.flagging is None:
        raise ValueError(f"The card of {card.name} has no flagging, so these tables are not its own.")
    return card.flagging


def with_role(card: Card, role: str) -> list[str]:
    """The names of the card's datasets that have this role."""
    return [entry.dataset for entry in card.datasets if entry.role == role]


def at_lambda(table: pd.DataFrame, lam: float) -> pd.DataFrame:
    """The rows of a table at one λ."""
    return table[table["lambda"] == lam]


def of_repaired_fits(tables: Tables) -> Tables:
    """The verdicts of the repaired fits and their checks, under the names that those of the plain fits have."""
    return {name: tables[f"repaired_{name}"] for name in ("verdicts", "checks")}


def of_shown_fit(card: Card, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the one fit that is set against its data: the card's `report.fit`, at the smallest λ."""
    return table[(table["lambda"] == min(card.lambdas)) & (table["fit"] == card.report.fit)]


def worst_fitted(card: Card, chi2: pd.DataFrame) -> list[str]:
    """The datasets whose points are drawn against the fit: the card's choice, or those with the largest n_σ."""
    rows = of_shown_fit(card, chi2)
    if card.report.datasets:
        return [name for name in card.report.datasets if name in set(rows["group"])] or distinct(rows["group"])[:1]
    return distinct(rows[rows["kind"] == "fitted"].nlargest(WORST_DATASETS, "n_sigma")["group"])


def distinct(column: pd.Series) -> list[str]:
    """The names in a column, each once, in the order in which they first appear."""
    return list(dict.fromkeys(column))


def faulty(faults: pd.DataFrame) -> list[str]:
    """The datasets that are truly inconsistent in any of these rows of the table `faults`."""
    return distinct(faults.loc[faults["inconsistent"], "dataset"])


def true_roles(rows: pd.DataFrame, name_column: str, faults: pd.DataFrame) -> pd.Series:
    """The `role` of each row, where a fitted dataset is `inconsistent` only if it truly is, whatever the card says.

    Args:
        rows: Rows with a `role`.
        name_column: Their column that names the dataset.
        faults: The table `faults`.
    """
    role_if_fitted = np.where(rows[name_column].isin(faulty(faults)), "inconsistent", "in")
    return rows["role"].where(rows["role"].isin(["out", "total"]), role_if_fitted)


def some_lambdas(table: pd.DataFrame, count: int) -> list[float]:
    """Up to `count` of the table's λ, spread evenly from the largest to the smallest."""
    lambdas = np.unique(table["lambda"])[::-1]
    positions = np.linspace(0, len(lambdas) - 1, count).round().astype(int)
    return lambdas[np.unique(positions)].tolist()


def featured(card: Card, tables: Tables) -> list[str]:
    """The datasets that are drawn point by point, from the tables `estimators` and `faults`.

    Unless the card chooses them, they are the fitted and the out-of-sample dataset with the largest R_b at the smallest
    λ. Inconsistent datasets go before consistent ones, and those of many points before those of few.
    """
    if card.report.datasets:
        return list(card.report.datasets)
    estimators = at_lambda(tables["estimators"], tables["estimators"]["lambda"].min())
    rows = estimators[estimators["estimator"] == R_B.name]
    rows = rows.assign(is_faulty=rows["group"].isin(faulty(tables["faults"])), is_large=rows["n_points"] >= MANY_POINTS)
    ranked = rows.sort_values(["is_faulty", "is_large", "value"], ascending=False)
    fitted = ranked.loc[ranked["role"].isin(["in", "inconsistent"]), "group"]
    predicted = ranked.loc[ranked["role"] == "out", "group"]
    return [*fitted.head(1), *predicted.head(1)]
