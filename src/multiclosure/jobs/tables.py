"""Gather the pieces of a view into its tables."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from multiclosure import files, plan
from multiclosure.fit import vetoes
from multiclosure.jobs import anchors, diagnosis, faults, flags, replicas
from multiclosure.jobs.inputs import Inputs
from multiclosure.jobs.likelihoods import tested_datasets, tested_groups
from multiclosure.rows import Row, columns_to_rows
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout


def write_tables(layout: Layout) -> None:
    card = layout.card
    tables = {name: _join(layout.pieces(lam)[name] for lam in card["lambdas"]) for name in layout.pieces(1.0)}
    tables |= {name: _join([path]) for name, path in layout.details.items()}
    if "forecast" in layout.tables:
        tables["forecast"] = _join([layout.piece("forecast")])
    every = _join(map(layout.summary, layout.arms))
    tables["replicas"], tables["other_replicas"] = every[every["kind"] == ""], every[every["kind"] != ""]
    if "history" in layout.tables:
        tables["history"] = _frame(_history(layout, every), "history")
    inputs = anchors.load(layout, plan.Arm(1.0), whole=True)
    tables["faults"] = _frame([row for lam in layout.lambdas for row in faults.faults(inputs, lam)], "faults")
    if card["flagging"]:
        tables |= _flagging(layout, inputs.fitted(), tables["faults"])
    for name in layout.tables:
        path = layout.view / "tables" / f"{name}.parquet"
        parquet.write(path, tables[name], schemas.TABLES[name], made_from=layout.view_hash)
        frame = parquet.read(path).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        files.write(path.with_suffix(".csv"), frame.to_csv(index=False))


def _join(paths: Iterable[Path]) -> pd.DataFrame:
    return pa.concat_tables(map(parquet.read, paths)).to_pandas()


def _frame(rows: list[Row], name: str) -> pd.DataFrame:
    return pa.Table.from_pylist(rows, schema=schemas.TABLES[name]).to_pandas()


def _history(layout: Layout, every: pd.DataFrame) -> list[Row]:
    """Quantiles of the training χ²/N over the replicas of the plain fits. One that has stopped keeps its last value."""
    rows, epochs = [], replicas.settings_of(layout.spec["model"]).checkpoints
    plain = every[
        every["weighted_dataset"].isna() & every["kind"].isin(["", *plan.LEVELS]) & (every["status"] == vetoes.OK)
    ]
    for (lam, kind), own in plain.groupby(["lambda", "kind"], sort=False):
        values = pd.DataFrame(np.vstack(list(own["history"]))).ffill(axis=1).to_numpy()
        columns = dict(zip(("low", "median", "high"), np.quantile(values, [0.16, 0.5, 0.84], axis=0), strict=True))
        level = int(str(kind)[-1]) if kind else layout.card["level"]
        rows += columns_to_rows({"lambda": lam, "level": level, "epoch": epochs} | columns)
    return rows


def _flagging(layout: Layout, inputs: Inputs, true_faults: pd.DataFrame) -> dict[str, pd.DataFrame]:
    settings = layout.card["flagging"]
    tested, threshold = tested_datasets(settings, inputs), settings["threshold"]
    tables = {name: _join(layout.tests(lam)[name] for lam in layout.lambdas) for name in schemas.PIECES}
    compared = {
        kind: [layout.comparison(arm) for arm in layout.compared if arm.kind == kind]
        for kind in ("", plan.NULL, plan.ABC)
    }
    tables["refits"] = _join(compared[""])
    if compared[plan.NULL]:
        tables["nulls"] = flags.statistics(_join(compared[plan.NULL]), tables["null_likelihood"], tested, threshold)
    if compared[plan.ABC]:
        tables["abc"] = _join(compared[plan.ABC])
    observed = flags.statistics(tables["refits"], tables["likelihood"], tested, threshold)
    tables["flags"] = flags.calibrated(observed, tables.get("nulls"), settings["alpha"])
    if inputs.measured:
        tables["removals"] = _frame(diagnosis.removals(layout, inputs), "removals")
        return tables | {
            "diagnosis": _frame(diagnosis.diagnose(tables, _join(compared[plan.NULL]), settings["alpha"]), "diagnosis")
        }
    tables["flag_rates"] = _frame(flags.flag_rates(tables["flags"], true_faults, threshold), "flag_rates")
    tables["roc"] = flags.roc(
        tables["flags"], tables["roc"], true_faults, settings["alpha"], tested_groups(settings, inputs)
    )
    tables["power"] = tables["roc"][tables["roc"]["alpha"] == settings["alpha"]]
    return tables | {"sensitivity": _frame(flags.sensitivity(tables["power"]), "sensitivity")}
