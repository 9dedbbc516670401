"""Verdicts on whole studies of tables, and what the report says was done."""

import numpy as np
import pytest
from linear_problem import FITTED, POINTS, Line, Problem

from multiclosure.errors import StudyError


def test_a_correct_linear_study_is_called_faithful(tmp_path):
    line = Line(tmp_path, points=12).describe()
    faithful = [line.analyse(seed=seed)["verdicts"]["faithful"].item() for seed in range(200)]
    print("Called faithful:", np.mean(faithful))
    assert np.mean(faithful) >= 0.92


def test_a_constant_fitted_to_sloped_data_is_not_faithful(tmp_path):
    line = Line(tmp_path, slope=4).describe(model={"kind": "linear", "parameters": ["offset"]}, fits=100)
    tables = line.analyse()
    verdict, missed = tables["verdicts"].iloc[0], np.sum((4 * np.linspace(-1, 1, 40) / 0.1) ** 2)
    assert verdict[["faithful", "verdict", "worst", "worst_ratio"]].tolist() == [False, "too small", "slope", np.inf]
    assert verdict["worst_dataset_ratio"] == pytest.approx(np.sqrt(missed), rel=0.05)
    page = line.report(tables)
    assert "The worst parameter is slope. The model gives it no uncertainty" in page
    assert f"furthest from line, with χ²/N = {tables['universes']['chi2'].mean():.0f}" in page


def test_a_parameter_that_is_rightly_held_at_zero_is_no_fault(tmp_path):
    line = Line(tmp_path, slope=0).describe(model={"kind": "linear", "parameters": ["offset"]}, fits=100)
    tables = line.analyse()
    assert tables["verdicts"]["faithful"].item()
    assert "slope" not in set(tables["checks"]["name"])


def test_uncertainties_ten_times_too_large_are_not_faithful(tmp_path):
    line = Line(tmp_path, sys_level=100.0, sys_tilt=100 * np.linspace(-1, 1, 40))
    tables = line.describe("inconsistent", lambdas=[1.0, 10.0], fits=200, replicas=100).analyse()
    verdicts = tables["verdicts"].set_index("lambda")
    assert verdicts["faithful"].to_dict() == {1.0: True, 10.0: False}
    assert verdicts["ratio"][10.0] == pytest.approx(0.1, abs=3 * verdicts["ratio_error"][10.0])
    assert verdicts["ratio_error"][10.0] < 0.01
    assert "too large, by a factor of" in line.report(tables)
    assert tables["faults"]["fault"].tolist()[1] == "overstated systematics"


def test_systematics_that_are_all_zero_cannot_be_scaled(tmp_path):
    with pytest.raises(StudyError, match=r"line is to be inconsistent.*all zero"):
        Line(tmp_path, sys_scale=0.0).describe("inconsistent").analyse()


SMALL = {"fits": 20, "replicas": 5, "estimators": {"bootstrap": 2}}
FLAGGING = {"lambdas": [1.0, 0.0], "alpha": 0.25}


def labels(tables, lam):
    """The datasets that count as inconsistent: in `faults`, and in the rates."""
    faults, rates, power = (tables[name][tables[name]["lambda"] == lam] for name in ("faults", "flag_rates", "power"))
    inconsistent = set(faults.loc[faults["inconsistent"], "dataset"])
    assert set(rates.loc[rates["kind"] == "true_positive", "dataset"]) == inconsistent
    assert set(power.loc[power["kind"] == "detection", "group"]) & set(FITTED) == inconsistent
    return inconsistent


def test_a_systematic_that_is_scaled_everywhere_makes_all_its_datasets_inconsistent(tmp_path):
    second = {"role": "inconsistent", "inconsistency": {"shared": "everywhere"}}
    problem = Problem(tmp_path).describe(second, lambdas=[1.0, 0.0], flagging=FLAGGING, **SMALL)
    tables = problem.analyse()
    assert (labels(tables, 1.0), labels(tables, 0.0)) == (set(), set(FITTED))
    assert problem.report(tables).count("at λ = 0, which it shares with an inconsistent dataset") == 2


def test_a_shift_is_named_and_pointed_at(tmp_path):
    problem = Problem(tmp_path).describe({"shift": 0.3}, flagging=FLAGGING, **SMALL)
    tables = problem.analyse()
    assert labels(tables, 1.0) == {"second"}
    assert tables["verdicts"][["faithful", "worst_dataset"]].iloc[0].tolist() == [False, "second"]
    page = problem.report(tables)
    for words in "and a theory error in second.", "have a shift of +30%", "furthest from second", "second *":
        assert words in page


def test_another_theory_is_a_fault_only_where_it_differs(tmp_path):
    problem = Problem(tmp_path).describe({"true_forward": "second_forward.csv"}, flagging=FLAGGING, **SMALL)
    assert labels(problem.analyse(), 1.0) == set()
    problem.save("other", problem.frames["second_forward"].assign(p0=np.linspace(0.9, 1.1, POINTS)))
    assert labels(problem.analyse(**{"datasets.1.true_forward": "other.csv"}), 1.0) == {"second"}
