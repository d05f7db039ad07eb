"""The files of one run, surveyed and rewritten."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tbbridge import storage
from tbbridge.arrays import Integers
from tbbridge.formats.inputs import Input
from tbbridge.formats.records.editing.blocks import groups
from tbbridge.formats.records.editing.runs import RunEditor, numbered_series
from tbbridge.formats.records.editing.values import ValueEditor
from tbbridge.formats.records.format import RecordFormat
from tbbridge.formats.records.framing import Block, Gap
from tbbridge.formats.records.scanning import BOOKKEEPING, INVALID, KindFilter, in_reading_order
from tbbridge.formats.records.writing import start_time
from tbbridge.formats.rewriting import (
    Condition,
    Edit,
    Keep,
    Key,
    Log,
    Piece,
    Remove,
    Replace,
    Step,
    Survey,
    Tally,
    Watcher,
    open_log,
)
from tbbridge.model import Run, RunFiles
from tbbridge.notices import Reporter
from tbbridge.storage import File

# Rows wait until the average series has this many, so that thousands of tags do not mean a call for each value.
_ROWS_PER_WATCH = 32


class RecordLog(Log):
    """The files of one run in a record format, whose values `value_editor` changes."""

    def __init__(self, format: RecordFormat, value_editor: type[ValueEditor], source: Input) -> None:
        self.reserved_tags = format.reserved_tags
        self.files = in_reading_order(source.files)
        self.conditions = {}
        self._label = source.files[0].label if len(source.files) == 1 else storage.redact(source.location)
        self._format = format
        self._scanner = format.scanner()
        self._value_editor = value_editor
        self._labels_in: dict[File, Integers] = {}

    def shown_file(self) -> File | None:
        """The one file that the viewer reads, if it does not read them all."""
        return None

    def survey(self, reporter: Reporter, watcher: Watcher | None = None) -> list[Survey]:
        survey = Survey(self._label)
        labels = self._scanner.labels
        invalid = KindFilter(labels, lambda kind: kind == INVALID)
        unwatched: list[NDArray[np.void]] = []
        for file in self.files:
            condition = self.conditions[file] = Condition()
            counts = np.zeros(0, np.int64)
            for piece in self._pieces(file, reporter, condition):
                if isinstance(piece, Gap):
                    condition.add_damage(*piece.span, is_cut=piece.is_cut_tail)
                    continue
                rows = self._scanner.scan(piece)
                bad_rows = invalid.positions(rows)
                for record in dict.fromkeys(rows["record"][bad_rows].tolist()):
                    condition.add_damage(*piece.span(record))
                condition.has_records |= len(bad_rows) < len(rows)
                found = np.bincount(rows["label"], minlength=len(labels))
                found[: len(counts)] += counts
                counts = found
                condition.last_time = float(rows["wall_time"][-1])
                if watcher:
                    unwatched.append(rows)
                    if sum(map(len, unwatched)) >= _ROWS_PER_WATCH * len(labels):
                        self._show(unwatched, survey, watcher)
            self._labels_in[file] = np.flatnonzero(counts)
            for number in self._labels_in[file].tolist():
                if labels[number].kind not in (BOOKKEEPING, INVALID):
                    survey.counts[Key(*labels[number][:2])] += int(counts[number])
        if watcher and unwatched:
            self._show(unwatched, survey, watcher)
        return [survey]

    def rewrite(self, edits: Sequence[Edit], tally: Tally, reporter: Reporter) -> Iterator[Step]:
        (edit,) = edits
        editor = RunEditor(edit, self._scanner.labels, tally)
        files = self._readable_files
        shown = self.shown_file() if edit.join else None
        if shown and shown in files and len(files) > 1:
            yield Replace(shown, itertools.chain([Piece(b"")], self._rewritten(files, editor, reporter)))
            yield from (Remove(file) for file in files if file != shown)
        else:
            for file in self.files:
                needs_repair = edit.repair and not self.conditions[file].is_sound
                if not self.conditions[file].is_unreadable and (needs_repair or editor.touches(self._labels_in[file])):
                    yield Replace(file, self._rewritten([file], editor, reporter))
                else:
                    yield Keep(file)
        editor.add_to_tally()

    def copier(self, survey: int, edit: Edit, tally: Tally, reporter: Reporter) -> Callable[[Run], RunFiles]:
        def files(run: Run) -> RunFiles:
            editor = RunEditor(edit, self._scanner.labels, tally)
            chunks = (piece.data for piece in self._rewritten(self._readable_files, editor, reporter))
            # Viewers show the first hparams that they load, so all of them go before the log's own.
            opening = self._format.encode_opening(run, reporter) if run.from_settings_files else ()
            yield self._format.file_name(start_time(run)), itertools.chain(opening, chunks)
            editor.add_to_tally()

        return files

    @property
    def _readable_files(self) -> list[File]:
        """A file without one intact record may be no log at all, so even a repair leaves it alone."""
        return [file for file in self.files if not self.conditions[file].is_unreadable]

    def _pieces(self, file: File, reporter: Reporter, condition: Condition | None = None) -> Iterator[Block | Gap]:
        with open_log(file, reporter, condition) as stream:
            yield from self._scanner.framing.split(stream)

    def _show(self, unwatched: list[NDArray[np.void]], survey: Survey, watcher: Watcher) -> None:
        rows = np.concatenate(unwatched)
        unwatched.clear()
        keys, series = numbered_series(self._scanner.labels)
        for number, positions in groups(series[rows["label"]]):
            if keys[number].kind not in (BOOKKEEPING, INVALID):
                watcher(survey, keys[number], rows["step"][positions], rows["wall_time"][positions])

    def _rewritten(self, files: Sequence[File], editor: RunEditor, reporter: Reporter) -> Iterator[Piece]:
        """The edited records of `files`, one file after another."""
        edit = editor.edit
        for file in files:
            value_editor = self._value_editor(edit, editor.tally, reporter, file.label)
            editor.begin_file()
            if edit.repair and not self.conditions[file].is_sound:
                yield Piece(b"")
            for piece in self._pieces(file, reporter):
                if isinstance(piece, Block):
                    yield editor.edited(piece, self._scanner.scan(piece), value_editor)
                elif not edit.repair:
                    yield Piece(piece.data, False)
