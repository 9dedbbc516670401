"""`make benchmark`: n3fit and multiclosure on the same DIS problem and the same core, in one run."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import n3fit_runs
import numpy as np
import problem

sys.path.insert(0, str(Path(__file__).parents[1]))
import jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, nargs="+", default=[30, 60], help="n3fit's replicas per process")
    options = parser.parse_args()
    n3fit_runs.pin_to_one_core()
    dis = problem.in_sample()
    n3fit_runs.prepare(dis)

    command = [sys.executable, "-m", "multiclosure", "benchmark", "dis", "--json"]
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    job = jobs.time_job()
    rows = [("multiclosure", ours["us_per_replica_epoch"], job["seconds"] / job["replicas"], job["peak_mb"])]
    for count in options.replicas:
        run = n3fit_runs.fit(f"speed{count}", dis, count, epochs=200)
        ends = run["epoch_ends"]
        epoch = float(np.median(np.diff(ends[50:]))) / count
        # As if each replica left the batch when it stopped. In truth, n3fit trains all until the last one stops.
        finished = (run["seconds"] - epoch * count * len(ends)) / count + epoch * job["epochs"] / job["replicas"]
        rows.append((f"n3fit, {count} replicas", epoch * 1e6, finished, run["peak_mb"]))

    print(f"\n{ours['hardware']}, one core, sgemm at {ours['sgemm_gflops']:.0f} GFLOP/s")
    print(f"{'':22}{'µs/replica/epoch':>18}{'s/replica':>12}{'peak MB':>10}")
    for name, microseconds, seconds, megabytes in rows:
        print(f"{name:22}{microseconds:18,.1f}{seconds:12.2f}{megabytes:10,.0f}")
    print("n3fit's s/replica is its measured set-up, plus its rate times our mean number of epochs.")
    print(f"Per replica and epoch, multiclosure is {min(row[1] for row in rows[1:]) / rows[0][1]:.0f} times as fast.")


if __name__ == "__main__":
    main()
