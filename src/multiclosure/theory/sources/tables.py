"""`theory: tables`: a user's own linear problem, read from their files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from multiclosure import hashing
from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.relevance import Idle
from multiclosure.data import correlations, own_tables
from multiclosure.data.correlations import Described
from multiclosure.data.measurement import Measurement
from multiclosure.data.sheets import Notes
from multiclosure.progress import track
from multiclosure.theory.forward import Observable
from multiclosure.theory.sources.loaded import Loaded, require_few_points, true_values
from multiclosure.theory.sources.theory import ONLY_FOR_PDFS, Theory


class TableTheory(Theory):
    name = "tables"
    data_depend_on_truth = True

    def load(self, entries: Sequence[DatasetInput], notes: Notes) -> Loaded:
        tables = {entry.dataset: correlations.read(entry, notes) for entry in track(entries, "Reading the datasets")}
        require_few_points(sum(len(described.table.index) for described in tables.values()))
        parameters, truth = self._parameters(notes)

        def observable(described: Described, file: str | None) -> Observable:
            matrix = own_tables.read_forward(Path(str(file)), parameters, described.table, notes)
            return Observable(described.entry.dataset, described.table.index, matrix[None])

        observables = {entry.dataset: observable(tables[entry.dataset], entry.forward) for entry in entries}
        true_observables = {
            entry.dataset: observable(tables[entry.dataset], entry.true_forward)
            for entry in entries
            if entry.true_forward
        }
        with_errors = true_values(entries, observables, true_observables, truth)
        # In a closure test, a per-cent uncertainty is a share of the true value.
        t0 = {name: observables[name].predict(truth) for name in tables} | with_errors
        measurements = [
            correlations.dataset(described, None if self.card.truth.measured else t0[name])
            for name, described in tables.items()
        ]
        measurements = self._with_theory_covariance(measurements, tables, notes)
        return Loaded(measurements, list(observables.values()), truth, parameters, with_errors)

    def _parameters(self, notes: Notes) -> tuple[list[str], FloatArray]:
        """Their names and true values (1, parameters). Measured data have zeros, and the first forward map's names."""
        if self.card.truth.parameters:
            return own_tables.read_parameters(Path(self.card.truth.parameters), ["value"], notes)
        names = own_tables.read_parameter_names(Path(str(self.card.in_sample_by_name[0].forward)))
        return names, np.zeros((1, len(names)))

    def _with_theory_covariance(
        self, measurements: list[Measurement], tables: dict[str, Described], notes: Notes
    ) -> list[Measurement]:
        """The covariance may also cover datasets that are not among the `tables` which have been read."""
        if self.card.theory_covariance_file is None:
            return measurements
        rows = {}
        for entry in self.card.datasets:
            described = tables.get(entry.dataset) or correlations.read(entry, notes)
            rows[entry.dataset] = described.table.n_rows
        return own_tables.with_theory_errors(measurements, Path(self.card.theory_covariance_file), rows, notes)

    def description(self) -> str:
        return "The theory is the card's own tables."

    def truth_description(self) -> str:
        return f"The truth is the parameters in {Path(str(self.card.truth.parameters)).name}."

    def check_card(self) -> None:
        for entry in self.card.datasets:
            if not (entry.data and entry.forward):
                raise ValueError(f"with 'theory: tables', {entry.dataset} needs the keys 'data' and 'forward'")
        if not (self.card.truth.parameters or self.card.truth.measured):
            raise ValueError("'theory: tables' needs 'truth: {parameters: FILE}', or `multiclosure diagnose`")

    def idle_keys(self) -> list[Idle]:
        return [ONLY_FOR_PDFS]

    def fingerprint(self, entries: Sequence[DatasetInput], *, with_constraints: bool = False) -> str:
        hashes = []
        for entry in entries:
            hashes.append([hashing.file_hash(Path(file)) for file in (entry.forward, entry.true_forward) if file])
        return hashing.digest(hashes)

    def truth_fingerprint(self, entries: Sequence[DatasetInput]) -> str:
        if self.card.truth.measured:
            return "measured"
        return hashing.file_hash(Path(str(self.card.truth.parameters)))
