"""A problem as one Parquet file, and the anchors that stand for the truth of measured data."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.card import Card
from multiclosure.card.data import DatasetInput
from multiclosure.card.inconsistency import Inconsistency
from multiclosure.card.remedy import Remedy
from multiclosure.closure import scenarios
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import Scenario
from multiclosure.data import commondata
from multiclosure.errors import StudyError
from multiclosure.fit.linear import Gaussian
from multiclosure.rows import Row
from multiclosure.storage import keys, parquet, schemas
from multiclosure.storage.layout import Layout
from multiclosure.theory import forward, grid
from multiclosure.theory.shifts import Shifts


def write(path: Path, problem: Problem, made_from: str) -> None:
    """Write a row for each dataset and constraint set, one for the truth, and one for any prior."""
    rows = []
    for entry, measurement, observable in zip(problem.entries, problem.measurements, problem.observables, strict=True):
        template = problem.templates.get(entry.dataset)
        columns = problem.columns.get(entry.dataset, {})
        of_card = {
            "role": entry.role,
            "frac": entry.frac,
            "inconsistency": (entry.inconsistency or Inconsistency()).model_dump_json(),
            "remedy": entry.remedy and entry.remedy.model_dump_json(),
            "columns": [{"name": name, "values": values.ravel()} for name, values in columns.items()],
            "true_values": problem.overridden_values.get(entry.dataset),
            "derivatives": problem.derivatives[entry.dataset].ravel() if problem.derivatives else None,
            "template": None if template is None else template.ravel(),
        }
        rows.append(commondata.to_row(measurement) | forward.to_row(observable) | of_card)
    rows += [forward.to_row(observable) | {"role": "positivity"} for observable in problem.positivity]
    rows += [forward.to_row(observable) | {"role": "integrability"} for observable in problem.integrability]
    role = "first guess" if problem.measured else "truth"
    rows.append({"role": role, "pdf": problem.truth.ravel(), "parameters": list(problem.parameters)})
    if prior := problem.prior:
        rows.append({"role": "flat prior" if prior.flat else "prior", "pdf": prior.mean, "basis": prior.root.ravel()})
    parquet.write(path, rows, schemas.INPUTS, made_from=made_from, method=str(keys.METHOD))


def read(path: Path, card: Card, *, to_fit: bool = False) -> Problem:
    """The problem that was stored for this card. One that is `to_fit` must have been prepared for today's method."""
    table = parquet.read(path)
    method = parquet.notes(table)["method"]
    if to_fit and method != str(keys.METHOD):
        raise StudyError(
            f"{path} was prepared for fitting method {method}, and this code has method {keys.METHOD}: "
            "multiclosure changed during the run. Run the study again."
        )
    rows = parquet.rows(table)
    datasets = [row for row in rows if row["sources"] is not None]
    by_role = {row["role"]: row for row in rows}
    truth = by_role.get("truth") or by_role["first guess"]
    return Problem(
        card,
        entries=[_entry(row) for row in datasets],
        measurements=[commondata.from_row(row) for row in datasets],
        observables=[forward.from_row(row) for row in datasets],
        truth=truth["pdf"].reshape((1, -1) if truth["parameters"] else (-1, grid.NODES)),
        parameters=truth["parameters"],
        overridden_values={row["dataset"]: row["true_values"] for row in datasets if row["true_values"] is not None},
        positivity=[forward.from_row(row) for row in rows if row["role"] == "positivity"],
        integrability=[forward.from_row(row) for row in rows if row["role"] == "integrability"],
        templates={
            row["dataset"]: row["template"].reshape(len(row["index"]), -1)
            for row in datasets
            if row["template"] is not None
        },
        columns={row["dataset"]: _columns(row) for row in datasets},
        derivatives={
            row["dataset"]: row["derivatives"].reshape(2, -1) for row in datasets if row.get("derivatives") is not None
        },
        prior=_prior(by_role.get("prior") or by_role.get("flat prior")),
    )


def _entry(row: Row) -> DatasetInput:
    choice = Inconsistency.model_validate_json(row["inconsistency"]) if row["role"] == "inconsistent" else None
    remedy = Remedy.model_validate_json(row["remedy"]) if row.get("remedy") else None
    return DatasetInput(dataset=row["dataset"], role=row["role"], frac=row["frac"], inconsistency=choice, remedy=remedy)


def _columns(row: Row) -> dict[str, FloatArray]:
    """Files that were stored before there were remedies have neither those nor these."""
    n_points = len(row["index"])
    return {column["name"]: np.reshape(column["values"], (n_points, -1)) for column in row.get("columns", ())}


def _prior(row: Row | None) -> Gaussian | None:
    if row is None:
        return None
    return Gaussian(row["pdf"], row["basis"].reshape(len(row["pdf"]), -1), flat=row["role"] == "flat prior")


def write_anchor(layout: Layout, iteration: Scenario, mean: FloatArray, shifts: Shifts) -> None:
    listed = [
        {"dataset": name, "name": label, "values": values}
        for name, of_dataset in shifts.items()
        for label, values in of_dataset.items()
    ]
    row = {"pdf": mean.ravel(), "shifts": listed}
    parquet.write(layout.anchor(iteration), [row], schemas.ANCHOR, made_from=layout.key)


def of_fits(layout: Layout, card: Card, scenario: Scenario, *, to_fit: bool = False) -> Problem:
    """The problem that the fits of this scenario are given."""
    path = layout.whole_problem if scenario.needs_templates else layout.fit_problem
    return anchored(layout, read(path, card, to_fit=to_fit), scenario)


def anchored(layout: Layout, problem: Problem, scenario: Scenario) -> Problem:
    """The problem as the fits of this scenario see it. For measured data, its truth is the anchor before them."""
    iteration = scenarios.anchor_of(scenario, scenarios.t0_iterations(layout.card))
    if iteration is None:
        return problem.anchored(None)
    (row,) = parquet.rows(parquet.read(layout.anchor(iteration)))
    shifts: dict[str, dict[str, FloatArray]] = defaultdict(dict)
    for shift in row.get("shifts", ()):
        shifts[shift["dataset"]][shift["name"]] = np.asarray(shift["values"])
    return problem.anchored(row["pdf"], shifts)
