"""What jobs cost, and what they ask a cluster for. docs/performance.md has the measurements behind these numbers.

A request allows for a core three times as slow as the one measured, and doubles with each retry.
"""

import math
from collections.abc import Mapping
from typing import Any

SECONDS_PER_REPLICA_EPOCH = 27e-6
SHARE_OF_EPOCHS_USED = 0.7
SECONDS_PER_RESAMPLED_REPLICA = 2e-4
SLOW_CORE = 3
START_MINUTES = 10
CUDA_MEGABYTES = 4000  # of the host, for the libraries


def fit_seconds(replicas: int, epochs: int) -> float:
    """The typical time to fit these on one core."""
    return replicas * epochs * SHARE_OF_EPOCHS_USED * SECONDS_PER_REPLICA_EPOCH


def fit_minutes(replicas: int, epochs: int, attempt: int) -> int:
    """A GPU job gets the time that one core would need."""
    return _minutes(fit_seconds(replicas, epochs) / SHARE_OF_EPOCHS_USED, attempt)


def fit_megabytes(replicas: int, device: str, attempt: int) -> int:
    return (1200 + replicas // 4 + (CUDA_MEGABYTES if device == "cuda" else 0)) * 2 ** (attempt - 1)


def estimate_minutes(card: Mapping[str, Any], attempt: int) -> int:
    resampled = card["fits"] * (card["replicas"] + 20) * card["estimators"]["bootstrap"]
    return _minutes(resampled * SECONDS_PER_RESAMPLED_REPLICA, attempt)


def estimate_megabytes(card: Mapping[str, Any], attempt: int) -> int:
    return math.ceil(1200 + card["fits"] * (0.5 + 0.03 * card["replicas"])) * 2 ** (attempt - 1)


def _minutes(seconds: float, attempt: int) -> int:
    return math.ceil(START_MINUTES + SLOW_CORE * seconds / 60) * 2 ** (attempt - 1)
