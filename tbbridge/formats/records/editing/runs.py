"""Deciding which values of a run to drop, rescale, move or rename, a block at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Integers, Mask
from tbbridge.formats.records.editing.blocks import BlockValues, groups
from tbbridge.formats.records.editing.templates import NewTags
from tbbridge.formats.records.editing.values import ValueEditor
from tbbridge.formats.records.framing import Block
from tbbridge.formats.records.scanning import BOOKKEEPING, INVALID, SESSION_LOG, Label
from tbbridge.formats.rewriting import Edit, Piece, Tally, UnfitError
from tbbridge.model import SETTINGS, Key


def numbered_series(labels: list[Label]) -> tuple[list[Key], Integers]:
    """The distinct series, and the index of each label's series. Labels that differ only in encoding share one."""
    numbers: dict[Key, int] = {}
    of_label = [numbers.setdefault(Key(label.tag, label.kind), len(numbers)) for label in labels]
    return list(numbers), np.array(of_label, np.int64)


def _has_step(key: Key) -> bool:
    return key.kind not in (BOOKKEEPING, INVALID) or key == SESSION_LOG[:2]


class RunEditor:
    """Applies an edit to the blocks of a run, which must come in order. `labels` are those that the survey found."""

    def __init__(self, edit: Edit, labels: list[Label], tally: Tally) -> None:
        self.edit = edit
        self.tally = tally
        self._labels = labels
        self._tags = np.array([label.tag for label in labels], object)
        self._factors = np.array([edit.factors.get(label.tag, 1.0) for label in labels])
        self._new_tags = NewTags(labels, edit)
        self._keys, self._series = numbered_series(labels)
        self._cuts = list(dict.fromkeys(edit.cuts.values()))
        cut_numbers = {cut: number for number, cut in enumerate(self._cuts)}
        # These arrays have an item for each series.
        self._cut = np.array([cut_numbers[edit.cuts[key]] if key in edit.cuts else -1 for key in self._keys], np.int64)
        self._is_removed = np.array([edit.repair and key.kind == INVALID for key in self._keys], np.bool_)
        self._is_scaled = np.array([edit.scales(key) for key in self._keys], np.bool_)
        self._is_renamed = np.array([self._has_names_to_change(key) for key in self._keys], np.bool_)
        self._is_moved = np.array([edit.moves(key) and _has_step(key) for key in self._keys], np.bool_)
        self._is_touched = self._is_scaled | self._is_moved | self._is_renamed | self._is_removed | (self._cut >= 0)
        self._seen, self._dropped = np.zeros((2, len(self._keys)), np.int64)
        self._seen_in_file = np.zeros(len(self._keys), np.bool_)
        self._dropped_metadata: dict[int, bytes] = {}

    def _has_names_to_change(self, key: Key) -> bool:
        has_references = key.kind in SETTINGS and bool(self.edit.names or self.edit.declared or self.edit.hparams)
        return key.kind not in (BOOKKEEPING, INVALID) and (has_references or key.tag in self.edit.renames)

    def touches(self, labels: Integers) -> bool:
        return bool(self._is_touched[self._series[labels]].any())

    def begin_file(self) -> None:
        self._seen_in_file[:] = False

    def add_to_tally(self) -> None:
        for key, seen, dropped in zip(self._keys, self._seen.tolist(), self._dropped.tolist(), strict=True):
            if key.kind not in (BOOKKEEPING, INVALID):
                self.tally.add(key, changed=seen - dropped if self.edit.changes(key) else 0, dropped=dropped)

    def edited(self, block: Block, rows: NDArray[np.void], editor: ValueEditor) -> Piece:
        if rows["label"].max() >= len(self._series):
            raise UnfitError("it changed during the edit, so a job is still writing it")
        original = stored = block.stored(0, block.records)
        series = self._series[rows["label"]]
        touched = np.flatnonzero(self._is_touched[series])
        if not len(touched):
            return Piece(original, False)
        values = BlockValues(block, rows, self._labels, editor)
        values.dropped[touched] = self._drops(series[touched], rows["step"][touched])
        values.to_scale = self._is_scaled[series] & ~values.dropped
        if values.scale_in_place(self._factors, self._tags):
            stored = block.stored(0, block.records)
        if self.edit.steps:
            values.move(self._is_moved[series] & ~values.dropped, self.edit.steps)
        if self._cuts and editor.metadata_field:
            self._hand_down_metadata(values, series)
        edited = values.edited(stored, self._is_renamed[series], self._new_tags)
        return Piece(edited, edited != original)

    def _drops(self, series: Integers, steps: Integers) -> Mask:
        """Which of these values to drop. Also counts the values seen and dropped in each series."""
        counts = np.bincount(series, minlength=len(self._keys))
        dropped: Mask = self._is_removed[series]
        if self._cuts:
            order = np.argsort(series, kind="stable")
            places = np.empty(len(series), np.int64)
            places[order] = np.arange(len(series)) + (self._seen - (counts.cumsum() - counts))[series[order]]
            for number, positions in groups(self._cut[series]):
                if number >= 0:
                    dropped[positions] = self._cuts[number](places[positions], steps[positions])
        self._seen += counts
        self._dropped += np.bincount(series[dropped], minlength=len(self._keys))
        return dropped

    def _hand_down_metadata(self, values: BlockValues, series: Integers) -> None:
        """Where the first value of a tag in a file is dropped, give its metadata to the first value that stays.

        TF1 writes a tag's metadata only once in each file, and viewers need it to tell the tag's kind.
        """
        is_open = ~self._seen_in_file
        is_open[list(self._dropped_metadata)] = True
        candidates = np.flatnonzero((is_open & (self._cut >= 0))[series])
        for number, positions in groups(series[candidates]):
            rows = candidates[positions]
            if not self._seen_in_file[number] and values.dropped[rows[0]] and (found := values.metadata(rows[0])):
                self._dropped_metadata.setdefault(number, found)
            self._seen_in_file[number] = True
            kept = rows[~values.dropped[rows]]
            if number in self._dropped_metadata and len(kept):
                values.inherit[int(kept[0])] = self._dropped_metadata.pop(number)
