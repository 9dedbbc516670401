"""Fitted PDFs, or a table's parameters, as rows of tables."""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.estimators import quantiles
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import FittedArm
from multiclosure.rows import Row, columns_to_rows
from multiclosure.theory import grid

PARTONS = {"u": 2, "ubar": -2, "d": 1, "dbar": -1, "s": 3, "sbar": -3, "c": 4}
BOTH_BASES = np.vstack(
    [np.eye(len(grid.FLAVOURS)), grid.TO_PARTONS[[grid.PARTONS.index(code) for code in PARTONS.values()]]]
)
DATA_REGION = (grid.X > 1e-4) & (grid.X < 0.8)


def flatten(inputs: Inputs, pdfs: FloatArray) -> FloatArray:
    """(..., places), in the evolution basis and then the flavour basis."""
    return (pdfs if inputs.parameters else BOTH_BASES @ pdfs).reshape(*pdfs.shape[:-2], -1)


def places(inputs: Inputs) -> dict[str, np.typing.NDArray[np.generic]]:
    """The columns that name each place."""
    if inputs.parameters:
        return {"parameter": np.array(inputs.parameters)}
    return {"flavour": np.repeat([*grid.FLAVOURS, *PARTONS], grid.NODES), "x": np.tile(grid.X, len(BOTH_BASES))}


def judged(inputs: Inputs) -> np.typing.NDArray[np.bool_]:
    """The places where data have a say: every parameter, or the evolution basis at moderate x."""
    if inputs.parameters:
        return np.ones(len(inputs.parameters), bool)
    return np.outer(np.arange(len(BOTH_BASES)) < len(grid.FLAVOURS), DATA_REGION).ravel()


def describe(fitted: FittedArm, inputs: Inputs, ns: Sequence[int]) -> tuple[list[Row], FloatArray]:
    """Each fit's mean and standard deviation at every place, and its ξ_nσ (fits, ns) there."""
    rows, shares, truth, kept = [], [], flatten(inputs, inputs.truth), judged(inputs)
    for fit in sorted(fitted.survivors):
        values = flatten(inputs, fitted.pdfs(fit))
        mean, std = values.mean(axis=0), values.std(axis=0, ddof=1)
        rows += columns_to_rows(
            places(inputs) | {"fit": fit, "n_replicas": len(values), "truth": truth, "mean": mean, "std": std}
        )
        shares.append(quantiles.shares((mean - truth)[kept], std[kept], ns))
    return rows, np.array(shares)
