"""Hyperparameters, as TensorBoard's hparams plug-in stores them."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.formats.tfevents.messages import Event, HParamsData
from tbbridge.formats.tfevents.names import SESSION_START_TAG
from tbbridge.formats.tfevents.tensors import FLOAT32
from tbbridge.model import HParam
from tbbridge.wording import utf8_safe

# Every number is stored as a float64.
_LARGEST_EXACT = 2**53


def decode_hparams(payload: bytes) -> dict[str, HParam] | None:
    """The settings in an event, by name. Lists, groups and null become JSON text."""
    try:
        plugins = [value.metadata.plugin_data for value in Event.FromString(payload).summary.value]
        found = [HParamsData.FromString(plugin.content) for plugin in plugins if plugin.plugin_name == "hparams"]
    except DecodeError:
        return None
    settings = {setting.key: _plain(setting.value) for data in found for setting in data.session_start_info.hparams}
    return {
        name: value if isinstance(value, HParam) else json.dumps(value, ensure_ascii=False)
        for name, value in sorted(settings.items())
    }


def _plain(value: Any) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "number_value":
        number = value.number_value
        return int(number) if number.is_integer() and abs(number) <= _LARGEST_EXACT else number
    if kind == "list_value":
        return list(map(_plain, value.list_value.values))
    if kind == "struct_value":
        return dict(sorted({field.key: _plain(field.value) for field in value.struct_value.fields}.items()))
    return getattr(value, kind) if kind in ("string_value", "bool_value") else None


def needs_text(value: HParam) -> bool:
    """Whether a number is too large to store, or is not finite, which would break the viewer's whole page."""
    if isinstance(value, int):
        return abs(value) > _LARGEST_EXACT
    return isinstance(value, float) and not math.isfinite(value)


def as_stored(hparams: Mapping[str, HParam]) -> dict[str, HParam]:
    return {
        utf8_safe(name): utf8_safe(str(value)) if isinstance(value, str) or needs_text(value) else value
        for name, value in hparams.items()
    }


def encode_hparams(hparams: Mapping[str, HParam], wall_time: float) -> bytes:
    """The event that starts a session.

    No experiment is declared. TensorBoard would apply one run's to all, whereas without one it shows every
    setting and metric of every run.
    """
    data = HParamsData()
    data.session_start_info.start_time_secs = wall_time
    for name, value in as_stored(hparams).items():
        stored = data.session_start_info.hparams.add(key=name).value
        if isinstance(value, bool):
            stored.bool_value = value
        elif isinstance(value, str):
            stored.string_value = value
        else:
            stored.number_value = value
    event = Event(wall_time=wall_time)
    event.summary.value.add(
        tag=SESSION_START_TAG,
        metadata={"plugin_data": {"plugin_name": "hparams", "content": data.SerializeToString()}},
        tensor={"dtype": FLOAT32, "tensor_shape": {"dim": [{"size": 0}]}},
    )
    return bytes(event.SerializeToString())
