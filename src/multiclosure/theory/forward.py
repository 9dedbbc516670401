"""The forward map of one dataset or constraint set."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from multiclosure import store
from multiclosure.arrays import FloatArray, IntArray
from multiclosure.theory import grid

Operation = Literal["linear", "ratio", "products"]


@dataclass(frozen=True)
class Observable:
    """`tables` (tables, points, flavours × nodes) are linear in the PDF, and `operation` combines their values.

    It takes t0 for `linear`, t0/t1 for `ratio`, and t0·t1 + t2·t3 for `products`.
    """

    name: str
    index: IntArray
    operation: Operation
    tables: FloatArray

    def predict(self, pdfs: FloatArray) -> FloatArray:
        """Predictions (..., points) for PDFs (..., flavours, nodes)."""
        flat = pdfs.reshape(*pdfs.shape[:-2], -1)
        t = [flat @ table.T for table in self.tables]
        match self.operation:
            case "linear":
                return t[0]
            case "ratio":
                return t[0] / t[1]
            case "products":
                return t[0] * t[1] + t[2] * t[3]


def predict(observables: list[Observable], pdfs: FloatArray) -> FloatArray:
    """Predictions (..., points) of several datasets in a row."""
    return np.concatenate([observable.predict(pdfs) for observable in observables], axis=-1)


def to_row(observable: Observable) -> store.Row:
    return {
        "dataset": observable.name,
        "index": observable.index,
        "operation": observable.operation,
        "tables": observable.tables.ravel(),
    }


def from_row(row: store.Row) -> Observable:
    tables = row["tables"].reshape(-1, len(row["index"]), len(grid.FLAVOURS) * grid.NODES)
    return Observable(row["dataset"], row["index"], row["operation"], tables)
