"""Rank measured datasets: their p-values, what they lack, their tensions, and what they do to the fit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from multiclosure import plan
from multiclosure.arrays import FloatArray
from multiclosure.data.streams import Streams
from multiclosure.flagging import calibration
from multiclosure.jobs import shapes
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import FittedArm
from multiclosure.jobs.universes import Universes
from multiclosure.jobs.verification import require_fitted_data
from multiclosure.rows import Row, columns_to_rows
from multiclosure.storage.layout import Layout


def removals(layout: Layout, inputs: Inputs) -> list[Row]:
    """The fit with each refitted dataset and without it."""
    plain, rows = FittedArm(layout, plan.Arm(1.0)), []
    std = shapes.flatten(inputs, plain.pdfs(0)).std(axis=0, ddof=1)
    for name in layout.card["flagging"]["datasets"]:
        removed = FittedArm(layout, plan.Arm(1.0, name, plan.WITHOUT))
        require_fitted_data(removed, Universes(layout.spec, inputs, removed.arm))
        whole, rest = (shapes.flatten(inputs, pdfs) for pdfs in plain.paired_pdfs(removed, 0))
        generator = Streams(layout.card["seed"], 0).generator("bootstrap")
        picks = generator.integers(len(rest), size=(layout.card["estimators"]["bootstrap"], len(rest)))
        resampled = pd.DataFrame([_shift(whole[pick], rest[pick]) for pick in picks])
        columns = {"dataset": name, "mean": whole.mean(axis=0), "std": std, "judged": shapes.judged(inputs)}
        columns |= {"mean_without": rest.mean(axis=0), "std_without": rest.std(axis=0, ddof=1)}
        columns |= {"shift": _shift(whole, rest), "shift_error": resampled.std().to_numpy()}
        rows += columns_to_rows(shapes.places(inputs) | columns)
    return rows


def _shift(whole: FloatArray, rest: FloatArray) -> FloatArray:
    """How far leaving a dataset out moves the mean of paired replicas (replicas, places).

    The unit is the uncertainty of the fit without it. That of the whole fit rests on the dataset under suspicion, and
    in it a dataset that alone constrains some place would seem to move the fit by many standard deviations.
    """
    return (rest - whole).mean(axis=0) / np.where(np.ptp(rest, axis=0) > 0, rest.std(axis=0, ddof=1), np.nan)


def diagnose(tables: Mapping[str, pd.DataFrame], null_refits: pd.DataFrame, alpha: float) -> list[Row]:
    """Datasets in the order of their corrected p-value. Several can share the smallest, and then the one whose missing
    uncertainty explains the data best comes first."""
    flags = tables["flags"].assign(explains=tables["flags"][["z_scale", "z_missing_source"]].max(axis=1))
    ordered, rows = flags.sort_values(["p_global", "explains"], ascending=[True, False]), []
    for rank, flag in enumerate(ordered.to_dict("records"), 1):
        name = flag["dataset"]
        row = {str(key): value for key, value in flag.items()} | {"rank": rank}
        for test in tables["likelihood"].query("group == @name").to_dict("records"):
            symbol = {"scale": "scale", "missing_source": "tau"}[test["form"]]
            row |= {symbol: test["estimate"], f"{symbol}_low": test["low68"], f"{symbol}_high": test["high68"]}
            row |= {f"{symbol}_limit": test["upper_limit"], f"p_{test['form']}": test["p_value"]}
        if name in set(tables["refits"]["weighted_dataset"]):
            row["tensions"] = _tensions(tables["refits"], null_refits, name, alpha)
            row |= _largest_move(tables["removals"].query("dataset == @name and judged").dropna(subset="shift"))
        rows.append(row)
    return rows


def _largest_move(moves: pd.DataFrame) -> Row:
    most = moves.iloc[moves["shift"].abs().argmax()]
    place = most["parameter"] if pd.isna(most["x"]) else f"{most['flavour']} at x = {most['x']:.2g}"
    return {"removal_shift": most["shift"], "removal_error": most["shift_error"], "removal_place": place}


def _tensions(refits: pd.DataFrame, nulls: pd.DataFrame, name: str, alpha: float) -> str:
    """The datasets whose n_σ rises, when this one is weighted, by more than it does in all but α of null universes."""
    rises = (each[(each["weighted_dataset"] == name) & (each["dataset"] != name)] for each in (refits, nulls))
    observed, null = (
        each.assign(rise=each["n_sigma_weighted"] - each["n_sigma"]).pivot(
            index="fit", columns="dataset", values="rise"
        )
        for each in rises
    )
    found = observed.iloc[0].sort_values(ascending=False)
    return "; ".join(
        str(other) for other, rise in found.items() if rise > calibration.threshold(null[other].to_numpy(), alpha)
    )
