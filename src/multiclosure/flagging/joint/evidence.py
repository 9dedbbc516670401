"""What one fit says of its data's uncertainties: its residuals, under the model expanded about that very fit.

Nothing here reads the truth, a dataset's role, or any uncertainty that the fit was not given.
"""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.closure.universe import Universe
from multiclosure.data.covariance import Covariance
from multiclosure.data.metric import Metric
from multiclosure.data.terms import Forms, Term
from multiclosure.flagging.marginal import Marginal

WIDTH_OF_A_LOOSE_PRIOR = 100
"""A prior that is this many times as wide as a fit's replicas is as good as flat within their span."""


@dataclass(frozen=True)
class Evidence:
    """Residuals r, which are normal with the covariance S if nothing is missing. The model's freedom is part of S.

    Attributes:
        covariance: The covariance C that the fit was given.
        metric: Its metric.
        absorbed: G (points, directions), with S⁻¹ = C⁻¹ − G·Gᵀ.
        earlier: The evidence before any term was added, whose G is the first columns of this one's.
        weighed: S⁻¹·r (points,), which is all that the likelihood needs of the residuals.
        forms: The shapes that a missing uncertainty may have.
        is_centred_on_fit: Whether r is measured from the fit, and not from the mean of a prior that the user wrote.
    """

    covariance: Covariance
    metric: Metric
    absorbed: FloatArray
    weighed: FloatArray
    forms: Forms
    is_centred_on_fit: bool
    earlier: Evidence | None = None

    @classmethod
    def of(
        cls, universe: Universe, replicas: FloatArray, metric: Metric | None = None, *, may_tie_parameters: bool
    ) -> Self:
        """The evidence of a fit.

        Args:
            universe: What the fit was given.
            replicas: Its replicas, as `Ensemble.pdfs` gives them.
            metric: That of the universe's covariance, if it is at hand.
            may_tie_parameters: As in `Model`.
        """
        problem = universe.problem
        prior = problem.require_prior()
        mean = replicas.mean(axis=0)
        predictions, jacobian = problem.linearise(mean)
        residuals = universe.data - predictions
        has_written_mean = bool(problem.parameters) and not prior.flat
        if has_written_mean:
            residuals -= jacobian @ (universe.prior_mean() - mean.ravel())

        root, flat = prior.root, prior.flat
        if flat and may_tie_parameters:
            # A user's module may tie many parameters to a few weights. Its freedom is then the span of its replicas.
            deviations = (replicas - mean).reshape(len(replicas), -1)
            root, flat = WIDTH_OF_A_LOOSE_PRIOR * deviations.T / np.sqrt(len(replicas)), False
        metric = metric or universe.covariance.metric()
        absorbed = Marginal(metric, jacobian @ root, flat=flat).absorbed
        weighed = metric.weigh(residuals) - absorbed @ (absorbed.T @ residuals)
        forms = problem.forms(universe.scenario.lam, problem.by_dataset(predictions))
        return cls(universe.covariance, metric, absorbed, weighed, forms, not has_written_mean)

    def rows(self, term: Term) -> IntArray:
        """The positions of the points that a term moves."""
        return np.concatenate([self.covariance.rows[name] for name in term.datasets])

    def on_all_points(self, term: Term) -> FloatArray:
        """A term's shapes (points, shapes) for a size of 1, with zeros on the other datasets."""
        shapes = self.forms.shapes(term)
        padded = np.zeros((self.covariance.n_points, shapes.shape[1]))
        padded[self.rows(term)] = shapes
        return padded

    def weigh(self, vectors: FloatArray) -> FloatArray:
        """S⁻¹ times the `vectors` (points, n)."""
        return self.metric.weigh(vectors) - self.absorbed @ (self.absorbed.T @ vectors)

    def precision(self, rows: IntArray) -> FloatArray:
        """The submatrix (rows, rows) of S⁻¹."""
        if self.earlier:
            of_terms = self.absorbed[rows, self.earlier.absorbed.shape[1] :]
            return self.earlier.precision(rows) - of_terms @ of_terms.T
        if rows.tobytes() not in self._precisions:
            of_model = self.absorbed[rows]
            self._precisions[rows.tobytes()] = self.metric.precision_of(rows) - of_model @ of_model.T
        return self._precisions[rows.tobytes()]

    @functools.cached_property
    def _precisions(self) -> dict[bytes, FloatArray]:
        return {}

    def given(self, shapes: FloatArray, weighed_shapes: FloatArray) -> Self:
        """The evidence once S has A·Aᵀ added, by Woodbury's identity. It takes A (points, shapes), and S⁻¹·A."""
        lower = cholesky(np.eye(shapes.shape[1]) + shapes.T @ weighed_shapes, lower=True)
        absorbed = solve_triangular(lower, weighed_shapes.T, lower=True).T
        weighed = self.weighed - absorbed @ solve_triangular(lower, shapes.T @ self.weighed, lower=True)
        return replace(
            self, absorbed=np.hstack([self.absorbed, absorbed]), weighed=weighed, earlier=self.earlier or self
        )

    def toys(self, generator: np.random.Generator, count: int) -> FloatArray:
        """`weighed` (points, count) in toy universes whose given covariance is right."""
        # With C⁻¹ = WᵀW and G = Wᵀ·U·√(1 − k²), U is orthonormal, and k is the share of the whitened residual along
        # each of its columns that the model leaves. A residual that is measured from the fit has lost that twice more.
        directions = self.metric.whiten(self.metric.multiply(self.absorbed))
        absorbed_variance = np.minimum((directions**2).sum(axis=0), 1)
        left = np.sqrt(1 - absorbed_variance) ** (3 if self.is_centred_on_fit else 1)
        taken = np.divide(1 - left, absorbed_variance, out=np.zeros_like(left), where=absorbed_variance > 0)
        white = generator.standard_normal((self.covariance.n_points, count))
        return self.metric.whiten_transposed(white - directions * taken @ (directions.T @ white))
