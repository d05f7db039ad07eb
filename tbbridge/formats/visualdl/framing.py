"""VisualDL's framing: a length and the payload. With no checksum, only the payload's own fields confirm a length."""

from __future__ import annotations

from tbbridge.formats.records.framing import LONGEST_PAYLOAD, Framing
from tbbridge.formats.records.window import Window
from tbbridge.native import wire
from tbbridge.native.records import loops

_VALUE_KEY = b"\x0a"
_VALUE_WIRE_TYPES = {1: wire.VARINT, 2: wire.SIZED, 3: wire.VARINT, 4: wire.FIXED32}
# The usual first record is shorter than this. Archives that hold logs have longer headers.
_LONGEST_LOST_START = 64


class _RecordFraming(Framing):
    checksummed = False
    header_size = 8
    trailer_size = 0

    def frame(self, payload: bytes) -> bytes:
        return len(payload).to_bytes(8, "little") + payload

    def confirmed_end(self, window: Window, start: int) -> int | None:
        position, end = start + self.header_size, self.stated_end(window, start)
        if not 0 < end - position <= LONGEST_PAYLOAD or window.copy(position, position + 1) not in (_VALUE_KEY, b""):
            return None
        while position < end and (field := window.field(position)):
            position = field.end
        is_cut = position < end and not window.reach(min(position + len(wire.varint(end - start)) + 1, end))
        return end if position == end or is_cut else None

    def written_at(self, window: Window, start: int, end: int) -> float | None:
        value = window.field(start + self.header_size)
        position = value.start if value else end
        while position < end and (field := window.field(position)):
            if field.number == 3 and field.end <= end:
                timestamp = wire.read_varint(window.copy(field.start, field.end), 0, field.end - field.start)
                return timestamp and timestamp[0]
            position = field.end
        return None


FRAMING = _RecordFraming()


def first_record(head: bytes) -> int | None:
    """Where the first record starts in the head of a file. None if there is none, or it is some other message."""
    stated = int.from_bytes(head[:8], "little")
    is_intact = len(loops.intact_records(head, 0, min(len(head), 8 + stated), False)) > 8
    start = 0 if is_intact else loops.find_header(head, 0, min(len(head), _LONGEST_LOST_START), False)
    value = wire.read_field(head, start + FRAMING.header_size, len(head)) if start >= 0 else None
    if value is None:
        return None
    position, seen = value.start, set()
    while position < value.end and (field := wire.read_field(head, position, value.end)):
        if _VALUE_WIRE_TYPES.get(field.number, field.wire_type) != field.wire_type:
            return None
        seen.add(field.number)
        position = field.end
    is_whole_or_cut = position == value.end or position < value.end > len(head)
    return start if is_whole_or_cut and 2 in seen and max(seen) > 2 else None
