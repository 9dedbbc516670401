"""From the refits and the likelihood tests to each universe's flags, and to the rates of those."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from multiclosure.arrays import BoolArray
from multiclosure.flagging import calibration, power
from multiclosure.flagging.criteria import criteria, rate
from multiclosure.rows import Row

THRESHOLDS = np.arange(0, 51) / 10


def statistics(
    refits: pd.DataFrame, likelihood: pd.DataFrame, tested: Collection[str], threshold: float
) -> pd.DataFrame:
    """One row for each λ, universe and tested dataset, with C3's `statistic`, and √q0 of each form.

    A dataset that has no refit of its own has only its n_σ in the plain fit, and its √q0.
    """
    keys = ["lambda", "weighted_dataset", "fit"]
    is_own = refits["dataset"] == refits["weighted_dataset"]
    others = refits[~is_own].assign(max_shift=refits["n_sigma_weighted"] - refits["n_sigma"])
    worst = others.loc[others.groupby(keys)["max_shift"].idxmax()].rename(columns={"dataset": "max_shift_dataset"})
    table = refits[is_own].merge(worst[[*keys, "max_shift", "max_shift_dataset"]], on=keys)
    table = table.assign(statistic=table[["n_sigma_weighted", "max_shift"]].max(axis=1), **_criteria(table, threshold))
    unweighted = refits[refits["dataset"].isin(set(tested) - set(table["dataset"]))]
    if len(unweighted):
        plain = unweighted.drop_duplicates(["lambda", "fit", "dataset"])[
            ["lambda", "fit", "dataset", "n_points", "n_sigma"]
        ]
        table = pd.concat([table, plain], ignore_index=True)
    points = pd.MultiIndex.from_frame(table[["lambda", "dataset", "fit"]])
    for form in "scale", "missing_source":
        own = likelihood[likelihood["form"] == form].set_index(["lambda", "group", "fit"])["q0"]
        table[f"z_{form}"] = np.sqrt(own.reindex(points).to_numpy(float))
    return table


def calibrated(table: pd.DataFrame, nulls: pd.DataFrame | None, alpha: float) -> pd.DataFrame:
    """With C3's `threshold` and `p_value`, and the verdict of all datasets and tests together."""
    if nulls is None:
        return table.assign(threshold=None, p_value=None, p_global=None, flagged=None)
    parts = []
    for lam, judged in table.groupby("lambda", sort=False):
        # Each is (tests, universes, datasets). √q0 is standard as it is, and C3 is made so.
        both = (judged, nulls[nulls["lambda"] == lam])
        wide = [
            [
                each.pivot(index="fit", columns="dataset", values=key).fillna(0)
                for key in ("statistic", "z_scale", "z_missing_source")
            ]
            for each in both
        ]
        observed, null = np.array(wide[0]), np.array(wide[1])
        p_global = []
        for c3, *others in observed.swapaxes(0, 1):
            standard = [calibration.standardise(c3, null[0]), *map(np.vstack, zip(others, null[1:], strict=True))]
            p_global.append(calibration.corrected(np.max(standard, axis=0)))
        columns = {
            "threshold": np.broadcast_to([calibration.threshold(each, alpha) for each in null[0].T], observed[0].shape),
            "p_value": np.transpose(
                [calibration.p_values(*each) for each in zip(observed[0].T, null[0].T, strict=True)]
            ),
            "p_global": np.array(p_global),
        }
        at = judged["fit"], wide[0][0].columns.get_indexer(pd.Index(judged["dataset"]))
        parts.append(judged.assign(**{key: values[at] for key, values in columns.items()}))
    whole = pd.concat(parts, ignore_index=True)
    whole.loc[whole["statistic"].isna(), ["threshold", "p_value"]] = np.nan
    return whole.assign(flagged=whole["p_global"] <= alpha + 1e-12)


def _is_inconsistent(faults: pd.DataFrame, members: Collection[str], lam: float) -> bool:
    return bool(faults.loc[(faults["lambda"] == lam) & faults["dataset"].isin(members), "inconsistent"].any())


def flag_rates(table: pd.DataFrame, faults: pd.DataFrame, threshold: float) -> list[Row]:
    """Against Z, the share of fits that flag an inconsistent dataset, or that leave a consistent one alone."""
    rows = []
    for _, fits in table.groupby(["lambda", "dataset"], sort=False):
        lam, dataset = fits["lambda"].iloc[0], fits["dataset"].iloc[0]
        positive = _is_inconsistent(faults, [dataset], lam)
        about = {"lambda": lam, "dataset": dataset, "kind": "true_positive" if positive else "true_negative"}
        for z in np.union1d(THRESHOLDS, [threshold]):
            for criterion, flagged in _criteria(fits, z).items():
                share = dict(zip(("rate", "low", "high"), rate(flagged == positive), strict=True))
                rows.append(about | share | {"criterion": criterion, "threshold": z, "n_fits": len(fits)})
    return rows


def roc(
    flags: pd.DataFrame, of_toys: pd.DataFrame, faults: pd.DataFrame, alpha: float, groups: Mapping[str, list[str]]
) -> pd.DataFrame:
    """Rates against α: the likelihood tests' from toys, and C3's and the verdict's from the fits."""
    rows = []
    judged = flags.dropna(subset="p_value")
    for (lam, name), fits in judged.groupby(["lambda", "dataset"], sort=False):
        for test, column in ("C3", "p_value"), ("flagged", "p_global"):
            rows += [
                row | {"lambda": lam, "group": name, "test": test}
                for row in power.roc(fits[column].to_numpy(float), alpha)
            ]
    for lam, fits in judged.groupby("lambda", sort=False):
        smallest = fits.groupby("fit")["p_global"].min().to_numpy(float)
        rows += [row | {"lambda": lam, "group": "total", "test": "flagged"} for row in power.roc(smallest, alpha)]
    table = pd.DataFrame([*rows, *of_toys.to_dict("records")])
    members = {"total": list(faults.loc[faults["role"] != "out", "dataset"]), **groups}
    faulty = [
        _is_inconsistent(faults, members[name], lam) for name, lam in zip(table["group"], table["lambda"], strict=True)
    ]
    return table.assign(kind=np.where(faulty, "detection", "false_alarm"))


def sensitivity(rates: pd.DataFrame) -> list[Row]:
    """For each test of an inconsistent group, the λ below which it detects nine universes in ten."""
    return [
        {
            "group": group,
            "test": test,
            "weakest_lambda": power.weakest(*own[["lambda", "rate"]].to_numpy(float).T),
            "best_rate": own["rate"].max(),
        }
        for (group, test), own in rates[rates["lambda"] <= 1].groupby(["group", "test"], sort=False)
        if (own["kind"] == "detection").any()
    ]


def _criteria(table: pd.DataFrame, z: float) -> dict[str, BoolArray]:
    plain, weighted, shift = table[["n_sigma", "n_sigma_weighted", "max_shift"]].to_numpy().T
    return criteria(plain, weighted, shift, z)
