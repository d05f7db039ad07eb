"""The values of a record by way of protobuf: the reference for the compiled scan, and what it falls back on."""

from __future__ import annotations

from google.protobuf.message import DecodeError

from tbbridge.formats.records.outline import outline
from tbbridge.formats.records.schema import build_messages
from tbbridge.formats.records.values import Decoded
from tbbridge.formats.visualdl.messages import SCHEMA
from tbbridge.formats.visualdl.timestamps import to_seconds

_OUTLINE = build_messages(
    "tbbridge.visualdl.outline", outline(SCHEMA, ["Record"]) | outline(SCHEMA, ["Value", "TagValue"])
)
_Record, _Value = _OUTLINE["Record"], _OUTLINE["Value"]
_VALUE_FIELDS = {field.name: field.number for field in _Value.DESCRIPTOR.fields}


def decode_values(payload: bytes) -> list[Decoded] | None:
    try:
        return list(map(_decode_value, _Record.FromString(payload).values)) or None
    except DecodeError:
        return None


def _decode_value(stored: bytes) -> Decoded:
    value = _Value.FromString(stored)
    held = value.WhichOneof("one_value")
    sub_tag, number = (value.tag_value.tag, value.tag_value.value) if held == "tag_value" else (b"", value.value)
    key = (value.tag, sub_tag, _VALUE_FIELDS.get(held, 0), 0)
    return Decoded(key, value.id, to_seconds(value.timestamp), number, len(stored))
