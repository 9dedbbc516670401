"""HOPPET's massless coefficient functions and splitting functions, order by order, as matrices on the x grid.

They are the coefficients of the powers of α_s/2π, and depend on nothing but the number of active quarks.
"""

import functools
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.processes import call_isolated
from multiclosure.storage import cache
from multiclosure.theory import grid
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.builtin.partons import CHARGES, DOWN, GLUON, UP, select
from multiclosure.theory.evolution import hoppet_calls
from multiclosure.theory.evolution.qcd import DEFAULT_QCD, Qcd

N_FLAVOURS = (4, 5)
_A_SCALE_OF_EACH = (3.0, 8.0)
"""A scale in GeV with each of those numbers of active quarks."""


@dataclass(frozen=True)
class Kernels:
    """The first five fields have the shape (orders, N_FLAVOURS, 3, nodes, nodes).

    They give one quark's part of F2, FL and xF3, without its electroweak couplings, from distributions x·f.

    Attributes:
        same: The coefficient function of that quark itself.
        opposite: That of its antiquark.
        singlet: That of the sum of all quarks and antiquarks.
        valence: That of all quarks minus all antiquarks. It starts at N3LO, and changes sign for an antiquark's part.
        gluon: That of the gluon.
        from_down: The splitting functions (orders, N_FLAVOURS, partons, nodes, nodes) of a d quark into each parton.
        from_gluon: Those of a gluon.
    """

    same: FloatArray
    opposite: FloatArray
    singlet: FloatArray
    valence: FloatArray
    gluon: FloatArray
    from_down: FloatArray
    from_gluon: FloatArray

    def splitting(self, n_flavours: int) -> FloatArray:
        """Return the splitting functions as matrices (orders, partons × nodes, partons × nodes)."""
        from_down = self.from_down[:, N_FLAVOURS.index(n_flavours)]
        position = grid.PARTONS.index
        columns = np.zeros((len(grid.PARTONS), *from_down.shape))
        columns[position(GLUON)] = self.from_gluon[:, N_FLAVOURS.index(n_flavours)]
        for quark in range(1, n_flavours + 1):
            # Any quark splits as d does, with the two flavours exchanged. An antiquark is its mirror image.
            exchanged = {quark: DOWN, -quark: -DOWN, DOWN: quark, -DOWN: -quark}
            from_quark = from_down[:, [position(exchanged.get(code, code)) for code in grid.PARTONS]]
            columns[position(quark)] = from_quark
            columns[position(-quark)] = from_quark[:, ::-1]
        size = len(grid.PARTONS) * grid.NODES
        return np.moveaxis(columns, 0, -2).reshape(-1, size, size)


@functools.cache
def load(loops: int) -> Kernels:
    """Read the kernels of at least so many orders from the shared cache. The first call on a machine computes them."""
    orders = max(loops, DEFAULT_QCD.loops)
    build = functools.partial(call_isolated, _compute, orders)
    arrays = cache.fetch_arrays("theory/massless", [version("hoppet"), orders], build)
    return Kernels(**{name: array[:loops] for name, array in arrays.items()})


def _compute(orders: int) -> dict[str, FloatArray]:
    """Give HOPPET the interpolation function of one node at a time."""
    import hoppet

    hoppet_calls.start(Qcd(loops=orders), q_range=(2.0, 12.0))
    hoppet.StartStrFctExtended(orders, -1, hoppet.scale_choice_Q, 0.0, True, sm.W_MASS, sm.Z_MASS)
    columns = [_of_one_node(orders, node) for node in range(grid.NODES)]
    return {name: np.stack([column[name] for column in columns], axis=-1) for name in columns[0]}


def _of_one_node(orders: int, node: int) -> dict[str, FloatArray]:
    """HOPPET separates flavours only up to NLO, but its sums over flavours can be solved for the parts."""
    down, up, gluon = (_Response(orders, code, node) for code in (DOWN, UP, GLUON))
    charges = [CHARGES[1 : count + 1] for count in N_FLAVOURS]
    squared_charges = np.array([2 * np.sum(of_quarks**2) for of_quarks in charges])[:, None, None]
    absolute_charges = np.array([np.sum(np.abs(of_quarks)) for of_quarks in charges])[:, None, None]

    # The charged current has four flavours. With only a d quark, its F2 and FL are
    #   W⁺ = same + 4 singlet,   W⁻ = opposite + 4 singlet.
    # With only a quark of the charge e, the photon's are e² (same + opposite) + Σe² singlet + e·T. T starts at N3LO:
    # there the photon meets two different quarks. It drops out of 2 d + u, and is left out of the theory.
    both = down.w_plus + down.w_minus
    singlet = (2 * down.photon + up.photon - 2 / 3 * both) / (3 * squared_charges - 16 / 3)
    # With only a d quark, xF3 is
    #   W⁺ = same + 4 valence,   W⁻ = −opposite + 4 valence,   γZ = (same − opposite)/3 + 2 Σ|e| valence.
    valence = (3 * down.photon_z - both) / (6 * absolute_charges - 8)
    is_xf3 = np.array([False, False, True])[:, None]
    singlet = np.where(is_xf3, 0, singlet)
    valence = np.where(is_xf3, valence, 0)
    return {
        "same": down.w_plus - 4 * (singlet + valence),
        "opposite": (down.w_minus - 4 * (singlet + valence)) * np.where(is_xf3, -1, 1),
        "singlet": singlet,
        "valence": valence,
        "gluon": np.where(is_xf3, 0, gluon.w_plus / 4),
        "from_down": down.splitting,
        "from_gluon": gluon.splitting,
    }


class _Response:
    """What comes of a PDF that is one node's interpolation function in the parton with this PDG `code`.

    `w_plus`, `w_minus`, `photon` and `photon_z` are F2, FL and xF3 (orders, N_FLAVOURS, 3, nodes) of those exchanges.
    `splitting` (orders, N_FLAVOURS, partons, nodes) is the change of each parton.
    """

    def __init__(self, orders: int, code: int, node: int) -> None:
        import hoppet

        hoppet.Assign(hoppet_calls.node_pdf(select(code), node))
        # These come first: InitStrFct marks HOPPET's splitting tables as up to date, whatever PDF they were made for.
        self.splitting = np.array([_splitting(order) for order in range(orders)])
        hoppet.InitStrFct(orders, True, 1.0, 1.0)
        self._values = np.stack([_structure_functions(order) for order in range(orders)], axis=1)
        self.w_plus = self._of_current("Wp")
        self.w_minus = self._of_current("Wm")
        self.photon = self._of_current("EM")
        self.photon_z = self._of_current("gZ")

    def _of_current(self, current: str) -> FloatArray:
        import hoppet

        f1 = self._values[getattr(hoppet, f"iF1{current}")]
        f2 = self._values[getattr(hoppet, f"iF2{current}")]
        f3 = 0 * f2 if current == "EM" else self._values[getattr(hoppet, f"iF3{current}")]  # a photon has no F3
        return np.stack([f2, f2 - 2 * grid.X * f1, grid.X * f3], axis=-2)


def _structure_functions(order: int) -> FloatArray:
    """Return the coefficient (components, N_FLAVOURS, nodes) of one power of α_s/2π in HOPPET's structure functions."""
    import hoppet

    of_order = [hoppet.StrFctLO, hoppet.StrFctNLO, hoppet.StrFctNNLO, hoppet.StrFctN3LO][order]
    couplings = np.array([hoppet.AlphaS(q) for q in _A_SCALE_OF_EACH])[:, None] / (2 * np.pi)
    return hoppet_calls.tabulate(lambda x, q: of_order(x, q, q, q), _A_SCALE_OF_EACH) / couplings**order


def _splitting(order: int) -> FloatArray:
    """Return one order's splitting functions (N_FLAVOURS, partons, nodes), applied to HOPPET's PDF."""
    import hoppet

    by_threshold = -1  # as the number of flavours, this takes those that are active at each scale
    values = hoppet_calls.tabulate(lambda x, q: hoppet.EvalSplit(x, q, order + 1, by_threshold), _A_SCALE_OF_EACH)
    return values[1:-1].swapaxes(0, 1)
