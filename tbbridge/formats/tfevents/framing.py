"""TFRecord framing: a length, its checksum, the payload, and its checksum."""

from __future__ import annotations

import struct

from tbbridge.formats.records.framing import LONGEST_PAYLOAD, Framing
from tbbridge.formats.records.window import Window
from tbbridge.native import wire
from tbbridge.native.records import loops

_EVENT_WIRE_TYPES = {1: wire.FIXED64, 2: wire.VARINT} | dict.fromkeys(range(3, 11), wire.SIZED)
# The version event is shorter than this. Archives that hold event files have longer headers.
_LONGEST_LOST_START = 128


def _checksum(data: bytes) -> bytes:
    return loops.masked_crc(data).to_bytes(4, "little")


class _EventFraming(Framing):
    checksummed = True
    header_size = 12
    trailer_size = 4

    def frame(self, payload: bytes) -> bytes:
        length = len(payload).to_bytes(8, "little")
        return b"".join((length, _checksum(length), payload, _checksum(payload)))

    def confirmed_end(self, window: Window, start: int) -> int | None:
        header = window.copy(start, start + self.header_size)
        is_sound = header[8:] == _checksum(header[:8]) and int.from_bytes(header[:8], "little") <= LONGEST_PAYLOAD
        return self.stated_end(window, start) if is_sound else None

    def written_at(self, window: Window, start: int, end: int) -> float | None:
        position = start + self.header_size
        field = window.copy(position, min(position + 9, end))
        return float(struct.unpack("<xd", field)[0]) if len(field) == 9 and field[0] == 0x09 else None


FRAMING = _EventFraming()


def first_event(head: bytes) -> int | None:
    """Where the first event starts in the head of a file. None if there is none, as in a TFRecord data set."""
    start = loops.find_header(head, 0, min(len(head), _LONGEST_LOST_START), True)
    if start < 0:
        return None
    position = start + FRAMING.header_size
    end = position + int.from_bytes(head[start : start + 8], "little")
    seen = set()
    while position < end and (field := wire.read_field(head, position, end)):
        if _EVENT_WIRE_TYPES.get(field.number, field.wire_type) != field.wire_type:
            return None
        seen.add(field.number)
        position = field.end
    is_whole_or_cut = position == end or position < end > len(head)
    return start if is_whole_or_cut and seen & {1, 3, 5} else None
