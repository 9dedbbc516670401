"""The built-in predictions of DIS with other scales, for one PDF that is fixed at Q0.

With a = α_s/2π, a structure function is Σₖ a(Q)ᵏ Cₖ ⊗ f(Q). Varying the renormalisation scale expands the powers of
a(Q) in a(μ_R). Varying the factorisation scale evolves f to μ_F, and expands the evolution from there back to Q in
a(μ_F). Both expansions stop at the theory's order, and keep the number of quarks that are active at Q.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.polynomial import polynomial
from scipy.integrate import solve_ivp

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.data.commondata import load_points
from multiclosure.errors import StudyError
from multiclosure.theory import bases
from multiclosure.theory.builtin import dis, massless
from multiclosure.theory.builtin.structure import ISOVECTORS, StructureFunctions
from multiclosure.theory.evolution.operator import Evolution
from multiclosure.theory.forward import Observable
from multiclosure.theory.shifts import ScalePoint

LARGEST_ALPHA_S = 1.5
"""A coupling above this is taken to have diverged."""


def predictions(
    evolution: Evolution, rows: Mapping[str, IntArray], pdf: FloatArray, points: Sequence[ScalePoint]
) -> dict[str, FloatArray]:
    """By DIS dataset, the predictions (scale points, rows) of a `pdf` (flavours, nodes) for these `rows` of it."""
    # A neutron has the opposite isovector part. So each scale point gets two columns, one for either part of the PDF.
    is_isovector = np.isin(bases.of_size(pdf.size).flavours, ISOVECTORS)[:, None]
    evolved = evolution.applied_to(np.array([pdf * ~is_isovector, pdf * is_isovector]))
    factors = {factor for point in points for factor in point}
    varied = {factor: AtOtherScale(evolved, factor) for factor in factors}
    structure = StructureFunctions(
        partons=np.concatenate([varied[point.mu_f].partons for point in points], axis=-1),
        powers=np.stack([varied[point.mu_r].powers for point in points], axis=-1).repeat(2, axis=-1),
        is_isovector=np.tile([False, True], len(points)),
    )
    both_parts_of_each_point = np.eye(len(points)).repeat(2, axis=1)[:, None]
    found = {}
    for name, index in rows.items():
        kinematics = {variable: values[index] for variable, values in load_points(DatasetInput(dataset=name)).items()}
        observable = Observable(name, index, *dis.fk_tables(structure, name, kinematics))
        found[name] = observable.predict(both_parts_of_each_point)
    return found


class AtOtherScale:
    """What stands for f(Q) and for the powers of a(Q), if they are expanded about μ = `factor` × Q.

    Attributes:
        partons: (scales, partons, nodes, PDFs).
        powers: (orders, scales).
    """

    def __init__(self, evolved: Evolution, factor: float) -> None:
        loops = evolved.qcd.loops
        log = 2 * np.log(factor)  # ln(μ²/Q²)
        self.partons = np.empty_like(evolved.matrices)
        self.powers = np.empty((loops, len(evolved.alpha_s)))
        for n_flavours in massless.N_FLAVOURS:
            scales = evolved.scales.n_flavours == n_flavours
            splitting = massless.load(loops).splitting(n_flavours)
            beta = beta_function(n_flavours)[:loops]
            partons = evolved.matrices[scales]
            at_q = partons.reshape(len(partons), -1, partons.shape[-1])
            a, at_mu = evolve(evolved.alpha_s[scales] / (2 * np.pi), at_q, splitting, beta, log)
            self.partons[scales] = expanded_evolution(a, at_mu, splitting, beta, -log).reshape(partons.shape)
            self.powers[:, scales] = expanded_powers(a, beta, -log)


def beta_function(n_flavours: int) -> FloatArray:
    """The coefficients b of da/d ln μ² = −b₀ a² − b₁ a³ − …, for a = α_s/2π."""
    in_powers_of_n_flavours = [
        [11, -2 / 3],
        [102, -38 / 3],
        [2857 / 2, -5033 / 18, 325 / 54],
        [29242.964, -6946.2896, 405.08904, 1093 / 729],
    ]
    of_half_a = [polynomial.polyval(n_flavours, coefficients) for coefficients in in_powers_of_n_flavours]
    return np.array(of_half_a) / 2 ** np.arange(1, 5)


def evolve(
    a: FloatArray, partons: FloatArray, splitting: FloatArray, beta: FloatArray, log: float
) -> tuple[FloatArray, FloatArray]:
    """Evolve couplings (scales,) and their partons (scales, partons × nodes, PDFs) by this much in ln μ²."""
    orders = np.arange(1, len(beta) + 1)[:, None]

    def derivative(_: float, state: FloatArray) -> FloatArray:
        coupling, values = state[: len(a)], state[len(a) :].reshape(partons.shape)
        if coupling.max() > LARGEST_ALPHA_S / (2 * np.pi):
            raise StudyError("At this order and α_s the coupling diverges at half of Q0, so no scale can be halved.")
        of_partons = np.einsum("ks,kisp->sip", coupling**orders, np.tensordot(splitting, values, axes=(2, 1)))
        return np.concatenate([-beta @ coupling ** (orders + 1), of_partons.ravel()])

    end = solve_ivp(derivative, (0, log), np.append(a, partons), rtol=1e-6, atol=1e-9, first_step=abs(log) / 8 or None)
    return end.y[: len(a), -1], end.y[len(a) :, -1].reshape(partons.shape)


def expanded_evolution(
    a: FloatArray, partons: FloatArray, splitting: FloatArray, beta: FloatArray, t: float
) -> FloatArray:
    """The same as `evolve` by t, but expanded in the starting couplings, to one power less than there are loops."""
    f = partons
    b0, b1, *_ = *beta, 0

    def p(order: int, values: FloatArray) -> FloatArray:
        return splitting[order] @ values if order < len(beta) else 0 * values

    p0_f = p(0, f)
    p1_f = p(1, f)
    p0_p0_f = p(0, p0_f)
    terms = [
        f,
        t * p0_f,
        t * p1_f + t**2 / 2 * (p0_p0_f - b0 * p0_f),
        t * p(2, f)
        + t**2 / 2 * (p(0, p1_f) + p(1, p0_f) - b1 * p0_f - 2 * b0 * p1_f)
        + t**3 / 6 * (p(0, p0_p0_f) - 3 * b0 * p0_p0_f + 2 * b0**2 * p0_f),
    ]
    return np.sum([a[:, None, None] ** order * term for order, term in enumerate(terms[: len(beta)])], axis=0)


def expanded_powers(a: FloatArray, beta: FloatArray, t: float) -> FloatArray:
    """The powers (orders, scales) of the coupling a distance t further in ln μ², expanded in `a` (scales,)."""
    b0, b1, *_ = *beta, 0
    series = [0, 1, -b0 * t, (b0 * t) ** 2 - b1 * t]
    loops = len(beta)
    return np.array([polynomial.polyval(a, polynomial.polypow(series, power)[:loops]) for power in range(loops)])
