"""Columns of numbers as text, by Arrow, with the shortest digits that read back the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array

# The one float32 whose shortest digits, 7.038531e-26, give its neighbour to readers that go through float64.
_MISREAD = np.uint32(0x15AE43FD).view(np.float32)


def digits(numbers: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Array:
    """Each number as text, or null where `present` is false."""
    texts = arrow.from_numpy(numbers, present).cast(pa.large_string())
    if numbers.dtype.kind == "i":
        return texts
    negative_zero = (numbers == 0) & np.signbit(numbers)
    if negative_zero.any():  # as `-0` it would be read as an integer, which has no such sign
        texts = pc.if_else(arrow.from_numpy(negative_zero), arrow.scalar("-0.0"), texts)
    if numbers.dtype != np.float32:
        return texts
    size = np.abs(numbers)
    # Shortest digits would pad a large count with zeros (16777218 as 16777220), and the true ones are no longer.
    in_full = (size == _MISREAD) | ((size > 2**24) & (size < 1e10))
    if not in_full.any():
        return texts
    with np.errstate(invalid="ignore"):
        return pc.if_else(arrow.from_numpy(in_full), digits(numbers.astype(np.float64), present), texts)


def time_digits(times: NDArray[np.float64]) -> Array:
    """As `digits`, with null for an unknown time."""
    return digits(times, ~np.isnan(times))


def lines(cells: Sequence[Array], separator: str) -> memoryview:
    """A line for each row of `cells`, which are columns of text. A null before the last column is left empty."""
    last = pc.binary_join_element_wise(cells[-1], arrow.scalar(""), arrow.scalar("\n"))
    rows = pc.binary_join_element_wise(*cells[:-1], last, arrow.scalar(separator), null_handling="replace")
    return arrow.joined_bytes(rows)
