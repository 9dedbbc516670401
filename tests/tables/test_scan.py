"""`multiclosure scan`, and `compare` of its studies."""

import pandas as pd
import pytest
import repair_problems
from linear_problem import Line
from studies import planned

import multiclosure as mc
from multiclosure.errors import StudyError
from multiclosure.estimators.scan import scan_table
from multiclosure.workflow import planning, scan

VARY = "--vary", "model.noise=2,1,0.5"


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    line = Line(tmp_path_factory.mktemp("scan"), sys_level=0.1)
    line.describe(model={"kind": "linear"}, lambdas=[1.0], fits=40, replicas=20, estimators={"bootstrap": 2})
    line.output = line.multiclosure("scan", *VARY)
    line.scan = line.root / "scans/model.noise"
    return line


def test_the_scan_names_the_most_precise_setting_that_is_faithful(line):
    table = pd.read_parquet(line.scan / "scan.parquet").set_index("study")
    assert table["verdict"].to_dict() == {"noise_2": "too large", "noise_1": "faithful", "noise_0.5": "too small"}
    assert table["best"].tolist() == [False, True, False]
    assert table["uncertainty"].tolist() == pytest.approx([1, 0.5, 0.25], rel=1e-6)
    assert table["uncertainty_error"].max() < 1e-6  # the studies are paired
    conclusion = "the most precise setting that is faithful is model.noise = 1."
    assert conclusion in line.output
    assert conclusion in (line.scan / "report.html").read_text()
    assert all((line.scan / name / "report.html").exists() for name in table.index)


def test_compare_takes_any_number_of_studies(line):
    folders = [line.scan / name for name in ("noise_2", "noise_1", "noise_0.5")]
    assert "C − A" in line.call("multiclosure", "compare", *folders, "--out", "three")
    table = pd.read_parquet(line.folder / "three/comparison.parquet").query("group == 'total'").set_index("estimator")
    variance = table.loc["variance"]
    assert [variance["b"], variance["c"], variance["difference_c"]] == pytest.approx(
        [variance["a"] * share for share in (1 / 4, 1 / 16, -15 / 16)]
    )
    assert table["paired_c"].all()
    assert "at least two" in line.call("multiclosure", "compare", folders[0], fails=True)


def test_a_scan_is_one_dag_that_reuses_its_studies(line):
    def jobs(values):
        return planned(line.multiclosure("scan", "--vary", f"model.noise={values}", "--", "-n", "--quiet", "host"))

    assert jobs("2,1,0.5") == {}
    assert jobs("1,2") == {"all": 1, "write_scan_report": 1}
    assert jobs("1,0.8,0.7")["fit_block"] == 2


def test_a_repaired_study_is_judged_by_its_repaired_fits():
    sizes = {"fits": 20, "replicas": 20, "cores": 1, "estimators": {"bootstrap": 2}}
    studies = {
        str(repair): mc.closure(repair_problems.problem(), mc.Linear(), 0, repair=repair, **sizes)
        for repair in (False, True)
    }
    table = scan_table(
        {name: each.tables for name, each in studies.items()}, {name: {"repair": name} for name in studies}
    )
    assert table["ratio"].tolist() == [studies["True"].verdict(repaired=flag)["ratio"] for flag in (False, True)]
    assert table["true_error"][1] < 0.6 < 1 < table["uncertainty"][1]


def test_settings_are_all_combinations_and_have_distinct_plain_names():
    settings = scan.settings_of(["model.layers=[25, 20],[25,2, 0]", "truth.lhapdf='../a,b', A, a"])
    assert [list(setting.values.values()) for setting in settings[:2]] == [["[25, 20]", "'../a,b'"], ["[25, 20]", "A"]]
    names = {setting.name for setting in settings}
    assert len(names) == 6
    assert all(set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789_-.") and ".." not in name for name in names)


def test_whole_settings_may_have_keys_of_their_own():
    settings = scan.settings_of(["{repair: true},{model.layers: [5, 4], fits: 3}", "seed=1,2"])
    assert [setting.changes[:-1] for setting in settings[1:3]] == [
        ["repair=true", "seed=2"],
        ["model.layers=[5, 4]", "fits=3", "seed=1"],
    ]


@pytest.mark.parametrize(
    ("varied", "changes", "cause"),
    [
        (["model.noise"], {}, "takes KEY=V1,V2"),
        (["model.noise=1"], {}, "at least two settings"),
        (["model.noise=1,1.0"], {}, "the value 1.0 twice"),
        (["model.noise=1,-1"], {}, "With model.noise=-1: .*greater than 0"),
        (["model.nose=1,2"], {}, "Did you mean 'noise'"),
        (["seed=1,2", "seed=3,4"], {}, "names seed twice"),
        (["seed=1,2"], {"seed": 3}, "both set and varied"),
        (["{fits: 3},{seed: 2}"], {"seed": 3}, "both set and varied"),
        (["{fits: 3},{seed: 2}", "seed=3,4"], {}, "names seed twice"),
        (["{model.frac: 0.5},{datasets.0.frac: 0.5}"], {}, "both be called frac_0.5"),
        (["{fits: 3},4"], {}, "takes keys with values"),
        (["{fits: 3},{seed:2}"], {}, "takes keys with values"),
        (["name=a,b"], {}, "cannot take 'name'"),
        (["seed=[1,2"], {}, "The values of --vary seed"),
        ([f"{key}=2,3,4,5,6" for key in ("seed", "fits", "replicas")], {}, "up to 100 settings"),
        (["replicas=5,6"], {"truth": "measured", "flagging": None, "estimators": {}}, "needs closure tests"),
    ],
)
def test_a_mistake_in_a_scan_is_named(tmp_path, varied, changes, cause):
    line = Line(tmp_path).describe(model={"kind": "linear"}, lambdas=[1.0])
    with pytest.raises(StudyError, match=cause):
        planning.studies_of(line.card, changes, varied, tmp_path)
