"""From the statistics of all tests to each universe's p-values, and to the verdict on each dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from multiclosure.arrays import FloatArray
from multiclosure.flagging import calibration
from multiclosure.flagging.methods.interface import ROW_COLUMNS, FlaggingTest, Joined, StatisticColumn


def statistics_table(tests: Sequence[FlaggingTest], joined: Joined, *, of_nulls: bool) -> pd.DataFrame:
    """A row for each λ, universe and tested dataset, with the statistics of all tests."""
    values = [test.values(joined, of_nulls=of_nulls) for test in tests]
    table, *others = [of_test for of_test in values if of_test is not None]
    for other in others:
        merged = table.merge(other, on=ROW_COLUMNS, how="left", suffixes=("_so_far", ""))
        # A refit has its own n_σ of the plain fit, from the replicas that survive in both.
        in_both = table.columns.intersection(other.columns).difference(ROW_COLUMNS)
        table = merged.assign(**{column: merged[column].fillna(merged.pop(f"{column}_so_far")) for column in in_both})
    return table


def calibrated(
    observed: pd.DataFrame, nulls: pd.DataFrame | None, used: Sequence[StatisticColumn], alpha: float
) -> pd.DataFrame:
    """The table `flags`: the `observed` statistics with their p-values, and the verdict of all tests together.

    `p_global` is corrected for the number of datasets and tests, so that consistent data have any dataset `flagged`
    with a chance of at most `alpha`. It comes from the `nulls`, or without them from the joint test's toys alone.
    """
    (of_toys,) = (statistic.toys_column for statistic in used if statistic.toys_column)
    if nulls is None:
        flags = observed.assign(p_global=observed[of_toys])
    else:
        parts = [
            _at_one_lambda(tested, nulls[nulls["lambda"] == lam], used, alpha)
            for lam, tested in observed.groupby("lambda", sort=False)
        ]
        flags = pd.concat(parts, ignore_index=True)
        # Beyond all null universes, toys say how far. A p-value below u still needs one of theirs below u.
        is_beyond = calibration.rejects(flags["p_global"].to_numpy(), 1 / (1 + nulls["fit"].nunique()))
        flags["p_global"] = flags["p_global"].mask(is_beyond, flags[["p_global", of_toys]].min(axis=1))
    return flags.assign(flagged=calibration.rejects(flags["p_global"].to_numpy(), alpha))


def _at_one_lambda(
    tested: pd.DataFrame, nulls: pd.DataFrame, used: Sequence[StatisticColumn], alpha: float
) -> pd.DataFrame:
    observed = {statistic: _by_universe(tested, statistic) for statistic in used}
    null = {statistic: _by_universe(nulls, statistic) for statistic in used}
    datasets = pd.Index(tested["dataset"])
    fit_of_row = tested["fit"].to_numpy()
    dataset_of_row = datasets.unique().sort_values().get_indexer(datasets)

    p_global = []
    for fit in range(tested["fit"].nunique()):
        significances = [_significances(statistic, observed[statistic][fit], null[statistic]) for statistic in used]
        p_global.append(calibration.corrected(np.max(significances, axis=0)))
    columns = {"p_global": np.array(p_global)[fit_of_row, dataset_of_row]}

    for statistic in used:
        is_missing = tested[statistic.column].isna()
        by_dataset = list(zip(observed[statistic].T, null[statistic].T, strict=True))
        if statistic.p_column:
            p_values = np.transpose([calibration.p_values(found, simulated) for found, simulated in by_dataset])
            columns[statistic.p_column] = np.where(is_missing, np.nan, p_values[fit_of_row, dataset_of_row])
        if statistic.threshold_column:
            thresholds = np.array([calibration.threshold(simulated, alpha) for _, simulated in by_dataset])
            columns[statistic.threshold_column] = np.where(is_missing, np.nan, thresholds[dataset_of_row])
    return tested.assign(**columns)


def _by_universe(table: pd.DataFrame, statistic: StatisticColumn) -> FloatArray:
    """The statistic (universes, datasets), with the datasets by name. It is zero where a dataset has none."""
    return np.ascontiguousarray(table.pivot(index="fit", columns="dataset", values=statistic.column).fillna(0))


def _significances(statistic: StatisticColumn, observed: FloatArray, null: FloatArray) -> FloatArray:
    """The statistics (1 + nulls, datasets) of one universe and then of the null ones, in standard deviations."""
    return np.vstack([observed, null]) if statistic.is_significance else calibration.standardise(observed, null)
