"""The evolution from Q0 as matrices on the x grid, at a few scales between which it is interpolated."""

import functools
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Self

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.errors import StudyError
from multiclosure.processes import call_isolated
from multiclosure.progress import track
from multiclosure.storage import cache
from multiclosure.theory import grid
from multiclosure.theory.bases import USUAL, WITH_V15, Basis
from multiclosure.theory.builtin import parameters as sm
from multiclosure.theory.evolution import hoppet_calls
from multiclosure.theory.evolution.hoppet_calls import Q_MAX
from multiclosure.theory.evolution.qcd import Qcd

PROGRESS = "Computing the evolution"


@dataclass(frozen=True)
class Scales:
    """The scales at which matrices are computed. They jump at the `bottom` mass, so each side has its own scales."""

    bottom: float = sm.BOTTOM_MASS

    @property
    def _of_each_side(self) -> tuple[FloatArray, FloatArray]:
        return _chebyshev_scales(grid.Q0, self.bottom, 6), _chebyshev_scales(self.bottom, Q_MAX, 11)

    @property
    def q(self) -> FloatArray:
        """The scales (scales,) in GeV."""
        return np.concatenate(self._of_each_side)

    @property
    def n_flavours(self) -> IntArray:
        """The number of active quarks (scales,) at each."""
        return np.where(self.q > self.bottom, 5, 4)

    def weights(self, q2: FloatArray) -> FloatArray:
        """Return the weights (points, scales) that interpolate to each point's Q² (points,) in GeV²."""
        times = _evolution_time(np.sqrt(q2))
        below, above = (grid.lagrange(times, _evolution_time(side)) for side in self._of_each_side)
        has_five_flavours = (q2 > self.bottom**2)[:, None]
        return np.hstack([below * ~has_five_flavours, above * has_five_flavours])


def _evolution_time(q: FloatArray) -> FloatArray:
    """Return ln ln(Q/Λ), in which the matrices are so smooth that a few scales are enough to interpolate them."""
    return np.log(np.log(q / sm.LAMBDA_QCD))


def _chebyshev_scales(low: float, high: float, count: int) -> FloatArray:
    """Return the scales (count,) between `low` and `high` whose evolution times are Chebyshev nodes."""
    start, end = _evolution_time(np.array([low, high]))
    angles = np.pi * (np.arange(count) + 0.5) / count
    times = start + (end - start) * (1 - np.cos(angles)) / 2
    return sm.LAMBDA_QCD * np.exp(np.exp(times))


@dataclass(frozen=True)
class Evolution:
    """The strong coupling and the partons at each of the `scales`.

    Attributes:
        qcd: The parameters of the evolution.
        alpha_s: The strong coupling (scales,).
        matrices: x·f of each parton, as matrices (scales, partons, nodes, flavours × nodes) on the PDF at Q0.
    """

    qcd: Qcd
    alpha_s: FloatArray
    matrices: FloatArray

    @property
    def scales(self) -> Scales:
        return Scales(self.qcd.bottom)

    def at(self, q: float) -> tuple[float, FloatArray]:
        """Return the strong coupling and the matrices (partons, nodes, flavours × nodes) at a scale in GeV."""
        if not grid.Q0 <= q <= Q_MAX:
            raise StudyError(f"PDFs are evolved from {grid.Q0:g} to {Q_MAX:,.0f} GeV, and not to {q:g} GeV.")
        (weights,) = self.scales.weights(np.array([q**2]))
        (used,) = np.nonzero(weights)
        side = slice(used[0], used[-1] + 1)
        return weights @ self.alpha_s, np.tensordot(weights[side], self.matrices[side], axes=1)

    def applied_to(self, pdfs: FloatArray) -> Self:
        """Return the evolution whose last axis runs over these PDFs (pdfs, flavours, nodes), which it has evolved."""
        return replace(self, matrices=np.tensordot(self.matrices, pdfs.reshape(len(pdfs), -1), axes=(-1, -1)))


@functools.lru_cache(maxsize=4)
def load(qcd: Qcd, basis: Basis = USUAL) -> Evolution:
    """Read an evolution from the shared cache. The first call on a machine computes it."""

    def build() -> dict[str, FloatArray]:
        if basis is USUAL:
            alpha_s, matrices = call_isolated(_compute, qcd, USUAL.to_partons, progress=PROGRESS)
            return {"alpha_s": alpha_s, "matrices": matrices}
        # The usual columns of V move V15 along with it, so V15's own are taken out of them.
        alpha_s, of_v15 = call_isolated(_compute, qcd, WITH_V15.to_partons[:, -1:], progress=PROGRESS)
        matrices = np.concatenate([load(qcd, USUAL).matrices, of_v15], axis=-1)
        valence = USUAL.flavours.index("V") * grid.NODES
        matrices[..., valence : valence + grid.NODES] -= of_v15
        return {"alpha_s": alpha_s, "matrices": matrices}

    return Evolution(
        qcd, **cache.fetch_arrays("theory/evolution", [version("hoppet"), vars(qcd), basis.flavours], build)
    )


def _compute(qcd: Qcd, to_partons: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Evolve the interpolation function of one node at a time, in each flavour of `to_partons` (partons, flavours)."""
    import hoppet

    hoppet_calls.start(qcd)
    scales = Scales(qcd.bottom).q.tolist()
    matrices = np.empty((len(scales), len(grid.PARTONS), grid.NODES, to_partons.shape[1], grid.NODES))
    for node in track(range(grid.NODES), f"{PROGRESS} at {qcd.describe()}, once for all studies"):
        for flavour, partons in enumerate(to_partons.T):
            hoppet.CachedEvolve(hoppet_calls.node_pdf(partons, node))
            without_top = hoppet_calls.tabulate(hoppet.Eval, scales)[1:-1]
            matrices[..., flavour, node] = without_top.swapaxes(0, 1)
    return np.array([hoppet.AlphaS(q) for q in scales]), matrices.reshape(*matrices.shape[:3], -1)
