"""`model.preset` and `model.architectures`, from the card to the report and the exported set."""

import numpy as np
import pytest
from linear_problem import Problem as Tables
from studies import CARD, QUICK, Workspace

import multiclosure as mc
from multiclosure.card.constraints import NNPDF40_POSITIVITY, NNPDF41_POSITIVITY
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.data import catalogue
from multiclosure.fit import network
from multiclosure.theory import bases, lhapdf, pdfs

SHORT = {"epochs": 2000, "positivity_threshold": 1e30, "veto_integrability": 1e6}
TURNS = [{"layers": [8]}, {"layers": [6, 5], "activation": "sigmoid", "epochs": 1000}]
MODEL = SHORT | {"preset": "nnpdf41", "architectures": TURNS}
SIZES = {"lambdas": [0.0], "replicas": 5, "flagging": None, "estimators": QUICK["estimators"]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("nnpdf41")).write(CARD | SIZES | {"model": MODEL})
    workspace.multiclosure("run", "--set", "replicas_per_job=3")
    return workspace


def test_a_study_has_nine_flavours_and_says_what_its_method_is(study):
    results = mc.open_results(study.root)
    assert results.flavours[-1] == "V15"
    assert results.pdfs(0, 0).shape[1:] == results.truth.shape == (9, 64)
    assert {"V15", "cbar"} <= set(results.tables["pdfs"]["flavour"])
    assert results.pseudodata(0, 0, 0)["training"].isna().all()
    assert "feature scaling, a charm asymmetry, 2 architectures" in (study.root / "report.html").read_text()


def test_replicas_take_turns_by_their_numbers_in_any_job(study):
    ensemble = mc.open_results(study.root).ensemble(0, 1)
    sizes = [sum(network.sizes(layers)) for layers in ((1, 8, 9), (1, 6, 5, 9))]
    assert [len(ensemble.replica_field("parameters", k)) for k in range(5)] == [sizes[k % 2] for k in range(5)]
    assert ensemble.outcomes()["stop_epoch"][[1, 3]].max() <= 1000


def test_a_problem_in_python_gets_the_flavours_and_constraints_of_its_model(study):
    """It is read for the default model, and gives the replicas of the workflow."""
    problem = mc.Problem.from_card(study.card, model=None)
    assert problem.truth.shape == (8, 64)
    results = mc.closure(problem, mc.Network(**MODEL), 0, fits=2, replicas=5, cores=1)
    assert np.array_equal(results.pdfs(0, 1), mc.open_results(study.root).pdfs(0, 1))
    assert [each.name for each in results.problem.positivity] == sorted(NNPDF41_POSITIVITY)


def test_a_stored_problem_is_read_again_with_its_variants_for_another_basis(study):
    stored = mc.open_results(study.root).problem
    problem = mc.closure(stored, mc.Linear(), 0, fits=2, replicas=2, cores=1).problem
    assert problem.truth.shape == (8, 64)
    assert problem.covariance.matrix() == pytest.approx(stored.covariance.matrix(), rel=1e-9)


def test_both_presets_have_the_same_universes(study):
    layouts = study.layout(), study.layout(model={})
    first, second = (draw_universes(each.study.load_problem(), Scenario(0.0), [1])[0].data for each in layouts)
    assert first == pytest.approx(second, rel=1e-12)


def test_the_exported_set_keeps_charm_and_anticharm_apart(study):
    study.multiclosure("export", "--out", "set")
    members = list(pdfs.members(str(study.folder / "set")).values())[1:]
    fitted = mc.open_results(study.root).pdfs(0, 0)
    assert lhapdf.read(members, bases.WITH_V15) == pytest.approx(fitted, rel=1e-3, abs=1e-5)
    assert np.abs(fitted[:, 2] - fitted[:, 8]).max() > 1e-2


def test_other_keys_override_the_preset(tmp_path):
    workspace = Workspace(tmp_path).write(CARD | {"model": {"preset": "nnpdf41"}})
    off = {"model.split": "dataset", "model.feature_scaling": False, "model.charm_asymmetry": False}
    study = workspace.layout(positivity="nnpdf40", **off).study
    assert (study.splits_diagonally, study.has_charm_asymmetry) == (False, False)
    assert catalogue.constraints(study)[0] == NNPDF40_POSITIVITY
    assert study.model.exponents[1] == (network.NNPDF41_ALPHAS[1], network.EXPONENTS[1][1])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"datasets.0.frac": 0.5}, "the diagonal split has one share for all data"),
        ({"model.frac": 1}, "no validation points"),
        ({"model.preprocessing.g": {"alpha": [0, 1], "beta": [1, 2]}}, "with feature scaling there is no factor"),
        ({"model.charm_asymmetry": False, "model.preprocessing.v15.alpha": [0, 1]}, "V15 is fitted only"),
        ({"model.layers": [3], "model.architectures": TURNS}, "every one of model.architectures has its own"),
        ({"model.architectures": [{"layer": [3]}]}, "Did you mean 'layers'"),
        ({"model.kind": "genetic"}, "'preset' does nothing for the kind 'genetic'"),
        ({"positivity": "nnpdf4.1"}, "'nnpdf40' or 'nnpdf41'"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, cause):
    with pytest.raises(mc.StudyError, match=cause):
        Workspace(tmp_path).write(CARD | {"model": {"preset": "nnpdf41"}}).layout(**changes)


def test_a_linear_fit_with_the_diagonal_split_is_widened_as_theory_says():
    """With a share p of N ≫ parameters directions, the variance is 2/p − 1 times that of a fit of all the data."""
    generator = np.random.default_rng(0)
    systematics = {str(k): generator.normal(size=400) for k in range(5)}
    stat = generator.uniform(1, 2, 400)
    dataset = mc.Dataset(forward=generator.normal(size=(400, 8)), stat=stat, systematics=systematics)
    problem = mc.Problem.from_arrays({"A": dataset}, np.ones(8))

    def variance(**keys):
        results = mc.closure(problem, mc.Linear(**keys), fits=4, replicas=100, cores=1, estimators={"bootstrap": 2})
        return results.estimators().query("group == 'total' and estimator == 'variance'")["value"].item()

    assert variance(split="diagonal") == pytest.approx(8 / 400 * (2 / 0.75 - 1), rel=0.1)


def test_the_diagonal_split_has_its_own_key(tmp_path):
    study = Tables(tmp_path).describe()
    assert study.layout(**{"model.split": "diagonal"}).key != study.layout(**{"model.frac": 0.75}).key
    with pytest.raises(mc.StudyError, match="all the data train"):
        study.layout(**{"model.split": "diagonal", "model.frac": 1})
