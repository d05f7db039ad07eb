"""Cutting a stream into length-prefixed records, and finding the next intact record after damage."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.records.window import Window
from tbbridge.native import wire
from tbbridge.native.records import loops

# A header and the start of its payload: enough to confirm a length.
_HEADER_REACH = 14
# How far the end of a record with a broken header is looked for, in bytes and in fields.
_GUESS_REACH = 1 << 25
_GUESS_FIELDS = 6
# A thread reads ahead once a file has proved this long, if its records are this large on average.
_LARGE_RECORD = 4096
_WORTH_A_THREAD = 1 << 22


class Framing:
    """How a format frames its records. Each starts with the length of its payload, in 8 bytes."""

    #: A checksum follows the length, and another the payload.
    checksummed: bool
    header_size: int
    trailer_size: int

    def frame(self, payload: bytes) -> bytes:
        """The record that holds `payload`."""
        length = len(payload).to_bytes(8, "little")
        if self.checksummed:
            return b"".join((length, checksum(length), payload, checksum(payload)))
        return length + payload

    def first_record(self, head: bytes) -> int | None:
        """Where the first record starts in the head of a file; None if there is none with the format's message."""
        raise NotImplementedError

    def confirmed_end(self, window: Window, start: int) -> int | None:
        """Where the record at `start` ends, even past the stream's end; None if its header is damaged."""
        raise NotImplementedError

    def written_at(self, window: Window, start: int, end: int) -> float | None:
        """The time in the record at `start`, in the format's own unit; None if the bytes up to `end` hold none."""
        raise NotImplementedError

    def stated_end(self, window: Window, start: int) -> int:
        """Where the record at `start` ends according to its length, unchecked."""
        return start + self.header_size + int.from_bytes(window.copy(start, start + 8), "little") + self.trailer_size

    def split(
        self, stream: io.BufferedIOBase, position: int = 0, check_record: Callable[[int], None] | None = None
    ) -> Iterator[Block | Gap]:
        """Blocks and gaps that cover every byte once, in order. `position` is the stream's offset in its file.

        `check_record` is told how many bytes are held, each time that they need more room.
        """
        with contextlib.closing(Window(stream, position, check_record)) as window:
            yield from _RecordFinder(self, window).pieces()


def checksum(data: bytes) -> bytes:
    return loops.masked_crc(data).to_bytes(4, "little")


def field_numbers(head: bytes, start: int, end: int, wire_types: Mapping[int, int]) -> set[int]:
    """The numbers of the fields in the message from `start` to `end`, of which `head` may hold only a part.

    The set is empty if the message is malformed, or a field is not of the type that `wire_types` gives for its number.
    """
    numbers = set()
    while start < end and (field := wire.read_field(head, start, end)):
        if wire_types.get(field.number, field.wire_type) != field.wire_type:
            return set()
        numbers.add(field.number)
        start = field.end
    is_whole_or_cut = start == end or start < end > len(head)
    return numbers if is_whole_or_cut else set()


class Block(NamedTuple):
    """Intact records that follow one another. `data` is reused, so a block is valid only until the next one is read.

    Record `i` is `data[bounds[i]:bounds[i + 1]]`, and `data[0]` is at position `offset` of the file.
    """

    framing: Framing
    data: bytearray
    offset: int
    bounds: NDArray[np.int64]

    @property
    def records(self) -> int:
        return len(self.bounds) - 1

    def span(self, record: int) -> tuple[int, int]:
        """Where a record is in the file."""
        return self.offset + int(self.bounds[record]), self.offset + int(self.bounds[record + 1])

    def stored(self, first: int, stop: int) -> bytes:
        """The records from `first` up to `stop` as they are in the file."""
        return bytes(memoryview(self.data)[self.bounds[first] : self.bounds[stop]])

    def payload(self, record: int) -> bytes:
        start, end = self.bounds[record : record + 2].tolist()
        return bytes(memoryview(self.data)[start + self.framing.header_size : end - self.framing.trailer_size])


class Gap(NamedTuple):
    """Bytes that are no intact record: damage, which may come in several pieces, or an unfinished last record."""

    offset: int
    data: bytes
    is_cut_tail: bool = False

    @property
    def span(self) -> tuple[int, int]:
        return self.offset, self.offset + len(self.data)


class _RecordFinder:
    """Cuts one stream into blocks and gaps. The next one starts at `window.keep`; positions are offsets in the file."""

    def __init__(self, framing: Framing, window: Window) -> None:
        self._framing = framing
        self._window = window
        self._bytes_checked_in_vain = 0

    def pieces(self) -> Iterator[Block | Gap]:
        window = self._window
        has_large_records = False
        while window.reach(window.keep + 1):
            start = window.keep
            if has_large_records and window.end > _WORTH_A_THREAD:
                window.read_ahead()
            bounds = self._intact(start, window.end)
            if not self._framing.checksummed:
                # Without a checksum, only the next header shows that the last record is whole. See `_was_filled_up`.
                bounds = bounds[:-1]
            if len(bounds) > 1:
                has_large_records = bounds[-1] - bounds[0] > _LARGE_RECORD * len(bounds)
                yield self._block(bounds)
            elif not self._read_on(start):
                yield from self._one_record(start)

    def _read_on(self, start: int) -> bool:
        """Read the rest of the record at `start`. Returns whether that brought new bytes."""
        known = self._window.end
        self._window.reach((self._framing.confirmed_end(self._window, start) or start) + _HEADER_REACH)
        return self._window.end > known

    def _one_record(self, start: int) -> Iterator[Block | Gap]:
        """The slow path: one record that is damaged, next to damage, or the last of the stream."""
        framing, window = self._framing, self._window
        end = framing.confirmed_end(window, start)
        if end is not None and self._is_intact(start, end) and not self._was_filled_up(start, end):
            yield self._block(np.array([start, end], np.int64) - window.start)
        elif end is not None and not window.reach(end):
            resumption = self._resumption_within(start, end)
            yield self._gap(resumption or window.end, is_cut_tail=resumption is None)
        elif end := end or self._guess_end(start):
            yield self._gap(self._resumption_within(start, end) or end)
        elif not window.reach(start + framing.header_size):
            yield self._gap(window.end, is_cut_tail=True)
        else:
            yield from self._skip_to_header(start + 1)

    def _block(self, bounds: NDArray[np.int64]) -> Block:
        window = self._window
        window.keep = window.start + int(bounds[-1])
        return Block(self._framing, window.data, window.start, bounds)

    def _gap(self, end: int, *, is_cut_tail: bool = False) -> Gap:
        gap = Gap(self._window.keep, self._window.copy(self._window.keep, end), is_cut_tail)
        self._window.keep = end
        return gap

    def _intact(self, start: int, end: int) -> NDArray[np.int64]:
        """The bounds in the window's data of the intact records from `start` on."""
        window = self._window
        found = loops.intact_records(window.data, start - window.start, end - window.start, self._framing.checksummed)
        return np.frombuffer(found, np.int64)

    def _is_intact(self, start: int, end: int) -> bool:
        return self._window.reach(end) and len(self._intact(start, end)) > 1

    def _find_header(self, start: int, stop: int) -> int | None:
        """The first header that starts before `stop`."""
        window = self._window
        window.reach(stop + _HEADER_REACH)
        end = min(stop + _HEADER_REACH, window.end)
        found = loops.find_header(window.data, start - window.start, end - window.start, self._framing.checksummed)
        return window.start + found if 0 <= found < stop - window.start else None

    def _is_boundary(self, position: int) -> bool:
        """Whether a record starts, or the stream ends, at `position`."""
        if not self._window.reach(position + 1):
            return position == self._window.end
        return self._find_header(position, position + 1) is not None

    def _was_filled_up(self, start: int, end: int) -> bool:
        """Whether a record only looks whole: its writer was killed, and the next one appended the missing length."""
        return not (self._framing.checksummed or self._is_boundary(end) or self._resumption_within(start, end) is None)

    def _skip_to_header(self, position: int) -> Iterator[Gap]:
        """Gaps up to the next header at or after `position`, or up to the end of the stream."""
        window = self._window
        while window.reach(position + 2 * _HEADER_REACH):
            stop = window.end - _HEADER_REACH
            found = self._find_header(position, stop)
            position = found or stop
            yield self._gap(position)
            if found:
                return
        end = self._find_header(position, window.end) or window.end
        if end > window.keep:
            yield self._gap(end)

    def _guess_end(self, start: int) -> int | None:
        """The end of a record with a broken header, going by its length or else by the fields of its payload."""
        framing = self._framing
        fields = islice(self._window.fields(start + framing.header_size, start + _GUESS_REACH), _GUESS_FIELDS)
        guesses = [framing.stated_end(self._window, start), *(field.end + framing.trailer_size for field in fields)]
        return next((end for end in sorted(guesses) if end - start < _GUESS_REACH and self._is_boundary(end)), None)

    def _resumption_within(self, start: int, end: int) -> int | None:
        """Where the file's records resume inside a bad record, which happens if that record lost bytes; or None.

        The bad record claims `start` to `end`. Its payload may hold records too, as when an event file is logged as
        text. Such nested records stop before `end`, whereas the file's own records continue across it.
        """
        framing, window = self._framing, self._window
        stop = end if window.reach(end) else window.end
        position = start + 1
        while self._may_keep_checking() and (first := self._find_header(position, stop)):
            bounds = self._intact(first, stop)
            last = window.start + int(bounds[-1])
            if last == stop:
                covers_trailer = last > end - framing.trailer_size
                return first if covers_trailer or self._was_appended(start, first, end) else None
            if last_end := framing.confirmed_end(window, last):
                if self._is_intact(last, last_end):
                    return first
                self._bytes_checked_in_vain += last_end - last if last_end <= window.end else 0
            position = last + 1
        return None

    def _was_appended(self, outer: int, first: int, end: int) -> bool:
        """Whether records from `first` on, which end exactly where the bad record at `outer` does, are the file's.

        They are nested instead if they are the content of one of its fields, or are no newer than it.
        """
        framing, window = self._framing, self._window
        length = wire.varint(end - framing.trailer_size - first)
        if window.copy(max(first - len(length), outer), first) == length or self._starts_field(outer, first):
            return False
        before, after = framing.written_at(window, outer, first), framing.written_at(window, first, window.end)
        return before is None or after is None or after > before

    def _may_keep_checking(self) -> bool:
        # Without a limit, overlapping headers would each have most of the file checked again.
        return self._bytes_checked_in_vain <= 4 * self._window.end

    def _starts_field(self, record: int, target: int) -> bool:
        """Whether the content of a field of this record, at any depth, starts at `target`."""
        position = record + self._framing.header_size
        while position < target and (field := self._window.field(position)):
            holds_target = field.wire_type == wire.SIZED and field.start <= target < field.end
            if holds_target and field.start == target:
                return True
            position = field.start if holds_target else field.end
        return False
