"""Replicas in their blocks' files, and each scenario's summary of which of them count."""

import dataclasses
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from multiclosure import provenance
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.fit.replica import Replica
from multiclosure.models.ensemble import OUTCOME, after_vetoes, require_survivors
from multiclosure.models.model import Dimensions
from multiclosure.storage import parquet, schemas
from multiclosure.storage.blocks import Block
from multiclosure.storage.layout import Layout

FOR_VETOES = ("status", *OUTCOME, "arc_lengths", "small_x_sums")


class StoredFit(NamedTuple):
    """The replicas of one fit by number, with their status after the vetoes, and the block that holds each."""

    fit: int
    replicas: dict[int, Replica]
    blocks: dict[int, Block]


def write_block(
    layout: Layout, scenario: Scenario, block: Block, problem: Problem, replicas: Sequence[Replica], seconds: float
) -> None:
    """Store the replicas that were fitted to this problem, with the time that they took and the machine that did it."""
    rows = []
    for (fit, number), replica in zip(block, replicas, strict=True):
        fields = {field.name: getattr(replica, field.name) for field in dataclasses.fields(Replica)}
        rows.append(fields | {"fit": fit, "replica": number})
    parquet.write(
        layout.block(scenario, block),
        rows,
        schemas.BLOCK,
        made_from=layout.key,
        points=str(problem.in_sample.covariance.n_points),
        parameters=str(problem.truth.size),
        seconds=f"{seconds:.1f}",
        provenance=json.dumps(provenance.here(layout.card.device)),
    )


def read_fits(
    layout: Layout, scenario: Scenario, blocks: Iterable[Block], fields: Sequence[str] = ()
) -> Iterator[StoredFit]:
    """The replicas of these blocks that the card wants, fit by fit, and each once.

    Only what the vetoes need is read, and any further `fields` of `Replica`.
    """
    study = layout.study
    size = scenarios.size(study, scenario)
    fits: dict[int, StoredFit] = {}
    dimensions = None
    for block in blocks:
        table = parquet.read(layout.block(scenario, block), [*FOR_VETOES, *fields])
        if not study.fits_pdfs:
            notes = parquet.notes(table)
            dimensions = Dimensions(int(notes["points"]), int(notes["parameters"]))
        for (fit, number), row in zip(block, parquet.rows(table), strict=True):
            if fit < size.fits and number < size.replicas:
                stored = fits.setdefault(fit, StoredFit(fit, {}, {}))
                stored.replicas.setdefault(number, Replica(**row))
                stored.blocks.setdefault(number, block)
    model = study.fitted_model
    for fit in sorted(fits):
        yield fits[fit]._replace(replicas=after_vetoes(model, fits[fit].replicas, dimensions))


def read_finished_fits(
    layout: Layout, scenario: Scenario, fields: Sequence[str], fits: Collection[int] | None = None
) -> Iterator[StoredFit]:
    """These fits of a scenario, or all. They must be finished, and have enough survivors."""
    wanted = set(range(scenarios.size(layout.card, scenario).fits) if fits is None else fits)
    finished, missing = (
        [block for block in blocks if wanted.intersection(block.fits)] for blocks in layout.blocks(scenario)
    )
    if missing:
        raise StudyError(f"{layout.block(scenario, missing[0])} is missing. Run the study again to fit it.")
    for stored in read_fits(layout, scenario, finished, fields):
        if stored.fit in wanted:
            require_survivors(layout.study.model, stored.replicas, scenario, stored.fit)
            yield stored


def machines(layout: Layout, scenario: Scenario) -> list[str]:
    """The hardware and versions that fitted a scenario's blocks, each as JSON."""
    finished, _ = layout.blocks(scenario)
    tables = (parquet.read(layout.block(scenario, block), ["fit"]) for block in finished)
    return sorted({parquet.notes(table)["provenance"] for table in tables})
