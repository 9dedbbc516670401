"""Fit one block of replicas."""

import json
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from multiclosure import provenance, store
from multiclosure.arrays import FloatArray
from multiclosure.data.streams import Streams
from multiclosure.fit.problem import Replica
from multiclosure.fit.quadratic import Compression
from multiclosure.jobs import existing, logs, replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.layout import Layout
from multiclosure.plan import Arm, Block
from multiclosure.progress import Progress


class Fitter:
    """The replicas of one arm, for a key's `spec` and its in-sample `inputs`."""

    def __init__(self, spec: Mapping[str, Any], inputs: Inputs, arm: Arm) -> None:
        self.seed, self.inputs = spec["seed"], inputs
        self.covariance = inputs.given_covariance(arm)
        self.settings = replicas.settings_of(spec["model"])
        self.positivity_end = spec["model"].get("positivity_end")
        if arm.weighted is not None:  # a bad χ² is what a weighted refit looks for
            self.settings = replace(self.settings, chi2_threshold=math.inf)

    def compression(self) -> Compression:
        return Compression(replicas.problem(self.inputs, self.covariance, self.positivity_end), self.settings.exponents)

    def draw(self, cells: Iterable[tuple[int, int]]) -> tuple[list[Replica], list[FloatArray]]:
        """The draws of each (fit, replica), and its level-1 data."""
        cells = list(cells)
        level1 = {fit: self.inputs.level1(self.seed, fit) for fit in {fit for fit, _ in cells}}
        fractions = {entry.dataset: entry.frac for entry in self.inputs.entries}
        drawn = [
            replicas.draw(level1[fit], self.covariance, fractions, self.settings, Streams(self.seed, fit, replica))
            for fit, replica in cells
        ]
        return drawn, [level1[fit] for fit, _ in cells]


def training_sum(replica: Replica) -> float:
    """A number that any change to a replica's data or mask would alter, and that rounding would not."""
    return float(abs(replica.data[replica.training]).sum())


def fit_block(layout: Layout, arm: Arm, block: Block) -> None:
    start, inputs = time.monotonic(), Inputs.read(layout.fits / "inputs.parquet", to_fit=True)
    if layout.card["sets"]:
        rows = existing.read_block(layout, inputs, arm, block)
    else:
        fitter = Fitter(layout.spec, inputs, arm)
        progress, (drawn, level1) = Progress(logs.TRAINING, len(block) * fitter.settings.epochs), fitter.draw(block)
        rows = replicas.fit(
            fitter.compression(), drawn, level1, fitter.settings, layout.card["device"], progress.update
        )
        rows = [row | {"training_sum": training_sum(each)} for row, each in zip(rows, drawn, strict=True)]
    store.write(
        layout.block(arm, block),
        [row | {"fit": fit, "replica": replica} for row, (fit, replica) in zip(rows, block, strict=True)],
        store.BLOCK,
        made_from=layout.key,
        seconds=f"{time.monotonic() - start:.1f}",
        provenance=json.dumps(provenance.here(layout.card["device"])),
    )
