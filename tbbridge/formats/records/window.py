"""A sliding view of a stream, for readers that look ahead."""

from __future__ import annotations

import io
from functools import partial

from tbbridge.formats.records.background import Background
from tbbridge.native import wire

_FIRST_SIZE = 1 << 16
# Small enough that the rows of a block are still in the processor's cache when they are sorted.
_USUAL_SIZE = 1 << 20
# Large records make few rows, so a block that is read ahead can be larger, and spend less on the Python around it.
_SIZE_FOR_MEDIA = 1 << 22
# Left free at the front of a block that is read ahead, for the unfinished record of the block before.
_HEADROOM = 1 << 20


class Window:
    """`data` holds the stream's bytes from position `start` to `end`. Those before `keep` may be forgotten."""

    def __init__(self, stream: io.BufferedIOBase, position: int) -> None:
        self.data = bytearray()
        self.start = self.end = self.keep = position
        self._stream = stream
        self._exhausted = False
        self._ahead: Background[int] | None = None
        self._spare = bytearray()

    def read_ahead(self) -> None:
        """Have the bytes after `end` read meanwhile. It pays where records are large."""
        if self._ahead is None and self.end - self.start == len(self.data):
            size = _HEADROOM + _SIZE_FOR_MEDIA
            if len(self._spare) != size:
                self._spare = bytearray(size)
            self._ahead = Background(partial(self._stream.readinto, memoryview(self._spare)[_HEADROOM:]))

    def reach(self, position: int) -> bool:
        """Read on until `position`, and say whether the stream is that long."""
        while self.end < position and not self._exhausted:
            if self._ahead:
                size = self._take_over(self._ahead)
            else:
                self._make_room(position - self.keep)
                size = self._stream.readinto(memoryview(self.data)[self.end - self.start :])
            self.end += size
            self._exhausted = not size
        return self.end >= position

    def _take_over(self, ahead: Background[int]) -> int:
        self._ahead = None
        size = ahead.result()
        kept = memoryview(self.data)[self.keep - self.start :]
        if len(kept) > _HEADROOM:
            self.data, self.start = bytearray().join((kept, memoryview(self._spare)[_HEADROOM:])), self.keep
            return size
        memoryview(self._spare)[_HEADROOM - len(kept) : _HEADROOM] = kept
        self.data, self._spare, self.start = self._spare, self.data, self.end - _HEADROOM
        return size

    def _make_room(self, wanted: int) -> None:
        if self.end - self.start < len(self.data):
            return
        kept = memoryview(self.data)[self.keep - self.start :]
        # Growth follows the bytes that really arrive, so a false length costs no memory.
        needed = min(2 * len(kept), wanted + wanted // 4)
        size = max(needed, min(max(4 * len(self.data), _FIRST_SIZE), _USUAL_SIZE))
        if size > len(self.data):
            self.data = bytearray(size)
        memoryview(self.data)[: len(kept)] = kept
        self.start = self.keep

    def copy(self, start: int, end: int) -> bytes:
        """The bytes between two positions, or as many as the stream has."""
        self.reach(end)
        return bytes(memoryview(self.data)[start - self.start : min(end, self.end) - self.start])

    def field(self, position: int) -> wire.Field | None:
        """The protobuf field at `position`. Its content is not read."""
        found = wire.read_field(self.copy(position, position + wire.LONGEST_FIELD_HEAD), 0, wire.LONGEST_FIELD_HEAD)
        return found and found._replace(start=position + found.start, end=position + found.end)
