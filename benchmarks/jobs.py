"""Whole jobs of the `dis` study: their overhead, and how they scale with cores and replicas."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.closure.scenarios import Scenario
from multiclosure.storage import parquet
from multiclosure.storage.blocks import Block
from multiclosure.storage.layout import Layout
from multiclosure.workflow import jobs
from multiclosure.workflow.planning import resolve

ONE_THREAD = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def prepared(folder: str) -> Layout:
    layout = resolve(read_study(find_card("dis"), {"device": "cpu"}), Path(folder))
    layout.freeze()
    jobs.prepare_fit_inputs(layout)
    return layout


def run_together(layout: Layout, *blocks: Block) -> dict[str, float]:
    """Fit these blocks at λ = 1, each in its own process, as the workflow does."""
    start = time.perf_counter()
    scenario = Scenario(1.0)
    command = [sys.executable, "-m", "multiclosure.workflow", "fit_block", str(layout.view), str(scenario)]
    started = [subprocess.Popen([*command, str(block)], env=ONE_THREAD, stderr=subprocess.DEVNULL) for block in blocks]
    peak = max(os.wait4(process.pid, 0)[2].ru_maxrss for process in started) / 1024
    seconds = time.perf_counter() - start
    epochs = sum(sum(parquet.read(layout.block(scenario, block))["stop_epoch"].to_pylist()) for block in blocks)
    return {"replicas": sum(map(len, blocks)), "epochs": epochs, "seconds": seconds, "peak_mb": peak}


def time_job() -> dict[str, float]:
    """A job of the default size."""
    with tempfile.TemporaryDirectory() as folder:
        layout = prepared(folder)
        return run_together(layout, layout.blocks(Scenario(1.0))[1][0])


def main() -> None:
    command = [sys.executable, "-m", "multiclosure", "benchmark", "dis", "--json"]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(figures)
    with tempfile.TemporaryDirectory() as folder:
        layout = prepared(folder)
        first, second, *_ = layout.blocks(Scenario(1.0))[1]
        one = run_together(layout, first)
        of_epochs = one["epochs"] * figures["us_per_replica_epoch"] / 1e6
        print(f"One job: {one}. That is {one['seconds'] / of_epochs - 1:.0%} over the cost of its epochs.")
        tenth = run_together(layout, Block(first.fits, range(len(first.replicas) // 10)))
        print(f"A tenth of it: {tenth}. The whole costs {one['seconds'] / tenth['seconds']:.1f} times as much.")
        two = run_together(layout, first, second)
        gain = two["epochs"] / two["seconds"] / (one["epochs"] / one["seconds"])
        print(f"Two jobs at once: {two}. That is {gain:.2f} times the epochs per second of one.")


if __name__ == "__main__":
    main()
