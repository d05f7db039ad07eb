"""Columns of numbers as lines of text, by the compiled printer.

Arrow prints the same and is slow to load, so it steps in only where that printer is missing or declines.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from tbbridge.native import compiled

PRINTER = compiled("_digits")
BATCH_BYTES = 1 << 20
NUMBERS_SIZE = 60  # of a step, a time and a value, as text


def number_rows(
    columns: Sequence[NDArray[Any]], separator: str, prefix: str = "", *, time_column: int | None = None
) -> Iterator[bytes | memoryview]:
    """A line for each row, behind `prefix`. NaN is left empty in `time_column`, which must not be the last."""
    start_of_row = prefix.encode("utf-8", "backslashreplace")
    kinds = "".join(
        "t" if index == time_column else "q" if column.dtype.kind == "i" else column.dtype.char
        for index, column in enumerate(columns)
    )
    stride = max(1, BATCH_BYTES // (len(start_of_row) + NUMBERS_SIZE))
    for start in range(0, len(columns[0]), stride):
        batch = [column[start : start + stride] for column in columns]
        text = PRINTER and PRINTER.print_rows(
            start_of_row, kinds, tuple(column.tobytes() for column in batch), len(batch[0]), separator.encode()
        )
        yield text or by_arrow(batch, separator, prefix, time_column)


def by_arrow(columns: Sequence[NDArray[Any]], separator: str, prefix: str, time_column: int | None) -> memoryview:
    import pyarrow.compute as pc

    from tbbridge.formats.tables import arrow
    from tbbridge.formats.tables.write import printing

    cells = [
        printing.time_digits(column) if index == time_column else printing.digits(column)
        for index, column in enumerate(columns)
    ]
    if prefix:
        cells[0] = pc.binary_join_element_wise(arrow.scalar(prefix), cells[0], arrow.scalar(""))
    return printing.lines(cells, separator)
