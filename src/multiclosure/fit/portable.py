"""A problem and some replicas in a file that numpy alone can read, for machines that have little else."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from multiclosure import files
from multiclosure.fit.inputs import Constraint, FitInputs, Hadronic, ReplicaDraws
from multiclosure.theory import forward

_ARRAYS = "x", "quadrature", "tables", "ratios", "denominators", "integrability"


def save(path: Path, problem: FitInputs, replicas: Sequence[ReplicaDraws]) -> None:
    arrays: dict[str, Any] = {name: getattr(problem, name) for name in _ARRAYS}
    arrays |= {field.name: [getattr(replica, field.name) for replica in replicas] for field in fields(ReplicaDraws)}
    for k, (rows, matrix) in enumerate(problem.covariance):
        arrays |= {f"rows{k}": rows, f"covariance{k}": matrix}
    arrays |= {f"positivity{k}": each.tables for k, each in enumerate(problem.positivity)}
    for k, data in enumerate(problem.hadronic):
        arrays |= {f"hadronic{k}/{name}": part for name, part in forward.to_row(data.observable).items()}
        arrays[f"hadronic{k}"] = data.rows
    with files.atomic(path) as stream:
        np.savez_compressed(
            stream, blocks=len(problem.covariance), strongest=[each.strongest for each in problem.positivity], **arrays
        )


def _under(arrays: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def load(path: Path) -> tuple[FitInputs, list[ReplicaDraws]]:
    with np.load(path) as arrays:
        problem = FitInputs(
            covariance=[(arrays[f"rows{k}"], arrays[f"covariance{k}"]) for k in range(arrays["blocks"])],
            positivity=[Constraint(arrays[f"positivity{k}"], each) for k, each in enumerate(arrays["strongest"])],
            hadronic=[
                Hadronic(arrays[name], forward.from_row(_under(arrays, f"{name}/")))
                for name in arrays
                if name.startswith("hadronic") and "/" not in name
            ],
            **{name: arrays[name] for name in _ARRAYS},
        )
        return problem, [
            ReplicaDraws(*row) for row in zip(*(arrays[field.name] for field in fields(ReplicaDraws)), strict=True)
        ]
