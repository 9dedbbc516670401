"""Find the terms that the data need, one at a time, and fit the sizes of all of them together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack

from multiclosure.arrays import BoolArray, FloatArray, IntArray
from multiclosure.closure.repair import SIGNIFICANT
from multiclosure.data.terms import Term
from multiclosure.flagging.joint.candidates import Candidate, Finding, best_of, spectra
from multiclosure.flagging.joint.evidence import Evidence

NEGLIGIBLE = 0.5
"""A term that gains less than this counts as having the size zero."""

MAX_TERMS = 200
"""Data that would need more are beyond repair."""


class Search:
    """The terms that have been found so far.

    Attributes:
        terms: Those terms, at the sizes that maximise their joint likelihood.
        gains: What 2·ln L would lose without each of them, if the others kept their sizes.
        rivals: Findings of other datasets that would have explained an excess as well as the term that was taken.
        rest: The evidence that is left once they are part of the covariance.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.terms: list[Term] = []
        self.gains: list[float] = []
        self.rivals: list[Finding] = []
        self.rest = evidence
        self._evidence = evidence
        self._tried: set[Term] = set()
        self._shapes = np.zeros((len(evidence.weighed), 0))
        self._weighed_shapes = self._shapes
        self._term_of_column = np.zeros(0, dtype=int)

    def findings(self, candidates: Sequence[Candidate]) -> list[Finding]:
        """Each candidate's finding, given the terms found so far."""
        return [spectrum.best(self.rest.weighed) for spectrum in spectra(candidates, self.rest)]

    def extend(self, candidates: Sequence[Candidate]) -> None:
        """Add the best of these candidates, again and again, until none is significant.

        A new term mostly lowers the gains of the others. So only those that were significant are tested again after
        each step, and all of them when none of those is left.
        """
        while len(self._tried) < MAX_TERMS and (found := self._new_findings(candidates, SIGNIFICANT)):
            while found and len(self._tried) < MAX_TERMS:
                best = best_of([finding for _, finding in found])
                self.add([best.term])
                still_needed = self._new_findings([candidate for candidate, _ in found], SIGNIFICANT)
                remaining = [candidate for candidate, _ in still_needed]
                self._note_rivals(best, [finding for candidate, finding in found if candidate not in remaining])
                found = still_needed

    def _note_rivals(self, taken: Finding, explained: Sequence[Finding]) -> None:
        """Of the findings that the `taken` one has explained away, keep each other dataset's best if it was as good."""
        blamed = set(taken.term.datasets)
        while rivals := [one for one in explained if one.rivals(taken) and blamed.isdisjoint(one.term.datasets)]:
            self.rivals.append(best_of(rivals))
            blamed.update(self.rivals[-1].term.datasets)

    def settle(self, candidates: Sequence[Candidate]) -> None:
        """Fit the sizes of all these candidates together with those of the terms found so far.

        Most come out as zero. So only those that gain something are added, until no other does.
        """
        while found := self._new_findings(candidates, NEGLIGIBLE):
            self.add([finding.term for _, finding in found])

    def _new_findings(self, candidates: Sequence[Candidate], least_gain: float) -> list[tuple[Candidate, Finding]]:
        """The candidates that gain more than this with a term which has never been added, each with its finding."""
        return [
            (candidate, finding)
            for candidate, finding in zip(candidates, self.findings(candidates), strict=True)
            if finding.gain > least_gain and replace(finding.term, size=1.0) not in self._tried
        ]

    def add(self, terms: Sequence[Term]) -> None:
        """Add these terms, fit all sizes again from those that they have, and drop what is no longer needed."""
        for term in terms:
            self._tried.add(replace(term, size=1.0))
            shapes = self._evidence.on_all_points(term)
            self._shapes = np.hstack([self._shapes, shapes])
            self._weighed_shapes = np.hstack([self._weighed_shapes, self._evidence.weigh(shapes)])
            self._term_of_column = np.append(self._term_of_column, np.full(shapes.shape[1], len(self.terms)))
            self.terms.append(term)

        likelihood = _JointLikelihood(self._shapes, self._weighed_shapes, self._evidence.weighed, self._term_of_column)
        sizes = likelihood.maximise(np.array([term.size for term in self.terms]))
        self.terms = [replace(term, size=float(size)) for term, size in zip(self.terms, sizes, strict=True)]
        self.gains = likelihood.worth(sizes).tolist()
        self._keep(np.array(self.gains) > NEGLIGIBLE)
        by_column = np.array([term.size for term in self.terms])[self._term_of_column]
        self.rest = self._evidence.given(self._shapes * by_column, self._weighed_shapes * by_column)

    def _keep(self, is_kept: BoolArray) -> None:
        columns = is_kept[self._term_of_column]
        self._shapes = self._shapes[:, columns]
        self._weighed_shapes = self._weighed_shapes[:, columns]
        self._term_of_column = (np.cumsum(is_kept) - 1)[self._term_of_column[columns]]
        self.terms = [term for term, kept in zip(self.terms, is_kept, strict=True) if kept]
        self.gains = [gain for gain, kept in zip(self.gains, is_kept, strict=True) if kept]


class _JointLikelihood:
    """The likelihood of the sizes of several terms, whose shapes together are A (points, shapes).

    With M = Aᵀ·S⁻¹·A, b = Aᵀ·S⁻¹·r, and the sizes on the diagonal of D, −2·ln[L/L(0)] is ln det K − (Db)ᵀ·K⁻¹·(Db),
    where K = 1 + D·M·D.
    """

    def __init__(
        self, shapes: FloatArray, weighed_shapes: FloatArray, weighed: FloatArray, term_of_column: IntArray
    ) -> None:
        self.gram = shapes.T @ weighed_shapes
        self.projections = shapes.T @ weighed
        self.term_of_column = term_of_column

    def maximise(self, start: FloatArray) -> FloatArray:
        """The most likely sizes (terms,). The variables are the sizes over their `start`, whose signs do not matter."""
        from scipy.optimize import minimize  # slow to import

        def cost(ratios: FloatArray) -> tuple[float, FloatArray]:
            value, by_log_size = self._cost(ratios * start)
            return value, by_log_size / ratios

        bounds = [(1e-3, 1e3)] * len(start)
        found = minimize(cost, np.ones(len(start)), jac=True, method="L-BFGS-B", bounds=bounds, options={"gtol": 0.05})
        return start * found.x

    def worth(self, sizes: FloatArray) -> FloatArray:
        """What the likelihood would lose (terms,) without each term, if the others kept their sizes."""
        inverse, fitted, _ = self._solve(sizes)
        losses = []
        for term in range(len(sizes)):
            own = self.term_of_column == term
            lower = cholesky(inverse[np.ix_(own, own)], lower=True)
            losses.append(fitted[own] @ cho_solve((lower, True), fitted[own]) + 2 * np.log(lower.diagonal()).sum())
        return np.array(losses)

    def _cost(self, sizes: FloatArray) -> tuple[float, FloatArray]:
        """−2·ln[L/L(0)], and its gradient (terms,) by the logarithms of the sizes."""
        inverse, fitted, value = self._solve(sizes)
        by_column = 2 * (1 - inverse.diagonal() - fitted**2)
        return value, np.bincount(self.term_of_column, by_column).astype(float)

    def _solve(self, sizes: FloatArray) -> tuple[FloatArray, FloatArray, float]:
        """The lower triangle of K⁻¹, the fitted amplitudes K⁻¹·D·b of the shapes, and −2·ln[L/L(0)]."""
        by_column = sizes[self.term_of_column]
        lower = cholesky(np.eye(len(by_column)) + self.gram * np.outer(by_column, by_column), lower=True)
        fitted = cho_solve((lower, True), by_column * self.projections)
        inverse, _ = lapack.dpotri(lower, lower=True)
        return inverse, fitted, 2 * np.log(lower.diagonal()).sum() - fitted @ (by_column * self.projections)
