"""No result is stale, mixed up with another, or lost."""

import errno
import os
import shutil
import sys

import pandas as pd
import pytest
from linear_problem import Problem
from studies import ROOT, Workspace, planned

from multiclosure import cli, files, open_results, provenance
from multiclosure.card.reading import find_card
from multiclosure.card.study import Study, read_study
from multiclosure.errors import StudyError
from multiclosure.storage import cache, parquet, schemas
from multiclosure.theory.sources import builtin
from multiclosure.workflow import control, jobs
from multiclosure.workflow import job as job_runner
from multiclosure.workflow.planning import resolve

SMALL = {"fits": 4, "replicas": 5, "estimators": {"bootstrap": 2}}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two cards of one name, of which `b.yaml` ran last."""
    problem = Problem(tmp_path_factory.mktemp("safekeeping")).describe(**SMALL)
    problem.draws = False
    (problem.folder / "b.yaml").write_text(problem.card.read_text() + "seed: 2\n")
    problem.multiclosure("run")
    problem.call("multiclosure", "run", "b.yaml")
    return problem


@pytest.fixture
def study(original, tmp_path, monkeypatch):
    moved = Workspace(shutil.copytree(original.folder, tmp_path / "moved"))
    monkeypatch.chdir(moved.folder)
    return moved


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command in this process, and give what it prints, with any error."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["multiclosure", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return capsys.readouterr().out + (stop.value.code or "")

    return run


def stored(study):
    return {path: path.read_bytes() for path in study.root.rglob("*") if path.is_file()}


def test_two_cards_of_one_name_are_compared_with_each_other(study, command):
    command("compare", study.card, "b.yaml", "--out", "both")
    row = pd.read_csv("both/comparison.csv").query("group == 'total' and estimator == 'R_b'").iloc[0]
    for side, seed in ("a", 1), ("b", 2):
        estimators = pd.read_parquet(study.layout(seed=seed).view / "tables/estimators.parquet")
        assert row[side] == pytest.approx(estimators.query("group == 'total' and estimator == 'R_b'")["value"].item())
    assert row["a"] != row["b"]
    assert "has no finished results as it is now" in command("compare", study.card, "b.yaml", "--set", "fits=3")


@pytest.mark.parametrize(("card", "reason"), [("my card.yaml", "which is on show"), ("b.yaml", "which is that of")])
def test_cleaning_after_one_card_keeps_the_others_results(study, command, card, reason):
    before = stored(study)
    assert reason in command("clean", card, "--delete")
    assert stored(study) == before


def test_the_results_of_a_card_that_is_gone_are_deleted_with_the_difference_named(study, command):
    gone, shown = study.layout(), study.layout(seed=2)
    study.card.unlink()
    assert command("clean", "b.yaml", "--delete").count("seed is 1, and now 2") == 2
    assert [each.exists() for each in (gone.fits, gone.view, shown.fits, shown.view)] == [False, False, True, True]


def test_a_table_saved_with_other_line_ends_loses_no_fit(study, command):
    before, table = stored(study), study.folder / "second.csv"
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    output = command("clean", study.card, "--delete")
    assert "the content of the files differs for dataset second" in output
    assert "Nothing was deleted: the fits of this card, as it is now, are not all there" in output
    assert stored(study) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["forecast", "b.yaml", "--out", "first.csv"],
        ["likelihood", "b.yaml", "--out", "./truth.csv"],
        ["export", "b.yaml", "--data", "link.csv"],
        ["predict", "b.yaml", "--pdf", "any", "--out", "unseen.csv"],
        ["compare", "b.yaml", "b.yaml", "--out", ".", "--set", "datasets.3.data=figure.csv"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_no_output_overwrites_an_input(study, command, arguments):
    (study.folder / "link.csv").symlink_to("second_forward.csv")
    shutil.copy("unseen.csv", "figure.csv")
    before = {path: path.read_bytes() for path in study.folder.glob("*.csv")}
    assert "is an input of this study" in command(*arguments)
    assert {path: path.read_bytes() for path in study.folder.glob("*.csv")} == before


def test_no_output_overwrites_a_fit_and_no_result_an_input(study, command):
    assert "stored results" in command("forecast", "b.yaml", "--out", min(study.blocks()))
    assert "is an input" in command("check", "b.yaml", "--set", "datasets.3.data=results/linear/tables/points.csv")


def test_a_moved_project_is_still_complete(study, command):
    assert "The study is complete" in command("status", "b.yaml")
    assert planned(study.with_log("multiclosure", "run", "b.yaml")) == {}
    assert open_results(study.root).card["truth"]["parameters"] == str(study.folder.resolve() / "truth.csv")


def test_status_works_on_results_that_cannot_be_written(study, command, monkeypatch):
    def read_only(opener):
        def guarded(path, mode="r", *arguments, **options):
            if set(mode) & set("wa+x"):
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return opener(path, mode, *arguments, **options)

        return guarded

    monkeypatch.setattr("pathlib.Path.open", read_only(type(study.folder).open))  # permissions do not bind root
    assert "The study is complete" in command("status", "b.yaml")
    assert "There is nothing to delete" in command("clean", "b.yaml")


def test_damaged_records_are_named_and_remade(study):
    layout = study.layout(seed=2)
    damaged = [layout.view / "card.json", layout.view / "spec.json", layout.fits / "spec.json"]
    for path in *damaged, layout.view / "provenance.json":
        path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(StudyError, match=r"card\.json is missing or damaged"):
        open_results(study.root)
    output = study.with_log("multiclosure", "run", "b.yaml")
    assert output.count("is not as it was written") == 4
    assert (open_results(study.root).pdfs(1, 0).shape, "fit_block" in planned(output)) == ((5, 1, 10), False)
    assert (layout.view / "provenance.json").read_text().endswith("}")


def test_an_edited_latex_table_stays_until_its_numbers_change_and_is_then_kept(study, command):
    table = study.root / "latex/bias.tex"
    table.write_text(mine := table.read_text().replace("first", "My detector"))
    output = study.call("multiclosure", "run", "b.yaml", "--", "--forcerun", "publish_view")
    assert (table.read_text(), "damaged" in output) == (mine, False)
    assert "It is kept as bias.edited.tex" in study.multiclosure("run")
    command("clean", study.card, "--delete")
    assert (study.root / "latex/bias.edited.tex").read_text() == mine
    assert table.read_bytes() == (study.layout().view / "latex/bias.tex").read_bytes()


@pytest.mark.parametrize("restored_at_once", [False, True])
def test_a_table_that_is_edited_during_a_run_poisons_nothing(study, monkeypatch, restored_at_once):
    layout, table, load_problem = study.layout(fits=3), study.folder / "unseen_forward.csv", Study.load_problem
    content = table.read_bytes()
    edited = content.replace(b"\n1.0,", b"\n2.0,")

    def while_edited(*arguments):
        table.write_bytes(edited)
        problem = load_problem(*arguments)
        table.write_bytes(content)
        return problem

    if restored_at_once:
        monkeypatch.setattr(Study, "load_problem", while_edited)
    else:
        table.write_bytes(edited)
    with pytest.raises(StudyError, match="changed during the run"):
        jobs.prepare_analysis_inputs(layout)
    assert not (layout.view / "inputs.parquet").exists()


def test_nor_is_the_cache_poisoned(tmp_path):
    (source := tmp_path / "mine.yaml").write_text("1")

    def entry(value):
        source.write_text(str(value))
        return [{"pdf": [value]}]

    with pytest.raises(StudyError, match=r"mine\.yaml changed"):
        cache.fetch("test", schemas.ANCHOR, 0, lambda: entry(22), [source])
    source.write_text("1")
    assert cache.fetch("test", schemas.ANCHOR, 0, lambda: [{"pdf": [1]}], [source])["pdf"].to_pylist() == [[1]]


def test_an_analysis_job_refuses_code_that_changed_during_the_run(study, monkeypatch, capsys):
    monkeypatch.setenv(control.CODE, "before a git pull")
    assert job_runner.main("write_tables", str(study.layout().view)) == 1
    assert "multiclosure changed during the run" in capsys.readouterr().err


def test_the_key_of_the_built_in_theory_has_hoppets_version(tmp_path, monkeypatch):
    demo, version = read_study(find_card("demo")), builtin.version
    before = resolve(demo, tmp_path).key
    monkeypatch.setattr(builtin, "version", lambda package: "9" if package == "hoppet" else version(package))
    assert resolve(demo, tmp_path).key != before


def test_a_cache_entry_is_tied_to_every_module_that_builds_it(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "src/multiclosure", tmp_path / "multiclosure", symlinks=True)
    monkeypatch.setattr(provenance, "__file__", str(package / "provenance.py"))
    entries = set()
    for module in "data/commondata.py", "data/catalogue.py", "data/labels.py", "theory/grid.py", "card/data.py":
        (package / module).write_text("# changed")
        provenance.code_hash.cache_clear()
        entries.add(parquet.notes(cache.fetch("test", schemas.ANCHOR, 0, list))["made_from"])
    provenance.code_hash.cache_clear()
    assert len(entries) == 5


def test_a_full_disk_is_named_by_jobs_and_commands(study, command, monkeypatch, capsys):
    def no_room(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    command("forecast", "b.yaml")  # or it is the cache that cannot be written
    monkeypatch.setattr(files.os, "fsync", no_room)
    assert "The disk is full, so new.csv could not be written" in command("forecast", "b.yaml", "--out", "new.csv")
    monkeypatch.setattr(sys.stderr, "write", no_room)
    assert job_runner.main("write_tables", str(study.layout().view)) == 1
    monkeypatch.undo()
    assert "The disk is full" in capsys.readouterr().out
