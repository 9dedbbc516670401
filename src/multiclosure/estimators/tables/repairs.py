"""What the repairs added, and what they did to a closure test."""

from typing import TYPE_CHECKING

from multiclosure.closure import scenarios
from multiclosure.closure.repair import SIGNIFICANT
from multiclosure.estimators.fitted_study import FittedStudy
from multiclosure.rows import Row

if TYPE_CHECKING:
    import pandas as pd


def repair_rows(fitted: FittedStudy) -> list[Row]:
    """The rows of `repairs`: every term of every universe."""
    rows = []
    for scenario in scenarios.repaired(fitted.study):
        for ensemble in fitted.ensembles_of(scenario):
            repair = ensemble.universe.repair
            assert repair is not None
            for term, gain in zip(repair.terms, repair.gains, strict=True):
                about = {"lambda": scenario.lam, "fit": ensemble.universe.fit, "group": term.group}
                about["datasets"] = "; ".join(term.datasets)
                shape = {"form": term.form, "size": term.size, "length": term.length}
                choice = {"systematic": term.labels and term.labels[0], "index": term.points and term.points[0]}
                rows.append(about | shape | choice | {"gain": gain, "significant": gain > SIGNIFICANT})
    return rows


def effects(plain: "pd.DataFrame", repaired: "pd.DataFrame") -> "pd.DataFrame":
    """By λ, the repaired fits' `uncertainty` and `true_error` over the plain fits', from their `estimators`.

    Both are for all data together, and in units of the true covariance.
    """

    def roots(estimators: "pd.DataFrame") -> "pd.DataFrame":
        total = estimators[estimators["group"] == "total"].pivot(index="lambda", columns="estimator", values="value")
        return total[["variance", "bias"]].set_axis(["uncertainty", "true_error"], axis=1) ** 0.5

    return (roots(repaired) / roots(plain)).sort_index(ascending=False)
