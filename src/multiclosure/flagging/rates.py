"""How often the tests of a closure study flag a dataset, rightly or wrongly."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from multiclosure.flagging import power
from multiclosure.flagging.criteria import rate
from multiclosure.flagging.methods.interface import StatisticColumn
from multiclosure.flagging.methods.refits import criteria_of
from multiclosure.rows import Row

THRESHOLDS = np.arange(0, 51) / 10


def flag_rates(flags: pd.DataFrame, faults: pd.DataFrame, threshold: float) -> list[Row]:
    """Against Z, the share of fits that flag an inconsistent dataset, or that leave a consistent one alone."""
    rows = []
    for _, fits in flags.dropna(subset="statistic").groupby(["lambda", "dataset"], sort=False):
        lam = fits["lambda"].iloc[0]
        dataset = fits["dataset"].iloc[0]
        is_inconsistent = _is_inconsistent(faults, [dataset], lam)
        kind = "true_positive" if is_inconsistent else "true_negative"
        about = {"lambda": lam, "dataset": dataset, "kind": kind, "n_fits": len(fits)}
        for z in np.union1d(THRESHOLDS, [threshold]):
            for criterion, flagged in criteria_of(fits, z).items():
                share, low, high = rate(flagged == is_inconsistent)
                rows.append(about | {"criterion": criterion, "threshold": z, "rate": share, "low": low, "high": high})
    return rows


def roc_of_fits(flags: pd.DataFrame, used: Sequence[StatisticColumn], alpha: float) -> list[Row]:
    """Against α, how often each statistic with its own p-value rejects a dataset, and how often the verdict does."""
    p_columns = {statistic.label: statistic.p_column or statistic.toys_column for statistic in used if statistic.label}
    p_columns["flagged"] = "p_global"
    rows = []
    for (lam, dataset), fits in flags.groupby(["lambda", "dataset"], sort=False):
        for test, column in p_columns.items():
            if column and fits[column].notna().all():
                about = {"lambda": lam, "group": dataset, "test": test}
                rows += [row | about for row in power.roc(fits[column].to_numpy(float), alpha)]
    for lam, fits in flags.groupby("lambda", sort=False):
        of_any_dataset = fits.groupby("fit")["p_global"].min().to_numpy(float)
        rows += [row | {"lambda": lam, "group": "total", "test": "flagged"} for row in power.roc(of_any_dataset, alpha)]
    return rows


def with_kinds(roc: pd.DataFrame, faults: pd.DataFrame, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """These rates with their `kind`: a `detection` if the group is truly inconsistent, and else a `false_alarm`."""
    members = {"total": list(faults.loc[faults["role"] != "out", "dataset"]), **groups}
    pairs = zip(roc["group"], roc["lambda"], strict=True)
    is_inconsistent = [_is_inconsistent(faults, members[group], lam) for group, lam in pairs]
    return roc.assign(kind=np.where(is_inconsistent, "detection", "false_alarm"))


def sensitivity(powers: pd.DataFrame) -> list[Row]:
    """For each test of an inconsistent group, the λ below which it detects nine universes in ten."""
    rows = []
    for (group, test), rates in powers[powers["lambda"] <= 1].groupby(["group", "test"], sort=False):
        if (rates["kind"] == "detection").any():
            weakest = power.weakest(rates["lambda"].to_numpy(float), rates["rate"].to_numpy(float))
            rows.append({"group": group, "test": test, "weakest_lambda": weakest, "best_rate": rates["rate"].max()})
    return rows


def _is_inconsistent(faults: pd.DataFrame, datasets: Collection[str], lam: float) -> bool:
    return bool(faults.loc[(faults["lambda"] == lam) & faults["dataset"].isin(datasets), "inconsistent"].any())
