"""The DIS cross sections as FK tables, in the conventions of each experiment.

The arguments `x`, `q2` and `y` (points,) are each point's Bjorken x, its Q² in GeV², and its inelasticity.
"""

from collections.abc import Collection, Mapping

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.partons import (
    BOTTOM,
    CHARGES,
    CHARM,
    DOWN,
    HEAVY_MASSES,
    QUARK_SIGN,
    STRANGE,
    UP,
    select,
)
from multiclosure.theory.builtin.structure import Rescaling, StructureFunctions

PROTON_FRACTION = {"D": 0.5, "PB": 82 / 208, "FE": 23.403 / 49.618}
"""The share of protons among the nucleons of a deuteron, of lead and of iron."""

_FLAVOUR_CHARGE = CHARGES[np.abs(np.arange(-5, 6))]
"""For each parton, the charge of the quark of its flavour."""


def fk_tables(
    structure: StructureFunctions, name: str, points: Mapping[str, FloatArray]
) -> tuple[FloatArray, FloatArray | None]:
    """Return the numerator and any denominator (1, points, columns) of a DIS dataset.

    Args:
        structure: The structure functions.
        name: The dataset's name in nnpdf-data, which says what was measured, as CHORUS_CC_NOTFIXED_PB_NU-SIGMARED
            does: the experiment, the current, the energy, any target, the beam or the tagged quark, and the quantity.
        points: Its kinematic variables (points,).
    """
    fields = name.split("_")
    experiment = fields[0]
    current = fields[1]
    target = fields[3]
    beam, quantity = fields[-1].split("-")
    # NMC's cross section is quoted at each bin's mean x, `xraw`, and not at its centre.
    x = points.get("xraw", points["x"])
    q2 = points["Q2"]
    y = points["y"]

    if current == "CC":
        on_proton = _charged_current_cross_section(structure, experiment, beam, x, q2, y)
    else:
        quarks = {"CHARM": [CHARM], "BOTTOM": [BOTTOM]}.get(beam, [DOWN, UP, STRANGE, CHARM, BOTTOM])
        # The fixed-target experiments quote one-photon exchange.
        f2_fl_xf3 = neutral_current(structure, x, q2, quarks, with_z=experiment == "HERA")
        on_proton = f2_fl_xf3[0] if quantity == "F2" else _reduced_cross_section(f2_fl_xf3, beam, x, q2, y)
    if name == "NMC_NC_NOTFIXED_EM-F2":  # the ratio of the deuteron's F2 to the proton's
        return _on_nucleus(structure, on_proton, PROTON_FRACTION["D"])[None], on_proton[None]
    return _on_nucleus(structure, on_proton, PROTON_FRACTION.get(target, 1.0))[None], None


def _charged_current_cross_section(
    structure: StructureFunctions, experiment: str, beam: str, x: FloatArray, q2: FloatArray, y: FloatArray
) -> FloatArray:
    """Return the FK table of N·(Y₊ F2 − y² FL ± Y₋ xF3), with the experiment's normalisation N.

    The beam is NU, NB, EM or EP, for ν, ν̄, e⁻ or e⁺. The upper sign is for leptons, and the lower for antileptons.
    """
    f2_fl_xf3 = charged_current(structure, x, q2, beam in ("NU", "EP"), charm_only=experiment == "NUTEV")
    lepton_sign = 1 if beam in ("NU", "EM") else -1
    y_plus = 1 + (1 - y) ** 2 - 2 * (sm.NUCLEON_MASS * x * y) ** 2 / q2
    y_minus = 1 - (1 - y) ** 2
    propagator = (1 + q2 / sm.W_MASS**2) ** -2
    normalisations = {
        "HERA": np.full_like(x, 1 / 4),
        # CHORUS quotes d²σ/dx dy over the beam energy, in 1e-38 cm²/GeV.
        "CHORUS": 100 * sm.PICOBARN * sm.FERMI_CONSTANT**2 * sm.NUCLEON_MASS / (2 * np.pi) * propagator,
        "NUTEV": 100 / 2 * propagator,
    }
    norm = normalisations[experiment]
    return _combine(f2_fl_xf3, of_f2=norm * y_plus, of_fl=-norm * y**2, of_xf3=norm * lepton_sign * y_minus)


def _reduced_cross_section(
    f2_fl_xf3: FloatArray, beam: str, x: FloatArray, q2: FloatArray, y: FloatArray
) -> FloatArray:
    """Return the FK table of the neutral current's F2 − (y² FL ∓ Y₋ xF3)/Y₊, with the nucleon's mass.

    The upper sign is for the beam EM, and the lower for EP. Any other is an average of the two, which has no xF3.
    """
    lepton_sign = {"EM": 1, "EP": -1}.get(beam, 0)
    y_plus = 1 + (1 - y) ** 2 + 2 * (sm.NUCLEON_MASS * x * y) ** 2 / q2
    y_minus = 1 - (1 - y) ** 2
    y_plus_of_f2 = y_plus - 4 * (sm.NUCLEON_MASS * x * y) ** 2 / q2
    return _combine(
        f2_fl_xf3, of_f2=y_plus_of_f2 / y_plus, of_fl=-(y**2) / y_plus, of_xf3=lepton_sign * y_minus / y_plus
    )


def _combine(f2_fl_xf3: FloatArray, *, of_f2: FloatArray, of_fl: FloatArray, of_xf3: FloatArray) -> FloatArray:
    """Add up the FK tables of F2, FL and xF3 with these coefficients (points,)."""
    f2, fl, xf3 = f2_fl_xf3
    return of_f2[:, None] * f2 + of_fl[:, None] * fl + of_xf3[:, None] * xf3


def _on_nucleus(structure: StructureFunctions, on_proton: FloatArray, proton_fraction: float) -> FloatArray:
    """Convert an FK table (points, columns) from a proton to the mean nucleon of a nucleus, by isospin symmetry."""
    return on_proton * np.where(structure.is_isovector, 2 * proton_fraction - 1, 1)


def neutral_current(
    structure: StructureFunctions,
    x: FloatArray,
    q2: FloatArray,
    quarks: Collection[int],
    *,
    with_z: bool = False,
    target_mass: float = sm.NUCLEON_MASS,
) -> FloatArray:
    """Return the FK tables (3, points, columns) of F2, FL and xF3 for an unpolarised electron on a proton.

    Args:
        structure: The structure functions.
        x: Bjorken x (points,).
        q2: Q² (points,) in GeV².
        quarks: The PDG codes of the quarks that are struck. Their antiquarks count too.
        with_z: Whether a Z is exchanged, besides the photon.
        target_mass: The target's mass in GeV. With 0 there are no target-mass corrections.
    """
    even, odd = _neutral_couplings(q2, with_z=with_z)
    contributions = []
    light_quarks = [code for code in quarks if code not in HEAVY_MASSES]
    if light_quarks:
        struck = select(*light_quarks, *(-code for code in light_quarks))
        contributions.append(structure.light(even * struck, odd * struck, x, q2, target_mass=target_mass))
    for code in HEAVY_MASSES:
        if code in quarks:
            contributions.append(structure.heavy(code, even, odd, x, q2, target_mass=target_mass))
    return np.sum(contributions, axis=0)


def _neutral_couplings(q2: FloatArray, *, with_z: bool) -> tuple[FloatArray, FloatArray]:
    """Return each parton's coupling (points, partons) in F2 and FL, and in xF3: photon, interference and Z terms."""
    e_q = _FLAVOUR_CHARGE
    a_q = np.sign(e_q) / 2
    v_q = a_q - 2 * e_q * sm.SIN2_THETA_W
    a_e = -1 / 2
    v_e = -1 / 2 + 2 * sm.SIN2_THETA_W
    # This is the Z's propagator and couplings, relative to the photon's.
    eta_z = np.zeros((len(q2), 1))
    if with_z:
        eta_z[:, 0] = q2 / (q2 + sm.Z_MASS**2) / (4 * sm.SIN2_THETA_W * (1 - sm.SIN2_THETA_W))
    even = e_q**2 - 2 * v_e * eta_z * e_q * v_q + (v_e**2 + a_e**2) * eta_z**2 * (v_q**2 + a_q**2)
    odd = (-2 * a_e * eta_z * e_q * a_q + 4 * v_e * a_e * eta_z**2 * v_q * a_q) * QUARK_SIGN
    return even, odd


def charged_current(
    structure: StructureFunctions, x: FloatArray, q2: FloatArray, absorbs_w_plus: bool, *, charm_only: bool
) -> FloatArray:
    """Return the FK tables (3, points, columns) of a proton's F2, FL and xF3, with two generations of quarks.

    Args:
        structure: The structure functions.
        x: Bjorken x (points,).
        q2: Q² (points,) in GeV².
        absorbs_w_plus: Whether the proton absorbs a W⁺, as it does from a neutrino or a positron, or else a W⁻.
        charm_only: Whether only events with charm count, as in a measurement of dimuons.
    """
    # A W⁺ strikes d, s, ū and c̄, and a W⁻ their antiparticles.
    sign = 1 if absorbs_w_plus else -1
    to_charm = 2 * (sm.V_CD**2 * select(sign * DOWN) + sm.V_CS**2 * select(sign * STRANGE))
    to_massless = 2 * select(-sign * CHARM)
    if not charm_only:
        to_massless += 2 * select(sign * DOWN, -sign * UP, sign * STRANGE) - to_charm
    slow_rescaling = Rescaling.production(sm.CHARM_MASS, q2)
    massive = structure.light(to_charm, to_charm * QUARK_SIGN, x, q2, rescaling=slow_rescaling)
    massless = structure.light(to_massless, to_massless * QUARK_SIGN, x, q2)
    return massive + massless
