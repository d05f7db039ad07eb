"""Arrays that grow block by block. Joining a list of blocks instead would need the memory twice."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.tables.rows import Rows, as_array, compact

#: How many items are worked on at a time, where a copy of a whole column would take too much memory.
CHUNK = 1 << 20


def chunks(size: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, size, CHUNK))


class GrowingArray:
    """Its type widens to hold all that is added. Nothing can be added while an `array` of it is in use."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._dtype: np.dtype[Any] = np.dtype(np.int64)

    def extend(self, items: NDArray[Any]) -> None:
        if not len(items):
            return
        if not self._bytes:
            self._dtype = items.dtype
        elif (wider := np.promote_types(self._dtype, items.dtype)) != self._dtype:
            earlier, self._bytes, self._dtype = self.array(), bytearray(), wider
            self._append(earlier)
        self._append(items)

    def _append(self, items: NDArray[Any]) -> None:
        for chunk in chunks(len(items)):
            self._bytes += np.ascontiguousarray(items[chunk], self._dtype).view(np.uint8).data

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self._bytes, self._dtype)


class GrowingRows:
    def __init__(self) -> None:
        self._earlier = GrowingArray()
        self._latest: Rows = range(0)

    def extend(self, rows: Rows) -> None:
        latest, rows = self._latest, compact(rows)
        if not len(rows):
            return
        if isinstance(latest, range) and isinstance(rows, range) and latest.stop == rows.start:
            self._latest = range(latest.start, rows.stop)
        else:
            self._store_latest()
            self._latest = rows

    def _store_latest(self) -> None:
        for chunk in chunks(len(self._latest)):
            self._earlier.extend(as_array(self._latest[chunk]))
        self._latest = range(0)

    def rows(self) -> Rows:
        if not len(self._earlier.array()):
            return self._latest
        self._store_latest()
        return self._earlier.array()


def coded(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The distinct values in order, and the position of each value among those."""
    found = [np.unique(values[chunk]) for chunk in chunks(len(values))]
    distinct = np.unique(np.concatenate(found)) if found else values
    codes = np.empty(len(values), np.min_scalar_type(len(distinct)))
    for chunk in chunks(len(values)):
        codes[chunk] = distinct.searchsorted(values[chunk])
    return distinct, codes
