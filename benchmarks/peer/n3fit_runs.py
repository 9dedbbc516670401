"""Install n3fit into an environment of its own, and run it on our problem. Linux only."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import problem

from multiclosure import Problem

HERE = Path(__file__).parent.resolve()
WORK = HERE.parents[1] / ".peer"
BIN = WORK / "environment/bin"


def pin_to_one_core() -> None:
    """This process, and all that it starts."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def prepare(ours: Problem) -> None:
    if not (WORK / "installed").exists():
        # LHAPDF's Python module, which n3fit needs, is not on PyPI.
        if not (conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)):
            raise SystemExit("n3fit needs LHAPDF from conda-forge. Install micromamba, mamba or conda first.")
        subprocess.run(
            [conda, "create", "-y", "-p", BIN.parent, "-c", "conda-forge", "python=3.12", "lhapdf", "pip"], check=True
        )
        subprocess.run([BIN / "python", "-m", "pip", "install", "-r", HERE / "requirements.txt"], check=True)
        (WORK / "installed").touch()
    problem.write(WORK, ours)
    tables = WORK / f"share/theories/theory_{problem.THEORY}/fastkernel"
    subprocess.run([BIN / "python", HERE / "pineappl_tables.py", WORK / "tables", tables], check=True)


def fit(name: str, ours: Problem, replicas: int, epochs: int) -> dict:
    """Fit in one process, into WORK/name. Returns its `seconds`, `epoch_ends` and `peak_mb`."""
    card, times = WORK / f"{name}.yml", WORK / f"{name}.json"
    card.write_text(problem.runcard(ours, epochs))
    shutil.rmtree(WORK / name, ignore_errors=True)
    places = {"NNPDF_PROFILE_PATH": WORK / "nnprofile.yaml", "LHAPDF_DATA_PATH": WORK / "lhapdf"}
    env = os.environ | {key: str(path) for key, path in places.items()} | {"CUDA_VISIBLE_DEVICES": ""}
    env["PATH"] = f"{BIN}{os.pathsep}{env['PATH']}"
    print(f"n3fit: {replicas} replicas, up to {epochs} epochs. Its log is {WORK / name}.log", flush=True)
    with (WORK / f"{name}.log").open("w") as log:
        for command in (
            [BIN / "vp-setupfit", card, "--no-net", "--no-eko-download"],
            [BIN / "python", HERE / "timed_n3fit.py", times, card, "1", "-r", str(replicas), "--no-net"],
        ):
            subprocess.run(command, cwd=WORK, env=env, stdout=log, stderr=log, check=True)
    return json.loads(times.read_text())
