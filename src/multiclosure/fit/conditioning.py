"""Each replica's χ² of the hadronic data, given the linear data with which they share systematics.

For linear points L and hadronic points H, χ² is that of L alone, plus that of r_H − A·r_L with A = C_HL·C_LL⁻¹ under
the covariance that is left. So the linear data stay compressed, and only shift the hadronic predictions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from multiclosure.arrays import IntArray
from multiclosure.fit.inputs import FitInputs, ReplicaDraws

CHUNK = 64


@dataclass
class Conditioned:
    """One block: χ² = |whiteners·(prediction[rows] − shifts·pdf − data)|². Each tensor has the replicas first.

    A whitener mixes no training point with a validation point, so it serves both. `shifts` is None if L is empty.
    """

    rows: IntArray
    whiteners: Tensor
    data: Tensor
    shifts: Tensor | None


def condition(
    problem: FitInputs, replicas: Sequence[ReplicaDraws], device: torch.device, dtype: torch.dtype
) -> list[Conditioned]:
    """The blocks that have hadronic rows, set up in double precision."""
    every, masks = (
        torch.tensor(np.array([getattr(r, key) for r in replicas]), device=device) for key in ("data", "training")
    )
    blocks = []
    for rows, matrix in problem.covariance:
        if not (hadronic := np.isin(rows, problem.hadronic_rows)).any():
            continue
        order, n = np.argsort(hadronic, kind="stable"), np.count_nonzero(~hadronic)
        points, whole, tables, identity = (
            torch.tensor(each, device=device)
            for each in (
                rows[order],
                matrix[np.ix_(order, order)],
                problem.tables[rows[~hadronic]],
                np.eye(hadronic.sum()),
            )
        )
        chunks = []
        for data, mask in zip(torch.split(every[:, points], CHUNK), torch.split(masks[:, points], CHUNK), strict=True):
            lower = torch.linalg.cholesky(whole * (mask[:, :, None] == mask[:, None]))
            a = torch.linalg.solve_triangular(lower[:, :n, :n], lower[:, n:, :n], upper=False, left=False)
            whiteners = torch.linalg.solve_triangular(lower[:, n:, n:], identity, upper=False)
            shifted = data[:, n:] - (a @ data[:, :n, None])[..., 0]
            chunks.append([each.to(dtype) for each in (whiteners, shifted, a @ tables if n else a)])
        whiteners, shifted, shifts = map(torch.cat, zip(*chunks, strict=True))
        blocks.append(Conditioned(rows[hadronic], whiteners, shifted, shifts if n else None))
    return blocks
