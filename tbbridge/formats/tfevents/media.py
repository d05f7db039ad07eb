"""Images, audio, text and histograms in the forms of TF1 (messages of their own) and TF2 (tensors)."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.formats.records.media import Unpacker, encoded, histogram
from tbbridge.formats.tfevents.messages import Event, Histogram
from tbbridge.formats.tfevents.tensors import numbers_in
from tbbridge.model import Attachment


def _values(payload: bytes) -> Any | None:
    try:
        return Event.FromString(payload).summary.value
    except DecodeError:
        return None


def _attachments(value: Any, kind: str) -> list[Attachment] | None:
    match value.WhichOneof("value"):
        case "image":
            return [encoded(value.image.encoded_image_string)]
        case "audio":
            return [encoded(value.audio.encoded_audio_string)]
        case "histo":
            return [_from_limits(value.histo)]
        case "obsolete_old_style_histogram":
            try:
                return [_from_limits(Histogram.FromString(value.obsolete_old_style_histogram))]
            except DecodeError:
                return None
    return _from_tensor(value.tensor, kind)


def _from_limits(stored: Any) -> Attachment:
    """Only right edges are stored, and the outer ones are often the largest floats; the extremes are the real ends."""
    rights = [min(max(limit, stored.min), stored.max) for limit in stored.bucket_limit]
    rights[-1:] = [stored.max]
    buckets = zip([stored.min, *rights], rights, stored.bucket, strict=False)
    return histogram((left, right, count) for left, right, count in buckets if count or left != right)


def _from_tensor(tensor: Any, kind: str) -> list[Attachment] | None:
    strings = tensor.string_val[:]
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if kind == "image":
        # The width and the height come first.
        return list(map(encoded, strings[2:]))
    if kind == "audio":
        # Each clip is followed by its label.
        return list(map(encoded, strings[::2]))
    if kind == "text":
        width = max(shape[-1], 1) if len(shape) > 1 else 1
        lines = (b"\t".join(strings[start : start + width]) for start in range(0, len(strings), width))
        return [Attachment(".txt", b"\n".join(lines))]
    numbers = numbers_in(tensor)
    if numbers is None or len(numbers) % 3:
        return None
    return [histogram(numbers.astype(float).reshape(-1, 3).tolist())]


UNPACKER = Unpacker(_values, _attachments)
