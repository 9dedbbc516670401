"""Whole studies of 25 × 100 replicas on a GPU, with all their set-up: python benchmarks/cuda.py [CASE ...]"""

import sys
import time

import lost_replicas
import torch

import multiclosure as mc
from multiclosure.fit import vetoes

FITS, REPLICAS = 25, 100
CASES = {
    "dis": ("dis", {}, {}),
    "dis-nnpdf41": ("dis", {"preset": "nnpdf41"}, {}),
    "dis-repaired": ("dis", {}, {"lam": 0.0, "repair": True}),
    "jets": ("jets", {}, {}),
    "jets-nnpdf41": ("jets", {"preset": "nnpdf41"}, {}),
    "jets-repaired": ("jets", {}, {"lam": 0.0, "repair": True}),
}
"""By name: the card, the keys of the network, and those of the study."""


def time_case(name: str) -> None:
    card, of_model, of_study = CASES[name]
    problem = mc.Problem.from_card(card, model=of_model)
    torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    results = mc.closure(problem, mc.Network(**of_model), fits=FITS, replicas=REPLICAS, device="cuda", **of_study)
    seconds = time.perf_counter() - start
    replicas = results.tables["replicas"]
    fitted = len(replicas) * (2 if of_study.get("repair") else 1)
    print(
        f"{name}: {seconds:.0f} s for {fitted} replicas, {seconds / fitted:.3f} s each, "
        f"{(replicas['status'] != vetoes.OK).mean():.1%} of the plain ones vetoed, "
        f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GiB in tensors",
        flush=True,
    )
    if name == "jets":
        lost_replicas.explain(results, FITS)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for case in sys.argv[1:] or CASES:
        time_case(case)
