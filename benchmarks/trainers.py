"""Refit replicas from a CPU study's fast trainer with the exact one, and compare the two.

python benchmarks/trainers.py results/jets/fits/KEY 1.0/plain 0.0/plain --fits 4 6
"""

import argparse
import json
import time
from pathlib import Path
from unittest import mock

import numpy as np
from multiclosure.jobs import replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.replicas import Fitter

from multiclosure.closure.scenarios import Scenario
from multiclosure.fit import vetoes
from multiclosure.storage import parquet


def survivors(rows: list[dict]) -> np.ndarray:
    chi2, arcs, small_x = (
        np.array([row[key] for row in rows]) for key in ("chi2_level1", "arc_lengths", "small_x_sums")
    )
    return (
        np.array(vetoes.apply([row["status"] for row in rows], chi2, arcs, small_x, vetoes.Thresholds(4, 4, 0.5)))
        == "ok"
    )


def differences(fits: list[np.ndarray]) -> list[float]:
    """For predictions (2, replicas, points) of each fit: the rms over fits and points of the distance between the
    two means, and the 5%, 50% and 95% quantiles over points of the ratio of the pooled uncertainties."""
    variances = np.mean([fit.var(axis=1, ddof=1) for fit in fits], axis=0)
    squares = [np.diff(fit.mean(axis=1), axis=0) ** 2 * fit.shape[1] / variances.sum(axis=0) for fit in fits]
    return [np.sqrt(np.mean(squares)), *np.quantile(np.sqrt(variances[0] / variances[1]), [0.05, 0.5, 0.95])]


def compare(folder: Path, arm: Scenario, device: str, chosen: list[int]) -> None:
    paths = sorted((folder / str(arm)).glob("*.parquet"))
    stored = [row for path in paths for row in parquet.rows(parquet.read(path)) if row["fit"] in chosen]
    fitter = Fitter(json.loads((folder / "spec.json").read_text()), Inputs.read(folder / "inputs.parquet"), arm)
    compression, start = fitter.compression(), time.perf_counter()
    drawn = fitter.draw((row["fit"], row["replica"]) for row in stored)
    with mock.patch("multiclosure.fit.engine.has_kernel", return_value=False):
        again = replicas.fit(compression, *drawn, fitter.settings, device)
    print(f"{arm}: {len(stored)} replicas, {time.perf_counter() - start:.0f} s on the {device}")
    fits, lost = [], np.zeros(2, int)
    for fit in chosen:
        both = [[rows[k] for k, row in enumerate(stored) if row["fit"] == fit] for rows in (again, stored)]
        alive = np.array(list(map(survivors, both)))
        lost += (~alive).sum(axis=1)
        pdfs = np.array([[row["pdf"] for row in rows] for rows in both], dtype=float)[:, alive.all(axis=0)]
        fits.append(compression.problem.predict(pdfs))
    print("  vetoed, exact and fast:", *lost)
    for key in "chi2_training", "chi2_validation", "chi2_level1", "best_epoch":
        print(f"  median {key}:", *(f"{np.median([row[key] or 0 for row in rows]):.5g}" for rows in (again, stored)))
    generator = np.random.default_rng(0)
    for name, points in ("all", slice(None)), ("hadronic", compression.problem.hadronic_rows):
        own = [fit[..., points] for fit in fits]
        # By chance alone, either trainer could have given either fit of a pair.
        swapped = (
            [np.where(generator.random((fit.shape[1], 1)) < 0.5, fit, fit[::-1]) for fit in own] for _ in range(200)
        )
        low, high = np.quantile(list(map(differences, swapped)), [0.025, 0.975], axis=0)
        labels = "rms distance", "σ ratio, 5%", "σ ratio, median", "σ ratio, 95%"
        for label, value, a, b in zip(labels, differences(own), low, high, strict=True):
            print(f"  {name} points, {label}: {value:.3f} (by chance {a:.3f} to {b:.3f})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("arms", type=Scenario.parse, nargs="+")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cpu")
    parser.add_argument("--fits", type=int, nargs="+", required=True)
    options = parser.parse_args()
    for each in options.arms:
        compare(options.folder, each, options.device, options.fits)
