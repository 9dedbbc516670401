"""Which points and systematics λ multiplies."""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import BoolArray
from multiclosure.card.data import DatasetInput, Inconsistency
from multiclosure.data.measurement import CORRELATED, THEORY, Measurement, Source
from multiclosure.errors import StudyError, nearest


def name_of(source: Source) -> str:
    """What a card calls a systematic: the name under which it is shared, or else its own."""
    return source.name if source.type in CORRELATED else source.type


def scaling_masks(entries: Sequence[DatasetInput], data: Sequence[Measurement]) -> dict[str, BoolArray]:
    """For each dataset that λ touches, a mask (points, correlated systematics)."""
    masks: dict[str, BoolArray] = {}
    everywhere: set[str] = set()
    for entry, dataset in zip(entries, data, strict=True):
        if entry.role == "inconsistent":
            choice = entry.inconsistency or Inconsistency()
            chosen = _systematics(dataset, choice)
            masks[dataset.name] = np.outer(_points(dataset, choice), chosen)
            if not dataset.sizes[:, list(dataset.systematics().values())][masks[dataset.name]].any():
                raise StudyError(
                    f"{dataset.name} is to be inconsistent, and the correlated systematics that λ would multiply are "
                    "all zero."
                )
            if choice.shared == "everywhere":
                labels = np.array(list(dataset.systematics()))[chosen].tolist()
                _require_shared(dataset.name, labels, entries, data)
                everywhere.update(labels)
    for dataset in data:
        # A dataset's own choice of points stands for the systematics that it chose itself.
        own = masks.get(dataset.name, np.zeros((len(dataset.index), len(dataset.systematics())), dtype=bool))
        shared = np.array([label in everywhere for label in dataset.systematics()], dtype=bool) & ~own.any(axis=0)
        if shared.any():
            masks[dataset.name] = own | shared
    return masks


def _require_shared(name: str, labels: list[str], entries: Sequence[DatasetInput], data: Sequence[Measurement]) -> None:
    others = (each for entry, each in zip(entries, data, strict=True) if entry.role != "out" and each.name != name)
    if all(other.systematics().keys().isdisjoint(labels) for other in others):
        raise StudyError(
            f"'shared: everywhere' does nothing for {name}: no other fitted dataset shares the systematics chosen."
        )


def _systematics(dataset: Measurement, choice: Inconsistency) -> BoolArray:
    sources = [dataset.sources[position] for position in dataset.systematics().values()]
    names = [{name_of(source), source.name} for source in sources]
    valid = set().union(*names)
    for name in choice.systematics or ():
        if name not in valid:
            raise StudyError(f"{dataset.name} has no correlated systematic '{name}'. {nearest(name, sorted(valid))}")
    chosen = [
        not source.type.startswith(THEORY)
        and (choice.systematics is None or not known.isdisjoint(choice.systematics))
        and (choice.treatments is None or source.treatment in choice.treatments)
        for source, known in zip(sources, names, strict=True)
    ]
    if not any(chosen):
        raise StudyError(f"{dataset.name} is to be inconsistent, and has no correlated systematic of the kind chosen.")
    return np.array(chosen)


def _points(dataset: Measurement, choice: Inconsistency) -> BoolArray:
    if absent := set(choice.points or ()) - set(dataset.index.tolist()):
        raise StudyError(
            f"inconsistency.points: {dataset.name} has no point {min(absent)} after cuts. Points are the rows of the "
            f"uncut dataset, counted from 0, and those kept run from {dataset.index[0]} to {dataset.index[-1]}."
        )
    return np.isin(dataset.index, dataset.index if choice.points is None else choice.points)
