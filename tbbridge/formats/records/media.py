"""The media in files of records: noting where they are, and reading them one at a time."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tbbridge.errors import SourceError
from tbbridge.formats.records.editing.blocks import groups
from tbbridge.formats.records.editing.runs import numbered_series
from tbbridge.formats.records.editing.values import ValueEdit, ValueEditor
from tbbridge.formats.records.framing import Block
from tbbridge.formats.records.scanning import (
    INVALID,
    KindFilter,
    Label,
    Scanner,
    is_medium,
    scanned_blocks,
)
from tbbridge.formats.rewriting import Edit, Tally, UnfitError
from tbbridge.model import Media, MediaSource, Medium, Sample, Samples, Series
from tbbridge.notices import Reporter
from tbbridge.storage import File


class MediaCodec(Protocol):
    """The module that turns a format's media into samples, and back. Decoding gives None for malformed bytes."""

    def values(self, payload: bytes) -> Sequence[Any] | None:
        """A record's values as whole messages, in the order of the scan."""

    def samples(self, value: Any, kind: str) -> Samples | None:
        """What one of those messages holds."""

    def payload(self, medium: Medium, sample: Sample) -> bytes:
        """The record of one sample, with the tag, kind, step and time of `medium`."""


class MediaFormat(Protocol):
    """What reading media needs of a `RecordFormat`."""

    name: str

    def scanner(self) -> Scanner: ...

    def media_codec(self) -> MediaCodec: ...

    def value_editor(self) -> type[ValueEditor]: ...


def indexed_media(format: MediaFormat, found: Mapping[File, list[NDArray[np.void]]], labels: list[Label]) -> Media:
    """The media of a run, from their rows in each of its files."""
    rows = np.concatenate([block for blocks in found.values() for block in blocks])
    keys, numbers = numbered_series(labels)
    series = {
        keys[number]: Series(rows["step"][places], rows["wall_time"][places], places)
        for number, places in groups(numbers[rows["label"]])
    }
    counts = {file: sum(map(len, blocks)) for file, blocks in found.items()}
    return Media(series, (MediaSource(format.name, len(rows), functools.partial(_read_again, format, counts)),))


def _read_again(format: MediaFormat, counts: Mapping[File, int]) -> Iterator[Medium]:
    """The first media of each file. A running job may have added more since they were counted."""
    reader = MediaReader(format, Reporter())
    for file, count in counts.items():
        seen = 0
        for medium in itertools.islice(reader.read([file]), count):
            seen += 1
            yield medium
        if seen < count:
            raise SourceError(f"{file.label}: lost records while it was read; run the command again")


class MediaReader:
    """Reads the files of one run. A medium is decoded only if its samples are asked for."""

    def __init__(self, format: MediaFormat, reporter: Reporter) -> None:
        self._format, self._reporter = format, reporter
        self._scanner, self._codec = format.scanner(), format.media_codec()
        self._wanted = KindFilter(self._scanner.labels, lambda kind: is_medium(kind) or kind == INVALID)
        self._first_metadata: dict[str, bytes] = {}

    def read(self, files: Sequence[File]) -> Iterator[Medium]:
        for block, rows, damage in scanned_blocks(files, self._scanner, self._reporter):
            for medium, record in self._media_in(block, rows):
                if medium.kind == INVALID:
                    damage.add(*block.span(record))
                else:
                    yield medium

    def _media_in(self, block: Block, rows: NDArray[np.void]) -> Iterator[tuple[Medium, int]]:
        # A record is decoded once, however many of its values are asked for.
        values_of = functools.lru_cache(1)(lambda record: self._codec.values(block.payload(record)))

        def samples(record: int, place: int, kind: str) -> Samples | None:
            values = values_of(record)
            return None if values is None else self._codec.samples(values[place], kind)

        chosen = self._wanted.positions(rows)
        firsts, ends = (np.searchsorted(rows["record"], rows["record"][chosen], side) for side in ("left", "right"))
        facts = rows[["step", "wall_time", "record", "label"]][chosen].tolist()
        for (step, time, record, number), place, count in zip(
            facts, (chosen - firsts).tolist(), (ends - firsts).tolist(), strict=True
        ):
            label = self._scanner.labels[number]
            self._note_metadata(label.tag, block, record, place)
            decode = functools.partial(samples, record, place, label.kind)
            copy = functools.partial(self._copied, block, record, place, count, label)
            yield Medium(label.tag, label.kind, step, time, decode, copy), record

    def _editor(self, edit: Edit) -> ValueEditor:
        return self._format.value_editor()(edit, Tally(), self._reporter, "", b"")

    def _note_metadata(self, tag: str, block: Block, record: int, place: int) -> None:
        """TF1 writes metadata only with a tag's first value, which a copy may leave out."""
        if tag not in self._first_metadata:
            self._first_metadata[tag] = b""
            with contextlib.suppress(UnfitError):
                self._first_metadata[tag] = self._editor(Edit()).metadata_of(block.payload(record), place)

    def _copied(
        self, block: Block, record: int, place: int, count: int, label: Label, tag: str, step: int
    ) -> bytes | None:
        """The payload of a record with only the value at `place` among its `count`, under this tag and step."""
        edits = [ValueEdit(label, is_dropped=True, is_to_scale=False)] * count
        edits[place] = ValueEdit(label, False, False, self._first_metadata[label.tag], step)
        try:
            return self._editor(Edit({label.tag: tag} if tag != label.tag else {})).edited(block.payload(record), edits)
        except UnfitError:
            return None
