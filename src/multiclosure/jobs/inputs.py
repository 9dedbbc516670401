"""Prepared inputs: the data, the forward map and the truth's predictions, frozen in one file."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from multiclosure import plan, store
from multiclosure.arrays import FloatArray
from multiclosure.data import catalogue, datasets, pseudodata
from multiclosure.data.covariance import Covariance
from multiclosure.data.inconsistency import scaled_entries
from multiclosure.errors import StudyError
from multiclosure.study import DatasetInput, Inconsistency, Study
from multiclosure.theory import forward, grid
from multiclosure.theory.forward import Observable

TRUTH = "truth"


@dataclass(frozen=True)
class Inputs:
    """Datasets in the order of their rows, with what a closure test needs of each. `truth` is a PDF."""

    entries: Sequence[DatasetInput]
    data: Sequence[datasets.Dataset]
    observables: list[Observable]
    positivity: Sequence[Observable]
    integrability: Sequence[Observable]
    truth: FloatArray

    @classmethod
    def assemble(
        cls, study: Study, entries: Sequence[DatasetInput], theory: Mapping[str, Observable], truth: FloatArray
    ) -> Self:
        data = [datasets.load_dataset(entry, study.cuts) for entry in entries]
        positivity, integrability = ([theory[name] for name in names] for names in catalogue.constraints(study))
        return cls(entries, data, [theory[entry.dataset] for entry in entries], positivity, integrability, truth)

    def names(self, *roles: str) -> list[str]:
        return [entry.dataset for entry in self.entries if entry.role in roles]

    @functools.cached_property
    def level0(self) -> FloatArray:
        return forward.predict(self.observables, self.truth)

    @functools.cached_property
    def covariance(self) -> Covariance:
        """The true C, with the truth as t0."""
        return Covariance.of(self.data, {each.name: each.predict(self.truth) for each in self.observables})

    def given_covariance(self, arm: plan.Arm) -> Covariance:
        """The covariance of the in-sample data that the fits of this arm are given."""
        fitted = self.covariance.select(self.names("in", "inconsistent"))
        rescaled = fitted.rescaled(arm.lam, scaled_entries(self.entries, self.data))
        return rescaled if arm.weighted is None else rescaled.weighted(arm.weighted)

    def level1(self, seed: int, fit: int) -> FloatArray:
        return pseudodata.level1(self.level0, self.covariance, seed, fit)

    def write(self, path: Path, made_from: str) -> None:
        rows = [
            datasets.to_row(data)
            | forward.to_row(each)
            | {
                "role": entry.role,
                "frac": entry.frac,
                "inconsistency": (entry.inconsistency or Inconsistency()).model_dump_json(),
            }
            for entry, data, each in zip(self.entries, self.data, self.observables, strict=True)
        ]
        rows += [forward.to_row(each) | {"role": "positivity"} for each in self.positivity]
        rows += [forward.to_row(each) | {"role": "integrability"} for each in self.integrability]
        rows.append({"role": TRUTH, "pdf": self.truth.ravel()})
        store.write(path, rows, store.INPUTS, made_from=made_from, method=str(plan.METHOD))

    @classmethod
    def read(cls, path: Path, *, to_fit: bool = False) -> Self:
        table = store.read(path)
        if to_fit and (method := store.notes(table)["method"]) != str(plan.METHOD):
            raise StudyError(
                f"{path} was prepared for fitting method {method}, and this code has method {plan.METHOD}: "
                "multiclosure changed during the run. Run the study again."
            )
        rows = store.rows(table)
        data = [row for row in rows if row["sources"] is not None]
        return cls(
            list(map(_entry, data)),
            [datasets.from_row(row) for row in data],
            [forward.from_row(row) for row in data],
            [forward.from_row(row) for row in rows if row["role"] == "positivity"],
            [forward.from_row(row) for row in rows if row["role"] == "integrability"],
            np.reshape(next(row["pdf"] for row in rows if row["role"] == TRUTH), (-1, grid.NODES)),
        )


def _entry(row: store.Row) -> DatasetInput:
    choice = Inconsistency.model_validate_json(row["inconsistency"]) if row["role"] == "inconsistent" else None
    return DatasetInput(dataset=row["dataset"], role=row["role"], frac=row["frac"], inconsistency=choice)
