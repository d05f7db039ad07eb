"""An output that is kept equal to runs that go on growing."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tbbridge import storage
from tbbridge.bridges.output.names import map_tags
from tbbridge.bridges.output.writer import Delivery
from tbbridge.formats.abilities import Appendable
from tbbridge.formats.base import Context, Format, Input
from tbbridge.formats.sinks import FolderSink, StagedRun
from tbbridge.model import Run, Series, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import Output, filenames
from tbbridge.storage.tailing import append

_MOST_SECONDS_AHEAD = 1000


class Mirror:
    """Writes everything anew each time, which any format allows."""

    def __init__(self, target: Format, output: Output, context: Context) -> None:
        self._target = target
        self._output = output
        self._context = context
        # An output that is in the way should be refused now, and not an hour into the training.
        with Delivery(target, output, context):
            pass

    def show(self, runs: Sequence[Run], reporter: Reporter, *, is_final: bool) -> None:
        context = self._context._replace(reporter=reporter)
        with Delivery(self._target, self._output, context) as delivery:
            for run in runs:
                delivery.add(delivery.pack(run, context))
            delivery.commit()
        self._output = self._output._replace(force=True)


@dataclass
class _Stored:
    """One run of the output."""

    earlier: Run  # what was there before this command
    written: Run  # what is there now
    file: str | None  # None if it cannot be added to


class AppendingMirror(Mirror):
    """Adds only what is new, and keeps what an earlier command wrote."""

    def __init__(self, target: Format, output: Output, context: Context) -> None:
        assert isinstance(target, Appendable)
        super().__init__(target, output, context)
        self._appender = target
        self._runs: dict[str, _Stored] = {}

    def show(self, runs: Sequence[Run], reporter: Reporter, *, is_final: bool) -> None:
        for run in runs:
            if run.name not in self._runs:
                self._runs[run.name] = self._find(run.name)
            stored = self._runs[run.name]
            renamed = map_tags(run.series, self._target)
            curves = {renamed.get(tag, tag): self._target.precision.apply(s) for tag, s in run.series.items()}
            unseen = {tag: _without(series, stored.earlier.series.get(tag)) for tag, series in curves.items()}
            wanted = join_runs(run.name, [stored.earlier, Run(run.name, unseen, run.hparams)])
            addition = _addition(stored.written, wanted, is_final)
            if stored.file is None or addition is None or storage.stat(stored.file) is None:
                stored.file = self._write_anew(wanted, stored, reporter)
                stored.written = wanted
            else:
                append(stored.file, self._appender.encode_addition(addition, reporter))
                stored.written = Run(run.name, stored.written.series | wanted.series, stored.written.hparams)

    def _find(self, name: str) -> _Stored:
        folder = self._output.location
        for part in filenames.run_folders(self._target.legal_run(name)):
            folder = storage.join(folder, part)
        files = tuple(filter(self._target.wrote, storage.list_files(folder)))
        if self._output.force or not files:
            return _Stored(Run(name), Run(name), None)
        reporter = Reporter()
        earlier = join_runs(name, self._target.read(Input(folder, files, is_folder=True), Context(reporter, {})))
        is_whole = not any(notice.kind in (NoticeKind.CUT_TAIL, NoticeKind.DAMAGED) for notice in reporter.notices)
        return _Stored(earlier, earlier, files[-1].location if is_whole else None)

    def _write_anew(self, run: Run, stored: _Stored, reporter: Reporter) -> str:
        context = self._context._replace(reporter=reporter)
        with Delivery(self._target, self._output._replace(force=True), context) as delivery:
            parcel = delivery.pack(run, context)
            assert isinstance(parcel.load, StagedRun) and isinstance(delivery.sink, FolderSink)
            ((_, staged),) = parcel.load.files
            load = StagedRun(self._target.legal_run(run.name), [(self._new_name(stored), staged)])
            for present in delivery.sink.replaced_by(load):
                if not self._target.wrote(present):
                    self._output.check_replaceable(present.location, "is another program's log of this run")
            (file,) = delivery.add(parcel._replace(load=load))
            delivery.commit()
        return file

    def _new_name(self, stored: _Stored) -> str:
        """A running viewer would go on reading the file that it has open, unless a later name appears."""
        present = storage.base_name(stored.file or "")
        now = int(time.time())
        names = map(self._appender.file_name, range(now, now + _MOST_SECONDS_AHEAD))
        return next((name for name in names if name > present), self._appender.file_name(now))


def mirror_for(target: Format, output: Output, context: Context) -> Mirror:
    appends = isinstance(target, Appendable) and not storage.is_url(output.location)
    return (AppendingMirror if appends else Mirror)(target, output, context)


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
    """`series` less each point that `known` has, as often as it has it."""
    if known is None:
        return series
    steps = np.concatenate([known.steps, series.steps])
    values = np.concatenate([known.values, series.values]).astype(np.float64)
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.int64)
    order = np.lexsort((bits, steps))
    is_first = np.append(True, (np.diff(steps[order]) != 0) | (np.diff(bits[order]) != 0))
    group, starts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    known_counts = np.bincount(group[order < len(known)], minlength=len(starts))
    # The sort is stable, so in each group the known points come first.
    is_new = np.empty(len(order), bool)
    is_new[order] = np.arange(len(order)) - starts[group] >= 2 * known_counts[group]
    return series.take(is_new[len(known) :])
