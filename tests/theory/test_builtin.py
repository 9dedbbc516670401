import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from multiclosure.card.constraints import NNPDF40_POSITIVITY
from multiclosure.card.data import DatasetInput, Truth
from multiclosure.data import commondata, labels
from multiclosure.data.covariance import Covariance
from multiclosure.theory import bilinear, grid, pdfs
from multiclosure.theory.bases import USUAL
from multiclosure.theory.builtin import bins, collisions, tables
from multiclosure.theory.evolution import operator
from multiclosure.theory.evolution.qcd import Qcd


@pytest.fixture(scope="module")
def hadronic():
    return tables.load(labels.HADRONIC)


@pytest.fixture(scope="module")
def nnpdf40(reference):
    return pdfs.load_truth(Truth(lhapdf=str(reference / "NNPDF40_nnlo_as_01180"), member=0))


def mismatches(theory, reference):
    """Per set, the median over points of rms(s − s_real)/rms(s_real), where s is a replica's relative shift, or for
    an asymmetry its absolute one."""
    with np.load(reference / "responses.npz") as archive:
        real = dict(archive)
    partons = real["xf"][:, [real["pids"].tolist().index(code) for code in grid.PARTONS]]
    replicas = grid.FROM_PARTONS @ CubicSpline(np.log(real["xgrid"]), partons, axis=-1)(np.log(grid.X))
    result = {}
    for name in theory.keys() & real.keys():
        _, ours, theirs = np.intersect1d(theory[name].index, real[f"{name}:index"], return_indices=True)
        both = theory[name].predict(replicas)[:, ours], real[name][:, theirs]
        s, s_real = ((p[1:] - p[0]) / (1 if name.endswith("ASY") else p[0]) for p in both)
        result[name] = np.median(np.linalg.norm(s - s_real, axis=0) / np.linalg.norm(s_real, axis=0))
    return result


def test_the_theory_responds_to_the_pdf_as_nnpdfs_does(theory, reference):
    found = mismatches(theory, reference)
    assert {name.split("_")[0] for name in theory.keys() - found.keys()} == {"CHORUS"}
    for name in sorted(found):
        print(f"{name}: mismatch {found[name]:.3f}")
        inclusive_hera = name.startswith("HERA") and "EAVG" not in name
        if name in labels.DIS:
            assert found[name] <= (0.03 if inclusive_hera else 0.25), name
        else:
            assert found[name] <= 0.2, name


def test_the_hadronic_theory_responds_and_predicts_as_nnpdfs_does(hadronic, reference, nnpdf40):
    found = mismatches(hadronic, reference)
    real = pd.read_csv(reference / "predictions.csv").set_index(["dataset", "index"])["prediction"]
    for name, observable in hadronic.items():
        ratio = observable.predict(nnpdf40) / real[name][observable.index].to_numpy() if name in real else np.nan
        print(f"{name}: mismatch {found.get(name, np.nan):.2f}, ratio {np.median(ratio):.2f}")
        assert not abs(np.median(ratio) - 1) > 0.25, name
    print(f"Median mismatch of {len(found)} sets: {np.median(list(found.values())):.3f}")
    assert len(found) == 46
    assert np.median(list(found.values())) <= 0.25
    assert max(found.values()) <= 0.6


def test_leading_order_has_the_units_of_each_dataset():
    """Missing orders are less than a factor 2.2. A wrong unit or bin width would mostly be more."""
    for name, observable in tables.load_unnormalised(labels.HADRONIC).items():
        measured = commondata.load_points(DatasetInput(dataset=name))["value"][observable.index]
        assert 0.8 < np.median(measured / observable.predict(pdfs.builtin_truth())) < 2.2, name


def test_normalised_predictions_of_the_truth_describe_the_measurements(hadronic):
    """The sizes of additive uncertainties only make sense beside predictions of the right size."""
    for name, observable in hadronic.items():
        measurement = commondata.load_dataset(
            DatasetInput(dataset=name, variant="legacy" if "LJ_2016" in name else None)
        )
        allowed = np.hypot(np.sqrt(np.diag(Covariance.of([measurement]).matrix())), 0.05 * measurement.values)
        assert np.median(np.abs(observable.predict(pdfs.builtin_truth()) - measurement.values) / allowed) < 1.5, name


@pytest.fixture(scope="module")
def jet_matrices():
    """The uncompressed cross sections of every 30th bin of ATLAS's inclusive jets."""
    loaded = operator.load(Qcd(), USUAL)
    return [collisions.matrix(loaded, point.numerator[0]) for point in bins.of("ATLAS_1JET_8TEV_R06_PTY")[::30]]


@pytest.mark.parametrize("tolerance", [1e-4, 1e-6])
def test_compression_keeps_the_predictions(nnpdf40, jet_matrices, tolerance):
    observable = bilinear.compress("jets", np.arange(len(jet_matrices)), jet_matrices, [], tolerance)
    expected = [nnpdf40.ravel() @ matrix @ nnpdf40.ravel() for matrix in jet_matrices]
    assert observable.predict(nnpdf40) == pytest.approx(expected, rel=10 * tolerance)


def test_the_truths_gluon_and_antiquarks_are_close_to_nnpdfs(nnpdf40):
    """Where jets and Drell-Yan data probe them."""
    ours, theirs = (
        grid.TO_PARTONS @ pdf @ grid.interpolation(np.geomspace(0.01, 0.3, 20)).T
        for pdf in (pdfs.builtin_truth(), nnpdf40)
    )
    for code in 21, -1, -2:
        ratio = ours[grid.PARTONS.index(code)] / theirs[grid.PARTONS.index(code)]
        print(f"{code}: {ratio.min():.2f} to {ratio.max():.2f} times NNPDF4.0")
        assert ratio == pytest.approx(1, abs=0.25)


def test_predictions_are_close_to_nnpdfs(theory, reference, nnpdf40):
    real = pd.read_csv(reference / "predictions.csv").set_index(["dataset", "index"])["prediction"]
    for name in labels.DIS:
        ratio = theory[name].predict(nnpdf40) / real[name][theory[name].index].to_numpy()
        print(f"{name}: ratio {np.median(ratio):.3f}, from {ratio.min():.2f} to {ratio.max():.2f}")
        assert np.median(ratio) == pytest.approx(1, abs=0.05 if "NUTEV" in name else 0.015), name
        if name.startswith("HERA"):
            assert ratio == pytest.approx(1, abs=0.05), name


def test_the_truths_gluon_is_near_nnpdfs_down_to_small_x(nnpdf40):
    gluon = grid.FLAVOURS.index("g")
    at_x = grid.interpolation(np.geomspace(1e-3, 0.4, 60))
    ratio = at_x @ pdfs.builtin_truth()[gluon] / (at_x @ nnpdf40[gluon])
    print(f"The gluon is {ratio.min():.2f} to {ratio.max():.2f} times NNPDF4.0's")
    assert ratio == pytest.approx(1, abs=0.35)
    assert pdfs.builtin_truth()[gluon][grid.X < 0.4].min() > 0


def test_the_truth_obeys_the_sum_rules_and_positivity(theory):
    truth = pdfs.builtin_truth()
    lnx, values = np.log(np.append(grid.X, 1)), np.pad(truth, [(0, 0), (0, 1)])
    momentum = CubicSpline(lnx, (values[0] + values[1]) * np.exp(lnx)).integrate(lnx[0], 0)
    valence = CubicSpline(lnx, values[2:5].T).integrate(lnx[0], 0)
    assert [momentum, *valence] == pytest.approx([1, 3, 1, 3], abs=1e-3)
    for name in NNPDF40_POSITIVITY:
        assert theory[name].predict(truth).min() > -1e-8, name


def test_the_grid_interpolates_and_integrates_a_valence_shape():
    def shape(x):
        return x**0.5 * (1 - x) ** 3

    x = np.concatenate([np.geomspace(1e-9, 0.1, 200), np.linspace(0.1, 0.9, 200)])
    assert grid.interpolation(x) @ shape(grid.X) == pytest.approx(shape(x), rel=1e-3)
    assert grid.QUADRATURE @ shape(grid.X) == pytest.approx(32 / 35 - 2 * 1e-9**0.5, rel=1e-5)
    assert not grid.interpolation(np.array([1.0, 1.3])).round(12).any()
