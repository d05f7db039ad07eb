"""The `MediaCodec` of event files. TF1 and PyTorch have a message for most kinds of medium; TF2 stores tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import unequal
from tbbridge.formats.records.schema import none_if_invalid
from tbbridge.formats.samples import audio_fields, buckets, image_fields
from tbbridge.formats.tfevents.messages import Event, Histogram
from tbbridge.formats.tfevents.tensors import FLOAT64, STRING, numbers_in
from tbbridge.model import PR_ROWS, Medium, Sample, Samples
from tbbridge.native import wire

_PLUGINS = {"text": "text", "histogram": "histograms", "pr_curve": "pr_curves"}
# The key of `num_thresholds` in the metadata of a PR curve.
_THRESHOLDS_KEY = b"\x10"


@none_if_invalid
def values(payload: bytes) -> Any:
    """A graph or a log message is an event without values, and stands for itself."""
    event = Event.FromString(payload)
    return event.summary.value or [event]


@none_if_invalid
def samples(value: Any, kind: str) -> Samples | None:
    held = value.WhichOneof("what" if isinstance(value, Event) else "value")
    content: Any = getattr(value, held) if held else b""
    match held, kind:
        case "image", _:
            return Samples([content.encoded_image_string])
        case "audio", _:
            return Samples([content.encoded_audio_string])
        case "histo", _:
            return _tf1_histogram(content)
        case "obsolete_old_style_histogram", _:
            return _tf1_histogram(Histogram.FromString(content))
        case "tensor", "image" | "audio" | "text":
            return _from_strings(content, kind)
        case "tensor", "histogram" | "pr_curve":
            return _from_numbers(content, kind)
        case None, "histogram" | "pr_curve":
            return None
    return Samples([content if isinstance(content, bytes) else content.SerializeToString()])


def _tf1_histogram(stored: Any) -> Samples | None:
    """TF1 stores only right edges, often out to 1e308. As in TensorBoard, the filled buckets span `min` to `max`."""
    if len(stored.bucket) != len(stored.bucket_limit):
        return None
    filled = np.flatnonzero(stored.bucket[:])
    if not len(filled):
        return Samples([buckets([], [])])
    first, last = filled[[0, -1]].tolist()
    edges = [stored.min, *stored.bucket_limit[first:last], stored.max]
    return Samples([buckets(edges, stored.bucket[first : last + 1])])


def _from_strings(tensor: Any, kind: str) -> Samples:
    strings = tensor.string_val[:]
    if kind == "image":
        # The width and the height come first.
        return Samples(strings[2:])
    if kind == "audio":
        # Each clip is followed by its label.
        return Samples(strings[::2], "the labels of clips are left out" if any(strings[1::2]) else "")
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    width = max(shape[-1], 1) if len(shape) > 1 else 1
    lines = (b"\t".join(strings[start : start + width]) for start in range(0, len(strings), width))
    return Samples([b"\n".join(lines)], "a table of strings becomes lines with tabs" if len(strings) > 1 else "")


def _from_numbers(tensor: Any, kind: str) -> Samples | None:
    numbers = numbers_in(tensor)
    if numbers is None or len(numbers) % (PR_ROWS if kind == "pr_curve" else 3):
        return None
    numbers = numbers.astype(np.float64)
    return Samples([numbers.reshape(PR_ROWS, -1) if kind == "pr_curve" else _without_gaps(numbers.reshape(-1, 3))])


def _without_gaps(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """The buckets, with an empty one wherever two do not meet."""
    gaps = np.flatnonzero(unequal(rows[:-1, 1], rows[1:, 0]))
    return np.insert(rows, gaps + 1, np.column_stack([rows[gaps, 1], rows[gaps + 1, 0], np.zeros(len(gaps))]), axis=0)


def payload(medium: Medium, sample: Sample) -> bytes:
    """Images and sounds as PyTorch writes them. Numbers are tensors of float64, which hold them exactly."""
    event = Event(wall_time=medium.wall_time if math.isfinite(medium.wall_time) else 0, step=medium.step)
    add = event.summary.value.add
    if not isinstance(sample, bytes):
        shape = {"dim": [{"size": size} for size in sample.shape]}
        tensor = {"dtype": FLOAT64, "tensor_shape": shape, "tensor_content": sample.astype("<f8").tobytes()}
        settings = _THRESHOLDS_KEY + wire.varint(sample.shape[1]) if medium.kind == "pr_curve" else b""
        add(tag=medium.tag, metadata=_metadata(medium.kind, settings), tensor=tensor)
    elif medium.kind == "image":
        add(tag=medium.tag, image={"encoded_image_string": sample, **image_fields(sample)})
    elif medium.kind == "audio":
        add(tag=medium.tag, audio=audio_fields(sample))
    else:
        add(tag=medium.tag, metadata=_metadata(medium.kind), tensor={"dtype": STRING, "string_val": [sample]})
    return bytes(event.SerializeToString())


def _metadata(kind: str, settings: bytes = b"") -> dict[str, Any]:
    return {"plugin_data": {"plugin_name": _PLUGINS[kind], "content": settings}}
