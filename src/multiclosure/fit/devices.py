"""The device on which torch computes, and the precision with which it does."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import ArrayLike

from multiclosure.errors import StudyError

CPU = torch.device("cpu")


def open_device(name: str) -> torch.device:
    """Open `cpu` or `cuda`. A job that was meant for a GPU never falls back to the CPU, where it would crawl."""
    if name == "cuda":
        try:
            torch.ones(1, device=name).sum().item()
        except (AssertionError, RuntimeError) as error:
            raise StudyError(
                f"This job is to run on a GPU, and torch {torch.__version__} cannot use one here "
                f"({str(error).strip().splitlines()[0]}). Install a CUDA build of torch that suits the driver, or "
                "run on CPUs, with `device: cpu` or `--profile slurm`."
            ) from error
    return torch.device(name)


@contextlib.contextmanager
def training_arithmetic() -> Iterator[None]:
    """Compute in full single precision, with no TF32. Flush denormals, which are slow and too small to matter."""
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def single(array: ArrayLike, device: torch.device = CPU) -> torch.Tensor:
    """Copy an array to the device, in single precision."""
    return torch.from_numpy(np.array(array, dtype=np.float32, order="C")).to(device)
