"""Reading a table of text: find its layout, cut the rows into cells, type the cells, find the runs."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from tbbridge.errors import NoCurvesError, UsageError
from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow, names
from tbbridge.formats.tables.parse.cells import Gathered, fill
from tbbridge.formats.tables.parse.ending import without_cut_cell
from tbbridge.formats.tables.parse.layout import (
    BLANKS,
    NUMBER,
    SAMPLE_LINES,
    TextLayout,
    is_header,
    lines_of,
    records,
    sniff,
    uncommented,
)
from tbbridge.formats.tables.parse.recognition import our_delimiter
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Column, Table, numbered
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import File

_SAMPLE_SIZE = 1 << 23  # holds the header and some rows of 100,000 columns
# Written without quotes, the commas in `tensor(0.5, device='cuda:0')` would cut the cell.
_TENSOR_DETAILS = re.compile(rb"(tensor\([^,()\n]{1,40})(?:, \w+=[^,()\n]{1,60})+\)")
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";"}
_BATCH_CELLS = 1 << 18
_BLOCK_SIZE = 1 << 22
_COMMENT_OR_RULE = re.compile(rb"\n(?:[#%`]|//|--|==|\|-)")
# With fewer numbers, a row is more likely one record than one curve.
_SHORTEST_NAMED, _SHORTEST_NAMELESS = 3, 8


def read_text_table(data: bytes, file: File, context: Context) -> list[Run]:
    """The runs in `data`, which is the file as UTF-8."""
    return runs_of(text_tables(data, file.label, context), file, context)


def text_tables(data: bytes, label: str, context: Context) -> list[Table]:
    """The table in `data`, or those that stand side by side."""
    if re.match(rb'[^\r\n"]*\r\r\n', data):  # Python's csv module on Windows, without newline=""
        data = data.replace(b"\r\r\n", b"\r\n")
    lines = first_lines(data)
    ours = _our_layout(lines)
    if not ours and any("tensor(" in line for line in lines):
        data = _TENSOR_DETAILS.sub(rb"\1)", data)
        lines = first_lines(data)
    layout = ours or sniff(lines, _delimiter(context))
    if layout is None:
        advice = "no rows of numbers were found; name the --delimiter, or pass --from log if this is a text log"
        raise NoCurvesError(f"{label}: {'the table has no data rows' if len(lines) < 2 else advice}")
    preamble = lines[: layout.first_line]
    splitter = _RowSplitter(layout)
    numbers = splitter.split(data[len("".join(preamble).encode()) :])
    table = Table([], len(numbers), numbers, start_time=_start_time(preamble))
    for kind, message in splitter.remarks:
        context.reporter.notify(kind, message, path=label)
    if ours and len(numbers) and not data.endswith((b"\n", b"\r")) and not splitter.remarks:
        message = "the last row has no line end, which tbbridge always writes; if the file was cut, so may its value be"
        context.reporter.notify(NoticeKind.CUT_TAIL, message, path=label)
    presumed = "," if layout.delimiter == ";" else None
    fill(table, splitter.gathered, label, context, exact=ours is not None, decimal=presumed)
    labels = headings.label_columns([column.name for column in table.columns])
    for column in table.columns:
        if column.labels and column.name in labels:
            column.labels = [names.unguarded(text) for text in column.labels]
    return _side_by_side(_turned(table))


def first_lines(data: bytes) -> list[str]:
    size = 1 << 16
    while size < _SAMPLE_SIZE and size < len(data) and data.count(b"\n", 0, size) < 20:
        size *= 2
    lines = lines_of(data[:size].decode(errors="ignore"), SAMPLE_LINES)
    return lines[:-1] if size < len(data) and len(lines) > 1 else lines


def _our_layout(lines: list[str]) -> TextLayout | None:
    """The layout of a table that tbbridge wrote. Its header is taken as it stands, since a tag may be anything."""
    delimiter = our_delimiter(lines[0]) if lines else None
    if delimiter is None:
        return None
    rows = records(lines, delimiter)
    _, header = next(rows)
    first_line = next(rows, (len(lines), None))[0]
    return TextLayout(delimiter, header, len(header), first_line, [], []) if header else None


def _delimiter(context: Context) -> str | None:
    given = context.options.get("delimiter")
    if given is None:
        return None
    delimiter: str = _SPELLED_OUT.get(given, given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(f"--delimiter takes one character, tab or space, not {given!r}")
    return delimiter


def _start_time(preamble: list[str]) -> float | None:
    """The start time in the comment above a Gym or Stable-Baselines monitor: `#{"t_start": 1700000000.5}`."""
    for line in preamble:
        if found := re.match(r'#\s*\{.*"t_start":\s*([1-9]\d{8,9}(?:\.\d+)?)', line):
            return float(found[1])
    return None


class _RowSplitter:
    """Cuts the rows into the cells of `gathered`. `remarks` says which lines did not match the header."""

    def __init__(self, layout: TextLayout) -> None:
        self._layout = layout
        self.gathered: Gathered = collections.defaultdict(list)
        self.remarks: list[tuple[NoticeKind, str]] = []

    def split(self, data: bytes) -> NDArray[np.int64]:
        """Returns the line number of each row. `data` starts with the first line of data."""
        data, note = without_cut_cell(data, self._layout.delimiter, self._layout.header)
        if note:
            self.remarks.append((NoticeKind.CUT_TAIL, note))
        lines = self._regular(data)
        return (self._irregular(data) if lines is None else lines) + self._layout.first_line + 1

    def _add(self, header: list[str] | None, start: int, size: int, columns: Iterable[arrow.Array]) -> None:
        rows = np.arange(start, start + size)
        copies: collections.Counter[str] = collections.Counter()
        for name, cells in zip(header or itertools.repeat(""), columns, strict=False):
            self.gathered[names.unguarded(name), copies[name]].append((rows, cells))
            copies[name] += 1

    def _regular(self, data: bytes) -> NDArray[np.int64] | None:
        """Split by Arrow, and return the line of each row. None, having split nothing, if any line is unusual."""
        delimiter, header, width = self._layout.delimiter, self._layout.header, self._layout.width
        if delimiter == BLANKS:
            data = _single_spaced(data)
        # Arrow knows no comments, and takes a quote after a blank for text.
        if not delimiter.isascii() or _COMMENT_OR_RULE.search(data) or b' "' in data or _repeats(header, data):
            return None
        if any(is_header(row.cells, header) for row in self._layout.rows if NUMBER not in row.kinds):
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
        """Split line by line, and return the line of each row."""
        header, width = self._layout.header, self._layout.width
        lines = [line.decode() for line in data.splitlines(keepends=True)]
        if header:
            delimiter = self._layout.delimiter
            lines = [uncommented(line, delimiter, header) if line[0] == "#" else line for line in lines]
        usual = _usual_widths(self._layout)
        numbers: list[int] = []
        batch: list[list[str]] = []
        bad: list[int] = []
        padded: list[int] = []

        def flush() -> None:
            columns = map(arrow.from_texts, zip(*batch, strict=True))
            self._add(header, len(numbers) - len(batch), len(batch), columns)
            batch.clear()

        for number, cells in records(lines, self._layout.delimiter):
            if cells and header and _may_be_header(cells, header) and is_header(cells, header):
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


def _usual_widths(layout: TextLayout) -> set[int]:
    """The numbers of cells that many rows have. A short row of such a length is padded, and any other is damage."""
    counts = collections.Counter(len(row.cells) for row in layout.rows if NUMBER in row.kinds)
    named = max((number for number, name in enumerate(layout.header or (), 1) if name), default=0)
    return {named} | {width for width, count in counts.items() if width > 1 and count >= max(2, len(layout.rows) / 10)}


def _side_by_side(table: Table) -> list[Table]:
    """The tables in `epoch,loss,,epoch,val_loss`: each starts with the same axis, and has its own steps."""
    first = table.columns[0].name if table.columns else ""
    if not headings.is_counter(first) and headings.rank(first, CLOCKS) is None:
        return [table]
    starts = [at for at, column in enumerate(table.columns) if column.name == first]
    parts = [table.columns[start:end] for start, end in itertools.pairwise([*starts, len(table.columns)])]
    return [dataclasses.replace(table, columns=part) for part in parts] if min(map(len, parts)) > 1 else [table]


def _starts_with_index(columns: list[Column]) -> bool:
    """Whether the first row has an empty corner, and then counts from 0 or 1."""
    corner, *rest = columns
    if corner.rows[0] == 0 or not all(column.is_numeric for column in rest):
        return False
    first_row = [column.values[0] for column in rest]
    return first_row in (list(range(len(rest))), list(range(1, len(rest) + 1)))


def _turned(table: Table) -> Table:
    """The table with a column for each row, if its rows are curves; else the table itself."""
    filled = [column for column in table.columns if len(column.values)]
    if not filled or any(column.name for column in filled):
        return table
    labels = filled[0].labels
    # pandas puts the index of a transposed frame in the first row, with no name.
    unnamed = [""] if _starts_with_index(filled) else []
    if labels is not None and len(unnamed) + len(labels) == table.size and not labels[0][0].isdigit():
        names, points, shortest = unnamed + [labels[code] for code in filled[0].values], filled[1:], _SHORTEST_NAMED
    elif table.size == 1:
        names, points, shortest = [""], filled, _SHORTEST_NAMELESS
    else:
        return table
    if len(points) < shortest or not all(column.is_numeric for column in points):
        return table
    values = np.stack([column.spread(table.size, np.nan) for column in points], axis=1)
    present = np.zeros(values.shape, bool)
    for position, column in enumerate(points):
        present[column.rows, position] = True
    columns = [Column(name, values[row][present[row]], np.flatnonzero(present[row])) for row, name in enumerate(names)]
    return Table(columns, len(points), start_time=table.start_time)
