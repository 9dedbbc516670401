"""Measure the repair and the joint likelihood: python benchmarks/repair.py [CASE ...]

Each case writes one small table to docs/validation/repair/. With no argument, those that have no table yet are run,
which takes about two and a half hours on one core.
"""

import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd

import multiclosure as mc
from multiclosure.card.study import read_study
from multiclosure.estimators.tables.repairs import errors
from multiclosure.layout import shipped_cards

ROOT = Path(__file__).parents[1]
KEPT = ROOT / "docs/validation/repair"
sys.path.insert(0, str(ROOT / "tests"))

import repair_problems  # noqa: E402

QUICK = {"cores": 1, "estimators": {"bootstrap": 2}}
NO_REFITS = {"datasets": [], "cores": 1}
FAULTS = {
    "systematics": ({}, 0.0),
    "statistical": ({"kind": "statistical"}, 0.5),
    "correlation": ({"kind": "correlation", "variable": "Q2"}, 0.0),
    "outliers": ({"kind": "outliers"}, 0.0),
    "normalisation": ({"kind": "offset", "size": 0.05}, 0.0),
    "higher twist": ({"kind": "offset", "size": 0.1, "variable": "Q2", "power": -1}, 0.0),
}
"""Each is injected in the four HERA datasets of `dis`, at this λ."""


def total(estimators, name):
    rows = estimators[(estimators["group"] == "total") & (estimators["estimator"] == name)]
    return rows.set_index("lambda")["value"]


def judged(results):
    """A row for each λ. Uncertainty and true error are over those of the plain fits at λ = 1, which know C."""
    columns = {"fits": results.card["fits"], "replicas": results.card["replicas"]}
    known = errors(results.tables).iloc[0]
    for prefix in "", "repaired_":
        estimators = results.tables[f"{prefix}estimators"]
        verdicts = results.tables[f"{prefix}verdicts"].set_index("lambda")
        columns[f"{prefix}R_b"] = total(estimators, "R_b")
        columns[f"{prefix}over_exact"] = total(estimators, "R_b") / total(estimators, "R_b_faithful")
        columns[f"{prefix}error"] = verdicts["ratio_error"]
        columns[f"{prefix}verdict"] = verdicts["verdict"]
        columns[f"{prefix}worst"] = verdicts["worst"]
        columns[f"{prefix}worst_ratio"] = verdicts["worst_ratio"]
        columns.update((errors(results.tables, prefix) / known).add_prefix(prefix))
    return pd.DataFrame(columns).reset_index()


def flagged(results):
    """A row for each λ: the shares of universes that flag any dataset, a culprit, any other, and the worst other."""
    rows = []
    for lam, flags in results.flags().merge(results.tables["faults"]).groupby("lambda"):
        culprits, others = flags[flags["inconsistent"]], flags[~flags["inconsistent"]]
        rows.append(
            {
                "lambda": lam,
                "fits": flags["fit"].nunique(),
                "any": flags.groupby("fit")["flagged"].any().mean(),
                "culprit": culprits.groupby("fit")["flagged"].any().mean(),
                "innocent": others.groupby("fit")["flagged"].any().mean(),
                "worst_innocent": others.groupby("dataset")["flagged"].mean().max(),
            }
        )
    return pd.DataFrame(rows)


def repair(card, model, fits, replicas):
    return judged(mc.repair(mc.Problem.from_card(card), model, [1, 0], fits=fits, replicas=replicas, **QUICK))


def tables(missing, truth):
    problem = repair_problems.problem(missing, truth)
    return judged(mc.repair(problem, mc.Linear(), [1, 0], fits=400, replicas=50, **QUICK))


def flags(card, model, lam):
    """Four replicas are enough, since the test expands about their mean and fits again from there."""
    return flagged(mc.flag(mc.Problem.from_card(card), model, lam, fits=200, replicas=4, **NO_REFITS))


def fault(name):
    inconsistency, lam = FAULTS[name]
    entries = read_study(shipped_cards()["dis"]).datasets
    changes = {f"datasets.{k}.inconsistency": inconsistency for k, entry in enumerate(entries) if entry.fault}
    problem = mc.Problem.from_card("dis", **changes)
    results = mc.flag(problem, mc.Linear(), lam, fits=40, replicas=20, repair=True, datasets=[], **QUICK)
    return judged(results).merge(flagged(results))


def ranking_time():
    """The seconds to rank all 82 datasets in two universes, given their fits."""
    entries = read_study(shipped_cards()["jets"]).datasets
    problem = mc.Problem.from_card("jets", **{f"datasets.{k}.role": "in" for k, e in enumerate(entries) if not e.fault})
    results = mc.flag(problem, mc.Linear(), 0, fits=2, replicas=20, **NO_REFITS)
    start = time.perf_counter()
    datasets = results.flags()["dataset"].nunique()
    return pd.DataFrame([{"datasets": datasets, "fits": 2, "seconds": time.perf_counter() - start}])


CASES = {
    **{f"linear-{card}": partial(repair, card, mc.Linear(), 100, 20) for card in ("dis", "dy", "jets")},
    **{f"network-{card}": partial(repair, card, mc.Network(), 11, 20) for card in ("dis", "jets")},
    "tables-steps": partial(tables, repair_problems.steps, repair_problems.POSITIVE),
    "tables-bumps": partial(tables, repair_problems.bumps, repair_problems.POSITIVE),
    "tables-zero": partial(tables, repair_problems.tilts, repair_problems.THROUGH_ZERO),
    "linear-decay": partial(repair, "decay", mc.Linear(), 400, 50),
    **{f"flags-{card}-{lam}": partial(flags, card, mc.Linear(), lam) for card in ("dis", "jets") for lam in (0, 1)},
    "flags-network-1": partial(flags, "dis", mc.Network(), 1),
    **{f"fault-{name.replace(' ', '-')}": partial(fault, name) for name in FAULTS},
    "ranking-time": ranking_time,
}

if __name__ == "__main__":
    KEPT.mkdir(exist_ok=True)
    for case in sys.argv[1:] or [name for name in CASES if not (KEPT / f"{name}.csv").exists()]:
        table = CASES[case]()
        table.to_csv(KEPT / f"{case}.csv", index=False, float_format="%.4g")
        print(case, table.round(3).to_string(index=False), sep="\n", flush=True)
