"""Cards and small made-up tables, from which the report can be drawn with no fit."""

import itertools

import numpy as np
import pandas as pd
import pytest

from multiclosure.card.card import Card
from multiclosure.report.page import Descriptions

LAMBDAS = [1.0, 0.0]
FITS = [0, 1, 2]
DATASETS = ["sound", "faulty"]
GROUPS = [*DATASETS, "in_sample", "total"]
FORMS = ["scale", "missing_source"]
PLACES = {"flavour": ["Σ", "g"], "x": [0.01, 0.1], "parameter": None}
LUMINOSITIES = {"channel": ["gg", "qqbar", "qq"], "mass": [125.0, 1000.0]}
ESTIMATORS = [
    "R_b",
    "R_b_faithful",
    "xi_1sigma",
    "R_bv",
    "xi_1sigma_data",
    "xi_1sigma_expected",
    "bias",
    "variance",
    "delta_chi2",
]

PLUG_IN = "my_test"
"""A test of flagging that the report knows nothing about."""


def made_up(numbers="", lam=LAMBDAS, **keys):
    """A row for each combination of `lam` and the `keys`, with random values in the columns named in `numbers`."""
    choices = {"lambda": lam} | {
        name: values if isinstance(values, list) else [values] for name, values in keys.items()
    }
    table = pd.DataFrame(itertools.product(*choices.values()), columns=list(choices))
    generator = np.random.default_rng(0)
    table = table.assign(**{name: generator.uniform(0.1, 0.9, len(table)) for name in numbers.split()})
    if "group" in table:
        table["role"] = table["group"].map({"sound": "in", "faulty": "inconsistent"}).fillna("total")
    return table


def tables_of_fits():
    epochs = {"best_epoch": [100, 200], "stop_epoch": 300}
    chi2 = "chi2_training chi2_validation chi2_level1"
    of_one_fit = {
        "chi2": pd.concat(
            [
                made_up("chi2 n_sigma", fit=0, group=DATASETS, kind="fitted", n_points=10),
                made_up("chi2 n_sigma", fit=0, group="total", kind="total", n_points=20),
            ]
        ),
        "residuals": made_up(
            "x Q2 data uncorrelated theory shifted_theory pull pull_unshifted", fit=0, dataset=DATASETS, index=[0, 1]
        ),
        "bins": made_up("low high n_sigma", fit=0, group=DATASETS, variable=["x", "Q2"]),
        "nuisances": made_up("shift error", fit=0, systematic=["sound:own", "lumi"], datasets="sound"),
    }
    return of_one_fit | {
        "replicas": made_up(chi2, weighted_dataset=None, status="ok", **epochs),
        "history": made_up("low median high", level=2, epoch=[1, 10]),
        "likelihood": made_up("estimate low68 high68 upper_limit", fit=FITS, group=DATASETS, form=FORMS),
        "expected": made_up(
            "minus2 minus1 plus1 plus2", group=DATASETS, form=FORMS, quantity="upper_limit", method="monte_carlo"
        ),
        "abc": made_up("median low high", fit=FITS, dataset="faulty", form="scale"),
        "nulls": made_up("statistic z_scale z_missing_source", fit=FITS, dataset=DATASETS),
        "flags": made_up(
            "statistic z_scale z_missing_source p_value p_joint threshold",
            fit=FITS,
            dataset=DATASETS,
            **dict.fromkeys(["flagged", "S1", "S2", "S3", "C1", "C2", "C3"], True),
        ),
    }


@pytest.fixture
def closure_tables():
    """Those of a closure test of PDFs, in which the total R_b fails at λ = 0, and only one dataset does at λ = 1."""
    verdicts = made_up(verdict="too small", ratio=1.5, ratio_error=0.1, replica_correlation=0.0)
    checks = made_up(kind="dataset", name="faulty", estimator="R_b", failure="too small", ratio=2.0, ratio_error=0.2)
    checks["pull"] = np.nan
    overall = checks.assign(kind="total", name="total", failure=[None, "too small"])
    faults = made_up(dataset=DATASETS, role="in", inconsistent=False, fault="", theory_error=0.0)
    rates = made_up("rate low high", group=DATASETS, test=["C3", PLUG_IN], alpha=[0.05, 0.1], kind="detection")
    return tables_of_fits() | {
        "verdicts": verdicts.assign(
            worst_dataset="faulty",
            worst_dataset_ratio=2.0,
            worst_place=None,
            worst_place_ratio=np.nan,
            worst_luminosity=None,
            worst_luminosity_ratio=np.nan,
        ),
        "checks": pd.concat([overall, checks], ignore_index=True),
        "pulls": made_up("pull rms_pull coverage", **PLACES, judged=True),
        "faults": faults,
        "estimators": made_up("value error", group=GROUPS, estimator=ESTIMATORS, n_points=10),
        "forecast": made_up("value", group=GROUPS, estimator=["R_b", "xi_1sigma", "R_bv"]),
        "universes": made_up("chi2 n_sigma bias", fit=FITS, group=GROUPS),
        "variances": made_up("variance", fit=FITS, group="total"),
        "deltas": made_up("delta variance_ratio", fit=FITS),
        "conditioning": made_up("explained_variance condition_number", group=GROUPS),
        "points": made_up("x x_other Q2 R_b", dataset=DATASETS, role="in", index=[0, 1], is_ratio=False),
        "ellipses": made_up("a b", dataset="faulty", kind=["data", "true", "given"], index_a=0, index_b=1),
        "pdfs": made_up("truth mean std", fit=FITS, **PLACES, n_replicas=10),
        "evolved_pdfs": made_up("truth mean", fit=FITS, **PLACES, Q=100.0, std=0.01),
        "luminosities": made_up("truth mean std", fit=FITS, **LUMINOSITIES),
        "luminosity_pulls": made_up("pull rms_pull coverage", **LUMINOSITIES, judged=True),
        "measurements": made_up("value error", fit=FITS, parameter="alpha_s", truth=0.5),
        "absorbed": made_up("size share error", group=["faulty", "in_sample"]),
        "theory_errors": made_up("prediction sigma error truth", lam=[1.0], dataset=DATASETS, index=[0, 1]),
        "samples": made_up("value", lam=[1.0], replica=[0, 1], **PLACES),
        "correlations": made_up("rho point_x", dataset="faulty", kind=["point", "bin"], index=0, Q2=10.0, **PLACES),
        "levels": made_up("mean std", lam=[1.0], level=[0, 1, 2], **PLACES),
        "flag_rates": made_up("rate low high", dataset=DATASETS, criterion="C3", threshold=0.5, kind="true_positive"),
        "roc": rates,
        "power": rates[rates["alpha"] == 0.05],
        "sensitivity": made_up("best_rate weakest_lambda", lam=[0.0], group="faulty", test=["C3", PLUG_IN]),
    }


@pytest.fixture
def repair_tables(closure_tables):
    terms = {"group": "faulty", "form": ["smooth", "statistical"], "systematic": None, "index": np.nan}
    return {f"repaired_{name}": closure_tables[name] for name in ("verdicts", "checks", "estimators", "bins")} | {
        "repairs": made_up("size length gain", fit=FITS, **terms, significant=True),
        "repaired_diagnosis": made_up("p_joint p_chi2 n_sigma", lam=[1.0], dataset=DATASETS, n_points=10, flagged=True),
    }


@pytest.fixture
def parameters_table():
    return made_up("truth mean std", fit=FITS, parameter=["slope", "offset"], n_replicas=10)


@pytest.fixture
def diagnosis_tables():
    numbers = "p_global p_joint p_value p_scale p_missing_source n_sigma n_sigma_weighted"
    numbers += " scale scale_low scale_high tau tau_low tau_high"
    diagnosis = made_up(numbers, lam=[1.0], dataset=DATASETS, n_points=10, flagged=True, tensions=None)
    diagnosis = diagnosis.assign(removal_place=None, form="smooth")
    return tables_of_fits() | {
        "diagnosis": diagnosis.assign(**{f"p_{PLUG_IN}": [0.012, 0.5]}),
        "removals": made_up("shift", lam=[1.0], dataset=DATASETS, **PLACES, judged=True),
    }


@pytest.fixture
def card():
    datasets = [{"dataset": "sound"}, {"dataset": "faulty", "role": "inconsistent"}]
    return Card.model_validate({"name": "made up", "datasets": datasets, "lambdas": LAMBDAS, "flagging": {}})


@pytest.fixture
def diagnosis_card(card):
    truth = card.truth.model_copy(update={"measured": True})
    flagging = card.flagging.model_copy(update={"lambdas": (1.0,), "extra_tests": (PLUG_IN,)})
    return card.model_copy(update={"truth": truth, "flagging": flagging, "lambdas": (1.0,)})


@pytest.fixture
def descriptions():
    return Descriptions(
        model="A model.", theory="A theory.", truth="", prior="a flat prior", epochs=700, card_text="{}"
    )
