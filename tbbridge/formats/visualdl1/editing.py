"""Editing a VisualDL 1.x folder, where a tag is a file: its tablets, its index, and the images that they use."""

from __future__ import annotations

import collections
import itertools
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from tbbridge import storage
from tbbridge.errors import OutputError
from tbbridge.formats.inputs import Input
from tbbridge.formats.records.editing import splicing
from tbbridge.formats.rewriting import (
    Condition,
    Create,
    Edit,
    Keep,
    Log,
    Piece,
    Remove,
    Replace,
    Step,
    Survey,
    Tally,
    UnfitError,
    Watcher,
    drop_all,
    open_log,
    plain_bytes,
)
from tbbridge.formats.visualdl1 import layout
from tbbridge.formats.visualdl1.media import Blobs
from tbbridge.formats.visualdl1.messages import Storage, parse_intact
from tbbridge.formats.visualdl1.reader import find_tablets
from tbbridge.formats.visualdl1.tablets import (
    BLOB_NAME,
    CAPTION,
    ENTRY,
    RECORD,
    Item,
    TabletFile,
    TabletShare,
    tablet_pieces,
)
from tbbridge.model import Run, RunFiles
from tbbridge.native import wire
from tbbridge.notices import Reporter
from tbbridge.storage import File

_MODES, _NAMES = 1, 2


class StorageLog(Log):
    """If the user named single tablets, the index beside them is still kept in step."""

    reserved_tags = layout.RESERVED_TAGS

    def __init__(self, source: Input) -> None:
        self._source = source
        self._is_whole = not source.named or layout.find_index(source.files) is not None
        self._index = layout.find_index(source.files) or storage.file_at(storage.join(source.location, layout.INDEX))
        self._blobs = Blobs(source.location).files
        self.files = list(dict.fromkeys([*source.files, *filter(None, [self._index]), *self._blobs.values()]))
        self.conditions = {}
        self._modes: list[list[TabletFile]] = []

    def survey(self, reporter: Reporter, watcher: Watcher | None = None) -> list[Survey]:
        modes: dict[str, list[TabletFile]] = {}
        for name, file in find_tablets(self._source, reporter).items():
            tablet = TabletFile(name, file, reporter)
            modes.setdefault(tablet.mode, []).append(tablet)
            self.conditions[file] = tablet.condition
        self._modes = list(modes.values())
        surveys = []
        for mode, tablets in modes.items():
            survey = Survey(f"{storage.redact(self._source.location)} (mode {mode!r})", mode)
            surveys.append(survey)
            for tablet in tablets:
                survey.counts[tablet.key] = tablet.values
                if watcher:
                    for steps, times in tablet.axes():
                        watcher(survey, tablet.key, steps, times)
        return surveys

    def rewrite(self, edits: Sequence[Edit], tally: Tally, reporter: Reporter) -> Iterator[Step]:
        # New tablets come first and removals last: the viewer fails on an index that lists a missing tablet.
        present = {tablet.name: tablet.file for tablets in self._modes for tablet in tablets}
        fates: dict[str, str | None] = dict.fromkeys(present)
        uses = collections.Counter[bytes]()
        for tablets, edit in zip(self._modes, edits, strict=True):
            for name, parts in self._results(tablets, edit, tally, uses).items():
                fates.update((part.tablet.name, name) for part in parts)
                first = parts[0].tablet
                pieces = tablet_pieces(name, parts, edit, tally, reporter)
                if name not in present:
                    yield Create(first.file, name, pieces)
                elif first.name != name or len(parts) > 1:
                    yield Replace(present[name], itertools.chain([Piece(b"")], pieces))
                elif parts[0].records != first.records or edit.scales(first.key) or edit.steps or edit.repair:
                    is_unsound = edit.repair and not first.condition.is_sound
                    yield Replace(first.file, itertools.chain([Piece(b"", is_unsound)], pieces))
                else:
                    yield Keep(first.file)
        yield from self._index_steps(fates, self._is_whole and any(edit.repair for edit in edits))
        remaining = set(fates.values())
        yield from (Remove(file) for name, file in present.items() if name not in remaining)
        if self._knows_every_use:
            yield from (Remove(file) for name, file in self._blobs.items() if name in uses and not uses[name])

    def copier(self, survey: int, edit: Edit, tally: Tally, reporter: Reporter) -> Callable[[Run], RunFiles]:
        uses = collections.Counter[bytes]()
        results = self._results(self._modes[survey], edit, tally, uses)
        return partial(_copied_files, results, {name: self._blobs[name] for name in +uses if name in self._blobs}, edit)

    def _results(
        self, tablets: Sequence[TabletFile], edit: Edit, tally: Tally, uses: collections.Counter[bytes]
    ) -> dict[str, list[TabletShare]]:
        """The tablets of a mode afterwards, by name. `uses` gets how often they will refer to each blob."""
        results: dict[str, list[TabletShare]] = {}
        for tablet in tablets:
            dropped, blobs = tablet.losses(edit)
            uses.update(tablet.blobs)
            uses.subtract(blobs)
            kept = tablet.values - dropped
            tally.add(tablet.key, changed=kept if edit.changes(tablet.key) else 0, dropped=dropped)
            if edit.cuts.get(tablet.key) is drop_all or (dropped and not kept and tablet.condition.is_sound):
                continue
            name = tablet.name
            if tablet.key.tag in edit.renames:
                name = layout.encode_name(layout.mode_of(name), edit.renames[tablet.key.tag])
            results.setdefault(name, []).append(TabletShare(tablet, kept if edit.repair else kept + tablet.unfinished))
        return results

    @property
    def _knows_every_use(self) -> bool:
        """Whether no tablet that is unread, or unreadable in part, could refer to a blob."""
        unread = [file for file in layout.tablets_among(self._source.files) if file not in self.conditions]
        return self._is_whole and not unread and all(condition.is_sound for condition in self.conditions.values())

    def _index_steps(self, fates: Mapping[str, str | None], repair: bool) -> Iterator[Step]:
        stored, condition = b"", Condition(has_records=True)
        if self._index:
            with open_log(self._index, Reporter(), condition) as stream:
                stored = stream.read()
            self.conditions[self._index] = condition
        index, intact = parse_intact(Storage, stored)
        if intact < len(stored):
            condition.add_damage(intact, len(stored))
        # A copy that passed through a Mac has its accents decomposed, in file names but not in the index.
        composed = {unicodedata.normalize("NFC", old): new for old, new in fates.items() if new != old}
        listed: dict[str | None, str] = {}

        def change(entry: bytes) -> bytes | None:
            old = layout.to_text(entry)
            new = fates.get(old, composed.get(unicodedata.normalize("NFC", old), old))
            is_missing = repair and old not in fates
            return None if new is None or is_missing or listed.setdefault(new, old) != old else layout.to_bytes(new)

        edited = splicing.changed(stored[:intact], [_NAMES], change)
        if repair and not (stored and condition.is_sound and listed):
            names = [name for name in dict.fromkeys(fates.values()) if name is not None]
            modes = dict.fromkeys(layout.to_bytes(layout.mode_of(name)) for name in names)
            edited = b"".join(wire.sized(_MODES, mode) for mode in modes if mode not in index.modes) + edited
            edited += b"".join(wire.sized(_NAMES, layout.to_bytes(name)) for name in names if name not in listed)
        edited += b"" if repair else stored[intact:]
        if self._index:
            yield Replace(self._index, iter([Piece(edited, edited != stored or (repair and not condition.is_sound))]))
        elif repair:
            yield Create(self._modes[0][0].file, layout.INDEX, iter([Piece(edited)]))


def _copied_files(
    tablets: Mapping[str, Sequence[TabletShare]], blobs: Mapping[bytes, File], edit: Edit, run: Run
) -> RunFiles:
    """A mode's tablets, with their images and sounds, as they go into another folder."""
    # Every folder numbers its blobs from 0, and modes from several may meet in the output.
    mode = layout.to_bytes(run.name)
    new_names = {name: b"%08x-%d" % (zlib.crc32(mode), number) for number, name in enumerate(blobs)}
    for blob, file in blobs.items():
        yield f"{layout.BLOB_FOLDER}/{new_names[blob].decode()}", plain_bytes(file, Reporter())
    for name, parts in tablets.items():
        old_mode, separator, tag = name.partition(layout.SEPARATOR)
        new = run.name + separator + tag
        captions = (wire.sized(CAPTION, layout.to_bytes(old_mode)), wire.sized(CAPTION, mode))
        finish = partial(_moved, captions, new_names if any(part.tablet.blobs for part in parts) else {})
        yield new, _chunks(parts[0].tablet.file, tablet_pieces(new, parts, edit, Tally(), Reporter(), finish))


def _moved(captions: tuple[bytes, bytes], blob_names: Mapping[bytes, bytes], item: Item, stored: bytes) -> bytes:
    """An item's bytes in the copy, where the mode's caption and the blobs have new names."""
    if stored == captions[0]:
        return captions[1]
    if item.record is None or not blob_names:
        return stored
    return splicing.changed(stored, (RECORD, ENTRY, BLOB_NAME), lambda name: blob_names.get(name, name))


def _chunks(source: File, pieces: Iterator[Piece]) -> Iterator[bytes | memoryview]:
    try:
        yield from (piece.data for piece in pieces)
    except UnfitError as error:
        raise OutputError(f"{source.label}: {error}") from error
