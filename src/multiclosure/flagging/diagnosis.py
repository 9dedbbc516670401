"""Rank measured datasets: their p-values, what they lack, their tensions, and what they do to the fit."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from multiclosure.arrays import FloatArray
from multiclosure.closure import scenarios
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.streams import Streams
from multiclosure.estimators import places
from multiclosure.estimators.comparison import letter
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.flagging import calibration
from multiclosure.flagging.methods.interface import Joined, StatisticColumn
from multiclosure.rows import Row, columns_to_rows

SYMBOLS = {"scale": "scale", "missing_source": "tau"}
"""By form of the likelihood, the column of its parameter."""


def removals(fitted: FittedStudy) -> list[Row]:
    """The rows of `removals`: the fit with each refitted dataset and without it."""
    study = fitted.study
    problem = fitted.problem
    (plain,) = fitted.ensembles_of(Scenario(1.0))
    std = places.values(problem, plain.pdfs()).std(axis=0, ddof=1)
    rows = []
    for scenario in scenarios.left_out(study):
        (removed,) = fitted.ensembles_of(scenario)
        of_plain, of_removed = plain.paired_with(removed)
        whole = places.values(problem, plain.pdfs(of_plain))
        rest = places.values(problem, removed.pdfs(of_removed))
        generator = Streams(study.seed, 0).generator("bootstrap")
        picks = generator.integers(len(rest), size=(study.estimators.bootstrap, len(rest)))
        resampled = pd.DataFrame([_shift(whole[pick], rest[pick]) for pick in picks])
        columns = {
            "dataset": scenario.dataset,
            "judged": places.in_data_region(problem),
            "mean": whole.mean(axis=0),
            "std": std,
            "mean_without": rest.mean(axis=0),
            "std_without": rest.std(axis=0, ddof=1),
            "shift": _shift(whole, rest),
            "shift_error": resampled.std().to_numpy(),
        }
        rows += columns_to_rows(places.columns(problem) | columns)
    return rows


def _shift(whole: FloatArray, rest: FloatArray) -> FloatArray:
    """How far leaving a dataset out moves the mean of paired replicas (replicas, places).

    The unit is the uncertainty of the fit without it. That of the whole fit rests on the dataset under suspicion, and
    in it a dataset that alone constrains some place would seem to move the fit by many standard deviations.
    """
    uncertainty = np.where(np.ptp(rest, axis=0) > 0, rest.std(axis=0, ddof=1), np.nan)
    return (rest - whole).mean(axis=0) / uncertainty


def diagnose(
    flags: pd.DataFrame, moves: pd.DataFrame, joined: Joined, used: Sequence[StatisticColumn], alpha: float
) -> list[Row]:
    """The rows of `diagnosis`: the datasets in the order of their corrected p-value.

    `moves` is the table `removals`. Several datasets can share the
    smallest p-value. Then the one whose missing uncertainty is most significant comes first.
    """
    significances = [statistic.column for statistic in used if statistic.is_significance]
    ordered = flags.assign(significance=flags[significances].max(axis=1))
    ordered = ordered.sort_values(["p_global", "significance"], ascending=[True, False])
    likelihood = joined("likelihood")
    refits = joined("refits")
    null_refits = joined("null_refits")
    rows = []
    for rank, flag in enumerate(ordered.to_dict("records"), 1):
        dataset = flag["dataset"]
        row = {str(column): value for column, value in flag.items() if not pd.isna(value)} | {"rank": rank}
        for test in likelihood[likelihood["group"] == dataset].to_dict("records"):
            symbol = SYMBOLS[test["form"]]
            row |= {symbol: test["estimate"], f"{symbol}_low": test["low68"], f"{symbol}_high": test["high68"]}
            row |= {f"{symbol}_limit": test["upper_limit"], f"p_{test['form']}": test["p_value"]}
        if dataset in set(refits["weighted_dataset"]):
            row["tensions"] = _tensions(refits, null_refits, dataset, alpha) if len(null_refits) else None
            row |= _largest_move(moves[(moves["dataset"] == dataset) & moves["judged"]].dropna(subset="shift"))
        rows.append(row)
    return rows


def retest(of_joint_test: Iterable[Row], alpha: float) -> list[Row]:
    """The rows of `repaired_diagnosis`, from those of the joint test of the repaired fit.

    The repair was found with that test's own forms, so it will rarely fail there. Each dataset's χ² is an independent
    check, which fails if the real model cannot follow the repaired data. Either one flags a dataset at the level α.
    """
    rows = list(of_joint_test)
    for row in rows:
        p_alone = chdtrc(row["n_points"], row["chi2"] * row["n_points"])
        row["p_chi2"] = min(1.0, len(rows) * p_alone)
        row["flagged"] = bool(calibration.rejects(min(row["p_joint"], row["p_chi2"]), alpha))
    return rows


def compare(*studies: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The datasets of some studies of measured data, given their tables. The columns end in `_a`, `_b` and so on.

    A plain fit has no p-values, and a dataset that a study does not fit has nulls in that one's columns.
    """

    def datasets(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        if "diagnosis" in tables:
            rows = tables["diagnosis"]
        else:
            rows = tables["chi2"].query("kind == 'fitted'").rename(columns={"group": "dataset"})
        rows = rows.set_index("dataset").reindex(columns=["n_points", "n_sigma", "p_global", "flagged"])
        return rows.astype({"flagged": "boolean", "n_points": "Int64"})

    of_each = [datasets(tables).add_suffix(f"_{letter(position)}") for position, tables in enumerate(studies)]
    table = pd.concat(of_each, axis=1).reset_index()
    return table.sort_values(["p_global_a", "n_sigma_a"], ascending=[True, False], ignore_index=True)


def _largest_move(moves: pd.DataFrame) -> Row:
    most = moves.iloc[moves["shift"].abs().argmax()]
    place = most["parameter"] if pd.isna(most["x"]) else f"{most['flavour']} at x = {most['x']:.2g}"
    return {"removal_shift": most["shift"], "removal_error": most["shift_error"], "removal_place": place}


def _tensions(refits: pd.DataFrame, null_refits: pd.DataFrame, dataset: str, alpha: float) -> str:
    """The datasets whose n_σ rises, when this one is weighted, by more than it does in all but α of null universes."""

    def rises(table: pd.DataFrame) -> pd.DataFrame:
        """A row for each universe, and a column for each other dataset."""
        others = table[(table["weighted_dataset"] == dataset) & (table["dataset"] != dataset)]
        others = others.assign(rise=others["n_sigma_weighted"] - others["n_sigma"])
        return others.pivot(index="fit", columns="dataset", values="rise")

    observed = rises(refits).iloc[0].sort_values(ascending=False)
    null = rises(null_refits)
    in_tension = [
        other for other, rise in observed.items() if rise > calibration.threshold(null[other].to_numpy(), alpha)
    ]
    return "; ".join(map(str, in_tension))
