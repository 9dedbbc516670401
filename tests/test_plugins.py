"""A model, a theory source and a flagging test, each added in one file, reach the report."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from studies import CARD, SLAC, Workspace

import multiclosure as mc
from multiclosure.errors import StudyError
from multiclosure.models import MODELS
from multiclosure.storage import schemas

TOYS = ["toy_model.py", "toy_theory.py", "toy_flagging.py"]
TOY_CARD = {
    "name": "toys",
    "plugins": TOYS,
    "theory": "line",
    "model": {"kind": "ridge", "strength": 0.5},
    "datasets": [{"dataset": "a"}, {"dataset": "b", "role": "inconsistent"}, {"dataset": "c"}],
    "lambdas": [0.0],
    "fits": 12,
    "replicas": 5,
    "estimators": {"bootstrap": 5},
    "flagging": {"datasets": ["b"], "alpha": 0.1, "null_fits": 9, "extra_tests": ["neighbours"]},
}


def with_toys(folder):
    shutil.copytree(Path(__file__).parent / "plugins", folder, dirs_exist_ok=True)
    return Workspace(folder).write(TOY_CARD)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = with_toys(tmp_path_factory.mktemp("plugins"))
    study.multiclosure("run")
    return study


@pytest.fixture
def study(tmp_path):
    return with_toys(tmp_path)


def test_all_three_are_in_the_report(finished):
    page = (finished.root / "report.html").read_text()
    assert "The model is a &lt;ridge&gt; of strength 0.5." in page
    assert "The theory is a straight line." in page
    assert "neighbours" in page.partition('<h2 id="made">')[0]
    assert "neighbours" in (finished.root / "latex/detection.tex").read_text()
    assert "neighbours" in (finished.root / "figures/roc.csv").read_text()


def test_the_replicas_are_the_toy_models_fits_of_the_toy_theory(finished):
    results = mc.open_results(finished.root)
    x = np.tile(np.linspace(-1, 1, 20), 3)
    weighed = np.array([np.ones(60), x]) / results.covariance(0.0).to_numpy().diagonal()
    data = results.pseudodata(fit=2, replica=3)["level2"]
    expected = np.linalg.solve(weighed @ np.array([np.ones(60), x]).T + 0.5 * np.eye(2), weighed @ data)
    assert results.parameters == ["offset", "slope"]
    assert results.pdfs(fit=2)[3, 0] == pytest.approx(expected, rel=1e-10)


def test_the_toy_test_is_calibrated_by_the_null_universes(finished):
    results = mc.open_results(finished.root)
    flags = results.flags().query("dataset == 'b'").reset_index()
    residuals = (results.pseudodata(fit=4)["level1"] - results.predictions(fit=4).mean(axis=1))["b"].to_numpy()
    assert flags["neighbours"][4] == pytest.approx(residuals[1:] @ residuals[:-1])
    null = results.tables["nulls"].query("dataset == 'b'")["neighbours"].to_numpy()
    assert flags["p_neighbours"].tolist() == [(1 + np.sum(null >= value)) / 10 for value in flags["neighbours"]]
    assert (flags["p_neighbours"] <= 0.1).mean() > 0.5


def test_an_added_test_counts_towards_the_verdict(study):
    class KnowsTheAnswer(mc.FlaggingTest):
        name = "knows"

        def statistic(self, universe, dataset, residuals):
            return float(universe.scenario.kind != "null" and dataset == "a")

    problem = mc.Problem.from_card(study.card)
    sizes = {"lam": 1.0, "datasets": ["a", "c"], "fits": 6, "replicas": 5}
    without = mc.flag(problem, mc.Linear(), **sizes).flags()
    added = mc.flag(problem, mc.Linear(), **sizes, flagging={"extra_tests": ["knows"]}).flags()
    assert without.query("dataset == 'a'")["flagged"].sum() <= 2
    assert added.query("dataset == 'a'")["flagged"].all()


def test_a_diagnosis_has_the_toy_tests_p_value(study):
    problem = mc.Problem.from_card(study.card, truth="measured")
    results = mc.flag(problem, mc.Linear(), replicas=5, flagging={"extra_tests": ["neighbours"]})
    assert results.tables["diagnosis"][["dataset", "p_neighbours"]].iloc[0].tolist() == ["b", 1 / 40]


@pytest.mark.parametrize(
    ("file", "refits"), [("toy_model.py", True), ("toy_theory.py", True), ("toy_flagging.py", False)]
)
def test_an_edit_makes_new_fits_only_if_it_can_change_them(study, file, refits):
    before = study.layout()
    with (study.folder / file).open("a") as stream:
        stream.write("# an edit\n")
    after = study.layout()
    assert (after.key != before.key, after.view != before.view) == (refits, True)


def test_a_model_in_a_module_beside_the_plug_in_counts_in_the_key(study, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    module = study.folder / "beside_the_plug_in.py"
    module.write_text("import multiclosure as mc\nclass Beside(mc.Model):\n    kind: str = 'beside'\n")
    (study.folder / "importer.py").write_text("from beside_the_plug_in import Beside\n")
    changes = {"plugins": [*TOYS, "importer.py"], "model": {"kind": "beside"}}
    before = study.layout(**changes).key
    module.write_text(module.read_text() + "# an edit\n")
    assert study.layout(**changes).key != before


def test_a_model_that_gives_the_wrong_shape_is_refused(study):
    class Transposed(mc.Model):
        kind: str = "transposed"

        def fit_replica(self, universe, replica):
            return np.zeros((2, 1))

    with pytest.raises(StudyError, match=r"gives the shape \(2, 1\), and must give \(2,\)"):
        mc.closure(mc.Problem.from_card(study.card), Transposed(), fits=2, replicas=2)


def test_no_test_can_take_the_name_of_a_column():
    columns = {*schemas.TABLES["flags"].names, *schemas.TABLES["diagnosis"].names}
    for name in columns | {column.removeprefix("p_") for column in columns}:
        with pytest.raises(StudyError):
            type("Clashing", (mc.FlaggingTest,), {"name": name})


def test_a_theory_of_pdfs_that_extends_the_built_in_one_has_its_own_key(tmp_path):
    (tmp_path / "doubled.py").write_text(
        "import numpy as np\n"
        "from multiclosure.theory.sources import Builtin\n"
        "class Doubled(Builtin):\n"
        "    name = 'doubled'\n"
        "    def observables(self, entries, rows):\n"
        "        return [one.times(np.full(len(one.index), 2)) for one in super().observables(entries, rows)]\n"
    )
    study = Workspace(tmp_path).write(CARD, plugins=["doubled.py"], positivity=[], integrability=[])
    assert study.layout(theory="doubled").key != study.layout().key != study.layout(**{"truth.theory": "doubled"}).key
    doubled, plain = (mc.Problem.from_card(study.card, theory=name) for name in ("doubled", "builtin"))
    assert doubled.t0[SLAC] == pytest.approx(2 * plain.t0[SLAC])


def test_results_open_without_running_their_plug_ins(finished, tmp_path, monkeypatch):
    root = shutil.copytree(finished.root, tmp_path / "copy")
    monkeypatch.setattr("multiclosure.plugins.run_source", lambda *_: pytest.fail("a plug-in was run"))
    monkeypatch.delitem(MODELS.classes, "ridge", raising=False)
    results = mc.open_results(root)
    assert results.predictions(fit=1).shape == (60, 5)
    assert results.plot("roc").axes
    assert "b is flagged in" in repr(results)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.strenght": 1}, "unknown key 'model.strenght'. Did you mean 'strength'?"),
        ({"model.layers": [3]}, "'layers' does nothing for the kind 'ridge'"),
        ({"model.kind": "rigde"}, "Did you mean 'ridge'?"),
        ({"flagging.extra_tests": ["neighbors"]}, "no flagging test called 'neighbors'. Did you mean 'neighbours'?"),
        ({"flagging.extra_tests": ["abc"]}, "is built in"),
        ({"datasets.0.data": "a.csv"}, "'data' of a does nothing here"),
        ({"plugins": ["nowhere.py"]}, "nowhere.py is missing"),
    ],
)
def test_a_mistake_is_named(study, overrides, message):
    with pytest.raises(StudyError) as caught:
        study.layout(**overrides)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1 / 0", "fails with ZeroDivisionError"),
        ("class Mine(mc.Model):\n    kind: str = 'linear'", "belongs to a built-in model"),
        ("class Mine(mc.FlaggingTest):\n    name = 'value'", "the tables use that name"),
    ],
)
def test_a_broken_plug_in_is_named(study, source, message):
    (study.folder / "broken.py").write_text(f"import multiclosure as mc\n{source}")
    with pytest.raises(StudyError, match=f"broken.py.*{message}"):
        study.layout(plugins=[*TOYS, "broken.py"])
