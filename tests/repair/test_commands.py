"""`fit`, `diagnose` with its repair, and `compare`, through the workflow."""

import numpy as np
import pandas as pd
import pytest
from linear_problem import POINTS, Problem
from studies import HERA, QUICK, SLAC, Workspace

import multiclosure as mc


def test_a_diagnosis_writes_a_card_that_cures_the_data(tmp_path):
    problem = Problem(tmp_path)
    problem.values[POINTS : 2 * POINTS] += 3 * np.sin(12 * np.linspace(-1, 1, POINTS))
    problem.measure(problem.values)
    problem.describe(truth="measured", replicas=30, fits=2, flagging={"datasets": [], "null_fits": 0}, estimators={})
    problem.multiclosure("diagnose")
    assert problem.table("diagnosis").query("flagged")["dataset"].tolist() == ["second"]
    page = (problem.root / "report.html").read_text()
    assert "second needs a smooth" in page
    assert "every dataset passes" in page

    stored = mc.open_results(problem.root)
    in_memory = mc.repair(mc.Problem.from_card(problem.card), mc.Linear(), replicas=30)
    assert stored.remedies() == in_memory.remedies()
    assert np.array_equal(stored.ensemble(repaired=True).pdfs(), in_memory.ensemble(repaired=True).pdfs())

    problem.call("multiclosure", "diagnose", problem.root / "repaired.yaml")
    after = problem.root.with_name("linear-repaired")
    shown = problem.call("multiclosure", "compare", problem.root, after, "--out", "compared")
    table = pd.read_parquet(tmp_path / "compared/comparison.parquet").set_index("dataset")
    assert table["flagged_a"]["second"]
    assert not table["flagged_b"].any()
    assert "Flagged, B" in shown

    blocks = problem.blocks()
    problem.multiclosure("fit")
    assert problem.blocks() == blocks  # it is the diagnosis's plain fit
    assert not (problem.root / "repaired.yaml").exists()
    assert problem.table("parameters")["mean"].to_numpy() == pytest.approx(stored.ensemble().mean()[0])
    assert "The fit has χ²/N" in (problem.root / "report.html").read_text()
    assert "use `multiclosure fit`" in problem.multiclosure("diagnose", "--set", "flagging=null", fails=True)


def test_repairs_are_kept_when_a_study_grows_and_remade_when_damaged(tmp_path):
    study = Problem(tmp_path).describe({"role": "inconsistent"}, lambdas=[0.0], fits=3, replicas=10, repair=True)
    study.multiclosure("run")
    blocks, first = study.blocks(), study.table("repairs")
    (repairs,) = study.root.glob("fits/*/*/*/repairs/*.parquet")
    repairs.write_bytes(b"damaged")
    study.multiclosure("run", "--set", "fits=5")
    assert blocks.items() < study.blocks().items()
    pd.testing.assert_frame_equal(study.table("repairs").query("fit < 3"), first)
    assert set(study.table("repairs")["fit"]) == set(range(5))
    assert "After the repair." in (study.root / "report.html").read_text()

    study.multiclosure("export", "--set", "fits=5", "--repaired", "--data", "data.csv")
    assert any("of the repair" in column for column in pd.read_csv(tmp_path / "data.csv"))
    study.multiclosure("clean", "--set", "repair=false", "--delete")
    assert list(study.root.glob("fits/*/*/*/repairs/*.parquet"))  # the view that is on show still needs them


def test_a_plain_fit_of_pdfs_has_chi2_by_experiment_and_exports(tmp_path):
    names = [HERA, "HERA_CC_318GEV_EP-SIGMARED", SLAC]
    datasets = [{"dataset": name, "variant": "legacy"} for name in names]
    study = Workspace(tmp_path).write(QUICK, datasets=datasets, model={"kind": "linear"}, replicas=3, estimators={})
    study.multiclosure("fit")
    chi2 = study.table("chi2").set_index("group")
    assert list(chi2.index) == [*names, "HERA", "total"]
    assert chi2["n_points"]["HERA"] == chi2["n_points"][names[:2]].sum()
    assert 0.5 < chi2["chi2"]["total"] < 1.5
    assert "the mean, and 3 replicas" in study.call("multiclosure", "export", study.root, "--out", "mine")
