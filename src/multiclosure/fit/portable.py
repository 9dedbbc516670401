"""A fit's inputs, some replicas' draws and a network's settings, in a file that numpy alone can read.

It lets `selftest.py` run on a machine that has little else.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from multiclosure import files
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.fit.fitter import Fitter
from multiclosure.fit.inputs import Constraint, FitInputs, Hadronic, ReplicaDraws
from multiclosure.fit.network_fitter import NetworkFitter
from multiclosure.fit.settings import Optimiser, Settings
from multiclosure.theory import forward

_INPUT_ARRAYS = "x", "quadrature", "tables", "ratios", "denominators", "integrability", "node_uses"
_DRAW_ARRAYS = [field.name for field in fields(ReplicaDraws) if field.name != "own_covariance"]


def save(path: Path, inputs: FitInputs, draws: Sequence[ReplicaDraws], fitter: Fitter) -> None:
    """Write the file. `fitter` must be a `NetworkFitter`, and the one that made the `draws`."""
    if not isinstance(fitter, NetworkFitter):
        raise StudyError("The self-test starts from a network. Save the inputs of a study with `model.kind: network`.")
    arrays: dict[str, Any] = {name: getattr(inputs, name) for name in _INPUT_ARRAYS}
    arrays |= {name: [getattr(draw, name) for draw in draws] for name in _DRAW_ARRAYS}
    arrays["fitter"] = json.dumps(asdict(fitter))
    arrays["splits_diagonally"] = inputs.splits_diagonally
    arrays["submatrices"] = len(inputs.covariance.blocks)
    for k, (rows, matrix) in enumerate(inputs.covariance.submatrices()):
        arrays[f"rows{k}"] = rows
        arrays[f"covariance{k}"] = matrix
    arrays["strongest"] = [constraint.strongest for constraint in inputs.positivity]
    for k, constraint in enumerate(inputs.positivity):
        arrays[f"positivity{k}"] = constraint.tables
    arrays["hadronic"] = len(inputs.hadronic)
    for k, dataset in enumerate(inputs.hadronic):
        arrays[f"hadronic{k}"] = dataset.rows
        arrays |= {f"hadronic{k}/{name}": value for name, value in forward.to_row(dataset.observable).items()}
    with files.atomic(path) as stream:
        np.savez_compressed(stream, **arrays)


def load(path: Path) -> tuple[FitInputs, list[ReplicaDraws], NetworkFitter]:
    """Read what `save` wrote."""
    with np.load(path) as arrays:
        if not {"fitter", *_INPUT_ARRAYS} <= set(arrays):
            raise StudyError(f"{path} lacks some inputs. Write it anew with `multiclosure benchmark STUDY --save`.")
        inputs = FitInputs(
            covariance=Metric.of((arrays[f"rows{k}"], arrays[f"covariance{k}"]) for k in range(arrays["submatrices"])),
            positivity=[Constraint(arrays[f"positivity{k}"], end) for k, end in enumerate(arrays["strongest"])],
            hadronic=[_hadronic(arrays, f"hadronic{k}") for k in range(arrays["hadronic"])],
            splits_diagonally=bool(arrays["splits_diagonally"]),
            **{name: arrays[name] for name in _INPUT_ARRAYS},
        )
        by_field = [arrays[name] for name in _DRAW_ARRAYS]
        draws = [ReplicaDraws(*values) for values in zip(*by_field, strict=True)]
        return inputs, draws, _fitter(json.loads(str(arrays["fitter"])))


def _hadronic(arrays: Mapping[str, Any], key: str) -> Hadronic:
    prefix = f"{key}/"
    row = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
    return Hadronic(arrays[key], forward.from_row(row))


def _fitter(stored: Mapping[str, Any]) -> NetworkFitter:
    return NetworkFitter(
        hidden_layers=tuple(stored["hidden_layers"]),
        activation=stored["activation"],
        exponents=tuple((tuple(alpha), tuple(beta)) for alpha, beta in stored["exponents"]),
        settings=Settings(**stored["settings"]),
        optimiser=Optimiser(**stored["optimiser"]),
        scaling_points=stored["scaling_points"],
    )
