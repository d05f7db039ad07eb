"""Images, audio, text and histograms as the contents of ordinary files."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.records.framing import Block
from tbbridge.formats.records.scanning import (
    BOOKKEEPING,
    HPARAMS,
    INVALID,
    DamageReport,
    KindFilter,
    Scanner,
    scanned_blocks,
)
from tbbridge.model import SCALAR, Attachment, Medium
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
    media = KindFilter(scanner.labels, lambda kind: kind not in (SCALAR, HPARAMS, BOOKKEEPING))
    for block, rows, damage in scanned_blocks(files, scanner, reporter):
        yield from _media_in(block, rows, media.positions(rows), scanner, damage)


def _media_in(
    block: Block, rows: NDArray[np.void], chosen: NDArray[np.intp], scanner: Scanner, damage: DamageReport
) -> Iterator[Medium]:
    # A record is decoded once, however many of its values are asked for.
    values_of = functools.lru_cache(1)(lambda record: scanner.decoder.values(block.payload(record)))

    def attachments(record: int, place: int, kind: str) -> list[Attachment]:
        values = values_of(record)
        found = None if values is None else scanner.decoder.attachments(values[place], kind)
        if found is None:
            damage.add(*block.span(record))
        return found or []

    # The index of each chosen value within its record.
    places = (chosen - np.searchsorted(rows["record"], rows["record"][chosen])).tolist()
    for (step, record, label), place in zip(rows[["step", "record", "label"]][chosen].tolist(), places, strict=True):
        tag, kind, _ = scanner.labels[label]
        if kind == INVALID:
            damage.add(*block.span(record))
        else:
            yield Medium(tag, kind, step, functools.partial(attachments, record, place, kind))
