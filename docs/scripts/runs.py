"""Run the studies of docs/validation.md, and keep their small tables: python docs/scripts/runs.py [NAME ...]

They take some hours on two cores, and resume. Some need the reference data, in MULTICLOSURE_REFERENCE.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from multiclosure.estimators import measurements

KEPT = Path(__file__).parents[1] / "validation"
TOTALS = ["in_sample", "out_of_sample", "total"]
SAMPLED = ["F2U", "F2D", "F2S", "FLL", "F2C", "DYS", "XUQ", "XUB", "XDQ", "XDB", "XSQ", "XSB", "XGL"]
POSITIVITY = ", ".join(f"NNPDF_POS_2P24GEV_{each}" for each in SAMPLED)
GLOBAL = "--set 'lambdas=[1, 0]' --set replicas=25 --set flagging.fits=11 --set flagging.replicas=10"
GLOBAL += " --set flagging.null_fits=0"
SCAN = "--set 'lambdas=[1, 0.4, 0]'"
SMALL = f"{SCAN} --set replicas=20 --set flagging=null"
CONSISTENT = "--set 'lambdas=[1]' --set replicas=20 --set flagging=null"
LEVEL0 = "--set level=0 --set 'lambdas=[1]' --set fits=2 --set flagging=null"
TRUTH = '--set "truth={lhapdf: $MULTICLOSURE_REFERENCE/NNPDF40_nnlo_as_01180}"'
REAL = '--set "theory=$MULTICLOSURE_REFERENCE/theory_sample"'
CONSTRAINED = f"--set 'positivity=[{POSITIVITY}]'"
CLOSED = f"{TRUTH} {CONSTRAINED} --set 'lambdas=[1]' --set fits=25 --set replicas=20 --set flagging=null"
METHODS = (
    "{model.preset: nnpdf40},{model.preset: nnpdf41},{model.kind: hessian},"
    "{model.kind: hessian, model.tolerance: dynamic},{repair: true}"
)
UNSEEN = "--set components=false --set fits=25 --set replicas=12"
ORDERS = (
    "--set replicas=25 --vary '{theory_covariance: null},{theory_covariance.scales: 7},"
    "{theory_covariance: null, repair: true}'"
)
SHARED = "--set datasets.{1}.inconsistency.shared=everywhere --out results/{0}-shared/tables/forecast.csv"

COMMANDS = {
    "dis": f"run dis {SCAN} --set flagging=null",
    "dis-rest": "run dis --set name=dis-rest --set 'lambdas=[0.7, 0.6, 0.2]' --set flagging.null_fits=19",
    "dis-shared": f"run dis --set name=dis-shared {SCAN} --set flagging=null --set replica_seeds=shared",
    "dis-noise": f"scan dis --set name=dis-noise {CONSISTENT} --vary model.noise=1,0.9,0.8,0.7",
    "dis-noise-again": f"scan dis --set name=dis-noise-again {CONSISTENT} --set seed=2 --vary model.noise=1,0.8",
    "dis-methods": f"scan dis --set name=dis-methods {SCAN} --set replicas=25 --set flagging=null --vary '{METHODS}'",
    "dis-small": f"run dis --set name=dis-small {SMALL}",
    "dis-truth": f"run dis --set name=dis-truth {SMALL} {TRUTH}",
    "theory-builtin": f"run measured --set name=theory-builtin --set theory=builtin {CLOSED}",
    "theory-real": f"run measured --set name=theory-real {REAL} {CLOSED}",
    "dis-size": "run dis --set name=dis-size --set 'lambdas=[1]' --set fits=50 --set replicas=20"
    " --set 'flagging={lambdas: [1], null_fits: 19, datasets: [SLAC_NC_NOTFIXED_P_EM-F2, HERA_CC_318GEV_EP-SIGMARED]}'",
    "dis-linear": f"run dis --set name=dis-linear --set model.kind=linear {SCAN} --set fits=50 --set flagging=null",
    "dy": f"run dy {GLOBAL}",
    "jets": f"run jets {GLOBAL}",
    "dy-shared": "forecast dy " + SHARED.format("dy", 64),
    "jets-shared": "forecast jets " + SHARED.format("jets", 61),
    "jets-variant": "forecast jets --set datasets.61.variant=legacy --out results/jets-variant/tables/forecast.csv",
    "unseen": f"run unseen {UNSEEN}",
    "unseen-frac": f"run unseen --set name=unseen-frac {UNSEEN} --set model.frac=0.75",
    "unseen-truth": f"run unseen --set name=unseen-truth {UNSEEN} {TRUTH}",
    "level0-network": f"run dis --set name=level0-network {LEVEL0} --set replicas=20",
    "level0-genetic": f"run dis --set name=level0-genetic {LEVEL0} --set replicas=2 --set model.kind=genetic",
    "missing-orders": f"scan missing-orders {ORDERS}",
    "missing-orders-nnlo": "scan missing-orders --set name=missing-orders-nnlo --set qcd.order=nnlo"
    f" --set truth.qcd.order=n3lo {ORDERS}",
    "alpha-s": "run alpha-s --set replicas=20",
    "new-physics": "run new-physics --set replicas=20",
    "measured": "diagnose measured --set replicas=50 --set 'flagging={replicas: 10, null_fits: 19}'"
    f" {REAL} {CONSTRAINED}",
    "measured-repaired": "diagnose results/measured/repaired.yaml",
}

ROWS = {
    "estimators": "estimator == 'R_b' or group in @TOTALS",
    "forecast": "estimator == 'R_b' or group in @TOTALS",
    "flag_rates": "threshold in [0, 0.5, 1, 1.5, 2, 3]",
    "roc": "alpha in [0.05, 0.2]",
    "diagnosis": "rank > 0",
    "repairs": "size > 0",
    "bins": "group == 'HERA' and variable == 'Q2'",
}
AT_THE_LHC = {
    "alpha-s": ["sizes", "verdicts", "measurements", "luminosities"],
    "new-physics": ["sizes", "verdicts", "absorbed", "luminosities", "roc"],
}
"""These studies keep only these tables."""


def shifts(pdfs: pd.DataFrame) -> pd.DataFrame:
    """For each λ and flavour, the largest move from λ = 1 over 1e-3 ≤ x ≤ 0.5: an rms over fits, in the σ of λ = 1."""
    pdfs = pdfs[pdfs["x"].between(1e-3, 0.5)]
    both = pdfs.query("`lambda` < 1").merge(
        pdfs.query("`lambda` == 1"), on=["fit", "flavour", "x"], suffixes=("", "_1")
    )
    both = both.assign(move=(both["mean"] - both["mean_1"]) ** 2, variance=both["std"] ** 2, unit=both["std_1"] ** 2)
    means = both.groupby(["lambda", "flavour", "x"])[["move", "variance", "unit"]].mean()
    table = means[["move", "variance"]].div(means["unit"], axis=0).pow(0.5).set_axis(["shift", "width"], axis=1)
    return table.loc[table.groupby(["lambda", "flavour"])["shift"].idxmax()].reset_index()


def tables_in(folder: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: pd.read_parquet(path) for path in folder.glob("tables/*.parquet")}


def at_the_lhc(found: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The verdicts, α_s and some luminosities of a study's plain and repaired fits, and what the plain ones absorb."""
    summarise = {
        "verdicts": lambda rows: rows,
        "measurements": lambda rows: measurements.calibration(rows, ["lambda"]),
        "luminosities": lambda rows: measurements.of_luminosities(rows.query("mass in [125, 1000, 2000]")),
    }
    tables = {}
    for table, summary in summarise.items():
        if parts := [
            summary(found[prefix + table]).assign(repaired=bool(prefix))
            for prefix in ("", "repaired_")
            if prefix + table in found
        ]:
            tables[table] = pd.concat(parts)
    return tables | ({"absorbed": found["absorbed"]} if "absorbed" in found else {})


def keep(name: str) -> None:
    found = tables_in(Path("results", name))
    tables = {table: found[table].query(rows) for table, rows in ROWS.items() if table in found}
    if name in AT_THE_LHC:
        tables |= at_the_lhc(found)
    if "diagnosis" not in found:
        tables.pop("bins", None)
    for path in Path("results", name).glob("scans/*/scan.csv"):
        tables["scan"] = pd.read_csv(path)
        if name.startswith("missing-orders"):
            of_settings = {study: at_the_lhc(tables_in(path.with_name(study))) for study in tables["scan"]["study"]}
            for table in "luminosities", "absorbed":
                tables[table] = pd.concat(each[table].assign(study=study) for study, each in of_settings.items())
    if "pdfs" in found and found["pdfs"]["lambda"].nunique() > 1:
        tables["shifts"] = shifts(found["pdfs"])
    if "nulls" in found:
        tables["nulls"] = found["nulls"].groupby(["lambda", "dataset"], as_index=False)["C3"].mean()
    if "replicas" in found:
        plain = found["replicas"][found["replicas"]["weighted_dataset"].isna()]
        tables["sizes"] = plain.groupby("lambda", as_index=False).agg(
            fits=("fit", "nunique"),
            replicas=("replica", "nunique"),
            vetoed=("status", lambda status: (status != "ok").mean()),
            median_chi2=("chi2_level1", "median"),
        )
    if name == "new-physics":
        tables["roc"] = tables["roc"].query("test == 'flagged' and group == 'total'")
    if name in AT_THE_LHC:
        tables = {table: tables[table] for table in AT_THE_LHC[name]}
    (KEPT / name).mkdir(exist_ok=True)
    for table, rows in tables.items():
        rows.to_csv(
            KEPT / name / f"{table}.csv", index=False, float_format="%.6g" if table == "measurements" else "%.4g"
        )


if __name__ == "__main__":
    for each in sys.argv[1:] or COMMANDS:
        subprocess.run(f"multiclosure {COMMANDS[each]}", shell=True, check=True)
        keep(each)
