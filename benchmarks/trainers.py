"""Refit replicas from a CPU study's kernel with the exact torch back end, and compare the two.

python benchmarks/trainers.py results/jets 1.0/plain 0.0/plain --fits 0 1
"""

import argparse
import math
import time
from dataclasses import dataclass, fields, replace
from pathlib import Path
from unittest import mock

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.closure.scenarios import Scenario
from multiclosure.fit import vetoes
from multiclosure.fit.inputs import FitInputs, ReplicaDraws
from multiclosure.fit.llvm import rollback
from multiclosure.fit.network_fitter import NetworkFitter
from multiclosure.fit.replica import Replica
from multiclosure.storage.layout import Layout
from multiclosure.storage.results import StoredFits

N_SWAPS = 200


@dataclass(frozen=True)
class Stored:
    """Stored replicas, with all that is needed to fit them again. Each list has an entry for each replica."""

    fitter: NetworkFitter
    inputs: FitInputs
    fits: list[int]
    replicas: list[Replica]
    draws: list[ReplicaDraws]
    level1: list[FloatArray]


def read(folder: Path, scenario_name: str, chosen_fits: list[int]) -> Stored:
    """Read some fits of one scenario from a study's folder."""
    layout = Layout.on_show(folder)
    ensembles = [StoredFits(layout).ensembles_of(Scenario.parse(scenario_name))[fit] for fit in chosen_fits]
    universes = [ensemble.universe for ensemble in ensembles]
    numbers = range(len(ensembles[0].status))
    fitter, inputs, draws = layout.study.model.set_up(universes, numbers)
    replicas = [
        Replica(**{field.name: ensemble.replica_field(field.name, number) for field in fields(Replica)})
        for ensemble in ensembles
        for number in numbers
    ]
    fits = [universe.fit for universe in universes for _ in numbers]
    return Stored(fitter, inputs, fits, replicas, draws, [universe.data for universe in universes for _ in numbers])


def survivors(replicas: list[Replica]) -> BoolArray:
    """Say which replicas of one fit pass NNPDF4.0's vetoes."""
    status = vetoes.apply(
        [replica.status for replica in replicas],
        np.array([replica.chi2_level1 for replica in replicas]),
        np.array([replica.arc_lengths for replica in replicas]),
        np.array([replica.small_x_sums for replica in replicas]),
        vetoes.Thresholds(chi2_sigmas=4, arc_length_sigmas=4, integrability=vetoes.SMALL_X_LIMIT),
    )
    return np.array(status) == vetoes.OK


def differences(fits: list[FloatArray]) -> list[float]:
    """Compare the two back ends, given their predictions (2, replicas, points) in each fit.

    Return the rms over fits and points of the distance between the two means, and then the 5%, 50% and 95% quantiles
    over points of the ratio of the pooled uncertainties.
    """
    variances = np.mean([fit.var(axis=1, ddof=1) for fit in fits], axis=0)
    squares = [np.diff(fit.mean(axis=1), axis=0) ** 2 * fit.shape[1] / variances.sum(axis=0) for fit in fits]
    return [np.sqrt(np.mean(squares)), *np.quantile(np.sqrt(variances[0] / variances[1]), [0.05, 0.5, 0.95])]


def print_differences(name: str, fits: list[FloatArray], generator: np.random.Generator) -> None:
    """Print the `differences`, beside what chance gives if either back end could have made either of a pair."""
    by_chance = []
    for _ in range(N_SWAPS):
        swapped = [np.where(generator.random((fit.shape[1], 1)) < 0.5, fit, fit[::-1]) for fit in fits]
        by_chance.append(differences(swapped))
    lows, highs = np.quantile(by_chance, [0.025, 0.975], axis=0)
    labels = "rms distance", "σ ratio, 5%", "σ ratio, median", "σ ratio, 95%"
    for label, value, low, high in zip(labels, differences(fits), lows, highs, strict=True):
        print(f"  {name} points, {label}: {value:.3f} (by chance {low:.3f} to {high:.3f})", flush=True)


def persevere(stored: Stored) -> None:
    """Refit the replicas that the kernel never accepted, and this time do not give any of them up."""
    for replica, draws, level1 in zip(stored.replicas, stored.draws, stored.level1, strict=True):
        if replica.status == vetoes.NEVER_ACCEPTED:
            start = time.perf_counter()
            with mock.patch.object(rollback, "MOST_FAILURES", math.inf):
                (refitted,) = stored.fitter.fit(stored.inputs, [draws], [level1], "cpu")
            seconds = time.perf_counter() - start
            print(f"  {refitted.status}, with χ²/N {refitted.chi2_level1:.2f}, in {seconds:.0f} s", flush=True)


def compare(stored: Stored, device: str) -> None:
    start = time.perf_counter()
    refitted = replace(stored.fitter, use_kernel=False).fit(stored.inputs, stored.draws, stored.level1, device)
    print(f"  {len(refitted)} replicas, {time.perf_counter() - start:.0f} s on the {device}")
    both = refitted, stored.replicas

    predictions = []
    n_vetoed = np.zeros(2, int)
    for fit in sorted(set(stored.fits)):
        positions = np.flatnonzero(np.equal(stored.fits, fit))
        of_fit = [[replicas[k] for k in positions] for replicas in both]
        survives = np.array([survivors(replicas) for replicas in of_fit])
        n_vetoed += (~survives).sum(axis=1)
        pdfs = np.array([[replica.pdf for replica in replicas] for replicas in of_fit], dtype=float)
        predictions.append(stored.inputs.predict(pdfs[:, survives.all(axis=0)]))

    print("  vetoed, exact and fast:", *n_vetoed)
    for name in "chi2_training", "chi2_validation", "chi2_level1", "best_epoch":
        medians = [np.median([getattr(replica, name) or 0 for replica in replicas]) for replicas in both]
        print(f"  median {name}:", *(f"{median:.5g}" for median in medians))
    generator = np.random.default_rng(0)
    print_differences("all", predictions, generator)
    if stored.inputs.hadronic:
        print_differences("hadronic", [fit[..., stored.inputs.hadronic_rows] for fit in predictions], generator)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenarios", nargs="+")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cpu")
    parser.add_argument("--fits", type=int, nargs="+", required=True)
    parser.add_argument("--given-up", action="store_true", help="only let the kernel finish those that it gave up")
    options = parser.parse_args()
    for name in options.scenarios:
        print(f"{name}:")
        stored = read(options.folder, name, options.fits)
        if options.given_up:
            persevere(stored)
        else:
            compare(stored, options.device)
