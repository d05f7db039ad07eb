"""Sinks for runs that go on growing: before each `checkpoint`, and the `commit`, every run is added again."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tbbridge import storage
from tbbridge.arrays import canonical
from tbbridge.formats.abilities import Appendable
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.sinks import Sink, StagedRun
from tbbridge.model import Run, Series, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import Output, filenames
from tbbridge.storage.tailing import append

_MOST_SECONDS_AHEAD = 1000


def open_growing_sink(target: Format, output: Output, context: Context) -> Sink:
    appends = isinstance(target, Appendable) and not storage.is_url(output.location)
    return (_AppendingSink if appends else _RewritingSink)(target, output, context)


class _RewritingSink(Sink):
    """Writes everything anew each time, which any format allows."""

    def __init__(self, target: Format, output: Output, context: Context) -> None:
        self._target, self._output, self._context = target, output, context
        self._waiting: list[Run] = []
        # An output that is in the way should be refused now, and not an hour into the training.
        target.open_sink(output, context).abort()

    def add(self, run: Run) -> None:
        self._waiting.append(run)

    def checkpoint(self) -> bool:
        runs, self._waiting = self._waiting, []
        # The format's notices would come again each time, so only the commit passes them on.
        self._write_runs(runs, self._context._replace(reporter=Reporter()), is_final=False)
        return True

    def commit(self) -> None:
        self._write_runs(self._waiting, self._context, is_final=True)

    def abort(self) -> None:
        """What the checkpoints wrote stays."""

    def _write_runs(self, runs: Sequence[Run], context: Context, *, is_final: bool) -> None:
        with self._plain_sink(self._output, context) as sink:
            for run in runs:
                sink.add(run)
        self._output = self._output._replace(force=True)

    @contextlib.contextmanager
    def _plain_sink(self, output: Output, context: Context) -> Iterator[Sink]:
        sink = self._target.open_sink(output, context)
        try:
            yield sink
            sink.commit()
        except BaseException:
            sink.abort()
            raise


@dataclass
class _WrittenRun:
    earlier: Run  # what was there before this command
    written: Run  # what is there now
    file: str | None  # None if it cannot be added to


class _AppendingSink(_RewritingSink):
    """Adds only what is new, and keeps what an earlier command wrote."""

    def __init__(self, target: Format, output: Output, context: Context) -> None:
        assert isinstance(target, Appendable)
        super().__init__(target, output, context)
        self._appender = target
        self._runs: dict[str, _WrittenRun] = {}

    def _write_runs(self, runs: Sequence[Run], context: Context, *, is_final: bool) -> None:
        for run in runs:
            if run.name not in self._runs:
                self._runs[run.name] = self._find(run.name)
            stored = self._runs[run.name]
            unseen = {
                tag: _without(self._target.precision.apply(series), stored.earlier.series.get(tag))
                for tag, series in run.series.items()
            }
            wanted = join_runs(run.name, [stored.earlier, Run(run.name, unseen, run.hparams)])
            addition = _addition(stored.written, wanted, is_final)
            if stored.file is None or addition is None or storage.stat(stored.file) is None:
                stored.file = self._write_anew(wanted, stored, context)
                stored.written = wanted
            else:
                append(stored.file, self._appender.encode_addition(addition, context.reporter))
                stored.written = Run(run.name, stored.written.series | wanted.series, stored.written.hparams)

    def _find(self, name: str) -> _WrittenRun:
        folder = self._output.location
        for part in filenames.run_folders(name):
            folder = storage.join(folder, part)
        files = tuple(filter(self._target.wrote, storage.list_files(folder)))
        if self._output.force or not files:
            return _WrittenRun(Run(name), Run(name), None)
        reporter = Reporter()
        earlier = join_runs(name, self._target.read(Input(folder, files, is_folder=True), Context(reporter, {})))
        is_whole = not any(notice.kind in (NoticeKind.CUT_TAIL, NoticeKind.DAMAGED) for notice in reporter.notices)
        return _WrittenRun(earlier, earlier, files[-1].location if is_whole else None)

    def _write_anew(self, run: Run, stored: _WrittenRun, context: Context) -> str:
        with self._plain_sink(self._output._replace(force=True), context) as sink:
            assert sink.stager
            ((_, location),) = sink.stager(run, context).files
            staged = StagedRun(run.name, [(self._new_name(stored), location)])
            for present in sink.replaced_by(staged):
                if not self._target.wrote(present):
                    self._output.check_replaceable(present.location, "is another program's log of this run")
            (file,) = sink.place(staged)
        return file

    def _new_name(self, stored: _WrittenRun) -> str:
        """A running viewer would go on reading the file that it has open, unless a later name appears."""
        present = storage.base_name(stored.file or "")
        now = int(time.time())
        names = map(self._appender.file_name, range(now, now + _MOST_SECONDS_AHEAD))
        return next((name for name in names if name > present), self._appender.file_name(now))


def _addition(written: Run, wanted: Run, is_final: bool) -> Run | None:
    """What turns `written` into `wanted`; None if points must be taken back."""
    if is_final and not written.series.keys() <= wanted.series.keys():
        return None
    added = {}
    for tag, series in wanted.series.items():
        size = 0
        if tag in written.series:
            before = written.series[tag]
            size = len(before)
            if not (
                np.array_equal(before.steps, series.steps[:size])
                and np.array_equal(before.values, series.values[:size], equal_nan=True)
            ):
                return None
        if size < len(series):
            added[tag] = series.take(slice(size, None))
    hparams = wanted.hparams if is_final and wanted.hparams != written.hparams else {}
    return replace(wanted, series=added, hparams=hparams)


def _without(series: Series, known: Series | None) -> Series:
    """`series` without the points of `known`. A point that `known` has twice is taken away twice."""
    if known is None:
        return series
    steps = np.concatenate([known.steps, series.steps])
    values = np.concatenate([known.values, series.values]).astype(np.float64)
    bits = canonical(values).view(np.int64)
    order = np.lexsort((bits, steps))
    is_first = np.append(True, (np.diff(steps[order]) != 0) | (np.diff(bits[order]) != 0))
    group, starts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    known_counts = np.bincount(group[order < len(known)], minlength=len(starts))
    # The sort is stable, so in each group the known points come first.
    is_new = np.empty(len(order), bool)
    is_new[order] = np.arange(len(order)) - starts[group] >= 2 * known_counts[group]
    return series.take(is_new[len(known) :])
