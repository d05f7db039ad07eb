"""Datasets that were made for the whole training, and whose last cells nobody wrote. Those read as zeros."""

from __future__ import annotations

from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.tables.table import Column, Table, column_of
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, listed

#: A column that ends in this many zeros, and has no earlier zero, is taken to have unwritten cells.
_FEWEST_UNWRITTEN = 10


class StoredColumn(NamedTuple):
    """From `end` on, the cells hold only the dataset's fill value. An axis counts steps or tells the time."""

    name: str
    path: str
    cells: NDArray[Any]
    end: int
    is_axis: bool
    dataset: Any

    def has_room_for(self, row: int) -> bool:
        """Whether the file has the chunk of this row. HDF5 stores no chunk until something is written to it."""
        if not (chunk := self.dataset.chunks):
            return True
        corner = (row - row % chunk[0], *(0 for _ in chunk[1:]))
        return self.dataset.id.get_chunk_info_by_coord(corner).byte_offset is not None

    @property
    def stops_dead(self) -> bool:
        """Whether the closing value is new to the column, unlike in a count of errors that dwindles to 0."""
        return 0 < self.end < len(self.cells) and not _equal(self.cells[1 : self.end], self.cells[-1]).any()


def stored_column(name: str, path: str, cells: NDArray[Any], handle: Any, *, is_axis: bool) -> StoredColumn:
    dataset, last = h5py.Dataset(handle), cells[-1]
    is_number = cells.dtype.kind in "biuf"
    fills = [0 if is_number else b"", *([dataset.fillvalue] if is_number and not dataset.dtype.names else [])]
    # An array from `numpy.full` declares no fill value, but no step or time falls to these.
    is_filler = any(_equal(cells[-1:], fill)[0] for fill in fills + [-1, np.nan] * (is_axis and is_number))
    end = _end_before(cells, last) if is_filler else len(cells)
    return StoredColumn(name, path, cells, end, is_axis, dataset)


def _equal(cells: NDArray[Any], value: Any) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = cells == value if value == value else cells != cells
    return same


def _end_before(cells: NDArray[Any], filler: Any) -> int:
    return int(np.flatnonzero(~_equal(cells, filler)).max(initial=-1)) + 1


class Trimmer:
    """Makes tables of the written cells, and remembers what it left out."""

    def __init__(self) -> None:
        self._unwritten: dict[str, int] = {}
        self._presumed: dict[str, int] = {}
        self._kept: dict[str, int] = {}

    def table(self, stored: list[StoredColumn], name: str) -> Table:
        """The table of equally long columns."""
        length = len(stored[0].cells)
        size, is_sure = _written_rows(stored, length)
        columns: list[Column] = []
        for each in stored:
            has_room = each.end >= size or each.has_room_for(size - 1)
            end = size if has_room else each.end
            columns.append(column_of(each.name, each.cells[:end]))
            if end < length and not each.is_axis:
                (self._presumed if has_room and not is_sure else self._unwritten)[each.path] = length - end
            elif end - each.end >= _FEWEST_UNWRITTEN and each.stops_dead and not each.is_axis:
                self._kept[each.path] = end - each.end
        return Table(columns, size, name=name)

    def report(self, label: str, reporter: Reporter) -> None:
        for counts, kind, message in (
            (self._unwritten, NoticeKind.PASSED_OVER, "passed over {}, which were never written"),
            (self._presumed, NoticeKind.LEFT_OUT, "left out {}, which hold only the fill value and look unwritten"),
            (self._kept, NoticeKind.INFERRED, "took {} for points, though they hold only the fill value"),
        ):
            if counts:
                cells = f"{counted(sum(counts.values()), 'cell')} at the end of {listed(counts)}"
                reporter.notify(kind, message.format(cells), path=label, names=counts)


def _written_rows(stored: list[StoredColumn], length: int) -> tuple[int, bool]:
    """The number of rows up to the last written one, and whether the file proves it."""
    # A step that is back at 0 shows that the rest is unwritten, if the other columns stand still from there on.
    end = max((each.end for each in stored if each.is_axis), default=0)
    if 0 < end < length and all(_stands_still(each, end, length) for each in stored):
        return end, True
    end = max(each.end for each in stored)
    if end == length or any(not each.has_room_for(length - 1) for each in stored):
        return end, True
    stopped = sum(each.stops_dead and each.end == end for each in stored)
    return (end, False) if stopped * (length - end) >= _FEWEST_UNWRITTEN else (length, True)


def _stands_still(column: StoredColumn, row: int, length: int) -> bool:
    """Whether a column has only its fill value from `row` on, or any one value that repeats.

    The fill value may start a row later, since a running job may have written a value and not yet its step.
    """
    repeats = row < length - 1 and _end_before(column.cells, column.cells[-1]) <= row
    return repeats or column.end <= min(row + 1, length - 1)
