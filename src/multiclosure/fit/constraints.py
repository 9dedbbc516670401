"""The positivity points of all sets in one list, as the fast losses want them."""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.fit import schedule
from multiclosure.fit.inputs import FitInputs, Settings


@dataclass(frozen=True)
class Positivity:
    """The points are those of `linear` (points, columns), then those of `products` (factors, points, columns).

    `sets` (points, sets) says which set has each, and `multipliers` (stages, points) holds Λ for every 100 epochs.
    """

    linear: FloatArray
    products: FloatArray
    sets: FloatArray
    multipliers: FloatArray

    @classmethod
    def of(cls, problem: FitInputs, settings: Settings) -> "Positivity":
        tables, owners = [], []
        most = max([2, *(len(each.tables) for each in problem.positivity)])
        for count in 1, most:
            chosen = {
                k: each.tables for k, each in enumerate(problem.positivity) if (len(each.tables) == 1) == (count == 1)
            }
            padded = (np.pad(each, [(0, count - len(each)), (0, 0), (0, 0)]) for each in chosen.values())
            stacked = np.concatenate([np.empty((count, 0, problem.tables.shape[1])), *padded], axis=1)
            order = by_first_node(stacked[0], len(problem.x))
            tables.append(stacked[:, order])
            owners.append(np.repeat(list(chosen), [each.shape[1] for each in chosen.values()]).astype(int)[order])
        owner = np.concatenate(owners)
        strongest = np.array([each.strongest for each in problem.positivity])[owner]
        multipliers = schedule.stages(settings.positivity_start, strongest, settings.epochs)
        return cls(tables[0][0], tables[1], np.eye(len(problem.positivity))[owner], multipliers)


def support(table: FloatArray) -> np.typing.NDArray[np.bool_]:
    """The entries of a table (rows, columns) that are more than rounding errors of their row."""
    return np.abs(table) > 1e-12 * np.abs(table).max(axis=1, keepdims=True, initial=0)


def by_first_node(table: FloatArray, nodes: int) -> IntArray:
    """An order in which neighbouring rows have similar zeros: an observable at x needs the PDF only above x."""
    if not len(table):
        return np.empty(0, int)
    used = support(table).reshape(len(table), table.shape[1] // nodes, nodes).any(axis=1)
    return np.argsort(used.argmax(axis=1), kind="stable")
