"""How many replicas of global data are vetoed, and why: python benchmarks/lost_replicas.py [--device cuda]

Some data are ratios. If a replica's denominator has the wrong sign at some point, then a pole of χ² lies between that
replica and the data. Expansions of χ² fail near a pole, so the kernel gives such a replica up before it has crossed.
A GPU trains on the exact loss, with no expansion.
"""

import argparse
from collections import Counter

import numpy as np

import multiclosure as mc
from multiclosure.fit import vetoes

FAR_CHI2 = 1.5
"""A replica is lost if its χ²/N against level 1 is above this. The others are near 1."""


def wrong_denominators(problem: mc.Problem, pdf: np.ndarray) -> list[str]:
    """The datasets in which a denominator is negative."""
    ratios = [observable for observable in problem.observables if observable.denominator is not None]
    return [observable.name for observable in ratios if (observable.linearise_parts(pdf)[1][0] < 0).any()]


def explain(results: mc.Results, fits: int) -> None:
    """Print the shares of the vetoed replicas of a closure test, by their cause."""
    causes: Counter[str] = Counter()
    datasets: Counter[str] = Counter()
    for ensemble in (results.ensemble(fit=fit) for fit in range(fits)):
        for number, status in ensemble.status.items():
            behind_poles = wrong_denominators(ensemble.universe.problem, ensemble.replica_field("pdf", number))
            is_lost = not ensemble.replica_field("chi2_level1", number) < FAR_CHI2
            outcome = "kept" if status == vetoes.OK else "lost" if is_lost else f"near the data, vetoed for {status}"
            causes[outcome + (", with a negative denominator" if behind_poles else "")] += 1
            datasets.update(behind_poles if is_lost else [])
    for cause, count in causes.most_common():
        print(f"  {count:5} {count / causes.total():6.1%}  {cause}")
    print("  The lost ones' negative denominators:", dict(datasets.most_common()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cpu")
    parser.add_argument("--fits", type=int, default=4)
    options = parser.parse_args()
    jets = mc.Problem.from_card("jets")
    explain(mc.closure(jets, mc.Network(), fits=options.fits, replicas=100, device=options.device), options.fits)
