"""Every key of the card, changed in every kind of study, has an effect or is refused.

An effect is a difference in what the study does or gives, and never just in a hash. The cheapest is looked for first.
"""

import copy
import functools
import hashlib
import json
import re
from dataclasses import replace

import in_process
import numpy as np
import pandas as pd
import pytest
import yaml
from lhapdf_sets import write_set
from linear_problem import NAMES, POINTS, Problem
from own_data import uncertainties
from studies import HERA, OUT, ROOT, SLAC, Workspace

from multiclosure.api.preflight import check_files
from multiclosure.card.constraints import INTEGRABILITY
from multiclosure.card.sections import sections_in
from multiclosure.card.study import Study
from multiclosure.closure.universe import draw_universes
from multiclosure.data import catalogue, cuts
from multiclosure.errors import StudyError
from multiclosure.flagging.methods.interface import TESTS
from multiclosure.models import MODELS
from multiclosure.report import choices
from multiclosure.theory import pdfs

POSITIVITY = "NNPDF_POS_2P24GEV_F2S"
GLUON = "NNPDF_POS_2P24GEV_XGL"
OTHER_HERA = "HERA_CC_318GEV_EP-SIGMARED"
TRAINING = {"epochs": 100, "patience": 1.0, "positivity_threshold": 1e30}
OF_PDFS = {
    "name": "keys",
    "positivity": [POSITIVITY],
    "integrability": [INTEGRABILITY[0]],
    "datasets": [
        {"dataset": HERA, "variant": "legacy", "role": "inconsistent", "cuts": {"index": {"max": 60}}},
        {"dataset": SLAC, "variant": "legacy"},
        {"dataset": OTHER_HERA, "variant": "legacy", "cuts": {"index": {"max": 7}}},
        {"dataset": OUT, "variant": "legacy", "role": "out"},
    ],
}
OF_TABLES = {
    "name": "keys",
    "theory": "tables",
    "truth": {"parameters": "truth.csv"},
    "datasets": [
        {"dataset": name, "data": f"{name}.csv", "forward": f"{name}_forward.csv", "role": role}
        for name, role in {"first": "inconsistent", "second": "in", "third": "in", "unseen": "out"}.items()
    ],
}
SIZES = {"lambdas": [0.5], "fits": 2, "replicas": 6, "estimators": {"bootstrap": 3}}
NETWORK = TRAINING | {"learning_rate": 0.1}
OWN_MODEL = {"kind": "custom", "module": "free.py:Free"}
DIAGNOSIS = {"truth": "measured", "replicas": 6, "flagging": {"alpha": 0.5}}
NO_CONSTRAINTS = {"positivity": [], "integrability": []}
MODES = {
    "network": OF_PDFS | SIZES | {"model": NETWORK},
    "genetic": OF_PDFS | SIZES | {"model": TRAINING | {"kind": "genetic", "mutants": 2}},
    "custom": OF_PDFS | SIZES | {"model": NETWORK | {"kind": "custom", "module": "polynomial.py:Polynomial"}},
    "linear": OF_PDFS | SIZES | NO_CONSTRAINTS | {"model": {"kind": "linear"}},
    "level 0": OF_PDFS | SIZES | {"model": NETWORK, "level": 0},
    "sets": OF_PDFS | NO_CONSTRAINTS | {"sets": {0.5: ["./set0", "./set1"]}, "estimators": {"bootstrap": 3}},
    "diagnosis": OF_PDFS | DIAGNOSIS | {"model": NETWORK, "theory": "theory_sample"},
    "tables, linear": OF_TABLES | SIZES | {"model": {"kind": "linear"}},
    "tables, hessian": OF_TABLES | SIZES | {"model": {"kind": "hessian"}},
    "tables, least squares": OF_TABLES | SIZES | {"model": OWN_MODEL},
    "tables, nadam": OF_TABLES | SIZES | {"model": OWN_MODEL | {"epochs": 100, "patience": 1.0, "learning_rate": 3}},
    "tables, diagnosis": OF_TABLES | DIAGNOSIS | {"model": {"kind": "linear"}},
}

# With `slow`, its slopes are far too steep, so that a least-squares fit needs all the epochs that it is given.
FREE = """import torch
class Free(torch.nn.Module):
    def __init__(self, degree=1, slow=False):
        super().__init__()
        self.weights, self.slow = torch.nn.Parameter(degree * torch.randn(10)), slow
    def forward(self):
        return self.weights.detach() + 300 * (self.weights - self.weights.detach()) if self.slow else self.weights
class Other(Free):
    def forward(self):
        return 2 * self.weights
"""

PLUGIN = """from multiclosure.flagging.methods import FlaggingTest
class Residual(FlaggingTest):
    name = "residual"
    def statistic(self, universe, dataset, residuals):
        return abs(residuals).{extreme}()
"""


def changes(card):
    """By key: its new value, and the keys that are set before and after, so that it has something to act on."""
    tables, model = card.get("theory") == "tables", card.get("model", {})
    first, second, third, _ = (entry["dataset"] for entry in card["datasets"])
    flagging = {"flagging.alpha": 0.5, "flagging.lambdas": [1.0], "flagging.datasets": [first]}
    abc = flagging | {"flagging.replicas": 2, "flagging.abc": {"max": 2, "universes": 100, "datasets": [first]}}
    spread = {"replicas": 30}
    is_least_squares = model == OWN_MODEL
    plain = {
        "name": "other",
        "datasets": card["datasets"][:3],
        "theory": "builtin" if tables or "theory" in card else "theory_sample",
        "truth": {"parameters": "other_truth.csv"} if tables else {"lhapdf": "./set0"},
        "theory_covariance": "theory_tables.csv" if tables else "theory_pdfs.csv",
        "theory_covariance.scales": 7,
        "qcd.order": "nlo",
        "qcd.alpha_s": 0.12,
        "truth.qcd.order": "nlo",
        "truth.qcd.alpha_s": 0.12,
        "measure": ["alpha_s"],
        "report.Q": 10,
        "report.sqrt_s": 8000,
        "positivity": [GLUON],
        "integrability": [INTEGRABILITY[1]],
        "lambdas": [1.0, 0.5],
        "fits": 4,
        "replicas": 4,
        "seed": 2,
        "replica_seeds": "shared",
        "model.frac": 0.5,
        "model.noise": 0.5,
        "model.tolerance": "dynamic",
        "model.chebyshev_degree": 1,
        "level": 1,
        "components": True,
        "t0_iterations": 1,
        "flagging": None if "flagging" in card else {"alpha": 0.5},
        "sets": {0.5: ["./set1", "./set0"]},
        "device": "cuda",
        "replicas_per_job": 1,
        "datasets.1.dataset": "renamed" if tables else "HERA_CC_318GEV_EM-SIGMARED",
        "datasets.1.variant": "legacy_dw",
        "datasets.1.role": "inconsistent",
        "datasets.1.frac": 0.5,
        "datasets.3.frac": 0.5,
        "datasets.1.cfac": ["MAS"],
        "datasets.1.folder": "nowhere",
        "datasets.1.uncertainties": ["errors.yaml"],
        "datasets.1.data": "third.csv",
        "datasets.1.forward": "third_forward.csv",
        "datasets.1.true_forward": "third_forward.csv",
        "datasets.1.variable": 1,
        "datasets.1.uncorrelated": ["sys_shared"],
        "datasets.1.correlated": ["sys_shared"],
        "datasets.1.shared_as": {"sys_shared": "other"},
        "datasets.1.ignore": ["sys_shared"],
        "datasets.1.shift": 0.1,
        "datasets.1.template": "template.csv",
        "datasets.3.template": "template.csv",
        "datasets.0.inconsistency.systematics": ["shared"] if tables else ["HC_delta_rel"],
        "datasets.0.inconsistency.treatments": ["MULT"] if tables else ["ADD"],
        "datasets.0.inconsistency.points": [55],
        "datasets.0.inconsistency.shared": "everywhere",
        "datasets.1.drop": [100],
        f"positivity_cuts.{POSITIVITY}.drop": [0],
        f"positivity_cuts.{POSITIVITY}.cuts.index.min": 3,
        f"positivity_cuts.{POSITIVITY}.cuts.index.max": 3,
        "datasets.1.cuts.index.min": 100,
        "datasets.1.cuts.index.max": 150,
        "truth.lhapdf": "./set0",
        "truth.member": 2,
        "truth.parameters": "other_truth.csv",
        "truth.theory": "theory_sample",
        "truth.measured": card.get("truth") != "measured",
        "cuts.q2min": 10,
        "cuts.w2min": 20,
        "model.kind": "linear" if model.get("kind") != "linear" else "genetic",
        "model.patience": 0.01,
        "model.warmup": 0.999,
        "model.chi2_threshold": 1e-9,
        "model.preset": "nnpdf41",
        "model.split": "diagonal",
        "model.feature_scaling": True,
        "model.charm_asymmetry": True,
        "model.layers": [4],
        "model.activation": "relu",
        "model.optimiser": "adam",
        "model.learning_rate": 0.05,
        "model.beta1": 0.5,
        "model.beta2": 0.5,
        "model.epsilon": 1e-5,
        "model.clip_norm": 1.0,
        "model.positivity_start": 1e8,
        "model.integrability_start": 1e8,
        "model.mutants": 3,
        "model.mutation_rate": 0.5,
        "model.mutation_size": 1.0,
        "model.module": "free.py:Other",
        "model.options.degree": 3,
        "model.parameters": NAMES[:5],
        "model.prior.kernel": "matern32",
        "model.prior.length": 2,
        "model.prior.amplitude": 0.1,
        "model.prior.file": "prior.csv",
        "model.veto_integrability": 1e-30,
        "estimators.explained_variance": 0.5,
        "estimators.bootstrap": 4,
        "estimators.sigmas": [3],
        "report.datasets": [third],
        "report.fit": 1,
        "repair": card.get("truth") != "measured",
        "datasets.0.inconsistency.kind": "statistical",
        "datasets.1.remedy.scale": 2,
        "datasets.1.remedy.weight": 2,
        "datasets.3.remedy.weight": 2,
    }
    matrix = {"datasets.1.covariance": "matrix.csv", "datasets.1.matrix_of": []}
    longer = {"model.epochs": 200} if "epochs" in model else {}
    ranges = {"model.preprocessing.g": {"alpha": [0.8, 1.0], "beta": [3, 5]}}
    own = {"datasets.1.remedy.decorrelate.share": 0.9}
    correlation, outliers, offset = (
        {"datasets.0.inconsistency.kind": kind} for kind in ("correlation", "outliers", "offset")
    )
    of_file = {"datasets.0.inconsistency.file": "shapes.csv", "datasets.0.inconsistency.column": "flat"}

    def added(form, **keys):
        return {"datasets.1.remedy.add": [{"form": form, "size": 0.5} | keys]}

    of_architecture = {
        f"model.architectures.0.{key}": (plain[f"model.{key}"], {"model.architectures": [{}, {}]})
        for key in ("layers", "activation", "optimiser", "learning_rate", "clip_norm", "patience", "positivity_start")
    }
    simple = {key: (value, {}) for key, value in plain.items()} | of_architecture
    varied = {"variations": [{"theory": "theory_sample", "mu_f": 2}]}  # test_theory_errors.py has a whole set of these
    return simple | {
        "variations.0.theory": ("other", varied),
        "variations.0.mu_f": (0.5, varied),
        "variations.0.mu_r": (2, varied),
        "variations.0.alpha_s": (0.12, varied),
        "model.architectures.0.epochs": (200, {"model.architectures": [{}, {}]}),
        "model.feature_scaling_points": (9, {"model.feature_scaling": True}),
        "datasets.0.inconsistency.variable": ("x", correlation | {"datasets.0.inconsistency.bins": 7}),
        "datasets.0.inconsistency.bins": (2, correlation),
        "datasets.0.inconsistency.share": (0.5, outliers),
        "datasets.0.inconsistency.sigmas": (3, outliers),
        "datasets.0.inconsistency.size": (0.2, offset),
        "datasets.0.inconsistency.power": (
            2,
            offset | {"datasets.0.inconsistency": {"kind": "offset", "variable": "x", "power": 1}},
        ),
        "datasets.0.inconsistency.file": ("template.csv", offset),
        "datasets.0.inconsistency.column": ("rising", offset | of_file),
        "datasets.1.remedy.decorrelate.systematics": (["shared"] if tables else ["SLACNORM1"], own),
        "datasets.1.remedy.decorrelate.variable": ("x", own | {"datasets.1.remedy.decorrelate.bins": 7}),
        "datasets.1.remedy.decorrelate.bins": (2, own),
        "datasets.1.remedy.decorrelate.share": (0.5, own),
        "datasets.1.remedy.add.0.form": ("additive", added("smooth")),
        "datasets.1.remedy.add.0.size": (0.1, added("smooth")),
        "datasets.1.remedy.add.0.length": (0.1, added("smooth")),
        "datasets.1.remedy.add.0.points": ([55], added("scatter")),
        "datasets.1.remedy.add.0.systematics": (["shared"] if tables else ["SLACNORM1"], added("systematics")),
        "datasets.1.remedy.add.0.file": ("template.csv", added("file", file="shapes.csv")),
        "datasets.1.remedy.add.0.column": ("flat", added("file", file="shapes.csv")),
        "datasets.1.remedy.add.0.shared": (
            "both",
            added("smooth") | {"datasets.2.remedy.add": {"form": "smooth", "size": 0.5, "shared": "both"}},
        ),
        "model.epochs": (200, {"model.epochs": 100, "model.options.slow": True} if is_least_squares else {}),
        "model.positivity_end": ({POSITIVITY: 1e20}, longer | {"model.positivity_start": 1e-6}),
        "model.positivity_threshold": (1e-30, {"model.learning_rate": 1e-9} if "learning_rate" in model else {}),
        "datasets.1.covariance": ("wider.csv", matrix),
        "datasets.1.matrix_of": (["stat"], matrix),
        "datasets.1.correlation": (
            "wider.csv",
            {"datasets.1.correlation": "matrix.csv", "datasets.1.matrix_of": ["stat"]},
        ),
        "datasets.1.nnpdf_cuts": (False, {"datasets.1.dataset": cuts.CHARM}),
        "cuts.theory": (40_000_001, {"datasets.1.dataset": cuts.CHARM}),
        f"positivity_cuts.{GLUON}.nnpdf_cuts": (False, {"positivity": [GLUON]} if card.get("positivity") else {}),
        "model.integrability_end": (1e12, longer),
        "model.preprocessing.g.alpha": ([0.1, 0.2], ranges),
        "model.preprocessing.g.beta": ([1, 2], ranges),
        "model.veto_chi2_sigmas": (0.01, spread),
        "model.veto_arc_length_sigmas": (0.01, {}),
        "model.veto_min_survivors": (1.0, spread | {"model.veto_chi2_sigmas": 0.01, "model.veto_min_survivors": 0.01}),
        "flagging.datasets": ([second], {"flagging.alpha": 0.5}),
        "flagging.lambdas": ([0.3], {"flagging.alpha": 0.5}),
        "flagging.threshold": (-100, flagging),
        "flagging.alpha": (0.25, flagging),
        "flagging.null_fits": (5, flagging),
        "flagging.fits": (2, flagging | {"fits": 3}),
        "flagging.replicas": (3, flagging),
        "flagging.groups": ({"pair": [first, second]}, flagging),
        "flagging.extra_tests": (["residual"], flagging | {"plugins": ["max.py"]}),
        "plugins": (["min.py"], flagging | {"plugins": ["max.py"], "flagging.extra_tests": ["residual"]}),
        "flagging.abc.max": (3, abc),
        "flagging.abc.form": ("scale", abc),
        "flagging.abc.datasets": ([second], abc),
        "flagging.abc.universes": (101, abc),
        "flagging.abc.keep": (0.5, abc),
    }


def every_key(section=Study, prefix=""):
    for name, field in section.model_fields.items():
        inner = sections_in(field.annotation)
        if (section, name) == (Study, "model"):
            inner = [model for model in MODELS.classes.values() if model.__module__.startswith("multiclosure.")]
        for part in inner:
            yield from every_key(part, f"{prefix}{name}.")
        if not inner:
            yield prefix + name


def test_the_changes_cover_every_key():
    changed = {re.sub(r"\.(\d+|index|g|degree|NNPDF_POS\w+)\b", "", key) for key in changes(MODES["network"])}
    assert set(every_key()) - changed == set()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, reference):
    problem = Problem(tmp_path_factory.mktemp("keys"))
    for name in "first", "second":  # so that bins in x are not those in the index
        problem.save(name, problem.frames[name].assign(x=np.sin(np.arange(POINTS) + 1)))
    problem.save("other_truth", pd.DataFrame({"parameter": NAMES, "value": 1.0}))
    problem.save("prior", pd.DataFrame({"parameter": NAMES, "mean": 0.0, "sigma": 10.0}))
    problem.save("template", pd.DataFrame({"index": range(4 * POINTS), "shape": 1.0}))
    problem.save("shapes", pd.DataFrame({"index": range(4 * POINTS), "flat": 0.1, "rising": range(4 * POINTS)}))
    for name, dataset in ("tables", "first"), ("pdfs", HERA):
        problem.save(f"theory_{name}", pd.DataFrame({"dataset": [dataset], "index": 55, f"{dataset}:55": 0.01}))
    for name, correlation in ("matrix", 0.2), ("wider", 0.4):
        np.savetxt(problem.folder / f"{name}.csv", np.where(np.eye(POINTS), 1, correlation), delimiter=",")
    (problem.folder / "errors.yaml").write_text(yaml.safe_dump(uncertainties(211)))
    for extreme in "max", "min":
        (problem.folder / f"{extreme}.py").write_text(PLUGIN.format(extreme=extreme))
    (problem.folder / "free.py").write_text(FREE)
    (problem.folder / "polynomial.py").write_text((ROOT / "config/polynomial.py").read_text())
    (problem.folder / "theory_sample").symlink_to(reference / "theory_sample")
    generator, truth = np.random.default_rng(0), pdfs.builtin_truth()
    for fit in range(2):
        write_set(problem.folder / f"set{fit}", truth * generator.normal(1, 0.05, (6, len(truth), 1)))
    return problem.folder


def digest(*arrays):
    return hashlib.sha256(b"".join(np.asarray(each, dtype=float).tobytes() for each in arrays)).hexdigest()


class Outcome:
    """What a card does and gives, from what is cheapest to find out to what is dearest. Each is worked out once."""

    def __init__(self, layout, replicas):
        self.layout = layout
        self.study = layout.study
        self.replicas = replicas
        """As in the workflow, a replica is fitted once for each key. So a change that the key misses has no effect."""

    @property
    def jobs(self):
        return self.layout.root, self.layout.scenarios, self.study.device, self.study.replicas_per_job < 2

    @functools.cached_property
    def problem(self):
        check_files(self.study)
        return self.study.load_problem()

    @functools.cached_property
    def problem_and_pseudodata(self):
        study, problem = self.study, self.problem
        forward = [each.numerator for each in (*problem.observables, *problem.positivity, *problem.integrability)]
        found = [problem.truth, *forward, *problem.templates.values(), problem.prior.root, problem.prior.mean]
        for scenario in [each for each in self.layout.scenarios if not study.sets and each.kind != "repaired"]:
            (universe,) = draw_universes(problem, scenario, [self.layout.scenarios[scenario].fits - 1])
            found += universe.replica_data(0)
        found += problem.derivatives.values()
        return digest(*found, problem.level1(study.seed, 0, study.level), problem.told(study.lambdas[0]).matrix())

    @property
    def one_replica(self):
        if not self.study.fitted_model.is_trained:
            return None
        key, scenario = self.layout.key, next(iter(self.layout.scenarios))
        if (key, scenario) not in self.replicas:
            ((replica,),) = self.study.fitted_model.fit(draw_universes(self.problem, scenario, [0]), range(1))
            self.replicas[key, scenario] = replica.status, replica.stop_epoch, digest(replica.pdf)
        return self.replicas[key, scenario]

    @functools.cached_property
    def tables(self):
        return in_process.analyse_stored(replace(self.layout))  # a new layout runs this card's plug-ins again

    @functools.cached_property
    def page(self):
        return in_process.report(self.layout, self.tables).partition('<h2 id="made">')[0]  # the rest repeats the card

    def differs_from(self, other, first_tables=()):
        """Nothing more is computed once a difference is found. `first_tables` are those likeliest to show one."""
        for aspect in "jobs", "problem_and_pseudodata", "one_replica":
            if getattr(self, aspect) != getattr(other, aspect):
                return True
        if list(self.tables) != list(other.tables):
            return True
        for name in (*first_tables, *self.tables):
            if name in self.tables and not self.tables[name].equals(other.tables[name]):
                return True
        drawn = [choices.worst_fitted(each.study, each.tables["chi2"]) for each in (self, other)]
        return self.page != other.page or drawn[0] != drawn[1]


def likeliest_tables(key):
    if key.startswith("flagging.abc"):
        return ["abc"]
    if key.startswith(("report.Q", "report.sqrt_s")):
        return ["evolved_pdfs", "luminosities"]
    return ["flags", "likelihood"] if key.startswith(("flagging", "plugins")) else ["replicas"]


@pytest.fixture
def shortcuts(monkeypatch):
    """Only whether two results differ matters here, and not how precise they are."""
    monkeypatch.setattr(catalogue, "read_yaml", functools.cache(catalogue.read_yaml))
    monkeypatch.setattr("multiclosure.fit.network_fitter.has_kernel", lambda *_: False)  # compiling outlasts the fit
    monkeypatch.setattr("multiclosure.estimators.exact.BATCHES", 2)
    monkeypatch.setattr("multiclosure.estimators.holdout.FOLDS", 2)
    monkeypatch.setattr("multiclosure.flagging.limits.NULL_TOYS", 200)
    monkeypatch.setattr("multiclosure.flagging.limits.TOYS", 200)
    monkeypatch.setattr("multiclosure.flagging.joint.ranking.TOYS", 200)
    monkeypatch.setattr(TESTS, "classes", dict(TESTS.classes))  # no other test is to see the plug-ins


@pytest.mark.parametrize("mode", MODES)
def test_every_key_acts_or_is_refused(folder, mode, shortcuts):
    study, outcomes, replicas = Workspace(folder).write(MODES[mode]), {}, {}

    def outcome(overrides):
        if (label := json.dumps(overrides)) not in outcomes:
            outcomes[label] = Outcome(study.layout(**copy.deepcopy(overrides)), replicas)
        return outcomes[label]

    def has_an_answer(key, value, others):
        try:
            changed = Outcome(study.layout(**copy.deepcopy(others | {key: value})), replicas)
            return changed.differs_from(outcome(others), likeliest_tables(key))
        except StudyError:
            return True

    assert not Outcome(study.layout(), {}).differs_from(outcome({}))  # so a difference is the key's doing
    assert [key for key, change in changes(MODES[mode]).items() if not has_an_answer(key, *change)] == []
