"""A run does nothing twice, and says little while it works."""

import os
import pty
import re
import subprocess

import pandas as pd
import pytest
from linear_problem import Problem
from studies import BIN

from multiclosure import cli
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.workflow import control, logs, planning, terminal
from multiclosure.workflow.resources import Costs, Extent

SMALL = {"fits": 3, "replicas": 4, "estimators": {"bootstrap": 3}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A study, and all that its run wrote to a terminal."""
    study = Problem(tmp_path_factory.mktemp("waiting")).describe(**SMALL)
    ours, its = pty.openpty()
    command = [BIN / "multiclosure", "run", study.card]
    subprocess.run(command, cwd=study.folder, env=study.environment, stdout=its, stderr=its, check=True)
    shown = os.read(ours, 100_000).decode()
    os.close(ours)
    os.close(its)
    return study, shown


def test_a_terminal_shows_one_line_of_progress_and_then_the_verdict(finished):
    study, shown = finished
    *progress, last = shown.split(terminal.CLEAR_LINE)
    assert any(re.fullmatch(r"\[#*-*\] Analysing the fits, about \d+ s left", line) for line in progress)
    assert not any("\n" in line for line in progress)
    verdict, path = last.splitlines()
    assert verdict.startswith("λ = 1") and f"{study.table('verdicts')['ratio'][0]:.2f} ±" in verdict  # noqa: PT018
    assert path == "The report is results/linear/report.html"
    (log,) = study.folder.glob(".snakemake/log/*")
    assert "Job stats" in log.read_text()


def test_a_rerun_starts_no_snakemake_and_reads_no_data(finished, monkeypatch, capfd):
    study, shown = finished
    monkeypatch.chdir(study.folder)
    monkeypatch.setattr("os.environ", os.environ.copy())
    monkeypatch.setattr(control, "planned", [])
    monkeypatch.setattr("multiclosure.workflow.workers.parent", lambda: None)
    for slow in "snakemake.cli.main", "multiclosure.api.preflight.check_files":
        monkeypatch.setattr(slow, lambda *_: pytest.fail("There was nothing to do."))
    monkeypatch.setattr("sys.argv", ["multiclosure", "run", str(study.card)])
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    assert capfd.readouterr().err.splitlines() == shown.split(terminal.CLEAR_LINE)[-1].splitlines()


def test_a_change_to_the_report_redoes_only_what_it_touches(finished, tmp_path):
    study, _ = finished
    before = {path.name: path.read_bytes() for path in study.root.glob("figures/*")}
    jobs = study.jobs_run("run", "--set", "report.fit=2")
    assert set(jobs) == {"write_residuals", "write_tables", "draw_figures", "write_report", "publish_view", "all"}
    log = (study.layout(**{"report.fit": 2}).view / "logs/figures.log").read_text()
    assert "Drawing: residuals, bins, nuisances\n" in log
    changed = {path.stem for path in study.root.glob("figures/*") if path.read_bytes() != before[path.name]}
    assert changed == {"residuals", "bins", "nuisances"}

    afresh = Problem(tmp_path).describe(**SMALL, report={"fit": 2})
    afresh.draws = False
    afresh.multiclosure("run")
    assert study.tables() == afresh.tables()


@pytest.mark.parametrize("command", ["forecast", "likelihood"])
def test_a_command_that_fits_nothing_is_cached_until_a_file_changes(tmp_path, command):
    study = Problem(tmp_path).describe(**SMALL, flagging={"datasets": ["first"], "groups": {}})
    cache = {"MULTICLOSURE_CACHE": str(tmp_path / "cache")}

    def computed():
        study.multiclosure(command, "--out", "out.csv", env=cache)
        entries = {path: path.stat().st_mtime_ns for path in tmp_path.glob(f"cache/{command}-*.parquet")}
        return entries, pd.read_csv(tmp_path / "out.csv")

    entries, table = computed()
    assert len(entries) == 1
    entries_again, table_again = computed()
    assert (entries_again, table_again.equals(table)) == (entries, True)
    study.save("first", study.frames["first"].assign(stat=3.0))
    assert not computed()[1].equals(table)


def test_the_progress_follows_the_jobs_files_and_logs(tmp_path):
    prepared, first, second = (terminal.Work(tmp_path / name, tmp_path / f"{name}.log", 100, 200) for name in "abc")
    display = terminal.Display([prepared], [first, second], cores=2)
    display.stop()
    assert display.line() == "Preparing the data and the theory"
    prepared.output.touch()
    assert display.line() == "[--------------------] Fitted 0 of 400 replicas, about 2 min left"
    first.output.touch()
    second.log.write_text(f"Started\n{logs.FITTED}: 500 of 1,000, about 3 s left\n")
    assert display.line().startswith("[###############-----] Fitted 300 of 400 replicas")


def test_requests_follow_the_size_of_the_data(finished):
    study, _ = finished
    layout = study.layout()
    assert planning.checked_extent(layout) == Extent(points=240, largest_dataset=60, parameters=10)
    small, large = (planning.plan_of(layout, Extent(10_000, 10_000, parameters)) for parameters in (10, 2000))
    assert [plan.step("write_forecast").is_light for plan in (small, large)] == [True, False]
    forward_map = 10_000 * 2000 * 8e-6
    assert (
        min(large.fit_megabytes - small.fit_megabytes, large.analysis_megabytes - small.analysis_megabytes)
        > 5 * forward_map
    )
    dis = read_study(find_card("dis"), {"measure": ["alpha_s"]}).resolved("cpu")
    assert Costs(dis, Extent(4000, 400)).fit_megabytes > Costs(dis, Extent(1000, 400)).fit_megabytes + 1000
