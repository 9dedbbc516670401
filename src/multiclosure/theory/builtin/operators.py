"""NNLO evolution and massless coefficient functions from HOPPET, as matrices on the x grid."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.processes import call_isolated
from multiclosure.progress import track
from multiclosure.rows import Row
from multiclosure.storage import cache, parquet, schemas
from multiclosure.theory import grid
from multiclosure.theory.bases import USUAL, WITH_V15, Basis
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.partons import CHARGES, GLUON, select

PROGRESS = "Building the NNLO theory, once for all studies"

Q_MAX = 2500.0
"""The highest scale of the built-in theory, in GeV."""

DOWN_QUARK = 1
"""The PDG code of the quark from whose structure functions the coefficient functions are solved."""

_HoppetFunction = Callable[[float, float], list[float]]
"""A function of x and Q, such as a PDF. HOPPET's 13 partons run from antitop to top."""


def _evolution_time(q: FloatArray) -> FloatArray:
    """Return ln ln(Q/Λ), in which the operators are so smooth that a few scales are enough to interpolate them."""
    return np.log(np.log(q / sm.LAMBDA_QCD))


def _chebyshev_scales(low: float, high: float, count: int) -> FloatArray:
    """Return the scales (count,) between `low` and `high` whose evolution times are Chebyshev nodes."""
    start, end = _evolution_time(np.array([low, high]))
    angles = np.pi * (np.arange(count) + 0.5) / count
    times = start + (end - start) * (1 - np.cos(angles)) / 2
    return sm.LAMBDA_QCD * np.exp(np.exp(times))


_FOUR_FLAVOUR_SCALES = _chebyshev_scales(grid.Q0, sm.BOTTOM_MASS, 6)
_FIVE_FLAVOUR_SCALES = _chebyshev_scales(sm.BOTTOM_MASS, Q_MAX, 9)
SCALES = np.concatenate([_FOUR_FLAVOUR_SCALES, _FIVE_FLAVOUR_SCALES])
"""The scales in GeV at which the operators are computed. They jump at the bottom threshold, so it divides these."""


def scale_weights(q2: FloatArray) -> FloatArray:
    """Return the weights (points, scales) that interpolate from SCALES to each point's Q² (points,) in GeV²."""
    times = _evolution_time(np.sqrt(q2))
    has_five_flavours = (q2 > sm.BOTTOM_MASS**2)[:, None]
    below_threshold = grid.lagrange(times, _evolution_time(_FOUR_FLAVOUR_SCALES)) * ~has_five_flavours
    above_threshold = grid.lagrange(times, _evolution_time(_FIVE_FLAVOUR_SCALES)) * has_five_flavours
    return np.hstack([below_threshold, above_threshold])


@dataclass(frozen=True)
class Operators:
    """The strong coupling, the evolution and the coefficient functions at each of the SCALES.

    The last four fields have the shape (3, scales, nodes, nodes). They give one quark's part of F2, FL and xF3, without
    its electroweak couplings, from a distribution x·f at the same scale.

    Attributes:
        alpha_s: The strong coupling (scales,).
        evolution: The matrices (scales, partons, nodes, flavours × nodes) from the PDF at Q0 to x·f of each parton.
        same: The coefficient function of that quark itself.
        opposite: The coefficient function of its antiquark.
        singlet: The coefficient function of the sum of all quarks and antiquarks.
        gluon: The coefficient function of the gluon.
    """

    alpha_s: FloatArray
    evolution: FloatArray
    same: FloatArray
    opposite: FloatArray
    singlet: FloatArray
    gluon: FloatArray


def load(basis: Basis = USUAL) -> Operators:
    """Read the operators from the shared cache. The first call on a machine computes them."""

    def build() -> list[Row]:
        operators = call_isolated(_compute, progress=PROGRESS) if basis is USUAL else _with_v15(load())
        return [
            {"name": name, "values": array.ravel(), "shape": array.shape} for name, array in vars(operators).items()
        ]

    depends_on = [version("hoppet"), basis.flavours]
    rows = parquet.rows(cache.fetch("theory/operators", schemas.CACHED_ARRAYS, depends_on, build))
    return Operators(**{row["name"]: row["values"].reshape(row["shape"]) for row in rows})


def start_hoppet() -> None:
    """Set up HOPPET for the built-in theory. Its state is global, so call this only in a process of its own."""
    import hoppet

    hoppet.SetPoleMassVFN(sm.CHARM_MASS, sm.BOTTOM_MASS, 1e9)  # top is out of reach, so there are at most five flavours
    # Arguments: ln(1/x) range and step, Q range and ln ln Q step, loops, interpolation order, scheme.
    hoppet.StartExtended(21.0, 0.1, 1.6, Q_MAX, 0.04, 3, -6, hoppet.factscheme_MSbar)
    hoppet.StartStrFctExtended(3, -1, hoppet.scale_choice_Q, 0.0, True, sm.W_MASS, sm.Z_MASS)
    hoppet.PreEvolve(sm.ALPHA_S, sm.ALPHA_S_SCALE, 3, 1.0, grid.Q0)


def _compute() -> Operators:
    """Compute the operators column by column, by giving HOPPET the interpolation function of one node at a time."""
    import hoppet

    start_hoppet()
    n_flavours = np.where(SCALES > sm.BOTTOM_MASS, 5, 4)
    squared_charges = 2 * np.cumsum(CHARGES**2)[n_flavours, None]  # Σe² of the active quarks and antiquarks
    evolution = np.empty((len(SCALES), len(grid.PARTONS), grid.NODES, len(grid.FLAVOURS), grid.NODES))
    same, opposite, singlet, gluon = np.zeros((4, 3, len(SCALES), grid.NODES, grid.NODES))
    for node in track(range(grid.NODES), PROGRESS):
        for flavour, partons in enumerate(grid.TO_PARTONS.T):
            evolution[..., flavour, node] = _evolved(partons, node)
        # HOPPET separates flavours only up to NLO, but its sums over flavours can be solved for the parts. With
        # only a d quark, and four flavours in the charged current, F2 and FL are
        #   W⁺ = same + 4 singlet,   W⁻ = opposite + 4 singlet,   EM = (same + opposite)/9 + Σe² singlet,
        # while xF3 is W⁺ = same and W⁻ = −opposite.
        # The first axis runs over F2, FL and xF3, so [:2] leaves the singlet of xF3 at zero.
        w_plus, w_minus, photon = _structure_functions(DOWN_QUARK, node)
        singlet[:2, ..., node] = (photon - (w_plus + w_minus) / 9)[:2] / (squared_charges - 8 / 9)
        same[..., node] = w_plus - 4 * singlet[..., node]
        opposite[..., node] = (w_minus - 4 * singlet[..., node]) * np.array([1, 1, -1])[:, None, None]
        _, _, photon = _structure_functions(GLUON, node)
        gluon[..., node] = photon / squared_charges
    alpha_s = np.array([hoppet.AlphaS(q) for q in SCALES.tolist()])
    return Operators(alpha_s, evolution.reshape(*evolution.shape[:3], -1), same, opposite, singlet, gluon)


def _with_v15(usual: Operators) -> Operators:
    """Add the ninth flavour. The usual columns of V move V15 along with it, so V15's own are taken out of them."""
    of_v15 = call_isolated(_evolution_of_v15, progress=PROGRESS)
    valence = USUAL.flavours.index("V") * grid.NODES
    evolution = np.concatenate([usual.evolution, of_v15], axis=-1)
    evolution[..., valence : valence + grid.NODES] -= of_v15
    return replace(usual, evolution=evolution)


def _evolution_of_v15() -> FloatArray:
    """Return the matrices (scales, partons, nodes, nodes) from V15 at Q0 to x·f of each parton."""
    start_hoppet()
    partons = WITH_V15.to_partons[:, -1]
    return np.stack([_evolved(partons, node) for node in range(grid.NODES)], axis=-1)


def _evolved(partons: FloatArray, node: int) -> FloatArray:
    """Return x·f (scales, partons, nodes) that evolves from one node's interpolation function times these weights."""
    import hoppet

    hoppet.CachedEvolve(_basis_pdf(partons, node))
    without_top = _tabulate(hoppet.Eval)[..., 1:-1]
    return without_top.transpose(0, 2, 1)


@functools.cache
def _node_weights(x: float) -> list[float]:
    """Return the interpolation weights at x. HOPPET asks for the same few values of x again and again."""
    return grid.interpolation(np.array(x)).tolist()


def _basis_pdf(partons: FloatArray, node: int) -> _HoppetFunction:
    """Return the PDF that is one node's interpolation function times these weights (partons,), at any Q."""
    with_top = np.pad(partons, 1)
    zeros = [0.0] * len(with_top)

    def pdf(x: float, _: float) -> list[float]:
        weight = _node_weights(x)[node]
        return (with_top * weight).tolist() if weight else zeros

    return pdf


def _tabulate(function: _HoppetFunction) -> FloatArray:
    """Return a function's values (scales, nodes, components)."""
    nodes = grid.X.tolist()
    return np.array([[function(x, q) for x in nodes] for q in SCALES.tolist()])


def _structure_functions(code: int, node: int) -> list[FloatArray]:
    """Return F2, FL and xF3 (3, scales, nodes) for the exchange of a W⁺, of a W⁻ and of a photon.

    The PDF is one node's interpolation function in the parton with this PDG `code`, at every scale.
    """
    import hoppet

    hoppet.Assign(_basis_pdf(select(code), node))
    hoppet.InitStrFct(3, False, 1.0, 1.0)
    values = np.moveaxis(_tabulate(hoppet.StrFctNoMu), -1, 0)
    by_current = []
    for current in ("Wp", "Wm", "EM"):
        f1 = values[getattr(hoppet, f"iF1{current}")]
        f2 = values[getattr(hoppet, f"iF2{current}")]
        f3 = 0 * f2 if current == "EM" else values[getattr(hoppet, f"iF3{current}")]  # a photon has no F3
        by_current.append(np.array([f2, f2 - 2 * grid.X * f1, grid.X * f3]))
    return by_current
