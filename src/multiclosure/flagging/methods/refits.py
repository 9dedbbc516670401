"""The weighted refits of arXiv:2503.17447, Sect. 4: does a weighted dataset fit badly, or spoil the others?"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from multiclosure.arrays import BoolArray
from multiclosure.closure import scenarios
from multiclosure.closure.scenarios import NULL, Scenario
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.fit.chi2 import n_sigma
from multiclosure.flagging.criteria import criteria
from multiclosure.flagging.methods.interface import FlaggingTest, Joined, StatisticColumn
from multiclosure.rows import Row

if TYPE_CHECKING:
    import pandas as pd


class RefitTest(FlaggingTest):
    """Criterion C3: the larger of a weighted dataset's own n_σ, and the rise that its weight causes in another's."""

    name = "refits"

    @property
    def rule(self) -> str:
        return "compare_refit"

    @property
    def tables(self) -> Sequence[str]:
        return ["refits", "null_refits"]

    @property
    def columns(self) -> Sequence[StatisticColumn]:
        statistic = StatisticColumn("statistic", label="C3", p_column="p_value", threshold_column="threshold")
        return [statistic] if self.study.refitted else []

    def jobs(self) -> dict[Scenario, list[Scenario]]:
        return {scenario: [scenario, scenario.baseline] for scenario in scenarios.weighted(self.study)}

    def run(self, fitted: FittedStudy, scenario: Scenario) -> dict[str, list[Row]]:
        """The n_σ of every fitted dataset, in each weighted refit and in the plain fit of the same universe."""
        counts, residuals = [], []
        for weighted, plain in zip(fitted.ensembles_of(scenario), fitted.ensembles_of(scenario.baseline), strict=False):
            plain_replicas, weighted_replicas = plain.paired_with(weighted)
            counts.append(len(plain_replicas))
            residuals += [plain.residuals(plain_replicas), weighted.residuals(weighted_replicas)]
        by_point = np.array(residuals).T  # a column for each fit, with the plain and the weighted ones in turn
        covariance = fitted.problem.in_sample.given_covariance(Scenario(scenario.lam))
        rows = []
        for name, points in covariance.rows.items():
            chi2 = (covariance.select([name]).metric().whiten(by_point[points]) ** 2).sum(axis=0)
            about = {"lambda": scenario.lam, "weighted_dataset": scenario.weighted, "dataset": name}
            distances = n_sigma(chi2, len(points))
            for fit, (before, after) in enumerate(zip(distances[0::2], distances[1::2], strict=True)):
                sizes = {"fit": fit, "n_points": len(points), "n_replicas": counts[fit]}
                rows.append(about | sizes | {"n_sigma": before, "n_sigma_weighted": after})
        return {"null_refits" if scenario.kind == NULL else "refits": rows}

    def values(self, joined: Joined, *, of_nulls: bool) -> pd.DataFrame | None:
        """A row for each λ, universe and refitted dataset, with the criteria and with C3's `statistic`."""
        if not self.study.refitted:
            return None
        refits = joined("null_refits" if of_nulls else "refits")
        one_refit = ["lambda", "weighted_dataset", "fit"]
        is_weighted = refits["dataset"] == refits["weighted_dataset"]
        others = refits[~is_weighted].assign(max_shift=refits["n_sigma_weighted"] - refits["n_sigma"])
        worst = others.loc[others.groupby(one_refit)["max_shift"].idxmax()]
        worst = worst.rename(columns={"dataset": "max_shift_dataset"})
        table = refits[is_weighted].merge(worst[[*one_refit, "max_shift", "max_shift_dataset"]], on=one_refit)
        return table.assign(
            statistic=table[["n_sigma_weighted", "max_shift"]].max(axis=1),
            **criteria_of(table, self.flagging.threshold),
        )


def criteria_of(flags: pd.DataFrame, z: float) -> dict[str, BoolArray]:
    """Which of S1 to C3 hold at the threshold Z, in each of these rows of `flags`."""
    plain, weighted, shift = flags[["n_sigma", "n_sigma_weighted", "max_shift"]].to_numpy().T
    return criteria(plain, weighted, shift, z)
