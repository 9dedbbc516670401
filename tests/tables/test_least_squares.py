"""A custom model of tables: in any units, with few points, and on bad data."""

import numpy as np
import pytest
from linear_problem import POINTS, Line, Problem

from multiclosure.api.preflight import check_files
from multiclosure.errors import StudyError

MODULE = """import torch


class Model(torch.nn.Module):
    def __init__(self, count=2, start=1.0):
        super().__init__()
        self.weights = torch.nn.Parameter(start * torch.randn(count))
        {more}

    def forward(self):
        return {output}
"""


def custom(study, output="self.weights", more="", **options):
    (study.folder / "model.py").write_text(MODULE.format(output=output, more=more))
    return {"kind": "custom", "module": "model.py:Model", "options": options}


def assert_as_linear(study, model):
    linear, found = study.analyse()["parameters"], study.analyse(model=model)
    assert (found["replicas"]["status"] == "ok").all()
    assert np.abs((found["parameters"]["mean"] - linear["mean"]) / linear["std"]).max() < 0.01
    assert found["parameters"]["std"].to_numpy() == pytest.approx(linear["std"].to_numpy(), rel=0.01)


@pytest.mark.parametrize(
    ("points", "unit", "start"), [(3, 1, 1), (12, 1, 1), (40, 100, 100), (40, 1e9, 1), (40, 1e-9, 1), (40, 1, 1e6)]
)
def test_a_straight_line_gives_the_linear_solution(tmp_path, points, unit, start):
    line = Line(tmp_path, points, unit).describe(fits=10)
    assert_as_linear(line, custom(line, start=start))


def test_a_nonlinear_module_of_weights_in_other_units_does_too(tmp_path):
    line = Line(tmp_path, unit=500).describe(fits=10)
    assert_as_linear(line, custom(line, "torch.stack([self.weights[0].exp(), 1e-4 * self.weights[1]])"))


def test_so_does_a_network_with_more_weights_than_there_are_points(tmp_path):
    line = Line(tmp_path, points=12, unit=1000).describe(fits=4)
    layers = "self.net = torch.nn.Sequential(torch.nn.Linear(2, 20), torch.nn.Tanh(), torch.nn.Linear(20, 2))"
    assert_as_linear(line, custom(line, "self.net(self.weights)", layers))


def test_a_buffer_is_not_fitted(tmp_path):
    line = Line(tmp_path).describe(fits=2)
    model = custom(
        line, "torch.cat([self.weights, self.fixed])", "self.register_buffer('fixed', torch.ones(1))", count=1
    )
    assert line.analyse(model=model)["parameters"].query("parameter == 'slope'")["mean"].tolist() == [1, 1]


def test_nadam_keeps_the_replicas_whose_few_validation_points_are_unlucky(tmp_path):
    line = Line(tmp_path, points=12).describe(fits=5)
    replicas = line.analyse(model=custom(line) | {"learning_rate": 0.02, "epochs": 1000})["replicas"]
    unlucky = replicas[replicas["chi2_validation"] > 3.5]
    assert len(unlucky) > 5
    assert (unlucky["status"] == "ok").all()
    assert (unlucky["stop_epoch"] == 1000).all()


@pytest.mark.parametrize("keys", [{}, {"learning_rate": 0.3, "epochs": 600}], ids=["least squares", "nadam"])
def test_a_diagnosis_of_grossly_wrong_data_names_the_dataset(tmp_path, keys):
    problem = Problem(tmp_path)
    problem.measure(
        problem.values + 20 * np.random.default_rng(1).normal(size=3 * POINTS) * np.repeat([0, 0, 1], POINTS)
    )
    model = custom(problem, count=10) | keys
    problem.describe(model=model, truth="measured", fits=7, replicas=4, flagging={"alpha": 0.25})
    first = problem.analyse()["diagnosis"].iloc[0]
    assert (first["dataset"], first["flagged"]) == ("third", True)


@pytest.mark.parametrize(
    ("output", "more", "message"),
    [
        ("self.drop(self.weights)", "self.drop = torch.nn.Dropout(0.1)", "differently in training mode"),
        ("self.drop(0 * self.weights)", "self.drop = torch.nn.Dropout(0.1)", "differently in training mode"),
        ("self.weights * (1 + self.training)", "", "differently in training mode"),
        ("self.weights + self.start", "self.start = torch.randn(2)", "all replicas would share it"),
    ],
)
def test_what_a_module_asks_for_in_vain_is_refused(tmp_path, output, more, message):
    line = Line(tmp_path)
    with pytest.raises(StudyError, match=message):
        check_files(line.describe(model=custom(line, output, more)).layout().study)


def test_an_edit_to_a_module_that_the_model_imports_makes_new_fits(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_helper.py").write_text("import numpy\nfrom my_constants import SCALE\n")
    line, keys = Line(tmp_path), set()
    for scale in 1, 2, 1:
        (tmp_path / "my_constants.py").write_text(f"SCALE = {scale}\n")
        layout = line.describe(model=custom(line, more="import my_helper")).layout()
        keys.add(layout.key)
    assert (len(keys), list(layout.spec["model"]["imports"])) == (2, ["my_constants", "my_helper"])
