"""Summaries of how often the tests of a closure study name a dataset."""

from dataclasses import dataclass

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.flagging.calibration import rejects
from multiclosure.report.choices import Tables, flagging_of, label, label_of_test
from multiclosure.report.typeset import Table, number

CRITERIA = ["S1", "S2", "S3", "C1", "C2", "C3"]


@dataclass(frozen=True)
class Suspect:
    """One tested dataset at one λ.

    Attributes:
        name: What people call the dataset.
        lam: The λ.
        made: Whether it was made `inconsistent`, or is `consistent`.
        flags: Its rows of the table `flags`, one for each universe.
    """

    name: str
    lam: float
    made: str
    flags: pd.DataFrame

    @property
    def n_flagged(self) -> int:
        """The number of universes that flag it, after the correction for all datasets and tests."""
        return int(self.flags["flagged"].sum())

    @property
    def first_cells(self) -> list[str]:
        """The cells with which its row of a summary starts."""
        return [self.name, f"{self.lam:g}", self.made, str(len(self.flags))]


def suspects(tables: Tables) -> list[Suspect]:
    """Every tested dataset at every λ, from the tables `flags` and `faults`."""
    is_inconsistent = tables["faults"].set_index(["lambda", "dataset"])["inconsistent"].to_dict()
    found = []
    for (lam, dataset), flags in tables["flags"].groupby(["lambda", "dataset"], sort=False):
        made = "inconsistent" if is_inconsistent[lam, dataset] else "consistent"
        found.append(Suspect(label(dataset), flags["lambda"].iloc[0], made, flags))
    return found


def verdicts(card: Card, tables: Tables) -> Table:
    """In how many universes each dataset is flagged."""
    alpha = flagging_of(card).alpha
    headings = ["Dataset", "λ", "Made", "Fits", "Flagged", "Joint", "C3: p ≤ α", "Median p", "Threshold Z"]
    table = Table(headings, text=(0, 2))
    for suspect in suspects(tables):
        p_values = suspect.flags["p_value"]
        by_joint, by_c3 = (
            rejects(suspect.flags[column].to_numpy(float), alpha).sum() for column in ("p_joint", "p_value")
        )
        threshold = suspect.flags["threshold"].iloc[0]
        cells = [str(suspect.n_flagged), str(by_joint), "–", "–", number(threshold)]
        if p_values.notna().any():
            cells[2:4] = str(by_c3), number(p_values.median())
        table.rows.append(suspect.first_cells + cells)
    return table


def criteria(card: Card, tables: Tables) -> Table:
    """In how many universes each dataset meets each condition of arXiv:2503.17447, at the card's fixed threshold."""
    table = Table(["Dataset", "λ", "Made", "Fits", *CRITERIA], text=(0, 2))
    for suspect in suspects(tables):
        if suspect.flags["statistic"].notna().any():
            table.rows.append(suspect.first_cells + [str(count) for count in suspect.flags[CRITERIA].sum()])
    return table


def detection(card: Card, tables: Tables) -> Table:
    """The weakest inconsistency that each test finds."""
    table = Table(["Dataset or group", "Test", "Best detection rate", "Nine in ten below λ"], text=(0, 1))
    for row in tables["sensitivity"].to_dict("records"):
        name = "Any dataset" if row["group"] == "total" else label(row["group"])
        table.rows.append([name, label_of_test(row["test"]), number(row["best_rate"]), number(row["weakest_lambda"])])
    return table
