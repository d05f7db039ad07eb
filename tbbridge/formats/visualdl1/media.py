"""The media of a VisualDL 1.x folder. Images and sounds are raw files of their own, which records name."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.samples import buckets, png_file, wav_file
from tbbridge.formats.visualdl1 import layout
from tbbridge.formats.visualdl1.messages import Tablet, parse_intact
from tbbridge.model import Key, Media, MediaSource, Medium, Sample, Samples, Series
from tbbridge.notices import Reporter
from tbbridge.storage import File

_ENCODERS = {"image": png_file, "audio": wav_file}
# A blob opens with its length.
_BLOB_HEADER_SIZE = 8


def indexed_media(tablet: Any, key: Key, file: File, blobs: Blobs) -> Media:
    steps, times = [record.id for record in tablet.records], [record.timestamp for record in tablet.records]
    source = MediaSource("visualdl1", len(steps), functools.partial(_read_again, file, key, blobs, len(steps)))
    return Media({key: Series(steps, times, np.arange(len(steps)))}, (source,))


def _read_again(file: File, key: Key, blobs: Blobs, count: int) -> Iterator[Medium]:
    tablet, _ = parse_intact(Tablet, file.read(Reporter()))
    if len(tablet.records) < count:
        raise SourceError(f"{file.label}: lost records while it was read; run the command again")
    return read_media(tablet, key, blobs)


def read_media(tablet: Any, key: Key, blobs: Blobs) -> Iterator[Medium]:
    for record in tablet.records:
        yield Medium(*key, record.id, record.timestamp, functools.partial(_samples, record, key.kind, blobs))


class Blobs:
    """The files of images and sounds, listed on first use. Names are only looked up, so none leads elsewhere."""

    def __init__(self, folder: str) -> None:
        self._folder = storage.join(folder, layout.BLOB_FOLDER)

    @functools.cached_property
    def files(self) -> Mapping[bytes, File]:
        return {os.fsencode(storage.base_name(file.location)): file for file in storage.list_files(self._folder)}


def _samples(record: Any, kind: str, blobs: Blobs) -> Samples | None:
    # A record has room for a fixed number of images or sounds, and a step may have filled only some.
    found = [_sample(entry, kind, blobs) for entry in record.data if entry.y or kind not in _ENCODERS]
    intact = [sample for sample in found if sample is not None]
    return Samples(intact) if len(intact) == len(found) else None


def _sample(entry: Any, kind: str, blobs: Blobs) -> Sample | None:
    if kind in _ENCODERS:
        # Height, width and channels; or rate, bytes a number and channels.
        shape = entry.i64s or entry.i32s
        if entry.y not in blobs.files or len(shape) != 3:
            return None
        return _ENCODERS[kind](blobs.files[entry.y].read(Reporter())[_BLOB_HEADER_SIZE:], *shape)
    if kind != "histogram":
        return bytes(entry.s if kind == "text" else entry.SerializeToString())
    try:
        lowest, highest = map(float, entry.y.split())
    except ValueError:
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        return buckets(np.linspace(lowest, highest, len(entry.i32s) + 1), entry.i32s[:])
