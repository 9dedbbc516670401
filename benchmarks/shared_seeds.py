"""Judge one method's fits as existing sets, once with independent seeds and once with n3fit's shared ones.

    PYTHONPATH=tests python benchmarks/shared_seeds.py FOLDER [--fits 25] [--replicas 100]

Both ensembles are the network's fits of the `dis` universes at λ = 1. As in n3fit, the replicas that pass the vetoes
are renumbered. Finished fits are kept in FOLDER, so the command resumes.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import yaml
from lhapdf_sets import write_set

from multiclosure import open_results
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.models.ensemble import Ensemble, after_vetoes


def make_sets(folder: Path, seeds: str, fits: int, count: int) -> list[str]:
    study = read_study(find_card("dis"), {"replica_seeds": seeds})
    problem = study.load_problem(study.in_sample_by_name)
    names = [f"{seeds}_{count}_{fit}" for fit in range(fits)]
    for universe, name in zip(draw_universes(problem, Scenario(1.0), range(fits)), names, strict=True):
        if (folder / name / f"{name}.info").exists():
            continue
        (replicas,) = study.model.fit([universe], range(count))
        vetoed = after_vetoes(study.model, dict(enumerate(replicas)), None)
        write_set(folder / name, Ensemble.of(problem, universe, vetoed).pdfs())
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
