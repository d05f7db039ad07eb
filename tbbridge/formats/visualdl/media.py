"""The images, audio, text and histograms of a VisualDL log."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.formats.records.media import Unpacker, encoded, histogram
from tbbridge.formats.visualdl.messages import Record
from tbbridge.model import Attachment


def _values(payload: bytes) -> Any | None:
    try:
        return Record.FromString(payload).values
    except DecodeError:
        return None


def _attachments(value: Any, kind: str) -> list[Attachment] | None:
    if kind == "image":
        return [encoded(value.image.encoded_image_string)]
    if kind == "audio":
        return [encoded(value.audio.encoded_audio_string)]
    if kind == "text":
        return [Attachment(".txt", value.text.encoded_text_string.encode())]
    edges, counts = value.histogram.bin_edges, value.histogram.hist
    if counts and len(edges) != len(counts) + 1:
        return None
    return [histogram(zip(edges, edges[1:], counts, strict=False))]


UNPACKER = Unpacker(_values, _attachments)
