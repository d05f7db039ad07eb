"""The `PayloadDecoder` of VisualDL logs: unusual records and hparams."""

from __future__ import annotations

from tbbridge.formats.records.scanning import Decoded
from tbbridge.formats.records.schema import build_outline, none_if_invalid, numbers_by_name
from tbbridge.formats.visualdl.messages import SCHEMA, Record
from tbbridge.formats.visualdl.timestamps import to_seconds
from tbbridge.model import HParam

_OUTLINE = build_outline("tbbridge.visualdl.outline", SCHEMA, ["Record"], ["Value", "TagValue"])
_Record, _Value = _OUTLINE["Record"], _OUTLINE["Value"]
_VALUE_FIELDS = numbers_by_name(_Value)


@none_if_invalid
def scan(payload: bytes) -> list[Decoded] | None:
    return list(map(_scan_value, _Record.FromString(payload).values)) or None


@none_if_invalid
def hparams(payload: bytes) -> dict[str, HParam]:
    return {
        setting.name: getattr(setting, setting.WhichOneof("type") or "string_value")
        for value in Record.FromString(payload).values
        for setting in value.hparam.hparamInfos
    }


def _scan_value(stored: bytes) -> Decoded:
    value = _Value.FromString(stored)
    held = value.WhichOneof("one_value")
    sub_tag, number = (value.tag_value.tag, value.tag_value.value) if held == "tag_value" else (b"", value.value)
    key = (value.tag, sub_tag, _VALUE_FIELDS.get(held, 0), 0)
    return Decoded(key, value.id, to_seconds(value.timestamp), number, len(stored))
