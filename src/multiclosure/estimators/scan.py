"""Faithfulness against precision, for the studies of a scan."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from multiclosure.arrays import FloatArray
from multiclosure.estimators.comparison import Tables, bootstrap_picks
from multiclosure.rows import Row

OF_VERDICT = ["faithful", "verdict", "ratio", "ratio_error", "worst", "worst_ratio"]
SIZES = ("uncertainty", "true_error")


def scan_table(studies: Mapping[str, Tables], values: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """A row for each λ and study, with its verdict, and its `uncertainty` and `true_error` over the first study's.

    Each of those two is an rms over fits at every place that all verdicts judge, and then a geometric mean over the
    places. So which study is the most precise depends neither on units nor on which comes first. Their errors come
    from resampling the same fits in all studies.

    Args:
        studies: The tables of each study, by its name.
        values: By the same names, the value of each key that is varied.
    """
    studies = {name: _judged_fits(tables) for name, tables in studies.items()}
    places = _common_places(studies)
    rows: list[Row] = []
    first_at: dict[float, dict[str, FloatArray]] = {}
    for name, tables in studies.items():
        for verdict in tables["verdicts"].to_dict("records"):
            lam = verdict["lambda"]
            row = {"lambda": lam, "study": name, "setting": ", ".join(f"{k} = {v}" for k, v in values[name].items())}
            row |= {column: verdict[column] for column in OF_VERDICT}
            sizes = _sizes(tables, lam, places)
            first = first_at.setdefault(lam, sizes)
            for size in SIZES:
                ratios = sizes[size] / first[size]
                row |= {size: ratios[0], f"{size}_error": ratios[1:].std(ddof=1)}
            rows.append(row)
    table = pd.DataFrame(rows).sort_values("lambda", ascending=False, kind="stable", ignore_index=True)
    most_precise = table[table["faithful"]].dropna(subset="uncertainty").groupby("lambda")["uncertainty"].idxmin()
    return table.assign(best=table.index.isin(most_precise))


def _judged_fits(tables: Tables) -> Tables:
    """The tables that a scan reads. If a study is repaired, the repair is part of its method, and those fits count."""
    prefix = "repaired_" if "repaired_verdicts" in tables else ""
    of_fits = {name: tables[prefix + name] for name in ("verdicts", "pdfs", "parameters") if name in tables}
    return of_fits | {name: tables[name] for name in ("pulls", "universes")}


def _by_place(tables: Tables) -> pd.DataFrame:
    """The rows of `pdfs` or `parameters`, with the columns that name a place as their index."""
    if "pdfs" in tables:
        return tables["pdfs"].set_index(["flavour", "x"])
    return tables["parameters"].set_index("parameter")


def _common_places(studies: Mapping[str, Tables]) -> pd.Index:
    """The places that every study judges, and at which all its fits have an uncertainty."""
    found = []
    for tables in studies.values():
        rows = _by_place(tables)
        pulls = tables["pulls"]
        judged = pulls[pulls["judged"]].set_index(rows.index.names).index.unique()
        found.append(judged.difference(rows.index[rows["std"] == 0], sort=False))
    common = found[0]
    for places in found[1:]:
        common = common[common.isin(places)]
    return common


def _sizes(tables: Tables, lam: float, places: pd.Index) -> dict[str, FloatArray]:
    """Each of the `SIZES` (1 + samples,): in the study itself, and then in each bootstrap sample."""
    rows = _by_place(tables)
    rows = rows[(rows["lambda"] == lam) & rows.index.isin(places)]
    squares = {"uncertainty": rows["std"] ** 2, "true_error": (rows["mean"] - rows["truth"]) ** 2}
    n_fits = tables["universes"].query("`lambda` == @lam")["fit"].nunique()
    picks = bootstrap_picks(n_fits, np.random.default_rng(0))
    if places.empty:
        return dict.fromkeys(SIZES, np.full(len(picks), np.nan))
    shares_of_fits = np.array([np.bincount(sample, minlength=n_fits) for sample in picks]) / n_fits
    sizes = {}
    for name, of_rows in squares.items():
        by_fit = rows[["fit"]].assign(square=of_rows).set_index("fit", append=True)["square"].unstack().to_numpy().T
        sizes[name] = np.exp(np.log(shares_of_fits @ by_fit).mean(axis=1) / 2)
    return sizes
