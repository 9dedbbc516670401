"""`make agreement`: fit one level-1 dataset with n3fit and with multiclosure, and compare the two ensembles."""

import argparse
import json
from dataclasses import asdict, replace

import n3fit_runs
import numpy as np
import problem
import yaml
from scipy import stats
from scipy.interpolate import CubicSpline

from multiclosure import Network, Universe
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.fit import vetoes
from multiclosure.theory import grid

LABELS = ["BBAR", "CBAR", "SBAR", "UBAR", "DBAR", "GLUON", "D", "U", "S", "C", "B"]
DATA_REGION = (grid.X > 1e-4) & (grid.X < 0.75)


def theirs(name: str, universe: Universe) -> list[dict]:
    """n3fit's replicas, as records like ours. Arc lengths are worked out by our code for both."""
    rows = []
    for folder in sorted((n3fit_runs.WORK / name / "nnfit").glob("replica_*")):
        about = json.loads((folder / f"{name}.json").read_text())
        exported = yaml.load((folder / f"{name}.exportgrid").read_text(), yaml.CSafeLoader)
        partons = np.array(exported["pdfgrid"], float)[:, [exported["labels"].index(label) for label in LABELS]]
        spline = CubicSpline(
            np.log(np.array(exported["xgrid"], float)), universe.problem.basis.from_partons @ partons.T, axis=1
        )
        rows.append(
            {
                "status": vetoes.OK if about["pos_state"] == "POS_PASS" else vetoes.NEVER_ACCEPTED,
                "alpha": [flavour["smallx"] for flavour in about["preprocessing"]],
                "best_epoch": about["best_epoch"],
                "chi2_training": about["erf_tr"],
                "chi2_validation": about["erf_vl"],
                "chi2_level1": about["chi2"],
                "arc_lengths": vetoes.arc_lengths(spline(np.log(vetoes.ARC_X))),
                "small_x_sums": vetoes.small_x_sums(spline(np.log(vetoes.SMALL_X))),
                "pdf": spline(np.log(grid.X)).ravel(),
            }
        )
    pdfs = np.array([row["pdf"] for row in rows]).reshape(len(rows), *universe.problem.truth.shape)
    residuals = universe.problem.predict(pdfs) - universe.data
    metric = universe.covariance.metric()
    gap = (metric.whiten(residuals.T) ** 2).mean(axis=0) - [row["chi2_level1"] for row in rows]
    print(f"Same problem: our χ²/N of n3fit's PDFs differs from n3fit's own by at most {np.abs(gap).max():.1e}.")
    return rows


def survivors(name: str, rows: list[dict]) -> dict[str, np.ndarray]:
    columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    limits = vetoes.Thresholds(4, 4, 0.5)
    status = vetoes.apply(
        columns["status"], columns["chi2_level1"], columns["arc_lengths"], columns["small_x_sums"], limits
    )
    print(f"{name}: {len(rows)} replicas; vetoed: {[each for each in status if each != vetoes.OK]}")
    return {key: values[np.array(status) == vetoes.OK] for key, values in columns.items()}


def compare(ours: dict[str, np.ndarray], peer: dict[str, np.ndarray], flavours: tuple[str, ...]) -> None:
    print(f"\n{'median (16%, 84%)':20}{'multiclosure':>30}{'n3fit':>30}{'KS p':>8}")
    pairs = {key: (ours[key], peer[key]) for key in ("chi2_level1", "chi2_training", "chi2_validation", "best_epoch")}
    pairs |= {
        f"arc length {name}": (ours["arc_lengths"][:, k], peer["arc_lengths"][:, k])
        for k, name in enumerate(flavours[:5])
    }
    for key, both in pairs.items():
        both = [each.astype(float) for each in both]
        cells = ("{1:.5g} ({0:.5g}, {2:.5g})".format(*np.percentile(each, [16, 50, 84])) for each in both)
        print(f"{key:20}" + "".join(f"{cell:>30}" for cell in cells) + f"{stats.ks_2samp(*both).pvalue:8.3f}")

    a, b = (each["pdf"].reshape(-1, len(flavours), grid.NODES)[..., DATA_REGION] for each in (ours, peer))
    distance, ratio = differences(a, b)
    print(f"\n{'1e-4 < x < 0.75':20}{'rms distance':>16}{'median σ/σ(n3fit)':>20}")
    for name, d, r in [*zip(flavours, distance, ratio, strict=True), ("all", distance, ratio)]:
        print(f"{name:20}{np.sqrt(np.mean(d**2)):16.2f}{np.median(r):20.2f}")
    pooled, generator, chance = np.concatenate([a, b]), np.random.default_rng(0), []
    for _ in range(1000):
        d, r = differences(*np.split(generator.permutation(pooled), [len(a)]))
        chance.append([np.sqrt(np.mean(d**2)), np.median(r), np.sqrt(np.mean(d**2, axis=1)).max()])
    low, high = np.percentile(chance, [2.5, 97.5], axis=0)
    print(f"{'by chance, 95%':20}{f'{low[0]:.2f} to {high[0]:.2f}':>16}{f'{low[1]:.2f} to {high[1]:.2f}':>20}")
    farthest = np.sqrt(np.mean(distance**2, axis=1)).max()
    share = np.mean(np.array(chance)[:, 2] >= farthest)
    print(f"By chance, some flavour has a distance of {farthest:.2f} or more in {share:.1%} of the shuffles.")


def differences(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance between the means of two sets of replicas, and the ratio of their standard deviations."""
    sa, sb = a.std(axis=0, ddof=1), b.std(axis=0, ddof=1)
    return (a.mean(axis=0) - b.mean(axis=0)) / np.sqrt(sa**2 / len(a) + sb**2 / len(b)), sa / sb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=30, help="of n3fit")
    parser.add_argument("--ours", type=int, default=200, help="replicas of multiclosure")
    parser.add_argument("--preset", choices=["nnpdf40", "nnpdf41"], default="nnpdf40", help="the method")
    parser.add_argument("--reuse", action="store_true", help="compare with the n3fit run that is already there")
    parser.add_argument("--same-alphas", action="store_true", help="give our replicas n3fit's small-x exponents")
    options = parser.parse_args()
    name = f"agreement_{options.preset}"
    dis = problem.in_sample(options.preset)
    if not options.reuse:
        n3fit_runs.pin_to_one_core()
        n3fit_runs.prepare(dis)
        n3fit_runs.fit(name, dis, options.replicas, Network.usual_epochs)
    (universe,) = draw_universes(dis, Scenario(1.0), [problem.FIT])
    peer = theirs(name, universe)
    run = json.loads((n3fit_runs.WORK / f"{name}.json").read_text())
    print(f"n3fit took {run['seconds'] / len(peer):.0f} s per replica, for {len(run['epoch_ends'])} epochs.")
    fitter, inputs, draws = Network(preset=options.preset, warmup=0).set_up([universe], range(options.ours))
    if options.same_alphas:
        draws = [replace(draw, alpha=np.array(peer[k % len(peer)]["alpha"])) for k, draw in enumerate(draws)]
    ours = fitter.fit(inputs, draws, [universe.data] * len(draws))
    compare(
        survivors("multiclosure", [asdict(replica) for replica in ours]), survivors("n3fit", peer), dis.basis.flavours
    )


if __name__ == "__main__":
    main()
