"""The faults that a closure test injects. At λ = 1 there is none, and at λ = 0 each is whole.

`systematics` and `statistical` change the covariance that the fit is given. The others change how the data are drawn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.card.card import Card
from multiclosure.card.data import DatasetInput
from multiclosure.card.inconsistency import USUAL_OFFSET, Inconsistency
from multiclosure.closure.columns import Columns, name_of_shapes
from multiclosure.closure.pseudodata import Level1, Outliers
from multiclosure.closure.selection import bins_of, chosen_points, chosen_systematics
from multiclosure.data.covariance import Covariance
from multiclosure.data.measurement import Measurement
from multiclosure.errors import StudyError


@dataclass(frozen=True)
class Faults:
    """The faults of some datasets. `entries` and `measurements` are in one order."""

    entries: Sequence[DatasetInput]
    measurements: Sequence[Measurement]
    columns: Columns

    @classmethod
    def of(cls, card: Card, entries: Sequence[DatasetInput], data: Sequence[Measurement], columns: Columns) -> Self:
        """Measured data have none: for them, the role `inconsistent` only marks a suspect."""
        return cls([], [], {}) if card.truth.measured else cls(entries, data, columns)

    def told(self, covariance: Covariance, lam: float) -> Covariance:
        """C^λ: what the fit is told of the true `covariance`. Out-of-sample datasets keep theirs."""
        masks = scaling_masks(self.entries, self.measurements)
        fitted = {entry.dataset for entry in self.entries if entry.role != "out"}
        told = covariance.rescaled(lam, {name: masks[name] for name in masks.keys() & fitted})
        for dataset, _, points in self._of_kind("statistical"):
            if lam == 0:
                raise StudyError(
                    f"At λ = 0 the fit would be given no uncorrelated uncertainty for {dataset.name}. With "
                    "'kind: statistical', keep `lambdas` and `flagging.lambdas` above 0."
                )
            if not covariance.parts[dataset.name].sigma[points].any():
                raise StudyError(f"{dataset.name} is to be inconsistent, and has no uncorrelated uncertainty.")
            told = told.times(dataset.name, uncorrelated=np.where(points, lam, 1))
        return told

    def level1(self, true_values: Mapping[str, FloatArray], covariance: Covariance, lam: float) -> Level1:
        """How the data are distributed, about these `true_values` and with this `covariance` if nothing were wrong."""
        centre = dict(true_values)
        for dataset, fault, points in self._of_kind("offset"):
            offset = self._offset(dataset, fault, points, true_values[dataset.name])
            centre[dataset.name] = true_values[dataset.name] + (1 - lam) * offset
        outliers = [
            Outliers(
                dataset.name,
                candidates=np.flatnonzero(points),
                count=max(1, round(fault.share * points.sum())),
                distances=(1 - lam) * fault.sigmas * covariance.parts[dataset.name].total,
            )
            for dataset, fault, points in self._of_kind("outliers")
        ]
        for dataset, fault, points in self._of_kind("correlation"):
            if lam > 1:
                raise StudyError(f"The correlation of {dataset.name} is whole at λ = 1, so λ cannot be {lam:g}.")
            bins = bins_of(self.columns[dataset.name][fault.variable][:, 0], fault.bins)
            if not np.ptp(bins):
                raise StudyError(f"{dataset.name} is to lose a correlation, and has only one bin in {fault.variable}.")
            covariance = covariance.decorrelated(dataset.name, _mask(dataset, fault, points), bins, 1 - lam**2)
        return Level1(np.concatenate(list(centre.values())), covariance, outliers)

    def _of_kind(self, kind: str) -> list[tuple[Measurement, Inconsistency, BoolArray]]:
        """Each dataset that has a fault of this kind, with the fault and a mask of the points that it affects."""
        return [
            (dataset, entry.fault, chosen_points(dataset, entry.fault.points, "inconsistency.points"))
            for entry, dataset in zip(self.entries, self.measurements, strict=True)
            if entry.fault and entry.fault.kind == kind
        ]

    def _offset(self, dataset: Measurement, fault: Inconsistency, points: BoolArray, values: FloatArray) -> FloatArray:
        """The offset (points,) of the data at λ = 0."""
        if fault.file:
            shapes = self.columns[dataset.name][name_of_shapes(fault.file, fault.column)]
            if shapes.shape[1] > 1:
                raise StudyError(f"{fault.file} has several columns. Name one in inconsistency.column.")
            return (fault.size or 1) * shapes[:, 0] * points
        shape = points.astype(float)
        if fault.power:
            variable = np.abs(self.columns[dataset.name][fault.variable][points, 0])
            if not (variable.all() if fault.power < 0 else variable.any()):
                raise StudyError(f"{dataset.name} has {fault.variable} = 0, so the power {fault.power:g} has no size.")
            where_largest = variable.max() if fault.power > 0 else variable.min()
            shape[points] = (variable / where_largest) ** fault.power
        return (fault.size or USUAL_OFFSET) * shape * values


def scaling_masks(entries: Sequence[DatasetInput], data: Sequence[Measurement]) -> dict[str, BoolArray]:
    """For each dataset whose systematics λ multiplies, a mask (points, correlated systematics)."""
    masks: dict[str, BoolArray] = {}
    everywhere: set[str] = set()
    for entry, dataset in zip(entries, data, strict=True):
        if entry.fault and entry.fault.kind == "systematics":
            points = chosen_points(dataset, entry.fault.points, "inconsistency.points")
            masks[dataset.name] = _mask(dataset, entry.fault, points)
            if entry.fault.shared == "everywhere":
                labels = np.array(list(dataset.systematics()))[masks[dataset.name].any(axis=0)].tolist()
                _require_shared(dataset.name, labels, entries, data)
                everywhere.update(labels)
    for dataset in data:
        # A dataset's own choice of points stands for the systematics that it chose itself.
        own = masks.get(dataset.name, np.zeros((len(dataset.index), len(dataset.systematics())), dtype=bool))
        shared = np.array([label in everywhere for label in dataset.systematics()], dtype=bool) & ~own.any(axis=0)
        if shared.any():
            masks[dataset.name] = own | shared
    return masks


def _mask(dataset: Measurement, fault: Inconsistency, points: BoolArray) -> BoolArray:
    """The entries (points, correlated systematics) of a dataset's systematics that its fault affects."""
    chosen = chosen_systematics(dataset, fault.systematics, fault.treatments)
    if not chosen.any():
        raise StudyError(f"{dataset.name} is to be inconsistent, and has no correlated systematic of the kind chosen.")
    mask = np.outer(points, chosen)
    if not dataset.sizes[:, list(dataset.systematics().values())][mask].any():
        raise StudyError(
            f"{dataset.name} is to be inconsistent, and the correlated systematics that λ would multiply are all zero."
        )
    return mask


def _require_shared(name: str, labels: list[str], entries: Sequence[DatasetInput], data: Sequence[Measurement]) -> None:
    others = (each for entry, each in zip(entries, data, strict=True) if entry.role != "out" and each.name != name)
    if all(other.systematics().keys().isdisjoint(labels) for other in others):
        raise StudyError(
            f"'shared: everywhere' does nothing for {name}: no other fitted dataset shares the systematics chosen."
        )
