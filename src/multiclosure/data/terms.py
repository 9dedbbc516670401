"""Terms that are added to a covariance: τ²·T·Tᵀ, with a size τ and the shapes T of one of a few forms.

A remedy lists them by hand, and the automatic repair finds them.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.data.covariance import ADDED, Covariance, pivoted_root

UNCORRELATED_FORMS = ("scatter", "statistical")
TEMPLATE = "template"
"""The name of a dataset's `template` among its columns."""

KERNEL_TOLERANCE = 1e-5
"""The shapes of a smooth source hold all but this share of its variance at every point."""

MANY_DECADES = 100
"""A table's x counts by its logarithm if its largest value is this many times its smallest."""


@dataclass(frozen=True)
class Term:
    """One added uncertainty.

    Attributes:
        group: The name of the dataset, or of the datasets together.
        datasets: The datasets that it moves, sorted by name.
        form: One of the forms of `remedy.add`.
        size: The factor τ on its shapes.
        length: The correlation length of a `smooth` or `additive` source.
        labels: The systematics that the form `systematics` repeats, if not all.
        points: The rows of the uncut dataset that an uncorrelated form moves, if not all.
        column: The name under which the form `file` finds its shapes.
    """

    group: str
    datasets: tuple[str, ...]
    form: str
    size: float = 1.0
    length: float | None = None
    labels: tuple[str, ...] | None = None
    points: tuple[int, ...] | None = None
    column: str | None = None


@dataclass(frozen=True)
class Forms:
    """All that the shapes of a term depend on. The mappings are by dataset.

    Attributes:
        covariance: The given covariance, before any term is added to it.
        predictions: The values (points,) of which a relative size is a share.
        index: Each point's row (points,) in the uncut dataset.
        kinematics: As in `Measurement`.
        columns: By name, the shapes (points, shapes) that were read from files.
    """

    covariance: Covariance
    predictions: Mapping[str, FloatArray]
    index: Mapping[str, IntArray]
    kinematics: Mapping[str, FloatArray]
    columns: Mapping[str, Mapping[str, FloatArray]]

    def add(self, covariance: Covariance, terms: Sequence[Term], purpose: str) -> Covariance:
        """Return `covariance` plus these terms. `purpose` tells their labels from those of terms added earlier."""
        for number, term in enumerate(terms):
            if term.form in UNCORRELATED_FORMS:
                covariance = covariance.plus_scatter(term.datasets, term.size * self._scatter(term))
            else:
                label = f"{ADDED}{term.form} source {number} of the {purpose}, shape"
                covariance = covariance.plus_sources(term.datasets, term.size * self.shapes(term), label)
        return covariance

    def shapes(self, term: Term) -> FloatArray:
        """Return T (points of the term's datasets, shapes), for a size of 1."""
        match term.form:
            case "normalisation":
                return self._predictions(term)[:, None]
            case "smooth":
                return self._predictions(term)[:, None] * self._functions(term)
            case "additive":
                return self._functions(term)
            case "systematics":
                given = self.covariance.select(term.datasets)
                return given.systematics(term.labels or given.experimental_labels)
            case "file":
                return self.columns[term.group][str(term.column)]
        scatter = self._scatter(term)
        return np.diag(scatter)[:, scatter != 0]

    def _predictions(self, term: Term) -> FloatArray:
        return np.concatenate([self.predictions[name] for name in term.datasets])

    def _scatter(self, term: Term) -> FloatArray:
        """The standard deviation (points,) of an uncorrelated form. A point that has no σ takes its total instead."""
        given = self.covariance.select(term.datasets)
        unit = np.abs(self._predictions(term))
        if term.form == "statistical":
            unit = np.where(given.sigma > 0, given.sigma, given.total)
        index = np.concatenate([self.index[name] for name in term.datasets])
        return unit * np.isin(index, term.points or index)

    def _functions(self, term: Term) -> FloatArray:
        """Smooth functions (points, shapes) of the points' coordinates, whose squares add up to 1 at every point."""
        assert term.length is not None
        kinematics = np.vstack([self.kinematics[name] for name in term.datasets])
        index = np.concatenate([self.index[name] for name in term.datasets])
        scaled = coordinates(kinematics, index) / term.length
        return _root_of_kernel(scaled.tobytes(), len(scaled))


def coordinates(kinematics: FloatArray, index: IntArray) -> FloatArray:
    """Return standardised coordinates (points, dimensions): ln x and ln Q², or a table's x, or else the row number."""
    x, _, q2 = kinematics.T
    if not np.isfinite(x).all():
        chosen = [index.astype(float)]
    elif np.isfinite(q2).all():
        chosen = [np.log(x), np.log(q2)]
    else:
        chosen = [np.log(x) if 0 < MANY_DECADES * x.min() < x.max() else x]
    return np.transpose([(values - values.mean()) / (values.std() if np.ptp(values) else 1) for values in chosen])


@functools.lru_cache(maxsize=4096)
def _root_of_kernel(scaled_coordinates: bytes, n_points: int) -> FloatArray:
    """A root of the correlation ½ + ½ exp(−d²/2). It is the same in every universe, and so is kept."""
    from scipy.spatial.distance import cdist  # slow to import

    points = np.frombuffer(scaled_coordinates).reshape(n_points, -1)
    return pivoted_root((1 + np.exp(-cdist(points, points, "sqeuclidean") / 2)) / 2, KERNEL_TOLERANCE)
