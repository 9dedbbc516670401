"""Summaries of the strong coupling, of the Higgs luminosity, and of errors of the theory."""

from collections.abc import Iterator

import pandas as pd

from multiclosure.card.card import Card
from multiclosure.estimators import measurements
from multiclosure.report.choices import Tables, label
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.theory.evolution.luminosities import HIGGS_MASS

DIGITS_OF_ALPHA_S = 5


def _plain_and_repaired(tables: Tables, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    for words, table in ("plain", name), ("repaired", f"repaired_{name}"):
        if table in tables:
            yield words, tables[table].sort_values("lambda", ascending=False, kind="stable")


def _pull_cells(row: pd.Series) -> list[str]:
    covered = round(row["coverage"] * row["n_fits"])
    return [number(row["pull"]), number(row["rms_pull"]), f"{covered} of {row['n_fits']}"]


def coupling(card: Card, tables: Tables) -> Table:
    """α_s from measured data, or its bias, pulls and coverage at each λ."""
    if card.truth.measured:
        table = Table(["Fit", "α_s"])
        for words, rows in _plain_and_repaired(tables, "measurements"):
            table.rows.append([words, with_error(rows["value"].iloc[0], rows["error"].iloc[0], DIGITS_OF_ALPHA_S)])
        return table
    table = Table(["Fits", "λ", "Truth", "Mean", "Quoted error", "Mean pull", "Rms pull", "Covered"])
    for words, rows in _plain_and_repaired(tables, "measurements"):
        for _, row in measurements.calibration(rows, ["lambda", "parameter"]).iterrows():
            mean = with_error(row["mean"], row["bias_error"], DIGITS_OF_ALPHA_S)
            values = [f"{row['lambda']:g}", f"{row['truth']:g}", mean, number(row["error"], DIGITS_OF_ALPHA_S)]
            table.rows.append([words, *values, *_pull_cells(row)])
    return table


def higgs(card: Card, tables: Tables) -> Table:
    """The bias, pulls and coverage of the gluon-gluon luminosity at the Higgs mass, at each λ."""
    table = Table(["Fits", "λ", "Bias in %", "Uncertainty in %", "Mean pull", "Rms pull", "Covered"])
    for words, rows in _plain_and_repaired(tables, "luminosities"):
        at_higgs = rows[(rows["channel"] == "gg") & (rows["mass"] == HIGGS_MASS)]
        for _, row in measurements.of_luminosities(at_higgs).iterrows():
            sizes = [with_error(100 * row["bias"], 100 * row["bias_error"]), number(100 * row["error"])]
            table.rows.append([words, f"{row['lambda']:g}", *sizes, *_pull_cells(row)])
    return table


def absorbed(card: Card, tables: Tables) -> Table:
    """How much of the data's displacement the fits take up, at each λ."""
    table = Table(["Data", "λ", "Displacement in σ", "Share absorbed"])
    for position, row in enumerate(tables["absorbed"].sort_values("lambda", kind="stable").to_dict("records")):
        share = with_error(row["share"], row["error"])
        table.rows.append([label(row["group"]), f"{row['lambda']:g}", number(row["size"], 1), share])
        if row["group"] == "in_sample":
            table.totals.add(position)
    return table


def theory_errors(card: Card, tables: Tables) -> Table:
    """The median size of each dataset's theory uncertainty."""
    table = Table(["Dataset", "Share of the prediction", "Over the data's error"])
    for name, rows in tables["theory_errors"].groupby("dataset", sort=False):
        relative = 100 * (rows["sigma"] / rows["prediction"].abs()).median()
        sizes = [f"{number(relative)}%", number((rows["sigma"] / rows["error"]).median())]
        table.rows.append([label(name), *(sizes if rows["sigma"].any() else ["none", "none"])])
    return table
