"""A small study for tests of the workflow, and ways to run it."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import fork_server
import pandas as pd
import yaml

from multiclosure.card.study import read_study
from multiclosure.storage.blocks import Block
from multiclosure.workflow.planning import resolve

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
NMC, SLAC, HERA = "NMC_NC_NOTFIXED_EM-F2", "SLAC_NC_NOTFIXED_P_EM-F2", "HERA_NC_300GEV_EP-SIGMARED"
OUT = "SLAC_NC_NOTFIXED_D_EM-F2"

CARD = {
    "name": "small",
    "datasets": [
        {"dataset": SLAC, "variant": "legacy_dw"},
        {"dataset": NMC, "variant": "legacy_dw"},
        {"dataset": OUT, "variant": "legacy_dw", "role": "out"},
        {"dataset": HERA, "variant": "legacy", "role": "inconsistent"},
    ],
    "lambdas": [1.0, 0.0],
    "fits": 2,
    "replicas": 8,
    "device": "cpu",
    "flagging": {"datasets": [HERA], "null_fits": 0},
}

QUICK = CARD | {
    "lambdas": [0.0],
    "flagging": None,
    "positivity": [],
    "integrability": [],
    "model": {"epochs": 300, "chi2_threshold": 1e6, "veto_integrability": 1e6},
    "estimators": {"bootstrap": 5},
}
"""For tests of which jobs run, where the quality of the fits is beside the point."""


@dataclass
class Workspace:
    """A working folder with a card, in which commands are run."""

    folder: Path
    draws: bool = False
    """Whether figures are rendered. They are composed in any case."""
    forks: bool = True
    """Whether commands and jobs are forked from a process that has done the imports. See fork_server.py."""

    @property
    def environment(self):
        shortcuts = {}
        if not self.draws:
            shortcuts["MULTICLOSURE_TEST_UNDRAWN"] = "1"
        if self.forks:
            shortcuts["MULTICLOSURE_TEST_SERVER"] = fork_server.address()
        if shortcuts:
            paths = [os.environ.get("PYTHONPATH"), str(fork_server.SHORTCUTS)]
            shortcuts["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        return os.environ | shortcuts

    @property
    def card(self):
        return self.folder / "my card.yaml"

    @property
    def root(self):
        return self.folder / "results" / yaml.safe_load(self.card.read_text())["name"]

    def write(self, card, **changes):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.card.write_text(yaml.safe_dump(card | changes))
        return self

    def layout(self, **overrides):
        return resolve(read_study(self.card, overrides), self.folder / "results")

    def start(self, *command, env=None):
        return subprocess.Popen(
            [BIN / command[0], *map(str, command[1:])],
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        )

    def call(self, *command, fails=False, env=None):
        with self.start(*command, env=env) as process:
            output = process.communicate()[0]
        assert (process.returncode != 0) == fails, output
        return output

    def multiclosure(self, command, *options, **keywords):
        return self.call("multiclosure", command, self.card, *options, **keywords)

    def jobs_run(self, command="run", *options):
        """Run the study, and give the number of jobs of each rule that Snakemake's log has."""
        return planned(self.with_log("multiclosure", command, self.card, *options))

    def with_log(self, *command):
        """The output of a command, followed by Snakemake's log of it, if there is one."""
        earlier = set(self.folder.glob(".snakemake/log/*"))
        output = self.call(*command)
        return output + "".join(log.read_text() for log in set(self.folder.glob(".snakemake/log/*")) - earlier)

    def snakemake(self, *options, **keywords):
        return self.call("snakemake", "-s", ROOT / "Snakefile", "--configfile", self.card, "-c2", *options, **keywords)

    def table(self, name):
        return pd.read_parquet(self.root / f"tables/{name}.parquet")

    def tables(self):
        return {path.name: path.read_text() for path in (self.root / "tables").glob("*.csv")}

    def blocks(self):
        """Each block on disk, with what changes if it is written again."""
        return {path: path.stat().st_mtime_ns for path in self.root.glob("fits/*/*/*/f*.parquet")}


def replicas_in(paths):
    return sum(len(Block.parse(path.stem)) for path in paths)


def planned(output):
    """The job counts that Snakemake prints, by rule."""
    if "Job stats:" not in output:
        return {}
    lines = output.split("Job stats:")[1].split("\ntotal")[0].strip().splitlines()[2:]
    return {rule: int(count) for rule, count in map(str.split, lines)}
