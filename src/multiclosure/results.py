"""A study's results in Python."""

import functools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from multiclosure.arrays import FloatArray
from multiclosure.errors import StudyError
from multiclosure.jobs import anchors
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.summaries import FittedArm, require_fit
from multiclosure.jobs.universes import Universes, training_sum
from multiclosure.plan import Arm
from multiclosure.storage import parquet
from multiclosure.storage.layout import Layout
from multiclosure.theory import forward, grid


class Results:
    """A finished study: `card`, `tables`, and each fit's PDFs, predictions and pseudodata.

    A fit is named by its λ, its number, and for a weighted refit the `weighted` dataset.
    """

    x, flavours = grid.X, grid.FLAVOURS

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._arms: dict[Arm, FittedArm] = {}
        self.card, self.view = layout.card, layout.view_hash
        self.tables: dict[str, pd.DataFrame] = {
            path.stem: parquet.read(path).to_pandas() for path in sorted(self._layout.view.glob("tables/*.parquet"))
        }

    @property
    def truth(self) -> FloatArray:
        """x·f (flavours, x) at Q0. For tables it is one row of `parameters`, and for measured data their fit."""
        return self._inputs.truth

    @property
    def parameters(self) -> list[str]:
        """Their names, if the theory is `tables`."""
        return list(self._inputs.parameters)

    def replicas(self, lam: float, fit: int, weighted: str | None = None, *, vetoed: bool = False) -> list[int]:
        """The replicas that pass the vetoes, or with `vetoed` all of them."""
        arm = self._arm(lam, fit, weighted)
        return sorted(arm.blocks[fit]) if vetoed else arm.survivors[fit]

    def pdfs(self, lam: float, fit: int, weighted: str | None = None, *, vetoed: bool = False) -> FloatArray:
        """x·f (replicas, flavours, x) at Q0, in the order of `replicas`."""
        return self._arm(lam, fit, weighted).pdfs(fit, self.replicas(lam, fit, weighted, vetoed=vetoed))

    def predictions(self, lam: float, fit: int, weighted: str | None = None, *, vetoed: bool = False) -> pd.DataFrame:
        """A row for each (dataset, index), in sample or out, and a column for each replica."""
        values = forward.predict(self._inputs.observables, self.pdfs(lam, fit, weighted, vetoed=vetoed))
        columns = pd.Index(self.replicas(lam, fit, weighted, vetoed=vetoed), name="replica")
        return pd.DataFrame(values.T, _points(self._inputs.observables), columns)

    def pseudodata(self, lam: float, fit: int, replica: int, weighted: str | None = None) -> pd.DataFrame:
        """`level0`, `level1`, `level2` and `training` for each (dataset, index). The last two are null out of sample.

        They are drawn again from their streams, and checked against a sum that was stored with the replica.
        """
        arm = self._arm(lam, fit, weighted)
        if self.card["sets"]:
            raise StudyError(
                "The replicas of existing sets have no pseudodata here. `multiclosure export` gives level 1."
            )
        if replica not in arm.blocks[fit]:
            raise StudyError(f"Fit {fit} has replicas 0 to {max(arm.blocks[fit])}, and no replica {replica}.")
        universes = Universes(self._layout.spec, self._fitted, arm.arm)
        data, training = universes.replica(universes.level1(fit), fit, replica)
        if not np.isclose(training_sum(data, training), arm.value("training_sum", fit, replica), rtol=1e-11, atol=0):
            raise StudyError(
                "This installation does not draw the pseudodata that the replica was fitted to. Use the versions of "
                f"multiclosure and numpy in {self._layout.view / 'provenance.json'}."
            )
        level1 = self._inputs.level1(self.card["seed"], fit, self.card["level"])
        levels = {"level0": self._inputs.level0, "level1": level1}
        own = {"level2": data, "training": pd.array(training, dtype="boolean")}
        return pd.DataFrame(levels, _points(self._inputs.observables)).join(
            pd.DataFrame(own, _points(self._fitted.observables))
        )

    @functools.cached_property
    def _inputs(self) -> Inputs:
        return anchors.load(self._layout, Arm(1.0), whole=True)

    @functools.cached_property
    def _fitted(self) -> Inputs:
        return anchors.load(self._layout, Arm(1.0))

    def _arm(self, lam: float, fit: int, weighted: str | None) -> FittedArm:
        arm = Arm(float(lam), weighted)
        require_fit(self._layout, arm, fit)
        if arm not in self._arms:
            self._arms[arm] = FittedArm(self._layout, arm)
        return self._arms[arm]


def _points(observables: Iterable[forward.Observable]) -> pd.MultiIndex:
    pairs = [(each.name, index) for each in observables for index in each.index]
    return pd.MultiIndex.from_tuples(pairs, names=["dataset", "index"])
