"""The plan of a run: all that the Snakefile needs to know, as plain values.

Standard library only, because every cluster job parses the Snakefile again. The main process makes the plan, and the
jobs read it from the view.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from multiclosure import files
from multiclosure.closure.scenarios import Scenario, anchor_of
from multiclosure.storage.blocks import REPAIRS, Block, cover, finished_blocks

START_MINUTES = 10
SLOW_CORE = 3
"""A request allows for a core so many times as slow as the one measured."""
REPLICAS_PER_MEGABYTE = 4
SECONDS_OF_A_REPAIR_JOB = 60
SECONDS_OF_A_SMALL_BLOCK = 20
BLOCKS_IN_A_BUNDLE = 20
"""A study with more scenarios than this, as one has that refits many datasets, submits its small blocks in bundles."""
SHARE_OF_EPOCHS_USED = 0.7
"""A request allows for replicas that train to their last epoch, though a typical one stops after this share."""


@dataclass(frozen=True)
class PlannedFits:
    """The folder of a scenario's blocks, and how many fits and replicas it needs."""

    folder: str
    fits: int
    replicas: int


@dataclass(frozen=True)
class PlannedStep:
    """A step of the analysis, which is one rule. Each job writes FOLDER/SCENARIO/TABLE.parquet for each table."""

    name: str
    folder: str
    tables: list[str]
    jobs: dict[str, list[str]]
    """By scenario, the files that its job reads."""
    seconds: float
    """How long a job takes on one core."""
    is_light: bool
    """Whether it runs on the login node."""

    def outputs(self, scenario: str) -> list[str]:
        return [f"{self.folder}/{scenario}/{table}.parquet" for table in self.tables]


@dataclass(frozen=True, eq=False)
class Plan:
    """The folders, the jobs and the requests of one study. Paths are relative to the working folder, or absolute."""

    root: str
    fits: str
    view: str
    stamp: str
    scenarios: dict[str, PlannedFits]
    anchors: list[str]
    """The file of each t0 iteration's mean."""
    first_fits: dict[str, str]
    """By the folder of a repaired scenario, relative to `fits`, the plain scenario from which its repairs are found."""
    seconds_per_repair: float
    steps: list[PlannedStep]
    products: list[str]
    """The files that are published, relative to the view."""
    editable: list[str]
    """Those among them whose copies a user may edit in place."""
    device: str
    replicas_per_job: int
    seconds_per_replica: float
    """The typical time."""
    seconds_to_set_up: float
    """What a fit job takes before its first replica."""
    fit_megabytes: int
    analysis_megabytes: int
    extent: dict[str, int]
    """The size of the data. A stored plan shows that they have been checked."""

    def freeze(self) -> None:
        files.write_if_changed(Path(self.view) / "plan.json", json.dumps(asdict(self)))

    @classmethod
    def load(cls, view: Path) -> Self:
        content = json.loads((view / "plan.json").read_bytes())
        content["scenarios"] = {name: PlannedFits(**fits) for name, fits in content["scenarios"].items()}
        content["steps"] = [PlannedStep(**step) for step in content["steps"]]
        return cls(**content)

    def step(self, name: str) -> PlannedStep:
        return next(step for step in self.steps if step.name == name)

    def blocks(self, scenario: str) -> list[str]:
        """The files of a scenario's blocks: the finished ones that it needs, and those still to fit."""
        planned = self.scenarios[scenario]
        finished = finished_blocks(Path(planned.folder))
        needed, missing = cover(finished, planned.fits, planned.replicas, self.replicas_per_job)
        return [f"{planned.folder}/{block}.parquet" for block in needed + missing]

    def repairs(self, folder: str) -> list[str]:
        """The files of the repairs that the scenario in this folder needs, whether they are found yet or not."""
        if folder not in self.first_fits:
            return []
        finished = finished_blocks(Path(self.fits, folder, REPAIRS))
        per_job = math.ceil(SECONDS_OF_A_REPAIR_JOB / self.seconds_per_repair)
        needed, missing = cover(finished, self.scenarios[self.first_fits[folder]].fits, 1, per_job)
        return [f"{self.fits}/{folder}/{REPAIRS}/{block}.parquet" for block in needed + missing]

    def problem_of(self, folder: str) -> list[str]:
        """The problem that the scenario in this folder is fitted to, and for measured data its anchor."""
        scenario = Scenario.parse(folder)
        inputs = [f"{self.view if scenario.needs_templates else self.fits}/inputs.parquet"]
        anchors = {Scenario(1.0, kind=Path(path).stem): path for path in self.anchors}
        if iteration := anchor_of(scenario, list(anchors)):
            inputs.append(anchors[iteration])
        return inputs

    def in_view(self, folder: str = "") -> list[str]:
        """The view's own copies of the products in this folder."""
        return [f"{self.view}/{name}" for name in self.products if name.startswith(folder)]

    def pieces(self) -> list[str]:
        """All that the tables are made from."""
        return [
            f"{self.view}/inputs.parquet",
            *(f"{self.view}/summaries/{scenario}.parquet" for scenario in self.scenarios),
            *(path for step in self.steps for scenario in step.jobs for path in step.outputs(scenario)),
        ]

    def report(self) -> list[str]:
        return [f"{self.view}/{name}" for name in ("report.html", "provenance.json", *self.editable)]

    def published(self) -> list[str]:
        """Snakemake deletes a rule's outputs before it runs, and the editable files may hold a user's edits."""
        return [f"{self.root}/{name}" for name in self.products if name not in self.editable] + [self.stamp]

    def is_on_show(self) -> bool:
        return Path(self.stamp).exists() and all(Path(self.root, name).exists() for name in self.products)

    def files(self) -> list[str]:
        """All that a run makes. Snakemake would not miss a lost block while the report is there, so each is named."""
        return [
            *self.published(),
            *self.in_view(),
            *self.report(),
            *self.pieces(),
            f"{self.fits}/inputs.parquet",
            *(path for scenario in self.scenarios for path in self.blocks(scenario)),
            *(path for folder in self.first_fits for path in self.repairs(folder)),
            *self.anchors,
        ]

    def is_finished(self) -> bool:
        return self.is_on_show() and all(Path(path).exists() for path in self.files())

    def fit_minutes(self, block: str, attempt: int) -> int:
        """A GPU job gets the time that one core would need. The requests of a bundle's blocks are added up."""
        start = 1 if self.is_bundled(block) else START_MINUTES
        return minutes(self._longest_fit(Block.parse(block)), attempt, start)

    def is_bundled(self, block: str) -> bool:
        """Whether a cluster fits this block in one job with others."""
        is_small = self._longest_fit(Block.parse(block)) < SECONDS_OF_A_SMALL_BLOCK
        return is_small and len(self.scenarios) > BLOCKS_IN_A_BUNDLE

    def _longest_fit(self, block: Block) -> float:
        """A repaired universe may also have a set-up of its own."""
        set_up = len(block.fits) * self.seconds_per_repair if self.first_fits else 0
        return self.fit_seconds(block) / SHARE_OF_EPOCHS_USED + set_up

    def fit_seconds(self, block: Block) -> float:
        return self.seconds_to_set_up + len(block) * self.seconds_per_replica

    def repair_minutes(self, block: str, attempt: int) -> int:
        return minutes(len(Block.parse(block)) * self.seconds_per_repair, attempt)

    def megabytes_of_block(self, block: str, attempt: int) -> int:
        return doubled(self.fit_megabytes + len(Block.parse(block)) // REPLICAS_PER_MEGABYTE, attempt)


def of_same_fits(paths: Iterable[str], block: str) -> list[str]:
    """Those files of blocks that hold any of this block's fits."""
    fits = set(Block.parse(block).fits)
    return [path for path in paths if not fits.isdisjoint(Block.parse(Path(path).stem).fits)]


def minutes(seconds: float, attempt: int, to_start: int = START_MINUTES) -> int:
    """The time to ask for, for a job that takes so long here."""
    return doubled(math.ceil(to_start + SLOW_CORE * seconds / 60), attempt)


def doubled(request: int, attempt: int) -> int:
    """A request doubles with each retry."""
    return int(request * 2 ** (attempt - 1))
