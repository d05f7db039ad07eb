"""Finding the records of a VisualDL log, and the tag and kind of each value, without protobuf."""

from __future__ import annotations

from functools import cached_property

from tbbridge.formats.records.framing import Framing, field_numbers
from tbbridge.formats.records.scanning import (
    BOOKKEEPING,
    INVALID,
    Label,
    PayloadDecoder,
    Scanner,
    ValueKey,
)
from tbbridge.formats.records.window import Window
from tbbridge.model import HPARAMS, SCALAR
from tbbridge.native import wire
from tbbridge.native.records import loops

_VALUE_KEY = b"\x0a"
_VALUE_WIRE_TYPES = {1: wire.VARINT, 2: wire.SIZED, 3: wire.VARINT, 4: wire.FIXED32}
# How far into a file the first record is looked for: past a damaged metadata record, but not past an archive's header.
_LONGEST_LOST_START = 64

_SUB_TAGGED = 14
_KIND_OF_FIELD = {
    4: SCALAR,
    5: "image",
    6: "audio",
    7: "embedding",
    8: "histogram",
    9: "pr_curve",
    10: BOOKKEEPING,
    11: "roc_curve",
    12: "text",
    13: HPARAMS,
    _SUB_TAGGED: SCALAR,
}


class _VisualDLFraming(Framing):
    """A length and the payload. There is no checksum, so only the payload's own fields can confirm a length."""

    checksummed = False
    header_size = 8
    trailer_size = 0

    def first_record(self, head: bytes) -> int | None:
        stated = int.from_bytes(head[:8], "little")
        is_intact = len(loops.intact_records(head, 0, min(len(head), 8 + stated), False)) > 8
        start = 0 if is_intact else loops.find_header(head, 0, min(len(head), _LONGEST_LOST_START), False)
        value = wire.read_field(head, start + self.header_size, len(head)) if start >= 0 else None
        fields = field_numbers(head, value.start, value.end, _VALUE_WIRE_TYPES) if value else set()
        # A value has a tag (field 2), and a time or content after it.
        return start if 2 in fields and max(fields) > 2 else None

    def confirmed_end(self, window: Window, start: int) -> int | None:
        position, end = start + self.header_size, self.stated_end(window, start)
        has_possible_length = 0 < end - position <= wire.LONGEST_MESSAGE
        if not has_possible_length or window.copy(position, position + 1) not in (_VALUE_KEY, b""):
            return None
        position = max((field.end for field in window.fields(position, end)), default=position)
        is_cut = position < end and not window.reach(min(position + len(wire.varint(end - start)) + 1, end))
        return end if position == end or is_cut else None

    def written_at(self, window: Window, start: int, end: int) -> float | None:
        value = window.field(start + self.header_size)
        for field in window.fields(value.start, end) if value else ():
            if field.number == 3 and field.end <= end:
                timestamp = wire.read_varint(window.copy(field.start, field.end), 0, field.end - field.start)
                return timestamp and timestamp[0]
        return None


FRAMING = _VisualDLFraming()


class VisualDLScanner(Scanner):
    framing = FRAMING

    @cached_property
    def decoder(self) -> PayloadDecoder:
        from tbbridge.formats.visualdl import decoding

        return decoding

    def label(self, key: ValueKey) -> Label:
        tag, sub_tag, field, _ = key
        try:
            name = (tag + b"/" + sub_tag if field == _SUB_TAGGED else tag).decode()
        except UnicodeDecodeError:
            # Writers store only UTF-8, so the record is damaged, and its value cannot be trusted either.
            return Label("", INVALID)
        return Label(name, _KIND_OF_FIELD.get(field, "unknown"))
