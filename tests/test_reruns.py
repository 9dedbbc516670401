"""Studies grow, shrink, change and break, and no finished replica is lost or fitted twice."""

import os
import shutil
import signal
import time

import pytest
from studies import CARD, HERA, NMC, QUICK, SLAC, Workspace, planned, replicas_in

from multiclosure import open_results
from multiclosure.closure.scenarios import Scenario
from multiclosure.errors import StudyError
from multiclosure.storage import keys, problems
from multiclosure.storage.blocks import Block

SETTINGS = QUICK | {"replicas_per_job": 8}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("reruns")).write(SETTINGS)
    workspace.multiclosure("run")
    return workspace


@pytest.fixture
def study(original, tmp_path):
    """A finished 2 × 8 study in two blocks, copied elsewhere."""
    return Workspace(shutil.copytree(original.folder, tmp_path / "copied here"))


def to_fit(study, **overrides):
    return sum(map(len, study.layout(**overrides).missing().values()))


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.02)


def test_growing_fits_only_the_new_replicas_and_shrinking_fits_none(study):
    before, tables, replicas = study.blocks(), study.tables(), study.table("replicas")
    study.write(SETTINGS, fits=3, replicas=11, replicas_per_job=100).multiclosure("run")
    grown = study.blocks()
    assert grown.items() > before.items()
    assert replicas_in(grown) == 33
    kept = study.table("replicas").query("fit < 2 and replica < 8").reset_index(drop=True)
    assert kept.drop(columns="status").equals(replicas.drop(columns="status"))  # a veto depends on the other replicas

    assert "fit_block" not in study.write(SETTINGS, replicas=9).jobs_run()
    assert len(study.table("replicas")) == 18
    assert study.write(SETTINGS).jobs_run() == {"publish_view": 1, "all": 1}
    assert (study.blocks(), study.tables()) == (grown, tables)


@pytest.mark.parametrize(
    ("overrides", "count"),
    [
        ({"lambdas": [0.4, 0]}, 16),
        ({"flagging.datasets": [HERA]}, 16 + 2 * 39 * 8),
        ({"flagging": {"datasets": [HERA, NMC], "replicas": 3, "null_fits": 0}}, 12),
        ({"flagging": {"datasets": [HERA], "replicas": 3, "lambdas": [1], "alpha": 0.5}}, 12 + 2 * 3 * 3),
        ({"components": True}, 16),
        ({"model.prior": {"length": 1}}, 0),
        ({"datasets.2.shift": 0.01}, 0),
        ({"replicas": 5}, 0),
        ({"estimators.explained_variance": 0.9}, 0),
        ({"model.veto_chi2_sigmas": 3}, 0),
        ({"datasets": CARD["datasets"][::-1]}, 0),
        ({"datasets": [each for each in CARD["datasets"] if each.get("role") != "out"]}, 0),
    ],
)
def test_what_a_change_leaves_to_fit(original, overrides, count):
    assert original.layout(**overrides).key == original.layout().key
    assert original.layout(**overrides).view != original.layout().view
    assert to_fit(original, **overrides) == count


def test_the_device_and_the_job_size_change_nothing(original):
    other = {"device": "cuda", "replicas_per_job": 3}
    assert (original.layout(**other).view, to_fit(original, **other)) == (original.layout().view, 0)


def test_a_threshold_changes_the_view_and_not_the_fits(original):
    low, high = (original.layout(**{"flagging.threshold": z}) for z in (0.5, 1))
    assert (low.missing() == high.missing(), low.view == high.view) == (True, False)


def test_with_no_inconsistent_dataset_every_lambda_has_the_same_fits(original):
    assert to_fit(original, **{"lambdas": [1, 0.4, 0], "datasets.3.role": "in"}) == 16


@pytest.mark.parametrize(
    "overrides",
    [
        {"seed": 2},
        {"datasets.0.variant": "legacy"},
        {"datasets.0.frac": 0.5},
        {"datasets.0.role": "inconsistent"},
        {"datasets.2.role": "in"},
        {"model.epochs": 400},
        {"model.activation": "relu"},
        {"level": 1},
        {"datasets.0.shift": 0.01},
        {"model.patience": 0.2},
        {"positivity": None},
        {"integrability": None},
    ],
)
def test_a_change_to_the_fits_has_its_own_key(original, overrides):
    assert original.layout(**overrides).key != original.layout().key


def test_a_new_method_has_its_own_key_and_refuses_old_inputs(original, monkeypatch):
    old = original.layout()
    monkeypatch.setattr(keys, "METHOD", keys.METHOD + 1)
    assert original.layout().key != old.key
    with pytest.raises(StudyError, match="changed during the run"):
        problems.read(old.fit_problem, old.card, to_fit=True)


def test_a_slip_in_the_card_loses_nothing_until_clean_is_told_to_delete(study):
    before, tables = study.blocks(), study.tables()
    study.write(SETTINGS, seed=2, replicas_per_job=100).multiclosure("run")
    assert study.tables() != tables
    slip, both = study.layout(), study.blocks()
    assert "fit_block" not in study.write(SETTINGS).jobs_run()
    assert study.tables() == tables

    notes = study.root / "fits/my notes.txt"
    notes.write_text("mine")
    listed = study.multiclosure("clean")
    assert (f"fits/{slip.key}  (16 replicas: seed is 2, and now 1;" in listed, f"views/{slip.view_hash}" in listed) == (
        True,
        True,
    )
    assert study.blocks() == both
    study.multiclosure("clean", "--delete")
    assert (study.blocks(), slip.view.exists(), notes.exists()) == (before, False, True)
    assert planned(study.snakemake("-n")) == {}


def test_comments_file_times_and_new_analysis_code_refit_nothing(study, monkeypatch):
    study.card.write_text("# a comment\n" + study.card.read_text())
    assert planned(study.snakemake("-n")) == {}
    for path in study.blocks():
        os.utime(path, (1, 1))
    assert "fit_block" not in planned(study.snakemake("-n"))
    view = study.layout().view
    monkeypatch.setattr("multiclosure.provenance.code_hash", lambda *_: "after a git pull")
    assert (study.layout().view != view, to_fit(study)) == (True, 0)


def test_damaged_files_are_named_and_only_they_are_remade(study):
    tables, (kept, flipped) = study.tables(), sorted(study.blocks())
    before, inputs = study.blocks()[kept], study.layout().fits / "inputs.parquet"
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    inputs.write_bytes(inputs.read_bytes()[:1000])
    assert f"Damaged, and to be fitted again: {flipped.relative_to(study.folder)}" in study.multiclosure("status")

    output = study.with_log("multiclosure", "run", study.card)
    for path in flipped, inputs:
        assert f"{path.relative_to(study.folder)} is not as it was written" in output
    assert planned(output)["fit_block"] == 1
    assert (study.blocks()[kept], study.tables()) == (before, tables)


@pytest.mark.parametrize("name", ["report.html", "tables/estimators.parquet", "figures/pdfs.png"])
def test_a_changed_copy_is_kept_and_copied_again(study, name):
    content = (study.root / name).read_bytes()
    (study.root / name).write_bytes(content[:100])
    assert planned(study.snakemake()) == {"publish_view": 1, "all": 1}
    assert (study.root / name).read_bytes() == content
    assert (study.root / name.replace(".", ".edited.")).read_bytes() == content[:100]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=lambda each: each.name)
def test_an_interrupted_run_goes_on_and_a_second_run_is_refused(original, tmp_path, stop):
    study = Workspace(tmp_path, forks=False).write(SETTINGS)  # a forked job would not get the signals
    fits = study.root / "fits"
    with study.start("multiclosure", "run", study.card, "--cores", 1) as process:
        try:
            wait_for(lambda: any(fits.glob("*/logs/0.0/plain/*.log")), process)
            os.killpg(process.pid, signal.SIGSTOP)
            assert "is in use by another run" in study.snakemake(fails=True)
            assert "is in use by another run" in study.multiclosure("clean", "--delete", fails=True)
            assert "The study is running" in study.multiclosure("status")
            os.killpg(process.pid, signal.SIGCONT)
            wait_for(lambda: sum(bool(log.read_text()) for log in fits.glob("*/logs/0.0/*/*.log")) == 2, process)
        finally:
            os.killpg(process.pid, stop)
            os.killpg(process.pid, signal.SIGCONT)
        process.communicate()
    finished, status = study.blocks(), study.multiclosure("status")
    (fit,) = (fit for path in finished for fit in Block.parse(path.stem).fits)
    vetoed = len(original.table("replicas").query(f"fit == {fit} and status != 'ok'"))
    assert status.splitlines()[1].split() == ["0", "plain", "1", "of", "2", "8", str(vetoed), "8"]
    assert "interrupted or killed" in status
    assert study.jobs_run()["fit_block"] == 1
    assert study.blocks().items() > finished.items()
    assert study.tables() == original.tables()
    assert "Failed" not in study.multiclosure("status")


def test_two_studies_fill_an_empty_cache_at_once(tmp_path):
    datasets = [{"dataset": SLAC, "variant": "legacy"}]
    studies = [Workspace(tmp_path / name).write(QUICK, datasets=datasets) for name in "ab"]
    options = "--cores", 1, "--", "--until", "prepare_fit_inputs"
    env = {"MULTICLOSURE_CACHE": str(tmp_path / "cache")}
    processes = [each.start("multiclosure", "run", each.card, *options, env=env) for each in studies]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    first, second = ((each.layout().fits / "inputs.parquet").read_bytes() for each in studies)
    assert first == second


def test_every_rule_can_be_forced(study):
    """Each rule runs alone, as when it is asked for by one of its files, and only `fit_block` refits."""
    study.write(SETTINGS, flagging={"datasets": [HERA], "replicas": 2, "null_fits": 0}).snakemake()
    layout, tables = study.layout(), study.tables()
    outputs = {
        "prepare_fit_inputs": layout.fits / "inputs.parquet",
        "prepare_analysis_inputs": layout.view / "inputs.parquet",
        "fit_block": min(study.blocks()),
        "summarise_arm": layout.summary(Scenario(0.0)),
        "estimate_lambda": layout.view / "pieces/estimate_lambda/0.0/plain/deltas.parquet",
        "compare_refit": layout.view / f"comparisons/compare_refit/0.0/w-{HERA}/refits.parquet",
        "write_details": layout.view / "pieces/write_details/0.0/plain/samples.parquet",
        "write_forecast": layout.view / "pieces/write_forecast/1.0/plain/forecast.parquet",
        "test_lambda": layout.view / "comparisons/test_lambda/0.0/plain/likelihood.parquet",
        "write_tables": layout.view / "tables/flags.csv",
        "draw_figures": layout.view / "figures/pdfs.png",
        "write_report": layout.view / "report.html",
        "publish_view": study.root / "report.html",
    }
    assert {line.split()[0] for line in study.snakemake("--list-rules").splitlines()} >= {*outputs, "all"}
    for rule, path in outputs.items():
        blocks, written = study.blocks(), path.stat().st_mtime_ns
        jobs = planned(study.snakemake(path.relative_to(study.folder), "--forcerun", rule))
        assert (jobs[rule], path.stat().st_mtime_ns > written) == (1, True)
        assert (study.blocks() == blocks) == (rule != "fit_block")
    assert "fit_block" not in planned(study.snakemake("-n", "--forcerun", "prepare_fit_inputs"))
    assert study.tables() == tables


def test_results_refuse_pseudodata_that_would_differ(original, monkeypatch):
    results = open_results(original.root)
    assert results.pseudodata(0, 1, 7)["training"].sum() == 24 + 90 + 52
    monkeypatch.setattr("multiclosure.closure.streams.ndtri", lambda uniform: uniform)
    with pytest.raises(StudyError, match="does not draw the pseudodata"):
        results.pseudodata(0, 1, 7)
    with pytest.raises(StudyError, match="no fits at λ = 1"):
        results.pdfs(1, 0)
