"""The library works in memory, and gives the numbers of the workflow."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from linear_problem import FITTED, NAMES
from linear_problem import Problem as Tables
from studies import CARD, HERA, QUICK, Workspace

import multiclosure as mc
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.errors import StudyError
from multiclosure.fit.linear import Gaussian, posterior

X = np.linspace(-1, 1, 15)
LINE = np.column_stack([np.ones_like(X), X])
SIZES = {"fits": 6, "replicas": 8, "seed": 3, "estimators": {"bootstrap": 5}}


def line(truth=(1.0, 2.0), **second):
    first = mc.Dataset(LINE, stat=0.1, systematics={"lumi": 0.3}, role="inconsistent", values=1 + 2 * X)
    second = {"forward": LINE, "stat": 0.2, "values": 1.1 + 2 * X} | second
    return mc.Problem.from_arrays({"A": first, "B": mc.Dataset(**second)}, truth)


def as_arrays(tables, truth):
    """The problem that these files hold."""
    datasets = {}
    for name in (*FITTED, "unseen"):
        frame = tables.frames[name]
        datasets[name] = mc.Dataset(
            forward=tables.frames[f"{name}_forward"],
            stat=frame["stat"],
            systematics={column.removeprefix("sys_"): frame[column] for column in frame.filter(like="sys_")},
            values=frame["value"],
            x=frame["x"],
            role="out" if name == "unseen" else "inconsistent" if name == "second" and truth else "in",
        )
    return mc.Problem.from_arrays(datasets, truth)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A closure test with flagging, as the workflow stores it."""
    tables = Tables(tmp_path_factory.mktemp("library"))
    tables.draws = False
    flagging = {"datasets": ["second"], "alpha": 0.25}
    tables.describe({"role": "inconsistent"}, lambdas=[0.0], flagging=flagging, **SIZES).multiclosure("run")
    return tables


@pytest.fixture(scope="module")
def in_memory(stored):
    problem = as_arrays(stored, dict(zip(NAMES, stored.truth, strict=True)))
    return mc.flag(problem, mc.Linear(), lam=0.0, datasets=["second"], alpha=0.25, **SIZES)


def test_arrays_give_every_table_of_the_workflow(stored, in_memory):
    from_files = mc.open_results(stored.root)
    assert set(in_memory.tables) == set(from_files.tables)
    for name, table in from_files.tables.items():
        pd.testing.assert_frame_equal(in_memory.tables[name], table, check_exact=True, obj=name)
    assert in_memory.pseudodata(fit=2, replica=1).equals(from_files.pseudodata(0.0, 2, 1))
    assert np.array_equal(in_memory.pdfs(fit=1, weighted="second"), from_files.pdfs(0.0, 1, "second"))
    assert in_memory.figures == from_files.figures
    assert repr(in_memory).splitlines()[1:] == repr(from_files).splitlines()[1:]


def test_every_figure_of_the_report_is_drawn(stored, in_memory):
    assert set(in_memory.figures) == {path.stem for path in stored.root.glob("figures/*.png")}
    for name in in_memory.figures:
        assert any(axes.has_data() for axes in in_memory.plot(name).axes), name


def test_stored_results_have_their_covariance_and_kinematics_and_are_read_lazily(stored, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("multiclosure.storage.parquet.read", lambda *_: pytest.fail("a file was read"))
        results = mc.open_results(stored.root)
        assert "estimators" in results.tables
    fitted = list(FITTED)
    assert results.covariance().loc[fitted, fitted].to_numpy() == pytest.approx(stored.covariance)
    assert results.covariance(0.0).loc["second", "second"].to_numpy() == pytest.approx(
        np.diag(stored.frames["second"]["stat"] ** 2)
    )
    assert results.kinematics.loc["first", "x"].tolist() == pytest.approx(stored.frames["first"]["x"].tolist())
    again = mc.closure(results.problem, mc.Linear(), lam=0.0, **SIZES)
    assert np.array_equal(again.pdfs(fit=5), results.pdfs(fit=5))


def test_the_network_has_the_workflows_replicas_on_any_number_of_cores(tmp_path, monkeypatch, capsys):
    """The library is called with several threads for linear algebra, as it is in a notebook."""
    study = Workspace(tmp_path).write(QUICK, model=QUICK["model"] | {"layers": [40, 30]}, replicas=4)
    study.multiclosure("run")
    script = f"""
import numpy as np, multiclosure as mc, multiclosure.api.fitting
multiclosure.api.fitting.SECONDS_TO_START_WORKERS = 0
stored, problem = mc.open_results("results/small"), mc.Problem.from_card("my card.yaml")
model = mc.Network(layers=[40, 30], **{QUICK["model"]})
for cores in 1, 2:
    found = mc.closure(problem, model, lam=0.0, fits=2, replicas=4, cores=cores, device="cpu")
    assert all(np.array_equal(found.pdfs(fit=k, vetoed=True), stored.pdfs(0.0, k, vetoed=True)) for k in range(2))
"""
    output = study.call(sys.executable, "-c", script, env={"OMP_NUM_THREADS": "2"})
    announced = [line for line in output.splitlines() if line.startswith("Fitting")]
    assert announced[-2:] == ["Fitting 8 replicas on one core.", "Fitting 8 replicas on 2 cores."]


def test_a_card_gives_each_model_its_own_defaults(tmp_path):
    """A problem that is read from a network's card has the workflow's numbers with a linear model too."""
    card = {key: CARD[key] for key in ("name", "datasets")}
    study = Workspace(tmp_path).write(card, positivity=["NNPDF_POS_2P24GEV_F2U"])
    found = mc.closure(mc.Problem.from_card(study.card), mc.Linear(), fits=2, replicas=3).problem
    expected = study.layout(model={"kind": "linear"}, positivity=None).study.load_problem()
    assert (found.entries, found.positivity) == (expected.entries, [])
    assert np.array_equal(found.prior.root, expected.prior.root)
    assert found.kinematics.loc[HERA, "Q2"].min() > 3.49


def test_a_fit_of_measured_values_is_the_posterior_and_knows_no_truth():
    ensemble = mc.fit(line(truth=None), mc.Linear(), replicas=2000)
    problem = ensemble.problem
    exact = posterior(np.vstack([LINE, LINE]), problem.level1(0, 0), problem.covariance.matrix())
    sigma = np.sqrt(exact.covariance.diagonal())
    assert (ensemble.mean()[0] - exact.mean) / sigma == pytest.approx([0, 0], abs=4 / np.sqrt(2000))
    assert ensemble.pdfs()[:, 0].std(axis=0) == pytest.approx(sigma, rel=4 / np.sqrt(4000))
    assert np.array_equal(mc.fit(line(truth=[7, -7]), mc.Linear(), replicas=2000).pdfs(), ensemble.pdfs())
    assert "2000 of 2000 replicas" in repr(ensemble)


def test_a_fit_and_a_diagnosis_have_the_workflows_numbers(tmp_path):
    """Per-cent uncertainties are shares of the measured values here, although the card has a truth."""
    tables = Tables(tmp_path)
    tables.save("first", tables.frames["first"].assign(sys_gain="2%"))
    tables.describe(replicas=6, flagging={"alpha": 0.5}, fits=2, estimators={"bootstrap": 3})
    expected = tables.analyse(truth="measured")
    ensemble = mc.fit(mc.Problem.from_card(tables.card), mc.Linear(), replicas=6)
    plain = expected["replicas"].query("weighted_dataset.isna()")
    assert ensemble.outcomes()["chi2_level1"].tolist() == plain["chi2_level1"].tolist()
    measured = mc.Problem.from_card(tables.card, truth="measured")
    diagnosis = mc.flag(measured, mc.Linear(), replicas=6, alpha=0.5, estimators={"bootstrap": 3})
    pd.testing.assert_frame_equal(diagnosis.tables["diagnosis"], expected["diagnosis"], check_exact=True)


def test_a_fit_keeps_the_problems_order_of_parameters(tmp_path):
    tables = Tables(tmp_path).describe()
    forwards = mc.fit(mc.Problem.from_card(tables.card), mc.Linear(), replicas=4)
    tables.save("truth", tables.frames["truth"][::-1])
    backwards = mc.fit(mc.Problem.from_card(tables.card), mc.Linear(), replicas=4)
    assert list(backwards.problem.parameters) == NAMES[::-1]
    assert backwards.pdfs() == pytest.approx(forwards.pdfs()[..., ::-1])


def test_the_problem_of_results_serves_another_model_as_the_first_problem_does(stored):
    class Trains(mc.Linear):
        def fits_all_points(self, card):
            return False

    def fracs(problem, model):
        return [entry.frac for entry in mc.closure(problem, model, fits=2, replicas=2).problem.entries]

    trained = mc.closure(line(frac=0.6), Trains(), fits=2, replicas=2).problem
    assert [entry.frac for entry in trained.entries] == [0.75, 0.6]
    assert fracs(trained, mc.Linear()) == [1, 0.6]
    from_files = mc.open_results(stored.root).problem
    assert fracs(from_files, Trains()) == [0.75] * 4
    from_card = mc.Problem.from_card(stored.card)
    assert np.array_equal(*(mc.fit(problem, mc.Linear(), replicas=3).pdfs() for problem in (from_files, from_card)))


def test_a_torch_class_from_a_notebook_is_a_model(monkeypatch):
    class Scaled(torch.nn.Module):
        def __init__(self, terms):
            super().__init__()
            self.weights = torch.nn.Parameter(torch.randn(terms))

        def forward(self):
            return 3 * self.weights

    monkeypatch.setattr("multiclosure.api.fitting.SECONDS_TO_START_WORKERS", 0)  # the workers cannot import the class
    custom = mc.closure(line(), mc.Custom(Scaled, terms=2, epochs=200), cores=2, **SIZES)
    linear = mc.closure(line(), mc.Linear(), **SIZES)
    assert custom.pdfs(fit=5, vetoed=True) == pytest.approx(linear.pdfs(fit=5), abs=1e-4)
    assert (custom.card["model"]["module"], custom.card["model"]["epochs"]) == ("Scaled", 200)


def test_a_whole_covariance_and_a_gaussian_prior_are_used_as_given():
    matrix = 0.04 * (0.7 * np.eye(len(X)) + 0.3)
    prior = Gaussian.of([0.0, 0.0], [[0.01, 0.005], [0.005, 0.01]])
    problem = mc.Problem.from_arrays({"A": mc.Dataset(LINE, covariance=matrix, values=1 + 2 * X)})
    assert problem.covariance.matrix() == pytest.approx(matrix)
    exact = posterior(LINE, 1 + 2 * X, matrix, prior)
    found = mc.fit(problem, mc.Linear(prior=prior), replicas=2000).mean()[0]
    assert (found - exact.mean) / np.sqrt(exact.covariance.diagonal()) == pytest.approx([0, 0], abs=4 / np.sqrt(2000))


def test_each_universe_of_a_job_may_have_its_own_covariance():
    results = mc.closure(line(), mc.Linear(), lam=[1.0, 0.0], **SIZES)
    mixed = [
        *draw_universes(results.problem, Scenario(1.0), [0, 1]),
        *draw_universes(results.problem, Scenario(0.0), [2]),
    ]
    fitted = mc.Linear().fit(mixed, range(8))
    for replicas, universe in zip(fitted, mixed, strict=True):
        expected = results.pdfs(universe.scenario.lam, universe.fit)[:, 0]
        assert np.array_equal([replica.pdf for replica in replicas], expected)


def test_a_closure_test_touches_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MULTICLOSURE_CACHE", str(tmp_path / "cache"))
    results = mc.closure(line(), mc.Linear(), lam=0.0, fits=25, replicas=20)
    assert results.verdict()[["faithful", "verdict"]].tolist() == [False, "too small"]
    assert "At λ = 0: The uncertainties are too small" in repr(results)
    assert list(tmp_path.iterdir()) == []


MISTAKES = {
    "'stat' of B has the shape (3,), and 'forward' has 15 rows": lambda: line(stat=[1, 2, 3]),
    "'stat' of B is negative": lambda: line(stat=-1),
    "'values' of B has a value that is not finite": lambda: line(values=np.nan * X),
    "'forward' of B has 1 columns": lambda: line(forward=LINE[:, :1]),
    "'forward' of B is not an array of real numbers": lambda: line(forward=1j * LINE),
    "B has no uncertainty": lambda: line(stat=None),
    "which is its whole uncertainty": lambda: line(covariance=np.eye(15)),
    "negative eigenvalue": lambda: line(stat=None, covariance=np.eye(15) - 0.5),
    "Did you mean 'out'?": lambda: line(role="outside"),
    "The truth has the shape (3,)": lambda: line(truth=[1, 2, 3]),
    "B has no measured values": lambda: mc.fit(line(values=None), mc.Linear()),
    "The covariance of B is not positive definite": lambda: mc.closure(line(stat=0), mc.Linear()),
    "A closure test needs a truth": lambda: mc.closure(line(truth=None), mc.Linear()),
    "the network model fits PDFs": lambda: mc.closure(line(), mc.Network()),
    "Expected a model": lambda: mc.closure(line(), mc.Linear),
    "Expected a Problem": lambda: mc.closure("dis", mc.Linear()),
    "unknown key 'model.layer'. Did you mean 'layers'?": lambda: mc.Network(layer=[3]),
    "unknown key 'replica'. Did you mean 'replicas'?": lambda: mc.closure(line(), mc.Linear(), replica=3),
    "'cuts' belongs to the problem": lambda: mc.closure(line(), mc.Linear(), cuts={}),
    "fits: should be greater than or equal to 2": lambda: mc.closure(line(), mc.Linear(), fits=1),
    "'lambdas' does nothing here": lambda: mc.flag(line(truth=None), mc.Linear(), lam=0.5),
    "Name one, as in lam=1.0": lambda: mc.closure(line(), mc.Linear(), lam=[1, 0], **SIZES).pdfs(fit=0),
    "Give flagging.datasets as the argument": lambda: mc.flag(line(), mc.Linear(), flagging={"datasets": ["A"]}),
    "no replica 9": lambda: mc.fit(line(), mc.Linear(), replicas=3).pdfs([9]),
    "no figure 'pdfs'": lambda: mc.closure(line(), mc.Linear(), **SIZES).plot("pdfs"),
    "unknown key 'positivty'": lambda: mc.Problem.from_card("dis", positivty=[]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(StudyError) as caught:
        MISTAKES[message]()
    assert message in str(caught.value)


def test_closure_and_fit_are_functions_and_packages_in_any_order_of_import():
    script = (
        "import sys, multiclosure.fit.linear, multiclosure as mc\n"
        "from multiclosure import closure, fit\n"
        "assert mc.fit.linear.posterior and callable(fit) and callable(closure) and 'pydantic' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert list(inspect.signature(mc.closure).parameters)[:3] == ["problem", "model", "lam"]
    assert inspect.getdoc(mc.fit).startswith("Fit the measured values")
    assert all(getattr(mc, name) for name in mc.__all__)
