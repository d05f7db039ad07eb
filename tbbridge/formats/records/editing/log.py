"""The files of one run, surveyed and rewritten."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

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
from tbbridge.model import HPARAMS, SCALAR, HParam, Key, Run, RunFiles, Series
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
        self._hparams_in: dict[File, dict[str, HParam]] = {}

    def shown_file(self) -> File | None:
        """The one file that the viewer reads, if it does not read them all."""
        return None

    def survey(self, reporter: Reporter, watcher: Watcher | None = None) -> list[Survey]:
        survey = Survey(self._label)
        labels = self._scanner.labels
        invalid = KindFilter(labels, lambda kind: kind == INVALID)
        hparams = KindFilter(labels, lambda kind: kind == HPARAMS)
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
                for record in dict.fromkeys(rows["record"][hparams.positions(rows)].tolist()):
                    if found_hparams := self._scanner.decoder.hparams(piece.payload(record)):
                        self._hparams_in.setdefault(file, {}).update(found_hparams)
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
        files, host = self._readable_files, self._host_of_hparams(edit)
        shown = self.shown_file() if edit.join else None
        if shown and shown in files and len(files) > 1:
            yield Replace(shown, itertools.chain([Piece(b"")], self._rewritten(files, editor, reporter)))
            yield from (Remove(file) for file in files if file != shown)
        else:
            for file in self.files:
                needs_repair = edit.repair and not self.conditions[file].is_sound
                is_touched = needs_repair or file == host or editor.touches(self._labels_in[file])
                if is_touched and not self.conditions[file].is_unreadable:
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

    def _host_of_hparams(self, edit: Edit) -> File | None:
        """The file that needs a record for the edit's hparams, because the viewer loads none that could take them."""
        with_records = [file for file in self.files if self.conditions[file].has_records] if edit.hparams else []
        loaded = [file for file in with_records if file == self.shown_file()] or with_records
        return loaded[-1] if loaded and self._hparams_in.keys().isdisjoint(loaded) else None

    def _hparams_record(self, file: File, edit: Edit) -> bytes:
        """A record of all the run's hparams after the edit, with the curves of `file` as their metrics."""
        hparams = {name: value for each in (*self._hparams_in.values(), edit.hparams) for name, value in each.items()}
        labels = (self._scanner.labels[number] for number in self._labels_in[file].tolist())
        tags = (edit.renames.get(label.tag, label.tag) for label in labels if label.kind == SCALAR)
        point = Series([0], [self.conditions[file].last_time or 0.0], [0.0])
        run = Run(self._label, dict.fromkeys(tags, point))
        payload = self._format.hparams_payload(run, self._format.stored_hparams(hparams), start_time(run))
        return self._scanner.framing.frame(payload)

    def _pieces(self, file: File, reporter: Reporter, condition: Condition | None = None) -> Iterator[Block | Gap]:
        with open_log(file, reporter, condition) as stream:
            yield from self._scanner.framing.split(stream, 0, file.check_record)

    def _show(self, unwatched: list[NDArray[np.void]], survey: Survey, watcher: Watcher) -> None:
        rows = np.concatenate(unwatched)
        unwatched.clear()
        keys, series = numbered_series(self._scanner.labels)
        for number, positions in groups(series[rows["label"]]):
            if keys[number].kind not in (BOOKKEEPING, INVALID):
                watcher(survey, keys[number], rows["step"][positions], rows["wall_time"][positions])

    def _rewritten(self, files: Sequence[File], editor: RunEditor, reporter: Reporter) -> Iterator[Piece]:
        """The edited records of `files`, one file after another."""
        edit, stored = editor.edit, self._format.stored_hparams
        host = self._host_of_hparams(edit)
        new_hparams = self._format.hparams_payload(Run(""), stored(edit.hparams), 0) if edit.hparams else b""
        as_stored = replace(edit, hparams=stored(edit.hparams), declared=stored(edit.declared))
        for file in files:
            value_editor = self._value_editor(as_stored, editor.tally, reporter, file.label, new_hparams)
            editor.begin_file()
            if edit.repair and not self.conditions[file].is_sound:
                yield Piece(b"")
            for piece in self._pieces(file, reporter):
                if isinstance(piece, Block):
                    yield editor.edited(piece, self._scanner.scan(piece), value_editor)
                    # Not at the end, since viewers stop at an unfinished record.
                    if file == host:
                        host = None
                        yield Piece(self._hparams_record(file, edit))
                elif not edit.repair:
                    yield Piece(piece.data, False)
