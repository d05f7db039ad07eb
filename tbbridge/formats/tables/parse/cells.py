"""From cells of text to typed columns. Plain numbers are read block by block; all else waits for its whole column."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from tbbridge.formats.conventions import dates, numbers
from tbbridge.formats.conventions.words import SUMMARIES
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.growing import CHUNK, coded
from tbbridge.formats.tables.parse.decimals import DecimalMarks, proves
from tbbridge.formats.tables.parse.gathering import Cells, ColumnPiece, Gathered, Texts, merged
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.summaries import is_summary
from tbbridge.formats.tables.rows import Rows, as_array, select
from tbbridge.formats.tables.table import Column, Table
from tbbridge.notices import NoticeKind

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SAMPLE = 64
_FIRST_CELLS = 4
_UNIT = re.compile(r"(?<=\d) ?[A-Za-zµ][A-Za-z/]{0,7}\Z")
_PREFIX = re.compile(r"[^\W\d_]{1,20}[ _-]?(?=\d)")
_GAPS = arrow.kernels.SetLookupOptions(arrow.from_texts(numbers.GAPS))
_COMMA_TO_POINT = arrow.kernels.ReplaceSubstringOptions(",", ".")
_EMPTY = ColumnPiece(range(0), np.empty(0, np.int64))

# ---- A block at a time ----


def piece_of(cells: Array, *, is_text: bool, has_decimal_comma: bool) -> ColumnPiece:
    """The filled cells, as numbers if no other cell of the table can change what they mean."""
    rows, cells = filled(range(len(cells)), cells)
    if not len(rows):
        return _EMPTY
    if not is_text:
        plain_rows, plain, values = rows, cells, _cast(cells)
        if values is None:
            plain_rows, plain = _stripped(rows, cells)
            values = _cast(plain)
        if values is not None:
            has_point = values.dtype.kind == "f" and arrow.holds(plain, ".")
            if not has_point or (not has_decimal_comma and proves(plain, ".")):
                return ColumnPiece(plain_rows, values, is_parsed=True, proves_point=has_point)
    return ColumnPiece(rows, arrow.encoded(cells))


def filled(rows: Rows, cells: Array) -> tuple[Rows, Array]:
    ends = arrow.offsets(cells)
    return _kept(rows, cells, ends[1:] > ends[:-1]) if ends[-1] > ends[0] else (range(0), cells.slice(0, 0))


def _stripped(rows: Rows, cells: Array) -> tuple[Rows, Array]:
    """The cells less their padding, and less those that stand for a gap."""
    cells = _trimmed(cells)
    is_gap = arrow.compute("is_in", arrow.compute("ascii_lower", cells), options=_GAPS)
    return _kept(rows, cells, ~arrow.to_flags(is_gap))


def _trimmed(cells: Array) -> Array:
    return arrow.compute("utf8_trim_whitespace", cells)


def _kept(rows: Rows, cells: Array, keep: NDArray[np.bool_]) -> tuple[Rows, Array]:
    return (rows, cells) if keep.all() else (select(rows, keep), arrow.picked(cells, keep))


def _cast(cells: Array) -> NDArray[Any] | None:
    """The cells as int64 or else float64, if all are plain numbers."""
    # A cast that fails is slow, so the first cells decide whether to try.
    first = cells.slice(0, _FIRST_CELLS).to_pylist()
    if not all(map(numbers.is_plain, first)):
        return None
    may_be_whole = all(cell.lstrip("-").isdigit() for cell in first) and not arrow.holds(cells, ".")
    for dtype in (np.int64, np.float64)[not may_be_whole :]:
        try:
            values = arrow.to_numpy(arrow.cast(cells, pa.from_numpy_dtype(dtype)), dtype)
        except pa.ArrowInvalid:
            continue
        if dtype is np.float64 or arrow.count(cells, "-") == np.count_nonzero(values < 0):  # `-0` is a float
            return values
    return None


# ---- Whole columns ----


class _NonNumbers(NamedTuple):
    """Cells of a numeric column that hold no number."""

    column: str
    rows: NDArray[Any]
    example: str


class SpellingLostError(Exception):
    """Some blocks of these columns were read as numbers, and then they turned out to be text: `007` is now 7."""

    def __init__(self, names: set[str]) -> None:
        self.names = names


def table_of(gathered: Gathered, label: str, context: Context, *, exact: bool, decimal: str | None = None) -> Table:
    """Move the cells into a table. Names in cells are trimmed unless `exact`; `decimal` is the mark to presume."""
    table = Table([], gathered.size, gathered.lines.rows(), is_part=gathered.is_part)
    waiting = [(name, gathered.columns.pop((name, copy))) for name, copy in list(gathered.columns)]
    labels = headings.label_columns([name for name, _ in waiting])
    marks = DecimalMarks(table, [cells for name, cells in waiting if name not in labels], decimal, label, context)
    non_numbers: list[_NonNumbers] = []
    misread = set()
    waiting.reverse()
    while waiting:
        name, cells = waiting.pop()
        column = None
        if name not in labels:
            if len(table.columns) < 2:  # Markdown's first column is empty, and pandas' is its index
                _split_off_summaries(table, cells)
            cells.texts = _cleaned(cells.texts, _stripped)
            column = _numbers(name, cells, marks, non_numbers)
        elif not exact:
            cells.texts = _cleaned(cells.texts, lambda rows, texts: filled(rows, _trimmed(texts)))
        if column is None and cells.is_parsed:
            misread.add(name)
        else:
            table.columns.append(column or _labels(name, cells, may_be_free=name not in labels))
    if misread:
        raise SpellingLostError(misread)
    if table.size > CHUNK and not table.is_part:
        pa.default_memory_pool().release_unused()  # NumPy, which takes over from here, allocates elsewhere
    marks.report()
    if non_numbers:
        name, _, example = min(non_numbers, key=lambda found: int(found.rows[0]))
        places = table.places(np.unique(np.concatenate([found.rows for found in non_numbers])))
        where = f" in column {name!r}" if name else ""
        message = f"{places}: {example[:40]!r}{where} is not a number; such cells are skipped"
        context.reporter.notify(NoticeKind.DAMAGED, message, path=label)
    return table


def _cleaned(texts: Texts, clean: Callable[[Rows, Array], tuple[Rows, Array]]) -> Texts:
    def change(rows: Rows, cells: Array) -> tuple[Rows, Array] | None:
        is_clean = clean(range(len(cells.dictionary)), cells.dictionary)[1].equals(cells.dictionary)
        return None if is_clean else clean(rows, arrow.decoded(cells))

    return texts.changed(change)


def _split_off_summaries(table: Table, cells: Cells) -> None:
    """Move the words in a leading column of `1, 2, 3, mean, std` to `table.summaries`."""
    number_rows = cells.numbers().places
    found = {}
    for row, cell in _last_cells(cells.texts):
        if (len(number_rows) and row < number_rows[-1]) or numbers.is_number(cell):
            break
        if is_summary(cell) or SUMMARIES.any_in(cell):  # `Weighted average`
            found[row] = cell
        elif cell:
            return
        if len(found) == _SAMPLE:
            return
    else:
        if not len(number_rows):
            return
    if found:
        table.summaries |= found
        end = min(found)
        cells.texts = cells.texts.changed(
            lambda rows, texts: None if rows[-1] < end else _kept(rows, arrow.decoded(texts), as_array(rows) < end)
        )


def _last_cells(texts: Texts) -> Iterator[tuple[int, str]]:
    for rows, cells in texts.pieces(backwards=True):
        for position in reversed(range(len(rows))):
            yield int(rows[position]), cells[position].as_py().strip()


def _labels(name: str, cells: Cells, *, may_be_free: bool) -> Column:
    found = cells.numbers()
    if not len(found.values):
        return cells.texts.column(name, may_be_free=may_be_free)
    if not cells.texts:
        distinct, codes = coded(found.values)
        return Column(name, codes, found.places, [str(number) for number in distinct.tolist()])
    pieces = [ColumnPiece(rows, arrow.decoded(texts)) for rows, texts in cells.texts.pieces()]
    mixed = Cells()
    mixed.add(merged([*pieces, ColumnPiece(found.places, arrow.from_numpy(found.values).cast(pa.large_string()))]))
    return mixed.texts.column(name, may_be_free=may_be_free)


def _numbers(name: str, cells: Cells, marks: DecimalMarks, non_numbers: list[_NonNumbers]) -> Column | None:
    """The column as numbers, if half of its cells are numbers in some spelling. For a metric, a few will do.

    Skipped cells are added to `non_numbers`.
    """
    plain, texts = cells.numbers(name), cells.texts
    if not texts:
        return plain
    decimal = marks.of(name, cells)
    size = len(plain.values) + len(texts)
    stride = size // _SAMPLE + 1
    sample = _sample(texts, stride) + ["0"] * len(plain.values[::stride])
    bare = _affix_remover(name, sample)
    share = 0 if headings.is_measure(name) else 0.5
    if 2 * sum(numbers.is_number(bare(cell)) for cell in sample) < max(share * len(sample), 1):
        return None
    joined, skipped, done = Cells(), [], 0
    for rows, coded_cells in texts.pieces():
        values, is_bad = _respelled(coded_cells.dictionary, bare, decimal)
        codes = arrow.codes_of(coded_cells)
        bad = is_bad[codes]
        if bad.any():
            skipped.append(_NonNumbers(name, as_array(rows)[bad], coded_cells[int(bad.argmax())].as_py()))
        start, end = (bisect.bisect_left(plain.places, row) for row in (rows[0], rows[-1]))
        joined.add(ColumnPiece(plain.places[done:start], plain.values[done:start]))
        among = ColumnPiece(plain.places[start:end], plain.values[start:end])
        joined.add(merged([ColumnPiece(select(rows, ~bad), values[codes[~bad]]), among][: 1 + (start < end)]))
        done = end
    joined.add(ColumnPiece(plain.places[done:], plain.values[done:]))
    if size - sum(len(found.rows) for found in skipped) < share * size:
        return None
    non_numbers += skipped
    return joined.numbers(name)


def _sample(texts: Texts, stride: int) -> list[str]:
    sample, passed = [], 0
    for rows, cells in texts.pieces():
        sample += [cells[position].as_py() for position in range(-passed % stride, len(rows), stride)]
        passed += len(rows)
    return sample


def _respelled(cells: Array, bare: Callable[[str], str], decimal: str) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The number in each cell, and which cells have none."""
    is_bad = np.zeros(len(cells), bool)
    if decimal == ".":
        values = _cast(cells)
    elif arrow.holds(cells, "."):
        values = None
    else:
        values = _cast(arrow.compute("replace_substring", cells, options=_COMMA_TO_POINT))
    if values is not None:
        return values, is_bad
    odd = ~arrow.matching(cells, rf"^-?(?:{numbers.UNSIGNED})$") | (decimal == ",")
    spelled = [numbers.plain(bare(cell), decimal) for cell in arrow.picked(cells, odd).to_pylist()]
    is_bad[odd] = [not text for text in spelled]
    replacements = arrow.from_texts([text or "0" for text in spelled])
    cells = arrow.compute("replace_with_mask", cells, arrow.from_numpy(odd), replacements)
    values = _cast(cells)
    return np.array([float(cell) for cell in cells.to_pylist()]) if values is None else values, is_bad


def _affix_remover(name: str, sample: list[str]) -> Callable[[str], str]:
    """A function from a cell such as `12ms`, `Epoch 3` or `1.5k` to its number, for a column with these cells."""
    if headings.is_count(name) and any(numbers.multiplied(cell) != cell for cell in sample):
        return numbers.multiplied
    prefix, unit = _shared(_PREFIX.match, sample), _shared(_UNIT.search, sample)
    if not headings.is_counter(prefix) and headings.key(prefix) not in headings.CHECKPOINTS:
        prefix = ""  # `resnet18` is a name
    return lambda cell: cell.removeprefix(prefix).removesuffix(unit)


def _shared(find: Callable[[str], re.Match[str] | None], sample: list[str]) -> str:
    """The text that `find` finds, if it is the same in every cell."""
    affixes = {found[0] if (found := find(cell[:100])) else "" for cell in sample}
    affix = affixes.pop() if len(affixes) == 1 else ""
    return "" if affix and dates.is_date(sample[0]) else affix
