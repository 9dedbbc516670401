"""Fill the tables of docs/validation.md from docs/validation/: python docs/scripts/validation.py

A table stands between the comments `table: FUNCTION ARGUMENTS` and `end`.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from runs import COMMANDS, KEPT

from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.data import labels
from multiclosure.report import figures, repair, scan

PAGE = KEPT.with_suffix(".md")
TABLE = re.compile(r"(<!-- table: (\w+)([^>]*) -->\n).*?(<!-- end -->)", re.DOTALL)
NAMES = labels.DIS | labels.HADRONIC | {"in_sample": "In sample", "out_of_sample": "Out of sample", "total": "Total"}
PAPERS_TWO = ["HERA_NC_251GEV_EP-SIGMARED", "NMC_NC_NOTFIXED_EM-F2"]
HERA, CHARM = "HERA_NC_318GEV_EP-SIGMARED", "HERA_NC_318GEV_EAVG_CHARM-SIGMARED"
METHODS = ["NNPDF4.0", "NNPDF4.1", "Hessian, T = 1", "Hessian, dynamic", "NNPDF4.0, repaired"]
KEYS = ["estimator", "group", "lambda"]

Rows = Iterator[list[object]]


def read(study: str, table: str) -> pd.DataFrame:
    """The DIS scan was run in two parts. A λ has the same fits and estimates in either."""
    parts = [study, "dis-rest"] if study == "dis" else [study]
    return pd.concat([pd.read_csv(path) for part in parts if (path := KEPT / part / f"{table}.csv").exists()])


def indexed(study: str, table: str = "estimators") -> pd.DataFrame:
    rows = pd.read_csv(KEPT / "published.csv").query("study == @study") if table == "paper" else read(study, table)
    return rows.astype({"lambda": float}).set_index(KEYS)


def cell(table: pd.DataFrame, *key: object, column: str = "value", digits: int = 2) -> str:
    if key not in table.index:
        return ""
    value, error = table.loc[key, column], table.loc[key].get("error", np.nan)
    return f"{value:.{digits}f}" + (f" ± {error:.{digits}f}" if column == "value" and error > 0 else "")


def lambdas(study: str) -> list[float]:
    return sorted(set(read(study, "estimators")["lambda"]), reverse=True)


def headings(values: Iterable[float]) -> list[str]:
    return [f"λ = {lam:g}" for lam in values]


def totals(study: str) -> Rows:
    ours, paper, forecast, scan = indexed(study), indexed(study, "paper"), indexed(study, "forecast"), lambdas(study)
    yield ["", *headings(scan)]
    yield ["R_b", *(cell(ours, "R_b", "total", lam) for lam in scan)]
    yield ["… published", *(cell(paper, "R_b", "total", lam, digits=1) for lam in scan)]
    yield ["… of exact uncertainties, at this size", *(cell(ours, "R_b_faithful", "total", lam) for lam in scan)]
    yield ["… as the bootstrap's mean", *(cell(ours, "R_b", "total", lam, column="bootstrap_mean") for lam in scan)]
    yield ["… forecast", *(cell(forecast, "R_b", "total", lam) for lam in scan)]
    yield ["ξ_1σ", *(cell(ours, "xi_1sigma", "total", lam) for lam in scan)]
    yield ["… published", *(cell(paper, "xi_1sigma", "total", lam) for lam in scan)]


def shared_seeds() -> Rows:
    paper, scan = indexed("dis", "paper"), lambdas("dis-shared")
    yield ["", *headings(scan)]
    for estimator, symbol, digits in ("R_b", "R_b", 1), ("xi_1sigma", "ξ_1σ", 2):
        for study, words in ("dis-shared", f"{symbol}, shared seeds"), ("dis", "… independent seeds"):
            yield [words, *(cell(indexed(study), estimator, "total", lam) for lam in scan)]
        yield ["… published", *(cell(paper, estimator, "total", lam, digits=digits) for lam in scan)]


def datasets(study: str) -> Rows:
    ours, paper = indexed(study).loc["R_b"], indexed(study, "paper").loc["R_b"]
    scan = [lam for lam in lambdas(study) if ("total", lam) in paper.index]

    def beside(group: str, lam: float) -> str:
        theirs, (value, error) = paper.loc[(group, lam), "value"], ours.loc[(group, lam), ["value", "error"]]
        text = f"{cell(ours, group, lam)} ({theirs:.1f})"
        return f"**{text}**" if abs(value - theirs) > 2 * np.sqrt(2 * error**2 + 0.1**2 / 12) else text

    yield ["R_b (published)", "Role", *headings(scan)]
    for group in paper.index.unique("group"):
        role = ours.loc[(group, 1.0), "role"]
        yield [NAMES[group], "" if role == "total" else role, *(beside(group, lam) for lam in scan)]


def shifts(*studies: str) -> Rows:
    flavours = {"g": "g", "Σ": "Σ", "u": "u", "d": "d", "ubar": "ū", "dbar": "d̄", "s": "s"}
    yield ["Shift in σ (at x)", *flavours.values()]
    for study in studies:
        table = read(study, "shifts").query("`lambda` == 0").set_index("flavour").loc[list(flavours)]
        yield [f"`{study}`", *(f"{row.shift:.1f} ({row.x:.2g})" for row in table.itertuples())]
        yield ["… σ at λ = 0 over σ at 1, there", *(f"{width:.2f}" for width in table["width"])]


def truths() -> Rows:
    scan = lambdas("dis-truth")
    yield ["R_b", "Truth", *headings(scan)]
    for group in "total", HERA, "HERA_CC_318GEV_EP-SIGMARED", CHARM:
        for study, words in ("dis-small", "built-in"), ("dis-truth", "NNPDF4.0, replica 1"):
            yield [NAMES[group], words, *(cell(indexed(study), "R_b", group, lam) for lam in scan)]


def theories() -> Rows:
    tables, paper = [indexed(f"theory-{kind}") for kind in ("builtin", "real")], indexed("dis", "paper")
    yield ["R_b at λ = 1", "Built-in theory", "NNPDF's tables", "Published, with all DIS data"]
    for group in "HERA_CC_318GEV_EP-SIGMARED", "HERA_CC_318GEV_EM-SIGMARED", CHARM, HERA, "total":
        key = "R_b", group, 1.0
        yield [NAMES[group], *(cell(table, *key) for table in tables), cell(paper, *key, digits=1)]


def shared(study: str, *groups: str) -> Rows:
    others = {f"{study}-shared": "… shared everywhere"} | ({"jets-variant": "… `legacy`"} if study == "jets" else {})
    tables = [indexed(study), *(indexed(each, "forecast") for each in (study, *others)), indexed(study, "paper")]
    yield [f"R_b in `{study}` at λ = 0", "Network", "Forecast", *others.values(), "Published"]
    for group in (*groups, "total"):
        yield [NAMES[group], *(cell(table, "R_b", group, 0.0, digits=1) for table in tables)]


def criteria() -> Rows:
    fixed = read("dis", "flag_rates").query("threshold == 0.5 and `lambda` == 0")
    kinds = fixed.groupby("dataset", sort=False)["kind"].first()
    table = fixed.pivot(index="dataset", columns="criterion", values="rate").loc[kinds.index, ["C1", "C2", "C3"]]
    nulls = 1 - read("dis", "nulls").set_index("dataset")["C3"]
    table["C3, in null universes"] = nulls.where(kinds != "true_positive")
    calibrated = read("dis", "roc").query("alpha == 0.05 and `lambda` == 0").set_index(["test", "group"])["rate"]
    rate = calibrated["C3"][table.index]
    table["C3, calibrated"] = rate.where(kinds == "true_positive", 1 - rate)
    yield ["Share of right answers", "Is", *table.columns]
    for name, row in table.iterrows():
        is_positive = kinds[name] == "true_positive"
        yield [
            NAMES[name],
            "inconsistent" if is_positive else "consistent",
            *(f"{rate:.2f}".replace("nan", "") for rate in row),
        ]
    others = table.drop(PAPERS_TWO)
    for kind, own in others.groupby(kinds):
        words = "inconsistent" if kind == "true_positive" else "consistent"
        yield [
            f"**Mean of the other {len(own)}**",
            words,
            *(f"**{rate:.2f}**".replace("**nan**", "") for rate in own.mean()),
        ]


def false_alarms() -> Rows:
    table = read("dis-size", "roc").query("test == 'C3'").set_index(["group", "test", "alpha"])
    nulls = int(re.findall(r"null_fits: (\d+)", COMMANDS["dis-size"])[0])
    alphas = table.index.unique("alpha")
    yield ["Share of false alarms", *(f"α = {alpha:g}" for alpha in alphas)]
    for group in table.index.unique("group"):
        yield [f"{NAMES[group]}, p ≤ α", *(f"{table.loc[(group, 'C3', alpha), 'rate']:.2f}" for alpha in alphas)]
    yield ["Their error", *(f"{np.sqrt(a * (1 - a) * (1 / table['n'].max() + 1 / nulls)):.2f}" for a in alphas)]


def linear() -> Rows:
    fitted, forecast, scan = indexed("dis-linear"), indexed("dis-linear", "forecast"), lambdas("dis-linear")
    yield ["Monte Carlo (forecast)", *headings(scan)]
    for estimator, words in ("R_b", "R_b"), ("R_bv", "R_bv"), ("xi_1sigma", "ξ_1σ"):
        keys = [(estimator, "total", lam) for lam in scan]
        yield [words, *(f"{cell(fitted, *key, digits=3)} ({cell(forecast, *key, digits=3)})" for key in keys)]


def unseen() -> Rows:
    paper = indexed("unseen", "paper")
    ours = indexed("unseen"), indexed("unseen-truth"), indexed("unseen-frac")
    yield ["Out of sample", "The card", "Truth: NNPDF4.0, replica 1", "A share of 0.75 in place of 0.5", "Published"]
    for key, words in zip(paper.index, ["R_bv", "ξ_1σ", "ξ_1σ from R_bv"], strict=True):
        yield [words, *(cell(table, *key) for table in (*ours, paper))]
    key = "R_bv", "out_of_sample", 1.0
    yield ["R_bv as the bootstrap's mean", *(cell(table, *key, column="bootstrap_mean") for table in ours), ""]


def unseen_causes() -> Rows:
    yield ["R_bv of DIS data at λ = 1", "Data", "Before", "After"]
    for change, group, studies in [
        ("Shared seeds", "out_of_sample", ("dis", "dis-shared")),
        ("NNPDF's FK tables", "total", ("theory-builtin", "theory-real")),
    ]:
        yield [change, NAMES[group], *(cell(indexed(study), "R_bv", group, 1.0) for study in studies)]


def scans(*studies: str) -> Rows:
    for position, study in enumerate(studies):
        table = scan.summary(read(study, "scan"))
        if position == 0:
            yield ["Run", *table.headings]
        for row in table.rows:
            yield [f"`{study}`", *row]


def _methods() -> pd.DataFrame:
    """The scan of whole methods, with each under its usual name."""
    table = read("dis-methods", "scan")
    return table.assign(setting=table["study"].map(dict(zip(table["study"].unique(), METHODS, strict=True))))


def methods() -> Rows:
    table = scan.summary(_methods())
    yield list(table.headings)
    yield from map(list, table.rows)


def level0() -> Rows:
    yield ["χ²/N at level 0", "Central prediction", "Published", "Median replica"]
    for kind in "network", "genetic":
        study, key = f"level0-{kind}", ("bias", "in_sample", 1.0)
        central = cell(indexed(study), *key, digits=4), cell(indexed(study, "paper"), *key, digits=3)
        yield [f"`{kind}`", *central, f"{read(study, 'sizes')['median_chi2'].item():.4f}"]


def measured() -> Rows:
    after = read("measured-repaired", "diagnosis").set_index("dataset")
    repairs = read("measured", "repairs")
    yield ["Dataset", "n_σ", "`p_global`", "`p_value`", "The repair adds", "n_σ after", "`p_global` after"]
    for row in read("measured", "diagnosis").itertuples():
        yield [
            f"**{NAMES[row.dataset]}**" if row.flagged else NAMES[row.dataset],
            f"{row.n_sigma:.1f}",
            f"{row.p_global:.2g}",
            f"{row.p_value:.2f}",
            _terms(repairs, row.dataset),
            f"{after['n_sigma'][row.dataset]:.1f}",
            f"{after['p_global'][row.dataset]:.2g}",
        ]
    yield ["All of HERA", "", "", "", _terms(repairs, "HERA"), "", ""]


def _terms(repairs: pd.DataFrame, group: str) -> str:
    return "; ".join(repair.in_words(term) for term in repairs[repairs["group"] == group].to_dict("records"))


def hera_bins() -> Rows:
    before, after = (read(study, "bins") for study in ("measured", "measured-repaired"))
    yield ["HERA at Q² in GeV²", *(f"{row.low:g} to {row.high:g}" for row in before.itertuples())]
    for words, rows in ("n_σ", before), ("… after", after):
        yield [words, *(f"{value:.1f}" for value in rows["n_sigma"])]


def repaired() -> Rows:
    cases = {
        **{f"linear-{card}": f"`{card}`, linear" for card in ("dis", "dy", "jets")},
        **{f"network-{card}": f"`{card}`, network" for card in ("dis", "jets")},
        "tables-steps": "Tables, steps",
        "tables-bumps": "Tables, bumps",
        "tables-zero": "Tables, through zero",
        "linear-decay": "`decay`, linear",
    }
    yield ["At λ = 0", "Fits × replicas", "Plain", "Repaired", "Uncertainty", "True error (plain)", "Widening at λ = 1"]
    for case, words in cases.items():
        table = read("repair", case).set_index("lambda")
        row = table.loc[0]
        yield [
            words,
            f"{row['fits']} × {row['replicas']}",
            f"{row['over_exact']:.2f}",
            f"{row['repaired_over_exact']:.2f} ± {row['repaired_error']:.2f}",
            f"{row['repaired_uncertainty']:.2f}",
            f"{row['repaired_true_error']:.2f} ({row['true_error']:.2f})",
            f"{table['repaired_uncertainty'][1] - 1:.1%}",
        ]


def faults() -> Rows:
    cases = {
        "systematics": "`systematics`: all left out",
        "statistical": "`statistical`: half the uncorrelated uncertainty",
        "correlation": "`correlation`: independent in each bin of Q²",
        "outliers": "`outliers`: 5% of the points, by 5σ",
        "normalisation": "`offset`: 5% in the normalisation",
        "higher-twist": "`offset`: 1/Q², up to 10%",
    }
    yield ["Fault", "R_b", "A culprit is flagged", "Another is", "Repaired R_b", "Uncertainty", "True error"]
    for case, words in cases.items():
        (row,) = read("repair", f"fault-{case}").itertuples()
        yield [
            words,
            f"{row.over_exact:.2f} ± {row.error:.2f}",
            f"{row.culprit:.0%}",
            f"{row.innocent:.0%}",
            f"{row.repaired_over_exact:.2f} ± {row.repaired_error:.2f}",
            f"× {row.repaired_uncertainty:.2f}",
            f"× {row.repaired_true_error:.2f}",
        ]


def joint() -> Rows:
    cases = {
        "dis-0": "`dis`, linear",
        "jets-0": "`jets`, linear",
        "dis-1": "`dis`, linear",
        "jets-1": "`jets`, linear",
        "network-1": "`dis`, network",
    }
    yield ["Share of 200 universes", "λ", "A culprit is flagged", "Any consistent dataset is", "The one most often is"]
    for case, words in cases.items():
        (row,) = read("repair", f"flags-{case}").to_dict("records")
        shares = (f"{row[column]:.1%}".replace("nan%", "") for column in ("culprit", "innocent", "worst_innocent"))
        yield [words, f"{row['lambda']:g}", *shares]


def _bias_error_and_pull(row: pd.Series) -> list[str]:
    return [f"{row['bias']:+.1%} ± {row['bias_error']:.1%}", f"{row['error']:.1%}", f"{row['rms_pull']:.1f}"]


def missing_orders() -> Rows:
    yield [
        "Fit, truth",
        "Method",
        "Total ratio",
        "Worst ratio",
        "Uncertainty",
        "gg at 125 GeV: bias",
        "error",
        "rms pull",
    ]
    for study, orders in ("missing-orders", "NLO, NNLO"), ("missing-orders-nnlo", "NNLO, N3LO"):
        higgs = read(study, "luminosities").query("channel == 'gg' and mass == 125")
        for row, method in zip(read(study, "scan").itertuples(), ["Plain", "7 points", "Repaired"], strict=True):
            judged = higgs[higgs["study"] == row.study].iloc[-1]  # the repaired fits come last
            ratios = f"{row.ratio:.2f} ± {row.ratio_error:.2f}", f"{row.worst_ratio:.1f}: {row.worst}"
            yield [orders, method, *ratios, f"× {row.uncertainty:.2f}", *_bias_error_and_pull(judged)]


def _rms_distance(row: pd.Series) -> float:
    """The rms distance of the universes' results from the truth, from their mean and its error."""
    return np.hypot(row["bias"], row["bias_error"] * np.sqrt(row["n_fits"] - 1))


def _case(row: pd.Series) -> str:
    return f"λ = {row['lambda']:g}" + (", repaired" if row["repaired"] else "")


def coupling() -> Rows:
    yield ["", "Mean α_s − truth", "Quoted error", "rms distance", "rms pull", "Coverage"]
    for _, row in read("alpha-s", "measurements").iterrows():
        sizes = f"{row['bias']:+.5f} ± {row['bias_error']:.5f}", f"{row['error']:.5f}", f"{_rms_distance(row):.5f}"
        yield [_case(row), *sizes, f"{row['rms_pull']:.2f}", f"{row['coverage']:.0%}"]
    yield ["NNPDF, consistent data", "+0.00013 ± 0.00003", "0.00039", "", "0.81", ""]


def higgs() -> Rows:
    yield ["gg at 125 GeV", "Bias", "Quoted error", "rms pull", "rms distance", "Coverage"]
    for _, row in read("alpha-s", "luminosities").query("channel == 'gg' and mass == 125").iterrows():
        yield [_case(row), *_bias_error_and_pull(row), f"{_rms_distance(row):.1%}", f"{row['coverage']:.0%}"]


def new_physics() -> Rows:
    absorbed = read("new-physics", "absorbed").query("group == 'in_sample'").set_index("lambda")
    flagged = read("new-physics", "roc").query("alpha == 0.05 and test == 'flagged' and group == 'total'")
    rates = flagged.set_index("lambda")["rate"]
    luminosities = read("new-physics", "luminosities").query("channel == 'qqbar' and mass == 1000")
    yield ["λ", "Signal in σ", "Share absorbed", "Any dataset is flagged", "qq̄ at 1 TeV: bias", "error", "rms pull"]
    for _, row in luminosities.iterrows():
        lam = row["lambda"]
        signal = ["0", ""]
        if lam in absorbed.index:
            signal = [f"{absorbed['size'][lam]:.1f}", f"{absorbed['share'][lam]:.2f} ± {absorbed['error'][lam]:.2f}"]
        yield [f"{lam:g}", *signal, f"{rates[lam]:.0%}", *_bias_error_and_pull(row)]


def commands() -> Rows:
    yield ["Study", "Fits × replicas", "Vetoed", "`multiclosure …`"]
    for study, command in COMMANDS.items():
        if command.startswith(("forecast", "scan")):
            yield [f"`{study}`", "", "", f"`{command}`"]
        else:
            sizes = pd.read_csv(KEPT / study / "sizes.csv")
            size = f"{sizes['fits'].max()} × {sizes['replicas'].max()}"
            yield [f"`{study}`", size, f"{sizes['vetoed'].mean():.1%}", f"`{command}`"]


def _fill(match: re.Match[str]) -> str:
    head, *rows = globals()[match[2]](*match[3].split())
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (head, ["---"] * len(head), *rows)]
    return f"{match[1]}\n{''.join(lines)}\n{match[4]}"


def headline() -> bytes:
    """The README's figure."""
    card = read_study(find_card("dis"))
    return figures.render("estimators", card, {name: read("dis", name) for name in ("estimators", "forecast")})["png"]


def page() -> str:
    return TABLE.sub(_fill, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
    PAGE.with_name("dis.png").write_bytes(headline())
    PAGE.with_name("methods.png").write_bytes(scan.render(_methods())["png"])
