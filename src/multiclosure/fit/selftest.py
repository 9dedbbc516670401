"""Test and time the torch trainer on a GPU, with only torch and numpy: python -m multiclosure.fit.selftest FILE

`multiclosure benchmark STUDY --save FILE` writes the inputs, on any machine.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from multiclosure.errors import StudyError
from multiclosure.fit import benchmark, engine, portable, trainer
from multiclosure.fit.batched import NetworkBatch
from multiclosure.fit.inputs import ReplicaDraws, Settings
from multiclosure.fit.objective import single
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.quadratic import Compression


def checks(
    compression: Compression, replicas: list[ReplicaDraws], device: torch.device
) -> Iterator[tuple[str, float, float]]:
    """What is compared, the largest difference, and the difference that is allowed."""
    settings = Settings()
    with torch.no_grad():
        stepped, graphed = (trainer.Trainer(compression, replicas, settings, device) for _ in range(2))
        for _ in range(5):
            stepped.step()
        graphed.advance(5)
    yield (
        "five steps of the graph against plain steps",
        float((stepped.parameters - graphed.parameters).abs().max()),
        2e-6,
    )

    trained = trainer.train(trainer.Trainer(compression, replicas, settings, device), replicas)
    yield "share of replicas never accepted", float(np.mean(trained.best_epoch == 0)), 0.25
    epoch = 8000
    loss = NetworkBatch(compression, replicas, settings, device)
    fast = loss(single(trained.parameters, device), torch.tensor([epoch], device=device))
    chi2, slopes = [], []
    for k in np.flatnonzero(trained.best_epoch):
        plain = PlainLoss(compression.problem, replicas[k], settings)
        point = torch.tensor(trained.parameters[k], dtype=torch.float64, requires_grad=True)
        for training, value in (True, fast.chi2_training[k]), (False, fast.chi2_validation[k]):
            chi2.append(abs(plain.chi2(plain.pdf(point), training=training).item() - value.item()))
        (exact,) = torch.autograd.grad(plain.training(point, epoch), point)
        slopes.append(float((torch.cat(fast.gradients, dim=1)[k].cpu() - exact).norm() / exact.norm()))
    yield "χ² of fitted replicas against the plain loss", float(np.max(chi2)), 0.1
    yield "their gradient against the plain loss, relative", float(np.max(slopes)), 1e-2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batches", type=int, nargs="+", default=[100, 500, 2500], help="the sizes to time")
    options = parser.parse_args()
    device, (problem, replicas) = engine.open_device(options.device), portable.load(options.file)
    print(torch.cuda.get_device_name() if device.type == "cuda" else "CPU", "with torch", torch.__version__)
    compression, failed = Compression(problem), False
    with engine.arithmetic():
        for what, difference, allowed in checks(compression, replicas, device):
            failed |= not difference <= allowed
            print(f"{'ok' if difference <= allowed else 'FAILED'}: {what}: {difference:.2g}, of at most {allowed:g}")
    for size in options.batches:
        batch = list(itertools.islice(itertools.cycle(replicas), size))
        cost = benchmark.time_torch(compression, batch, Settings(), device)
        print(f"{size} replicas: {cost:.3g} µs per replica and epoch")
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {error}")
