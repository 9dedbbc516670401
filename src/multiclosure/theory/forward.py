"""The forward map of one dataset or constraint set."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from multiclosure import store
from multiclosure.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Observable:
    """A `numerator`, over any `denominator`. Each is tables (tables, points, flavours × nodes), linear in the PDF.

    One table is its own value. More give t0·t1 + t2·t3 + …, as a collision of two hadrons does. A denominator of
    one point serves every point.
    """

    name: str
    index: IntArray
    numerator: FloatArray
    denominator: FloatArray | None = None

    @property
    def is_hadronic(self) -> bool:
        return any(len(part) > 1 for part in (self.numerator, self.denominator) if part is not None)

    def predict(self, pdfs: FloatArray) -> FloatArray:
        """Predictions (..., points) for PDFs (..., flavours, nodes)."""
        flat = pdfs.reshape(*pdfs.shape[:-2], -1)
        return _value(self.numerator, flat) / (1 if self.denominator is None else _value(self.denominator, flat))

    def at(self, index: IntArray) -> Self:
        """The same for some of its rows."""
        rows, below = np.searchsorted(self.index, index), self.denominator
        if below is not None and below.shape[1] == len(self.index):
            below = below[:, rows]
        return type(self)(self.name, index, self.numerator[:, rows], below)


def _value(tables: FloatArray, flat: FloatArray) -> FloatArray:
    t = np.tensordot(flat, tables, axes=(-1, -1))
    return t[..., 0, :] if len(tables) == 1 else (t[..., ::2, :] * t[..., 1::2, :]).sum(axis=-2)


def predict(observables: list[Observable], pdfs: FloatArray) -> FloatArray:
    """Predictions (..., points) of several datasets in a row."""
    return np.concatenate([observable.predict(pdfs) for observable in observables], axis=-1)


def to_row(observable: Observable) -> store.Row:
    row: store.Row = {"dataset": observable.name, "index": observable.index}
    for name, part in ("numerator", observable.numerator), ("denominator", observable.denominator):
        if part is not None:
            row |= {name: part.ravel(), f"{name}_shape": part.shape}
    return row


def from_row(row: store.Row) -> Observable:
    below = None if row["denominator"] is None else row["denominator"].reshape(row["denominator_shape"])
    return Observable(row["dataset"], row["index"], row["numerator"].reshape(row["numerator_shape"]), below)
