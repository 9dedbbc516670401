"""Where a study's replicas are fitted. Planning must know, and must not import torch."""

import functools
import shutil
from typing import Literal

from multiclosure.card.study import Study
from multiclosure.errors import StudyError
from multiclosure.processes import call_isolated

Where = Literal["here", "cluster", "gpu cluster"]


def choose(study: Study, where: Where = "here") -> str:
    """`cpu` or `cuda`, for the card's `device`."""
    if not study.fitted_model.is_trained:
        return "cpu"
    if where == "gpu cluster":
        if study.device == "cpu":
            raise StudyError("The card has `device: cpu`, and this profile asks for GPUs. Use `--profile slurm`.")
        return "cuda"
    if study.device != "auto":
        return study.device
    return "cuda" if where == "here" and _has_gpu() else "cpu"


@functools.cache
def _has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    try:
        call_isolated(_use_gpu)
    except RuntimeError:
        return False
    return True


def _use_gpu() -> None:
    import torch

    torch.ones(1, device="cuda").sum().item()
