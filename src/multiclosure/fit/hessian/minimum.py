"""The minimum of χ² over a parametrisation's weights, and the eigenvectors of its Hessian there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from multiclosure.arrays import BoolArray, FloatArray
from multiclosure.data.metric import Metric
from multiclosure.errors import StudyError
from multiclosure.fit.hessian.parametrisation import Parametrisation
from multiclosure.fit.linear import UNDETERMINED

MOST_EVALUATIONS = 2000
FULLY_CONVERGED = 1e-13
"""The last minimisation stops when χ² or the weights change by less than this share."""
FAR_FROM_MINIMUM = 0.01
"""A fit has failed if a Gauss-Newton step would still lower χ² by more than this."""
STEP = 1e-4
"""The Hessian comes from gradients that are this many standard deviations on either side of the minimum."""


@dataclass(frozen=True)
class Objective:
    """χ² of some `data` (points,) under a `metric`, as a function of the weights of a `parametrisation`.

    `predict` takes its values (..., columns) to predictions (..., points). `linearise` takes one vector of values to
    its predictions and their Jacobian (points, columns).
    """

    parametrisation: Parametrisation
    predict: Callable[[FloatArray], FloatArray]
    linearise: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    data: FloatArray
    metric: Metric

    def residuals(self, weights: FloatArray) -> FloatArray:
        """Return the predictions less the data (points, ...), for `weights` (..., weights)."""
        return (self.predict(self.parametrisation.values(weights)) - self.data).T

    def whitened_jacobian(self, weights: FloatArray) -> FloatArray:
        """Return the slopes (points, weights) of the whitened residuals."""
        _, by_values = self.linearise(self.parametrisation.values(weights))
        return self.metric.whiten(by_values @ self.parametrisation.jacobian(weights))

    def half_gradient(self, weights: FloatArray) -> FloatArray:
        """Return half of the gradient (weights,) of χ²."""
        predictions, by_values = self.linearise(self.parametrisation.values(weights))
        return self.metric.weigh(predictions - self.data) @ by_values @ self.parametrisation.jacobian(weights)


def minimise(objective: Objective) -> FloatArray:
    """Return the weights of the lowest minimum that is reached from any of the starts."""
    parametrisation = objective.parametrisation
    is_free = ~parametrisation.is_held
    found = []
    for start in parametrisation.starts:
        # Weights that will be held come in only once the others are near their minimum, and leave at the end.
        stages = [is_free] if is_free.all() else [is_free, np.ones_like(is_free), is_free]
        weights = start
        for is_varied in stages:
            weights, chi2 = _descend(objective, weights, is_varied, centre=start)
        found.append((chi2, weights))
    return min(found, key=lambda minimum: minimum[0])[1]


def _descend(
    objective: Objective, weights: FloatArray, is_varied: BoolArray, centre: FloatArray
) -> tuple[FloatArray, float]:
    """Return the minimum over some of the `weights`, and its χ² with the penalty on the distance from `centre`."""
    parametrisation = objective.parametrisation
    penalty = np.diag(1 / parametrisation.widths)[np.isfinite(parametrisation.widths)]

    def with_all(varied: FloatArray) -> FloatArray:
        result = weights.copy()
        result[is_varied] = varied
        return result

    def residuals(varied: FloatArray) -> FloatArray:
        moved = with_all(varied)
        return np.concatenate([objective.metric.whiten(objective.residuals(moved)), penalty @ (moved - centre)])

    def jacobian(varied: FloatArray) -> FloatArray:
        return np.vstack([objective.whitened_jacobian(with_all(varied)), penalty])[:, is_varied]

    # Held weights only shape the basis in which the others are fitted, so they need not settle to the last digit.
    tolerance = 1e-6 if parametrisation.is_held[is_varied].any() else FULLY_CONVERGED
    with np.errstate(all="ignore"):  # a step to where χ² is not finite is simply refused
        if not np.isfinite(residuals(weights[is_varied])).all():
            raise StudyError("χ² is not finite at the weights from which the Hessian fit starts.")
        result = least_squares(
            residuals,
            weights[is_varied],
            jacobian,
            method="lm" if len(objective.data) >= len(weights) else "trf",
            x_scale="jac",
            ftol=tolerance,
            xtol=FULLY_CONVERGED,
            gtol=FULLY_CONVERGED,
            max_nfev=MOST_EVALUATIONS,
        )
    return with_all(result.x), 2 * result.cost


def eigenvectors(objective: Objective, best: FloatArray) -> FloatArray:
    """Return the moves (eigenvectors, weights) along which χ² rises by 1 if it is quadratic, from the longest down.

    A combination of weights that changes no value, such as a factor which a sum rule undoes, has no eigenvector.
    """
    directions = _gauss_newton_directions(objective, best)
    if np.sum((directions @ objective.half_gradient(best)) ** 2) > FAR_FROM_MINIMUM:
        raise StudyError(
            f"The Hessian fit did not reach a minimum of χ² in {MOST_EVALUATIONS} steps. Some weights may nearly undo "
            "each other, as exponents and polynomials do. Freeze some of them."
        )

    # Along these directions the Hessian is near the unit matrix, so differences of gradients give it well.
    changes = [
        objective.half_gradient(best + step) - objective.half_gradient(best - step) for step in STEP * directions
    ]
    hessian = directions @ np.transpose(changes) / (2 * STEP)
    curvatures, rotation = np.linalg.eigh((hessian + hessian.T) / 2)
    if not curvatures[0] > 0:
        raise StudyError("χ² does not rise in every direction from the Hessian fit's minimum. Use fewer weights.")

    root_of_covariance = (rotation / np.sqrt(curvatures)).T @ directions
    left, _, _ = np.linalg.svd(root_of_covariance, full_matrices=False)
    moves = left.T @ root_of_covariance
    largest = np.take_along_axis(moves, np.abs(moves).argmax(axis=1, keepdims=True), axis=1)
    return moves * np.sign(largest)  # the sign of an eigenvector is arbitrary, and must not depend on the machine


def _gauss_newton_directions(objective: Objective, best: FloatArray) -> FloatArray:
    """Return moves (directions, weights) that span the freedom of the values, and whiten the linearised χ²."""
    parametrisation = objective.parametrisation
    of_values = parametrisation.jacobian(best)
    lengths = np.linalg.norm(of_values, axis=0)
    is_free = ~parametrisation.is_held & (lengths > 0)
    if not is_free.any():
        raise StudyError("At the Hessian fit's minimum, no weight of the model changes its values.")
    units = np.eye(len(best))[:, is_free] / lengths[is_free]

    # Each value is measured in its own units, since those of a table's parameters may differ by any factor.
    slopes = of_values @ units
    sizes = np.abs(slopes).max(axis=1, keepdims=True)
    _, singular, right = np.linalg.svd(slopes / np.where(sizes > 0, sizes, 1), full_matrices=False)
    has_effect = singular > UNDETERMINED * singular[0]
    effective = units if has_effect.sum() == units.shape[1] else units @ right[has_effect].T

    whitened = objective.whitened_jacobian(best) @ effective
    norms = np.linalg.norm(whitened, axis=0)
    scales = np.where(norms > 0, norms, 1)
    _, singular, right = np.linalg.svd(whitened / scales, full_matrices=False)
    if len(singular) < len(scales) or singular[-1] <= UNDETERMINED * singular[0]:
        raise StudyError(
            "The fitted data leave a combination of the Hessian fit's weights free, so its uncertainty is infinite. "
            "Fit more kinds of data, or use fewer weights."
        )
    return (effective / scales @ right.T / singular).T
