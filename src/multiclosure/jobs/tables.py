"""Gather the pieces of a view into its tables."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from multiclosure import files, store
from multiclosure.flagging.criteria import criteria, rate
from multiclosure.layout import Layout

THRESHOLDS = np.arange(0, 51) / 10


def write_tables(layout: Layout) -> None:
    tables = {
        name: _join(layout.estimates(lam, name) for lam in layout.card["lambdas"])
        for name in ("estimators", "deltas", "pdfs")
    }
    tables["replicas"] = _join(map(layout.summary, layout.arms))
    if layout.refits:
        threshold = layout.card["flagging"]["threshold"]
        inconsistent = [entry["dataset"] for entry in layout.spec["datasets"] if entry["role"] == "inconsistent"]
        tables["refits"] = _join(map(layout.comparison, layout.refits))
        tables["flags"] = flags(tables["refits"].to_pandas(), threshold)
        tables["flag_rates"] = flag_rates(tables["flags"], inconsistent, threshold)
    for name, content in tables.items():
        path = layout.view / "tables" / f"{name}.parquet"
        store.write(path, content, store.TABLES[name], made_from=layout.view_hash)
        frame = store.read(path).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        files.write(path.with_suffix(".csv"), frame.to_csv(index=False))


def _join(paths: Iterable[Path]) -> pa.Table:
    return pa.concat_tables(map(store.read, paths))


def flags(refits: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """One row for each λ, fit and weighted dataset."""
    keys = ["lambda", "weighted_dataset", "fit"]
    is_own = refits["dataset"] == refits["weighted_dataset"]
    others = refits[~is_own].assign(max_shift=refits["n_sigma_weighted"] - refits["n_sigma"])
    worst = others.loc[others.groupby(keys)["max_shift"].idxmax()].rename(columns={"dataset": "max_shift_dataset"})
    table = refits[is_own].merge(worst[[*keys, "max_shift", "max_shift_dataset"]], on=keys)
    return table.assign(**_criteria(table, threshold))


def flag_rates(table: pd.DataFrame, inconsistent: Collection[str], threshold: float) -> list[store.Row]:
    """Against Z, the share of fits that flag an inconsistent dataset, or that leave a consistent one alone."""
    rows = []
    for _, fits in table.groupby(["lambda", "dataset"], sort=False):
        lam, dataset = fits["lambda"].iloc[0], fits["dataset"].iloc[0]
        positive = dataset in inconsistent and lam < 1
        about = {"lambda": lam, "dataset": dataset, "kind": "true_positive" if positive else "true_negative"}
        for z in np.union1d(THRESHOLDS, [threshold]):
            for criterion, flagged in _criteria(fits, z).items():
                share = dict(zip(("rate", "low", "high"), rate(flagged == positive), strict=True))
                rows.append(about | share | {"criterion": criterion, "threshold": z, "n_fits": len(fits)})
    return rows


def _criteria(table: pd.DataFrame, z: float) -> dict[str, np.typing.NDArray[np.bool_]]:
    plain, weighted, shift = table[["n_sigma", "n_sigma_weighted", "max_shift"]].to_numpy().T
    return criteria(plain, weighted, shift, z)
