"""Whole fit jobs, as a cluster runs them: each in a new process, with its imports, its set-up and its file."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from features import measure

from multiclosure.workflow.workers import ONE_THREAD

ROOT = Path(__file__).resolve().parents[1]
BLOCK = "f0-1_r0-99"
"""A job of the default size."""


def time_job(card: str = "dis", code: Path = ROOT) -> dict[str, float]:
    """Fit one block at λ = 1 with the multiclosure in the folder `code`."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(code / "src")}
    subprocess.run([sys.executable, "-m", "compileall", "-q", code / "src"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        quietly = {"cwd": folder, "env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        until_the_fits = "--set", "device=cpu", "--", "--until", "prepare_fit_inputs"
        subprocess.run([sys.executable, "-m", "multiclosure", "run", card, *until_the_fits], check=True, **quietly)
        (view,) = Path(folder).glob("results/*/views/*")
        is_first_release = (code / "src/multiclosure/jobs").is_dir()
        job = ["multiclosure.jobs", "blocks.fit_block"] if is_first_release else ["multiclosure.workflow", "fit_block"]
        command = [sys.executable, "-m", *job, view, "1.0/plain", BLOCK]
        seconds, megabytes = measure(command, Path(folder), environment)
        (block,) = Path(folder).glob(f"results/*/fits/*/1.0/plain/{BLOCK}.parquet")
        epochs = pd.read_parquet(block, columns=["stop_epoch"])["stop_epoch"]
    return {"replicas": len(epochs), "epochs": epochs.sum(), "seconds": seconds, "peak_mb": megabytes}


def compare(card: str, commit: str | None) -> None:
    """Print the cost of a finished replica, and beside it that of an earlier commit, which is timed straight after."""
    timed = {"now": time_job(card)}
    if commit:
        with tempfile.TemporaryDirectory() as code:
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
            subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
            timed[commit] = time_job(card, Path(code))
    print(f"\n{card}: a job of {timed['now']['replicas']} replicas")
    for name, job in timed.items():
        print(
            f"  {name:10}{job['seconds'] / job['replicas']:6.3f} s for each replica, of "
            f"{job['epochs'] / job['replicas']:,.0f} epochs, in {job['peak_mb']:,.0f} MB"
        )
    if commit:
        print(f"  It is {timed[commit]['seconds'] / timed['now']['seconds']:.2f} times as fast.", flush=True)
