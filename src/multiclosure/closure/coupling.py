"""The strong coupling that a universe's data prefer, given a fit that had it as a systematic: arXiv:2506.13871."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.closure.universe import Universe
from multiclosure.theory.shifts import ALPHA_S_PRIOR


class Coupling:
    """α_s in one universe.

    Let δ be the width of its prior about α₀, s = δ² dT/dα_s, and W the inverse of the covariance that the fit is given.
    For a PDF with the predictions T at α₀, the data D make α_s Gaussian, about α₀ + sᵀW(D − T) with the variance
    δ² − sᵀWs.
    """

    def __init__(self, universe: Universe) -> None:
        self._universe = universe
        self._centre, _ = universe.problem.alpha_s
        s = ALPHA_S_PRIOR**2 * universe.problem.slope()
        self._weights = universe.covariance.metric().weigh(s)
        self._variance_at_fixed_pdf = ALPHA_S_PRIOR**2 - s @ self._weights

    def of(self, pdfs: FloatArray) -> FloatArray:
        """The most likely α_s (replicas,) for each of these PDFs (replicas, flavours, nodes)."""
        return self._centre + (self._universe.data - self._universe.problem.predict(pdfs)) @ self._weights

    def measured(self, replicas: FloatArray) -> tuple[float, float]:
        """α_s and its error, from the replicas (replicas, flavours, nodes) of the universe's fit."""
        values = self.of(replicas)
        return float(values.mean()), float(np.sqrt(self._variance_at_fixed_pdf + values.var(ddof=1)))
