"""Images, audio, text and histograms as the contents of ordinary files."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tbbridge.formats.records.collecting import scanned_blocks
from tbbridge.formats.records.damage import DamageReport
from tbbridge.formats.records.framing import Block
from tbbridge.formats.records.values import BOOKKEEPING, HPARAMS, INVALID, SCALAR, Scanner
from tbbridge.model import Attachment, Medium
from tbbridge.notices import Reporter
from tbbridge.storage import File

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


class Unpacker(NamedTuple):
    """How a format gets from a payload to its values, and from a value of some kind to files.

    Both give None for what does not decode.
    """

    values: Callable[[bytes], Any | None]
    attachments: Callable[[Any, str], list[Attachment] | None]


def encoded(data: bytes) -> Attachment:
    """An image or a sound, named after what its bytes are and never after what the log claims."""
    suffix = next((suffix for start, suffix in _SUFFIXES.items() if re.match(start, data, re.DOTALL)), ".bin")
    return Attachment(suffix, data)


def histogram(buckets: Iterable[tuple[float, float, float]]) -> Attachment:
    rows = (f"{left!r},{right!r},{count:.17g}\n" for left, right, count in buckets)
    return Attachment(".csv", "".join(["left,right,count\n", *rows]).encode())


def read_media(files: Iterable[File], scanner: Scanner, unpacker: Unpacker, reporter: Reporter) -> Iterator[Medium]:
    is_wanted: list[bool] = []
    for block, rows, damage in scanned_blocks(files, scanner, reporter):
        is_wanted += (label.kind not in (SCALAR, HPARAMS, BOOKKEEPING) for label in scanner.labels[len(is_wanted) :])
        chosen = np.flatnonzero(np.take(is_wanted, rows["label"]))
        # Which of its record's values each one is.
        places = (chosen - np.searchsorted(rows["record"], rows["record"][chosen])).tolist()
        decoder = _BlockDecoder(block, unpacker, damage)
        for (step, record, label), place in zip(
            rows[["step", "record", "label"]][chosen].tolist(), places, strict=True
        ):
            tag, kind, _ = scanner.labels[label]
            if kind == INVALID:
                damage.add(*block.span(record))
            else:
                yield Medium(tag, kind, step, functools.partial(decoder.attachments, record, place, kind))


class _BlockDecoder:
    """Decodes a record once, however many of its values are asked for."""

    def __init__(self, block: Block, unpacker: Unpacker, damage: DamageReport) -> None:
        self._block = block
        self._unpacker = unpacker
        self._damage = damage
        self._record = -1
        self._values: Any = None

    def attachments(self, record: int, place: int, kind: str) -> list[Attachment]:
        if record != self._record:
            self._record, self._values = record, self._unpacker.values(self._block.payload(record))
        found = None if self._values is None else self._unpacker.attachments(self._values[place], kind)
        if found is None:
            self._damage.add(*self._block.span(record))
        return found or []
