"""How a measured quantity lies about its true value, over the universes of a closure test."""

import numpy as np
import pandas as pd


def calibration(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The bias, the pulls and the coverage of the rows with each value of the columns `by`.

    Args:
        rows: One for each universe and quantity, with its `value`, `error` and `truth`.
        by: The columns that name a quantity and a λ.

    Returns:
        Those columns; `truth`; the `mean` value and `bias`, with their statistical `bias_error`; the mean quoted
        `error`; the mean `pull` and the `rms_pull`; the `coverage`, or share within one quoted error; `n_fits`.
    """
    pulls = (rows["value"] - rows["truth"]) / rows["error"]
    table = (
        rows.assign(bias=rows["value"] - rows["truth"], pull=pulls, square=pulls**2, covered=pulls.abs() <= 1)
        .groupby(by, as_index=False, sort=False)
        .agg(
            truth=("truth", "first"),
            mean=("value", "mean"),
            bias=("bias", "mean"),
            bias_error=("bias", "sem"),
            error=("error", "mean"),
            pull=("pull", "mean"),
            rms_pull=("square", "mean"),
            coverage=("covered", "mean"),
            n_fits=("value", "size"),
        )
    )
    return table.assign(rms_pull=np.sqrt(table["rms_pull"]))


def of_luminosities(luminosities: pd.DataFrame) -> pd.DataFrame:
    """The `calibration` of rows of the table `luminosities` by λ, channel and mass, in units of the true values."""
    truth = luminosities["truth"]
    relative = luminosities.assign(
        value=luminosities["mean"] / truth, error=luminosities["std"] / truth.abs(), truth=1.0
    )
    return calibration(relative, ["lambda", "channel", "mass"])
