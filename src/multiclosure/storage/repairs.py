"""Repairs in their files. They are stored with the fits, since the repaired replicas rest on them."""

from collections.abc import Collection, Mapping

from multiclosure.closure.repair import Repair
from multiclosure.closure.scenarios import REPAIRED, Scenario
from multiclosure.data.terms import Term
from multiclosure.errors import StudyError
from multiclosure.rows import Row
from multiclosure.storage import parquet, schemas
from multiclosure.storage.blocks import REPAIRS, Block, finished_blocks
from multiclosure.storage.layout import Layout


def write(layout: Layout, scenario: Scenario, block: Block, repairs: Mapping[int, Repair]) -> None:
    """Store the repairs of a block's universes."""
    rows = [
        {
            "fit": fit,
            "terms": [vars(term) for term in repair.terms],
            "gains": repair.gains,
            "predictions": repair.predictions,
        }
        for fit, repair in repairs.items()
    ]
    parquet.write(layout.repairs_file(scenario, block), rows, schemas.REPAIRS, made_from=layout.key)


def read(layout: Layout, scenario: Scenario, fits: Collection[int]) -> dict[int, Repair] | None:
    """The repairs of these universes by their numbers, or None if the scenario is not a repaired one."""
    if scenario.kind != REPAIRED:
        return None
    repairs: dict[int, Repair] = {}
    for block in finished_blocks(layout.folder(scenario) / REPAIRS):
        if not set(fits).isdisjoint(block.fits):
            for row in parquet.rows(parquet.read(layout.repairs_file(scenario, block))):
                terms = [_term(fields) for fields in row["terms"]]
                repairs.setdefault(row["fit"], Repair(terms, row["gains"].tolist(), row["predictions"]))
    if missing := set(fits) - repairs.keys():
        raise StudyError(f"The repair of fit {min(missing)} at {scenario.describe()} is missing. Run the study again.")
    return repairs


def _term(fields: Row) -> Term:
    as_tuples: Row = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Term(**fields | as_tuples)
