"""From cells of text to typed columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tbbridge.formats.base import Context
from tbbridge.formats.tables import affixes, arrow, headings, numerals
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.decimals import DecimalMarks, holds
from tbbridge.formats.tables.table import Column, Table
from tbbridge.notices import NoticeKind

if TYPE_CHECKING:
    from numpy.typing import NDArray

    #: The cells of one column, or of a stretch of it: their rows, and numbers or an Arrow array of text.
    Cells = tuple[NDArray[np.intp], Any]

_SAMPLE = 64


class Gatherer:
    """Collects the cells of each column, in any order."""

    def __init__(self) -> None:
        self._pieces: dict[tuple[str, int], list[Cells]] = {}

    def add(self, name: str, rows: NDArray[np.intp], cells: Any, *, copy: int = 0) -> None:
        """`copy` tells apart columns of one name."""
        self._pieces.setdefault((name, copy), []).append((rows, cells))

    def discard(self, is_unwanted: Callable[[str], object]) -> None:
        self._pieces = {place: pieces for place, pieces in self._pieces.items() if not is_unwanted(place[0])}

    def drain(self) -> list[tuple[str, Cells]]:
        return [(name, _merged(self._pieces.pop((name, copy)))) for name, copy in list(self._pieces)]


def _merged(pieces: list[Cells]) -> Cells:
    if len(pieces) == 1:
        return pieces[0]
    rows = np.concatenate([rows for rows, _ in pieces])
    order = None if (rows[1:] > rows[:-1]).all() else np.argsort(rows, kind="stable")
    parts = [cells for _, cells in pieces]
    if all(isinstance(part, np.ndarray) for part in parts):
        numbers = np.concatenate(parts)
        return (rows, numbers) if order is None else (rows[order], numbers[order])
    texts = pa.concat_arrays(
        [(arrow.from_numpy(part) if isinstance(part, np.ndarray) else part).cast(pa.large_string()) for part in parts]
    )
    return (rows, texts) if order is None else (rows[order], texts.take(arrow.from_numpy(order)))


def fill(table: Table, gatherer: Gatherer, label: str, context: Context, *, exact: bool, decimal: str | None) -> None:
    """Give `table` its columns. Names in cells are trimmed unless `exact`; `decimal` is the mark to presume."""
    gathered = gatherer.drain()
    labels = headings.label_columns([name for name, _ in gathered])
    texts = [cells for name, (_, cells) in gathered if name not in labels and not isinstance(cells, np.ndarray)]
    marks = DecimalMarks(table, texts, decimal, label, context)
    typist = _Typist(marks)
    del texts
    gathered.reverse()
    while gathered:
        name, (rows, cells) = gathered.pop()
        if isinstance(cells, np.ndarray):
            table.columns.append(_number_labels(name, rows, cells) if name in labels else Column(name, cells, rows))
        elif name in labels:
            table.columns.append(_text(name, rows, cells if exact else pc.utf8_trim_whitespace(cells)))
        else:
            table.columns.append(typist.column(name, rows, cells))
    marks.report()
    if typist.faults:
        name, rows, example = min(typist.faults, key=lambda fault: int(fault[1][0]))
        places = table.places(np.unique(np.concatenate([rows for _, rows, _ in typist.faults])))
        where = f" in column {name!r}" if name else ""
        message = f"{places}: {example[:40]!r}{where} is not a number; such cells are skipped"
        context.reporter.notify(NoticeKind.DAMAGED, message, path=label)


def _text(name: str, rows: NDArray[np.intp], cells: Array) -> Column:
    rows, cells = _filled(rows, cells)
    encoded = cells.dictionary_encode()
    return Column(name, arrow.to_numpy(encoded.indices, np.int32), rows, encoded.dictionary.to_pylist())


def _number_labels(name: str, rows: NDArray[np.intp], numbers: NDArray[Any]) -> Column:
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Column(name, codes, rows, [str(number) for number in distinct.tolist()])


def _filled(rows: NDArray[np.intp], cells: Array) -> Cells:
    return _kept(rows, cells, arrow.to_numpy(pc.binary_length(cells), np.int64) > 0)


def _kept(rows: NDArray[np.intp], cells: Array, keep: NDArray[np.bool_]) -> Cells:
    return (rows, cells) if keep.all() else (rows[keep], cells.filter(arrow.from_numpy(keep)))


def _cast(cells: Array) -> NDArray[Any] | None:
    """The cells as int64 or else float64, if all are plain numbers."""
    start = cells.slice(0, _SAMPLE).to_pylist()
    # A cast that fails is slow, so the first cells decide whether to try.
    for dtype, fits in ((np.int64, lambda cell: cell.lstrip("-").isdigit()), (np.float64, numerals.is_plain)):
        if all(map(fits, start)):
            try:
                return arrow.to_numpy(cells.cast(pa.from_numpy_dtype(dtype)), dtype)
            except pa.ArrowInvalid:
                continue
    return None


class _Typist:
    """Types the columns of one table. `faults` has (column, rows, first cell) where a numeric column holds words."""

    def __init__(self, marks: DecimalMarks) -> None:
        self._marks = marks
        self.faults: list[tuple[str, NDArray[np.intp], str]] = []

    def column(self, name: str, rows: NDArray[np.intp], cells: Array) -> Column:
        rows, cells = _filled(rows, pc.utf8_trim_whitespace(cells))
        decimal = self._marks.of(name, rows, cells)
        if decimal == ".":
            numbers = _cast(cells)
        else:
            numbers = None if holds(cells, ".") else _cast(pc.replace_substring(cells, ",", "."))
        if numbers is not None:
            return Column(name, numbers, rows)
        gaps = pc.is_in(pc.utf8_lower(cells), value_set=arrow.from_texts(numerals.GAPS))
        rows, cells = _kept(rows, cells, ~arrow.to_flags(gaps))
        return self._respelled(name, rows, cells, decimal) or _text(name, rows, cells)

    def _respelled(self, name: str, rows: NDArray[np.intp], cells: Array, decimal: str) -> Column | None:
        """The column as numbers, if half of its cells are numbers in some spelling. For a metric, a few will do."""
        sample = cells.take(arrow.from_numpy(np.arange(0, len(cells), len(cells) // _SAMPLE + 1))).to_pylist()
        bare = affixes.remover(name, sample)
        share = 0 if headings.is_measure(name) else 0.5
        if 2 * sum(numerals.is_number(bare(cell)) for cell in sample) < max(share * len(sample), bool(sample)):
            return None
        odd = ~arrow.to_flags(pc.match_substring_regex(cells, rf"^-?(?:{numerals.UNSIGNED})$"))
        if decimal == ",":
            odd[:] = True
        originals = cells.filter(arrow.from_numpy(odd)).to_pylist()
        spelled = [numerals.plain(bare(cell), decimal) or "" for cell in originals]
        bad = np.zeros(len(cells), bool)
        bad[odd] = [not text for text in spelled]
        if (~bad).sum() < share * len(cells):
            return None
        if bad.any():
            self.faults.append((name, rows[bad], originals[spelled.index("")]))
        rows, cells = _filled(rows, pc.replace_with_mask(cells, arrow.from_numpy(odd), arrow.from_texts(spelled)))
        numbers = _cast(cells)
        return Column(name, np.array([float(cell) for cell in cells.to_pylist()]) if numbers is None else numbers, rows)
