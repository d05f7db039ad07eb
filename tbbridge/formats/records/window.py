"""A sliding view of a stream, for readers that look ahead."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tbbridge.native import wire
from tbbridge.parallel import pools_take_work

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_FIRST_SIZE = 1 << 16
# Small enough that the rows of a block are still in the processor's cache when they are sorted.
_USUAL_SIZE = 1 << 20
# Large records make few rows, so their blocks can be larger, which saves Python calls.
_SIZE_FOR_MEDIA = 1 << 22
# Left free at the front of a block that is read ahead, for the unfinished record of the block before.
_HEADROOM = 1 << 20


class Window:
    """`data` holds the stream's bytes from position `start` to `end`. Those before `keep` may be forgotten."""

    def __init__(
        self, stream: io.BufferedIOBase, position: int, check_size: Callable[[int], None] | None = None
    ) -> None:
        self.data = bytearray()
        self.start = self.end = self.keep = position
        self._stream = stream
        self._check_size = check_size
        self._exhausted = False
        self._pool: Executor | None = None
        self._ahead: Future[int] | None = None
        self._spare = bytearray()

    def close(self) -> None:
        """End the thread that reads ahead, if there is one. The stream stays open."""
        if self._pool:
            self._pool.shutdown()

    def read_ahead(self) -> None:
        """Start reading the bytes after `end` on a thread, while the caller works on `data`."""
        if self._ahead is None and self.end - self.start == len(self.data) and pools_take_work():
            from concurrent.futures import ThreadPoolExecutor

            size = _HEADROOM + _SIZE_FOR_MEDIA
            if len(self._spare) != size:
                self._spare = bytearray(size)
            self._pool = self._pool or ThreadPoolExecutor(1)
            self._ahead = self._pool.submit(self._stream.readinto, memoryview(self._spare)[_HEADROOM:])

    def reach(self, position: int) -> bool:
        """Read up to `position`. Returns whether the stream is that long."""
        while self.end < position and not self._exhausted:
            if self._ahead:
                size = self._take_over(self._ahead)
            else:
                self._make_room(position - self.keep)
                size = self._stream.readinto(memoryview(self.data)[self.end - self.start :])
            self.end += size
            self._exhausted = not size
        return self.end >= position

    def _take_over(self, ahead: Future[int]) -> int:
        """Make the buffer that was read ahead the window's data. Returns the number of new bytes."""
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
        if self._check_size:
            self._check_size(len(kept))
        # The buffer at most doubles, so that a corrupt length cannot claim memory for bytes that never come.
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

    def field(self, position: int) -> wire.FieldSpan | None:
        """The protobuf field at `position`. Its content is not read."""
        found = wire.read_field(self.copy(position, position + wire.LONGEST_FIELD_HEAD), 0, wire.LONGEST_FIELD_HEAD)
        return found and found._replace(start=position + found.start, end=position + found.end)

    def fields(self, position: int, stop: int) -> Iterator[wire.FieldSpan]:
        """The fields that follow one another from `position` on and start before `stop`, up to a malformed one."""
        while position < stop and (field := self.field(position)):
            yield field
            position = field.end
