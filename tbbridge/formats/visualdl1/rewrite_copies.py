"""Copying a mode's tablets, with their images and sounds, into another folder."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from tbbridge.errors import OutputError
from tbbridge.formats.records.editing import splicing
from tbbridge.formats.rewriting import Edit, Piece, Tally, UnfitError, plain_bytes
from tbbridge.formats.visualdl1 import layout
from tbbridge.formats.visualdl1.rewrite_tablets import BLOB_NAME, CAPTION, ENTRY, RECORD, Item, Part, tablet_pieces
from tbbridge.model import Run, RunFiles
from tbbridge.native import wire
from tbbridge.notices import Reporter
from tbbridge.storage import File

BLOB_FOLDER = "binary_records"


def copied_files(tablets: Mapping[str, Sequence[Part]], blobs: Mapping[bytes, File], edit: Edit, run: Run) -> RunFiles:
    # Every folder numbers its blobs from 0, and modes from several may meet in the output.
    mode = run.name.encode("utf-8", "surrogateescape")
    new_names = {name: b"%08x-%d" % (zlib.crc32(mode), number) for number, name in enumerate(blobs)}
    for blob, file in blobs.items():
        yield f"{BLOB_FOLDER}/{new_names[blob].decode()}", plain_bytes(file, Reporter())
    for name, parts in tablets.items():
        old_mode, separator, tag = name.partition(layout.SEPARATOR)
        new = run.name + separator + tag
        captions = (wire.sized(CAPTION, old_mode.encode("utf-8", "surrogateescape")), wire.sized(CAPTION, mode))
        finish = partial(_moved, captions, new_names if any(part.tablet.blobs for part in parts) else {})
        yield new, _chunks(parts[0].tablet.file, tablet_pieces(new, parts, edit, Tally(), Reporter(), finish))


def _moved(captions: tuple[bytes, bytes], blob_names: Mapping[bytes, bytes], item: Item) -> bytes:
    if item.stored == captions[0]:
        return captions[1]
    if item.record is None or not blob_names:
        return item.stored
    return splicing.changed(item.stored, (RECORD, ENTRY, BLOB_NAME), lambda name: blob_names.get(name, name))


def _chunks(source: File, pieces: Iterator[Piece]) -> Iterator[bytes | memoryview]:
    try:
        yield from (piece.data for piece in pieces)
    except UnfitError as error:
        raise OutputError(f"{source.label}: {error}") from error
