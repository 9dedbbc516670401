"""A real theory: NNPDF's FK tables, named by their id or their folder."""

import contextlib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from multiclosure import hashing
from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.data import catalogue
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError
from multiclosure.progress import track
from multiclosure.rows import Row
from multiclosure.storage import cache, parquet, schemas
from multiclosure.theory import fktables, forward, lhapdf, locations, regrid
from multiclosure.theory.forward import Observable
from multiclosure.theory.sources.pdf_theory import PdfTheory
from multiclosure.theory.sources.theory import ANY_OTHER

COST_OF_A_HADRONIC_ROW = 3
"""How much larger a real theory's hadronic forward maps are allowed to be than the built-in ones."""


class FkTables(PdfTheory):
    name = ANY_OTHER

    @property
    def folder(self) -> Path:
        return locations.theory_folder(self.card.theory)

    def observables(self, entries: Sequence[DatasetInput], rows: Sequence[IntArray]) -> list[Observable]:
        tracked = track(entries, "Reading the FK tables")
        return [self._cached_observable(entry, index) for entry, index in zip(tracked, rows, strict=True)]

    def _cached_observable(self, entry: DatasetInput, index: IntArray) -> Observable:
        files = self.theory_files([entry])

        def build() -> list[Row]:
            observable = regrid.regrid(entry.dataset, fktables.read(entry, self.folder), index, self.basis)
            is_empty = ~observable.numerator.any(axis=(0, 2))
            if is_empty.any() and not catalogue.is_constraint(entry.dataset):
                row = index[is_empty][0]
                raise StudyError(f"{files[0]}: row {row} of {entry.dataset} is empty, and the cuts keep it.")
            return [forward.to_row(observable)]

        versions = [version("nnpdf-data"), version("pineappl")]
        depends_on = [catalogue.metadata(entry)["theory"], entry.cfac, index.tolist(), self.basis.flavours, *versions]
        cached = cache.fetch(f"theory/{entry.dataset}", schemas.CACHED_THEORY, depends_on, build, files)
        return forward.from_row(parquet.rows(cached)[0])

    def has_set(self, entry: DatasetInput) -> bool:
        """A dataset's own folder is searched first, and has the central theory's tables if it has any."""
        has_own_tables = entry.folder and fktables.has_tables(entry, catalogue.folder(entry))
        return fktables.has_tables(entry, self.folder) and not has_own_tables

    def predict_members(
        self, entries: Sequence[DatasetInput], rows: Sequence[IntArray], members: list[Path]
    ) -> Iterator[FloatArray]:
        """FK tables take every parton at their own nodes, with no detour over the fit's grid.

        They are read twice, so that the set is read once, and no more than one dataset's tables are in memory.
        """
        nodes: set[float] = set()
        for entry in track(entries, "Reading the FK tables"):
            found = fktables.read(entry, self.folder)
            nodes.update(*(piece.x for _, piece in found.numerator + found.denominator))
        x = np.array(sorted(nodes))
        partons = lhapdf.read_partons(members, fktables.ALL_PARTONS, x)
        for entry, index in zip(track(entries, "Predicting"), rows, strict=True):
            yield fktables.read(entry, self.folder).predict(lambda at: partons[..., np.searchsorted(x, at)], index)

    def checked_measurements(self, notes: Notes) -> Sequence[Measurement]:
        measurements = super().checked_measurements(notes)
        with contextlib.suppress(locations.NotHereError):  # a card can be checked before its theory is downloaded
            self.after_cuts([*self.card.datasets, *self.constraint_entries])
        return measurements

    def description(self) -> str:
        theory = self.card.theory
        name = f"NNPDF theory {theory}" if isinstance(theory, int) else Path(theory).name
        return f"The theory is the FK tables of {name}."

    def check_theory(self) -> None:
        locations.require_usable(self.card.theory)

    def download_theory(self) -> None:
        locations.theory_folder(self.card.theory, download=True)

    def theory_files(self, entries: Sequence[DatasetInput]) -> list[Path]:
        """The FK tables and C-factors of these sets."""
        found: list[Path] = []
        for entry in entries:
            for operand in fktables.files(entry, self.folder):
                for table, c_factors in operand:
                    found += [table, *c_factors]
        return found

    def theory_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        """A hash of the files' content, wherever they lie."""
        hashes = {entry.dataset: [hashing.file_hash(path) for path in self.theory_files([entry])] for entry in entries}
        return hashing.digest(hashes)

    def hadronic_cost(self) -> int:
        return COST_OF_A_HADRONIC_ROW * self.hadronic_rows()
