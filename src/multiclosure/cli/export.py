"""`multiclosure export`: a fit as an LHAPDF set, and its universe's level-1 data."""

import tempfile
from pathlib import Path

import pandas as pd

from multiclosure.api.preflight import check_files
from multiclosure.api.results import require_fit
from multiclosure.cli import output
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import OWN, REPAIRED, Scenario
from multiclosure.closure.universe import Universe, draw_universes
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.fit.replica import Replica
from multiclosure.models import MODELS, Model
from multiclosure.storage import repairs
from multiclosure.storage.layout import Layout
from multiclosure.storage.replicas import read_fits
from multiclosure.storage.results import StoredFits
from multiclosure.theory import evolution
from multiclosure.theory.members import Members
from multiclosure.theory.sources import PdfTheory, theory_of

SHAPE = ("pdf", "parameters", "alpha", "beta")
"""The fields of a replica from which a model evaluates it."""


def export(
    layout: Layout,
    fit: int,
    lam: float | None,
    weighted: str | None,
    out: Path | None,
    data: Path | None,
    *,
    repaired: bool,
    asymmetric: bool,
    is_stored: bool,
) -> None:
    """Write the set to `out` and the level-1 data to `data`.

    If the study `is_stored`, everything comes from its folder, and the card's own files are not read.
    """
    card = layout.card
    if out is None and data is None:
        raise StudyError("Say what to write: --out DIR for an LHAPDF set, or --data FILE for the level-1 data.")
    scenario = Scenario(card.lambdas[0] if lam is None else lam + 0.0, weighted, REPAIRED if repaired else OWN)
    require_fit(card, scenario, fit)
    if data is not None:
        output.check_name(data)
        if card.truth.measured:
            raise StudyError("This study fits the measured values, so it has no level-1 data to export.")
    if out is not None:
        if card.sets:
            raise StudyError("This study's fits are LHAPDF sets already.")
        theory = theory_of(card if is_stored else layout.study)
        if not isinstance(theory, PdfTheory) or (is_stored and layout.table("parameters").exists()):
            raise StudyError("An LHAPDF set holds PDFs, and this study fits a table's parameters.")
        if out.exists():
            raise StudyError(f"{out} already exists, and export overwrites no set. Name a new folder.")
        model, replicas = _stored_fit(layout, scenario, fit) if is_stored else _fit_of_card(layout, scenario, fit)
        members = model.members(replicas, evolution.X)
        if members.error_type == "replicas" and asymmetric:
            raise StudyError("--asymmetric is for a Hessian fit, and this study's fits are replicas.")
        if members.error_type == "hessian" and not asymmetric:
            members = members.symmetrised()
        description = f"multiclosure study {layout.key}, {scenario}, fit {fit}: {members.describe()}."
        _write_set(out, members, theory.qcd(), description)
    if data is not None:
        if not is_stored:
            check_files(layout.study)
        problem = StoredFits(layout).problem if is_stored else layout.study.load_problem()
        (universe,) = draw_universes(problem, scenario, [fit], repairs.read(layout, scenario, [fit]))
        table = _level1(problem, universe)
        output.write(data, table, layout.view_hash)
        print(f"Wrote {data}: {len(table)} points.")


def _stored_fit(layout: Layout, scenario: Scenario, fit: int) -> tuple[Model, list[Replica]]:
    """The survivors of a finished study, by the vetoes of the version that made it. A plug-in's model is not run."""
    ensemble = StoredFits(layout).ensembles_of(scenario)[fit]
    replicas = [Replica(**{field: ensemble.replica_field(field, k) for field in SHAPE}) for k in ensemble.survivors]
    kind = MODELS.classes.get(layout.card.model["kind"], Model)
    return kind.model_construct(**layout.card.model), replicas


def _fit_of_card(layout: Layout, scenario: Scenario, fit: int) -> tuple[Model, list[Replica]]:
    """The survivors of one fit. The rest of the study need not be finished."""
    finished, missing = layout.blocks(scenario)
    if any(fit in block.fits for block in missing):
        raise StudyError(f"Fit {fit} at {scenario.describe()} is not finished. Run the study first.")
    its_blocks = [block for block in finished if fit in block.fits]
    (stored,) = (found for found in read_fits(layout, scenario, its_blocks, SHAPE) if found.fit == fit)
    survivors = [replica for replica in stored.replicas.values() if replica.status == vetoes.OK]
    if not survivors:
        raise StudyError(f"No replica of fit {fit} at {scenario.describe()} passes the vetoes.")
    return layout.study.model, survivors


def _write_set(out: Path, members: Members, qcd: evolution.Qcd, description: str) -> None:
    """The set appears whole, or not at all."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
        folder = Path(scratch) / out.name
        folder.mkdir()
        evolution.write_set(folder, out.name, members, qcd, description)
        folder.rename(out)
    print(f"Wrote {out}: {members.describe()}.")


def _level1(problem: Problem, universe: Universe) -> pd.DataFrame:
    """The uncertainties are those that the universe's fit is given, and the true ones out of sample."""
    level1 = problem.level1(problem.card.seed, universe.fit, problem.card.level, universe.scenario.lam)
    parts = {**problem.covariance.parts, **universe.covariance.parts}
    frames = []
    for name, role in problem.roles.items():
        rows = problem.covariance.rows[name]
        part = parts[name]
        about = {"dataset": name, "index": problem.measurement(name).index, "role": role}
        values = pd.DataFrame(about | {"level0": problem.level0[rows], "level1": level1[rows], "stat": part.sigma})
        frames.append(values.join(pd.DataFrame(part.systematics, columns=[f"sys_{label}" for label in part.labels])))
    return pd.concat(frames, ignore_index=True).fillna(0)
