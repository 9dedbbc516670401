"""A dataset that is given as arrays in Python."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from multiclosure.arrays import FloatArray
from multiclosure.data import decomposition, sheets
from multiclosure.data.correlations import MATRIX
from multiclosure.data.measurement import Measurement, Source
from multiclosure.errors import StudyError


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Data that depend linearly on some parameters, for `Problem.from_arrays`.

    Give its uncertainties either as `stat` and `systematics`, or as one `covariance`. They are absolute, in the units
    of the data. One number stands for the same value at every point.

    Args:
        forward: The matrix (points, parameters) that takes the parameters to the predictions.
        stat: The uncorrelated uncertainty (points,).
        systematics: By name, how far each point moves (points,) if one correlated source does by a standard deviation.
            Datasets share the sources that have the same name, whatever its letter case.
        covariance: The whole covariance (points, points). Its largest uncorrelated part is split off, and λ
            multiplies the rest.
        values: The measured values (points,). A closure test needs none.
        x: A coordinate (points,) for the figures, and for the shapes of a missing systematic.
        role: `in` is fitted, `inconsistent` is fitted with a fault that λ scans, and `out` is only predicted.
        frac: The share of points that train, if not the model's usual one.
        inconsistency: The fault, with the keys that a card has, as in `{"kind": "outliers", "share": 0.1}`.
        remedy: Changes to the uncertainties that the fit is given, with the keys that a card has.
        drop: The points to leave out, counted from 0.
    """

    forward: ArrayLike
    stat: ArrayLike | None = None
    systematics: Mapping[str, ArrayLike] = field(default_factory=dict)
    covariance: ArrayLike | None = None
    values: ArrayLike | None = None
    x: ArrayLike | None = None
    role: Literal["in", "inconsistent", "out"] = "in"
    frac: float | None = None
    inconsistency: Mapping[str, Any] | None = None
    remedy: Mapping[str, Any] | None = None
    drop: Sequence[int] = ()

    def __repr__(self) -> str:
        return (
            f"<Dataset: forward map {np.shape(self.forward)}, systematics {list(self.systematics)}, role {self.role}>"
        )

    @property
    def card_keys(self) -> dict[str, Any]:
        """The arguments that are keys of a dataset in a card."""
        return {key: getattr(self, key) for key in ("role", "frac", "inconsistency", "remedy", "drop")}

    def forward_matrix(self, name: str) -> FloatArray:
        """Check the forward map, and return it (points, parameters). Error messages call the dataset `name`."""
        matrix = finite_array(self.forward, f"'forward' of {name}")
        if matrix.ndim != 2 or not matrix.size:
            raise StudyError(f"'forward' of {name} has the shape {matrix.shape}, and must be (points, parameters).")
        return matrix

    def measurement(self, name: str) -> Measurement:
        """Check the values and uncertainties, and return them as a measurement called `name`. Absent values are NaN."""
        n_points = len(self.forward_matrix(name))

        def at_points(array: ArrayLike | None, key: str) -> FloatArray:
            """Return the argument called `key` as one number for each point (points,), or as NaN if it is None."""
            if array is None:
                return np.full(n_points, np.nan)
            checked = finite_array(array, f"'{key}' of {name}")
            if checked.shape not in ((), (n_points,)):
                raise StudyError(f"'{key}' of {name} has the shape {checked.shape}, and 'forward' has {n_points} rows.")
            return np.broadcast_to(checked, n_points).copy()

        if self.covariance is not None:
            sources, sizes = self._parts_of_covariance(name, n_points)
        elif self.stat is None:
            raise StudyError(f"{name} has no uncertainty. Give it 'stat' or 'covariance'.")
        else:
            sources = [Source("stat", "ADD", "UNCORR")]
            sizes = [at_points(self.stat, "stat")]
            if (sizes[0] < 0).any():
                raise StudyError(f"'stat' of {name} is negative at point {np.argmax(sizes[0] < 0)}.")
            # Names and their order are those of a table's columns, so that both give the same pseudodata.
            shifts = {sheets.key(str(label)): shift for label, shift in self.systematics.items()}
            if len(shifts) < len(self.systematics):
                raise StudyError(f"Two systematics of {name} have names that differ only in letter case or spaces.")
            for label in sorted(shifts):
                sources.append(Source(f"sys_{label}", "ADD", label))
                sizes.append(at_points(shifts[label], label))
        kinematics = np.full((n_points, 3), np.nan)
        kinematics[:, 0] = at_points(self.x, "x")
        values = at_points(self.values, "values")
        return Measurement(name, np.arange(n_points), values, tuple(sources), np.transpose(sizes), kinematics)

    def _parts_of_covariance(self, name: str, n_points: int) -> tuple[list[Source], list[FloatArray]]:
        """Split `covariance` into one uncorrelated source and some correlated ones, each with its sizes (points,)."""
        if self.stat is not None or self.systematics:
            raise StudyError(
                f"{name} has a 'covariance', which is its whole uncertainty. Leave 'stat' and 'systematics' out, after "
                "adding them to the matrix if it lacks them."
            )
        assert self.covariance is not None
        what = f"'covariance' of {name}"
        matrix = finite_array(self.covariance, what)
        if matrix.shape != (n_points, n_points):
            raise StudyError(f"{what} has the shape {matrix.shape}, and 'forward' has {n_points} rows.")
        column_names = [f"column {column}" for column in range(n_points)]
        decomposition.checked_root(matrix, lambda row: f"{what}, row {row}", column_names)  # only to refuse a bad one
        matrix = (matrix + matrix.T) / 2
        sigma, systematics = decomposition.split(matrix, np.sqrt(matrix.diagonal()))
        correlated = [Source(MATRIX, "ADD", "CORR") for _ in systematics.T]
        return [Source(MATRIX, "ADD", "UNCORR"), *correlated], [sigma, *systematics.T]


def finite_array(values: ArrayLike, what: str) -> FloatArray:
    """Return a copy of `values` as floats, and refuse any that are not real and finite. Messages call them `what`."""
    try:
        array = np.asarray(values)
        if np.iscomplexobj(array) or np.ma.is_masked(values):
            raise TypeError("it has complex or masked entries")
        array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise StudyError(f"{what} is not an array of real numbers: {error}.") from None
    if not np.isfinite(array).all():
        raise StudyError(f"{what} has a value that is not finite.")
    return array
