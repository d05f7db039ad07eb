"""Reading a table of text: find its layout, cut the rows into cells, type the cells, find the runs."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterator

import numpy as np

from tbbridge.errors import NoCurvesError, UsageError
from tbbridge.formats.conventions.encoding import utf8_blocks
from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import names
from tbbridge.formats.tables.parse.cells import SpellingLostError, table_of
from tbbridge.formats.tables.parse.gathering import gather, in_parts_if_flawless, put_back
from tbbridge.formats.tables.parse.layout import BLANKS, SAMPLE_LINES, TextLayout, check_width, lines_of, records, sniff
from tbbridge.formats.tables.parse.recognition import our_delimiter
from tbbridge.formats.tables.parse.splitting import RowSplitter
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Column, Table
from tbbridge.model import Run
from tbbridge.notices import Reporter
from tbbridge.storage import File

_SAMPLE_SIZE = 1 << 23  # holds the header and some rows of 100,000 columns
# Written without quotes, the commas in `tensor(0.5, device='cuda:0')` would cut the cell.
_TENSOR_DETAILS = re.compile(rb"(tensor\([^,()\n]{1,40})(?:, \w+=[^,()\n]{1,60})+\)")
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";"}
# With fewer numbers, a row is more likely one record than one curve.
_SHORTEST_NAMED, _SHORTEST_NAMELESS = 3, 8


def read_text_table(file: File, context: Context) -> list[Run]:
    return in_parts_if_flawless(lambda parts: runs_of(text_tables(file, file.label, context, parts), file, context))


def text_tables(source: File | bytes, label: str, context: Context, in_parts: bool = False) -> Iterator[Table]:
    """The table, its parts, or the tables that stand side by side. Bytes are UTF-8."""
    as_text: set[str] = set()
    reading = context
    while True:
        blocks = iter([source]) if isinstance(source, bytes) else utf8_blocks(source, reading)
        layout, preamble, blocks, is_ours = _find_layout(blocks, label, context)
        presumed = "," if layout.delimiter == ";" else None
        try:
            rows = RowSplitter(layout, label, reading, as_text).split(blocks, is_ours=is_ours)
            for gathered in gather(rows, in_parts):
                table = table_of(gathered, label, context, exact=is_ours, decimal=presumed)
                table.start_time = _start_time(preamble)
                _unguard_labels(table)
                yield from _side_by_side(_turned(table))
        except SpellingLostError as error:
            as_text |= error.names
            reading = context._replace(reporter=Reporter())  # all has been said about the lines
        else:
            return


def _find_layout(
    blocks: Iterator[bytes], label: str, context: Context
) -> tuple[TextLayout, list[str], Iterator[bytes], bool]:
    """The layout, the lines above the data, the blocks from the data on, and whether tbbridge wrote the table."""
    head, blocks = _head(blocks)
    if re.match(rb'[^\r\n"]*\r\r\n', head):  # Python's csv module on Windows, without newline=""
        head, blocks = _head(block.replace(b"\r\r\n", b"\r\n") for block in blocks)
    lines = first_lines(head)
    check_width(lines, label)
    ours = _our_layout(lines)
    if not ours and any("tensor(" in line for line in lines):
        head, blocks = _head(_TENSOR_DETAILS.sub(rb"\1)", block) for block in blocks)
        lines = first_lines(head)
    layout = ours or sniff(lines, _delimiter(context))
    if layout is None:
        check_width(lines_of(head.decode(), len(lines) + 1), label)
        advice = "no rows of numbers were found; name the --delimiter, or pass --from log if this is a text log"
        raise NoCurvesError(f"{label}: {'the table has no data rows' if len(lines) < 2 else advice}")
    preamble = lines[: layout.first_line]
    return layout, preamble, _from(len("".join(preamble).encode()), blocks), ours is not None


def _head(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough of the start to judge the layout by, and all the blocks."""
    taken, size, lines = [], 0, 0
    for block in blocks:
        taken.append(block)
        size, lines = size + len(block), lines + block.count(b"\n")
        if size > _SAMPLE_SIZE or lines > SAMPLE_LINES:
            break
    return b"".join(taken), put_back(taken, blocks)


def _from(start: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    for block in blocks:
        yield block[start:]
        start = max(0, start - len(block))


def _unguard_labels(table: Table) -> None:
    labels = headings.label_columns([column.name for column in table.columns])
    for column in table.columns:
        if column.labels and column.name in labels:
            column.labels = [names.unguarded(text) for text in column.labels]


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
    if corner.places[0] == 0 or not all(column.is_numeric for column in rest):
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
