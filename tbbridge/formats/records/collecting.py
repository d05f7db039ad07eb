"""Collecting the scanned rows of a run into curves, hparams and a list of contents."""

from __future__ import annotations

import contextlib
from array import array
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.records.scanning import (
    BOOKKEEPING,
    INVALID,
    KindFilter,
    Label,
    Scanner,
    is_medium,
    scanned_blocks,
)
from tbbridge.model import HPARAMS, SCALAR, Content, HParam, Run, Series, sum_contents
from tbbridge.native.records import loops
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.parallel import pools_take_work
from tbbridge.storage import File, parent, redact
from tbbridge.wording import clipped, listed

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

# Rows are sorted in batches of at least this size. Thousands of tags, or large images, would make single blocks slow.
_ROWS_PER_LABEL = 24
_FEWEST_ROWS = 2048
# From this many bytes on, rows are sorted while the next block is scanned.
_WORTH_A_THREAD = 1 << 23
# A curve grows by at most this factor at a time. Unused room costs no memory, but it does cost address space.
_MOST_GROWTH = 256
_GROWTH_IF_UNKNOWN = 2
_NO_POINTS: list[NDArray[Any]] = [np.empty(0, np.int64), np.empty(0, np.float64), np.empty(0, np.float32)]


def read_run(
    files: Sequence[File], scanner: Scanner, reporter: Reporter, *, with_media: bool = False
) -> tuple[Run, dict[File, list[NDArray[np.void]]]]:
    """The one run that `files` hold together, and, `with_media`, the rows of those in each file that has any."""
    wanted_media = KindFilter(scanner.labels, lambda kind: with_media and is_medium(kind))
    media: dict[File, list[NDArray[np.void]]] = {}
    logged: list[dict[str, HParam]] = []
    special = KindFilter(scanner.labels, lambda kind: kind in (HPARAMS, INVALID))
    with contextlib.closing(_Collector(scanner.labels, sum(file.size for file in files))) as collector:
        for block, rows, damage in scanned_blocks(files, scanner, reporter):
            if len(positions := wanted_media.positions(rows)):
                media.setdefault(damage.file, []).append(rows[positions])
            collector.add(rows)
            for record, label in dict(rows[["record", "label"]][special.positions(rows)].tolist()).items():
                is_valid = scanner.labels[label].kind == HPARAMS
                settings = scanner.decoder.hparams(block.payload(record)) if is_valid else None
                if settings is None:
                    damage.add(*block.span(record))
                elif settings:
                    logged.append(settings)
        series, contents = collector.finish()
    if rounded := [tag for tag in scanner.tags_of_long_integers if (abs(series[tag].values) >= 2**53).any()]:
        message = f"whole numbers of 2^53 and more are rounded to float64 in {listed(rounded)}"
        reporter.notify(NoticeKind.PRECISION, message, path=redact(parent(files[0].location)))
    hparams = {name: value for settings in logged for name, value in settings.items()}
    if logged and (change := _change(logged[0], hparams)):
        reporter.notify(NoticeKind.CAUTION, change, path=redact(parent(files[0].location)))
    return Run("", series, hparams, contents=contents), media


def _change(first: dict[str, HParam], last: dict[str, HParam]) -> str | None:
    """What to say of hparams that were logged again with other values."""
    names = [name for name, value in last.items() if first.get(name) != value and repr(first.get(name)) != repr(value)]
    if not names:
        return None
    before, after = (clipped(repr(each[names[0]]), 40) if names[0] in each else "unset" for each in (first, last))
    return (
        f"hparams were logged more than once, and differ in {listed(names)} ({names[0]} was {before}, then {after}); "
        "the last values are read, but the viewer shows the first that it loads"
    )


class _GrowingCurve:
    """Steps, times and values in arrays with spare room, so that each point is copied about once."""

    __slots__ = ("columns", "length", "number")

    def __init__(self, number: int) -> None:
        self.number = number
        self.length = 0
        self.columns: list[NDArray[Any]] = _NO_POINTS

    def widen(self) -> None:
        """Hold the values as float64 from now on."""
        if self.columns[2].dtype != np.float64:
            self.columns = [*self.columns[:2], self.columns[2][: self.length].astype(np.float64)]
            self._resize(self.length)

    def extend(self, columns: Sequence[NDArray[Any]], start: int, end: int, growth: float) -> None:
        """Append rows `start` to `end` of `columns`. If they do not fit, reserve `growth` times the new length."""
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
    """Sorts rows into curves, and counts the values and bytes of every label."""

    def __init__(self, labels: list[Label], stored_size: int) -> None:
        self._labels = labels
        self._stored_size = stored_size
        self._curves: dict[str, _GrowingCurve] = {}
        self._waiting: list[NDArray[np.void]] = []
        self._rows_waiting = 0
        self._pool: Executor | None = None
        self._sorting: Future[None] | None = None
        # By label: its curve's number (0 for none), how many values it has, and their bytes.
        self._curve_numbers = array("q")
        self._counts = np.zeros(0, np.int64)
        self._sizes = np.zeros(0, np.int64)

    def close(self) -> None:
        """End the sorting thread, if there is one."""
        if self._pool:
            self._pool.shutdown()

    def add(self, rows: NDArray[np.void]) -> None:
        if len(self._labels) > len(self._curve_numbers):
            self._add_labels(self._labels[len(self._curve_numbers) :])
        self._waiting.append(rows)
        self._rows_waiting += len(rows)
        if self._rows_waiting >= max(_ROWS_PER_LABEL * len(self._labels), _FEWEST_ROWS):
            self._sort_waiting()

    def _add_labels(self, labels: list[Label]) -> None:
        self._wait_for_sorting()
        for tag, kind, is_wide in labels:
            if kind != SCALAR:
                self._curve_numbers.append(0)
                continue
            curve = self._curves.setdefault(tag, _GrowingCurve(len(self._curves) + 1))
            if is_wide:
                curve.widen()
            self._curve_numbers.append(curve.number)

    def _sort_waiting(self, *, is_last: bool = False) -> None:
        self._wait_for_sorting()
        if not self._waiting:
            return
        blocks, self._waiting, self._rows_waiting = self._waiting, [], 0
        if self._stored_size >= _WORTH_A_THREAD and not is_last and pools_take_work():
            from concurrent.futures import ThreadPoolExecutor

            self._pool = self._pool or ThreadPoolExecutor(1)
            self._sorting = self._pool.submit(self._sort, blocks, is_last)
        else:
            self._sort(blocks, is_last)

    def _wait_for_sorting(self) -> None:
        """Call this before touching the curves or the totals, which the sorting thread writes."""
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
        """The size of the files over the bytes read so far, with a margin."""
        ratio = self._stored_size / max(1, int(self._sizes.sum()))
        # Less than one means that the files are compressed, or are growing.
        return min(1.1 * ratio, _MOST_GROWTH) if ratio >= 1 else _GROWTH_IF_UNKNOWN

    def finish(self) -> tuple[dict[str, Series], list[Content]]:
        self._sort_waiting(is_last=True)
        return {tag: curve.finish() for tag, curve in self._curves.items()}, self._contents()

    def _contents(self) -> list[Content]:
        amounts = zip(self._labels, self._counts.tolist(), self._sizes.tolist(), strict=True)
        return sum_contents(
            Content(tag, kind, count, size)
            for (tag, kind, _), count, size in amounts
            if kind not in (HPARAMS, BOOKKEEPING, INVALID)
        )


def _joined(blocks: list[NDArray[np.void]]) -> bytearray:
    """The bytes of all the rows. A single block straight from the compiled scan is returned without a copy."""
    holder = getattr(blocks[0].base, "obj", None)
    if len(blocks) == 1 and isinstance(holder, bytearray) and len(holder) == blocks[0].nbytes:
        return holder
    return bytearray().join(rows.view(np.uint8).data for rows in blocks)


def _add(shorter: NDArray[np.int64], longer: NDArray[np.int64]) -> NDArray[np.int64]:
    longer[: len(shorter)] += shorter
    return longer
