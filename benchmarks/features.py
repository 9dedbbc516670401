"""The time and the memory of each command and each Python call, from the start of its process to the end."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from synthetic import write_study

SYNTHETIC = {
    "smallest": {"datasets": 1, "points": 10, "parameters": 2, "fits": 2, "replicas": 2},
    "10000-points": {"datasets": 1, "points": 10_000, "parameters": 10},
    "1000-datasets": {"datasets": 1000, "points": 5, "parameters": 3},
    "2000-parameters": {"datasets": 2, "points": 2000, "parameters": 2000},
    "measured": {"datasets": 7, "points": 50, "parameters": 5, "is_measured": True},
}
CLOSURE = "mc.closure(mc.Problem.from_card(CARD), mc.Linear(), fits=10, replicas=10).verdict()"
SMALL_DIS = "--set fits=4 --set replicas=10 --set lambdas=[1,0] --set flagging=null --set repair=false"
FEATURES = {
    "smallest": ["check", "run", "run", "status", "forecast", CLOSURE],
    "10000-points": ["check", "run", "run", "forecast", CLOSURE],
    "1000-datasets": ["check", "run", "run", "forecast", CLOSURE],
    "2000-parameters": ["check", "run", "run"],
    "measured": ["diagnose", "diagnose"],
    "decay": [
        *("check", "run", "run", "run --set report.fit=1", "likelihood", "likelihood"),
        "fit --set name=fit",
        "scan --set name=scan --set flagging=null --vary model.noise=1,0.5",
        "mc.flag(mc.Problem.from_card(CARD), mc.Linear(), lam=0.0, fits=10, replicas=10).tables['flags']",
        "mc.repair(mc.Problem.from_card(CARD), mc.Linear(), lam=0.0, fits=10, replicas=10).verdict()",
    ],
    "demo": [
        *("check", "forecast", "forecast"),
        *(f"run {SMALL_DIS}", f"run {SMALL_DIS}", f"run {SMALL_DIS} --set report.Q=10"),
        f"export {SMALL_DIS} --out fit0",
        "predict --pdf fit0 --out predictions.csv",
        "mc.open_results('results/demo').plot('pdfs').savefig('pdfs.png')",
        "mc.closure(mc.Problem.from_card(CARD), mc.Network(), fits=4, replicas=10).verdict()",
    ],
    "jets": ["check", "forecast --set lambdas=[0]", "run -- --dry-run"],
}
"""By input, what is timed, in this order. A command that is repeated finds the results of the first."""


def measure(command: list[str], folder: Path, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """The seconds that a command takes, and the most megabytes that all its processes hold together."""
    start = time.perf_counter()
    peak = 0
    with (
        tempfile.TemporaryFile() as output,
        psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        while True:
            try:
                status = process.wait(0.25)
                break
            except psutil.TimeoutExpired:
                with contextlib.suppress(psutil.Error):  # a job may end while it is being looked at
                    family = process, *process.children(recursive=True)
                    peak = max(peak, sum(member.memory_full_info().pss for member in family))
        if status:
            output.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{output.read().decode()}")
    return time.perf_counter() - start, peak / 1e6


def command_of(feature: str, card: str) -> list[str]:
    if feature.startswith("mc."):
        return [sys.executable, "-c", f"import multiclosure as mc; CARD = {card!r}; {feature}"]
    name, *options = feature.split()
    return [sys.executable, "-m", "multiclosure", name, card, *options]


def time_all(only: str) -> None:
    """The built-in theory comes from the usual cache, so a first run on a machine also times building it."""
    print(f"\n{'Input':16}{'Seconds':>8}{'MB':>7}  Feature")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, features in FEATURES.items():
            if only not in name:
                continue
            card = str(write_study(folder / name, **SYNTHETIC[name])) if name in SYNTHETIC else name
            for position, feature in enumerate(features):
                seconds, megabytes = measure(command_of(feature, card), folder)
                again = ", again" if feature in features[:position] else ""
                print(f"{name:16}{seconds:8.1f}{megabytes:7.0f}  {feature}{again}", flush=True)
