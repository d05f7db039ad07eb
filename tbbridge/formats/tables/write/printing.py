"""Numbers as text, with the shortest digits that read back the same.

The compiled printer does the work. Arrow prints the same and is slow to load, so it steps in only where that printer
is missing or declines.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.native import compiled

PRINTER = compiled("_digits")
_BATCH_BYTES = 1 << 20
_NUMBERS_SIZE = 60  # of a step, a time and a value, as text
# The one float32 whose shortest digits, 7.038531e-26, give its neighbour to readers that go through float64.
_MISREAD = np.uint32(0x15AE43FD).view(np.float32)


def in_batches(columns: Sequence[NDArray[Any]], label_size: int = 0) -> Iterator[list[NDArray[Any]]]:
    """The columns in pieces of about a megabyte of text, if each row also has a label of this size."""
    stride = max(1, _BATCH_BYTES // (label_size + _NUMBERS_SIZE))
    for start in range(0, len(columns[0]), stride):
        yield [column[start : start + stride] for column in columns]


def lines(columns: Sequence[NDArray[Any]], separator: str, prefix: str = "", time_column: int | None = None) -> bytes:
    """A line for each row, behind `prefix`. NaN is left empty in `time_column`."""
    kinds = "".join(
        "t" if index == time_column else "q" if column.dtype.kind == "i" else column.dtype.char
        for index, column in enumerate(columns)
    )
    label, data = prefix.encode("utf-8", "backslashreplace"), tuple(column.tobytes() for column in columns)
    text = PRINTER.print_rows(label, kinds, data, len(columns[0]), separator.encode()) if PRINTER else None
    return by_arrow(columns, separator, prefix, time_column) if text is None else text


def by_arrow(columns: Sequence[NDArray[Any]], separator: str, prefix: str, time_column: int | None) -> bytes:
    """As `lines`, without the compiled printer."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from tbbridge.formats.tables import arrow

    def digits(numbers: NDArray[Any], present: NDArray[np.bool_] | None) -> arrow.Array:
        texts = arrow.from_numpy(numbers, present).cast(pa.large_string())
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

    pieces = [arrow.scalar(prefix)]
    for index, column in enumerate(columns):
        pieces += [digits(column, ~np.isnan(column) if index == time_column else None), arrow.scalar(separator)]
    pieces[-1] = arrow.scalar("\n")
    return bytes(arrow.joined_bytes(pc.binary_join_element_wise(*pieces, arrow.scalar(""), null_handling="replace")))
