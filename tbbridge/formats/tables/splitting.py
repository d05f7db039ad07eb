"""Cutting a table of text into cells: by Arrow if every line is a regular row, else line by line."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tbbridge.formats.tables import arrow, dialect, names
from tbbridge.formats.tables.cells import Gatherer
from tbbridge.formats.tables.dialect import BLANKS, Dialect
from tbbridge.formats.tables.table import numbered
from tbbridge.notices import NoticeKind

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BATCH_CELLS = 1 << 18
_BLOCK_SIZE = 1 << 22
_NO_ROW = re.compile(rb"\n(?:[#%`]|//|--|==|\|-)")


class Splitter:
    """Fills `gatherer` from the lines of data. `remarks` says which lines were not as the header promised."""

    def __init__(self, layout: Dialect) -> None:
        self._layout = layout
        self.gatherer = Gatherer()
        self.remarks: list[tuple[NoticeKind, str]] = []

    def split(self, data: bytes) -> NDArray[np.int64]:
        """Returns the line number of each row. `data` starts with the first line of data."""
        lines = self._regular(data)
        return (self._irregular(data) if lines is None else lines) + self._layout.first_line + 1

    def _add(self, header: list[str] | None, start: int, size: int, columns: Iterable[arrow.Array]) -> None:
        rows = np.arange(start, start + size)
        copies: collections.Counter[str] = collections.Counter()
        for name, cells in zip(header or itertools.repeat(""), columns, strict=False):
            self.gatherer.add(names.unguarded(name), rows, cells, copy=copies[name])
            copies[name] += 1

    def _regular(self, data: bytes) -> NDArray[np.int64] | None:
        delimiter, header, width = self._layout.delimiter, self._layout.header, self._layout.width
        if delimiter == BLANKS:
            data = _single_spaced(data)
        # Arrow knows no comments, and takes a quote after a blank for text.
        if not delimiter.isascii() or _NO_ROW.search(data) or b' "' in data or _repeats(header, data):
            return None
        if any(dialect.is_header(row.cells, header) for row in self._layout.rows if dialect.NUMBER not in row.kinds):
            return None
        numbers = [str(number) for number in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=numbers, block_size=_BLOCK_SIZE, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.large_string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        # Empty lines, or line ends within quotes, would put the line numbers out.
        tail = data[-4096:]
        if table.num_rows != data.count(b"\n") - tail.count(b"\n", len(tail.rstrip(b"\r\n"))) + 1:
            return None
        self._add(header, 0, table.num_rows, (column.combine_chunks() for column in table.columns))
        return np.arange(table.num_rows)

    def _irregular(self, data: bytes) -> NDArray[np.int64]:
        header, width = self._layout.header, self._layout.width
        lines = [line.decode() for line in data.splitlines(keepends=True)]
        if header:
            delimiter = self._layout.delimiter
            lines = [dialect.uncommented(line, delimiter, header) if line[0] == "#" else line for line in lines]
        usual = _usual_widths(self._layout)
        numbers: list[int] = []
        batch: list[list[str]] = []
        bad: list[int] = []
        padded: list[int] = []

        def flush() -> None:
            columns = map(arrow.from_texts, zip(*batch, strict=True))
            self._add(header, len(numbers) - len(batch), len(batch), columns)
            batch.clear()

        for number, cells in dialect.records(lines, self._layout.delimiter):
            if cells and header and _may_be_header(cells, header) and dialect.is_header(cells, header):
                flush()
                if {cell.strip() for cell in cells} - {""} != set(header) - {""} or len(cells) == width:
                    header, width = [cell.strip() for cell in cells], len(cells)
                continue
            if cells and len(cells) > width and not "".join(cells[width:]).strip():
                del cells[width:]
            if cells and len(cells) < width and number == len(lines) - 1 and not lines[-1].endswith(("\n", "\r")):
                message = f"{self._places([number])} is unfinished, and is skipped"
                self.remarks.append((NoticeKind.CUT_TAIL, message))
                continue
            if cells and len(cells) < width and len(cells) in usual:
                cells += [""] * (width - len(cells))
                padded.append(number)
            if not cells or len(cells) != width:
                bad.append(number)
                continue
            numbers.append(number)
            batch.append(cells)
            if len(batch) * width >= _BATCH_CELLS:
                flush()
        flush()
        if padded:
            self.remarks.append((NoticeKind.INFERRED, f"{self._places(padded)}: short, so the last columns are empty"))
        if bad:
            shown = lines[bad[0]].strip()[:60]
            message = f"{self._places(bad)}: skipped, as {shown!r} is not a row of {self._layout.width} cells"
            self.remarks.append((NoticeKind.DAMAGED, message))
        return np.array(numbers, np.int64)

    def _places(self, numbers: list[int]) -> str:
        return numbered("line", np.array(numbers) + self._layout.first_line + 1)


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \r", b"\r").replace(b" \n", b"\n").strip(b" ")


def _may_be_header(cells: list[str], header: list[str]) -> bool:
    is_wordy = all(cell.lstrip()[:1].isalpha() for cell in cells[:2])
    return is_wordy or any(cell.strip() in header[:3] for cell in cells[:3] if cell)


def _repeats(header: list[str] | None, data: bytes) -> bool:
    """Whether the header may come again further down."""
    firsts = [re.escape(name.encode()) for name in header or () if name][:3]
    return bool(firsts) and all(re.search(name + rb'["\s,;|]', data) for name in firsts[::-1])


def _usual_widths(layout: Dialect) -> set[int]:
    """A length that many short rows have is the writer's habit. One that few have is damage."""
    counts = collections.Counter(len(row.cells) for row in layout.rows if dialect.NUMBER in row.kinds)
    named = max((number for number, name in enumerate(layout.header or (), 1) if name), default=0)
    return {named} | {width for width, count in counts.items() if width > 1 and count >= max(2, len(layout.rows) / 10)}
