"""The systematics, points and bins of a dataset that a fault or a remedy names."""

from collections.abc import Sequence

import numpy as np

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.data.measurement import CORRELATED, THEORY, Measurement, Source
from multiclosure.errors import StudyError, nearest


def name_of(source: Source) -> str:
    """What a card calls a systematic: the name under which it is shared, or else its own."""
    return source.name if source.type in CORRELATED else source.type


def chosen_systematics(
    dataset: Measurement, names: Sequence[str] | None, treatments: Sequence[str] | None = None
) -> BoolArray:
    """A mask (correlated systematics,) of those that have one of these names and treatments. None stands for any.

    A systematic's label is a name of it too. Those of a theory covariance are never chosen.
    """
    sources = {label: dataset.sources[position] for label, position in dataset.systematics().items()}
    usual_names = {name for source in sources.values() for name in (name_of(source), source.name)}
    for name in names or ():
        if name not in usual_names and name not in sources:
            hint = nearest(name, sorted(usual_names))
            raise StudyError(f"{dataset.name} has no correlated systematic '{name}'. {hint}")
    chosen = [
        not source.type.startswith(THEORY)
        and (names is None or not {label, name_of(source), source.name}.isdisjoint(names))
        and (treatments is None or source.treatment in treatments)
        for label, source in sources.items()
    ]
    return np.array(chosen, dtype=bool)


def chosen_points(dataset: Measurement, points: Sequence[int] | None, key: str) -> BoolArray:
    """A mask (points,) of these rows of the uncut dataset, or of all. `key` is the card's key that lists them."""
    if absent := set(points or ()) - set(dataset.index.tolist()):
        raise StudyError(
            f"{key}: {dataset.name} has no point {min(absent)} after cuts. Points are the rows of the "
            f"uncut dataset, counted from 0, and those kept run from {dataset.index[0]} to {dataset.index[-1]}."
        )
    return np.isin(dataset.index, dataset.index if points is None else points)


def bins_of(values: FloatArray, count: int | None) -> IntArray:
    """The number of each point's bin: one for each distinct value, or `count` bins with equally many distinct values.

    >>> bins_of(np.array([0.5, 0.1, 0.5, 0.2, 0.9]), None).tolist(), bins_of(np.arange(6.0), 2).tolist()
    ([2, 0, 2, 1, 3], [0, 0, 0, 1, 1, 1])
    """
    distinct, rank = np.unique(values, return_inverse=True)
    return rank if count is None else rank * count // len(distinct)
