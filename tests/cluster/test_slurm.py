"""Studies on a real SLURM cluster. Run them with `make test-cluster`."""

import os
import re
import signal
from collections import Counter

import pytest
from linear_problem import Line
from one_node import cluster, output, wait_until
from studies import CARD, Workspace

POLL = "--slurm-init-seconds-before-status-checks", 1, "--seconds-between-status-checks", 1


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with cluster():
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    Workspace(folder, forks=False).call("multiclosure", "init", "a working folder")
    workspace = Workspace(folder / "a working folder", forks=False).write(CARD, repair=True)
    (workspace.folder / "profiles/cluster.yaml").write_text("partition: cpus\ngpu_partition: gpus\n")
    return workspace


def jobs():
    """What SLURM knows of each job, in the order of submission."""
    found = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in output("scontrol", "-o", "show", "jobs").splitlines()]
    return sorted((job for job in found if job), key=lambda job: int(job["JobId"]))


def test_a_study_survives_scancel_and_equals_a_local_run(study, tmp_path):
    with study.start("snakemake", "--profile", "slurm", "--configfile", study.card, *POLL) as process:
        try:
            wait_until(lambda: any(study.root.glob("fits/*/logs/*/*/*.log")) or process.poll(), "a fit to start", 300)
            victim = next(job for job in jobs() if job["JobState"] == "RUNNING")
            output("scancel", victim["JobId"])
            log = process.communicate(timeout=900)[0]
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, log

    first, second = (job for job in jobs() if job["Comment"] == victim["Comment"])
    assert (first["JobState"], second["JobState"]) == ("CANCELLED", "COMPLETED")
    assert second["TimeLimit"] > first["TimeLimit"]
    assert int(second["MinMemoryNode"].rstrip("M")) == 2 * int(first["MinMemoryNode"].rstrip("M"))
    rules = Counter(job["Comment"].split("_wildcards")[0].removeprefix("rule_") for job in jobs())
    of_each_lambda = dict.fromkeys(["estimate_lambda", "test_lambda", "find_repairs", "estimate_repaired"], 2)
    assert rules == {"fit_block": 5 + 1, "test_jointly": 1} | of_each_lambda  # with the retry. All else is local
    assert {job["Partition"] for job in jobs()} == {"cpus"}
    assert not any("gpu" in job["TRES"] or "TresPerJob" in job for job in jobs())

    local = Workspace(tmp_path, forks=False).write(CARD, repair=True)
    local.multiclosure("run")
    assert study.tables().keys() > {"flags.csv", "repaired_verdicts.csv"}
    assert study.tables() == local.tables()


def test_the_studies_of_a_scan_are_submitted_together(study):
    earlier = len(jobs())
    line = Line(study.folder / "line").describe(model={"kind": "linear"}, lambdas=[1.0], fits=20, replicas=20)
    line.forks = False
    profile = "--profile", study.folder / "profiles/slurm"
    output = line.multiclosure("scan", "--vary", "model.noise=1,0.3", "--", *profile, *POLL)
    assert "the most precise setting that is faithful is model.noise = 1." in output
    rules = [job["Comment"].split("_wildcards")[0].removeprefix("rule_") for job in jobs()[earlier:]]
    assert sorted(rules) == ["estimate_lambda", "estimate_lambda", "fit_block", "fit_block"]


def test_the_small_refits_of_many_datasets_share_a_few_jobs(study):
    earlier = len(jobs())
    line = Line(study.folder / "many", points=5).describe()
    datasets = [{"dataset": f"set{k}", "data": "line.csv", "forward": "line_forward.csv"} for k in range(23)]
    flagging = {"datasets": "all", "lambdas": [1], "null_fits": 0}
    line.describe(datasets=datasets, fits=2, replicas=3, flagging=flagging).forks = False
    profile = "--profile", study.folder / "profiles/slurm"
    summaries = [line.layout().summary(each).relative_to(line.folder) for each in line.layout().scenarios]
    line.multiclosure("run", "--", *summaries, *profile, *POLL)
    assert len(line.blocks()) == 24
    assert [(job["NumCPUs"], job["JobState"]) for job in jobs()[earlier:]] == [("1", "COMPLETED")] * 2
    assert all(int(job["MinMemoryNode"].rstrip("M")) < 1500 for job in jobs()[earlier:])


def test_only_fit_jobs_ask_for_a_gpu(study):
    """The node's GPU exists only in SLURM's books, so the fit job must fail, and say why."""
    study.write(CARD, flagging=None, lambdas=[1.0], seed=2).multiclosure("run")
    earlier = len(jobs())
    study.write(CARD, flagging=None, lambdas=[1.0, 0.5], seed=2, device="auto")
    options = "--profile", "slurm-gpu", "--configfile", study.card, "--retries", 0, *POLL
    study.call("snakemake", *options, fails=True, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "This job is to run on a GPU" in study.multiclosure("status")
    asked = {
        (job["Comment"].split("_wildcards")[0], job["Partition"], job.get("TresPerJob")) for job in jobs()[earlier:]
    }
    assert asked == {("rule_fit_block", "gpus", "gres:gpu:1"), ("rule_estimate_lambda", "cpus", None)}
