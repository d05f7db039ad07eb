"""Finding the records of an event file, and the tag and kind of each value, without protobuf."""

from __future__ import annotations

import struct
from functools import cached_property

from tbbridge.formats.records.framing import Framing, checksum, field_numbers
from tbbridge.formats.records.scanning import (
    BOOKKEEPING,
    SESSION_LOG,
    Label,
    PayloadDecoder,
    Scanner,
    ValueKey,
)
from tbbridge.formats.records.window import Window
from tbbridge.formats.tfevents.tensors import BFLOAT16, FLOAT16, FLOAT32, INT64, UINT64
from tbbridge.model import HPARAMS, SCALAR
from tbbridge.native import wire
from tbbridge.native.records import loops

_EVENT_WIRE_TYPES = {1: wire.FIXED64, 2: wire.VARINT} | dict.fromkeys(range(3, 11), wire.SIZED)
# An event has a time, a version or a summary. The examples in a TFRecord data set have none.
_TELLING_FIELDS = {1, 3, 5}
# How far into a file the first record is looked for: past a damaged version event, but not past an archive's header.
_LONGEST_LOST_START = 128

# The key of an event without summary values holds the number of the event's field, negated.
_EVENTS = {
    -4: Label("", "graph"),
    -6: Label("", "log_message"),
    -7: SESSION_LOG,
    -8: Label("", "run_metadata"),
    -9: Label("", "graph"),
}
_KIND_OF_FIELD = {2: SCALAR, 3: "histogram", 4: "image", 5: "histogram", 6: "audio"}
_KIND_OF_PLUGIN = {
    "audio": "audio",
    "text": "text",
    "mesh": "mesh",
    "images": "image",
    "histograms": "histogram",
    "hparams": HPARAMS,
    "pr_curves": "pr_curve",
    "custom_scalars": "layout",
    "graphs": "graph",
    "graph_keras_model": "graph",
    "graph_run_metadata": "run_metadata",
    "graph_run_metadata_graph": "graph",
}


class _EventFraming(Framing):
    """TFRecord framing: a length, its checksum, the payload, and its checksum."""

    checksummed = True
    header_size = 12
    trailer_size = 4

    def first_record(self, head: bytes) -> int | None:
        start = loops.find_header(head, 0, min(len(head), _LONGEST_LOST_START), True)
        if start < 0:
            return None
        payload = start + self.header_size
        end = payload + int.from_bytes(head[start : start + 8], "little")
        return start if field_numbers(head, payload, end, _EVENT_WIRE_TYPES) & _TELLING_FIELDS else None

    def confirmed_end(self, window: Window, start: int) -> int | None:
        header = window.copy(start, start + self.header_size)
        is_sound = header[8:] == checksum(header[:8]) and int.from_bytes(header[:8], "little") <= wire.LONGEST_MESSAGE
        return self.stated_end(window, start) if is_sound else None

    def written_at(self, window: Window, start: int, end: int) -> float | None:
        position = start + self.header_size
        field = window.copy(position, min(position + 9, end))
        return float(struct.unpack("<xd", field)[0]) if len(field) == 9 and field[0] == 0x09 else None


FRAMING = _EventFraming()


class EventScanner(Scanner):
    framing = FRAMING

    def __init__(self) -> None:
        super().__init__()
        self._first_plugins: dict[bytes, bytes] = {}

    @cached_property
    def decoder(self) -> PayloadDecoder:
        from tbbridge.formats.tfevents import decoding

        return decoding

    def label(self, key: ValueKey) -> Label:
        stored_tag, own_plugin, field, dtype = key
        if field < 0:
            return _EVENTS.get(field, Label("", BOOKKEEPING))
        tag = stored_tag.decode(errors="backslashreplace")
        # TF1 writes the metadata only with a tag's first value.
        first_plugin = self._first_plugins.setdefault(stored_tag, own_plugin)
        plugin = (own_plugin or first_plugin).decode(errors="replace")
        if field in _KIND_OF_FIELD:
            return Label(tag, _KIND_OF_FIELD[field])
        if dtype and plugin in ("", "scalars"):
            if dtype in (INT64, UINT64):
                self.tags_of_long_integers[tag] = None
            return Label(tag, SCALAR, is_wide=dtype not in (FLOAT32, FLOAT16, BFLOAT16))
        return Label(tag, _KIND_OF_PLUGIN.get(plugin, "tensor"))
