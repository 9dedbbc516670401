"""The built-in theory at other orders and couplings, and its scale variations."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from multiclosure.card.card import Card
from multiclosure.card.data import Truth
from multiclosure.data import labels
from multiclosure.theory import grid, pdfs, shifts
from multiclosure.theory.bases import USUAL
from multiclosure.theory.builtin import massive, massless, partons, scale_variations, tables
from multiclosure.theory.builtin.structure import StructureFunctions
from multiclosure.theory.evolution import operator
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.sources import theory_of

POINTS = np.array([[1e-4, 5.0], [3e-3, 5.5], [0.05, 300.0], [0.4, 5.0], [0.65, 2e4]])
"""Each x and Q². Twice each Q has the same number of active quarks."""

DIRECT = """
import sys, hoppet, numpy as np
from multiclosure.theory import grid
from multiclosure.theory.evolution import hoppet_calls, qcd
loops, points = int(sys.argv[2]), np.load(sys.argv[1])
hoppet_calls.start(qcd.Qcd(loops))
hoppet.StartStrFctExtended(loops, -1, hoppet.scale_choice_Q, 0.0, True, 80.4, 91.2)
hoppet.CachedEvolve(hoppet.BenchmarkPDFunpol)
found = []
for mu_r in 1.0, 2.0:
    hoppet.InitStrFct(loops, False, mu_r, 1.0)
    direct, x = np.array([hoppet.StrFctNoMu(x, q2 ** 0.5) for x, q2 in points]).T, points[:, 0]
    found.append([direct[hoppet.iF2EM], 2 * x * direct[hoppet.iF1EM], direct[hoppet.iF2Wp],
                  2 * x * direct[hoppet.iF1Wp], x * direct[hoppet.iF3Wp]])
pdf = grid.FROM_PARTONS @ np.array([hoppet.BenchmarkPDFunpol(x, grid.Q0)[1:-1] for x in grid.X]).T
np.savez(sys.argv[1] + ".npz", found=found, pdf=pdf)
"""


def massless_structure_functions(structure):
    """F2 and 2xF1 of the photon, and F2, 2xF1 and xF3 of the W⁺, at the POINTS."""
    found = []
    for couplings in partons.CHARGES[np.abs(np.arange(-5, 6))] ** 2, partons.select(1, 3, -2, -4):
        f2, fl, xf3 = structure.light(couplings, couplings * partons.QUARK_SIGN, *POINTS.T, target_mass=0)[..., 0]
        found += [f2, f2 - fl]
    return np.array([*found, xf3])


@pytest.mark.parametrize("loops", [1, 2, 3, 4])
def test_each_order_equals_hoppet_run_on_the_pdf_itself(tmp_path, loops):
    np.save(tmp_path / "points.npy", POINTS)
    subprocess.run([sys.executable, "-c", DIRECT, tmp_path / "points.npy", str(loops)], check=True, capture_output=True)
    direct = np.load(tmp_path / "points.npy.npz")
    evolved = operator.load(Qcd(loops), USUAL).applied_to(direct["pdf"][None])
    for mu_r, expected in zip((1, 2), direct["found"], strict=True):
        varied = scale_variations.AtOtherScale(evolved, mu_r)
        ours = massless_structure_functions(StructureFunctions(evolved.matrices, varied.powers[..., None], [False]))
        assert ours == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("loops", [2, 3, 4])
def test_our_own_evolution_between_two_scales_is_hoppets(loops):
    evolved = operator.load(Qcd(loops), USUAL).applied_to(pdfs.builtin_truth()[None])
    for n_flavours, start, end in (4, 4.0, 2.0), (5, 10.0, 20.0):
        (alpha_s, before), (expected_alpha_s, expected) = evolved.at(start), evolved.at(end)
        splitting, beta = massless.load(loops).splitting(n_flavours), scale_variations.beta_function(n_flavours)[:loops]
        a, after = scale_variations.evolve(
            np.array([alpha_s / (2 * np.pi)]), before.reshape(1, -1, 1), splitting, beta, 2 * np.log(end / start)
        )
        assert 2 * np.pi * a[0] == pytest.approx(expected_alpha_s, rel=1e-4)
        seen = (grid.X > 1e-5) & (grid.X < 0.5)
        assert after.reshape(expected.shape)[:, seen] == pytest.approx(expected[:, seen], rel=2e-3, abs=2e-4)


@pytest.mark.parametrize("loops", [1, 2, 3, 4])
def test_what_an_expansion_leaves_out_is_of_the_next_order(loops):
    generator = np.random.default_rng(loops)
    splitting, beta = generator.normal(size=(loops, 3, 3)), scale_variations.beta_function(4)[:loops]
    a, start = np.array([0.01, 0.005]), np.ones((2, 3, 1))
    exact_a, exact = scale_variations.evolve(a, start, splitting, beta, 1.4)
    missing = np.linalg.norm(scale_variations.expanded_evolution(a, start, splitting, beta, 1.4) - exact, axis=(1, 2))
    assert np.log2(missing[0] / missing[1]) == pytest.approx(loops, abs=0.25)
    for power in range(1, loops):
        missing = scale_variations.expanded_powers(a, beta, 1.4)[power] - exact_a**power
        assert np.log2(missing[0] / missing[1]) == pytest.approx(loops, abs=0.25)


def test_pair_production_at_first_order_is_the_textbooks():
    """Witten's coefficient function of F2, integrated with a simple gluon."""
    from scipy.integrate import quad

    scale, node = 3, 30
    x, epsilon = grid.X[node], (1.51 / operator.Scales().q[scale]) ** 2

    def integrand(z):
        beta = np.sqrt(1 - 4 * epsilon * z / (1 - z))
        of_log = z**2 + (1 - z) ** 2 + 4 * epsilon * z * (1 - 3 * z) - 8 * (epsilon * z) ** 2
        return (of_log * 2 * np.arctanh(beta) + beta * ((8 - 4 * epsilon) * z * (1 - z) - 1)) * (1 - x / z) ** 5

    ours = massive.load(1.51).exact[1, 0, scale, 0, node] @ (1 - grid.X) ** 5
    assert ours == pytest.approx(quad(integrand, x, 1 / (1 + 4 * epsilon), limit=200)[0], rel=1e-4)


def test_hadronic_data_follow_the_coupling_and_keep_their_factors():
    top = "ATLAS_TTBAR_13TEV_TOT_X-SEC"
    truth, other = pdfs.builtin_truth(), Qcd(alpha_s=0.12)
    changes = [
        (load([top], USUAL, other)[top].predict(truth) / load([top])[top].predict(truth)).item()
        for load in (tables.load, tables.load_unnormalised)
    ]
    assert changes[0] == pytest.approx(changes[1], rel=1e-9)
    assert 1.01 < changes[0] < (0.12 / 0.118) ** 2  # α_s², less what a faster evolution takes from the gluon


def covariance_by_the_formula(points, first, second, *, same_process):
    """Eqs. (4.9) to (4.20) of arXiv:1906.10698, with a sign for each of the two scales' factors."""

    def term(*signs):
        sums = [
            sum(deltas[tuple({"+": 2, "-": 0.5, "0": 1}[sign] for sign in both)] for both in signs)
            for deltas in (first, second)
        ]
        return np.outer(*sums)

    if same_process:
        listed = {3: "++ --", 7: "+0 -0 0+ 0- ++ --", 9: "+0 -0 0+ 0- ++ +- -+ --"}[points].split()
        return sum(map(term, listed)) / {3: 2, 7: 3, 9: 4}[points]
    if points == 3:
        return term("++", "--") / 4
    if points == 7:
        return (2 * (term("+0") + term("-0")) + term("0+", "0-") + term("++", "--")) / 6
    return (2 * term("+0", "++", "+-") + 2 * term("-0", "-+", "--") + 3 * term("0+", "0-")) / 24


@pytest.mark.parametrize("points", [3, 7, 9])
def test_the_systematics_add_up_to_the_prescription(points):
    generator = np.random.default_rng(points)
    processes = ["DIS NC", "DIS NC", "DIS CC"]
    deltas = [{point: generator.normal(size=4) for point in shifts.varied_points(points)} for _ in processes]
    found = [shifts.systematics(points, process, each) for process, each in zip(processes, deltas, strict=True)]
    for other, process in enumerate(processes):
        ours = sum(np.outer(found[0][label], found[other][label]) for label in found[0].keys() & found[other].keys())
        expected = covariance_by_the_formula(points, deltas[0], deltas[other], same_process=process == "DIS NC")
        assert ours == pytest.approx(expected)


@pytest.mark.parametrize("order", ["nlo", "nnlo"])
def test_scale_uncertainties_have_the_size_of_nnpdfs(reference, order):
    real = pd.read_csv(reference / "scale_variations.csv").query("order == @order")
    names = [name for name in labels.DIS if name in set(real["dataset"])]
    keys = {"qcd": {"order": order}, "theory_covariance": {"scales": 7}}
    theory = theory_of(Card(name="scales", datasets=[{"dataset": name} for name in names], **keys))
    pdf = pdfs.load_truth(Truth(lhapdf=str(reference / "NNPDF40_nnlo_as_01180"), member=0))
    found = theory.shifts(theory.card.datasets, pdf)
    ratios = []
    for name, observable in theory.after_cuts(theory.card.datasets).items():
        ours = np.median(np.linalg.norm(list(found[name].values()), axis=0) / observable.predict(pdf))
        rows = real[real["dataset"] == name]
        deltas = [rows[f"f{mu_f:g}_r{mu_r:g}"] / rows["f1_r1"] - 1 for mu_f, mu_r in shifts.varied_points(7)]
        theirs = np.median(np.sqrt(np.sum(np.square(deltas), axis=0) / 3))
        ratios.append(ours / theirs)
        print(f"{order} {name}: {ours:.2%}, and NNPDF's {theirs:.2%}: ratio {ratios[-1]:.2f}")
    assert len(ratios) == 18
    assert np.sum(np.abs(np.log2(ratios)) < 1) >= 15
