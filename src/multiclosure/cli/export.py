"""`multiclosure export`: fits and the truth as LHAPDF sets, and universes' level-1 data."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from multiclosure.api.preflight import check_files
from multiclosure.api.results import require_fit
from multiclosure.cli import output
from multiclosure.closure import scenarios
from multiclosure.closure.coupling import Coupling
from multiclosure.closure.problem import Problem
from multiclosure.closure.scenarios import OWN, REPAIRED, Scenario
from multiclosure.closure.universe import Universe, draw_universes
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.fit.replica import Replica
from multiclosure.models import MODELS, Model
from multiclosure.storage import problems, repairs
from multiclosure.storage.layout import Layout
from multiclosure.storage.replicas import read_fits
from multiclosure.storage.results import StoredFits
from multiclosure.theory import grid, pdfs
from multiclosure.theory.evolution import sets
from multiclosure.theory.members import Members
from multiclosure.theory.sources import PdfTheory, theory_of

SHAPE = ("pdf", "parameters", "alpha", "beta")
"""The fields of a replica from which a model evaluates it."""


@dataclass(frozen=True)
class Choice:
    """What is to be exported. These are the command's options, and None is one that was not given."""

    fit: int | None
    lam: float | None
    weighted: str | None
    repaired: bool
    asymmetric: bool
    truth: bool
    all_fits: bool


def export(layout: Layout, choice: Choice, out: Path | None, data: Path | None, *, is_stored: bool) -> None:
    """Write the set or the sets to `out`, and the level-1 data to `data`.

    If the study `is_stored`, everything comes from its folder, and the card's own files are not read.
    """
    card = layout.card
    _refuse_contradictions(layout, choice, out, data)
    lam = card.lambdas[0] if choice.lam is None else choice.lam + 0.0
    scenario = Scenario(lam, choice.weighted, REPAIRED if choice.repaired else OWN)
    require_fit(card, scenario, choice.fit or 0)
    fits = range(scenarios.sizes(card)[scenario].fits) if choice.all_fits else [choice.fit or 0]
    if out is not None:
        writer = _SetWriter(layout, scenario, choice, is_stored=is_stored)
        if out.exists():
            raise StudyError(f"{out} already exists, and export overwrites no set. Name a new folder.")
        with _whole_or_not_at_all(out) as folder:
            if choice.all_fits:
                written = writer.write_all(folder, fits)
            else:
                written = writer.write_truth(folder) if choice.truth else writer.write_fit(folder, fits[0])
        print(f"Wrote {out}: {written}.")
    if data is not None:
        if not is_stored:
            check_files(layout.study)
        problem = StoredFits(layout).problem if is_stored else layout.study.load_problem()
        universes = draw_universes(problem, scenario, fits, repairs.read(layout, scenario, fits))
        tables = {universe.fit: _level1(problem, universe) for universe in universes}
        table = pd.concat(tables, names=["fit"]).fillna(0).reset_index("fit") if choice.all_fits else tables[fits[0]]
        output.write(data, table, layout.view_hash)
        print(f"Wrote {data}: {len(table)} points.")


def _refuse_contradictions(layout: Layout, choice: Choice, out: Path | None, data: Path | None) -> None:
    if out is None and data is None:
        raise StudyError("Say what to write: --out DIR for an LHAPDF set, or --data FILE for the level-1 data.")
    if choice.all_fits and (choice.truth or choice.fit is not None):
        raise StudyError("--all writes every fit and the truth, so it takes neither --fit nor --truth.")
    of_a_fit = (choice.fit, choice.lam, choice.weighted, data) != (None,) * 4 or choice.repaired or choice.asymmetric
    if choice.truth and of_a_fit:
        raise StudyError("The truth is the same for every fit and λ, so --truth takes only --out.")
    if data is not None:
        output.check_name(data)
    if layout.card.truth.measured and (data is not None or choice.truth):
        raise StudyError("This study fits the measured values, so it has no level-1 data or truth to export.")


@contextlib.contextmanager
def _whole_or_not_at_all(out: Path) -> Iterator[Path]:
    """Give a new folder with the name of `out`, which becomes `out` once it is filled."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
        folder = Path(scratch) / out.name
        folder.mkdir()
        yield folder
        folder.rename(out)


class _SetWriter:
    """Each method fills a folder, whose name the set takes, and says in words what it has written."""

    def __init__(self, layout: Layout, scenario: Scenario, choice: Choice, *, is_stored: bool) -> None:
        card = layout.card
        if card.sets and not choice.truth:
            raise StudyError("This study's fits are LHAPDF sets already.")
        theory = theory_of(card if is_stored else layout.study)
        if not isinstance(theory, PdfTheory) or (is_stored and layout.table("parameters").exists()):
            raise StudyError("An LHAPDF set holds PDFs, and this study fits a table's parameters.")
        qcd = theory.required_qcd()
        if not (theory.computes_any_order or catalogue.theory_card(card.theory)):
            print(
                f"The theory {card.theory} has no card in nnpdf-data, so the evolution is that of `qcd`: "
                f"{qcd.describe()}.",
                file=sys.stderr,
            )
        self.layout = layout
        self.scenario = scenario
        self.theory = theory
        self.asymmetric = choice.asymmetric
        self.stored = StoredFits(layout) if is_stored else None

    def write_all(self, folder: Path, fits: Sequence[int]) -> str:
        for fit in fits:
            of_fit = folder / f"{folder.name}_fit{fit}"
            of_fit.mkdir()
            print(f"{of_fit.name}: {self.write_fit(of_fit, fit)}.", file=sys.stderr)
        if self.layout.card.truth.measured:
            return "the set of the fit"
        of_truth = folder / f"{folder.name}_truth"
        of_truth.mkdir()
        self.write_truth(of_truth)
        return f"a set for each of {len(fits)} fits, and one for the truth"

    def write_truth(self, folder: Path) -> str:
        """It is interpolated from the fit's grid, which is how the data saw it."""
        truth = self.stored.problem.truth if self.stored else pdfs.load_truth(self.layout.card.truth, self.theory.basis)
        members = Members(truth[None] @ grid.interpolation(sets.X).T, "replicas")
        qcd = (self.theory.truth_theory or self.theory).required_qcd()
        sets.write_set(folder, folder.name, members, qcd, f"multiclosure study {self.layout.key}: the truth.")
        return f"the truth, evolved at {qcd.describe()}"

    def write_fit(self, folder: Path, fit: int) -> str:
        layout, scenario = self.layout, self.scenario
        model, replicas = (
            _stored_fit(self.stored, scenario, fit) if self.stored else _fit_of_card(layout, scenario, fit)
        )
        members = model.members(replicas, sets.X)
        if members.error_type == "replicas" and self.asymmetric:
            raise StudyError("--asymmetric is for a Hessian fit, and this study's fits are replicas.")
        if members.error_type == "hessian" and not self.asymmetric:
            members = members.symmetrised()
        couplings = None
        if layout.card.measure:
            problem = problems.of_fits(layout, layout.card, scenario)
            (universe,) = draw_universes(problem, scenario, [fit], repairs.read(layout, scenario, [fit]))
            couplings = Coupling(universe).of(members.values[..., sets.NODES_OF_THE_FIT])
        description = f"multiclosure study {layout.key}, {scenario}, fit {fit}: {members.describe()}."
        sets.write_set(folder, folder.name, members, self.theory.required_qcd(), description, couplings)
        return members.describe()


def _stored_fit(stored: StoredFits, scenario: Scenario, fit: int) -> tuple[Model, list[Replica]]:
    """The survivors of a finished study, by the vetoes of the version that made it. A plug-in's model is not run."""
    layout = stored.layout
    ensemble = stored.ensembles_of(scenario)[fit]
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
