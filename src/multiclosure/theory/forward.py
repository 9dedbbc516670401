"""The forward map of one dataset or constraint set, which takes a PDF at Q0 to predictions. It needs numpy alone.

The map is built from FK tables. An FK table is a matrix (points, columns) that acts linearly on the PDF. A DIS cross
section is one FK table applied to the PDF. A hadronic one is quadratic in the PDF, and is written as a sum of products
of two such results. A ratio or an asymmetry is one cross section over another.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from multiclosure.arrays import FloatArray, IntArray

ARRAYS = "numerator", "denominator", "basis"
"""The fields of an `Observable` that are stored flat, each beside its shape."""


@dataclass(frozen=True)
class Observable:
    """The forward map of one dataset or constraint set. Predictions are in the units of the set's values.

    Attributes:
        name: The set's name.
        index: The row of each point (points,) in the uncut set, in rising order.
        numerator: FK tables (tables, points, columns). Let t_k be the k-th table applied to the PDF. A single table
            gives t_0, and several give t_0·t_1 + t_2·t_3 + …, as a collision of two hadrons does.
        denominator: FK tables of the same form by whose value the numerator's is divided, if there are any. If they
            have only one point, it serves for every point.
        basis: A matrix (columns, flavours × nodes) that takes the flattened PDF to the few numbers on which the
            tables act. Without it, the tables' columns are the flavours × nodes themselves.
    """

    name: str
    index: IntArray
    numerator: FloatArray
    denominator: FloatArray | None = None
    basis: FloatArray | None = None

    @property
    def parts(self) -> list[FloatArray]:
        """The numerator, followed by the denominator if there is one."""
        return [self.numerator] if self.denominator is None else [self.numerator, self.denominator]

    @property
    def is_hadronic(self) -> bool:
        """Whether the numerator or the denominator is quadratic in the PDF."""
        return any(len(part) > 1 for part in self.parts)

    @property
    def n_columns(self) -> int:
        """The size of the flattened PDF that it takes."""
        return (self.numerator if self.basis is None else self.basis).shape[-1]

    @property
    def columns(self) -> IntArray:
        """The positions in the flattened PDF of the entries on which the predictions depend."""
        if self.basis is not None:
            return np.flatnonzero(self.basis.any(axis=0))
        used_by_part = [part.any(axis=(0, 1)) for part in self.parts]
        return np.flatnonzero(np.any(used_by_part, axis=0))

    def predict(self, pdfs: FloatArray) -> FloatArray:
        """Return the predictions (..., points) for PDFs x·f (..., flavours, nodes)."""
        coordinates = self._coordinates(pdfs.reshape(*pdfs.shape[:-2], -1))
        numerator = _combine(np.tensordot(coordinates, self.numerator, axes=(-1, -1)))
        if self.denominator is None:
            return numerator
        return numerator / _combine(np.tensordot(coordinates, self.denominator, axes=(-1, -1)))

    def linearise_parts(self, pdf: FloatArray) -> list[tuple[FloatArray, FloatArray]]:
        """Return the values (points,) of each of the `parts` for one PDF (flavours, nodes), and their derivatives.

        The derivatives (points, columns) are with respect to the tables' columns. `on_grid` takes them to the PDF.
        """
        coordinates = self._coordinates(pdf.ravel())
        linearised = []
        for part in self.parts:
            n_tables, n_points, n_columns = part.shape
            factors = (part.reshape(-1, n_columns) @ coordinates).reshape(n_tables, n_points)
            # By the product rule, the derivative of t_0·t_1 is table 0 times t_1, plus table 1 times t_0.
            if n_tables == 1:
                partners = np.ones_like(factors)
            else:
                partners = np.empty_like(factors)
                partners[::2] = factors[1::2]
                partners[1::2] = factors[::2]
            # For each point, this is a row (1, tables) times a matrix (tables, columns).
            derivatives = partners.T[:, None] @ part.swapaxes(0, 1)
            linearised.append((_combine(factors), derivatives[:, 0]))
        return linearised

    def linearise(self, pdf: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the predictions (points,) for one PDF (flavours, nodes), and their derivatives (points, columns)."""
        linearised = self.linearise_parts(pdf)
        if self.denominator is None:
            return linearised[0]
        numerator, numerator_derivatives = linearised[0]
        denominator, denominator_derivatives = linearised[1]
        ratio = numerator / denominator
        return ratio, (numerator_derivatives - ratio[:, None] * denominator_derivatives) / denominator[:, None]

    def on_grid(self, tables: FloatArray) -> FloatArray:
        """Convert FK tables or derivatives (..., columns) to act on the flattened PDF (..., flavours × nodes)."""
        return tables if self.basis is None else tables @ self.basis

    def at(self, index: IntArray) -> Self:
        """Return the forward map of these rows (points,) of the uncut set, all of which must be in `self.index`."""
        positions = np.searchsorted(self.index, index)
        denominator = self.denominator
        if denominator is not None and denominator.shape[1] == len(self.index):
            denominator = denominator[:, positions]
        return replace(self, index=index, numerator=self.numerator[:, positions], denominator=denominator)

    def times(self, factors: FloatArray) -> Self:
        """Return the forward map whose predictions are these `factors` (points,) times the present ones."""
        numerator = self.numerator.copy()
        numerator[::2] *= factors[:, None]  # this is one table of each product
        return replace(self, numerator=numerator)

    def _coordinates(self, flat_pdfs: FloatArray) -> FloatArray:
        """Return what the tables act on (..., columns), for flattened PDFs (..., flavours × nodes)."""
        return flat_pdfs if self.basis is None else flat_pdfs @ self.basis.T


def _combine(factors: FloatArray) -> FloatArray:
    """Return t_0 from one table's result, or t_0·t_1 + t_2·t_3 + … from those of several (..., tables, points)."""
    if factors.shape[-2] == 1:
        return factors[..., 0, :]
    return (factors[..., ::2, :] * factors[..., 1::2, :]).sum(axis=-2)


def predict(observables: list[Observable], pdfs: FloatArray) -> FloatArray:
    """Return the predictions (..., points) of several sets, one after another, for PDFs (..., flavours, nodes)."""
    return np.concatenate([observable.predict(pdfs) for observable in observables], axis=-1)


def to_row(observable: Observable) -> dict[str, object]:
    """Flatten a forward map into one row of a Parquet file."""
    row: dict[str, object] = {"dataset": observable.name, "index": observable.index}
    for name in ARRAYS:
        array = getattr(observable, name)
        if array is not None:
            row[name] = array.ravel()
            row[f"{name}_shape"] = array.shape
    return row


def from_row(row: Mapping[str, Any]) -> Observable:
    """Rebuild the forward map that `to_row` has flattened."""
    arrays = {name: row[name].reshape(row[f"{name}_shape"]) for name in ARRAYS if row.get(name) is not None}
    return Observable(str(row["dataset"]), row["index"], **arrays)
