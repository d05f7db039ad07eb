"""Cutting rows of text into cells, block by block: by Arrow, or line by line where a block is unusual."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tbbridge.formats.conventions import numbers
from tbbridge.formats.conventions.options import DECIMAL
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow, names
from tbbridge.formats.tables.growing import GrowingRows
from tbbridge.formats.tables.parse.cells import piece_of
from tbbridge.formats.tables.parse.cutting import columns_of
from tbbridge.formats.tables.parse.ending import without_cut_cell
from tbbridge.formats.tables.parse.gathering import ColumnPiece, Key, RowBlock, parsed_ahead
from tbbridge.formats.tables.parse.layout import (
    NUMBER,
    TextLayout,
    check_width,
    is_header,
    records,
    uncommented,
)
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.rows import shifted
from tbbridge.formats.tables.table import numbered
from tbbridge.notices import NoticeKind

_BATCH_CELLS = 1 << 19
# Each column of a block has its cost, so a wide table takes larger blocks: up to so many rows, cells or bytes.
_WIDE_ROWS, _WIDE_CELLS, _WIDE_SIZE = 2000, 3_000_000, 1 << 24
_LONGEST_QUOTE = 1 << 18  # characters; the csv module gives up sooner
_COMMENT_OR_RULE = rb"[#%`]|//|--|==|\|-"
_LINE_ENDS = (b"\n", b"\r")


class _Heading(NamedTuple):
    """The columns under one header, and which of them hold names."""

    header: list[str] | None
    keys: list[Key]
    are_text: list[bool]


class _Regular(NamedTuple):
    """What Arrow made of `line_count` lines, which count from 0."""

    block: RowBlock
    line_count: int
    columns: _Heading


class RowSplitter:
    """Cuts rows into cells. The columns in `as_text` are not read as numbers yet."""

    def __init__(self, layout: TextLayout, label: str, context: Context, as_text: Collection[str]) -> None:
        self._layout, self._label, self._context, self._as_text = layout, label, context, as_text
        self._has_decimal_comma = numbers.MARKS.get(context.options.get(DECIMAL.name, "")) == ","
        self._columns = self._columns_under(layout.header, layout.width)
        self._usual_widths = _usual_widths(layout)
        self._has_headers = any(is_header(row.cells, layout.header) for row in layout.rows if NUMBER not in row.kinds)
        self._line = layout.first_line + 1
        self._open_quote = b""  # the lines from a quote that the next block may close
        self._is_unfinished = False
        self._remarks: list[tuple[NoticeKind, str]] = []
        self._padded, self._bad, self._first_bad = GrowingRows(), GrowingRows(), ""

    def split(self, blocks: Iterator[bytes], *, is_ours: bool) -> Iterator[RowBlock]:
        """`blocks` has whole lines, from the first line of data on. Lines that are no rows are reported at the end."""
        size = 0
        for data, regular in parsed_ahead(lambda data: (data, self._regular(data)), self._sized(blocks)):
            if regular and regular.columns is self._columns and not self._open_quote:
                found: Iterable[RowBlock] = [regular.block._replace(lines=shifted(regular.block.lines, self._line))]
                self._line += regular.line_count
            else:
                found = self._irregular(data, is_last=not data.endswith(_LINE_ENDS))
            for block in found:
                size += len(block.lines)
                yield block
        yield from self._irregular(b"", is_last=True)
        self._report(lacks_line_end=is_ours and self._is_unfinished and size > 0)

    def _sized(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The blocks, joined if the table is wide, and less a last cell that was cut."""
        layout = self._layout
        cell_size = 1 + np.mean([sum(map(len, row.cells)) for row in layout.rows] or [0]) / layout.width
        least = min(_WIDE_SIZE, cell_size * min(_WIDE_ROWS * layout.width, _WIDE_CELLS))
        held = b""
        for block in filter(None, blocks):
            # A cut cell is known by the rows above it.
            if len(held) >= least and block.endswith(_LINE_ENDS):
                yield held
                held = b""
            held += block
        self._is_unfinished = not held.endswith(_LINE_ENDS)
        if self._is_unfinished:
            check_width(held[held.rfind(b"\n") + 1 :].decode().splitlines()[-1:], self._label)
        held, note = without_cut_cell(held, layout.delimiter, layout.header)
        if note:
            self._remarks.append((NoticeKind.CUT_TAIL, note))
        yield held

    def _columns_under(self, header: list[str] | None, width: int) -> _Heading:
        plain_names = [names.unguarded(name) for name in header or [""] * width]
        copies: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
        texts = {*headings.label_columns(plain_names), *self._as_text}
        keys = [(name, next(copies[name])) for name in plain_names]
        return _Heading(header, keys, [name in texts for name in plain_names])

    def _pieces(self, columns: _Heading, cells: Iterable[arrow.Array]) -> list[tuple[Key, ColumnPiece]]:
        return [
            (key, piece_of(each, is_text=is_text, has_decimal_comma=self._has_decimal_comma))
            for key, is_text, each in zip(columns.keys, columns.are_text, cells, strict=False)
        ]

    def _regular(self, data: bytes) -> _Regular | None:
        """Split the whole block at once, on any thread. None if any line is unusual."""
        delimiter, columns = self._layout.delimiter, self._columns
        cut = columns_of(data, delimiter, len(columns.keys))
        if cut is None:
            return None
        cells, line_count = cut
        pieces, size = self._pieces(columns, cells), len(cells[0])
        if _may_have_comments(pieces[0][1], delimiter) and re.search(rb"\n(?:%s)" % _COMMENT_OR_RULE, b"\n" + data):
            return None
        # A header amid the rows leaves no column with numbers alone.
        has_numbers = any(
            piece.is_parsed and len(piece.rows) == size and not numbers.is_number(name) for (name, _), piece in pieces
        )
        if not has_numbers and (self._has_headers or _repeats(columns.header, data)):
            return None
        return _Regular(RowBlock(range(size), pieces), line_count, columns)

    def _irregular(self, data: bytes, *, is_last: bool) -> Iterator[RowBlock]:
        """Split line by line."""
        delimiter, header, width = self._layout.delimiter, self._columns.header, len(self._columns.keys)
        lines = [line.decode() for line in (self._open_quote + data).splitlines(keepends=True)]
        self._open_quote = b""
        check_width(lines, self._label)
        if header:
            lines = [uncommented(line, delimiter, header) if line[0] == "#" else line for line in lines]
        ends = list(itertools.accumulate(map(len, lines)))
        kept: list[int] = []
        batch: list[list[str]] = []

        def flush() -> Iterator[RowBlock]:
            if batch:
                pieces = self._pieces(self._columns, map(arrow.from_texts, zip(*batch, strict=True)))
                yield RowBlock(np.array(kept), pieces)
            kept.clear()
            batch.clear()

        for number, cells in records(lines, delimiter):
            line = self._line + number
            if cells is None and not is_last and ends[-1] - ends[number] < _LONGEST_QUOTE:
                self._open_quote, lines = "".join(lines[number:]).encode(), lines[:number]
                break
            if cells and header and _may_be_header(cells, header) and is_header(cells, header):
                if {cell.strip() for cell in cells} - {""} != set(header) - {""} or len(cells) == width:
                    new_header = [cell.strip() for cell in cells]
                    if new_header != header:
                        yield from flush()
                        header, width = new_header, len(cells)
                        self._columns = self._columns_under(header, width)
                continue
            if cells and len(cells) > width and not "".join(cells[width:]).strip():
                del cells[width:]
            if cells and len(cells) < width and not lines[number].endswith(("\n", "\r")):
                self._remarks.append((NoticeKind.CUT_TAIL, f"line {line} is unfinished, and is skipped"))
                continue
            if cells and len(cells) < width and len(cells) in self._usual_widths:
                cells += [""] * (width - len(cells))
                self._padded.extend(range(line, line + 1))
            if not cells or len(cells) != width:
                self._first_bad = self._first_bad or lines[number]
                self._bad.extend(range(line, line + 1))
                continue
            kept.append(line)
            batch.append(cells)
            if len(batch) * width >= max(_BATCH_CELLS, min(_WIDE_ROWS * width, _WIDE_CELLS // 3)):
                yield from flush()
        yield from flush()
        self._line += len(lines)

    def _report(self, *, lacks_line_end: bool) -> None:
        remarks = self._remarks
        if len(padded := self._padded.rows()):
            remarks.append((NoticeKind.INFERRED, f"{numbered('line', padded)}: short, so the last columns are empty"))
        if len(bad := self._bad.rows()):
            cause = f"{self._first_bad.strip()[:60]!r} is not a row of {self._layout.width} cells"
            remarks.append((NoticeKind.DAMAGED, f"{numbered('line', bad)}: skipped, as {cause}"))
        if lacks_line_end and not remarks:
            message = (
                "the last row has no line end, which tbbridge always writes; if the file was cut, so may its value be"
            )
            remarks.append((NoticeKind.CUT_TAIL, message))
        for kind, message in remarks:
            self._context.reporter.notify(kind, message, path=self._label)


def _may_have_comments(first: ColumnPiece, delimiter: str) -> bool:
    """Whether the first column, if it is text, has a character that starts a comment or a rule. Arrow knows none."""
    if delimiter == "|" or not first.is_text:
        return delimiter == "|"
    texts = first.cells.dictionary
    return bool(np.isin(np.frombuffer(texts.buffers()[2], np.uint8)[arrow.offsets(texts)[:-1]], list(b"#%`/-=|")).any())


def _may_be_header(cells: list[str], header: list[str]) -> bool:
    is_wordy = all(cell.lstrip()[:1].isalpha() for cell in cells[:2])
    return is_wordy or any(cell.strip() in header[:3] for cell in cells[:3] if cell)


def _repeats(header: list[str] | None, data: bytes) -> bool:
    """Whether the header may come again further down."""
    firsts = [re.escape(name.encode()) for name in header or () if name][:3]
    return bool(firsts) and all(re.search(name + rb'["\s,;|]', data) for name in firsts[::-1])


def _usual_widths(layout: TextLayout) -> set[int]:
    """The numbers of cells that many rows have. A short row of such a length is padded, and any other is damage."""
    counts = collections.Counter(len(row.cells) for row in layout.rows if NUMBER in row.kinds)
    named = max((number for number, name in enumerate(layout.header or (), 1) if name), default=0)
    return {named} | {width for width, count in counts.items() if width > 1 and count >= max(2, len(layout.rows) / 10)}
