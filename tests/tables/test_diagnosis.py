"""`multiclosure diagnose`, where there is no truth."""

import numpy as np
import pandas as pd
import pytest
from browser import visit
from linear_problem import NAMES, POINTS, Problem
from studies import CARD, Workspace


def test_a_dataset_with_an_uncovered_shift_ranks_first(tmp_path):
    problem = Problem(tmp_path)
    shift = np.concatenate([np.zeros(POINTS), 4 * np.linspace(-1, 1, POINTS), np.zeros(POINTS)])
    problem.measure(problem.values + shift)
    problem.describe(replicas=20).multiclosure("diagnose")
    ranked = problem.table("diagnosis")
    assert ranked["flagged"].tolist() == [True, False, False]
    first = ranked.iloc[0]
    assert first["dataset"] == "second"
    assert first["scale_low"] > 1
    assert first["tau_low"] < shift[POINTS:-POINTS].std() / 50 < first["tau_high"]
    assert "second is inconsistent with the fit, with p" in (problem.root / "report.html").read_text()

    rest = np.arange(len(shift)) // POINTS != 1
    weighed = np.linalg.solve(problem.covariance[np.ix_(rest, rest)], problem.forward[rest]).T
    without = problem.table("removals").query("dataset == 'second'")
    exact = np.linalg.solve(weighed @ problem.forward[rest], weighed @ problem.values[rest])
    assert np.abs((without["mean_without"] - exact) / without["std_without"]).max() < 4 / np.sqrt(20)


def test_users_text_stays_text_in_the_page_the_latex_and_the_csv(tmp_path):
    odd = r' <img src="x">, $\bad{ & 5%_#'
    problem = Problem(tmp_path, [name + odd for name in NAMES])
    problem.describe(replicas=10, flagging={"alpha": 0.5, "datasets": ["first"]}).multiclosure("diagnose")
    assert pd.read_csv(problem.root / "tables/diagnosis.csv")["removal_place"].dropna().str.endswith(odd).item()
    escaped = r' $<$img src="x"$>$, \$\textbackslash{}bad\{ \& 5\%\_\# \\'
    assert (problem.root / "latex/sizes.tex").read_text().count(escaped) == 1
    assert visit(problem.root / "report.html").count(odd) == 1 + len(NAMES)  # there, and among the parameters


def test_the_built_in_theory_is_refused_with_the_reason(tmp_path):
    output = Workspace(tmp_path).write(CARD).multiclosure("diagnose", fails=True)
    assert "the built-in theory cannot judge measured data: its own errors" in output
    assert not (tmp_path / "results").exists()


def test_an_alpha_that_the_null_universes_cannot_resolve_is_refused(tmp_path):
    problem = Problem(tmp_path).describe(flagging={"alpha": 0.01, "null_fits": 50})
    assert "null_fits must be at least 99" in problem.multiclosure("check", fails=True)
    assert "it takes at least 99" in problem.multiclosure("check", "--set", "flagging.null_fits=200")


@pytest.mark.parametrize("choice", [{"flagging.datasets": ["first"]}, {"datasets.0.role": "inconsistent"}], ids=str)
def test_the_worst_dataset_ranks_first_although_it_is_not_refitted(tmp_path, choice):
    problem = Problem(tmp_path)
    problem.measure(problem.values + np.concatenate([np.zeros(2 * POINTS), 8 * np.linspace(-1, 1, POINTS)]))
    tables = problem.describe(truth="measured", fits=50, replicas=5).analyse(**choice)
    ranked = tables["diagnosis"].set_index("dataset")
    assert (ranked.index[0], ranked["flagged"].iloc[0], len(ranked)) == ("third", True, 3)
    assert ranked["p_value"].notna().to_dict() == {"first": True, "second": False, "third": False}
    assert ranked["n_sigma"].idxmax() == "third"
    assert tables["nulls"]["fit"].nunique() == 50
    page = problem.report(tables, **choice)
    assert "Only these were also refitted with a weight, and left out: first." in page
    assert "neither fitted nor tested: unseen." in page


def test_a_removal_is_in_units_of_the_fit_without_the_dataset(tmp_path):
    """Only `second` measures p1 well. It is consistent, so leaving it out moves p1 by about what is then known."""
    problem = Problem(tmp_path)
    problem.save("second_forward", problem.frames["second_forward"].assign(p1=lambda own: 100 * own["p1"]))
    problem.measure(problem.values + np.repeat([0, 99, 0], POINTS) * problem.forward[:, 1] * problem.truth[1])
    tables = problem.describe(truth="measured", fits=2, flagging={"alpha": 0.5, "datasets": ["second"]}).analyse()
    row = tables["removals"].query("parameter == 'p1'").iloc[0]
    assert row["std_without"] > 50 * row["std"]
    assert row["shift"] == pytest.approx((row["mean_without"] - row["mean"]) / row["std_without"])
    assert row["shift_error"] == pytest.approx(np.sqrt((1 + row["shift"] ** 2 / 2) / 100), rel=0.35)
    assert abs(tables["diagnosis"].set_index("dataset")["removal_shift"]["second"]) < 3
