"""Reading files of records into a run."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.formats.records.background import Background
from tbbridge.formats.records.damage import DamageReport
from tbbridge.formats.records.framing import Block, Gap
from tbbridge.formats.records.values import BOOKKEEPING, HPARAMS, INVALID, SCALAR, Label, Scanner
from tbbridge.model import Content, HParam, Run, Series
from tbbridge.native.records import loops
from tbbridge.notices import Reporter
from tbbridge.storage import File

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The settings in a record's payload, or None if they do not decode.
HParamsDecoder = Callable[[bytes], Mapping[str, HParam] | None]

# Rows wait until there are this many, so that neither thousands of tags nor large images make for tiny batches.
_ROWS_PER_LABEL = 24
_FEWEST_ROWS = 2048
# From this many bytes on, rows are sorted while the next block is scanned.
_WORTH_A_THREAD = 1 << 23
# Room that is never filled costs no memory, but a tag that stops early should not claim addresses without end.
_MOST_GROWTH = 256
_GROWTH_IF_UNKNOWN = 2
_NO_POINTS: list[NDArray[Any]] = [np.empty(0, np.int64), np.empty(0, np.float64), np.empty(0, np.float32)]


def in_reading_order(files: Iterable[File]) -> list[File]:
    """By name, as the viewers order them."""
    return sorted(files, key=lambda file: (file.name, file.location))


def scanned_blocks(
    files: Iterable[File], scanner: Scanner, reporter: Reporter
) -> Iterator[tuple[Block, NDArray[np.void], DamageReport]]:
    """Each block of a run with its rows, and its file's report for any damage that the caller finds in it."""
    for file in in_reading_order(files):
        damage = DamageReport(file.label)
        with file.open(reporter) as stream:
            for piece in scanner.framing.split(stream):
                if isinstance(piece, Gap):
                    damage.add_gap(piece)
                else:
                    yield piece, scanner.scan(piece), damage
        damage.send(reporter)


def read_run(files: Sequence[File], scanner: Scanner, decode_hparams: HParamsDecoder, reporter: Reporter) -> Run:
    """The one run that `files` hold together."""
    collector = _Collector(scanner.labels, sum(file.size for file in files))
    hparams: dict[str, HParam] = {}
    for block, rows, damage in scanned_blocks(files, scanner, reporter):
        for record, label in collector.add(rows):
            settings = decode_hparams(block.payload(record)) if label.kind == HPARAMS else None
            if settings is None:
                damage.add(*block.span(record))
            else:
                hparams.update(settings)
    return Run("", collector.series(), hparams, contents=collector.contents())


class _Curve:
    """Columns with room to grow, so that each point is copied about once and held once."""

    __slots__ = ("columns", "is_wide", "length", "number")

    def __init__(self, number: int) -> None:
        self.number = number
        self.length = 0
        self.is_wide = False
        self.columns: list[NDArray[Any]] = _NO_POINTS

    def widen(self) -> None:
        self.columns = [*self.columns[:2], self.columns[2][: self.length].astype(np.float64)]
        self.is_wide = True
        self._resize(self.length)

    def extend(self, columns: Sequence[NDArray[Any]], start: int, end: int, growth: float) -> None:
        """`growth` is how many times as long as it is now the run is expected to get."""
        length = self.length + end - start
        if length > len(self.columns[0]):
            self._resize(int(length * growth))
        for own, new in zip(self.columns, columns, strict=True):
            own[self.length : length] = new[start:end]
        self.length = length

    def _resize(self, room: int) -> None:
        resized = [np.empty(room, column.dtype) for column in self.columns]
        for new, old in zip(resized, self.columns, strict=True) if self.length else ():
            new[: self.length] = old[: self.length]
        self.columns = resized

    def finish(self) -> Series:
        if len(self.columns[0]) > self.length:
            for column in self.columns:
                column.resize(self.length, refcheck=False)
        return Series(*self.columns)


class _Collector:
    """Sorts rows into curves, and takes stock of everything."""

    def __init__(self, labels: list[Label], stored_size: int) -> None:
        self._labels = labels
        self._stored_size = stored_size
        self._curves: dict[str, _Curve] = {}
        self._waiting: list[NDArray[np.void]] = []
        self._rows_waiting = 0
        self._sorting: Background[None] | None = None
        # By label: its curve's number (0 for none), whether it needs a second look, its values and their bytes.
        self._curve_numbers = array("q")
        self._is_special = np.zeros(0, np.bool_)
        self._has_special = False
        self._counts = np.zeros(0, np.int64)
        self._sizes = np.zeros(0, np.int64)

    def add(self, rows: NDArray[np.void]) -> list[tuple[int, Label]]:
        """Take the rows of a block. Returns the records that hold settings or are invalid."""
        if len(self._labels) > len(self._curve_numbers):
            self._learn(self._labels[len(self._curve_numbers) :])
        self._waiting.append(rows)
        self._rows_waiting += len(rows)
        if self._rows_waiting >= max(_ROWS_PER_LABEL * len(self._labels), _FEWEST_ROWS):
            self._sort_waiting()
        if not self._has_special:
            return []
        special = rows[self._is_special.take(rows["label"])]
        labels = dict(zip(special["record"].tolist(), special["label"].tolist(), strict=True))
        return [(record, self._labels[label]) for record, label in labels.items()]

    def _learn(self, labels: list[Label]) -> None:
        self._wait_for_sorting()
        for tag, kind, is_wide in labels:
            if kind != SCALAR:
                self._curve_numbers.append(0)
                continue
            curve = self._curves.setdefault(tag, _Curve(len(self._curves) + 1))
            if is_wide and not curve.is_wide:
                curve.widen()
            self._curve_numbers.append(curve.number)
        self._is_special = np.append(self._is_special, [label.kind in (HPARAMS, INVALID) for label in labels])
        self._has_special = bool(self._is_special.any())

    def _sort_waiting(self, *, is_last: bool = False) -> None:
        self._wait_for_sorting()
        if not self._waiting:
            return
        sort = partial(self._sort, self._waiting, is_last)
        self._waiting, self._rows_waiting = [], 0
        if self._stored_size >= _WORTH_A_THREAD and not is_last:
            self._sorting = Background(sort)
        else:
            sort()

    def _wait_for_sorting(self) -> None:
        """The curves and the totals belong to the sorting thread until this returns."""
        if self._sorting:
            self._sorting.result()
            self._sorting = None

    def _sort(self, blocks: list[NDArray[np.void]], is_last: bool) -> None:
        columns = loops.sort_by_curve(_joined(blocks), self._curve_numbers.tobytes(), len(self._curves) + 1)
        counts, sizes, ends = (np.frombuffer(column, np.int64) for column in columns[:3])
        self._counts, self._sizes = _add(self._counts, counts), _add(self._sizes, sizes)
        points = (np.frombuffer(columns[3], np.int64), np.frombuffer(columns[4]), np.frombuffer(columns[5]))
        growth = 1 if is_last else self._expected_growth()
        with np.errstate(all="ignore"):
            for curve, (start, end) in zip(self._curves.values(), pairwise(ends.tolist()), strict=True):
                if end > start:
                    curve.extend(points, start, end, growth)

    def _expected_growth(self) -> float:
        to_come = self._stored_size / max(1, int(self._sizes.sum()))
        # Less than one means that the files are compressed, or are growing.
        return min(1.1 * to_come, _MOST_GROWTH) if to_come >= 1 else _GROWTH_IF_UNKNOWN

    def series(self) -> dict[str, Series]:
        self._sort_waiting(is_last=True)
        return {tag: curve.finish() for tag, curve in self._curves.items()}

    def contents(self) -> list[Content]:
        self._sort_waiting(is_last=True)
        stock: dict[tuple[str, str], tuple[int, int]] = {}
        for (tag, kind, _), count, size in zip(self._labels, self._counts.tolist(), self._sizes.tolist(), strict=True):
            if kind not in (HPARAMS, BOOKKEEPING, INVALID):
                before = stock.get((tag, kind), (0, 0))
                stock[tag, kind] = (before[0] + count, before[1] + size)
        return [Content(*key, *amounts) for key, amounts in stock.items()]


def _joined(blocks: list[NDArray[np.void]]) -> bytearray:
    """The rows' bytes. Those of one block, as the scan left them, need no copy."""
    holder = getattr(blocks[0].base, "obj", None)
    if len(blocks) == 1 and isinstance(holder, bytearray) and len(holder) == blocks[0].nbytes:
        return holder
    return bytearray().join(rows.view(np.uint8).data for rows in blocks)


def _add(shorter: NDArray[np.int64], longer: NDArray[np.int64]) -> NDArray[np.int64]:
    longer[: len(shorter)] += shorter
    return longer
