"""What the report says of the fits as a whole: how they trained, and how well they describe their data."""

import pandas as pd

from multiclosure.fit import vetoes


def training_medians(replicas: pd.DataFrame) -> pd.Series:
    """The median best epoch and χ²/N of those rows of the table `replicas` that pass the vetoes, by column.

    A median is NaN if no replica has that value, as for the validation χ² of a fit that trains on all points.
    """
    columns = ["best_epoch", "chi2_training", "chi2_validation", "chi2_level1"]
    survivors = replicas.loc[replicas["status"] == vetoes.OK, columns]
    return survivors.dropna(axis=1, how="all").median().reindex(columns)


def count_never_positive(replicas: pd.DataFrame) -> int:
    """How many rows of the table `replicas` were trained and kept, although positivity held at none of their epochs."""
    is_kept = replicas["status"] == vetoes.OK
    return int((is_kept & replicas["best_epoch"].isna() & replicas["stop_epoch"].notna()).sum())


def mean_fitted_chi2(universes: pd.DataFrame) -> float:
    """The mean χ²/N of the central predictions against all the fitted data, from the table `universes`."""
    return universes.loc[universes["group"] == "in_sample", "chi2"].mean()


def worst_fitted(universes: pd.DataFrame) -> tuple[str, float, float]:
    """The fitted dataset with the largest mean n_σ in these rows of `universes`: its name, mean χ²/N and mean n_σ."""
    fitted = universes[universes["role"].isin(["in", "inconsistent"])]
    means = fitted.groupby("group")[["chi2", "n_sigma"]].mean()
    name = str(means["n_sigma"].idxmax())
    return name, means["chi2"][name], means["n_sigma"][name]
