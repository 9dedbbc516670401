"""Judge one method's fits as existing sets, once with independent seeds and once with n3fit's shared ones.

    PYTHONPATH=tests python benchmarks/shared_seeds.py FOLDER [--fits 25] [--replicas 100]

Both ensembles are the network's fits of the `dis` universes at λ = 1. As in n3fit, the replicas that pass the vetoes
are renumbered. Finished fits are kept in FOLDER, so the command resumes.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import yaml
from lhapdf_sets import write_set
from multiclosure.card.model import Model
from multiclosure.jobs import prepare, replicas
from multiclosure.jobs.resolve import fitted_entries

from multiclosure import open_results
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.streams import Streams
from multiclosure.fit import vetoes
from multiclosure.theory import grid


def surviving_pdfs(fitter: replicas.Fitter, fit: int, count: int) -> np.ndarray:
    rows = replicas.fit(fitter.compression(), *fitter.draw((fit, k) for k in range(count)), fitter.settings)
    model = Model()
    limits = vetoes.Thresholds(model.veto_chi2_sigmas, model.veto_arc_length_sigmas, model.veto_integrability)
    measures = (np.array([row[key] for row in rows]) for key in ("chi2_level1", "arc_lengths", "small_x_sums"))
    status = vetoes.apply([row["status"] for row in rows], *measures, limits)
    pdfs = [row["pdf"] for row, outcome in zip(rows, status, strict=True) if outcome == vetoes.OK]
    return np.reshape(pdfs, (-1, len(grid.FLAVOURS), grid.NODES))


def make_sets(folder: Path, seeds: str, fits: int, count: int) -> list[str]:
    study = read_study(find_card("dis"))
    fitter = replicas.Fitter(
        {"seed": study.seed, "model": {}}, prepare.assemble(study, fitted_entries(study)), Scenario(1.0)
    )
    if seeds == "shared":
        fitter.universes.streams = lambda fit, replica=None: Streams(study.seed, 0, replica)
    names = [f"{seeds}_{count}_{fit}" for fit in range(fits)]
    for fit, name in enumerate(names):
        if not (folder / name / f"{name}.info").exists():
            write_set(folder / name, surviving_pdfs(fitter, fit, count))
    return [f"./{name}" for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fits", type=int, default=25)
    parser.add_argument("--replicas", type=int, default=100)
    options = parser.parse_args()
    datasets = yaml.safe_load(find_card("dis").read_text())["datasets"]
    sets = {
        seeds: make_sets(options.folder, seeds, options.fits, options.replicas) for seeds in ("shared", "independent")
    }
    for seeds, names in sets.items():
        card = options.folder / f"{seeds}.yaml"
        card.write_text(yaml.safe_dump({"name": seeds, "datasets": datasets, "sets": {1.0: names}}))
        command = [sys.executable, "-m", "multiclosure", "run", card, "--results", options.folder / "results"]
        subprocess.run(command, check=True, capture_output=True)
        tables = open_results(options.folder / "results" / seeds).tables
        total = tables["estimators"].query("group == 'total'").set_index("estimator")["value"]
        verdict = tables["verdicts"].iloc[0]
        print(
            f"{seeds}: correlation {verdict['replica_correlation']:.2f}, R_b {total['R_b']:.2f}, exact "
            f"{total['R_b_faithful']:.2f}, ratio {verdict['ratio']:.3f} ± {verdict['ratio_error']:.3f}"
        )


if __name__ == "__main__":
    main()
