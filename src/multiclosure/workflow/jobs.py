"""What each rule of the workflow does: it reads, makes one call to the library, and writes.

A job imports the analysis and the report only if it needs them, because every job is a new process.
"""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from multiclosure import files, provenance
from multiclosure.api import fitting, products
from multiclosure.arrays import FloatArray
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.models.ensemble import outcome_row
from multiclosure.progress import Progress
from multiclosure.storage import copies, keys, parquet, problems, repairs, replicas, schemas
from multiclosure.storage.blocks import Block
from multiclosure.storage.layout import Layout
from multiclosure.workflow import logs
from multiclosure.workflow.planning import resolve


def prepare_fit_inputs(layout: Layout) -> None:
    """Write the problem of the fits. It may hold only what the key covers, since later cards reuse it."""
    study = layout.study
    with _as_planned(layout, "key"):
        problem = study.load_problem(study.in_sample_by_name)
    prior = problem.prior if study.model.is_fitted_with_prior else None
    problems.write(layout.fit_problem, replace(problem, templates={}, prior=prior), layout.key)


def prepare_analysis_inputs(layout: Layout) -> None:
    with _as_planned(layout, "view_hash"):
        problem = layout.study.load_problem()
    problems.write(layout.whole_problem, problem, layout.view_hash)


@contextlib.contextmanager
def _as_planned(layout: Layout, which_hash: Literal["key", "view_hash"]) -> Iterator[None]:
    """What is stored under a hash is never checked again, so it must come from the very files that gave the hash."""
    before = files.states(keys.input_files(layout.study))
    if getattr(resolve(layout.study, layout.root.parent), which_hash) != getattr(layout, which_hash):
        raise StudyError("A file of the data, the theory or the truth changed during the run. Run the study again.")
    yield
    files.require_unchanged(before)


def fit_block(layout: Layout, scenario: Scenario, block: Block) -> None:
    start = time.monotonic()
    study = layout.study
    problem = _problem_to_fit(layout, scenario)
    model = study.fitted_model.as_when_hashed(layout.spec)
    model.require_unchanged(layout.spec)
    progress = Progress(logs.FITTED, logs.STEPS_OF_A_JOB)

    def on_progress(replicas_done: float) -> None:
        progress.update(int(logs.STEPS_OF_A_JOB * replicas_done / len(block)))

    of_universes = repairs.read(layout, scenario, block.fits)
    fitted = fitting.fit_block(model, problem, scenario, block, study.device, of_universes, on_progress)
    model.require_unchanged(layout.spec)  # a model may import a user's module as late as it likes
    replicas.write_block(layout, scenario, block, problem, fitted, time.monotonic() - start)


def _problem_to_fit(layout: Layout, scenario: Scenario) -> Problem:
    return problems.of_fits(layout, layout.study, scenario, to_fit=True)


def find_repairs(layout: Layout, scenario: Scenario, block: Block) -> None:
    """Find the repairs of a block's universes, from their plain fits."""
    problem = _problem_to_fit(layout, scenario)
    # Scenarios can share a folder, and the job is named after the folder.
    plain = next(other.baseline for other in layout.scenarios if layout.folder(other) == layout.folder(scenario))
    first_fits = {
        stored.fit: _survivors(stored).reshape(-1, *problem.truth.shape)
        for stored in replicas.read_finished_fits(layout, plain, ["pdf"], block.fits)
    }
    repairs.write(layout, scenario, block, fitting.find_repairs(layout.study.model, problem, plain.lam, first_fits))


def _survivors(stored: replicas.StoredFit) -> FloatArray:
    return np.array([replica.pdf for replica in stored.replicas.values() if replica.status == vetoes.OK])


def write_anchor(layout: Layout, iteration: Scenario) -> None:
    """The anchor is the mean of the replicas of one t0 iteration."""
    (stored,) = replicas.read_finished_fits(layout, iteration, ["pdf"])
    mean = _survivors(stored).mean(axis=0)
    problems.write_anchor(layout, iteration, mean, _problem_to_fit(layout, iteration).shifts_at(mean))


def summarise_arm(layout: Layout, scenario: Scenario) -> None:
    """Apply the vetoes, and note which block holds each replica."""
    rows = []
    for stored in replicas.read_finished_fits(layout, scenario, ["history"]):
        for number, replica in stored.replicas.items():
            rows.append(outcome_row(scenario, stored.fit, number, replica) | {"block": str(stored.blocks[number])})
    machines = json.dumps(replicas.machines(layout, scenario))
    parquet.write(layout.summary(scenario), rows, schemas.SUMMARY, made_from=layout.view_hash, provenance=machines)


def write_pieces(layout: Layout, name: str, scenario: Scenario) -> None:
    """Do one job of the analysis step of this name."""
    from multiclosure.storage.results import StoredAnalysis

    analysis = StoredAnalysis(layout)
    (step,) = (step for step in analysis.steps if step.name == name)
    for table, piece in analysis.run(step, scenario).items():
        parquet.write(analysis.path(step, scenario, table), piece, piece.schema, made_from=layout.view_hash)


def write_tables(layout: Layout) -> None:
    import pandas as pd
    import pyarrow as pa

    from multiclosure.storage.results import StoredAnalysis

    analysis = StoredAnalysis(layout)
    for name in products.tables_of(layout.study):
        table = analysis.arrow_table(name)
        parquet.write(layout.table(name), table, table.schema, made_from=layout.view_hash)
        with_whole_numbers = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        files.write(layout.table(name).with_suffix(".csv"), with_whole_numbers.to_csv(index=False))


def draw_figures(layout: Layout) -> None:
    from multiclosure.workflow import drawing

    drawing.draw_figures(layout)


def write_report(layout: Layout) -> None:
    from multiclosure.api.descriptions import descriptions_of
    from multiclosure.api.repaired_card import repaired_card
    from multiclosure.report import catalogue, page, summaries, typeset
    from multiclosure.storage.results import results_of

    results = results_of(layout)
    for name in catalogue.summaries(layout.card, results.tables):
        latex = typeset.latex(summaries.make(name, layout.card, results.tables))
        files.write(layout.view / "latex" / f"{name}.tex", latex)
    if products.REPAIRED_CARD in products.files_of(layout.study):
        files.write(layout.view / products.REPAIRED_CARD, repaired_card(layout.study, results.remedies(), layout.root))
    made = {"key": layout.key, "fits": _machines(layout), "analysis": provenance.here()}
    files.write(layout.view / "provenance.json", json.dumps(made, indent=1))
    images = {name: (layout.view / "figures" / f"{name}.png").read_bytes() for name in results.figures}
    descriptions = descriptions_of(layout.study, layout.resolved)
    files.write(layout.view / "report.html", page.render(layout.card, results.tables, images, made, descriptions))


def _machines(layout: Layout) -> list[dict[str, str]]:
    """The hardware and versions that fitted any of the study's replicas."""
    found = set()
    for scenario in layout.scenarios:
        found.update(json.loads(parquet.notes(parquet.read(layout.summary(scenario), ["fit"]))["provenance"]))
    return [json.loads(machine) for machine in sorted(found)]


def publish_view(layout: Layout) -> None:
    copies.publish(layout)
