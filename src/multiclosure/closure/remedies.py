"""The remedies that a card applies by hand to the covariance which a fit is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.remedy import ALL_SYSTEMATICS, KEYS_OF_FORM, Addition, Remedy
from multiclosure.closure.columns import Columns, name_of_shapes
from multiclosure.closure.selection import bins_of, chosen_points, chosen_systematics
from multiclosure.data.covariance import Covariance
from multiclosure.data.measurement import Measurement
from multiclosure.data.terms import TEMPLATE, Forms, Term
from multiclosure.errors import StudyError


@dataclass(frozen=True)
class Remedies:
    """The remedies of some datasets. `entries` and `measurements` are in one order."""

    entries: Sequence[DatasetInput]
    measurements: Sequence[Measurement]
    columns: Columns

    def applied(self, covariance: Covariance, t0: Mapping[str, FloatArray]) -> Covariance:
        """The covariance after all remedies. Relative sizes are shares of `t0`."""
        forms = self.forms(covariance, t0, {})
        return forms.add(forms.covariance, self._terms(), "remedy")

    def forms(
        self, covariance: Covariance, predictions: Mapping[str, FloatArray], templates: Mapping[str, FloatArray]
    ) -> Forms:
        """The shapes of the terms that can be added, once the other remedies have been applied to this covariance."""
        columns = {data.name: dict(self.columns.get(data.name, {})) for data in self.measurements}
        for name in templates.keys() & columns.keys():
            columns[name][TEMPLATE] = templates[name]
        return Forms(
            self._adjusted(covariance),
            predictions,
            {data.name: data.index for data in self.measurements},
            {data.name: data.kinematics for data in self.measurements},
            columns,
        )

    def _adjusted(self, covariance: Covariance) -> Covariance:
        """The covariance after `scale`, `decorrelate` and `weight`, which change the uncertainties that it has."""
        for dataset, remedy in self._by_dataset():
            factors = np.ones(len(dataset.systematics()))
            for name, factor in remedy.scale.items():
                factors[_systematics(dataset, None if name == ALL_SYSTEMATICS else [name])] *= factor
            covariance = covariance.times(dataset.name, correlated=factors)
            if choice := remedy.decorrelate:
                bins = bins_of(self.columns[dataset.name][choice.variable][:, 0], choice.bins)
                chosen = np.tile(_systematics(dataset, choice.systematics), (len(bins), 1))
                covariance = covariance.decorrelated(dataset.name, chosen, bins, choice.share)
            covariance = covariance.times(
                dataset.name, uncorrelated=remedy.weight**-0.5, correlated=remedy.weight**-0.5
            )
        return covariance

    def _terms(self) -> list[Term]:
        """What the datasets `add`. Additions that have one `shared` name make one term."""
        own = []
        shared: dict[str, Term] = {}
        for dataset, remedy in self._by_dataset():
            for addition in remedy.add:
                term = _term(dataset, addition)
                if addition.shared is None:
                    own.append(term)
                elif addition.shared in shared:
                    shared[addition.shared] = _joined(shared[addition.shared], term)
                else:
                    shared[addition.shared] = replace(term, group=addition.shared)
        return [*own, *shared.values()]

    def _by_dataset(self) -> list[tuple[Measurement, Remedy]]:
        """They are sorted by name, so that the order of a card's datasets changes nothing."""
        pairs = zip(self.entries, self.measurements, strict=True)
        found = [(dataset, entry.remedy) for entry, dataset in pairs if entry.remedy]
        return sorted(found, key=lambda pair: pair[0].name)


def _systematics(dataset: Measurement, names: Sequence[str] | None) -> BoolArray:
    chosen = chosen_systematics(dataset, names)
    if not chosen.any():
        raise StudyError(f"The remedy of {dataset.name} acts on correlated systematics, and it has none.")
    return chosen


def _term(dataset: Measurement, addition: Addition) -> Term:
    chosen_points(dataset, addition.points, "remedy.add.points")
    labels = None
    if addition.form == "systematics":
        chosen = np.array(list(dataset.systematics()))[_systematics(dataset, addition.systematics)]
        labels = tuple(sorted(chosen.tolist())) if addition.systematics else None
    return Term(
        dataset.name,
        (dataset.name,),
        addition.form,
        addition.size,
        length=addition.length if "length" in KEYS_OF_FORM[addition.form] else None,
        labels=labels,
        points=addition.points,
        column=name_of_shapes(addition.file, addition.column) if addition.file else None,
    )


def _joined(so_far: Term, further: Term) -> Term:
    """A shared term, with one more dataset."""
    if further.group in so_far.datasets:
        raise StudyError(f"{further.group} adds the shared source '{so_far.group}' twice.")
    if replace(further, group=so_far.group, datasets=so_far.datasets) != so_far:
        raise StudyError(
            f"{so_far.datasets[0]} and {further.group} share the added source '{so_far.group}', so they must give it "
            "the same keys."
        )
    return replace(so_far, datasets=so_far.datasets + further.datasets)
