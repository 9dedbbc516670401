"""Choose what trains the replicas: the fused kernel on a CPU, and the torch trainer on a GPU or in its place."""

import contextlib
import importlib.util
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.fit import custom, genetic, least_squares, network, trainer
from multiclosure.fit.inputs import LEAST_SQUARES, ReplicaDraws, Settings, Trained
from multiclosure.fit.objective import single
from multiclosure.fit.quadratic import Compression

CPU_BATCH, CPU_BYTES = 100, 2**31


def open_device(name: str) -> torch.device:
    """`cpu` or `cuda`. A job that was meant for a GPU never falls back to the CPU, where it would crawl."""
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


def has_kernel(compression: Compression, device: torch.device) -> bool:
    """The kernel needs llvmlite, and an x grid that fills whole vectors."""
    serves = len(compression.problem.x) % 16 == 0
    return device.type == "cpu" and serves and bool(importlib.util.find_spec("llvmlite"))


def batch_size(compression: Compression, settings: Settings, free_bytes: int) -> int:
    """How many replicas fit in this much memory. Their forms count twice, since shrinking a batch copies them."""
    forms = 2 * 2 * (len(compression.gram) + 1) ** 2
    work = 8 * sum(settings.layers) * len(compression.problem.x) + 16 * sum(network.sizes(settings.layers))
    counts = (np.isin(rows, compression.problem.hadronic_rows).sum() for rows, _ in compression.problem.covariance)
    forms += 2 * int(sum(count**2 for count in counts))
    tables = [part for each in compression.problem.hadronic for part in each.observable.parts]
    tables += [each.tables for each in compression.problem.positivity]
    work += 4 * sum(each.shape[0] * each.shape[1] for each in tables)
    work *= settings.mutants if settings.kind == "genetic" else 1
    return max(int(0.8 * (free_bytes - 2**29 - 4 * sum(each.size for each in tables))) // (4 * (forms + work)), 1)


@contextlib.contextmanager
def arithmetic() -> Iterator[None]:
    """Full single precision, with no TF32. Denormals are flushed: they are slow, and too small to matter."""
    torch.set_float32_matmul_precision("highest")
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def start_training(
    compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, device: torch.device
) -> trainer.Trainer:
    if settings.kind == "genetic":
        return genetic.Breeder(compression, replicas, settings, device)
    if settings.kind == "custom":
        return trainer.Trainer(compression, replicas, settings, device, custom.CustomBatch)
    return trainer.Trainer(compression, replicas, settings, device)


def draw_parameters(settings: Settings, generator: np.random.Generator) -> FloatArray:
    if settings.kind == "network":
        return network.draw_parameters(settings.layers, generator)
    return (genetic if settings.kind == "genetic" else custom).draw_parameters(settings, generator)


@arithmetic()
@torch.no_grad()
def on_grid(
    compression: Compression, replicas: Sequence[ReplicaDraws], settings: Settings, trained: Trained
) -> FloatArray:
    """The PDFs (replicas, columns) of a genetic or custom fit."""
    batch = (genetic.GeneticBatch if settings.kind == "genetic" else custom.CustomBatch)(
        compression, replicas[:1], settings
    )
    batch.preprocessing = single([network.preprocessing(r.alpha, r.beta, compression.problem.x) for r in replicas])
    return batch.pdfs(single(trained.parameters))[:, 0].double().numpy()


@arithmetic()
def train(
    compression: Compression,
    replicas: Sequence[ReplicaDraws],
    settings: Settings,
    device: torch.device,
    progress: Callable[[int], None] = lambda done: None,
) -> Trained:
    """Train every replica to its stop. `progress` gets the replica-epochs that are done or no longer needed."""
    if settings.kind == "network" and has_kernel(compression, device):
        from multiclosure.fit.kernel import trainer as fused

        return fused.train(compression, replicas, settings, progress)
    if settings.optimiser == LEAST_SQUARES:
        size = min(least_squares.batch_size(compression, len(replicas[0].parameters)), 1000)
    elif device.type == "cuda":
        size = batch_size(compression, settings, torch.cuda.mem_get_info()[0])
    else:
        size = min(batch_size(compression, settings, CPU_BYTES), CPU_BATCH)
    parts = []
    for start in range(0, len(replicas), size):

        def overall(done: int, before: int = start * settings.epochs) -> None:
            progress(before + done)

        batch = replicas[start : start + size]
        if settings.optimiser == LEAST_SQUARES:
            parts.append(vars(least_squares.train(compression, batch, settings, device)))
            overall(len(batch) * settings.epochs)
        else:
            parts.append(vars(trainer.train(start_training(compression, batch, settings, device), batch, overall)))
    return Trained(**{field: np.concatenate([part[field] for part in parts]) for field in parts[0]})
