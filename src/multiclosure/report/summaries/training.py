"""The summary of how the replicas trained."""

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.estimators.figure_fits import training_medians
from multiclosure.fit import vetoes
from multiclosure.report.choices import Tables, label
from multiclosure.report.typeset import Table, number


def training(card: Card, tables: Tables) -> Table:
    """For each scenario and λ, the vetoed replicas, and the median epoch and χ²/N of the others."""
    headings = ["Fits", "λ", "Replicas", "Vetoed", "Best epoch", "χ²/N training", "validation", "level 1"]
    table = Table(headings, text=(0, 3))
    for (scenario, lam), replicas in _all_replicas(tables).groupby(["scenario", "lambda"], sort=False):
        medians = training_medians(replicas)
        cells = [str(scenario), f"{lam:g}", str(len(replicas)), _vetoed(replicas), number(medians["best_epoch"], 0)]
        cells += [number(medians[column], 3, "g") for column in ("chi2_training", "chi2_validation", "chi2_level1")]
        table.rows.append(cells)
    return table


def _all_replicas(tables: Tables) -> pd.DataFrame:
    """The rows of `replicas` and of any `other_replicas`, with the `scenario` of each in words."""
    replicas = tables["replicas"]
    scenarios = ["plain" if pd.isna(name) else f"{label(name)} weighted" for name in replicas["weighted_dataset"]]
    parts = [replicas.assign(scenario=scenarios)]
    if "other_replicas" in tables:
        others = tables["other_replicas"]
        parts.append(others.assign(scenario=others["kind"]))
    return pd.concat(parts)


def _vetoed(replicas: pd.DataFrame) -> str:
    counts = replicas.loc[replicas["status"] != vetoes.OK, "status"].value_counts()
    return ", ".join(f"{count} ({reason})" for reason, count in counts.items()) or "0"
