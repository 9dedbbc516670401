"""A study's theory, built-in or real, as forward maps."""

from importlib.metadata import version
from pathlib import Path

from multiclosure import hashing
from multiclosure.arrays import IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.study import Study
from multiclosure.data import catalogue, commondata, cuts, labels
from multiclosure.errors import StudyError, nearest
from multiclosure.rows import Row
from multiclosure.storage import cache, parquet, schemas
from multiclosure.theory import fktables, forward, grid, locations, regrid

NNPDF40 = 40_000_000
"""The id of its theory."""


def constraint_entries(study: Study) -> list[DatasetInput]:
    names = (name for kind in catalogue.constraints(study) for name in kind)
    return [DatasetInput(dataset=name, **dict(study.positivity_cuts.get(name, ()))) for name in names]


def conditions(study: Study) -> cuts.Conditions:
    return cuts.Conditions.of(study.cuts, study.theory)


def of_truth(study: Study) -> Study | None:
    """The study as its truth sees it, if that has a theory of its own."""
    theory = study.truth.theory
    if theory in (None, study.theory):
        return None
    same_cuts = study.cuts.model_copy(
        update={"theory": study.cuts.theory or catalogue.theory_id(study.theory) or NNPDF40}
    )
    return study.model_copy(update={"theory": theory, "cuts": same_cuts})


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
        is_looser = not entry.nnpdf_cuts or conditions(study).order < cuts.NNLO
        if name in labels.HADRONIC and is_looser:
            kept, usual = (
                commondata.kept_rows(entry, conditions(study)),
                commondata.kept_rows(DatasetInput(dataset=name)),
            )
            if extra := sorted(set(kept) - set(usual)):
                raise StudyError(
                    f"The card keeps row {extra[0]} of {name}, and the built-in theory has only the hadronic points "
                    "that pass NNPDF4.0's cuts. Use a real theory, or `drop` the others."
                )
    if study.cuts.q2min < grid.Q0**2 * (1 - 1e-9):
        raise StudyError(f"cuts.q2min is {study.cuts.q2min:g}, and the built-in theory starts at {grid.Q0**2:g} GeV².")


def fingerprint(study: Study, entries: list[DatasetInput]) -> str:
    """What stands for the theory of these sets in a key: a hash of their files' content, wherever they lie."""
    if study.has_tables:
        return hashing.digest(
            [[hashing.file_hash(Path(name)) for name in (e.forward, e.true_forward) if name] for e in entries]
        )
    if study.theory == "builtin":
        check_builtin(study, entries)
        return "builtin"
    return hashing.digest({entry.dataset: list(map(hashing.file_hash, real_files(study, entry))) for entry in entries})


def real_files(study: Study, entry: DatasetInput) -> list[Path]:
    """The FK tables and C-factors of a set."""
    operands = fktables.files(entry, locations.theory_folder(study.theory))
    return [path for operand in operands for table, factors in operand for path in (table, *factors)]


def load(study: Study, entries: list[DatasetInput]) -> dict[str, forward.Observable]:
    """The forward map of each of these sets, after cuts."""
    rows = {entry.dataset: commondata.kept_rows(entry, conditions(study)) for entry in entries}
    if study.theory == "builtin":
        from multiclosure.theory.builtin import tables

        whole = tables.load(rows)
        return {name: whole[name].at(index) for name, index in rows.items()}
    return {entry.dataset: _real(study, entry, rows[entry.dataset]) for entry in entries}


def _real(study: Study, entry: DatasetInput, index: IntArray) -> forward.Observable:
    def build() -> list[Row]:
        observable = regrid.regrid(entry.dataset, fktables.read(entry, locations.theory_folder(study.theory)), index)
        if not (filled := observable.numerator.any(axis=(0, 2))).all() and not catalogue.is_constraint(entry.dataset):
            path = fktables.files(entry, locations.theory_folder(study.theory))[0][0][0]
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
    table = cache.fetch(f"theory/{entry.dataset}", schemas.CACHED_THEORY, depends_on, build, reads)
    return forward.from_row(parquet.rows(table)[0])
