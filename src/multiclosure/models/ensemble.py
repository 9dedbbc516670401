"""An ensemble: the replicas that are fitted to one universe."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.closure.coupling import Coupling
from multiclosure.closure.problem import Problem
from multiclosure.closure.residuals import Residuals
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import Universe
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.fit.replica import Replica, training_sum
from multiclosure.models.model import Dimensions, Model
from multiclosure.rows import Row
from multiclosure.theory import grid

if TYPE_CHECKING:
    import pandas as pd

    from multiclosure.theory.evolution.luminosities import Evolver

ABSENT = "absent"
"""The status of a replica that an existing set does not have."""
OUTCOME = ("best_epoch", "stop_epoch", "chi2_training", "chi2_validation", "chi2_level1")


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """The replicas that are fitted to one universe. Those that pass the vetoes are the `survivors`."""

    problem: Problem
    """All datasets, those that are only predicted included."""
    universe: Universe
    """The data and the covariance that the replicas were fitted to."""
    status: Mapping[int, str]
    """By replica, `ok` or the reason for its veto."""
    replica_field: Callable[[str, int], Any]
    """Gives a field of `Replica` by its name and the replica's number, from memory or from a file."""

    @classmethod
    def of(cls, problem: Problem, universe: Universe, replicas: Mapping[int, Replica]) -> Self:
        """The ensemble of replicas that are in memory, by number, and that have their status after the vetoes."""
        status = {number: replica.status for number, replica in replicas.items()}
        return cls(problem, universe, status, lambda field, number: getattr(replicas[number], field))

    def __repr__(self) -> str:
        data = "the measured values" if self.problem.measured else f"universe {self.universe.fit}"
        chi2 = np.median([self.replica_field("chi2_level1", replica) for replica in self.survivors])
        return (
            f"Ensemble fitted to {data} at {self.universe.scenario.describe()}: {len(self.survivors)} of "
            f"{len(self.status)} replicas pass the vetoes, with a median χ²/N of {chi2:.3g}"
        )

    @property
    def survivors(self) -> list[int]:
        """The numbers of the replicas that pass the vetoes."""
        return [replica for replica, status in self.status.items() if status == vetoes.OK]

    def replicas(self, *, vetoed: bool = False) -> list[int]:
        """The numbers of the replicas that pass the vetoes. With `vetoed=True`, the vetoed ones are included."""
        return sorted(self.status) if vetoed else self.survivors

    def pdfs(self, replicas: Sequence[int] | None = None) -> FloatArray:
        """x·f (replicas, flavours, nodes) at Q0, or the values (replicas, 1, parameters).

        Args:
            replicas: The numbers of the replicas, if not the survivors.
        """
        chosen = self.survivors if replicas is None else replicas
        for replica in chosen:
            self._require(replica)
        values = np.array([self.replica_field("pdf", replica) for replica in chosen], dtype=float)
        return values.reshape(len(chosen), *self.problem.truth.shape)

    def predictions(self, *, vetoed: bool = False) -> "pd.DataFrame":
        """A row for each (dataset, index), in sample or out, and a column for each of the `replicas`."""
        import pandas as pd  # not above: planning loads this module, and must start quickly

        replicas = self.replicas(vetoed=vetoed)
        return pd.DataFrame(self.predicted(replicas).T, self.problem.points, pd.Index(replicas, name="replica"))

    def predicted(self, replicas: Sequence[int] | None = None) -> FloatArray:
        """The same as an array (replicas, points). If α_s is measured, each replica predicts with its own."""
        pdfs = self.pdfs(replicas)
        predictions = self.problem.predict(pdfs)
        if not self.problem.derivatives:
            return predictions
        centre, _ = self.problem.alpha_s
        return predictions + np.outer(self._coupling.of(pdfs) - centre, self.problem.slope())

    def alpha_s(self) -> tuple[float, float]:
        """The strong coupling at the Z mass and its error, from a fit with `measure: [alpha_s]`."""
        if not self.problem.derivatives:
            raise StudyError("This fit did not measure α_s. For that, its card needs 'measure: [alpha_s]'.")
        return self._coupling.measured(self.pdfs())

    @functools.cached_property
    def _coupling(self) -> Coupling:
        return Coupling(self.universe)

    def evolver(self) -> "Evolver":
        """What takes the survivors to other scales. If α_s is measured, each evolves with its own."""
        couplings = self._coupling.of(self.pdfs()) if self.problem.derivatives else None
        return self.problem.pdf_theory.evolver(couplings)

    def evolved(self, q: float) -> "pd.DataFrame":
        """x·f at the scale `q` in GeV, with a row for each (flavour, x) and a column for each survivor."""
        import pandas as pd

        from multiclosure.theory.evolution.luminosities import PARTONS

        values = self.evolver().partons(self.pdfs(), q)
        rows = pd.MultiIndex.from_product([PARTONS, grid.X], names=["flavour", "x"])
        return pd.DataFrame(values.reshape(len(values), -1).T, rows, pd.Index(self.survivors, name="replica"))

    def luminosities(self, masses: Sequence[float] | None = None, sqrt_s: float | None = None) -> "pd.DataFrame":
        """Luminosities in GeV⁻², with a row for each (channel, mass) and a column for each survivor.

        Args:
            masses: In GeV, if not those of the table `luminosities`.
            sqrt_s: The collision energy in GeV, if not the card's `report.sqrt_s`.
        """
        import pandas as pd

        from multiclosure.theory.evolution.luminosities import CHANNELS, usual_masses

        sqrt_s = self.problem.card.report.sqrt_s if sqrt_s is None else sqrt_s
        masses = usual_masses(sqrt_s) if masses is None else np.ravel(masses).astype(float).tolist()
        values = self.evolver().luminosities(self.pdfs(), masses, sqrt_s)
        rows = pd.MultiIndex.from_product([CHANNELS, masses], names=["channel", "mass"])
        return pd.DataFrame(values.reshape(len(values), -1).T, rows, pd.Index(self.survivors, name="replica"))

    def outcomes(self) -> "pd.DataFrame":
        """For each replica: its `status`, its best and last epoch, and its χ² values per point."""
        import pandas as pd

        columns = {field: [self.replica_field(field, replica) for replica in self.status] for field in OUTCOME}
        return pd.DataFrame({"status": list(self.status.values())} | columns, pd.Index(self.status, name="replica"))

    def pseudodata(self, replica: int) -> "pd.DataFrame":
        """`level0`, `level1`, `level2` and `training` for each (dataset, index). The last two are null out of sample.

        In the diagonal split `training` is null everywhere. The values are drawn again from their streams, and checked
        against a sum that was kept with the replica.
        """
        import pandas as pd

        self._require(replica)
        kept_sum = self.replica_field("training_sum", replica)
        if kept_sum is None or np.isnan(kept_sum):
            raise StudyError(
                "The replicas of existing sets and of Hessian fits have no pseudodata here. `multiclosure export` "
                "gives level 1."
            )
        data, training = self.universe.replica_data(replica)
        if not np.isclose(training_sum(data, training), kept_sum, rtol=1e-11, atol=0):
            raise StudyError(
                "This installation does not draw the pseudodata that the replica was fitted to. Use the versions of "
                "multiclosure and numpy that the results' provenance.json lists."
            )
        universe = self.universe
        level1 = self.problem.level1(universe.streams.seed, universe.fit, universe.level, universe.scenario.lam)
        of_universe = pd.DataFrame({"level0": self.problem.level0, "level1": level1}, self.problem.points)
        of_replica = {"level2": data, "training": pd.array(training, dtype="boolean")}
        if self.problem.card.splits_diagonally:
            of_replica["training"] = pd.array([None] * len(data), dtype="boolean")
        return of_universe.join(pd.DataFrame(of_replica, self.universe.problem.points))

    def residuals(self, replicas: Sequence[int] | None = None) -> FloatArray:
        """The universe's data minus the mean prediction of these replicas, or of the survivors.

        They are in the order of `universe.problem.points`: the fitted datasets alone, sorted by name.
        """
        return self.universe.data - self.universe.problem.predict(self.pdfs(replicas)).mean(axis=0)

    def chi2(self) -> "pd.DataFrame":
        """χ² per point of the mean prediction, for each dataset and experiment, and for all fitted data."""
        return self.residual_table("chi2")

    def pulls(self) -> "pd.DataFrame":
        """For each point: the data, the theory before and after the systematic shifts, and the pulls."""
        return self.residual_table("residuals")

    def nuisances(self) -> "pd.DataFrame":
        """The most likely shift of each correlated systematic in standard deviations, from the largest down."""
        return self.residual_table("nuisances")

    def residual_table(self, name: str) -> "pd.DataFrame":
        """This fit's rows of the table `chi2`, `residuals`, `bins` or `nuisances`."""
        import pandas as pd

        return pd.DataFrame(self.against_data.table(name))

    @functools.cached_property
    def against_data(self) -> Residuals:
        return Residuals(self.problem, self.universe, self.predicted())

    def paired_with(self, other: "Ensemble") -> tuple[list[int], list[int]]:
        """The replicas that survive in both ensembles. They share their noise, which drops out of a difference.

        Among very few replicas, the two may have lost different ones. Each then gives as many of its own.
        """
        common = sorted(set(self.survivors).intersection(other.survivors))
        if len(common) >= 2:
            return common, common
        count = min(len(self.survivors), len(other.survivors))
        return self.survivors[:count], other.survivors[:count]

    def _require(self, replica: int) -> None:
        if replica not in self.status:
            raise StudyError(f"Fit {self.universe.fit} has replicas 0 to {max(self.status)}, and no replica {replica}.")

    def mean(self) -> FloatArray:
        """The survivors' mean x·f (flavours, nodes), or their mean values (1, parameters)."""
        return self.pdfs().mean(axis=0)


def after_vetoes(model: Model, replicas: Mapping[int, Replica], dimensions: Dimensions | None) -> dict[int, Replica]:
    """The replicas of one fit that exist, by number, each with its status after the model's vetoes."""
    present = {number: replicas[number] for number in sorted(replicas) if replicas[number].status != ABSENT}
    statuses = model.statuses(list(present.values()), dimensions)
    return {
        number: replica if status == replica.status else replace(replica, status=status)
        for (number, replica), status in zip(present.items(), statuses, strict=True)
    }


def require_survivors(model: Model, replicas: Mapping[int, Replica], scenario: Scenario, fit: int) -> None:
    """Refuse a fit of which too few replicas pass the vetoes to give an uncertainty."""
    reasons = Counter(replica.status for replica in replicas.values())
    survivors = reasons.pop(vetoes.OK, 0)
    needed = max(2, math.ceil(model.veto_min_survivors * len(replicas)))
    if survivors < needed:
        counted = ", ".join(f"{reason} ({count})" for reason, count in reasons.items())
        raise StudyError(
            f"In fit {fit} at {scenario.describe()}, {survivors} of {len(replicas)} replicas pass the vetoes, and "
            f"{needed} must. The vetoes: {counted}. docs/reference.md lists the thresholds under `model`."
        )


def outcome_row(scenario: Scenario, fit: int, number: int, replica: Replica) -> Row:
    """How one replica came out, as a row of a scenario's summary."""
    about = {
        "lambda": scenario.lam,
        "weighted_dataset": scenario.weighted,
        "kind": scenario.kind,
        "dataset": scenario.dataset,
        "fit": fit,
        "replica": number,
    }
    return about | {field: getattr(replica, field) for field in ("status", *OUTCOME, "history")}
