"""The `PayloadDecoder` of event files: unusual records and hparams. It reads whole events too."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from tbbridge.formats.records.framing import Block, Framing
from tbbridge.formats.records.scanning import Decoded, file_pieces
from tbbridge.formats.records.schema import build_outline, none_if_invalid, numbers_by_name
from tbbridge.formats.tfevents.messages import SCHEMA, Event, HParamsData
from tbbridge.formats.tfevents.tensors import single_number
from tbbridge.model import HParam
from tbbridge.notices import Reporter
from tbbridge.storage import File

_OUTLINE = build_outline(
    "tbbridge.tfevents.outline",
    SCHEMA,
    ["Event", "Summary"],
    ["Value", "SummaryMetadata", "PluginData", "Tensor", "TensorShape", "Dimension"],
)
_Event, _Value = _OUTLINE["Event"], _OUTLINE["Value"]
_EVENT_FIELDS, _VALUE_FIELDS = numbers_by_name(_Event), numbers_by_name(_Value)
_whole_event = none_if_invalid(Event.FromString)


@none_if_invalid
def scan(payload: bytes) -> list[Decoded]:
    event = _Event.FromString(payload)
    values = [_scan_value(stored, event) for stored in event.summary.value]
    what = _EVENT_FIELDS.get(event.WhichOneof("what"), _EVENT_FIELDS["summary"])
    return values or [Decoded((b"", b"", -what, 0), event.step, event.wall_time)]


@none_if_invalid
def hparams(payload: bytes) -> dict[str, HParam]:
    """The hparams in an event, sorted by name. Lists, groups and null become JSON text."""
    plugins = [value.metadata.plugin_data for value in Event.FromString(payload).summary.value]
    found = [HParamsData.FromString(plugin.content) for plugin in plugins if plugin.plugin_name == "hparams"]
    settings = {each.key: _plain(each.value) for data in found for each in data.session_start_info.hparams}
    return {
        name: value if isinstance(value, HParam) else json.dumps(value, ensure_ascii=False)
        for name, value in sorted(settings.items())
    }


def _scan_value(stored: bytes, event: Any) -> Decoded:
    value = _Value.FromString(stored)
    held = value.WhichOneof("value")
    number, dtype = value.simple_value, 0
    if held == "tensor" and (single := single_number(value.tensor)) is not None:
        number, dtype = single, value.tensor.dtype
    key = (value.tag or value.node_name, value.metadata.plugin_data.plugin_name, _VALUE_FIELDS.get(held, 0), dtype)
    return Decoded(key, event.step, event.wall_time, number, len(stored))


def _plain(value: Any) -> Any:
    """The value of an hparam as Python data. Numbers are stored as float64, and a whole one becomes an int."""
    kind = value.WhichOneof("kind")
    if kind == "number_value":
        number = value.number_value
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    if kind == "list_value":
        return list(map(_plain, value.list_value.values))
    if kind == "struct_value":
        return dict(sorted({field.key: _plain(field.value) for field in value.struct_value.fields}.items()))
    return getattr(value, kind) if kind in ("string_value", "bool_value") else None


def read_events(framing: Framing, file: File, position: int, reporter: Reporter) -> Iterator[tuple[Any | None, int]]:
    """Each event from byte `position` on, with the position after it. None stands for damage that was skipped."""
    for piece, damage in file_pieces(file, framing, reporter, position):
        if isinstance(piece, Block):
            for record, end in enumerate((piece.bounds[1:] + piece.offset).tolist()):
                event = _whole_event(piece.payload(record))
                if event is None:
                    damage.add(*piece.span(record))
                yield event, end
        elif not piece.is_cut_tail:
            yield None, piece.span[1]
