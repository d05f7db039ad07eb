"""From cells of text to typed columns."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tbbridge.arrays import rises
from tbbridge.formats.conventions import dates, numbers
from tbbridge.formats.conventions.words import SUMMARIES
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.parse.decimals import DecimalMarks, holds
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.summaries import is_summary
from tbbridge.formats.tables.table import Column, Table
from tbbridge.notices import NoticeKind

if TYPE_CHECKING:
    from numpy.typing import NDArray

    #: The cells of one column, or of a stretch of it: their rows, and numbers or an Arrow array of text.
    Cells = tuple[NDArray[np.intp], Any]

#: The stretches of each column, in any order, under its name and a number that tells apart columns of one name.
Gathered = dict[tuple[str, int], list["Cells"]]

_SAMPLE = 64
_UNIT = re.compile(r"(?<=\d) ?[A-Za-zµ][A-Za-z/]{0,7}\Z")
_PREFIX = re.compile(r"[^\W\d_]{1,20}[ _-]?(?=\d)")


def _merged(pieces: list[Cells]) -> Cells:
    if len(pieces) == 1:
        return pieces[0]
    rows = np.concatenate([rows for rows, _ in pieces])
    order = None if rises(rows).all() else np.argsort(rows, kind="stable")
    parts = [cells for _, cells in pieces]
    if all(isinstance(part, np.ndarray) for part in parts):
        values = np.concatenate(parts)
        return (rows, values) if order is None else (rows[order], values[order])
    texts = pa.concat_arrays(
        [(arrow.from_numpy(part) if isinstance(part, np.ndarray) else part).cast(pa.large_string()) for part in parts]
    )
    return (rows, texts) if order is None else (rows[order], texts.take(arrow.from_numpy(order)))


class _NonNumbers(NamedTuple):
    """The cells of a numeric column that hold no number."""

    column: str
    rows: NDArray[np.intp]
    example: str


def fill(table: Table, pieces: Gathered, label: str, context: Context, *, exact: bool, decimal: str | None) -> None:
    """Move `pieces` into `table`. Names in cells are trimmed unless `exact`; `decimal` is the mark to presume."""
    gathered = [(name, _merged(pieces.pop((name, copy)))) for name, copy in list(pieces)]
    labels = headings.label_columns([name for name, _ in gathered])
    texts = [cells for name, (_, cells) in gathered if name not in labels and not isinstance(cells, np.ndarray)]
    marks = DecimalMarks(table, texts, decimal, label, context)
    non_numbers: list[_NonNumbers] = []
    del texts
    # Markdown's first column is empty, and pandas' is its index.
    gathered[:2] = [(name, each if name in labels else _above_summaries(table, *each)) for name, each in gathered[:2]]
    gathered.reverse()
    while gathered:
        name, (rows, cells) = gathered.pop()
        if isinstance(cells, np.ndarray):
            table.columns.append(_number_labels(name, rows, cells) if name in labels else Column(name, cells, rows))
        elif name in labels:
            table.columns.append(_text(name, rows, cells if exact else pc.utf8_trim_whitespace(cells)))
        else:
            table.columns.append(_typed(name, rows, cells, marks, non_numbers))
    marks.report()
    if non_numbers:
        name, _, example = min(non_numbers, key=lambda found: int(found.rows[0]))
        places = table.places(np.unique(np.concatenate([found.rows for found in non_numbers])))
        where = f" in column {name!r}" if name else ""
        message = f"{places}: {example[:40]!r}{where} is not a number; such cells are skipped"
        context.reporter.notify(NoticeKind.DAMAGED, message, path=label)


def _above_summaries(table: Table, rows: NDArray[np.intp], cells: Array) -> Cells:
    """A leading column less the words in `1, 2, 3, mean, std`, which go to `table.summaries`."""
    if isinstance(cells, np.ndarray):
        return rows, cells
    found = {}
    for end in range(len(rows), max(0, len(rows) - _SAMPLE), -1):
        cell = cells[end - 1].as_py().strip()
        if is_summary(cell) or SUMMARIES.any_in(cell):  # `Weighted average`
            found[int(rows[end - 1])] = cell
        elif numbers.is_number(cell):
            table.summaries |= found
            return rows[:end], cells.slice(0, end)
        elif cell:
            break
    return rows, cells


def _text(name: str, rows: NDArray[np.intp], cells: Array) -> Column:
    rows, cells = _filled(rows, cells)
    encoded = cells.dictionary_encode()
    return Column(name, arrow.to_numpy(encoded.indices, np.int32), rows, encoded.dictionary.to_pylist())


def _number_labels(name: str, rows: NDArray[np.intp], values: NDArray[Any]) -> Column:
    distinct, codes = np.unique(values, return_inverse=True)
    return Column(name, codes, rows, [str(number) for number in distinct.tolist()])


def _filled(rows: NDArray[np.intp], cells: Array) -> Cells:
    return _kept(rows, cells, arrow.to_numpy(pc.binary_length(cells), np.int64) > 0)


def _kept(rows: NDArray[np.intp], cells: Array, keep: NDArray[np.bool_]) -> Cells:
    return (rows, cells) if keep.all() else (rows[keep], cells.filter(arrow.from_numpy(keep)))


def _cast(cells: Array) -> NDArray[Any] | None:
    """The cells as int64 or else float64, if all are plain numbers."""
    start = cells.slice(0, _SAMPLE).to_pylist()
    # A cast that fails is slow, so the first cells decide whether to try.
    for dtype, fits in ((np.int64, lambda cell: cell.lstrip("-").isdigit()), (np.float64, numbers.is_plain)):
        if all(map(fits, start)):
            try:
                return arrow.to_numpy(cells.cast(pa.from_numpy_dtype(dtype)), dtype)
            except pa.ArrowInvalid:
                continue
    return None


def _typed(
    name: str, rows: NDArray[np.intp], cells: Array, marks: DecimalMarks, non_numbers: list[_NonNumbers]
) -> Column:
    """A column of numbers if the cells allow it, else of text. Skipped cells are added to `non_numbers`."""
    rows, cells = _filled(rows, pc.utf8_trim_whitespace(cells))
    decimal = marks.of(name, rows, cells)
    if decimal == ".":
        values = _cast(cells)
    else:
        values = None if holds(cells, ".") else _cast(pc.replace_substring(cells, ",", "."))
    if values is not None:
        return Column(name, values, rows)
    gaps = pc.is_in(pc.utf8_lower(cells), value_set=arrow.from_texts(numbers.GAPS))
    rows, cells = _kept(rows, cells, ~arrow.to_flags(gaps))
    return _respelled(name, rows, cells, decimal, non_numbers) or _text(name, rows, cells)


def _respelled(
    name: str, rows: NDArray[np.intp], cells: Array, decimal: str, non_numbers: list[_NonNumbers]
) -> Column | None:
    """The column as numbers, if half of its cells are numbers in some spelling. For a metric, a few will do."""
    sample = cells.take(arrow.from_numpy(np.arange(0, len(cells), len(cells) // _SAMPLE + 1))).to_pylist()
    bare = _affix_remover(name, sample)
    share = 0 if headings.is_measure(name) else 0.5
    if 2 * sum(numbers.is_number(bare(cell)) for cell in sample) < max(share * len(sample), bool(sample)):
        return None
    odd = ~arrow.to_flags(pc.match_substring_regex(cells, rf"^-?(?:{numbers.UNSIGNED})$"))
    if decimal == ",":
        odd[:] = True
    originals = cells.filter(arrow.from_numpy(odd)).to_pylist()
    spelled = [numbers.plain(bare(cell), decimal) or "" for cell in originals]
    bad = np.zeros(len(cells), bool)
    bad[odd] = [not text for text in spelled]
    if (~bad).sum() < share * len(cells):
        return None
    if bad.any():
        non_numbers.append(_NonNumbers(name, rows[bad], originals[spelled.index("")]))
    rows, cells = _filled(rows, pc.replace_with_mask(cells, arrow.from_numpy(odd), arrow.from_texts(spelled)))
    values = _cast(cells)
    return Column(name, np.array([float(cell) for cell in cells.to_pylist()]) if values is None else values, rows)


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
