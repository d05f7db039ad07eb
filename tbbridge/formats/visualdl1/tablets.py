"""One tablet, surveyed and rewritten field by field, so that it never has to fit in memory."""

from __future__ import annotations

import collections
import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Integers, Mask
from tbbridge.formats.records.editing import splicing
from tbbridge.formats.records.editing.scaling import Scaler
from tbbridge.formats.rewriting import Condition, Edit, Piece, Tally, UnfitError, open_log
from tbbridge.formats.visualdl1 import layout
from tbbridge.formats.visualdl1.messages import KINDS, DataType, Tablet, parse_intact
from tbbridge.formats.visualdl1.rows import has_types, is_unfinished, rows_of
from tbbridge.model import SCALAR, Key
from tbbridge.native import wire
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.wording import listed

# Field numbers of a tablet, of a record, and of an entry by its type.
_DAMAGE, _TOTAL, RECORD, _NAME, CAPTION = 0, 2, 4, 6, 7
ENTRY, _STEP, BLOB_NAME = 1, 3, 5
_NUMBERS = {
    DataType.INT32: (2, wire.VARINT, "<i4"),
    DataType.INT64: (3, wire.VARINT, "<i8"),
    DataType.FLOAT: (6, wire.FIXED32, "<f4"),
    DataType.DOUBLE: (7, wire.FIXED64, "<f8"),
}
_KINDS_WITH_BLOBS = ("image", "audio")
_BLOCK_SIZE = 1 << 18
_ITEMS_PER_PIECE = 4096


class Item(NamedTuple):
    """One field of a tablet as it is stored, or some of the bytes that follow damage. A record comes parsed too."""

    number: int
    stored: bytes
    record: Any = None


#: Each item of a tablet, and its bytes after an edit, which are empty if the item is dropped.
EditedItems = Iterator[tuple[Item, bytes]]


def _batches(
    file: File, reporter: Reporter, condition: Condition | None = None
) -> Iterator[tuple[Any, list[Item], NDArray[Any]]]:
    """Stretches of the file, each as a tablet of its own, as items, and as a row for each record."""
    with open_log(file, reporter, condition) as stream:
        data = b""
        while block := stream.read(max(_BLOCK_SIZE, len(data))):
            data += block
            fields, end = [], 0
            while (field := wire.read_field(data, end, len(data))) and field.end <= len(data):
                fields.append((end, field))
                end = field.end
            message, intact = parse_intact(Tablet, data[:end])
            records = iter(message.records)
            items = []
            for start, span in fields:
                if span.end <= intact:
                    record = next(records) if span[:2] == (RECORD, wire.SIZED) else None
                    items.append(Item(span.number, data[start : span.end], record))
            yield message, items, rows_of(message.records, data[:intact])
            data = data[intact:]
            if intact < end or (field is None and len(data) >= wire.LONGEST_FIELD_HEAD):
                break
        while data:
            yield Tablet(), [Item(_DAMAGE, data)], rows_of([], b"")
            data = stream.read(_BLOCK_SIZE)


class TabletFile:
    """What a survey found in one tablet. `blobs` counts its uses of the files that hold images and sounds."""

    def __init__(self, name: str, file: File, reporter: Reporter) -> None:
        self.name, self.file = name, file
        self.mode, tag = layout.decode_name(name)
        self.condition = Condition(has_records=True)
        self.blobs = collections.Counter[bytes]()
        self.records = self.size = 0
        self.is_typed = self.is_named = False
        kind = SCALAR
        # Only the whole tablet shows whether a zero is a value, so the unfinished records are counted both ways.
        unfinished = {True: 0, False: 0}
        for message, items, rows in _batches(file, reporter, self.condition):
            kind = KINDS.get(message.component, "unknown") if message.component else kind
            self.is_named |= bool(message.tag)
            for item in items:
                if item.number == _DAMAGE:
                    self.condition.add_damage(self.size, self.size + len(item.stored))
                self.size += len(item.stored)
            self.records += len(rows)
            self.is_typed |= has_types(rows)
            for zero_is_value in unfinished:
                unfinished[zero_is_value] += int(is_unfinished(rows, zero_is_value=zero_is_value).sum())
            for record in message.records:
                self.condition.last_time = record.timestamp or self.condition.last_time
                self.blobs.update(entry.y for entry in record.data if kind in _KINDS_WITH_BLOBS and entry.y)
        self.key = Key(tag, kind)
        self._zero_is_value = self.records > 1 and not self.is_typed
        self.unfinished = unfinished[self._zero_is_value] if kind == SCALAR else 0
        # The name follows the records, so a tablet without one has lost its end.
        if self.size and not self.is_named and self.condition.is_sound:
            self.condition.add_damage(self.size, self.size, is_cut=True)

    @property
    def values(self) -> int:
        return self.records - self.unfinished

    def _is_value(self, rows: NDArray[Any]) -> Mask:
        return ~is_unfinished(rows, zero_is_value=self._zero_is_value) | (self.key.kind != SCALAR)

    def axes(self) -> Iterator[tuple[Integers, NDArray[np.float64]]]:
        """The steps and times of its values, a stretch at a time."""
        for _, _, rows in _batches(self.file, Reporter()):
            if len(values := rows[self._is_value(rows)]):
                yield values["step"], values["time"]

    def edited(self, edit: Edit, tally: Tally, reporter: Reporter) -> EditedItems:
        cut, seen = edit.cuts.get(self.key), 0
        scaler = Scaler(self.key.tag, edit.factors[self.key.tag], tally) if edit.scales(self.key) else None
        for _, items, rows in _batches(self.file, reporter):
            is_value = self._is_value(rows)
            dropped = ~is_value & edit.repair
            if cut:
                steps = rows["step"][is_value]
                dropped[is_value] = cut(np.arange(seen, seen + len(steps)), steps)
                seen += len(steps)
            steps = rows["step"].copy()
            if edit.steps and edit.moves(self.key):
                steps[~dropped] = edit.steps(steps[~dropped])
            tally.moved += int(np.count_nonzero((steps != rows["step"]) & is_value))
            fates = zip(dropped.tolist(), steps.tolist(), strict=True)
            for item in items:
                if item.record is None:
                    yield item, b"" if edit.repair and item.number == _DAMAGE else item.stored
                    continue
                is_dropped, step = next(fates)
                stored = b"" if is_dropped else item.stored
                if scaler:
                    stored = splicing.changed(stored, (RECORD, ENTRY), lambda entry: _scaled(entry, scaler))
                if step != item.record.id:
                    item.record.id = step  # a merge orders by the new steps
                    stored = splicing.with_integer(stored, (RECORD, _STEP), step)
                yield item, stored

    def losses(self, edit: Edit) -> tuple[int, collections.Counter[bytes]]:
        """How many values the edit drops, and their uses of blobs."""
        count, blobs = 0, collections.Counter[bytes]()
        for item, stored in self.edited(Edit(cuts=edit.cuts), Tally(), Reporter()) if self.key in edit.cuts else ():
            if not stored:
                count += 1
                blobs.update(entry.y for entry in item.record.data if entry.y in self.blobs)
        return count, blobs


def _scaled(entry: bytes, scaler: Scaler) -> bytes:
    dtype = splicing.integer_field(entry, 1)
    if dtype not in _NUMBERS:
        return entry
    number, wire_type, stored_type = _NUMBERS[DataType(dtype)]

    def change(stored: bytes) -> bytes:
        if wire_type == wire.VARINT:
            return wire.varint(scaler.integer(splicing.integer(stored), stored_type))
        return scaler.stored_float(stored, stored_type)

    return splicing.changed(entry, [number], change, wire_type)


class TabletShare(NamedTuple):
    """A tablet that goes into a result, and how many records it brings."""

    tablet: TabletFile
    records: int


def tablet_pieces(
    name: str,
    parts: Sequence[TabletShare],
    edit: Edit,
    tally: Tally,
    reporter: Reporter,
    finish: Callable[[Item, bytes], bytes] = lambda _, stored: stored,
) -> Iterator[Piece]:
    """The tablet called `name`, made of one or several. `finish` may change the new bytes of each item."""
    parts = [part for part in parts if part.tablet.size] or parts[:1]
    first = parts[0].tablet
    streams = [part.tablet.edited(edit, tally, reporter) for part in parts]
    items = streams[0] if len(parts) == 1 else _merged(parts, streams)
    total = sum(part.records for part in parts)
    recount = total != first.records or (edit.repair and not first.condition.is_sound)
    old, new = (layout.to_bytes(text) for text in (first.name, name))

    def relabelled(item: Item, stored: bytes) -> bytes:
        if item.number == _TOTAL and recount:
            return wire.integer(_TOTAL, total)
        if old != new and (item.number == _NAME or stored == wire.sized(CAPTION, old)):
            return wire.sized(item.number, new)
        return stored

    while batch := list(itertools.islice(items, _ITEMS_PER_PIECE)):
        data = b"".join(finish(item, relabelled(item, stored)) for item, stored in batch)
        yield Piece(data, len(parts) > 1 or data != b"".join(item.stored for item, _ in batch))
    if edit.repair and first.size and not first.is_named:
        caption = new if first.key.kind in _KINDS_WITH_BLOBS else new.partition(layout.SEPARATOR.encode())[0]
        yield Piece(wire.sized(_NAME, new) + wire.sized(CAPTION, caption))


def _merged(parts: Sequence[TabletShare], streams: Sequence[EditedItems]) -> EditedItems:
    """The fields of the first tablet, around the records of all in the order of logging."""
    tablets = [part.tablet for part in parts]
    names = listed(tablet.name for tablet in tablets)
    if not all(tablet.condition.is_sound for tablet in tablets):
        raise UnfitError(f"one of {names} is damaged; run `tbbridge repair` before merging them")
    if len({(tablet.key.kind, tablet.is_typed) for tablet in tablets if tablet.records}) > 1:
        raise UnfitError(f"{names} hold different types of value, which one tablet cannot")

    def timed(stream: EditedItems) -> Iterator[tuple[tuple[float, float], Item, bytes]]:
        latest = highest = -np.inf
        for item, stored in stream:
            if item.record is not None:
                latest, highest = max(latest, item.record.timestamp), max(highest, item.record.id)
                yield (latest, highest), item, stored
            elif stream is streams[0]:
                yield (latest, highest) if item.number < RECORD else (np.inf, np.inf), item, stored

    return ((item, stored) for _, item, stored in heapq.merge(*map(timed, streams), key=lambda each: each[0]))
