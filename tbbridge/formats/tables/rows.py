"""Rising row numbers, which take no memory as long as they are neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = range | NDArray[np.signedinteger[Any]]


def _row_type(highest: int) -> type[np.signedinteger[Any]]:
    return np.int32 if highest < 2**31 else np.int64


def as_array(rows: Rows) -> NDArray[np.signedinteger[Any]]:
    return np.arange(rows.start, rows.stop, dtype=_row_type(rows.stop)) if isinstance(rows, range) else rows


def compact(rows: Rows) -> Rows:
    """The same rows in the least room."""
    if isinstance(rows, range) or not len(rows):
        return rows if len(rows) else range(0)
    first, last = int(rows[0]), int(rows[-1])
    return range(first, last + 1) if last - first < len(rows) else rows.astype(_row_type(last), copy=False)


def shifted(rows: Rows, distance: int) -> Rows:
    if isinstance(rows, range):
        return range(rows.start + distance, rows.stop + distance)
    return compact(rows.astype(np.int64) + distance)


def select(rows: Rows, selection: NDArray[Any] | slice) -> Rows:
    """The rows that a slice, a mask or an array of positions selects."""
    if isinstance(selection, slice):
        return rows[selection]
    if not isinstance(rows, range):
        return np.asarray(rows[selection])
    return compact(as_array(rows)[selection]) if selection.dtype == np.bool_ else selection + rows.start


def pick(per_row: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """The items of these rows; a view, if the rows are neighbours or `per_row` is one item repeated."""
    if isinstance(rows, range):
        return per_row[rows.start : rows.stop]
    return per_row[rows] if per_row.strides[0] else per_row[: len(rows)]
