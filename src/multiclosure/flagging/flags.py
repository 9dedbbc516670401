"""From the statistics of all tests to each universe's p-values, and to the verdict on each dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from multiclosure.arrays import FloatArray
from multiclosure.flagging import calibration
from multiclosure.flagging.tests.interface import KEYS, FlaggingTest, Joined, Statistic


def statistics(tests: Sequence[FlaggingTest], joined: Joined, *, of_nulls: bool) -> pd.DataFrame:
    """A row for each λ, universe and tested dataset, with the statistics of all tests."""
    values = [test.values(joined, of_nulls=of_nulls) for test in tests]
    table, *others = [of_test for of_test in values if of_test is not None]
    rows = pd.MultiIndex.from_frame(table[KEYS])
    for other in others:
        aligned = other.set_index(KEYS).reindex(rows)
        table = table.assign(**{str(column): aligned[column].to_numpy(float) for column in aligned})
    return table


def calibrated(
    observed: pd.DataFrame, nulls: pd.DataFrame | None, used: Sequence[Statistic], alpha: float
) -> pd.DataFrame:
    """The table `flags`: the `observed` statistics with their p-values, and the verdict of all tests together.

    `p_global` is corrected for the number of datasets and tests, so that consistent data have any dataset `flagged`
    with a chance of at most `alpha`. Without `nulls` there are no p-values.
    """
    if nulls is None:
        own_columns = [column for statistic in used for column in (statistic.threshold_column, statistic.p_column)]
        return observed.assign(**dict.fromkeys([*filter(None, own_columns), "p_global", "flagged"]))
    parts = [
        _at_one_lambda(judged, nulls[nulls["lambda"] == lam], used, alpha)
        for lam, judged in observed.groupby("lambda", sort=False)
    ]
    flags = pd.concat(parts, ignore_index=True)
    return flags.assign(flagged=flags["p_global"] <= alpha + 1e-12)


def _at_one_lambda(judged: pd.DataFrame, nulls: pd.DataFrame, used: Sequence[Statistic], alpha: float) -> pd.DataFrame:
    observed = {statistic: _by_universe(judged, statistic) for statistic in used}
    null = {statistic: _by_universe(nulls, statistic) for statistic in used}
    datasets = pd.Index(judged["dataset"])
    cells = judged["fit"], datasets.unique().sort_values().get_indexer(datasets)

    p_global = []
    for fit in range(judged["fit"].nunique()):
        significances = [_significances(statistic, observed[statistic][fit], null[statistic]) for statistic in used]
        p_global.append(calibration.corrected(np.max(significances, axis=0)))
    columns = {"p_global": np.array(p_global)[cells]}

    for statistic in used:
        is_missing = judged[statistic.column].isna()
        of_datasets = list(zip(observed[statistic].T, null[statistic].T, strict=True))
        if statistic.p_column:
            p_values = np.transpose([calibration.p_values(found, simulated) for found, simulated in of_datasets])
            columns[statistic.p_column] = np.where(is_missing, np.nan, p_values[cells])
        if statistic.threshold_column:
            thresholds = np.array([calibration.threshold(simulated, alpha) for _, simulated in of_datasets])
            columns[statistic.threshold_column] = np.where(is_missing, np.nan, thresholds[cells[1]])
    return judged.assign(**columns)


def _by_universe(table: pd.DataFrame, statistic: Statistic) -> FloatArray:
    """The statistic (universes, datasets), with the datasets by name. It is zero where a dataset has none."""
    return np.ascontiguousarray(table.pivot(index="fit", columns="dataset", values=statistic.column).fillna(0))


def _significances(statistic: Statistic, observed: FloatArray, null: FloatArray) -> FloatArray:
    """One universe's statistics (datasets,) and then the null ones, all in standard deviations."""
    return np.vstack([observed, null]) if statistic.is_significance else calibration.standardise(observed, null)
