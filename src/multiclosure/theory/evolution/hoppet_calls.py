"""How HOPPET is started, given PDFs and read. Its state is global, so use this only in a process of its own."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.evolution.qcd import Qcd

Q_MAX = 1e5
"""The highest scale to which PDFs are evolved, in GeV."""

HoppetFunction = Callable[[float, float], list[float]]
"""A function of x and Q, such as a PDF. HOPPET's 13 partons run from antitop to top."""


def start(qcd: Qcd, *, step: float = 0.1, q_range: tuple[float, float] = (1.6, Q_MAX)) -> None:
    """Prepare the evolution from Q0. `step` is that of HOPPET's grid in ln(1/x), and `q_range` is in GeV."""
    import hoppet

    hoppet.SetPoleMassVFN(qcd.charm, qcd.bottom, 1e9)  # top is out of reach, so there are at most five flavours
    # Arguments: ln(1/x) range and step, Q range and ln ln Q step, loops, interpolation order, scheme.
    hoppet.StartExtended(21.0, step, *q_range, 0.4 * step, qcd.loops, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(qcd.alpha_s, qcd.scale, qcd.loops, 1.0, grid.Q0)


def node_pdf(partons: FloatArray, node: int) -> HoppetFunction:
    """Return the PDF that is one node's interpolation function times these weights (partons,), at any Q."""
    with_top = np.pad(partons, 1)
    zeros = [0.0] * len(with_top)

    def pdf(x: float, _: float) -> list[float]:
        weight = _node_weights(x)[node]
        return (with_top * weight).tolist() if weight else zeros

    return pdf


@functools.cache
def _node_weights(x: float) -> list[float]:
    """Return the interpolation weights at x. HOPPET asks for the same few values of x again and again."""
    return grid.interpolation(np.array(x)).tolist()


def tabulate(function: HoppetFunction, scales: Sequence[float]) -> FloatArray:
    """Return a function's values (components, scales, nodes)."""
    nodes = grid.X.tolist()
    return np.moveaxis(np.array([[function(x, q) for x in nodes] for q in scales]), -1, 0)
