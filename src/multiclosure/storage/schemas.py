"""The columns of every Parquet file. `docs/results.md` describes them."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from multiclosure.rows import Row

_TEXT, _INTEGER, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_REALS, _SINGLES = pa.list_(_REAL), pa.list_(pa.float32())


def _columns(kind: pa.DataType, names: str) -> dict[str, pa.DataType]:
    return dict.fromkeys(names.split(), kind)


_POINTS = {"dataset": _TEXT, "index": pa.list_(_INTEGER)}
_DATA = {
    "measured": _REALS,
    "sources": pa.list_(pa.struct(_columns(_TEXT, "name treatment type"))),
    **_columns(_REALS, "sizes kinematics"),
}
_THEORY = {
    **_columns(_REALS, "numerator denominator basis"),
    **_columns(pa.list_(_INTEGER), "numerator_shape denominator_shape basis_shape"),
}
_OUTCOME = {
    **_columns(_INTEGER, "fit replica"),
    "status": _TEXT,
    **_columns(_INTEGER, "best_epoch stop_epoch"),
    **_columns(_REAL, "chi2_training chi2_validation chi2_level1"),
}
_SCENARIO = {"lambda": _REAL, "weighted_dataset": _TEXT}
_ANY_SCENARIO = _SCENARIO | _columns(_TEXT, "kind dataset")
_FIT = {"lambda": _REAL, "fit": _INTEGER}
_PLACE = {"parameter": _TEXT, "flavour": _TEXT, "x": _REAL}
_LUMINOSITY = {"channel": _TEXT, "mass": _REAL}
_PULLS = {"judged": _FLAG} | _columns(_REAL, "pull rms_pull coverage")
_BAND = _columns(_REAL, "truth mean std") | {"n_replicas": _INTEGER}
_STATISTICS = {
    **_FIT,
    "dataset": _TEXT,
    **_columns(_REAL, "n_sigma n_sigma_weighted max_shift"),
    "max_shift_dataset": _TEXT,
    **_columns(_FLAG, "S1 S2 S3 C1 C2 C3"),
    **_columns(_REAL, "statistic z_scale z_missing_source z_joint"),
}
_CHI2 = {"n_points": _INTEGER} | _columns(_REAL, "chi2 n_sigma")
_JOINT = {"p_joint": _REAL, "form": _TEXT}
_ROC = {"lambda": _REAL, **_columns(_TEXT, "group test"), **_columns(_REAL, "alpha rate low high"), "n": _INTEGER}

CACHED_DATASET = pa.schema(_POINTS | _DATA)
CACHED_ARRAYS = pa.schema({"name": _TEXT, "values": _REALS, "shape": pa.list_(_INTEGER)})
CACHED_THEORY = pa.schema(_POINTS | _THEORY)
INPUTS = pa.schema(
    _POINTS
    | {"role": _TEXT, "frac": _REAL, "inconsistency": _TEXT, "remedy": _TEXT}
    | {"columns": pa.list_(pa.struct({"name": _TEXT, "values": _REALS}))}
    | _DATA
    | _THEORY
    | _columns(_REALS, "true_values derivatives template pdf")
    | {"parameters": pa.list_(_TEXT)}
)
BLOCK = pa.schema(
    _OUTCOME
    | {"training_sum": _REAL}
    | _columns(_REALS, "arc_lengths small_x_sums alpha beta pdf")
    | _columns(_SINGLES, "history parameters")
)
_TERM = (
    _columns(_TEXT, "group form column")
    | _columns(_REAL, "size length")
    | _columns(pa.list_(_TEXT), "datasets labels")
    | {"points": pa.list_(_INTEGER)}
)
REPAIRS = pa.schema({"fit": _INTEGER, "terms": pa.list_(pa.struct(_TERM))} | _columns(_REALS, "gains predictions"))
ANCHOR = pa.schema({"pdf": _REALS, "shifts": pa.list_(pa.struct(_columns(_TEXT, "dataset name") | {"values": _REALS}))})
SUMMARY = pa.schema(_ANY_SCENARIO | _OUTCOME | {"block": _TEXT, "history": _SINGLES})

_TABLES: dict[str, dict[str, pa.DataType]] = {
    "estimators": {"lambda": _REAL}
    | _columns(_TEXT, "group role estimator")
    | _columns(_REAL, "value error bootstrap_mean")
    | _columns(_INTEGER, "n_points n_components"),
    "verdicts": {"lambda": _REAL, "faithful": _FLAG, "verdict": _TEXT}
    | _columns(_REAL, "ratio ratio_error")
    | {"worst": _TEXT, "worst_ratio": _REAL, "worst_dataset": _TEXT, "worst_dataset_ratio": _REAL}
    | {"worst_place": _TEXT, "worst_place_ratio": _REAL, "replica_correlation": _REAL}
    | {"worst_luminosity": _TEXT, "worst_luminosity_ratio": _REAL},
    "checks": {"lambda": _REAL}
    | _columns(_TEXT, "kind name estimator failure")
    | _columns(_REAL, "ratio ratio_error p_value")
    | _PLACE
    | _columns(_REAL, "x_low x_high pull coverage")
    | _LUMINOSITY,
    "pulls": {"lambda": _REAL} | _PLACE | _PULLS,
    "luminosity_pulls": {"lambda": _REAL} | _LUMINOSITY | _PULLS,
    "faults": {"lambda": _REAL}
    | _columns(_TEXT, "dataset role")
    | {"inconsistent": _FLAG, "fault": _TEXT, "theory_error": _REAL},
    "forecast": {"lambda": _REAL} | _columns(_TEXT, "group role estimator") | {"value": _REAL, "n_points": _INTEGER},
    "universes": _FIT
    | _columns(_TEXT, "group role")
    | _columns(_REAL, "chi2 n_sigma R_b xi_1sigma bias variance noise cross_term"),
    "absorbed": {"lambda": _REAL, "group": _TEXT} | _columns(_REAL, "size share error"),
    "variances": _FIT | {"replica": _INTEGER, "group": _TEXT, "variance": _REAL},
    "deltas": _FIT | {"component": _INTEGER} | _columns(_REAL, "delta variance_ratio"),
    "conditioning": {"lambda": _REAL, "group": _TEXT, "n_components": _INTEGER}
    | _columns(_REAL, "explained_variance condition_number"),
    "points": {"lambda": _REAL}
    | _columns(_TEXT, "dataset role")
    | {"index": _INTEGER, "is_ratio": _FLAG}
    | _columns(_REAL, "x x_other Q2 truth std R_b"),
    "ellipses": {"lambda": _REAL}
    | _columns(_TEXT, "dataset kind")
    | _columns(_INTEGER, "index_a index_b")
    | _columns(_REAL, "a b"),
    "pdfs": _FIT | {"flavour": _TEXT, "x": _REAL} | _BAND,
    "evolved_pdfs": _FIT | {"Q": _REAL, "flavour": _TEXT, "x": _REAL} | _BAND,
    "luminosities": _FIT | _LUMINOSITY | _BAND,
    "parameters": _FIT | {"parameter": _TEXT} | _BAND,
    "measurements": _FIT | {"parameter": _TEXT} | _columns(_REAL, "value error truth"),
    "theory_errors": {"dataset": _TEXT, "index": _INTEGER} | _columns(_REAL, "prediction sigma x Q2 error truth"),
    "samples": {"lambda": _REAL, "replica": _INTEGER, "flavour": _TEXT} | _columns(_REAL, "x value"),
    "correlations": {"lambda": _REAL}
    | _columns(_TEXT, "dataset kind")
    | {"index": _INTEGER}
    | _columns(_REAL, "point_x Q2")
    | {"flavour": _TEXT}
    | _columns(_REAL, "x rho"),
    "levels": {"level": _INTEGER} | _PLACE | _columns(_REAL, "mean std component"),
    "replicas": _SCENARIO | _OUTCOME,
    "other_replicas": _ANY_SCENARIO | _OUTCOME,
    "history": {"lambda": _REAL} | _columns(_INTEGER, "level epoch") | _columns(_REAL, "low median high"),
    "refits": _SCENARIO
    | {"fit": _INTEGER, "dataset": _TEXT}
    | _columns(_INTEGER, "n_points n_replicas")
    | _columns(_REAL, "n_sigma n_sigma_weighted"),
    "flags": _STATISTICS | _columns(_REAL, "threshold p_value p_global") | {"flagged": _FLAG} | _JOINT,
    "nulls": _STATISTICS,
    "flag_rates": {"lambda": _REAL}
    | _columns(_TEXT, "dataset criterion")
    | {"threshold": _REAL, "kind": _TEXT}
    | _columns(_REAL, "rate low high")
    | {"n_fits": _INTEGER},
    "likelihood": _FIT
    | _columns(_TEXT, "group form")
    | _columns(_REAL, "estimate fisher_error low high low68 high68 low95 high95 upper_limit q0 p_asymptotic p_value"),
    "expected": {"lambda": _REAL}
    | _columns(_TEXT, "group form quantity method")
    | _columns(_REAL, "minus2 minus1 median plus1 plus2"),
    "roc": _ROC | {"kind": _TEXT},
    "power": _ROC | {"kind": _TEXT},
    "sensitivity": _columns(_TEXT, "group test") | _columns(_REAL, "weakest_lambda best_rate"),
    "abc": _FIT
    | _columns(_TEXT, "dataset form")
    | _columns(_REAL, "low median high upper_limit")
    | {"n_kept": _INTEGER},
    "removals": {"dataset": _TEXT}
    | _PLACE
    | {"judged": _FLAG}
    | _columns(_REAL, "mean std mean_without std_without shift shift_error"),
    "diagnosis": {"rank": _INTEGER, "dataset": _TEXT, "n_points": _INTEGER, "flagged": _FLAG}
    | _columns(_REAL, "p_global p_value p_scale p_missing_source n_sigma n_sigma_weighted")
    | _columns(_REAL, "scale scale_low scale_high scale_limit tau tau_low tau_high tau_limit")
    | {"tensions": _TEXT, **_columns(_REAL, "removal_shift removal_error"), "removal_place": _TEXT}
    | _JOINT,
    "repaired_diagnosis": {"dataset": _TEXT, "n_points": _INTEGER, "flagged": _FLAG}
    | _columns(_REAL, "chi2 n_sigma p_chi2")
    | _JOINT,
    "chi2": _FIT | _columns(_TEXT, "group kind") | _CHI2,
    "residuals": _FIT
    | {"dataset": _TEXT, "index": _INTEGER}
    | _columns(_REAL, "x Q2 data error uncorrelated theory theory_error shifted_theory pull pull_unshifted"),
    "bins": _FIT | _columns(_TEXT, "group kind variable") | _columns(_REAL, "low high mean_pull") | _CHI2,
    "nuisances": _FIT | {"rank": _INTEGER} | _columns(_TEXT, "systematic datasets") | _columns(_REAL, "shift error"),
    "repairs": _FIT
    | _columns(_TEXT, "group form")
    | _columns(_REAL, "size length")
    | {"systematic": _TEXT, "index": _INTEGER, "gain": _REAL, "significant": _FLAG, "datasets": _TEXT},
}
REPAIRED = "repaired_"
"""A table whose name starts with this has, for the repaired fits, what the rest of its name has for the plain ones."""
_ALSO_REPAIRED = (
    "estimators verdicts checks pdfs luminosities luminosity_pulls parameters measurements chi2 residuals bins"
)
for _name in _ALSO_REPAIRED.split():
    _TABLES[REPAIRED + _name] = _TABLES[_name]
TABLES = {name: pa.schema(columns) for name, columns in _TABLES.items()}
_PIECES = TABLES | {
    "null_refits": TABLES["refits"],
    "null_likelihood": pa.schema(_FIT | _columns(_TEXT, "group form") | {"q0": _REAL}),
    "joint": pa.schema(_FIT | {"dataset": _TEXT, "is_null": _FLAG, "z_joint": _REAL} | _CHI2 | _JOINT),
    "roc_of_toys": pa.schema(_ROC),
}


def typed_piece(name: str, rows: list[Row]) -> pa.Table:
    """One job's rows of a table. Columns that the rows lack are null. A plug-in's table has the types of its values."""
    return pa.Table.from_pylist(rows, schema=_PIECES.get(name))


def typed_table(name: str, content: Any, added_columns: Sequence[str] = ()) -> pa.Table:
    """Rows or a data frame as one of the `TABLES`, with any further columns of real numbers. NaN becomes null.

    So does a column that is not there, such as one of a test that had nothing to do.
    """
    schema = TABLES[name]
    for column in added_columns:
        if column not in schema.names:
            schema = schema.append(pa.field(column, _REAL))
    if isinstance(content, list):
        content = pa.Table.from_pylist(content, schema=schema).to_pandas()
    content = content.assign(**{column: None for column in schema.names if column not in content})
    return pa.Table.from_pandas(content, schema, preserve_index=False).replace_schema_metadata()
