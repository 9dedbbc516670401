"""NNLO evolution and massless coefficient functions from HOPPET, as matrices on the x grid."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.processes import call_isolated
from multiclosure.progress import track
from multiclosure.rows import Row
from multiclosure.storage import cache, parquet, schemas
from multiclosure.theory import grid
from multiclosure.theory.builtin import parameters as sm

PROGRESS = "Building the NNLO theory, once for all studies"
Q_MAX = 2500.0
CHARGES = np.array([0, -1, 2, -1, 2, -1]) / 3
"""Quark charges, by PDG code."""


def _time(q: FloatArray) -> FloatArray:
    return np.log(np.log(q / 0.25))


def _chebyshev(low: float, high: float, count: int) -> FloatArray:
    start, end = _time(np.array([low, high]))
    return 0.25 * np.exp(np.exp(start + (end - start) * (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2))


_FOUR, _FIVE = _chebyshev(grid.Q0, sm.BOTTOM_MASS, 6), _chebyshev(sm.BOTTOM_MASS, Q_MAX, 9)
SCALES = np.concatenate([_FOUR, _FIVE])
"""Chebyshev nodes in ln ln Q on each side of the bottom threshold, where the operators jump."""


def scale_weights(q2: FloatArray) -> FloatArray:
    """Weights (points, scales) that interpolate in Q."""
    time, five = _time(np.sqrt(q2)), (q2 > sm.BOTTOM_MASS**2)[:, None]
    return np.hstack([grid.lagrange(time, _time(_FOUR)) * ~five, grid.lagrange(time, _time(_FIVE)) * five])


@dataclass(frozen=True)
class Operators:
    """`evolution` (scales, partons, nodes, flavours × nodes) takes a PDF at Q0 to x·f of each parton.

    The others (3, scales, nodes, nodes) give one quark's part of F2, FL and xF3, without couplings, from: that
    quark (`same`), its antiquark (`opposite`), the sum of all quarks and antiquarks (`singlet`), and the `gluon`.
    """

    alpha_s: FloatArray
    evolution: FloatArray
    same: FloatArray
    opposite: FloatArray
    singlet: FloatArray
    gluon: FloatArray


def load() -> Operators:
    """From the shared cache, into which the first call on a machine computes them."""

    def build() -> list[Row]:
        arrays = vars(call_isolated(_run_hoppet, progress=PROGRESS))
        return [{"name": name, "values": each.ravel(), "shape": each.shape} for name, each in arrays.items()]

    rows = parquet.rows(cache.fetch("theory/operators", schemas.CACHED_ARRAYS, version("hoppet"), build))
    return Operators(**{row["name"]: row["values"].reshape(row["shape"]) for row in rows})


def start_hoppet() -> None:
    import hoppet

    hoppet.SetPoleMassVFN(sm.CHARM_MASS, sm.BOTTOM_MASS, 1e9)  # at most five flavours
    # Arguments: ln(1/x) range and step, Q range and ln ln Q step, loops, interpolation order, scheme.
    hoppet.StartExtended(21.0, 0.1, 1.6, Q_MAX, 0.04, 3, -6, hoppet.factscheme_MSbar)
    hoppet.StartStrFctExtended(3, -1, hoppet.scale_choice_Q, 0.0, True, sm.W_MASS, sm.Z_MASS)
    hoppet.PreEvolve(sm.ALPHA_S, sm.ALPHA_S_SCALE, 3, 1.0, grid.Q0)


def _run_hoppet() -> Operators:
    import hoppet

    start_hoppet()
    weights: dict[float, FloatArray] = {}

    def basis(partons: FloatArray, node: int) -> Callable[[float, float], list[float]]:
        """One node's interpolation function in these partons, for HOPPET, which also has top."""
        padded, nothing = np.pad(partons, 1), [0.0] * 13

        def pdf(x: float, _: float) -> list[float]:
            if x not in weights:
                weights[x] = grid.interpolation(np.array(x))
            return (padded * weights[x][node]).tolist() if weights[x][node] else nothing

        return pdf

    def tabulate(function: Callable[[float, float], list[float]]) -> FloatArray:
        return np.array([[function(x, q) for x in grid.X.tolist()] for q in SCALES.tolist()])

    def structure_functions(parton: int, node: int) -> dict[str, FloatArray]:
        hoppet.Assign(basis(np.eye(len(grid.PARTONS))[grid.PARTONS.index(parton)], node))
        hoppet.InitStrFct(3, False, 1.0, 1.0)
        values = np.moveaxis(tabulate(hoppet.StrFctNoMu), -1, 0)
        result = {}
        for current in ("Wp", "Wm", "EM"):
            f1, f2 = values[getattr(hoppet, f"iF1{current}")], values[getattr(hoppet, f"iF2{current}")]
            f3 = 0 * f2 if current == "EM" else values[getattr(hoppet, f"iF3{current}")]
            result[current] = np.array([f2, f2 - 2 * grid.X * f1, grid.X * f3])
        return result

    charges = 2 * np.cumsum(CHARGES**2)[np.where(SCALES > sm.BOTTOM_MASS, 5, 4), None]
    evolution = np.empty((len(SCALES), len(grid.PARTONS), grid.NODES, len(grid.FLAVOURS), grid.NODES))
    same, opposite, singlet, gluon = np.zeros((4, 3, len(SCALES), grid.NODES, grid.NODES))
    for node in track(range(grid.NODES), PROGRESS):
        for flavour, partons in enumerate(grid.TO_PARTONS.T):
            hoppet.CachedEvolve(basis(partons, node))
            evolution[..., flavour, node] = tabulate(hoppet.Eval)[..., 1:-1].transpose(0, 2, 1)
        # HOPPET separates flavours only up to NLO, but its sums over flavours can be solved for the parts. With
        # only a d quark, and four flavours in the charged current, F2 and FL are
        #   W⁺ = same + 4 singlet,   W⁻ = opposite + 4 singlet,   EM = (same + opposite)/9 + 2 Σe² singlet,
        # while xF3 is W⁺ = same and W⁻ = −opposite.
        down = structure_functions(1, node)
        singlet[:2, ..., node] = (down["EM"] - (down["Wp"] + down["Wm"]) / 9)[:2] / (charges - 8 / 9)
        same[..., node] = down["Wp"] - 4 * singlet[..., node]
        opposite[..., node] = (down["Wm"] - 4 * singlet[..., node]) * np.array([1, 1, -1])[:, None, None]
        gluon[..., node] = structure_functions(21, node)["EM"] / charges
    alpha_s = np.array([hoppet.AlphaS(q) for q in SCALES.tolist()])
    return Operators(alpha_s, evolution.reshape(*evolution.shape[:3], -1), same, opposite, singlet, gluon)
