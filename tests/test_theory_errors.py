"""Studies with scale variations, a measured α_s, and luminosities."""

import in_process
import numpy as np
import pandas as pd
import pytest
from lhapdf_sets import ask_lhapdf
from studies import HERA, NMC, OUT, SLAC, Workspace

import multiclosure as mc
from multiclosure.api.preflight import check_files
from multiclosure.card.card import Card
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.closure.scenarios import Scenario
from multiclosure.data import catalogue
from multiclosure.data.covariance import Covariance
from multiclosure.errors import StudyError
from multiclosure.estimators import measurements
from multiclosure.storage.results import StoredFits
from multiclosure.theory import grid, shifts
from multiclosure.theory.sources import variations

TOP = "ATLAS_TTBAR_13TEV_TOT_X-SEC"
BCDMS = "BCDMS_NC_NOTFIXED_P_EM-F2"
SMALL = {
    "name": "small",
    "datasets": [
        {"dataset": HERA, "variant": "legacy", "role": "inconsistent"},
        {"dataset": SLAC, "variant": "legacy_dw"},
        {"dataset": BCDMS, "variant": "legacy_dw"},
        {"dataset": NMC, "variant": "legacy_dw"},
        {"dataset": OUT, "variant": "legacy_dw", "role": "out"},
    ],
    "model": {"kind": "linear"},
    "lambdas": [1.0],
    "fits": 2,
    "replicas": 5,
    "estimators": {"bootstrap": 3},
}
MEASURING = {"measure": ["alpha_s"], "truth": {"qcd": {"alpha_s": 0.12}}}


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path).write(SMALL)


def test_the_linear_model_finds_a_coupling_that_is_off_its_centre():
    problem = mc.Problem.from_card("dis", **MEASURING)
    results = mc.closure(problem, mc.Linear(), fits=100, replicas=50, cores=1)
    values = [results.ensemble(fit=fit).alpha_s() for fit in range(100)]
    (found,) = measurements.calibration(
        pd.DataFrame(values, columns=["value", "error"]).assign(truth=0.12, of="dis"), ["of"]
    ).to_dict("records")
    print(found)
    assert abs(found["bias"]) < 3 * found["bias_error"] < 0.0005
    assert found["rms_pull"] == pytest.approx(1, abs=0.2)
    assert not results.tables["faults"]["inconsistent"].any()


def test_the_coupling_is_that_of_a_fit_with_one_more_parameter(workspace):
    problem = mc.Problem.from_card(workspace.card, **MEASURING)
    ensemble = mc.closure(problem, mc.Linear(), fits=2, replicas=2000, cores=1).ensemble()
    universe = ensemble.universe
    fitted = universe.problem
    mean = ensemble.mean()
    predictions, jacobian = fitted.linearise(mean)
    residuals = universe.data - predictions + jacobian @ (mean.ravel() - universe.prior_mean())
    design = np.column_stack([jacobian @ fitted.prior.root, shifts.ALPHA_S_PRIOR * fitted.slope()])
    weighed = np.linalg.solve(fitted.told(1.0).matrix(), design)
    posterior = np.linalg.inv(np.eye(design.shape[1]) + design.T @ weighed)
    expected = 0.118 + shifts.ALPHA_S_PRIOR * (posterior @ weighed.T @ residuals)[-1]
    value, error = ensemble.alpha_s()
    assert error == pytest.approx(shifts.ALPHA_S_PRIOR * np.sqrt(posterior[-1, -1]), rel=0.05)
    assert value == pytest.approx(expected, abs=0.1 * error)


def test_a_weight_leaves_the_couplings_effect_on_a_dataset_as_it_is(workspace):
    problem = mc.Problem.from_card(workspace.card, **MEASURING).in_sample
    weighted = problem.given_covariance(Scenario(1.0, HERA))
    assert weighted.systematics([shifts.ALPHA_S_LABEL])[:, 0] == pytest.approx(shifts.ALPHA_S_PRIOR * problem.slope())
    assert shifts.ALPHA_S_LABEL not in problem.distribution(1.0).noise.labels


def test_a_theory_covariance_covers_a_missing_order(workspace):
    keys = {"qcd": {"order": "nlo"}, "truth": {"qcd": {"order": "nnlo"}}}
    plain, covered = (
        mc.closure(mc.Problem.from_card(workspace.card, **keys, **more), mc.Linear(), fits=10, replicas=40, cores=1)
        for more in ({}, {"theory_covariance": {"scales": 7}})
    )
    assert np.array_equal(plain.problem.level1(1, 0), covered.problem.level1(1, 0))
    assert plain.problem.level0 == pytest.approx(mc.Problem.from_card(workspace.card).level0, rel=1e-12)
    assert plain.verdict()["verdict"] == "too small"
    assert covered.verdict()["ratio"] < plain.verdict()["ratio"] - 2 * covered.verdict()["ratio_error"]
    assert plain.tables["absorbed"].set_index("group")["share"]["in_sample"] > 0.9
    assert set(plain.tables["faults"]["fault"]) == {"theory error"}
    errors = covered.tables["theory_errors"]
    added = (covered.covariance() - plain.covariance()).to_numpy()
    assert errors["sigma"].to_numpy() ** 2 == pytest.approx(added.diagonal(), rel=1e-6)
    assert covered.plot("theory_errors").axes


def test_data_that_can_have_no_scale_variation_are_named(workspace):
    workspace.write(SMALL, datasets=[SMALL["datasets"][1], {"dataset": TOP}], theory_covariance={"scales": 3})
    notes = []
    check_files(workspace.layout().study, notes)
    assert [TOP in note and SLAC not in note for note in notes] == [True]
    with pytest.raises(StudyError, match="varies no dataset"):
        check_files(workspace.layout(datasets=[{"dataset": TOP, "frac": 1}]).study)


def varied_theory(folder, sample, factor, names):
    """The sample's tables of some datasets, with the C-factor K on them."""
    (folder / "fastkernel").mkdir(parents=True)
    (folder / "cfactor").mkdir()
    for name in names:
        about = catalogue.metadata(Card(name="x", datasets=[{"dataset": name}]).datasets[0])
        for table in np.ravel(about["theory"]["FK_tables"]):
            file = f"fastkernel/{table}.pineappl.lz4"
            (folder / file).symlink_to(sample / file)
            rows = "".join(f"{factor} 0\n" for _ in range(int(about["ndata"])))
            (folder / f"cfactor/CF_K_{table}.dat").write_text(f"{'*' * 80}\nmade up\n{'*' * 80}\n{rows}")
    return str(folder)


@pytest.fixture
def of_tables(tmp_path, reference):
    """A card of FK tables, whose varied theories differ by known factors. LHCb has no scale variations."""
    sample, lhcb = reference / "theory_sample", "LHCB_Z0_8TEV_DIELECTRON_Y"
    names = [HERA, "HERA_CC_318GEV_EP-SIGMARED", lhcb]
    listed = [
        ({"mu_f": 2, "mu_r": 2}, 1.03, names[:2]),
        ({"mu_f": 0.5, "mu_r": 0.5}, 0.99, names[:2]),
        ({"alpha_s": 0.117}, 0.98, names),
        ({"alpha_s": 0.119}, 1.02, names),
    ]
    card = SMALL | {
        "theory": varied_theory(tmp_path / "central", sample, 1, names),
        "datasets": [{"dataset": name, "cfac": ["K"]} for name in names],
        "theory_covariance": {"scales": 3},
        "measure": ["alpha_s"],
        "variations": [
            keys | {"theory": varied_theory(tmp_path / f"times {factor}", sample, factor, has)}
            for keys, factor, has in listed
        ],
    }
    return Workspace(tmp_path).write(card)


def test_varied_fk_theories_give_the_covariance_and_the_slope(of_tables):
    problem = of_tables.layout().study.load_problem()
    nc, cc, lhcb = (problem.covariance.rows[entry.dataset] for entry in problem.entries)
    relative = (problem.covariance.matrix() - problem.covariance.experimental().matrix()) / np.outer(
        *[problem.level0] * 2
    )
    assert relative[np.ix_(nc, nc)] == pytest.approx((0.03**2 + 0.01**2) / 2, rel=1e-5)
    assert relative[np.ix_(nc, cc)] == pytest.approx((0.03 - 0.01) ** 2 / 4, rel=1e-5)
    assert not relative[lhcb].any()
    assert problem.slope() == pytest.approx(20 * problem.level0, rel=1e-5)
    key = of_tables.layout().key
    changed = next((of_tables.folder / "times 1.03/cfactor").iterdir())
    changed.write_text(changed.read_text().replace("1.03", "1.04"))
    assert of_tables.layout().key != key


def test_measured_data_take_their_shifts_from_the_anchor(of_tables):
    layout = of_tables.layout(truth="measured", flagging=None, lambdas=[1], fits=25, estimators={})
    tables = in_process.analyse_stored(layout)
    stored = StoredFits(layout).problem
    assert stored.slope() == pytest.approx(20 * stored.predict(stored.truth), rel=1e-5)
    errors = tables["theory_errors"].query("dataset == @HERA")
    assert (errors["sigma"] / errors["prediction"]).to_numpy() == pytest.approx(np.sqrt(5e-4), rel=1e-5)
    in_memory = mc.fit(
        mc.Problem.from_card(of_tables.card, positivity=[], integrability=[]), mc.Linear(), replicas=5, cores=1
    )
    assert in_memory.alpha_s() == pytest.approx(tuple(tables["measurements"].loc[0, ["value", "error"]]), rel=1e-9)
    assert "The plain fit gives" in in_process.report(layout, tables)


def test_nnpdfs_varied_theories_are_found_by_their_cards():
    card = Card(
        name="x", datasets=[{"dataset": HERA}], theory=708, theory_covariance={"scales": 9}, measure=["alpha_s"]
    )
    found = variations.of_scales(card, 0.118)
    assert [found[point] for point in sorted(found)] == [704, 705, 706, 707, 709, 710, 711, 712]
    couplings = variations.of_coupling(card, 0.118)
    assert {alpha_s: float(catalogue.theory_card(theory)["alphas"]) for alpha_s, theory in couplings.items()} == {
        0.116: 0.116,
        0.12: 0.12,
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"qcd.order": "n4lo"}, "qcd.order: unknown value 'n4lo'"),
        ({"qcd.alpha_s": 118}, "qcd.alpha_s: should be less than"),
        ({"theory_covariance": {"scales": 5}}, "theory_covariance: scales: unknown value 5.*3, 7 or 9"),
        ({"theory_covariance": {"scale": 7}}, "unknown key 'scale'"),
        ({"theory_covariance": 7}, "expected {scales: 7}"),
        ({"measure": ["alphas"]}, "Did you mean 'alpha_s'"),
        ({"theory": 708, "qcd.order": "nlo"}, "'qcd.order' does nothing here"),
        ({"theory": 708, "truth.qcd.order": "nlo"}, "truth.qcd needs other tables"),
        ({"theory": "folder", "theory_covariance": {"scales": 3}}, "needs .*folder at mu_f = 2 and mu_r = 2"),
        ({"theory": "folder", "measure": ["alpha_s"]}, "an alpha_s on either side of 0.118"),
        ({"theory": 708, "measure": ["alpha_s"], "variations": [{"theory": 1, "alpha_s": 0.12}]}, "one as far above"),
        ({"measure": ["alpha_s"], "variations": [{"theory": 1, "alpha_s": 0.12}]}, "makes its own"),
        ({"report.Q": 1}, "report.Q: should be greater"),
    ],
)
def test_a_mistake_is_named(workspace, keys, message):
    with pytest.raises(StudyError, match=message):
        read_study(workspace.card, keys)


@pytest.mark.parametrize("name", ["missing-orders", "alpha-s", "new-physics"])
def test_the_shipped_cards_are_valid_and_train_in_full(name):
    study = read_study(find_card(name))
    assert study.model == type(study.model)().with_defaults(fits_pdfs=True)
    assert Covariance.of(check_files(study).measurements).n_points > 3000


INTEGRATE = """
import json, math, sys, lhapdf
lhapdf.setVerbosity(0)
names, masses, energy, xs = json.load(sys.stdin)
quarks, steps = [-5, -4, -3, -2, -1, 1, 2, 3, 4, 5], 400

def luminosities(pdf, mass):
    top, sums = math.log(energy / mass), [0, 0, 0]
    for step in range(steps):
        y = top * (2 * (step + 0.5) / steps - 1)
        one, two = (pdf.xfxQ(mass / energy * math.exp(sign * y), mass) for sign in (1, -1))
        sums[0] += one[21] * two[21]
        sums[1] += sum(one[q] * two[-q] for q in quarks)
        sums[2] += sum(one[q] for q in quarks) * sum(two[q] for q in quarks)
    return [total * 2 * top / steps / mass**2 for total in sums]

sets = [lhapdf.mkPDFs(name) for name in names]
print(json.dumps([
    [[[luminosities(pdf, mass) for mass in masses] for pdf in members] for members in sets],
    [[pdf.alphasQ(91.2) for pdf in members] for members in sets],
    [sets[0][1].xfxQ(21, x, 100.0) for x in xs],
]))
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("lhc")).write(SMALL | MEASURING, replicas=3, repair=True)
    workspace.multiclosure("run")
    workspace.multiclosure("export", "--all", "--out", "small", "--data", "all.csv")
    return workspace


def test_luminosities_equal_an_integration_of_the_exported_sets_in_lhapdf(exported):
    results = mc.open_results(exported.root)
    ours = results.ensemble(fit=1).luminosities()
    masses = ours.loc["gg"].index.tolist()
    x = grid.X[grid.X > 1e-4][:-8]
    question = [["small_fit1", "small_truth"], masses, 13600, x.tolist()]
    (of_fit, (of_truth,)), couplings, gluon = ask_lhapdf(INTEGRATE, question, exported.folder / "small")
    theirs = np.transpose(of_fit[1:]).reshape(ours.shape)
    table = exported.table("luminosities").query("fit == 1")
    print("Largest differences:", np.abs(ours / theirs - 1).max(axis=None))
    assert ours.to_numpy() == pytest.approx(theirs, rel=5e-3)
    assert table["truth"].to_numpy() == pytest.approx(np.transpose(of_truth).ravel(), rel=5e-3)
    assert table[["mean", "std"]].to_numpy() == pytest.approx(ours.agg(["mean", "std"], axis=1).to_numpy(), rel=1e-9)
    value = exported.table("measurements")["value"][1]
    assert [np.mean(couplings[0][1:]), couplings[1][0]] == pytest.approx([value, 0.12], rel=1e-4)
    evolved = results.evolved(100, fit=1).loc["g"].loc[x]
    assert evolved[0].to_numpy() == pytest.approx(gluon, rel=5e-3)
    at_report_q = exported.table("evolved_pdfs").query("fit == 1 and flavour == 'g'").set_index("x")["mean"][x]
    assert at_report_q.to_numpy() == pytest.approx(evolved.mean(axis=1).to_numpy())


def test_the_verdict_judges_luminosities_and_the_report_shows_them(exported):
    checks = exported.table("checks").query("kind == 'luminosity'")
    assert {"gg", "qqbar", "qq"} == set(checks["channel"])
    assert exported.table("verdicts")["worst_luminosity"][0] in set(checks["name"])
    page = (exported.root / "report.html").read_text()
    assert all(f'id="{name}"' in page for name in ("figure-luminosities", "figure-coupling", "table-higgs"))
    assert pd.read_csv(exported.folder / "all.csv")["fit"].value_counts().nunique() == 1


def test_a_scale_outside_the_evolution_is_refused(exported):
    ensemble = mc.open_results(exported.root).ensemble()
    with pytest.raises(StudyError, match=r"evolved from 1\.65 to 100,000 GeV, and not to 1 GeV"):
        ensemble.evolved(1)
    with pytest.raises(StudyError, match="needs x outside"):
        ensemble.luminosities([20_000])
    assert "takes only --out" in exported.multiclosure("export", "--truth", "--fit", 1, "--out", "x", fails=True)
