"""From the statistics of all tests to each universe's p-values, and to the verdict on each dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from multiclosure.arrays import BoolArray, FloatArray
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
    if nulls is None:
        (of_toys,) = (statistic.toys_column for statistic in used if statistic.toys_column)
        flags = observed.assign(p_global=observed[of_toys])
    else:
        parts = [
            _at_one_lambda(tested, nulls[nulls["lambda"] == lam], used, alpha)
            for lam, tested in observed.groupby("lambda", sort=False)
        ]
        flags = pd.concat(parts, ignore_index=True)
    return flags.assign(flagged=calibration.rejects(flags["p_global"].to_numpy(), alpha))


def _at_one_lambda(
    tested: pd.DataFrame, nulls: pd.DataFrame, used: Sequence[StatisticColumn], alpha: float
) -> pd.DataFrame:
    observed = {statistic: _by_universe(tested, statistic) for statistic in used}
    null = {statistic: _by_universe(nulls, statistic) for statistic in used}
    datasets = pd.Index(tested["dataset"])
    fit_of_row = tested["fit"].to_numpy()
    dataset_of_row = datasets.unique().sort_values().get_indexer(datasets)

    (joint,) = (statistic for statistic in used if statistic.toys_column)
    of_nulls, is_led_by_joint = [], []
    for fit in range(tested["fit"].nunique()):
        significances = [_significances(statistic, observed[statistic][fit], null[statistic]) for statistic in used]
        largest = np.max(significances, axis=0)
        of_nulls.append(calibration.corrected(largest))
        is_led_by_joint.append(observed[joint][fit] == largest[0])
    rows = fit_of_row, dataset_of_row
    p_global = _with_toys(
        np.array(of_nulls)[rows],
        len(null[joint]),
        tested[joint.toys_column].to_numpy(),
        np.array(is_led_by_joint)[rows],
    )
    columns = {"p_global": p_global}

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


def _with_toys(of_nulls: FloatArray, n_nulls: int, of_toys: FloatArray, is_led_by_joint: BoolArray) -> FloatArray:
    """Sharpen the corrected p-values from a few null universes with those from the joint test's many toys.

    Beyond all null universes, the toys say how far. Where the joint test has the largest statistic, they also overrule
    null universes that happen to lie low. Neither raises the chance of a p-value below u above u.
    """
    is_beyond = calibration.rejects(of_nulls, 1 / (1 + n_nulls))
    p_values = np.where(is_beyond, np.minimum(of_nulls, of_toys), of_nulls)
    return np.where(is_led_by_joint, np.maximum(p_values, of_toys), p_values)


def _by_universe(table: pd.DataFrame, statistic: StatisticColumn) -> FloatArray:
    """The statistic (universes, datasets), with the datasets by name. It is zero where a dataset has none."""
    return np.ascontiguousarray(table.pivot(index="fit", columns="dataset", values=statistic.column).fillna(0))


def _significances(statistic: StatisticColumn, observed: FloatArray, null: FloatArray) -> FloatArray:
    """The statistics (1 + nulls, datasets) of one universe and then of the null ones, in standard deviations."""
    return np.vstack([observed, null]) if statistic.is_significance else calibration.standardise(observed, null)
