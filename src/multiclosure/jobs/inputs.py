"""Prepared inputs: the data, the forward map and the truth, frozen in one file."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from multiclosure import plan
from multiclosure.arrays import FloatArray
from multiclosure.card.data import DatasetInput, Inconsistency
from multiclosure.data import commondata, pseudodata, templates
from multiclosure.data.covariance import Covariance
from multiclosure.data.inconsistency import scaled_entries
from multiclosure.data.measurement import Measurement
from multiclosure.errors import StudyError
from multiclosure.fit.linear import Gaussian
from multiclosure.rows import Row
from multiclosure.storage import parquet, schemas
from multiclosure.theory import forward, grid
from multiclosure.theory.forward import Observable


@dataclass(frozen=True)
class Inputs:
    """Datasets in the order of their rows, with what a closure test needs of each.

    `truth` is a PDF (flavours, nodes), or one row of the named `parameters`. `true_values` has the datasets whose true
    values are not its predictions. If the data are `measured`, the truth is only the latest fit of them.
    """

    entries: Sequence[DatasetInput]
    data: Sequence[Measurement]
    observables: list[Observable]
    positivity: Sequence[Observable]
    integrability: Sequence[Observable]
    truth: FloatArray
    parameters: Sequence[str] = ()
    true_values: Mapping[str, FloatArray] = field(default_factory=dict)
    templates: Mapping[str, FloatArray] = field(default_factory=dict)
    prior: Gaussian | None = None
    measured: bool = False

    def names(self, *roles: str) -> list[str]:
        return [entry.dataset for entry in self.entries if entry.role in roles]

    def fitted(self) -> Self:
        """The in-sample datasets, in the order of a replica's points."""
        order = sorted((entry.dataset, k) for k, entry in enumerate(self.entries) if entry.role != "out")
        lists = {key: [getattr(self, key)[k] for _, k in order] for key in ("entries", "data", "observables")}
        return replace(self, **lists)  # type: ignore[arg-type]

    @functools.cached_property
    def t0(self) -> dict[str, FloatArray]:
        return {each.name: self.true_values.get(each.name, each.predict(self.truth)) for each in self.observables}

    @functools.cached_property
    def level0(self) -> FloatArray:
        return np.concatenate(list(self.t0.values()))

    @functools.cached_property
    def covariance(self) -> Covariance:
        """C as published, with the true values as t0, and any theory covariance."""
        return Covariance.of(self.data, self.t0)

    @functools.cached_property
    def noise(self) -> Covariance:
        """What level 1 is drawn from. If the fitted data have an actual theory error, no random one is added."""
        actual = not self.true_values.keys().isdisjoint(self.names("in", "inconsistent"))
        return self.covariance.experimental() if actual else self.covariance

    def rescaled(self, lam: float) -> Covariance:
        """C^λ of the in-sample data, and C of the others."""
        if self.measured:
            return self.covariance
        scaled = scaled_entries(self.entries, self.data)
        return self.covariance.rescaled(lam, {name: scaled[name] for name in scaled.keys() - self.names("out")})

    def given_covariance(self, arm: plan.Arm) -> Covariance:
        """The covariance of the in-sample data that the fits of this arm are given."""
        given = self.rescaled(arm.lam).select(self.names("in", "inconsistent"))
        if arm.kind == plan.WITHOUT:
            return given.without(str(arm.dataset))
        return given if arm.weighted is None else given.weighted(arm.weighted)

    def level1(self, seed: int, fit: int, level: int = 2) -> FloatArray:
        """The data of a universe. A study at `level` 0 has no noise in them."""
        if self.measured:
            return np.concatenate([data.values for data in self.data])
        return pseudodata.level1(self.level0, self.noise, seed, fit) if level else self.level0

    def template(self, name: str) -> FloatArray:
        """The shapes (points of the dataset, shapes) of a systematic that it may lack."""
        kinematics = next(data.kinematics for data in self.data if data.name == name)
        return self.templates[name] if name in self.templates else templates.smooth(kinematics, self.t0[name])

    def require_prior(self) -> Gaussian:
        if self.prior is None:
            raise ValueError("These inputs are those of a model that needs no prior.")
        return self.prior

    @property
    def prior_is_drawn(self) -> bool:
        """Whether each universe has its own mean of the prior.

        The prior of PDFs has no mean that a user chose, and one centred on the truth would make any method look
        faithful. So its mean counts as one more measurement. A user's prior is tested as it is written.
        """
        return not (self.parameters or self.measured)

    def prior_centre(self) -> FloatArray:
        """The mean of the prior, averaged over the universes."""
        return self.truth.ravel() if self.prior_is_drawn else self.require_prior().mean

    def linearise(self, pdf: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Predictions (points,) and their Jacobian (points, columns)."""
        found = [(each, *each.linearise(pdf)) for each in self.observables]
        jacobian = np.vstack([each.on_grid(slope) for each, _, slope in found])
        return np.concatenate([value for _, value, _ in found]), jacobian

    def write(self, path: Path, made_from: str) -> None:
        rows = [
            commondata.to_row(data)
            | forward.to_row(each)
            | {
                "role": entry.role,
                "frac": entry.frac,
                "inconsistency": (entry.inconsistency or Inconsistency()).model_dump_json(),
                "true_values": self.true_values.get(data.name),
                "template": self.templates[data.name].ravel() if data.name in self.templates else None,
            }
            for entry, data, each in zip(self.entries, self.data, self.observables, strict=True)
        ]
        rows += [forward.to_row(each) | {"role": "positivity"} for each in self.positivity]
        rows += [forward.to_row(each) | {"role": "integrability"} for each in self.integrability]
        role = "first guess" if self.measured else "truth"
        rows.append({"role": role, "pdf": self.truth.ravel(), "parameters": list(self.parameters)})
        if self.prior:
            rows.append(
                {
                    "role": "flat prior" if self.prior.flat else "prior",
                    "pdf": self.prior.mean,
                    "basis": self.prior.root.ravel(),
                }
            )
        parquet.write(path, rows, schemas.INPUTS, made_from=made_from, method=str(plan.METHOD))

    @classmethod
    def read(cls, path: Path, *, to_fit: bool = False) -> Self:
        table = parquet.read(path)
        if to_fit and (method := parquet.notes(table)["method"]) != str(plan.METHOD):
            raise StudyError(
                f"{path} was prepared for fitting method {method}, and this code has method {plan.METHOD}: "
                "multiclosure changed during the run. Run the study again."
            )
        rows = parquet.rows(table)
        data, by_role = [row for row in rows if row["sources"] is not None], {row["role"]: row for row in rows}
        truth, prior = by_role.get("truth") or by_role["first guess"], by_role.get("prior") or by_role.get("flat prior")
        return cls(
            list(map(_entry, data)),
            [commondata.from_row(row) for row in data],
            [forward.from_row(row) for row in data],
            [forward.from_row(row) for row in rows if row["role"] == "positivity"],
            [forward.from_row(row) for row in rows if row["role"] == "integrability"],
            truth["pdf"].reshape(1 if truth["parameters"] else len(grid.FLAVOURS), -1),
            truth["parameters"],
            {row["dataset"]: row["true_values"] for row in data if row["true_values"] is not None},
            {
                row["dataset"]: row["template"].reshape(len(row["index"]), -1)
                for row in data
                if row["template"] is not None
            },
            Gaussian(prior["pdf"], prior["basis"].reshape(len(prior["pdf"]), -1), "flat prior" in by_role)
            if prior
            else None,
            "first guess" in by_role,
        )


def _entry(row: Row) -> DatasetInput:
    choice = Inconsistency.model_validate_json(row["inconsistency"]) if row["role"] == "inconsistent" else None
    return DatasetInput(dataset=row["dataset"], role=row["role"], frac=row["frac"], inconsistency=choice)
