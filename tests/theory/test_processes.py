"""Each matrix element against a closed form or a published value."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate

from multiclosure.theory import grid, pdfs
from multiclosure.theory.bases import USUAL
from multiclosure.theory.builtin import collisions, constraints, matrix_elements, phase_space, structure
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.matrix_elements import Current
from multiclosure.theory.builtin.phase_space import Region
from multiclosure.theory.evolution import operator
from multiclosure.theory.evolution.qcd import Qcd
from multiclosure.theory.forward import Observable

G2 = 4 * np.pi * 0.1
GAUSS_ROOTS, GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(400)


def squared(process, first, second, s, t, u):
    """|M|² of a process for the partons with the PDG codes `first` and `second`."""
    events = SimpleNamespace(s=np.atleast_1d(s) * 1.0, t=np.atleast_1d(t) * 1.0, u=np.atleast_1d(u) * 1.0)
    at = grid.PARTONS.index(first), grid.PARTONS.index(second)
    return sum(beams[at] * values for beams, values in process(events, G2))


def partonic(process, first, second, s, m3=0.0, m4=0.0, side=(-1, 1)):
    """σ in GeV⁻², for the cosines between parton 1 and particle 3 in `side`."""
    cosine = np.mean(side) + np.ptp(side) / 2 * GAUSS_ROOTS
    p = np.sqrt((s - (m3 + m4) ** 2) * (s - (m3 - m4) ** 2) / (4 * s))
    t, u = (m3**2 - np.sqrt(s) * (np.hypot(p, m3) - sign * p * cosine) for sign in (1, -1))
    values = squared(process, first, second, np.full_like(t, s), t, u)
    return GAUSS_WEIGHTS @ values * np.ptp(side) / 2 * p * np.sqrt(s) / (16 * np.pi * s**2)


@pytest.mark.parametrize(
    ("first", "second", "published"),
    [
        (2, 1, 2.22),
        (2, 2, 3.26 / 2),
        (2, -2, 2.59 + 4 * 0.22 + 1.04 / 2),
        (21, -3, 6.11),
        (21, 21, 30.4 / 2 + 5 * 0.15),
    ],
)
def test_jets_at_right_angles_have_the_values_of_combridge_kripfganz_and_ranft(first, second, published):
    assert squared(matrix_elements.jets, first, second, 2, -1, -1) / (2 * G2**2) == pytest.approx(published, rel=4e-3)


def test_top_pairs_have_their_total_cross_sections():
    s = 500.0**2
    rho, unit = 4 * sm.TOP_MASS**2 / s, np.pi * 0.1**2 / s
    beta = np.sqrt(1 - rho)
    fusion = (1 + rho + rho**2 / 16) * 2 * np.arctanh(beta) - beta * (7 / 4 + 31 * rho / 16)
    found = [
        partonic(matrix_elements.top_pair, *beams, s, sm.TOP_MASS, sm.TOP_MASS) for beams in [(-1, 1), (21, 21), (1, 1)]
    ]
    assert np.array(found) / unit == pytest.approx([4 / 27 * beta * (2 + rho), fusion / 3, 0])


@pytest.mark.parametrize(("charge", "beams"), [(1, (2, 5)), (1, (5, 4)), (-1, (-5, -2))])
def test_single_top_has_its_total_cross_section(charge, beams):
    s, m2, w2 = 400.0**2, sm.TOP_MASS**2, sm.W_MASS**2
    expected = sm.FERMI_CONSTANT**2 * w2 / (2 * np.pi) * (s - m2) ** 2 / (s * (s - m2 + w2))
    assert partonic(matrix_elements.single_top(charge), *beams, s, sm.TOP_MASS) == pytest.approx(expected)


def test_single_top_from_an_antiquark_is_the_crossing_of_that_from_a_quark():
    s, t, u = 2e5, -4e4, sm.TOP_MASS**2 - 1.6e5
    top = matrix_elements.single_top(1)
    assert squared(top, 5, -1, s, t, u) == pytest.approx(squared(top, 5, 2, u, t, s))


def test_a_light_lepton_pair_has_the_cross_section_of_qed():
    expected = 4 * np.pi * sm.ALPHA_EM**2 * (2 / 3) ** 2 / (9 * 0.25)
    assert partonic(Current(0).drell_yan, 2, -2, 0.25) == pytest.approx(expected, rel=1e-4)


def test_the_z_peak_has_the_measured_widths_and_asymmetry():
    """Γ(ℓℓ) = 83.98 MeV and Γ(bb̄) = 377 MeV, which has 2.5% of QCD and mass corrections. A_FB(b) is 0.10."""
    expected = 12 * np.pi / 9 * 0.08398 * (0.377 / 1.025) / (sm.Z_MASS * sm.Z_WIDTH) ** 2
    forward, backward = (partonic(Current(0).drell_yan, 5, -5, sm.Z_MASS**2, side=side) for side in [(0, 1), (-1, 0)])
    assert forward + backward == pytest.approx(expected, rel=0.02)
    assert (forward - backward) / (forward + backward) == pytest.approx(0.10, abs=0.01)


@pytest.mark.parametrize(("charge", "quark", "antiquark", "along_the_quark"), [(1, 2, -1, 1 / 8), (-1, 1, -2, 7 / 8)])
def test_the_w_peak_has_its_width_and_its_parity_violation(charge, quark, antiquark, along_the_quark):
    width = sm.FERMI_CONSTANT * sm.W_MASS**3 / (6 * np.sqrt(2) * np.pi)
    total = 12 * np.pi / 9 * width * (3 * sm.V_UD**2 * width) / (sm.W_MASS * sm.W_WIDTH) ** 2
    process, s = Current(charge).drell_yan, sm.W_MASS**2
    assert partonic(process, quark, antiquark, s, side=(0, 1)) == pytest.approx(along_the_quark * total)
    assert partonic(process, antiquark, quark, s, side=(-1, 0)) == pytest.approx(along_the_quark * total)
    assert partonic(process, -quark, -antiquark, s) == 0


@pytest.mark.parametrize(("charge", "quark", "antiquark"), [(0, 2, -2), (1, 2, -1), (-1, 3, -4)])
def test_a_boson_with_a_collinear_jet_is_drell_yan_times_a_splitting_function(charge, quark, antiquark):
    current, z, t = Current(charge), 0.6, -1e-3
    m2 = current.peak[0] ** 2
    process, u = current.with_jet((70, 110)), m2 - m2 / z - t

    def born(partner):
        """|M|² of making the boson, from ∫σ ds = π |M|²/m²."""
        sigma = integrate.quad(lambda s: partonic(current.drell_yan, quark, partner, s), 70**2, 110**2, points=[m2])
        return m2 * sigma[0] / np.pi

    # With t small the boson follows the first beam, and the jet is emitted along the second.
    emission, partners = 2 * G2 / (z * -t), [code for code in range(-5, 0) if charge or code == antiquark]
    assert squared(process, quark, antiquark, m2 / z, t, u) == pytest.approx(
        born(antiquark) * emission * 4 / 3 * (1 + z**2) / (1 - z), rel=2e-3
    )
    assert squared(process, quark, 21, m2 / z, t, u) == pytest.approx(
        sum(map(born, partners)) * emission * (z**2 + (1 - z) ** 2) / 2, rel=2e-3
    )


def test_photons_are_compton_scattering_and_annihilation_with_colour():
    """Klein and Nishina's massless limit is 2e⁴(s² + t²)/(−s·t), and that of annihilation 2e⁴(t² + u²)/(t·u)."""
    couplings = G2 * 4 * np.pi * sm.ALPHA_EM / 9
    assert squared(matrix_elements.photon, -1, 21, 4, -1, -3) == pytest.approx(couplings * 2 * 17 / 4 / 6)
    assert squared(matrix_elements.photon, 21, 1, 4, -3, -1) == pytest.approx(couplings * 2 * 17 / 4 / 6)
    assert squared(matrix_elements.photon, 1, -1, 4, -1, -3) == pytest.approx(couplings * 2 * 10 / 3 * 4 / 9)


@pytest.mark.parametrize("rapidity_of", ["pair", "particle"])
@pytest.mark.parametrize(("variable", "span"), [("mass", (345, 2000)), ("pt", (0.5, 1000))])
def test_the_integrator_gives_the_same_total_in_any_variables(variable, span, rapidity_of):
    """x·f = (1 − x)⁴ for the gluon."""
    events = phase_space.sample(Region(2000, variable, span, (-3, 3), rapidity_of, (-6, 6), (sm.TOP_MASS, sm.TOP_MASS)))
    found = events.weight * ((1 - events.x1) * (1 - events.x2)) ** 4 @ matrix_elements.top_pair(events, G2)[1][1]

    def integrand(mass):
        root = mass / 2000
        luminosity = integrate.quad(lambda y: (1 + root**2 - 2 * root * np.cosh(y)) ** 4, np.log(root), -np.log(root))[
            0
        ]
        return 2 / mass * luminosity * partonic(matrix_elements.top_pair, 21, 21, mass**2, sm.TOP_MASS, sm.TOP_MASS)

    assert found == pytest.approx(sm.PICOBARN * integrate.quad(integrand, 345, 2000)[0], rel=0.02)


def test_a_decay_conserves_the_bosons_mass():
    events = phase_space.sample(Region(8000, "pt", (30, 300), (-1, 1), "particle", masses=(91.0, 0)))
    pt, eta = phase_space.decay(events, 91.0)
    energy, along = (pt * np.cosh(eta)).sum(axis=0), (pt * np.sinh(eta)).sum(axis=0)
    assert energy**2 - along**2 - events.pt**2 == pytest.approx(91.0**2)
    assert np.arctanh(along / energy) == pytest.approx(events.y3)


def test_a_narrow_bin_is_the_drell_yan_formula():
    ops = operator.load(Qcd(), USUAL)
    pdf = pdfs.builtin_truth()
    mass = 3.0
    y = 0.4
    points = np.array([y]), np.array([mass**2]), np.array([38.8**2])
    structure_functions = structure.StructureFunctions.of(ops)
    tables = (constraints.drell_yan(structure_functions, code, *points) for code in (1, 2, 3, 4))
    expected = Observable("", np.zeros(1, int), np.concatenate(list(tables))).predict(pdf)[0]
    region = Region(38.8, "mass", (mass - 1e-3, mass + 1e-3), (y - 1e-3, y + 1e-3))
    term = collisions.Term(Current(0).drell_yan, region, mass, mass**3 / 1000 / 4e-6)
    assert pdf.ravel() @ collisions.matrix(ops, term) @ pdf.ravel() == pytest.approx(expected, rel=2e-3)
    assert pdf.ravel() @ collisions.matrix(ops, replace(term, target="antiproton")) @ pdf.ravel() > 1.5 * expected
