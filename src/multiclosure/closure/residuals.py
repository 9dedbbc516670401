"""One universe's data against the predictions of its fit: χ², the pulls of points and bins, and nuisance parameters."""

from collections.abc import Iterator

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.closure.experiments import experiments
from multiclosure.closure.problem import Problem
from multiclosure.closure.selection import bins_of
from multiclosure.closure.universe import Universe
from multiclosure.data.covariance import Covariance
from multiclosure.data.metric import Metric
from multiclosure.fit.chi2 import n_sigma
from multiclosure.rows import Row, columns_to_rows
from multiclosure.theory.shifts import ALPHA_S_LABEL

TABLES = ("chi2", "residuals", "bins", "nuisances")
BINS_PER_DECADE = 2
BINS_OF_A_TABLE = 6


def chi2_of(residuals: FloatArray, metric: Metric) -> Row:
    """The columns `n_points`, `chi2` per point and `n_sigma`, for these residuals (points,)."""
    per_point = float(metric.chi2_per_point(residuals))
    n_points = len(residuals)
    return {
        "n_points": n_points,
        "chi2": per_point,
        "n_sigma": float(n_sigma(np.array(per_point * n_points), n_points)),
    }


class Residuals:
    """The data minus the mean prediction, under the covariance that the fit was given.

    With C = diag(σ²) + Σ_k s_k·s_kᵀ and the residuals r, the most likely shift of systematic k is s_kᵀ·C⁻¹·r standard
    deviations. What is left of r after all shifts is σ²·C⁻¹·r, and χ² is the sum of the squares of both, the second
    in units of σ.

    Args:
        problem: All datasets. Those that are only predicted have their published covariance, and their own shifts.
        universe: The universe.
        predictions: Those of its replicas (replicas, points), for all points of the problem.
    """

    def __init__(self, problem: Problem, universe: Universe, predictions: FloatArray) -> None:
        lam = universe.scenario.lam
        self.problem = problem
        self.about = {"lambda": lam, "fit": universe.fit}
        self.experiments = experiments(problem, lam)
        self.covariance = Covariance({**problem.covariance.parts, **universe.covariance.parts})
        self.covariance = self.covariance.zeroed([ALPHA_S_LABEL])  # the predictions have the measured α_s already
        self.data = problem.level1(universe.streams.seed, universe.fit, universe.level, lam)
        self.theory = predictions.mean(axis=0)
        self.theory_error = predictions.std(axis=0, ddof=1)
        self.residuals = self.data - self.theory
        self.predicted = [
            name for name in problem.names("out") if np.isfinite(self.data[problem.rows_of([name])]).all()
        ]

        independent = [problem.fitted_names, *([name] for name in self.predicted)]
        self.metric = Metric(
            [(problem.rows_of(names), self.covariance.select(names).metric()) for names in independent]
        )
        self.weighed = self.metric.weigh(self.residuals)
        sigma = self.covariance.sigma
        self.pulls = np.where(sigma > 0, sigma * self.weighed, np.nan)

    def table(self, name: str) -> list[Row]:
        """The rows of one of the `TABLES`."""
        make = {"chi2": self._chi2, "residuals": self._points, "bins": self._bins, "nuisances": self._nuisances}[name]
        return [self.about | row for row in make()]

    def _groups(self) -> Iterator[tuple[Row, list[str]]]:
        """The columns that name each dataset and experiment, with its datasets."""
        for kind, names in ("fitted", self.problem.fitted_names), ("predicted", self.predicted):
            yield from (({"group": name, "kind": kind}, [name]) for name in names)
        for name, members in self.experiments.items():
            yield {"group": name, "kind": "experiment"}, members

    def _chi2(self) -> Iterator[Row]:
        for about, names in *self._groups(), ({"group": "total", "kind": "total"}, self.problem.fitted_names):
            metric = self.covariance.select(names).metric()
            yield about | chi2_of(self.residuals[self.problem.rows_of(names)], metric)

    def _points(self) -> Iterator[Row]:
        sigma = self.covariance.sigma
        total = self.covariance.total
        for name in *self.problem.fitted_names, *self.predicted:
            rows = self.covariance.rows[name]
            measurement = self.problem.measurement(name)
            x, _, q2 = measurement.kinematics.T
            yield from columns_to_rows(
                {
                    "dataset": name,
                    "index": measurement.index,
                    "x": x,
                    "Q2": q2,
                    "data": self.data[rows],
                    "error": total[rows],
                    "uncorrelated": sigma[rows],
                    "theory": self.theory[rows],
                    "theory_error": self.theory_error[rows],
                    "shifted_theory": self.data[rows] - sigma[rows] ** 2 * self.weighed[rows],
                    "pull": self.pulls[rows],
                    "pull_unshifted": self.residuals[rows] / total[rows],
                }
            )

    def _bins(self) -> Iterator[Row]:
        """A bin's n_σ sets its squared pulls against their own mean and spread, which the shifts have lowered."""
        sigma = self.covariance.sigma
        for about, names in self._groups():
            rows = self.problem.rows_of(names)
            for variable, values, bins in self._binnings(names):
                for number in np.unique(bins[sigma[rows] > 0]):
                    inside = (bins == number) & (sigma[rows] > 0)
                    points = rows[inside]
                    pulls = self.pulls[points]
                    of_pulls = np.outer(sigma[points], sigma[points]) * self.metric.precision_of(points)
                    yield about | {
                        "variable": variable,
                        "low": values[inside].min(),
                        "high": values[inside].max(),
                        "n_points": len(points),
                        "mean_pull": pulls.mean(),
                        "chi2": np.mean(pulls**2),
                        "n_sigma": (np.sum(pulls**2) - np.trace(of_pulls)) / np.sqrt(2 * np.sum(of_pulls**2)),
                    }

    def _binnings(self, names: list[str]) -> Iterator[tuple[str, FloatArray, IntArray]]:
        """Each variable of these datasets' points, with its values and the number of each point's bin."""
        measurements = [self.problem.measurement(name) for name in names]
        x, _, q2 = np.vstack([measurement.kinematics for measurement in measurements]).T
        if np.isfinite(x).all() and np.isfinite(q2).all():
            for variable, values in ("x", x), ("Q2", q2):
                yield variable, values, np.floor(BINS_PER_DECADE * np.log10(values)).astype(int)
        elif np.isfinite(x).all():
            yield "x", x, bins_of(x, BINS_OF_A_TABLE)
        elif len(measurements) == 1:
            index = measurements[0].index.astype(float)
            yield "index", index, bins_of(index, BINS_OF_A_TABLE)

    def _nuisances(self) -> list[Row]:
        """From the largest shift down. `error` is what the data leave of a systematic's width, at these predictions."""
        rows = []
        for names in self.covariance.select(self.problem.fitted_names).groups():
            group = self.covariance.select(names)
            labels = np.array(group.labels, dtype=str)
            systematics = group.systematics(group.labels)
            measured = np.sum(group.metric().whiten(systematics) ** 2, axis=0)
            owners = np.array([systematics[points].any(axis=0) for points in group.rows.values()])
            columns = {
                "systematic": labels,
                "datasets": np.array(["; ".join(np.array(names)[moves]) for moves in owners.T], dtype=str),
                "shift": systematics.T @ self.weighed[self.problem.rows_of(names)],
                "error": np.sqrt(np.maximum(1 - measured, 0)),
            }
            rows += columns_to_rows({name: values[measured > 0] for name, values in columns.items()})
        rows.sort(key=lambda row: -abs(row["shift"]))
        return [row | {"rank": rank} for rank, row in enumerate(rows, 1)]
