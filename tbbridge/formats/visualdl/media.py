"""The `MediaCodec` of VisualDL logs."""

from __future__ import annotations

from typing import Any

import numpy as np

from tbbridge.formats.records.schema import none_if_invalid
from tbbridge.formats.samples import audio_fields, buckets
from tbbridge.formats.visualdl.messages import Record
from tbbridge.formats.visualdl.timestamps import to_timestamp
from tbbridge.model import PR_COUNT_ROWS, Medium, Sample, Samples

_PR_FIELDS = ("TP", "FP", "TN", "FN", "precision", "recall")
_LARGEST_COUNT = 2.0**62


@none_if_invalid
def values(payload: bytes) -> Any:
    return Record.FromString(payload).values


def samples(value: Any, kind: str) -> Samples | None:
    match kind:
        case "image":
            return Samples([value.image.encoded_image_string])
        case "audio":
            return Samples([value.audio.encoded_audio_string])
        case "text":
            return Samples([value.text.encoded_text_string.encode()])
        case "histogram":
            edges, counts = value.histogram.bin_edges[:], value.histogram.hist[:]
            if len(edges) > 1 and edges[-1] == _just_above(edges[-2]):
                edges[-1] = edges[-2]
            return Samples([buckets(edges, counts)]) if max(len(edges) - 1, 0) == len(counts) else None
        case "pr_curve":
            rows = [getattr(value.pr_curve, name)[:] for name in _PR_FIELDS]
            return Samples([np.array(rows, np.float64)]) if len(set(map(len, rows))) == 1 else None
    return Samples([value.embeddings or value.roc_curve])


def _just_above(edge: float) -> float:
    """The right edge that stands for a last bucket without width, as of equal values. VisualDL draws no such bucket."""
    return edge + max(abs(edge) * 2**-30, 2**-40)


def stored_sample(sample: Sample, kind: str) -> tuple[Sample, str]:
    """As `Format.stored_sample`."""
    if isinstance(sample, bytes):
        text = sample.decode(errors="backslashreplace").encode() if kind == "text" else sample
        return text, "" if text == sample else "bytes that are not UTF-8 are spelled out"
    if kind != "pr_curve":
        return sample, ""
    stored, counts = sample.copy(), sample[:PR_COUNT_ROWS]
    stored[:PR_COUNT_ROWS] = np.rint(np.nan_to_num(counts)).clip(-_LARGEST_COUNT, _LARGEST_COUNT)
    return stored, "" if (stored[:PR_COUNT_ROWS] == counts).all() else "weighted counts are rounded to whole numbers"


def payload(medium: Medium, sample: Sample) -> bytes:
    record = Record()
    timestamp = to_timestamp(medium.wall_time if np.isfinite(medium.wall_time) else 0)
    record.values.add(
        id=medium.step, tag=medium.tag, timestamp=timestamp, **{medium.kind: _fields(sample, medium.kind)}
    )
    return bytes(record.SerializeToString())


def _fields(sample: Sample, kind: str) -> dict[str, Any]:
    if isinstance(sample, bytes):
        if kind == "audio":
            return audio_fields(sample)
        return {"encoded_image_string": sample} if kind == "image" else {"encoded_text_string": sample.decode()}
    if kind == "histogram":
        edges = sample[:1, 0].tolist() + sample[:, 1].tolist()
        if edges and edges[-1] == edges[-2] and np.isfinite(edges[-1]):
            edges[-1] = _just_above(edges[-2])
        return {"hist": sample[:, 2].tolist(), "bin_edges": edges}
    rows = sample[:PR_COUNT_ROWS].astype(np.int64).tolist() + sample[PR_COUNT_ROWS:].tolist()
    return dict(zip(_PR_FIELDS, rows, strict=True))
