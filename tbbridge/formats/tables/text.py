"""Reading a table of text, stage by stage: decode, find the layout, split, type the cells, find the runs."""

from __future__ import annotations

import re

from tbbridge.errors import NoCurvesError, UsageError
from tbbridge.formats.base import Context
from tbbridge.formats.tables import cells, dialect, headings, names
from tbbridge.formats.tables.dialect import BLANKS, Dialect
from tbbridge.formats.tables.recognition import our_delimiter
from tbbridge.formats.tables.runs import runs_of
from tbbridge.formats.tables.sideways import side_by_side, turned
from tbbridge.formats.tables.splitting import Splitter
from tbbridge.formats.tables.table import Table
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import File

_SAMPLE_SIZE = 1 << 23  # holds the header and some rows of 100,000 columns
# Written without quotes, the commas in `tensor(0.5, device='cuda:0')` would cut the cell.
_TENSOR_DETAILS = re.compile(rb"(tensor\([^,()\n]{1,40})(?:, \w+=[^,()\n]{1,60})+\)")
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";"}


def read_text_table(data: bytes, file: File, context: Context) -> list[Run]:
    """The runs in `data`, which is the file as UTF-8."""
    if re.match(rb'[^\r\n"]*\r\r\n', data):  # Python's csv module on Windows, without newline=""
        data = data.replace(b"\r\r\n", b"\r\n")
    lines = _first_lines(data)
    ours = _our_layout(lines)
    if not ours and any("tensor(" in line for line in lines):
        data = _TENSOR_DETAILS.sub(rb"\1)", data)
        lines = _first_lines(data)
    layout = ours or dialect.sniff(lines, _delimiter(context))
    if layout is None:
        advice = "no rows of numbers were found; name the --delimiter, or pass --from log if this is a text log"
        raise NoCurvesError(f"{file.label}: {'the table has no data rows' if len(lines) < 2 else advice}")
    preamble = lines[: layout.first_line]
    splitter = Splitter(layout)
    numbers = splitter.split(data[len("".join(preamble).encode()) :])
    table = Table([], len(numbers), numbers, start_time=_start_time(preamble))
    for kind, message in splitter.remarks:
        context.reporter.notify(kind, message, path=file.label)
    if ours and len(numbers) and not data.endswith((b"\n", b"\r")) and not splitter.remarks:
        message = "the last row has no line end, which tbbridge always writes; if the file was cut, so may its value be"
        context.reporter.notify(NoticeKind.CUT_TAIL, message, path=file.label)
    presumed = "," if layout.delimiter == ";" else None
    cells.fill(table, splitter.gatherer, file.label, context, exact=ours is not None, decimal=presumed)
    named = headings.label_columns([column.name for column in table.columns])
    for column in table.columns:
        if column.labels and column.name in named:
            column.labels = [names.unguarded(label) for label in column.labels]
    return runs_of(side_by_side(turned(table)), file, context)


def _first_lines(data: bytes) -> list[str]:
    size = 1 << 16
    while size < _SAMPLE_SIZE and size < len(data) and data.count(b"\n", 0, size) < 20:
        size *= 2
    lines = dialect.lines_of(data[:size].decode(errors="ignore"), dialect.SAMPLE_LINES)
    return lines[:-1] if size < len(data) and len(lines) > 1 else lines


def _our_layout(lines: list[str]) -> Dialect | None:
    """The header as it stands, since the names of our columns may be anything."""
    delimiter = our_delimiter(lines[0]) if lines else None
    if delimiter is None:
        return None
    rows = dialect.records(lines, delimiter)
    _, header = next(rows)
    first_line = next(rows, (len(lines), None))[0]
    return Dialect(delimiter, header, len(header), first_line, [], []) if header else None


def _delimiter(context: Context) -> str | None:
    given = context.options.get("delimiter")
    if given is None:
        return None
    delimiter: str = _SPELLED_OUT.get(given, given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(f"--delimiter takes one character, tab or space, not {given!r}")
    return delimiter


def _start_time(preamble: list[str]) -> float | None:
    """Gym and Stable-Baselines monitors state it in a comment of JSON."""
    for line in preamble:
        if found := re.match(r'#\s*\{.*"t_start":\s*([1-9]\d{8,9}(?:\.\d+)?)', line):
            return float(found[1])
    return None
