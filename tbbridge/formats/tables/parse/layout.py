"""How a table of text is laid out: its delimiter, its header and where its data starts."""

from __future__ import annotations

import collections
import csv
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbbridge import limits
from tbbridge.formats.conventions import dates, numbers
from tbbridge.formats.conventions.words import ELAPSED
from tbbridge.formats.tables.roles import headings
from tbbridge.lazy import lazy_regex

BLANKS = " "  # as a delimiter: any stretch of spaces and tabs
DELIMITERS = ("\t", ";", ",", "|", BLANKS)
SAMPLE_LINES = 200
MOST_COLUMNS = 500_000
_MOST_LEADING_ROWS = 40
# Python 3.10's csv module refuses NUL. This stands in for it, and is in no text that was decoded.
_NUL = "\ud800"

#: Lines that are no rows: comments, code fences, rules, and lines that are empty but for delimiters.
NO_ROW = lazy_regex(r'\s*(?:#(?![A-Z/0]+[!?]|N/A)|//|%|```)|[\s,;|:+=─-]*(?:""[\s,;|:+=─-]*)*\Z')
_LINE = lazy_regex(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BLANK_CELL = lazy_regex(r'"([^"]*)"(?!\S)|(\d{4}-\d\d-\d\d \d\d:\S+|\S+)')
_WIDE_GAP = lazy_regex(r"\s{2,}|\t")  # between names of several words
_NAME = lazy_regex(r"\w[^:=]*")
_UNIT = lazy_regex(r"[(\[].*[)\]]|%|units?|m?s|sec")
_SIZE = lazy_regex(r"\d+\.\d+[kKMG]i?B?|\d+[kK]")

NUMBER, DATE, WORD, GAP = "ndw-"


class Row(NamedTuple):
    line: int  # counted from 0
    cells: list[str]
    kinds: str  # a letter for each cell


class TextLayout(NamedTuple):
    """How to cut a table of text. `rows` is a sample of its data, which starts in `first_line`, counted from 0."""

    delimiter: str
    header: list[str] | None
    width: int
    first_line: int
    rows: list[Row]
    titles: list[Row]  # the rows above the header

    @property
    def misfits(self) -> list[Row]:
        """Rows that are neither data nor a header."""
        numeric = _numeric_columns(self.rows, self.width)
        return [row for row in self.rows if not _fits(row, numeric, self) and not is_header(row.cells, self.header)]


def lines_of(text: str, most: int) -> list[str]:
    return [found[0] for found in itertools.islice(_LINE.finditer(text), most)]


def check_width(lines: Sequence[str], label: str) -> None:
    for line in lines:
        if len(line) > limits.allowed(MOST_COLUMNS):
            cells = max(len(line.split(None, MOST_COLUMNS)), *(line.count(mark) + 1 for mark in DELIMITERS[:-1]))
            limits.check(label, "a line", cells, MOST_COLUMNS, "cells")


def records(lines: Sequence[str], delimiter: str, start: int = 0) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line and its cells, or None for broken quoting, which costs only the line it starts in."""
    position = start
    while position < len(lines):
        number, line = position, lines[position]
        position += 1
        if NO_ROW.match(line):
            continue
        if delimiter == BLANKS:
            plain = '"' not in line and ":" not in line
            yield number, line.split() if plain else [quoted or bare for quoted, bare in _BLANK_CELL.findall(line)]
        elif '"' not in line:
            yield number, line.rstrip("\r\n").split(delimiter)
        else:
            following = (lines[at].replace("\0", _NUL) for at in range(number, len(lines)))
            # Padding may follow a closing quote, but a cell that runs on into other lines must be flawless.
            reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=line.count('"') % 2 == 1)
            try:
                cells = next(reader)
            except csv.Error:
                yield number, None
            else:
                position = number + reader.line_num
                yield number, [cell.replace(_NUL, "\0") for cell in cells]


@functools.lru_cache(maxsize=4096)
def _kind(cell: str) -> str:
    if numbers.is_plain(cell):
        return NUMBER
    if cell.lower() in numbers.GAPS:
        return GAP
    if not any(map(str.isdigit, cell)) and "(" not in cell:
        return WORD
    if numbers.is_number(cell) or _SIZE.fullmatch(cell):
        return NUMBER
    return DATE if dates.is_date(cell) or dates.duration(cell) >= 0 else WORD


def _row(line: int, cells: list[str]) -> Row:
    cells = [cell.strip() for cell in cells]
    return Row(line, cells, "".join(map(_kind, cells)))


def is_header(cells: list[str], header: list[str] | None) -> bool:
    """Whether a row amid the data names the columns anew, as where another training or table was appended."""
    names = {cell.strip() for cell in cells} - {""}
    if not header or not names:
        return False
    if names == set(header) - {""}:
        return True
    if any(map(numbers.is_number, names)):
        return False
    known = sum(headings.is_known(name) and not re.search("[:=]", name) for name in names)
    return 2 * len(names & set(header)) >= len(names) or 3 * known >= max(6, 2 * len(names))


def uncommented(line: str, delimiter: str, header: list[str]) -> str:
    """The line without its `#`, if it names the columns of another block, as in gnuplot's data files."""
    bare = line.lstrip("# ")
    for _, cells in records([bare], delimiter):
        names = [cell.strip() for cell in cells or ()]
        if len(names) > 1 and names[0] == header[0] and all(n in header or headings.is_known(n) for n in names):
            return bare
    return line


def sniff(lines: Sequence[str], delimiter: str | None = None) -> TextLayout | None:
    """The reading of a file's first lines that makes the best table of them, if any finds numbers."""
    text = "".join(lines)
    tried = [delimiter] if delimiter else [each for each in DELIMITERS if each in text or each == BLANKS]
    found = [layout for each in tried if (layout := _read_as(lines, each))]
    return max(found, key=_merit, default=None)


def _merit(layout: TextLayout) -> tuple[bool, bool, float]:
    fitting = 1 - len(layout.misfits) / len(layout.rows)
    kinds = "".join(row.kinds for row in layout.rows).replace(GAP, "")
    # A header that another delimiter would split is not yet one: `step,loss` over `1,5`.
    split = layout.header is not None and (layout.width > 1 or not set(layout.header[0]) & set(DELIMITERS[:-1]))
    # Nor is one that blanks leave too short, having cut a cell such as `Epoch 1` in two.
    split &= layout.delimiter != BLANKS or (layout.header or [""])[-1] != ""
    return fitting >= 0.5, split, round(fitting * (1 - kinds.count(WORD) / len(kinds)), 1)


def _read_as(lines: Sequence[str], delimiter: str) -> TextLayout | None:
    rows = [_row(line, cells) for line, cells in records(lines, delimiter) if cells]
    widths = collections.Counter(len(row.cells) for row in reversed(rows) if NUMBER in row.kinds)
    if not widths:
        return None
    width = max(widths, key=lambda width: (widths[width], width))
    numeric = _numeric_columns(rows, width)
    if not numeric:
        return None
    leading = rows[: next((at for at, row in enumerate(rows) if _is_data(row, numeric, width)), len(rows) - 1)]
    del leading[_MOST_LEADING_ROWS:]
    options = [
        (at, names) for at, row in enumerate(leading) if (names := _names(row, lines, delimiter, width, numeric))
    ]
    if options:
        at, header = max(options, key=lambda option: _header_merit(option[1], width, option[0]))
        header = _under_groups(header, rows[at - 1].cells if at else [])
        data = rows[at + 1 :]
        while len(data) > 1 and NUMBER not in data[0].kinds and len(data) + 3 > len(rows) - at:
            del data[0]  # a row of units
        header = _widened(header, data, width, _starts_over_first_cell(lines[rows[at].line], lines[data[0].line]))
        return TextLayout(delimiter, header, len(header), data[0].line, data, rows[:at])
    at = next(at for at, row in enumerate(rows) if len(row.cells) == width and NUMBER in row.kinds)
    if _numbers_columns(rows[at:]):
        return TextLayout(delimiter, None, width, rows[at + 1].line, rows[at + 1 :], rows[: at + 1])
    commented = _commented_header(lines[: rows[at].line], delimiter, width)
    return TextLayout(delimiter, commented, width, rows[at].line, rows[at:], rows[:at])


def _numbers_columns(rows: list[Row]) -> bool:
    """Whether the first row is the `,0,1` that pandas writes over nameless columns."""
    first, *others = (row.cells for row in rows)
    return bool(others) and first[1:] != [] and first == ["", *map(str, range(len(first) - 1))] and others[0][0] == "0"


def _numeric_columns(rows: list[Row], width: int) -> set[int]:
    """The columns with more numbers or dates than words. The first row does not count: it may be a header."""
    sample = [row.kinds[:width].ljust(width, GAP) for row in rows if NUMBER in row.kinds]
    columns = ("".join(column) for column in zip(*sample[len(sample) > 1 :], strict=True))
    return {at for at, kinds in enumerate(columns) if kinds.count(NUMBER) + kinds.count(DATE) > kinds.count(WORD)}


def _is_data(row: Row, numeric: set[int], width: int) -> bool:
    kinds = [row.kinds[at] for at in numeric if at < len(row.kinds)]
    return len(row.cells) == width and WORD not in kinds and 2 * kinds.count(GAP) < len(kinds)


def _fits(row: Row, numeric: set[int], layout: TextLayout) -> bool:
    kinds = [row.kinds[at] for at in numeric if at < len(row.kinds)]
    if row.kinds[layout.width :].strip(GAP) or NUMBER not in kinds:
        return False
    return WORD not in kinds or (len(row.cells) == layout.width and 2 * kinds.count(WORD) <= len(kinds))


def _names(row: Row, lines: Sequence[str], delimiter: str, width: int, numeric: set[int]) -> list[str] | None:
    """The names of the columns, if this row can be the header."""
    cells = row.cells
    if delimiter == BLANKS and len(cells) > width:
        spaced = _WIDE_GAP.split(lines[row.line].strip())
        cells = spaced if len(spaced) == width else cells
    if delimiter == BLANKS and len(cells) != width and not any(map(headings.is_known, cells)):
        return None
    kinds = "".join(map(_kind, cells))
    words = sum(kind == WORD for at, kind in enumerate(kinds) if at in numeric)
    if (DATE in kinds and len(cells) < width) or not (words or (len(cells) < width and NUMBER not in kinds)):
        return None
    heads_numbers = headings.is_known(cells[0]) and len(cells) >= width  # `lr,0.01` above the table does not
    if NUMBER in kinds and not heads_numbers and words <= kinds.count(NUMBER):
        return None
    is_enough = len(cells) >= width - 1 or (delimiter != BLANKS and 2 * sum(map(headings.is_known, cells)) > len(cells))
    return cells if len(cells) >= min(2, width) and is_enough else None


def _widened(header: list[str], data: list[Row], width: int, names_first: bool) -> list[str]:
    """`header` padded to `width`: in front if each row starts with its number, as from R, else at the end."""
    rows = [row.cells for row in data if len(row.cells) == width]
    is_numbered = not names_first and all(cells[0].isdecimal() for cells in rows)
    if len(header) == width - 1 and is_numbered and any(cells[-1] for cells in rows):
        fits_counter = all(cells[1].removesuffix(".0").isdigit() for cells in rows)
        # Under `step,epoch` the second column is whole either way, and only row numbers rise by one.
        if any(map(headings.is_counter, header[1:2])):
            fits_counter &= all(float(b[0]) - float(a[0]) == 1 for a, b in itertools.pairwise(rows))
        if fits_counter or not headings.is_counter(header[0]):
            return ["", *header]
    return header + [""] * (width - len(header))


def _starts_over_first_cell(header: str, row: str) -> bool:
    """Whether both lines are padded into columns, and the first name stands over the first cell."""
    name, cell = _BLANK_CELL.search(header), _BLANK_CELL.search(row)
    is_padded = "  " in header and "  " in row and not any(mark in header for mark in DELIMITERS[:-1])
    return bool(is_padded and name and cell and name.start() < cell.end() and cell.start() < name.end())


def _header_merit(names: list[str], width: int, position: int) -> tuple[int, ...]:
    telling = sum(_kind(name) == WORD and not _UNIT.fullmatch(name) for name in names)
    known = sum(map(headings.is_known, names[:100]))
    return abs(len(names) - width) <= 1, telling, known, position


def _under_groups(header: list[str], above: list[str]) -> list[str]:
    """`loss` twice, under `train` and `val`, is `train/loss` and `val/loss`."""
    counts = collections.Counter(header)
    if len(above) != len(header) or len(counts) == len(header):
        return header
    names, group = [], ""
    for name, heading in zip(header, above, strict=True):
        group = heading or group
        names.append(f"{group}/{name}" if group and name and counts[name] > 1 else name or heading)
    return names


def _commented_header(lines: Sequence[str], delimiter: str, width: int) -> list[str] | None:
    """The names in the `# step loss` that numpy.savetxt and gnuplot users write."""
    comments = [line.lstrip("#% ") for line in reversed(lines) if line.lstrip().startswith(("#", "%"))]
    for line in comments:
        for separator in dict.fromkeys((delimiter, *DELIMITERS)):
            for _, cells in records([line], separator):
                row = _row(0, cells or [])
                if len(row.cells) != width or NUMBER in row.kinds:
                    continue
                axes = headings.ROW_NUMBERS + headings.AXES + ELAPSED
                is_telling = any(headings.is_known(cell) or headings.key(cell) in axes for cell in row.cells)
                if is_telling or (separator == delimiter != BLANKS):
                    return row.cells
    # Unknown names count if they are set well apart: `# Size   Bandwidth (MB/s)`.
    for names in (_WIDE_GAP.split(line.strip()) for line in comments):
        if len(names) == width > 1 and all(_kind(name) == WORD and _NAME.fullmatch(name) for name in names):
            return names
    return None
