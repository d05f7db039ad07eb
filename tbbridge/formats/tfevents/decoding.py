"""The values of an event by way of protobuf: the reference for the compiled scan, and what it falls back on."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.formats.records.outline import outline
from tbbridge.formats.records.schema import build_messages
from tbbridge.formats.records.values import Decoded
from tbbridge.formats.tfevents.messages import SCHEMA
from tbbridge.formats.tfevents.tensors import single_number

_OUTLINE = build_messages(
    "tbbridge.tfevents.outline",
    outline(SCHEMA, ["Event", "Summary"])
    | outline(SCHEMA, ["Value", "SummaryMetadata", "PluginData", "Tensor", "TensorShape", "Dimension"]),
)
_Event, _Value = _OUTLINE["Event"], _OUTLINE["Value"]
_EVENT_FIELDS = {field.name: field.number for field in _Event.DESCRIPTOR.fields}
_VALUE_FIELDS = {field.name: field.number for field in _Value.DESCRIPTOR.fields}


def decode_values(payload: bytes) -> list[Decoded] | None:
    try:
        event = _Event.FromString(payload)
        values = [_decode_value(stored, event) for stored in event.summary.value]
    except DecodeError:
        return None
    what = _EVENT_FIELDS.get(event.WhichOneof("what"), _EVENT_FIELDS["summary"])
    return values or [Decoded((b"", b"", -what, 0), event.step, event.wall_time)]


def _decode_value(stored: bytes, event: Any) -> Decoded:
    value = _Value.FromString(stored)
    held = value.WhichOneof("value")
    number, dtype = value.simple_value, 0
    if held == "tensor" and (single := single_number(value.tensor)) is not None:
        number, dtype = single, value.tensor.dtype
    key = (value.tag or value.node_name, value.metadata.plugin_data.plugin_name, _VALUE_FIELDS.get(held, 0), dtype)
    return Decoded(key, event.step, event.wall_time, number, len(stored))
