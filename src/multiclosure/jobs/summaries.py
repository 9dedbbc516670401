"""Per-fit summaries: which replicas of an arm count, and reading their PDFs back one fit at a time."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtr

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.jobs.existing import ABSENT
from multiclosure.plan import Arm, Block
from multiclosure.rows import Row
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout
from multiclosure.theory import grid

OUTCOME = [
    name
    for name in schemas.BLOCK.names
    if name not in ("training_sum", "alpha", "beta", "parameters", "pdf", "history")
]


def vetoed_fits(layout: Layout, arm: Arm, blocks: Iterable[Block], more: Sequence[str] = ()) -> Iterator[list[Row]]:
    """The replicas of these blocks that the card wants, fit by fit, each once and with its status after the vetoes."""
    fits, replicas = layout.size(arm)
    found: dict[int, dict[int, Row]] = defaultdict(dict)
    for block in blocks:
        table = parquet.read(layout.block(arm, block), [*OUTCOME, *more])
        for row in table.to_pylist():
            if row["fit"] < fits and row["replica"] < replicas:
                found[row["fit"]].setdefault(row["replica"], row | {"block": str(block)})
    model = layout.card["model"]
    limits = vetoes.Thresholds(model["veto_chi2_sigmas"], model["veto_arc_length_sigmas"], model["veto_integrability"])
    for fit in sorted(found):
        rows = [row for _, row in sorted(found[fit].items())]
        if layout.card["sets"] or model["kind"] == "linear":
            yield [row for row in rows if row["status"] != ABSENT]
            continue
        chi2, arcs, small_x = (
            np.array([row[key] for row in rows]) for key in ("chi2_level1", "arc_lengths", "small_x_sums")
        )
        if layout.card["theory"] == "tables":
            limits = replace(limits, chi2_by_chance=_chi2_by_chance(limits.chi2_sigmas, parquet.notes(table)))
        status = [row["status"] for row in rows]
        if model["chi2_threshold"] is None:  # one that the card sets is a veto, whatever the cause
            status = vetoes.blame_the_data(status, chi2)
        status = vetoes.apply(status, chi2, arcs, small_x, limits)
        yield [row | {"status": each} for row, each in zip(rows, status, strict=True)]


def _chi2_by_chance(sigmas: float, block_notes: Mapping[str, str]) -> float:
    """The rise in χ²/N that an exact replica exceeds as rarely as a Gaussian does this many standard deviations.

    The rise follows a χ² distribution with a degree of freedom for each parameter. With few of them its tail is long,
    and a cut at the sample's mean plus 4σ would take out good replicas, and so narrow the uncertainty.
    """
    parameters, points = int(block_notes["parameters"]), int(block_notes["points"])
    return float(chdtri(min(parameters, points), ndtr(-sigmas))) / points


def checked_fits(layout: Layout, arm: Arm, more: Sequence[str]) -> Iterator[list[Row]]:
    """The same of a whole arm, which must be finished, and have enough survivors in every fit."""
    finished, missing = layout.blocks(arm)
    if missing:
        raise StudyError(f"{layout.block(arm, missing[0])} is missing. Run the study again to fit it.")
    for rows in vetoed_fits(layout, arm, finished, more):
        reasons = Counter(row["status"] for row in rows)
        survivors = reasons.pop(vetoes.OK, 0)
        needed = max(2, int(np.ceil(layout.card["model"]["veto_min_survivors"] * len(rows))))
        if survivors < needed:
            raise StudyError(
                f"In fit {rows[0]['fit']} at {describe(arm)}, {survivors} of {len(rows)} replicas pass the vetoes, and "
                f"{needed} must. The vetoes: {', '.join(f'{reason} ({count})' for reason, count in reasons.items())}. "
                "The replicas are kept. docs/reference.md lists the thresholds under `model`."
            )
        yield rows


def summarise(layout: Layout, arm: Arm) -> None:
    about = {"lambda": arm.lam, "weighted_dataset": arm.weighted, "kind": arm.kind, "dataset": arm.dataset}
    summary = [row | about for rows in checked_fits(layout, arm, ["history"]) for row in rows]
    finished = layout.blocks(arm)[0]
    notes = [parquet.notes(parquet.read(layout.block(arm, block), ["fit"])) for block in finished]
    machines = sorted({note["provenance"] for note in notes})
    parquet.write(
        layout.summary(arm), summary, schemas.SUMMARY, made_from=layout.view_hash, provenance=json.dumps(machines)
    )


def describe(arm: Arm) -> str:
    about = "" if arm.dataset is None else f" with {arm.dataset} weighted" if arm.weighted else f" for {arm.dataset}"
    return f"λ = {arm.lam:g}{about}" + (f" ({arm.kind})" if arm.kind else "")


def require_fit(layout: Layout, arm: Arm, fit: int) -> None:
    if arm not in layout.arms:
        known = "; ".join(describe(each) for each in layout.arms if not each.kind)
        raise StudyError(f"The study has no fits at {describe(arm)}. It has: {known}.")
    if fit not in range(count := layout.size(arm)[0]):
        raise StudyError(f"At {describe(arm)} there are fits 0 to {count - 1}, and no fit {fit}.")


class FittedArm:
    """A summarised arm. By fit, `blocks` has each replica's block, and `survivors` those that pass the vetoes."""

    def __init__(self, layout: Layout, arm: Arm) -> None:
        self.layout, self.arm = layout, arm
        self.blocks: dict[int, dict[int, str]] = defaultdict(dict)
        self.survivors: dict[int, list[int]] = defaultdict(list)
        for row in parquet.read(layout.summary(arm), ["fit", "replica", "status", "block"]).to_pylist():
            self.blocks[row["fit"]][row["replica"]] = row["block"]
            if row["status"] == vetoes.OK:
                self.survivors[row["fit"]].append(row["replica"])
        self._column = functools.lru_cache(maxsize=4)(self._read_column)

    def value(self, column: str, fit: int, replica: int) -> Any:
        return self._column(self.blocks[fit][replica], column)[fit, replica]

    def pdfs(self, fit: int, replicas: list[int] | None = None) -> FloatArray:
        """x·f (replicas, flavours, nodes) of a fit's survivors, or of these replicas."""
        chosen = self.survivors[fit] if replicas is None else replicas
        values = np.array([self.value("pdf", fit, replica) for replica in chosen], dtype=float)
        return values.reshape(len(chosen), 1 if self.layout.card["theory"] == "tables" else len(grid.FLAVOURS), -1)

    def paired_pdfs(self, other: "FittedArm", fit: int) -> tuple[FloatArray, FloatArray]:
        """The PDFs of the replicas that survive in both arms. They share their noise, which drops out of a difference.

        Among very few replicas, the two arms may have lost different ones. Each then gives as many of its own.
        """
        ours, theirs = self.survivors[fit], other.survivors[fit]
        if len(common := sorted(set(ours).intersection(theirs))) >= 2:
            ours = theirs = common
        count = min(len(ours), len(theirs))
        return self.pdfs(fit, ours[:count]), other.pdfs(fit, theirs[:count])

    def _read_column(self, name: str, column: str) -> dict[tuple[int, int], Any]:
        block = Block.parse(name)
        values = parquet.read(self.layout.block(self.arm, block), [column])[column].to_numpy()
        return dict(zip(block, values, strict=True))
