"""A table of the values in a block of records: what reading and editing both start from."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tbbridge.formats.records.framing import Block, Framing
from tbbridge.native.records import loops
from tbbridge.native.rows import ROW

if TYPE_CHECKING:
    from numpy.typing import NDArray

SCALAR = "scalar"
HPARAMS = "hparams"
#: Records about the file itself, such as its version.
BOOKKEEPING = "bookkeeping"
#: A record that is framed well, but is not a message of the format.
INVALID = "invalid"

#: All that is needed to tell what a value is: its tag, a second name (the plug-in or sub-tag), the number of
#: the field that holds it, and the type of a tensor that holds exactly one number.
Key = tuple[bytes, bytes, int, int]


class Label(NamedTuple):
    """What a value is. `is_wide` marks a scalar of a type that float32 cannot hold."""

    tag: str
    kind: str
    is_wide: bool = False


class Decoded(NamedTuple):
    """One value, as protobuf found it. `size` is the length of its own message."""

    key: Key
    step: int
    wall_time: float
    value: float = 0.0
    size: int = 0


class Scanner:
    """Lists the values of one run. It must get the blocks in order, since a tag's first value can explain the rest."""

    framing: Framing

    def __init__(self) -> None:
        self.labels: list[Label] = []
        self._label_numbers: dict[Key | None, int] = {}
        self._table = loops.key_table()
        # The compiled scan numbers only the keys that it has seen itself.
        self._label_of_key = array("i")
        self._has_own_keys = False

    def decode(self, payload: bytes) -> list[Decoded] | None:
        """The values of a record by way of protobuf, at least one; or None if it is invalid."""
        raise NotImplementedError

    def label(self, key: Key) -> Label:
        """Called once for each key, in the order in which they first appear."""
        raise NotImplementedError

    def scan(self, block: Block) -> NDArray[np.void]:
        """A `ROW` for each value, in stored order. Every record has at least one."""
        table, new_keys = loops.scan_values(block.data, block.bounds.tobytes(), self.framing.checksummed, self._table)
        rows = np.frombuffer(table, ROW)
        if rows["label"].min() < 0:
            return self._complete(block, rows, iter(new_keys))
        self._label_of_key.extend(map(self._number, new_keys))
        return self._relabel(rows)

    def _relabel(self, rows: NDArray[np.void]) -> NDArray[np.void]:
        if self._has_own_keys:
            rows["label"] = np.frombuffer(self._label_of_key, np.intc).take(rows["label"])
        return rows

    def _number(self, key: Key | None) -> int:
        if key not in self._label_numbers:
            self._label_numbers[key] = len(self.labels)
            self.labels.append(Label("", INVALID) if key is None else self.label(key))
        return self._label_numbers[key]

    def _complete(self, block: Block, rows: NDArray[np.void], new_keys: Iterator[Key]) -> NDArray[np.void]:
        """Put the values of the records that were left to protobuf in their places."""
        is_unread = rows["label"] < 0
        unread = np.flatnonzero(is_unread)
        keys_before = np.maximum.accumulate(rows["label"])[unread] + 1
        records = rows["record"][unread]
        self._has_own_keys = True
        added = []
        for record, size, seen in zip(
            records.tolist(), np.diff(block.bounds)[records].tolist(), keys_before.tolist(), strict=True
        ):
            if seen > len(self._label_of_key):
                self._label_of_key.extend(map(self._number, islice(new_keys, seen - len(self._label_of_key))))
            values = self.decode(block.payload(record))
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
