"""What the formats of media share: samples from and to their plain parts, and as ordinary files."""

from __future__ import annotations

import io
import re
import struct
import wave
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.model import Sample

_SUFFIXES = {
    rb"\x89PNG": ".png",
    rb"\xff\xd8\xff": ".jpg",
    rb"GIF8": ".gif",
    rb"BM....\0\0\0\0": ".bmp",
    rb"RIFF....WEBP": ".webp",
    rb"RIFF....WAVE": ".wav",
    rb"fLaC": ".flac",
    rb"OggS": ".ogg",
    rb"ID3|\xff[\xfb\xf3\xf2]": ".mp3",
}
_AUDIO_TYPES = {".wav": "audio/wav", ".flac": "audio/flac", ".ogg": "audio/ogg", ".mp3": "audio/mpeg"}
_PNG_START = b"\x89PNG\r\n\x1a\n"
#: By the number of channels: grey, grey with alpha, RGB and RGBA.
_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


class Attachment(NamedTuple):
    """A sample as the content of an ordinary file."""

    suffix: str
    data: bytes


def attachment(sample: Sample, kind: str) -> Attachment:
    """The file of an image, a sound, a text or a histogram."""
    if isinstance(sample, bytes):
        return Attachment(".txt" if kind == "text" else _suffix(sample), sample)
    rows = (f"{left!r},{right!r},{count:.17g}\n" for left, right, count in sample.tolist())
    return Attachment(".csv", "".join(["left,right,count\n", *rows]).encode())


def _suffix(data: bytes) -> str:
    """The suffix follows from the first bytes, never from the type that a log states."""
    return next((suffix for start, suffix in _SUFFIXES.items() if re.match(start, data, re.DOTALL)), ".bin")


def buckets(edges: Sequence[float] | NDArray[Any], counts: Sequence[float]) -> NDArray[np.float64]:
    """The sample of a histogram with one more edge than it has counts."""
    return np.column_stack([edges[:-1], edges[1:], counts]).astype(np.float64)


def image_fields(image: bytes) -> dict[str, int]:
    """The width, height and channels of a PNG file. Viewers do without those of other files."""
    header = image[16:26]
    if not image.startswith(_PNG_START) or len(header) < 10:
        return {}
    width, height, _, colour_type = struct.unpack(">iiBB", header)
    channels = next((count for count, each in _PNG_COLOUR_TYPES.items() if each == colour_type), 3)
    return {"width": width, "height": height, "colorspace": channels}


def audio_fields(sound: bytes) -> dict[str, Any]:
    """The fields of the message that TensorBoard and VisualDL both have for a sound."""
    fields = {"encoded_audio_string": sound, "content_type": _AUDIO_TYPES.get(_suffix(sound), "")}
    try:
        with wave.open(io.BytesIO(sound)) as file:
            rate, channels, frames = file.getframerate(), file.getnchannels(), file.getnframes()
    except (wave.Error, EOFError, RuntimeError):
        return fields
    return fields | {"sample_rate": rate, "num_channels": channels, "length_frames": frames}


def png_file(pixels: bytes, height: int, width: int, channels: int) -> bytes | None:
    """A PNG file of pixels with a byte for each channel; None if they do not fill that shape."""
    if channels not in _PNG_COLOUR_TYPES or min(height, width) < 1 or len(pixels) != height * width * channels:
        return None
    # Each line opens with its filter, and 0 is none.
    lines = np.pad(np.frombuffer(pixels, np.uint8).reshape(height, -1), ((0, 0), (1, 0)))
    header = struct.pack(">IIBB3x", width, height, 8, _PNG_COLOUR_TYPES[channels])
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes()), b"IEND")
    return _PNG_START + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def wav_file(frames: bytes, rate: int, width: int, channels: int) -> bytes | None:
    """A WAV file of raw sound with `width` bytes a number; None if no such file can be."""
    stream = io.BytesIO()
    try:
        with wave.open(stream, "wb") as file:
            file.setparams((channels, width, rate, 0, "NONE", ""))
            file.writeframes(frames)
    except (wave.Error, struct.error):
        return None
    return stream.getvalue()
