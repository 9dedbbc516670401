"""What jobs cost, and what they ask a cluster for. docs/performance.md has the measurements behind these numbers.

A request allows for a core three times as slow as the one measured, and doubles with each retry.
"""

import math
from collections.abc import Mapping
from typing import Any

SECONDS_PER_REPLICA_EPOCH = 27e-6
SECONDS_PER_HADRONIC_ROW, MEGABYTES_PER_HADRONIC_ROW = 1e-7, 0.4
REAL_TABLES = 3
"""How much larger a real theory's hadronic tables are allowed to be than the built-in ones."""
SECONDS_PER_TORCH_EPOCH = 2e-4
SECONDS_PER_LINEAR_REPLICA = {False: 5e-4, True: 0.02}
SECONDS_PER_LEAST_SQUARES_REPLICA = 0.02
SHARE_OF_EPOCHS_USED = 0.7
SECONDS_PER_RESAMPLED_REPLICA = 2e-4
SAMPLES_OF_A_VERDICT = 100
SLOW_CORE = 3
START_MINUTES = 10
CUDA_MEGABYTES = 4000  # of the host, for the libraries


def _hadronic(spec: Mapping[str, Any]) -> int:
    """The cost of the hadronic data, in built-in rows."""
    return spec["hadronic_rows"] * (1 if spec["theory"] == "builtin" else REAL_TABLES)


def fit_seconds(replicas: int, spec: Mapping[str, Any]) -> float:
    """The typical time to fit these on one core."""
    model = spec["model"]
    if "sets" in spec or model["kind"] == "linear":
        return replicas * (0.1 if "sets" in spec else SECONDS_PER_LINEAR_REPLICA[model["prior"] is not None])
    if model.get("optimiser") == "levenberg-marquardt":
        return replicas * SECONDS_PER_LEAST_SQUARES_REPLICA
    if model["kind"] == "network":
        epoch = SECONDS_PER_REPLICA_EPOCH + _hadronic(spec) * SECONDS_PER_HADRONIC_ROW
    else:
        epoch = (SECONDS_PER_TORCH_EPOCH + _hadronic(spec) * 4 * SECONDS_PER_HADRONIC_ROW) * model.get("mutants", 4) / 4
    return replicas * model["epochs"] * SHARE_OF_EPOCHS_USED * epoch


def fit_minutes(replicas: int, spec: Mapping[str, Any], attempt: int) -> int:
    """A GPU job gets the time that one core would need."""
    return _minutes(fit_seconds(replicas, spec) / SHARE_OF_EPOCHS_USED, attempt)


def fit_megabytes(replicas: int, spec: Mapping[str, Any], device: str, attempt: int) -> int:
    tables = math.ceil(_hadronic(spec) * MEGABYTES_PER_HADRONIC_ROW)
    tables += 2000 * (spec["model"]["kind"] in ("genetic", "custom"))  # torch's batch
    return (1200 + tables + replicas // 4 + (CUDA_MEGABYTES if device == "cuda" else 0)) * 2 ** (attempt - 1)


def estimate_minutes(card: Mapping[str, Any], attempt: int) -> int:
    resampled = card["fits"] * (card["replicas"] + 20) * (card["estimators"]["bootstrap"] + SAMPLES_OF_A_VERDICT)
    return _minutes(resampled * SECONDS_PER_RESAMPLED_REPLICA, attempt)


def estimate_megabytes(card: Mapping[str, Any], spec: Mapping[str, Any], attempt: int) -> int:
    tables = 2 * _hadronic(spec) * MEGABYTES_PER_HADRONIC_ROW  # the out-of-sample data too
    return math.ceil(1200 + tables + card["fits"] * (0.5 + 0.03 * card["replicas"])) * 2 ** (attempt - 1)


def test_minutes(card: Mapping[str, Any], attempt: int) -> int:
    tested = card["datasets"] if card["truth"]["measured"] else card["flagging"]["datasets"]
    return _minutes(10 * len(tested), attempt)


def _minutes(seconds: float, attempt: int) -> int:
    return math.ceil(START_MINUTES + SLOW_CORE * seconds / 60) * 2 ** (attempt - 1)
