"""Cutting a block of regular rows into columns of text: by the compiled loop, or by Arrow where that declines."""

from __future__ import annotations

import codecs
import re

import numpy as np
import pyarrow as pa

from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.parse.layout import BLANKS
from tbbridge.native import compiled

CUTTER = compiled("_cells")


def columns_of(data: bytes, delimiter: str, width: int) -> tuple[list[Array], int] | None:
    """The columns, and how many line feeds the block has. None unless each line is a row, bar empty ones at the end."""
    if delimiter == BLANKS:
        data = _single_spaced(data)
    if not delimiter.isascii():
        return None
    cut = CUTTER.cut_cells(data.removeprefix(codecs.BOM_UTF8), delimiter.encode(), width) if CUTTER else None
    if cut is None:
        return by_arrow(data, delimiter, width)
    count = len(cut[0]) // 8 - 1
    cells, rows = pa.Array.from_buffers(pa.large_string(), count, [None, *map(pa.py_buffer, cut)]), count // width
    return [cells.slice(start, rows) for start in range(0, count, rows)], rows


def by_arrow(data: bytes, delimiter: str, width: int) -> tuple[list[Array], int] | None:
    """As `columns_of`, without the compiled loop."""
    import pyarrow.csv

    if b'"' in data and _has_odd_quotes(data, delimiter):
        return None
    header = [str(number) for number in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=header, block_size=min(len(data) + 1, 1 << 30), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    # Empty lines, or line ends within quotes, would put the line numbers out.
    line_count, tail = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))), data[-4096:]
    if table.num_rows != line_count - tail.count(b"\n", len(tail.rstrip(b"\r\n"))) + 1:
        return None
    return list(map(arrow.whole, table.columns)), line_count


def _has_odd_quotes(data: bytes, delimiter: str) -> bool:
    """Whether the last line leaves a quote open, or a quote follows padding, where Arrow would take it for text."""
    if data.count(b'"', data.rfind(b"\n", 0, len(data.rstrip(b"\r\n"))) + 1) % 2:
        return True
    characters = np.frombuffer(data, np.uint8)
    follows_blank = ((characters[1:] == ord('"')) & (characters[:-1] == ord(" "))).any()
    padded = rb'[\n%s] +"' % re.escape(delimiter.encode())
    return bool(follows_blank and (delimiter == BLANKS or re.search(padded, b"\n" + data)))


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \r", b"\r").replace(b" \n", b"\n").strip(b" ")
