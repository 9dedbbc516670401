"""Rows of a table, as the library gives them before they become a data frame or a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Row = dict[str, Any]


def columns_to_rows(columns: Mapping[str, Any]) -> list[Row]:
    """Columns that are single values are repeated.

    >>> columns_to_rows({"a": 1, "b": [2, 3]})
    [{'a': 1, 'b': 2}, {'a': 1, 'b': 3}]
    """
    lists = (each.tolist() for each in np.broadcast_arrays(*columns.values()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
