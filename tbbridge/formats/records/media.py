"""Images, audio, text and histograms as the contents of ordinary files."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tbbridge.formats.records.framing import Block
from tbbridge.formats.records.scanning import (
    BOOKKEEPING,
    HPARAMS,
    INVALID,
    SCALAR,
    DamageReport,
    PayloadDecoder,
    Scanner,
    scanned_blocks,
)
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


def media_file(data: bytes) -> Attachment:
    """An image or a sound. The suffix follows from its first bytes, never from the type that the log states."""
    suffix = next((suffix for start, suffix in _SUFFIXES.items() if re.match(start, data, re.DOTALL)), ".bin")
    return Attachment(suffix, data)


def histogram_file(buckets: Iterable[tuple[float, float, float]]) -> Attachment:
    """A CSV file with a row for each bucket: its left edge, right edge and count."""
    rows = (f"{left!r},{right!r},{count:.17g}\n" for left, right, count in buckets)
    return Attachment(".csv", "".join(["left,right,count\n", *rows]).encode())


def read_media(files: Iterable[File], scanner: Scanner, reporter: Reporter) -> Iterator[Medium]:
    """Every value that is no scalar or hparam. Each is decoded only if its attachments are asked for."""
    is_wanted: list[bool] = []
    for block, rows, damage in scanned_blocks(files, scanner, reporter):
        is_wanted += (label.kind not in (SCALAR, HPARAMS, BOOKKEEPING) for label in scanner.labels[len(is_wanted) :])
        chosen = np.flatnonzero(np.take(is_wanted, rows["label"]))
        # The index of each chosen value within its record.
        places = (chosen - np.searchsorted(rows["record"], rows["record"][chosen])).tolist()
        decoder = _BlockDecoder(block, scanner.decoder, damage)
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

    def __init__(self, block: Block, decoder: PayloadDecoder, damage: DamageReport) -> None:
        self._block = block
        self._decoder = decoder
        self._damage = damage
        self._record = -1
        self._values: Sequence[Any] | None = None

    def attachments(self, record: int, place: int, kind: str) -> list[Attachment]:
        if record != self._record:
            self._record, self._values = record, self._decoder.values(self._block.payload(record))
        found = None if self._values is None else self._decoder.attachments(self._values[place], kind)
        if found is None:
            self._damage.add(*self._block.span(record))
        return found or []
