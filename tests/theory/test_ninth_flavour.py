"""V15, in the built-in theory and in real ones."""

import subprocess
import sys

import numpy as np
import pytest

from multiclosure.card.data import DatasetInput
from multiclosure.data.commondata import load_points
from multiclosure.theory import bases, fktables, grid, pdfs, regrid
from multiclosure.theory.builtin import tables

NINE = bases.WITH_V15
BASES = bases.USUAL, NINE
CHARM, ANTICHARM = "NNPDF_POS_100GEV_XCQ", "NNPDF_POS_100GEV_XCB"


def asymmetric_partons(x):
    """Return x·f (partons, x) at Q0, with far more charm than anticharm."""
    sea = 0.2 * x**-0.1 * (1 - x) ** 7
    valence = x**0.8 * (1 - x) ** 3
    by_code = {21: 9 * sea, 1: sea + 2 * valence, 2: sea + 5 * valence, 4: sea / 5 + valence, -4: sea / 5}
    return np.array([by_code.get(code, sea * (abs(code) < 5)) for code in grid.PARTONS])


def test_the_flavours_hold_every_parton_but_bottom():
    partons = asymmetric_partons(grid.X)
    assert NINE.to_partons @ NINE.from_partons @ partons == pytest.approx(partons)
    assert NINE.to_partons @ pdfs.builtin_truth(NINE) == pytest.approx(grid.TO_PARTONS @ pdfs.builtin_truth())


def test_without_an_asymmetry_the_predictions_are_those_of_eight_flavours():
    names = ["NUTEV_CC_NOTFIXED_FE_NB-SIGMARED", "NMC_NC_NOTFIXED_EM-F2", "NNPDF_INTEG_3GEV_XT8", "D0_Z0_1P96TEV_ZRAP"]
    usual, nine = tables.load(names), tables.load(names, NINE)
    for name in names:
        tolerance = 10 * tables.TOLERANCE if usual[name].is_hadronic else 1e-12
        expected = usual[name].predict(pdfs.builtin_truth())
        assert nine[name].predict(pdfs.builtin_truth(NINE)) == pytest.approx(expected, rel=tolerance), name


DIRECT = """
import sys, hoppet, numpy as np
from scipy.interpolate import CubicSpline
from multiclosure.theory.evolution import hoppet_calls, qcd
given = np.load(sys.argv[1])
spline = CubicSpline(np.log(given["nodes"]), np.pad(given["partons"].T, [(0, 0), (1, 1)]))
hoppet_calls.start(qcd.Qcd())
hoppet.CachedEvolve(lambda x, _: spline(np.log(x)).tolist())
np.save(sys.argv[2], [hoppet.Eval(x, 100.0) for x in given["x"].tolist()])
"""


def test_charm_and_anticharm_at_100_gev_equal_hoppets(tmp_path):
    x = load_points(DatasetInput(dataset=CHARM))["x"][:17]
    nodes = np.append(grid.nodes(500), 1)
    np.savez(tmp_path / "in.npz", x=x, nodes=nodes, partons=asymmetric_partons(nodes))
    subprocess.run([sys.executable, "-c", DIRECT, tmp_path / "in.npz", tmp_path / "out.npy"], check=True)
    direct = np.load(tmp_path / "out.npy")
    pdf = NINE.from_partons @ asymmetric_partons(grid.X)
    for observable, code in zip(tables.load([CHARM, ANTICHARM], NINE).values(), (4, -4), strict=True):
        assert observable.predict(pdf)[:17] == pytest.approx(direct[:, 6 + code], rel=1e-3)


@pytest.mark.parametrize("name", ["HERA_CC_318GEV_EP-SIGMARED", "LHCB_Z0_8TEV_DIELECTRON_Y"])
def test_a_real_table_sees_the_asymmetry_through_the_fits_grid(reference, name):
    real = fktables.read(DatasetInput(dataset=name), reference / "theory_sample")
    rows = np.arange(5, 10)

    def all_partons(x):
        by_code = dict(zip(grid.PARTONS, asymmetric_partons(x), strict=True))
        return np.array([[by_code.get(code, 0 * x) for code in fktables.ALL_PARTONS]])

    (expected,) = real.predict(all_partons, rows)
    partons = asymmetric_partons(grid.X)
    usual, nine = (regrid.regrid(name, real, rows, each).predict(each.from_partons @ partons) for each in BASES)
    assert nine == pytest.approx(expected, rel=1e-4)
    assert np.abs(usual - expected).max() > 5 * np.abs(nine - expected).max()
