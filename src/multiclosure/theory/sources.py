"""A study's theory, built-in or real, as forward maps."""

from importlib.metadata import version
from pathlib import Path

from multiclosure import cache, plan, store
from multiclosure.arrays import IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import catalogue, datasets, labels
from multiclosure.errors import StudyError, nearest
from multiclosure.study import Study
from multiclosure.theory import fktables, forward, grid, regrid, shelves


def constraint_entries(study: Study) -> list[DatasetInput]:
    return [DatasetInput(dataset=name) for names in catalogue.constraints(study) for name in names]


def of_truth(study: Study) -> Study | None:
    """The study as its truth sees it, if that has a theory of its own."""
    theory = study.truth.theory
    return None if theory in (None, study.theory) else study.model_copy(update={"theory": theory})


def check_builtin(study: Study, entries: list[DatasetInput]) -> None:
    """Refuse what the built-in theory does not have."""
    for entry in entries:
        name = entry.dataset
        if entry.folder or name not in (*catalogue.DATASETS, *catalogue.POSITIVITY, *catalogue.INTEGRABILITY):
            raise StudyError(
                f"{name} needs a real theory: the built-in one has only the 82 datasets and the constraints of "
                "NNPDF4.0. Set `theory` to an NNPDF theory id, or to a folder of FK tables."
            )
        known = ["ACC", "EWK", "NRM", "QCD"] if name in labels.HADRONIC else ["MAS"] * name.startswith("NUTEV")
        for factor in set(entry.cfac) - set(known):
            raise StudyError(
                f"With the built-in theory, {name} has no cfac '{factor}'. {nearest(factor, known)}".strip()
            )
    if study.cuts.q2min < grid.Q0**2 * (1 - 1e-9):
        raise StudyError(f"cuts.q2min is {study.cuts.q2min:g}, and the built-in theory starts at {grid.Q0**2:g} GeV².")


def fingerprint(study: Study, entries: list[DatasetInput]) -> str:
    """What stands for the theory of these sets in a key: a hash of their files' content, wherever they lie."""
    if study.has_tables:
        return plan.digest(
            [[cache.file_hash(Path(name)) for name in (e.forward, e.true_forward) if name] for e in entries]
        )
    if study.theory == "builtin":
        check_builtin(study, entries)
        return "builtin"
    return plan.digest({entry.dataset: list(map(cache.file_hash, real_files(study, entry))) for entry in entries})


def real_files(study: Study, entry: DatasetInput) -> list[Path]:
    """The FK tables and C-factors of a set."""
    operands = fktables.files(entry, shelves.theory_folder(study.theory))
    return [path for operand in operands for table, factors in operand for path in (table, *factors)]


def load(study: Study, entries: list[DatasetInput]) -> dict[str, forward.Observable]:
    """The forward map of each of these sets, after cuts."""
    rows = {entry.dataset: datasets.kept_rows(entry, study.cuts) for entry in entries}
    if study.theory == "builtin":
        from multiclosure.theory.builtin import tables

        whole = tables.load(rows)
        return {name: whole[name].at(index) for name, index in rows.items()}
    return {entry.dataset: _real(study, entry, rows[entry.dataset]) for entry in entries}


def _real(study: Study, entry: DatasetInput, index: IntArray) -> forward.Observable:
    def build() -> list[store.Row]:
        observable = regrid.regrid(entry.dataset, fktables.read(entry, shelves.theory_folder(study.theory)), index)
        if not (filled := observable.numerator.any(axis=(0, 2))).all() and not catalogue.is_constraint(entry.dataset):
            path = fktables.files(entry, shelves.theory_folder(study.theory))[0][0][0]
            raise StudyError(f"{path}: row {index[~filled][0]} of {entry.dataset} is empty, and the cuts keep it.")
        return [forward.to_row(observable)]

    depends_on = [
        catalogue.metadata(entry)["theory"],
        entry.cfac,
        index.tolist(),
        version("nnpdf-data"),
        version("pineappl"),
    ]
    reads = real_files(study, entry)
    table = cache.fetch(f"theory/{entry.dataset}", store.CACHED_THEORY, depends_on, build, reads)
    return forward.from_row(store.rows(table)[0])
