"""A column that grows as the log is read."""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.formats.log.pieces import is_uniform
from tbbridge.formats.log.shapes.spilling import Spilled, SpillFile

if TYPE_CHECKING:
    from numpy.typing import NDArray

WORTH_PACKING = 256
#: So many bytes move to a mapping of their own. Unlike the heap, it goes back to the system once it is dropped.
_CHUNK_SIZE = 1 << 20
_LARGEST_EXACT = 2**53


class _PackedPart(NamedTuple):
    """`size` values, stored less `offset`. With no type, they are all `offset` and take no room."""

    size: int
    dtype: np.dtype[Any] | None
    offset: Any


class PackedColumn:
    """A growing column of numbers, stored in the smallest type that holds them exactly."""

    def __init__(self) -> None:
        self._size = 0
        self._chunks: list[tuple[mmap.mmap | bytearray | Spilled, list[_PackedPart]]] = []
        self._buffer = bytearray()
        self._parts: list[_PackedPart] = []

    def __len__(self) -> int:
        return self._size

    def add(self, values: NDArray[Any]) -> None:
        self._size += len(values)
        offset = 0
        if len(values) >= WORTH_PACKING:
            low, high = values.min(), values.max()
            if low == high:
                self._parts.append(_PackedPart(len(values), None, low))
                return
            if values.itemsize > 1 and low > -(2**40) and high < min(2**40, float(low) + 2**32) and values[-1] % 1 == 0:
                narrow = (values - int(low)).astype(np.min_scalar_type(int(high - low)))
                if np.array_equal(narrow, values - int(low)):
                    values, offset = narrow, int(low)
        self._buffer.extend(np.ascontiguousarray(values).data)
        size = len(values)
        if self._parts and self._parts[-1].dtype is values.dtype and self._parts[-1].offset == offset:
            size += self._parts.pop().size
        self._parts.append(_PackedPart(size, values.dtype, offset))
        if len(self._buffer) >= _CHUNK_SIZE:
            mapping = mmap.mmap(-1, len(self._buffer))
            mapping.write(self._buffer)
            self._chunks.append((mapping, self._parts))
            self._buffer, self._parts = bytearray(), []

    def spill(self, file: SpillFile) -> None:
        """Move the full chunks out of memory."""
        for index, (chunk, parts) in enumerate(self._chunks):
            if isinstance(chunk, mmap.mmap) and (spilled := file.put(memoryview(chunk))):
                self._chunks[index] = spilled, parts

    def _stored(self) -> Iterator[tuple[NDArray[Any], int]]:
        for buffer, parts in (*self._chunks, (self._buffer, self._parts)):
            yield from _arrays(buffer, parts)

    def holds_whole_numbers(self) -> bool:
        return all(
            values.dtype.kind != "f" or ((np.abs(values) <= _LARGEST_EXACT) & (values == np.rint(values))).all()
            for values, _ in self._stored()
        )

    def whole(self, dtype: type = np.float64, *, release: bool = False) -> NDArray[Any]:
        """All values as a new array, which is read-only if they are all equal. `release` empties the column."""
        if self._size >= WORTH_PACKING and (only := self._only_value()) is not None:
            return np.broadcast_to(dtype(only), self._size)
        size, chunks, start = self._size, [*self._chunks, (self._buffer, self._parts)][::-1], 0
        if release:
            self._size, self._chunks, self._buffer, self._parts = 0, [], bytearray(), []
        # NumPy asks for huge pages for a long array made at once, and Linux then cannot extend it without a copy.
        joined: NDArray[Any] = np.empty(min(size, WORTH_PACKING), dtype)
        while chunks:
            for values, offset in _arrays(*chunks.pop()):
                end = start + len(values)
                if end > len(joined):
                    joined.resize(min(size, end + size // 16), refcheck=False)
                joined[start:end] = values
                if offset:
                    joined[start:end] += offset
                start = end
        return joined

    def _only_value(self) -> Any:
        only = None
        for values, offset in self._stored():
            first = values[0] if only is None else only
            if offset or not (values[: 1 if is_uniform(values) else None] == first).all():
                return None
            only = first
        return only


def _arrays(chunk: mmap.mmap | bytearray | Spilled, parts: list[_PackedPart]) -> Iterator[tuple[NDArray[Any], int]]:
    buffer, start = chunk.read() if isinstance(chunk, Spilled) else chunk, 0
    for size, dtype, offset in parts:
        if dtype is None:
            yield np.broadcast_to(offset, size), 0
        elif size:
            yield np.frombuffer(buffer, dtype, size, start), offset
            start += size * dtype.itemsize
