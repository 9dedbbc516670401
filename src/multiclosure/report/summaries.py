"""The report's tables. Each is a function of the card and of the study's tables."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from multiclosure.fit import vetoes
from multiclosure.report.choices import TESTS, TOTALS, Card, Tables, faulty, label, named
from multiclosure.report.typeset import Table, number, with_error
from multiclosure.report.verdict import WORDS, name_of


def _by_group(card: Card, tables: Tables, estimator: str) -> Table:
    """As Table 1 of arXiv:2503.17447: consistent, inconsistent and out-of-sample datasets, with their totals."""
    found = tables["estimators"].query("estimator == @estimator").sort_values("lambda", ascending=False)
    table = Table(["Dataset", "Points", *(f"λ = {lam:g}" for lam in found["lambda"].unique())])
    split = ["in_sample", *named(card, "out"), "out_of_sample"] if named(card, "out") else []
    for i, group in enumerate([*named(card, "in"), *named(card, "inconsistent"), *split, "total"]):
        rows, name = found[found["group"] == group], label(group) + " *" * (group in faulty(tables["faults"]))
        table.rows.append([name, str(rows["n_points"].iloc[0]), *map(with_error, rows["value"], rows["error"])])
        table.totals |= {i} if group in TOTALS else set()
        if "checks" in tables:
            failed = tables["checks"].query("name == @group and estimator == @estimator and failure == 'too small'")
            table.bold |= {(i, k) for k, lam in enumerate(rows["lambda"], 2) if lam in set(failed["lambda"])}
    return table


def faithfulness(card: Card, tables: Tables) -> Table:
    place = "parameter" if card["theory"] == "tables" else "region"
    table = Table(
        ["λ", "Verdict", "Total ratio", "Worst dataset", "Its ratio", f"Worst {place}", "Its ratio"], (1, 3, 5)
    )
    for verdict in tables["verdicts"].sort_values("lambda", ascending=False).to_dict("records"):
        row = [
            f"{verdict['lambda']:g}",
            WORDS[verdict["verdict"]],
            with_error(verdict["ratio"], verdict["ratio_error"]),
        ]
        for kind in "dataset", "place":
            checks = tables["checks"][(tables["checks"]["kind"] == kind)]
            worst = checks[checks["name"] == verdict[f"worst_{kind}"]].to_dict("records")
            row += [name_of(worst[0]) if worst else "–", number(verdict[f"worst_{kind}_ratio"])]
        table.rows.append(row)
    return table


def setup(card: Card, tables: Tables) -> Table:
    table = Table(["Dataset", "Use", "Share that trains", "What is wrong with it"], (0, 1, 3))
    for entry in card["datasets"]:
        is_fitted, faults = entry["role"] != "out", tables["faults"][tables["faults"]["dataset"] == entry["dataset"]]
        use = ["fitted", f"{entry['frac']:g}"] if is_fitted else ["predicted", "–"]
        table.rows.append([label(entry["dataset"]), *use, " ".join(_what_is_wrong(card, entry, faults)) or "Nothing."])
    return table


def _what_is_wrong(card: Card, entry: Card, faults: pd.DataFrame) -> Iterator[str]:
    """`faults` are the dataset's own rows."""
    for fault in "understated systematics", "overstated systematics":
        if lambdas := list(faults.loc[faults["fault"].str.contains(fault, na=False), "lambda"]):
            cause = ""
            if fault.startswith("over") and min(lambdas) <= 1:
                cause = ": it is given a theory covariance, and no random theory error is drawn"
            elif entry["role"] != "inconsistent":
                cause = ", which it shares with an inconsistent dataset"
            yield f"{fault.capitalize()} at λ = {', '.join(f'{lam:g}' for lam in lambdas)}{cause}."
    if faults["fault"].str.contains("theory error", na=False).any():
        causes = ["come from another theory"] if entry["true_forward"] or card["truth"]["theory"] else []
        causes += [f"have a shift of {100 * entry['shift']:+g}%"] if entry["shift"] else []
        size = number(faults["theory_error"].iloc[0], 3, "g")
        yield f"A theory error of {size} σ per point: its true values {' and '.join(causes)}."


def bias(card: Card, tables: Tables) -> Table:
    return _by_group(card, tables, "R_b")


def quantiles(card: Card, tables: Tables) -> Table:
    return _by_group(card, tables, "xi_1sigma")


def totals(card: Card, tables: Tables) -> Table:
    shown = {"R_b": "R_b", "R_b_faithful": "if exact", "R_bv": "R_bv", "xi_1sigma_data": "ξ_1σ of data"}
    shown |= {"xi_1sigma_expected": "from R_bv", "bias": "Bias", "variance": "Variance", "delta_chi2": "Δχ²"}
    table, found = Table(["Data", "λ", *shown.values()]), tables["estimators"].sort_values("lambda", ascending=False)
    for group in ["total", *["out_of_sample"] * bool(named(card, "out"))]:
        for lam, rows in found[found["group"] == group].groupby("lambda", sort=False):
            own = rows.set_index("estimator").loc[list(shown)]
            cells = map(with_error, own["value"], own["error"], [2] * 5 + [3] * 3)
            table.rows.append(["all" if group == "total" else "out of sample", f"{lam:g}", *cells])
    return table


def _refits(tables: Tables) -> list[tuple[list[str], pd.DataFrame]]:
    kinds = tables["flag_rates"].groupby(["lambda", "dataset"])["kind"].first().to_dict()
    return [
        (
            [
                label(name),
                f"{lam:g}",
                "inconsistent" if kinds[lam, name] == "true_positive" else "consistent",
                str(len(fits)),
            ],
            fits,
        )
        for (lam, name), fits in tables["flags"].groupby(["lambda", "dataset"], sort=False)
    ]


def verdicts(card: Card, tables: Tables) -> Table:
    table = Table(["Dataset", "λ", "Made", "Fits", "Flagged", "C3: p ≤ α", "Median p", "Threshold Z"], (0, 2))
    for start, fits in _refits(tables):
        counts = fits["flagged"].sum(), (fits["p_value"] <= card["flagging"]["alpha"] + 1e-12).sum()
        table.rows.append(
            [*start, *map(str, counts), number(fits["p_value"].median()), number(fits["threshold"].iloc[0])]
        )
    return table


def criteria(card: Card, tables: Tables) -> Table:
    names = ["S1", "S2", "S3", "C1", "C2", "C3"]
    rows = [[*start, *map(str, fits[names].sum())] for start, fits in _refits(tables)]
    return Table(["Dataset", "λ", "Made", "Fits", *names], (0, 2), rows)


def detection(card: Card, tables: Tables) -> Table:
    table = Table(["Dataset or group", "Test", "Best detection rate", "Nine in ten below λ"], (0, 1))
    for row in tables["sensitivity"].to_dict("records"):
        name = "Any dataset" if row["group"] == "total" else label(row["group"])
        table.rows.append([name, TESTS[row["test"]], number(row["best_rate"]), number(row["weakest_lambda"])])
    return table


def ranking(card: Card, tables: Tables) -> Table:
    table = Table(
        ["Dataset", "Points", "Flagged", "p, corrected", "p, C3", "p, scale", "p, missing source", "n_σ", "weighted"]
    )
    for i, row in enumerate(tables["diagnosis"].to_dict("records")):
        p_values = (number(row[key], 2, "g") for key in ("p_global", "p_value", "p_scale", "p_missing_source"))
        start = [label(row["dataset"]), str(row["n_points"]), "yes" if row["flagged"] else "no"]
        table.rows.append([*start, *p_values, number(row["n_sigma"], 1), number(row["n_sigma_weighted"], 1)])
        table.bold |= {(i, 0), (i, 2)} if row["flagged"] else set()
    return table


def interval(row: Any, symbol: str) -> str:
    best, low, high = (number(row[symbol + each], 3 if symbol == "scale" else 2, "g") for each in ("", "_low", "_high"))
    return best if best == "–" else f"{best} ({low} to {high})"


def sizes(card: Card, tables: Tables) -> Table:
    table = Table(["Dataset", "Scale s", "Missing source τ", "In tension with", "Largest shift without it"], (0, 3, 4))
    for row in tables["diagnosis"].to_dict("records"):
        tensions = shift = "not refitted"
        if pd.notna(row["tensions"]):
            tensions = ", ".join(map(label, filter(None, row["tensions"].split("; ")))) or "none"
            shift = f"{with_error(row['removal_shift'], row['removal_error'], 1)} σ in {row['removal_place']}"
        table.rows.append([label(row["dataset"]), interval(row, "scale"), interval(row, "tau"), tensions, shift])
    return table


def training(card: Card, tables: Tables) -> Table:
    table = Table(["Fits", "λ", "Replicas", "Vetoed", "Best epoch", "χ²/N training", "validation", "level 1"], (0, 3))
    weighted = tables["replicas"]["weighted_dataset"]
    own = tables["replicas"].assign(
        about=["plain" if pd.isna(name) else f"{label(name)} weighted" for name in weighted]
    )
    others = [each.assign(about=each["kind"]) for name, each in tables.items() if name == "other_replicas"]
    for (about, lam), arm in pd.concat([own, *others]).groupby(["about", "lambda"], sort=False):
        good = arm["status"] == vetoes.OK
        vetoed = ", ".join(f"{count} ({reason})" for reason, count in arm.loc[~good, "status"].value_counts().items())
        epoch, *chi2 = (
            arm.loc[good, ["best_epoch", "chi2_training", "chi2_validation", "chi2_level1"]]
            .dropna(axis=1, how="all")
            .median()
            .reindex(["best_epoch", "chi2_training", "chi2_validation", "chi2_level1"])
        )
        table.rows.append(
            [
                str(about),
                f"{lam:g}",
                str(len(arm)),
                vetoed or "0",
                number(epoch, 0),
                *(number(each, 3, "g") for each in chi2),
            ]
        )
    return table


SUMMARIES: dict[str, Callable[[Card, Tables], Table]] = {
    each.__name__: each
    for each in (faithfulness, setup, bias, quantiles, totals, verdicts, criteria, detection, ranking, sizes, training)
}
