"""Hyperparameters, as VisualDL stores them."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping

from google.protobuf.message import DecodeError

from tbbridge.formats.visualdl.messages import Record
from tbbridge.formats.visualdl.names import HPARAMS_TAG
from tbbridge.model import HParam, Run
from tbbridge.wording import utf8_safe


def decode_hparams(payload: bytes) -> dict[str, HParam] | None:
    try:
        values = Record.FromString(payload).values
    except DecodeError:
        return None
    return {
        setting.name: getattr(setting, setting.WhichOneof("type") or "string_value")
        for value in values
        for setting in value.hparam.hparamInfos
    }


def needs_text(value: HParam) -> bool:
    """Whether a number is too large to store, or is not finite, which would break the viewer's whole page."""
    if isinstance(value, int):
        return not -(2**63) <= value < 2**63
    return isinstance(value, float) and not math.isfinite(value)


def as_stored(hparams: Mapping[str, HParam]) -> dict[str, HParam]:
    return {
        utf8_safe(name): utf8_safe(str(value)) if isinstance(value, str) or needs_text(value) else value
        for name, value in hparams.items()
    }


def encode_hparams(run: Run, timestamp: int) -> bytes:
    """The record of a run's settings, which lists every curve as a metric. True and False become 1 and 0."""
    record = Record()
    stored = record.values.add(id=1, tag=HPARAMS_TAG, timestamp=timestamp).hparam
    stored.name = hashlib.sha256(utf8_safe(run.name).encode()).hexdigest()[:32]
    for name, value in as_stored(run.hparams).items():
        setting = stored.hparamInfos.add(name=name)
        if isinstance(value, str):
            setting.string_value = value
        elif isinstance(value, int):
            setting.int_value = int(value)
        else:
            setting.float_value = value
    for tag, series in run.series.items():
        if len(series):
            stored.metricInfos.add(name=tag, float_value=0.0)
    return bytes(record.SerializeToString())
