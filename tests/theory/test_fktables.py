"""Real FK tables: the reference sample, and tables written here for the operations that it lacks."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from own_data import write_dataset, write_table
from studies import NMC, QUICK, Workspace
from typer_app import invoke

from multiclosure.api.preflight import check_files
from multiclosure.card.data import DatasetInput, Truth
from multiclosure.card.study import Study
from multiclosure.data import commondata
from multiclosure.errors import StudyError
from multiclosure.theory import fktables, grid, pdfs, regrid, sources

SET, E906 = "NNPDF40_nnlo_as_01180", "DYE906_Z0_120GEV_DW_PDXSECRATIO"


@pytest.fixture(scope="module")
def expected(reference):
    return pd.read_csv(reference / "theory_sample/expected.csv").set_index(["dataset", "index", "member"])["prediction"]


@pytest.fixture(scope="module")
def card(reference, reference_datasets, expected):
    names = expected.index.unique("dataset")
    rows = [row for row in reference_datasets if row["name"] in names]
    return {
        "name": "small",
        "theory": str(reference / "theory_sample"),
        "datasets": [
            {"dataset": row["name"], "variant": row["variant"] or None, "cfac": row["cfac"].split()} for row in rows
        ],
        "positivity": [name for name in names if "_POS_" in name],
        "integrability": [name for name in names if "_INTEG_" in name],
    }


def test_predict_matches_validphys(tmp_path, reference, card, expected):
    invoke(Workspace(tmp_path).write(card), "predict", "--pdf", reference / SET, "--out", "p.csv")
    found = pd.read_csv(tmp_path / "p.csv").set_index(["dataset", "index", "member"])["prediction"]
    assert set(found.index) == set(expected.index)
    errors = (found - expected).abs().groupby("dataset").max() / expected.abs().groupby("dataset").max()
    assert len(errors) == 30
    assert errors.max() < 1e-5, errors.sort_values().tail()


def test_the_fits_forward_map_agrees_with_validphys(reference, card, expected):
    """The fit's grid stands between them, so this is as good as interpolation is."""
    study, truth = Study(**card), pdfs.load_truth(Truth(lhapdf=str(reference / SET), member=1))
    for name, observable in (
        sources.theory_of(study).after_cuts([*study.datasets, *sources.theory_of(study).constraint_entries]).items()
    ):
        real = expected[name][:, 1][observable.index].to_numpy()
        print(name, len(observable.numerator), np.abs(observable.predict(truth) - real).max() / np.abs(real).max())
        assert observable.predict(truth) == pytest.approx(real, abs=1e-3 * np.abs(real).max()), name


X = np.array([0.01, 0.05, 0.2, 0.5])
FORMULAS = {
    "NULL": (1, lambda t: t[0]),
    "ADD": (2, lambda t: t[0] + t[1]),
    "SMT": (10, sum),
    "RATIO": (2, lambda t: t[0] / t[1]),
    "ASY": (2, lambda t: (t[0] - t[1]) / (t[0] + t[1])),
    "SMN": (4, lambda t: (t[0] + t[1]) / (t[2] + t[3])),
    "COM": (20, lambda t: sum(t[:10]) / sum(t[10:])),
}


def by_hand(table, x):
    """Convolve an FK table (rows, 2 channels, x[, x]) with Σ and g of the built-in truth, as f and not x·f."""
    singlet, gluon = pdfs.builtin_truth()[:2] @ grid.interpolation(x).T / x
    if table.ndim == 3:
        return table[:, 0] @ singlet + table[:, 1] @ gluon
    return singlet @ table[:, 0] @ gluon + gluon @ table[:, 1] @ gluon


def both_routes(entry, index):
    """Predict for the built-in truth from the FK tables as they are, and from the forward map on the fit's grid."""
    tables = fktables.read(entry, Path(entry.folder))
    truth = pdfs.builtin_truth()
    partons = np.zeros((14, grid.NODES))
    partons[[fktables.ALL_PARTONS.index(code) for code in grid.PARTONS]] = grid.TO_PARTONS @ truth
    direct = tables.predict(lambda x: (partons @ grid.interpolation(x).T)[None], index)[0]
    return direct, regrid.regrid(entry.dataset, tables, index).predict(truth)


@pytest.mark.parametrize("hadrons", [1, 2])
@pytest.mark.parametrize("operation", FORMULAS)
def test_each_operation(tmp_path, operation, hadrons):
    count, formula = FORMULAS[operation]
    generator = np.random.default_rng(0)
    shape = (3, 2, 4) if hadrons == 1 else (3, 2, 4, 4)
    tables = [size * generator.uniform(1, 2, shape) for size in range(1, count + 1)]
    folder = write_dataset(
        tmp_path, 3, {"operation": operation.lower(), "FK_tables": [[f"T{k}"] for k in range(count)]}
    )
    for k, table in enumerate(tables):
        write_table(folder / f"T{k}", table, X)
    for found in both_routes(DatasetInput(dataset="MY_SET_OBS", folder=str(folder)), np.array([0, 2])):
        assert found == pytest.approx(formula([by_hand(table, X) for table in tables])[[0, 2]], rel=1e-5)


def test_shifts_factors_unequal_grids_and_a_denominator_of_one_point(tmp_path):
    generator = np.random.default_rng(0)
    a, b, total = (generator.uniform(1, 2, (rows, 2, nodes, nodes)) for rows, nodes in ((2, 4), (2, 3), (1, 4)))
    recipe = {"operation": "RATIO", "FK_tables": [["A", "B"], ["TOTAL"]], "shifts": {"B": 1}, "normalization": {"B": 3}}
    folder = write_dataset(tmp_path, 5, recipe)
    for name, table, x, factors in ("A", a, X, [1, 2]), ("B", b, 1.1 * X[1:], [3, 4]), ("TOTAL", total, X, [5]):
        write_table(folder / name, table, x, width=2.0)
        (folder / f"CF_QCD_{name}.dat").write_text(
            "*****\r\nA header\r\n*****\r\n" + "".join(f"{k} 0\r\n" for k in factors)
        )
    numerator = np.concatenate([by_hand(a, X) * [1, 2], 3 * by_hand(b, 1.1 * X[1:]) * [3, 4]])
    for found in both_routes(DatasetInput(dataset="MY_SET_OBS", folder=str(folder), cfac=["QCD"]), np.array([1, 3, 4])):
        assert found == pytest.approx(numerator[1:] / (5 * by_hand(total, X)), rel=1e-5)


def truncate(path, _):
    path.write_bytes(path.read_bytes()[:2000])


@pytest.mark.parametrize(
    ("file", "fault", "message"),
    [
        ("fastkernel/NMC_NC_EM_D_F2.pineappl.lz4", lambda path, _: path.unlink(), "is missing"),
        ("fastkernel/NMC_NC_EM_D_F2.pineappl.lz4", truncate, "is cut short"),
        (
            "fastkernel/NMC_NC_EM_D_F2.pineappl.lz4",
            lambda _, stem: write_table(stem, np.ones((259, 2, 4)), X),
            "259 bins",
        ),
        (
            "fastkernel/NMC_NC_EM_D_F2.pineappl.lz4",
            lambda _, stem: write_table(stem, np.ones((260, 2, 4)), X, q0=1),
            "Q0 = 1 GeV",
        ),
        (
            "fastkernel/NMC_NC_EM_D_F2.pineappl.lz4",
            lambda _, stem: write_table(stem, np.zeros((260, 2, 4)), X),
            "is empty",
        ),
        ("cfactor/CF_ACC_DYE906R_P_bin_3.dat", lambda path, _: path.unlink(), "is missing"),
        ("cfactor/CF_ACC_DYE906R_P_bin_3.dat", lambda path, _: path.write_text("***\n***\n1 0\n"), "has 1 factors"),
    ],
)
def test_a_bad_file_stops_the_study_and_is_named(tmp_path, reference, capfd, file, fault, message):
    theory = shutil.copytree(reference / "theory_sample", tmp_path / "theory", copy_function=shutil.copyfile)
    (theory / file).parent.chmod(0o755)
    fault(theory / file, theory / file.removesuffix(".pineappl.lz4"))
    entries = [{"dataset": NMC, "variant": "legacy"}, {"dataset": E906, "variant": "legacy", "cfac": ["ACC"]}]
    study = Workspace(tmp_path).write(QUICK, theory="theory", datasets=entries)
    with pytest.raises(StudyError, match=message) as caught:
        check_files(study.layout().study)
    assert file in str(caught.value)
    assert "panicked" not in capfd.readouterr().err


def test_a_dataset_with_no_cuts_of_its_own_takes_the_cards():
    name = "CMS_TTBAR_13TEV_2L_DIF_PTT"
    assert len(commondata.kept_rows(DatasetInput(dataset=name))) == 6
    assert len(commondata.kept_rows(DatasetInput(dataset=name, cuts={}))) == 6
    assert commondata.kept_rows(
        DatasetInput(dataset=name, cuts={"pT_t": {"min": 100}, "index": {"max": 4}})
    ).tolist() == [2, 3, 4]
    with pytest.raises(StudyError, match="Did you mean 'pT_t'"):
        commondata.kept_rows(DatasetInput(dataset=name, cuts={"pt": {"min": 100}}))


def test_changed_dis_cuts_reach_the_data_and_the_built_in_theory(theory):
    study = Study(
        **yaml.safe_load(f"{{name: a, datasets: [{{dataset: {NMC}, variant: legacy}}], cuts: {{q2min: 3, w2min: 20}}}}")
    )
    points, observable = (
        commondata.load_points(study.datasets[0]),
        sources.theory_of(study).after_cuts(list(study.datasets))[NMC],
    )
    wanted = np.flatnonzero((points["Q2"] > 3) & (points["Q2"] * (1 / points["x"] - 1) > 20))
    assert (
        commondata.load_dataset(study.datasets[0], sources.theory_of(study).conditions).index.tolist()
        == observable.index.tolist()
        == wanted.tolist()
    )
    shared = np.intersect1d(wanted, theory[NMC].index)
    assert 0 < len(shared) < len(wanted)
    assert np.array_equal(observable.at(shared).numerator, theory[NMC].at(shared).numerator)
