"""Finding the cell that a table was cut in, by the same cell of the earlier rows."""

from __future__ import annotations

from tbbridge.formats.conventions import numbers
from tbbridge.formats.conventions.endings import MOST_COMPARED, REACH, cut_note, is_cut
from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.tables.parse.layout import BLANKS, records
from tbbridge.formats.tables.roles import headings


def without_cut_cell(data: bytes, delimiter: str, header: list[str] | None) -> tuple[bytes, str | None]:
    """The rows in `data` with a gap for a last cell that was cut, and a note. A cut step or label costs its row."""
    if not data or data.endswith((b"\n", b"\r")):
        return data, None
    lines = [line.decode() for line in data[-REACH:].splitlines(keepends=True)[len(data) > REACH :]]
    rows = {number: [cell.strip() for cell in cells or ()] for number, cells in records(lines, delimiter)}
    last = rows.pop(len(lines) - 1, None)
    if last is None:
        return data, None
    without_row = data.removesuffix(lines[-1].encode()), cut_note(lines[-1], "the row")
    if not last:  # a quote is still open
        return without_row
    if not lines[-1].rstrip().endswith(last[-1]) or len(last) < len(header or ()):
        return data, None
    earlier = _cells_above(last, list(rows.values()), header or [])
    filled = list(filter(None, earlier))[:MOST_COMPARED]
    name = header[-1] if header and len(header) == len(last) else ""
    if not _holds_values(name, filled):
        is_missing = not last[-1] and len(earlier) > 1 and all(earlier)
        return without_row if is_missing or is_cut(last[-1], filled) else (data, None)
    if data[-1:].isspace() or not is_cut(last[-1], filled, "".join(lines[-MOST_COMPARED:])):
        return data, None
    return data.removesuffix(last[-1].encode()) + (b"-\n" if delimiter == BLANKS else b"\n"), cut_note(last[-1])


def _cells_above(last: list[str], rows: list[list[str]], header: list[str]) -> list[str]:
    """The last cells of the rows with the labels of `last`, latest first: each curve has its own form."""
    rows = [cells for cells in reversed(rows) if len(cells) == len(last) and cells != header]
    named = [header.index(name) for name in headings.label_columns(header)]
    for at, cell in enumerate(last[:-1]):
        # Unlike a date or a file name, a label recurs.
        if at in named or (_is_text(cell) and any(cells[at] == cell for cells in rows)):
            rows = [cells for cells in rows if cells[at] == cell]
    return [cells[-1] for cells in rows]


def _is_text(cell: str) -> bool:
    return cell.lower() not in numbers.GAPS and not numbers.is_number(cell)


def _holds_values(name: str, cells: list[str]) -> bool:
    """Whether a column holds the values of a curve. Without a name, whole numbers may be its steps."""
    if headings.is_counter(name) or headings.key(name) in CLOCKS + headings.RUNS:
        return False
    return headings.is_measure(name) or not (any(map(_is_text, cells)) or (not name and all(map(str.isdigit, cells))))
