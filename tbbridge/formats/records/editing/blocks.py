"""Rebuilding one block of records. The records between edited ones are copied as they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tbbridge.arrays import Integers, Mask
from tbbridge.formats.records.editing.scaling import scaled_floats
from tbbridge.formats.records.editing.templates import NewTags, edit_alike, varint_sizes
from tbbridge.formats.records.editing.values import ValueEdit, ValueEditor
from tbbridge.formats.records.framing import Block
from tbbridge.formats.records.scanning import Label
from tbbridge.formats.rewriting import StepChange
from tbbridge.native.records import loops

#: The indices of the records that a template fitted, and their new bytes.
Attempted = tuple[Integers, list[bytes]]

# A template is quicker from this many records on, and only for small records: copying dominates for large ones.
_FEWEST_ALIKE = 6
_LARGEST_ALIKE = 1 << 17
# A new step takes from 0 to 10 bytes, or the old one stays.
_STEP_SIZES = 12


def groups(numbers: NDArray[Any]) -> Iterator[tuple[int, Integers]]:
    """Each distinct number, from the lowest up, with the positions that hold it."""
    order = np.argsort(numbers, kind="stable")
    starts = np.flatnonzero(np.diff(numbers[order])) + 1
    for positions in np.split(order, starts) if len(order) else ():
        yield int(numbers[positions[0]]), positions


class BlockValues:
    """The values of a block. The caller marks rows as `dropped`, `to_scale`, to `inherit` metadata or to `move`."""

    def __init__(self, block: Block, rows: NDArray[np.void], labels: list[Label], editor: ValueEditor) -> None:
        self.dropped: NDArray[np.bool_] = np.zeros(len(rows), np.bool_)
        self.to_scale: NDArray[np.bool_] = np.zeros(len(rows), np.bool_)
        self.inherit: dict[int, bytes] = {}
        self._steps: Integers = rows["step"].copy()
        # The size of each new step, which records must share to share a template; -1 where the step stays.
        self._step_sizes = np.full(len(rows), -1)
        self._block = block
        self._rows = rows
        self._labels = labels
        self._editor = editor

    @cached_property
    def _first_rows(self) -> Integers:
        """The index of each record's first row, and then the number of rows."""
        return np.concatenate(([0], np.bincount(self._rows["record"]).cumsum()))

    def metadata(self, row: int) -> bytes:
        record = int(self._rows["record"][row])
        return self._editor.metadata_of(self._block.payload(record), row - int(self._first_rows[record]))

    def move(self, marked: Mask, change: StepChange) -> None:
        self._steps[marked] = change(self._steps[marked])
        self._step_sizes = np.where(self._steps != self._rows["step"], varint_sizes(self._steps), -1)
        self._editor.tally.moved += int(np.count_nonzero(self._step_sizes >= 0))

    def scale_in_place(self, factors: NDArray[np.float64], tags: NDArray[np.object_]) -> bool:
        """Rescale, in the block's data, the float32 values whose offset the scan found. Returns whether there were any.

        Other values stay marked `to_scale`. `factors` and `tags` have an item for each label.
        """
        block = self._block
        found = np.flatnonzero(self.to_scale & (self._rows["value_at"] > 0))
        if not len(found):
            return False
        rows = self._rows[found]
        numbers = np.ndarray((len(block.data) - 3,), "<f4", block.data, strides=(1,))
        places, labels = rows["value_at"], rows["label"]
        numbers[places] = scaled_floats(numbers[places], factors[labels], tags[labels], self._editor.tally)
        if block.framing.checksummed:
            loops.seal(block.data, block.bounds[_distinct(rows["record"])].tobytes())
        self.to_scale[found] = False
        return True

    def edited(self, stored: bytes, renamed: NDArray[np.bool_], new_tags: NewTags) -> bytes:
        """The bytes of the block after the edit. `renamed` marks the rows whose tag, references or hparams change."""
        wanted = renamed | self.dropped | self.to_scale | (self._step_sizes >= 0)
        wanted[list(self.inherit)] = True
        records = _distinct(self._rows["record"][wanted])
        if not len(records):
            return stored
        bounds = self._block.bounds - self._block.bounds[0]
        starts, ends = np.append(0, bounds[records + 1]), np.append(bounds[records], len(stored))
        between = np.flatnonzero(starts < ends)
        stretches = [
            stored[start:end] for start, end in zip(starts[between].tolist(), ends[between].tolist(), strict=True)
        ]
        stays = np.zeros(self._block.records, np.bool_)
        stays[self._rows["record"][~self.dropped]] = True
        replaced = np.flatnonzero(stays[records])
        parts = np.concatenate([np.array(stretches, object), self._replacements(records[replaced], new_tags)])
        return b"".join(parts[np.argsort(np.append(2 * between, 2 * replaced + 1), kind="stable")].tolist())

    def _replacements(self, records: Integers, new_tags: NewTags) -> NDArray[np.object_]:
        """The new bytes of each record: from a template where records are alike, else edited one by one."""
        block, rows = self._block, self._rows
        results = np.empty(len(records), object)
        is_left = np.ones(len(records), np.bool_)
        sizes = block.bounds[records + 1] - block.bounds[records]
        is_plain = (sizes <= _LARGEST_ALIKE) & ~np.isin(records, rows["record"][list(self.inherit)])
        first_rows = self._first_rows[records]
        labels = rows["label"][first_rows].astype(np.int64)
        keeps_its_number = (self._first_rows[records + 1] == first_rows + 1) & ~self.to_scale[first_rows]
        shapes = np.where(keeps_its_number, new_tags.shape[labels], -1)
        layouts = sizes * _STEP_SIZES + self._step_sizes[first_rows]
        for likeness, attempt in ((shapes, partial(self._alike_but_for_tags, new_tags)), (labels, self._alike)):
            candidates = np.flatnonzero(is_left & is_plain & (likeness >= 0))
            for _, positions in groups(likeness[candidates] * (_LARGEST_ALIKE + 1) * _STEP_SIZES + layouts[candidates]):
                for done, edited in _by_template(attempt, records, candidates[positions]):
                    results[done] = np.array(edited, object)
                    is_left[done] = False
        for position in np.flatnonzero(is_left).tolist():
            record = int(records[position])
            results[position] = block.framing.frame(self._editor.edited(block.payload(record), self._edits(record)))
        return results

    def _edits(self, record: int) -> list[ValueEdit]:
        labels = self._rows["label"]
        return [
            ValueEdit(
                self._labels[labels[row]],
                self.dropped[row],
                self.to_scale[row],
                self.inherit.get(row, b""),
                int(self._steps[row]) if self._step_sizes[row] >= 0 else None,
            )
            for row in range(self._first_rows[record], self._first_rows[record + 1])
        ]

    def _payloads(self, records: Integers) -> NDArray[np.uint8]:
        """The payloads of records of one length, as the rows of a matrix."""
        block = self._block
        windows = sliding_window_view(np.frombuffer(block.data, np.uint8), len(block.payload(int(records[0]))))
        return np.asarray(windows[block.bounds[records] + block.framing.header_size])

    def _alike(self, records: Integers) -> Attempted:
        """Try the first record as a template for those with the same labels and edits."""
        edits = self._edits(int(records[0]))
        rows = np.minimum(self._first_rows[records, None] + np.arange(len(edits)), len(self._rows) - 1)
        traits = (self.dropped[rows], self.to_scale[rows], self._step_sizes[rows], self._rows["label"][rows])
        same = np.flatnonzero(np.all([trait == trait[0] for trait in traits], axis=(0, 2)))
        payloads, steps = self._payloads(records[same]), self._steps[rows[same]]
        alike, edited = edit_alike(payloads, steps, edits, self._editor, self._block.framing)
        return same[alike], edited

    def _alike_but_for_tags(self, new_tags: NewTags, records: Integers) -> Attempted:
        """Try the first record as a template for records of one value each, which are only renamed or moved."""
        rows = self._first_rows[records]
        tags, steps = new_tags.of(self._rows["label"][rows]), self._steps[rows, None]
        edits = self._edits(int(records[0]))
        alike, edited = edit_alike(self._payloads(records), steps, edits, self._editor, self._block.framing, tags)
        return np.flatnonzero(alike), edited


def _by_template(
    attempt: Callable[[Integers], Attempted], records: Integers, positions: Integers
) -> Iterator[Attempted]:
    """Of the equally long records at `positions`, edit those that resemble one another."""
    while len(positions) >= _FEWEST_ALIKE:
        alike, edited = attempt(records[positions])
        yield positions[alike], edited
        # Trying each record as the template for all the others would take quadratic time.
        if len(edited) < max(_FEWEST_ALIKE, len(positions) // 16):
            return
        positions = np.delete(positions, alike)


def _distinct(ascending: NDArray[Any]) -> Integers:
    return np.asarray(ascending[np.diff(ascending, prepend=-1) != 0], np.int64)
