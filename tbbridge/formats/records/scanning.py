"""Listing the values in blocks of records, a row for each. Reading and editing both start from these rows."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.records.framing import Block, Framing, Gap
from tbbridge.limits import IN_BULK
from tbbridge.model import HPARAMS, SCALAR, HParam
from tbbridge.native.records import loops
from tbbridge.native.rows import ROW
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted

#: Records about the file itself, such as its version.
BOOKKEEPING = "bookkeeping"
#: A record that is framed well, but is not a message of the format.
INVALID = "invalid"

#: What the scan finds out about a value: its tag, a second name (the plug-in or sub-tag), the number of the field
#: that holds it, and the dtype if it is a tensor of exactly one number.
ValueKey = tuple[bytes, bytes, int, int]

_RANGES_SHOWN = 3


class Label(NamedTuple):
    """The tag and kind of a value. `is_wide` marks a scalar of a type that float32 cannot hold."""

    tag: str
    kind: str
    is_wide: bool = False


#: The record of a restart, at which viewers discard what they have loaded from its step on.
SESSION_LOG = Label("session_log", BOOKKEEPING)


def is_medium(kind: str) -> bool:
    return kind not in (SCALAR, HPARAMS, BOOKKEEPING, INVALID)


class Decoded(NamedTuple):
    """One value, decoded by protobuf. `size` is the length of its message in bytes."""

    key: ValueKey
    step: int
    wall_time: float
    value: float = 0.0
    size: int = 0


class PayloadDecoder(Protocol):
    """The module that reads a format's payloads with protobuf. Each function returns None for malformed bytes."""

    def scan(self, payload: bytes) -> list[Decoded] | None:
        """A record's values, at least one. The compiled scan must agree, and leaves unusual records to this one."""

    def hparams(self, payload: bytes) -> dict[str, HParam] | None:
        """The hparams in a record of that kind."""


class Scanner:
    """Lists the values of one run. Blocks must come in order, since only a tag's first value may state its kind."""

    framing: Framing

    def __init__(self) -> None:
        self.labels: list[Label] = []
        #: The tags of scalars stored as 64-bit integers, which float64 may round.
        self.tags_of_long_integers: dict[str, None] = {}
        self._label_numbers: dict[ValueKey | None, int] = {}
        self._table = loops.key_table()
        # The compiled scan numbers its keys. Once protobuf has added keys too, those numbers need translating.
        self._label_of_key = array("i")
        self._has_decoded_keys = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_table", "decoder")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The compiled table does not pickle. A new one numbers its keys anew, while the labels keep their numbers."""
        vars(self).update(state, _table=loops.key_table(), _label_of_key=array("i"), _has_decoded_keys=True)

    @cached_property
    def decoder(self) -> PayloadDecoder:
        """Imported on first use, so that a run of plain scalars needs no protobuf."""
        raise NotImplementedError

    def label(self, key: ValueKey) -> Label:
        """The tag and kind that a key stands for. Called once for each key, in order of first appearance."""
        raise NotImplementedError

    def scan(self, block: Block) -> NDArray[np.void]:
        """A `ROW` for each value, in stored order. Every record has at least one."""
        table, new_keys = loops.scan_values(block.data, block.bounds.tobytes(), self.framing.checksummed, self._table)
        rows = np.frombuffer(table, ROW)
        if rows["label"].min() < 0:
            return self._decode_rest(block, rows, iter(new_keys))
        self._label_of_key.extend(map(self._number, new_keys))
        return self._relabel(rows)

    def _relabel(self, rows: NDArray[np.void]) -> NDArray[np.void]:
        if self._has_decoded_keys:
            rows["label"] = np.frombuffer(self._label_of_key, np.intc).take(rows["label"])
        return rows

    def _number(self, key: ValueKey | None) -> int:
        if key not in self._label_numbers:
            self._label_numbers[key] = len(self.labels)
            self.labels.append(Label("", INVALID) if key is None else self.label(key))
        return self._label_numbers[key]

    def _decode_rest(self, block: Block, rows: NDArray[np.void], new_keys: Iterator[ValueKey]) -> NDArray[np.void]:
        """`rows`, with each record that the compiled scan left unread replaced by the values that protobuf finds."""
        is_unread = rows["label"] < 0
        unread = np.flatnonzero(is_unread)
        keys_before = np.maximum.accumulate(rows["label"])[unread] + 1
        records = rows["record"][unread]
        self._has_decoded_keys = True
        added = []
        for record, size, seen in zip(
            records.tolist(), np.diff(block.bounds)[records].tolist(), keys_before.tolist(), strict=True
        ):
            if seen > len(self._label_of_key):
                self._label_of_key.extend(map(self._number, islice(new_keys, seen - len(self._label_of_key))))
            values = self.decoder.scan(block.payload(record))
            if values is None:
                added.append((0, 0.0, 0.0, size, 0, record, self._number(None)))
                continue
            overhead = size - sum(value.size for value in values)
            for key, step, wall_time, value, own_size in values:
                added.append((step, wall_time, value, own_size + overhead, 0, record, self._number(key)))
                overhead = 0
        self._label_of_key.extend(map(self._number, new_keys))
        rows = np.concatenate([self._relabel(rows[~is_unread]), np.array(added, ROW)])
        return rows.take(np.argsort(rows["record"], kind="stable"))


class KindFilter:
    """Finds the rows whose kind is wanted. `labels` is a scanner's list, which grows while blocks are scanned."""

    def __init__(self, labels: list[Label], is_wanted: Callable[[str], bool]) -> None:
        self._labels = labels
        self._is_wanted = is_wanted
        self._by_label = bytearray()

    def positions(self, rows: NDArray[np.void]) -> NDArray[np.intp]:
        self._by_label.extend(self._is_wanted(label.kind) for label in self._labels[len(self._by_label) :])
        if True not in self._by_label:
            return np.empty(0, np.intp)
        return np.flatnonzero(np.frombuffer(self._by_label, np.bool_).take(rows["label"]))


class DamageReport:
    """Gathers the damaged byte ranges of one file, which must arrive in order, and reports them in one notice."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._first_ranges: list[tuple[int, int]] = []
        self._places = self._size = 0
        self._last_end = -1
        self._cut_tail: tuple[int, int] | None = None

    def add(self, start: int, end: int, *, is_cut_tail: bool = False) -> None:
        if is_cut_tail:
            self._cut_tail = (start, end)
            return
        if start < self._last_end:
            return
        if start != self._last_end:
            self._places += 1
        if self._places <= _RANGES_SHOWN:
            joined_start = self._first_ranges.pop()[0] if start == self._last_end else start
            self._first_ranges.append((joined_start, end))
        self._size += end - start
        self._last_end = end

    def send(self, reporter: Reporter) -> None:
        if self._places:
            ranges = ", ".join(f"{start}-{end}" for start, end in self._first_ranges)
            if self._places > _RANGES_SHOWN:
                ranges += f" and {counted(self._places - _RANGES_SHOWN, 'more place')}"
            message = f"damaged at bytes {ranges}; skipped {counted(self._size, 'byte')} and read every intact record"
            reporter.notify(NoticeKind.DAMAGED, message, path=self.file.label, span=self._first_ranges[0])
        if self._cut_tail:
            start, end = self._cut_tail
            message = f"the last record is cut short (bytes {start}-{end}), as when a job is running or was killed"
            reporter.notify(NoticeKind.CUT_TAIL, message, path=self.file.label, span=self._cut_tail)


def in_reading_order(files: Iterable[File]) -> list[File]:
    """The files sorted by name, as the viewers read them."""
    return sorted(files, key=lambda file: (file.name, file.location))


def file_pieces(
    file: File, framing: Framing, reporter: Reporter, position: int = 0
) -> Iterator[tuple[Block | Gap, DamageReport]]:
    """The blocks and gaps from byte `position` on, each with the file's damage report, to which the caller may add."""
    damage = DamageReport(file)
    with file.open(reporter, position, limit=IN_BULK) as stream:
        for piece in framing.split(stream, position, file.check_record):
            if isinstance(piece, Gap):
                damage.add(*piece.span, is_cut_tail=piece.is_cut_tail)
            yield piece, damage
    damage.send(reporter)


def scanned_blocks(
    files: Iterable[File], scanner: Scanner, reporter: Reporter
) -> Iterator[tuple[Block, NDArray[np.void], DamageReport]]:
    """Each block of a run, its rows, and its file's damage report."""
    for file in in_reading_order(files):
        for piece, damage in file_pieces(file, scanner.framing, reporter):
            if isinstance(piece, Block):
                yield piece, scanner.scan(piece), damage
