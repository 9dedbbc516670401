"""Each replica's χ² of the hadronic data, given the linear data with which they share systematics.

For linear points L and hadronic points H, χ² is that of L alone, plus that of r_H − A·r_L with A = C_HL·C_LL⁻¹ under
the conditional covariance C_HH − A·C_LH, where r are the residuals. So the linear data stay compressed, and only shift
the hadronic predictions.

In the diagonal split, each eigenvector of such a submatrix mixes both kinds of point. So `rotate` keeps the whole
submatrix, whose matrices are then the same for all replicas.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import FloatArray, IntArray, merged
from multiclosure.fit.forms import LARGEST_MATRIX
from multiclosure.fit.inputs import FitInputs, ReplicaDraws, with_small_ones_joined

CHUNK_ENTRIES = 2**26
"""Replicas are set up together for as long as their matrices have no more entries than this."""


@dataclass(frozen=True)
class Conditioned:
    """The hadronic `rows` of one submatrix of the covariance: χ² = |whiteners·(prediction − shifts·pdf − data)|²."""

    rows: IntArray
    whiteners: Tensor
    """(replicas, rows, rows). A whitener mixes no training point with a validation point, so it serves both."""
    data: Tensor
    """The hadronic data less A times the linear data, as (replicas, rows)."""
    shifts: Tensor | None
    """A times the FK table of the linear points, as (replicas, rows, columns), or None if there are no such points."""


@dataclass(frozen=True)
class Rotated:
    """One submatrix that has the hadronic `rows`, and the other rows `linear`, along its eigenvectors.

    The whitened residuals are of_hadronic·(prediction − data) + of_pdf·pdf − of_linear·data.
    """

    rows: IntArray
    linear: IntArray
    eigenvectors: IntArray
    """Their positions in a training mask."""
    of_hadronic: FloatArray
    """(eigenvectors, rows)."""
    of_linear: FloatArray
    """(eigenvectors, linear)."""
    of_pdf: FloatArray | None
    """`of_linear` times the FK table, as (eigenvectors, columns), or None if there are no linear points."""


def rotate(inputs: FitInputs) -> list[Rotated]:
    """Set up each submatrix that has hadronic rows, for the diagonal split."""
    rotated = []
    for rows, block in inputs.diagonal_metric.blocks:
        whitener = block.whitener
        is_hadronic = np.isin(rows, inputs.hadronic_rows)
        if is_hadronic.any():
            linear = rows[~is_hadronic]
            of_linear = whitener[:, ~is_hadronic]
            of_pdf = of_linear @ inputs.tables[linear] if len(linear) else None
            rotated.append(Rotated(rows[is_hadronic], linear, rows, whitener[:, is_hadronic], of_linear, of_pdf))
    return rotated


def common_blocks(inputs: FitInputs, draws: Sequence[ReplicaDraws]) -> list[IntArray]:
    """The rows of the smallest submatrices with hadronic points that are independent for all these replicas."""
    blocks = [rows for own, _ in inputs.by_covariance(draws) for rows in own.hadronic_blocks]
    return with_small_ones_joined(merged(blocks, len(inputs.tables)))


def condition(
    inputs: FitInputs, draws: Sequence[ReplicaDraws], device: torch.device, dtype: torch.dtype
) -> list[Conditioned]:
    """Set up each submatrix that has hadronic rows in double precision, and return it in `dtype`."""
    if len(draws) == 1 and device.type == "cpu":
        ((own, _),) = inputs.by_covariance(draws)
        if max(map(len, own.hadronic_blocks)) > LARGEST_MATRIX:
            return [_condition_by_precision(own, rows, draws[0], dtype) for rows in own.hadronic_blocks]
    data = torch.tensor(np.array([draw.data for draw in draws]), device=device)
    training = torch.tensor(np.array([draw.training for draw in draws]), device=device)
    if len({draw.own_covariance for draw in draws}) == 1:
        ((own, _),) = inputs.by_covariance(draws)
        return [_condition_submatrix(own, *submatrix, data, training, dtype) for submatrix in own.hadronic_covariance]
    blocks = common_blocks(inputs, draws)
    by_run = [
        [
            _condition_submatrix(own, rows, own.covariance.covariance_of(rows), data[run], training[run], dtype)
            for rows in blocks
        ]
        for own, run in inputs.by_covariance(draws)
    ]
    return [_joined(runs) for runs in zip(*by_run, strict=True)]


def _condition_by_precision(inputs: FitInputs, rows: IntArray, draw: ReplicaDraws, dtype: torch.dtype) -> Conditioned:
    """Condition one replica's block through its metric, for a block that a few systematics tie to nearly all the data.

    With Ω = C⁻¹ for the points of one side of the split, the conditional covariance is Ω_HH⁻¹, and A = −Ω_HH⁻¹·Ω_HL.
    """
    is_hadronic = np.isin(rows, inputs.hadronic_rows)
    hadronic, linear = rows[is_hadronic], rows[~is_hadronic]
    of_linear = np.zeros((len(inputs.tables), inputs.n_columns + 1))
    of_linear[linear] = np.column_stack([inputs.tables[linear], draw.data[linear]])
    whitener = np.zeros((len(hadronic), len(hadronic)))
    regressed = np.zeros((len(hadronic), inputs.n_columns + 1))
    for side in draw.training, ~draw.training:
        metric = inputs.covariance.restricted(side & np.isin(np.arange(len(side)), rows))
        if (inside := side[hadronic]).any():
            lower = torch.linalg.cholesky(torch.from_numpy(metric.precision_of(hadronic[inside])))
            whitener[np.ix_(inside, inside)] = lower.numpy().T
            coupling = torch.from_numpy(metric.weigh(of_linear)[hadronic[inside]])
            regressed[inside] = -torch.cholesky_solve(coupling, lower).numpy()
    arrays = whitener, draw.data[hadronic] - regressed[:, -1], regressed[:, :-1]
    whiteners, data, shifts = (torch.tensor(array[None], dtype=dtype) for array in arrays)
    return Conditioned(hadronic, whiteners, data, shifts if len(linear) else None)


def _joined(runs: Sequence[Conditioned]) -> Conditioned:
    """One submatrix for the replicas of all these runs."""
    shifts = [run.shifts for run in runs if run.shifts is not None]
    whiteners = torch.cat([run.whiteners for run in runs])
    return Conditioned(
        runs[0].rows, whiteners, torch.cat([run.data for run in runs]), torch.cat(shifts) if shifts else None
    )


def _condition_submatrix(
    inputs: FitInputs, rows: IntArray, matrix: FloatArray, all_data: Tensor, all_masks: Tensor, dtype: torch.dtype
) -> Conditioned:
    """Condition the hadronic points among these `rows`, whose covariance is `matrix`, on the linear ones.

    With the linear points first, let K be the Cholesky factor of the covariance. Then A = K_HL·K_LL⁻¹, and the
    conditional covariance is K_HH·K_HHᵀ.
    """
    device = all_data.device
    is_hadronic = np.isin(rows, inputs.hadronic_rows)
    order = np.argsort(is_hadronic, kind="stable")
    n_linear = np.count_nonzero(~is_hadronic)
    linear = slice(n_linear)
    hadronic = slice(n_linear, None)
    points = torch.tensor(rows[order], device=device)
    covariance = torch.tensor(matrix[np.ix_(order, order)], device=device)
    fk_table = torch.tensor(inputs.tables[rows[~is_hadronic]], device=device)
    identity = torch.tensor(np.eye(is_hadronic.sum()), device=device)

    whiteners = []
    shifted_data = []
    shifts = []
    chunk = max(CHUNK_ENTRIES // matrix.size, 1)
    for start in range(0, len(all_data), chunk):
        data = all_data[start : start + chunk, points]
        mask = all_masks[start : start + chunk, points]
        in_same_set = mask[:, :, None] == mask[:, None]
        lower = torch.linalg.cholesky(covariance * in_same_set)
        regression = torch.linalg.solve_triangular(
            lower[:, linear, linear], lower[:, hadronic, linear], upper=False, left=False
        )
        whiteners.append(torch.linalg.solve_triangular(lower[:, hadronic, hadronic], identity, upper=False).to(dtype))
        shifted_data.append((data[:, hadronic] - (regression @ data[:, linear, None])[..., 0]).to(dtype))
        if n_linear:
            shifts.append((regression @ fk_table).to(dtype))
    return Conditioned(
        rows[is_hadronic], torch.cat(whiteners), torch.cat(shifted_data), torch.cat(shifts) if n_linear else None
    )
