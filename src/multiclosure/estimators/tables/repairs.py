"""What the repairs added, and what they did to a closure test."""

from collections.abc import Mapping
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


def errors(tables: Mapping[str, pd.DataFrame], prefix: str = "") -> pd.DataFrame:
    """By λ, the rms `uncertainty` and `true_error` of all predictions, in units of each dataset's true covariance.

    Datasets of ratios count only if there are no others. A model without positivity can bring a denominator near zero,
    and one such replica then outweighs all the rest of a study.

    Args:
        tables: A closure test's tables, by name.
        prefix: "repaired_" for the repaired fits.
    """
    is_ratio = tables["points"].groupby("dataset")["is_ratio"].any()
    counted = is_ratio.index if is_ratio.all() else is_ratio.index[~is_ratio]
    rows = tables[f"{prefix}estimators"]
    rows = rows[rows["group"].isin(counted)]
    rows = rows.assign(summed=rows["value"] * rows["n_points"])
    sums = rows.groupby(["lambda", "estimator"])[["summed", "n_points"]].sum()
    means = (sums["summed"] / sums["n_points"]).unstack()
    roots = means[["variance", "bias"]].set_axis(["uncertainty", "true_error"], axis=1) ** 0.5
    return roots.sort_index(ascending=False)


def effects(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """By λ, the `errors` of the repaired fits over those of the plain fits."""
    return errors(tables, "repaired_") / errors(tables)
