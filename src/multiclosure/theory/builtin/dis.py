"""The DIS cross sections, in the conventions of each experiment."""

from collections.abc import Collection, Mapping

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.operators import CHARGES
from multiclosure.theory.builtin.structure import Rescaling, StructureFunctions, quark

PROTON_FRACTION = {"D": 0.5, "PB": 82 / 208, "FE": 23.403 / 49.618}
MASSES = {4: sm.CHARM_MASS, 5: sm.BOTTOM_MASS}

_CODES = np.arange(-5, 6)
_CHARGE = CHARGES[np.abs(_CODES)]


def tables(sf: StructureFunctions, name: str, points: Mapping[str, FloatArray]) -> tuple[FloatArray, ...]:
    """The numerator and any denominator of a DIS dataset, whose name in nnpdf-data says what was measured."""
    experiment, current, _, *rest = name.split("_")
    # NMC's cross section is quoted at each bin's mean x, `xraw`, and not at its centre.
    x, q2, y = points.get("xraw", points["x"]), points["Q2"], points["y"]
    beam, quantity = rest[-1].split("-")
    if current == "CC":
        absorbs_w_plus, lepton = beam in ("NU", "EP"), 1 if beam in ("NU", "EM") else -1
        f2, fl, xf3 = charged_current(sf, x, q2, absorbs_w_plus, charm_only=experiment == "NUTEV")
        plus = 1 + (1 - y) ** 2 - 2 * (sm.NUCLEON_MASS * x * y) ** 2 / q2
        propagator = (1 + q2 / sm.W_MASS**2) ** -2
        norm = {
            "HERA": np.full_like(x, 1 / 4),
            # d²σ/dx dy over the beam energy, in 1e-38 cm²/GeV
            "CHORUS": 100 * sm.PICOBARN * sm.FERMI_CONSTANT**2 * sm.NUCLEON_MASS / (2 * np.pi) * propagator,
            "NUTEV": 100 / 2 * propagator,
        }[experiment]
        table = _sum(norm * plus, f2, -norm * y**2, fl, norm * lepton * (1 - (1 - y) ** 2), xf3)
    else:
        # The fixed-target experiments quote one-photon exchange, and call their negative beam EM as well.
        quarks = {"CHARM": [4], "BOTTOM": [5]}.get(beam, [1, 2, 3, 4, 5])
        f2, fl, xf3 = neutral_current(sf, x, q2, quarks, with_z=experiment == "HERA")
        plus = 1 + (1 - y) ** 2 + 2 * (sm.NUCLEON_MASS * x * y) ** 2 / q2
        lepton = {"EM": 1, "EP": -1}.get(beam, 0)
        with_mass = plus - 4 * (sm.NUCLEON_MASS * x * y) ** 2 / q2
        reduced = _sum(with_mass / plus, f2, -(y**2) / plus, fl, lepton * (1 - (1 - y) ** 2) / plus, xf3)
        table = f2 if quantity == "F2" else reduced
    if name == "NMC_NC_NOTFIXED_EM-F2":
        return on_nucleus(table, PROTON_FRACTION["D"])[None], table[None]
    return (on_nucleus(table, PROTON_FRACTION.get(rest[0], 1.0))[None],)


def _sum(a: FloatArray, f2: FloatArray, b: FloatArray, fl: FloatArray, c: FloatArray, xf3: FloatArray) -> FloatArray:
    return a[:, None] * f2 + b[:, None] * fl + c[:, None] * xf3


def on_nucleus(table: FloatArray, proton_fraction: float) -> FloatArray:
    """A proton's table, per nucleon of a nucleus. The neutron has the opposite T3 and V3 (isospin symmetry)."""
    factors = np.where(np.isin(grid.FLAVOURS, ["T3", "V3"]), 2 * proton_fraction - 1, 1)
    return table * np.repeat(factors, grid.NODES)


def neutral_current(
    sf: StructureFunctions,
    x: FloatArray,
    q2: FloatArray,
    quarks: Collection[int],
    *,
    with_z: bool = False,
    target_mass: float = sm.NUCLEON_MASS,
) -> FloatArray:
    """F2, FL and xF3 of these quarks and their antiquarks, for an unpolarised electron."""
    axial = np.sign(_CHARGE) / 2
    vector = axial - 2 * _CHARGE * sm.SIN2_THETA_W
    a, v = -1 / 2, -1 / 2 + 2 * sm.SIN2_THETA_W
    z = with_z * (q2 / (q2 + sm.Z_MASS**2) / (4 * sm.SIN2_THETA_W * (1 - sm.SIN2_THETA_W)))[:, None]
    even = _CHARGE**2 - 2 * v * z * _CHARGE * vector + (v**2 + a**2) * z**2 * (vector**2 + axial**2)
    odd = (-2 * a * z * _CHARGE * axial + 4 * v * a * z**2 * vector * axial) * np.sign(_CODES)
    parts = []
    if light := [code for code in quarks if code not in MASSES]:
        chosen = quark(*light, *(-code for code in light))
        parts.append(sf.light(even * chosen, odd * chosen, x, q2, target_mass=target_mass))
    for code in sorted(MASSES.keys() & quarks):
        # As in ACOT: massive gluon fusion at order αs, plus scattering off the heavy quark (here the massless
        # NNLO result, rescaled), minus what the two have in common. Bottom has its threshold inside the data,
        # so there the last two are switched on smoothly.
        mass, coupling = MASSES[code], even[:, grid.PARTONS.index(code), None]
        damping = np.maximum(1 - mass**2 / q2, 0)[:, None] ** 2 if code == 5 else 1
        chosen, rescaling = quark(code, -code), Rescaling.scattering(mass, q2)
        scattering = sf.light(even * chosen, odd * chosen, x, q2, target_mass=target_mass, rescaling=rescaling)
        f2, fl, zero = coupling * sf.gluon_fusion(mass, x * rescaling.shift, q2, asymptotic=True)
        k2, k1 = rescaling.f2[:, None], rescaling.f1[:, None]
        overlap = np.array([k2 * f2, k2 * f2 - k1 * (f2 - fl), zero])
        parts.append(coupling * sf.gluon_fusion(mass, x, q2, asymptotic=False) + damping * (scattering - overlap))
    return np.sum(parts, axis=0)


def charged_current(
    sf: StructureFunctions, x: FloatArray, q2: FloatArray, absorbs_w_plus: bool, *, charm_only: bool
) -> FloatArray:
    """F2, FL and xF3, with two generations of quarks: inclusive, or of charm production."""
    s = 1 if absorbs_w_plus else -1
    to_charm = 2 * (sm.V_CD**2 * quark(s) + sm.V_CS**2 * quark(3 * s))
    massless = 2 * quark(-4 * s)
    if not charm_only:
        massless += 2 * quark(s, -2 * s, 3 * s) - to_charm
    sign = np.sign(_CODES)
    massive = sf.light(to_charm, to_charm * sign, x, q2, rescaling=Rescaling.production(sm.CHARM_MASS, q2))
    return massive + sf.light(massless, massless * sign, x, q2)
