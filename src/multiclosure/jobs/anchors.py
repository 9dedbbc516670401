"""Measured data have no truth. Their own fit, the anchor, stands for it: as t0, and as the null universes' truth."""

from dataclasses import replace

import numpy as np

from multiclosure.fit import vetoes
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import checked_fits
from multiclosure.plan import Arm
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout


def write_anchor(layout: Layout, arm: Arm) -> None:
    """The mean of the replicas of one t0 iteration."""
    (rows,) = checked_fits(layout, arm, ["pdf"])
    mean = np.mean([row["pdf"] for row in rows if row["status"] == vetoes.OK], axis=0)
    parquet.write(layout.anchor(arm), [{"pdf": mean}], schemas.ANCHOR, made_from=layout.key)


def load(layout: Layout, arm: Arm, *, whole: bool = False, to_fit: bool = False) -> Inputs:
    """The inputs of an arm: those of the fits, or the view's `whole` ones, with out-of-sample data and any prior."""
    inputs = Inputs.read((layout.view if whole else layout.fits) / "inputs.parquet", to_fit=to_fit)
    if not inputs.measured:
        return inputs
    if (before := layout.before(arm)) is None:
        return replace(inputs, true_values={data.name: data.values for data in inputs.data})
    return replace(
        inputs, truth=parquet.rows(parquet.read(layout.anchor(before)))[0]["pdf"].reshape(inputs.truth.shape)
    )
