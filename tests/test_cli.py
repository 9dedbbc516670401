import dataclasses
import json
import os
import sys

import in_process
import numpy as np
import pandas as pd
import pytest
import yaml
from own_data import uncertainties
from studies import CARD, HERA, NMC, QUICK, SLAC, Workspace, planned

from multiclosure import cli
from multiclosure.card.data import Truth
from multiclosure.data.commondata import load_dataset
from multiclosure.theory import pdfs


@pytest.fixture
def study(tmp_path):
    return Workspace(tmp_path).write(CARD)


def test_check_shows_the_study_and_writes_nothing(study):
    output = study.call("multiclosure", "check", "dis", "--set", "device=cpu")
    assert "2576 in sample" in output
    assert "513 out of sample" in output
    assert "33,700 replicas in 180 jobs" in output
    assert list(study.folder.iterdir()) == [study.card]
    assert len(output.splitlines()) <= 24
    assert study.call("multiclosure", "check", "dis", "--datasets").count("legacy") == 19


@pytest.mark.parametrize("command", ["run", "check", "benchmark"])
def test_a_mistake_is_one_line(study, command):
    output = study.multiclosure(command, "--set", "model.epoch=3", fails=True)
    assert output == f"Error: {study.card}: unknown key 'model.epoch'. Did you mean 'epochs'?\n"
    assert not study.root.exists()


def test_snakemake_gives_the_same_message(study):
    output = study.snakemake("--config", "fits=1", fails=True)
    assert "fits: should be greater than or equal to 2" in output
    assert "Traceback" not in output


def test_a_singular_covariance_stops_the_run(study, monkeypatch):
    def with_no_uncorrelated_part(entry, cuts):
        data = load_dataset(entry, cuts)
        correlated = [dataclasses.replace(source, type="CORR") for source in data.sources]
        return dataclasses.replace(data, sources=correlated) if entry.dataset == HERA else data

    monkeypatch.setattr("multiclosure.data.commondata.load_dataset", with_no_uncorrelated_part)
    monkeypatch.setattr("snakemake.cli.main", lambda *_: pytest.fail("Snakemake was started"))
    monkeypatch.setattr("multiclosure.workflow.workers.parent", lambda: None)
    monkeypatch.setattr("os.environ", os.environ.copy())
    monkeypatch.setattr("sys.argv", ["multiclosure", "run", str(study.card)])
    with pytest.raises(SystemExit, match=f"The covariance of {HERA} is not positive definite"):
        cli.main()


@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_predict(study, reference, theory, suffix, read):
    folder = str(reference / "NNPDF40_nnlo_as_01180")
    study.multiclosure("predict", "--pdf", folder, "--out", f"new/p.{suffix}")
    table = read(study.folder / f"new/p.{suffix}")
    assert list(table) == ["dataset", "index", "member", "prediction"]
    assert len(table) == 3 * (33 + 121 + 34 + 70)
    rows = table[(table["dataset"] == NMC) & (table["member"] == 2)]
    assert np.array_equal(rows["index"], theory[NMC].index)
    expected = theory[NMC].predict(pdfs.load_truth(Truth(lhapdf=folder, member=2)))
    assert rows["prediction"].to_numpy() == pytest.approx(expected, rel=1e-12)


def test_an_lhapdf_truth_is_what_the_study_fits(tmp_path, reference):
    truth = {"lhapdf": str(reference / "NNPDF40_nnlo_as_01180"), "member": 2}
    study = Workspace(tmp_path).write(QUICK, truth=truth)
    study.multiclosure("run")
    expected = pdfs.load_truth(Truth(**truth))
    assert study.table("pdfs").query("fit == 0")["truth"].tolist()[: expected.size] == expected.ravel().tolist()
    assert study.layout().key not in {study.layout(**{"truth.member": 1}).key, study.layout(truth="builtin").key}


def test_a_fit_with_too_few_survivors_fails_the_study_and_says_why(tmp_path):
    study = Workspace(tmp_path).write(QUICK)
    output = study.multiclosure("run", "--set", "model.chi2_threshold=0.01", fails=True)
    assert "In fit 0 at λ = 0, 0 of 8 replicas pass the vetoes, and 4 must. The vetoes: never accepted (8)." in output
    assert study.blocks()
    status = study.multiclosure("status", "--set", "model.chi2_threshold=0.01")
    assert "logs/summaries/0.0/plain.log" in status


def test_a_closure_test_with_a_gross_shift_finishes_and_points_at_the_dataset(tmp_path):
    datasets = [{"dataset": name, "variant": "legacy"} for name in (NMC, HERA, "HERA_NC_318GEV_EP-SIGMARED")]
    datasets[2]["shift"] = 0.3
    layout = Workspace(tmp_path).write(QUICK, datasets=datasets, model={}, positivity=None, integrability=None).layout()
    tables = in_process.analyse_stored(layout)
    assert tables["verdicts"]["verdict"].item() == "too small"
    assert tables["faults"]["inconsistent"].tolist() == [False, False, True]
    assert "a theory error in HERA NC e⁺p 318 GeV" in in_process.report(layout, tables)


def test_a_diagnosis_of_data_that_no_replica_can_fit_names_the_dataset(tmp_path, reference):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(uncertainties(211, stat=0.001)))
    datasets = [{"dataset": HERA, "variant": "legacy"}, {"dataset": SLAC, "uncertainties": ["tiny.yaml"]}]
    card = {"name": "gross", "theory": str(reference / "theory_sample"), "truth": "measured", "datasets": datasets}
    card |= {"positivity": [], "integrability": [], "replicas": 4, "flagging": {"alpha": 0.25, "null_fits": 3}}
    tables = in_process.analyse_stored(Workspace(tmp_path).write(card).layout())
    assert tables["replicas"]["chi2_validation"].median() > 3.5
    assert tables["diagnosis"][["dataset", "flagged"]].iloc[0].tolist() == [SLAC, True]


def test_exported_data_have_no_noise_at_level_0(study):
    study.write(QUICK, level=0).multiclosure("export", "--data", "data.csv")
    table = pd.read_csv(study.folder / "data.csv")
    assert table["level1"].equals(table["level0"])


def test_benchmark_saves_inputs_that_the_selftest_runs_with_torch_and_numpy_alone(study):
    figures = json.loads(study.multiclosure("benchmark", "--json", "--save", "inputs.npz"))
    assert (figures["engine"], figures["points"]) == ("kernel", 33 + 121 + 70)
    assert figures["us_per_replica_epoch"] > 0
    script = (
        "import runpy, sys\n"
        "sys.modules.update(dict.fromkeys('scipy pandas pyarrow pydantic llvmlite yaml rich'.split()))\n"
        "runpy.run_module('multiclosure.fit.selftest', run_name='__main__')"
    )
    output = study.call(sys.executable, "-c", script, "inputs.npz", "--device", "cpu", "--batches", 2)
    assert output.count("ok: ") == 9


def test_a_job_that_cannot_use_its_gpu_fails_clearly(study):
    output = study.write(QUICK, device="cuda").multiclosure("run", fails=True, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "This job is to run on a GPU" in output
    assert not study.blocks()


def test_init_writes_a_folder_that_plans_the_full_study_in_few_jobs(study):
    study.call("multiclosure", "init", ".")
    assert planned(study.call("snakemake", "-n"))["summarise_arm"] == 11
    jobs = planned(study.call("snakemake", "-n", "--profile", "slurm", "--configfile", "config/dis.yaml"))
    assert jobs["fit_block"] == 180
    assert sum(jobs.values()) <= 1500

    (study.folder / "profiles/cluster.yaml").write_text("acount: mine\n")
    assert "Did you mean 'account'?" in study.call("snakemake", "-n", "--profile", "slurm", fails=True)
    assert "already exists" in study.call("multiclosure", "init", ".", fails=True)
    assert (study.folder / "profiles/cluster.yaml").read_text() == "acount: mine\n"
