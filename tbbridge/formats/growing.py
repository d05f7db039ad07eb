"""Sinks for runs that go on growing: before each `checkpoint`, and the `commit`, every run is added again."""

from __future__ import annotations

import contextlib
import enum
import itertools
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from tbbridge import storage
from tbbridge.formats.abilities import Appendable
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.overlap import Checksum, beyond, extended
from tbbridge.formats.sinks import Sink, StagedRun
from tbbridge.model import HParam, Medium, Run, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, Output, filenames
from tbbridge.storage.tailing import append

_MOST_SECONDS_AHEAD = 1000


class Joining(enum.Enum):
    """When new points join the stored run of their name. Otherwise they are another training, and get a new name."""

    ALWAYS = enum.auto()  # the user gave the name
    IF_LATER = enum.auto()  # also if their steps go on from the stored ones, as after a log is rotated
    IF_REPLAYED = enum.auto()  # only after all stored points have come again


def open_growing_sink(
    target: Format, output: Output, context: Context, joining: Joining = Joining.ALWAYS
) -> GrowingSink:
    if isinstance(target, Appendable) and not storage.is_url(output.location):
        return _AppendingSink(target, output, context, joining)
    return GrowingSink(target, output, context)


class GrowingSink(Sink):
    """Writes everything anew each time, which any format allows."""

    def __init__(self, target: Format, output: Output, context: Context) -> None:
        self._target, self._output, self._context = target, output, context
        self._waiting: dict[str, Run] = {}
        self._written: set[str] = set()
        # An output that is in the way should be refused now, and not an hour into the training.
        trial = target.open_sink(output, context)
        trial.abort()
        self.replaces_output, self.narrow_names = trial.replaces_output, trial.narrow_names

    def add(self, run: Run) -> None:
        self._waiting[run.name] = run

    def stored_name(self, name: str) -> str:
        return name

    def checkpoint(self) -> bool:
        runs, self._waiting = list(self._waiting.values()), {}
        # The format's notices would come again each time, so only the commit passes them on.
        self._write_runs(runs, self._context._replace(reporter=Reporter()), is_final=False)
        return True

    def commit(self) -> None:
        self._write_runs(list(self._waiting.values()), self._context, is_final=True)

    def abort(self) -> None:
        """What the checkpoints wrote stays."""

    def _write_runs(self, runs: Sequence[Run], context: Context, *, is_final: bool) -> None:
        """Without --force, only what this sink has written is replaced."""
        ours = {run.name for run in runs} if self.replaces_output and self._written else set(self._written)
        for output, group in (
            (self._output._replace(force=True), [run for run in runs if run.name in ours]),
            (self._output, [run for run in runs if run.name not in ours]),
        ):
            if group:
                with self._plain_sink(output, context) as sink:
                    for run in group:
                        sink.add(run)
                self._written.update(run.name for run in group)

    @contextlib.contextmanager
    def _plain_sink(self, output: Output, context: Context) -> Iterator[Sink]:
        sink = self._target.open_sink(output, context)
        try:
            yield sink
            sink.commit()
        except BaseException:
            sink.abort()
            raise


#: Tells a medium from the others of its run: its tag, kind, step, and time in milliseconds.
_Stamp = tuple[str, str, int, int]


@dataclass
class _WrittenRun:
    earlier: Run  # what others had put there
    file: str | None  # None if it cannot be added to
    files: list[File]  # as they were left, to tell whether another command has changed them
    is_joined: bool = False
    # What is there now.
    curves: dict[str, Checksum] = field(default_factory=dict)
    hparams: dict[str, HParam] = field(default_factory=dict)
    media: Counter[_Stamp] = field(default_factory=Counter)

    def add(self, run: Run) -> None:
        for tag, series in run.series.items():
            self.curves[tag] = self.curves.get(tag, Checksum()).followed_by(series)


class _AppendingSink(GrowingSink):
    """Adds only what is new, and keeps what other commands wrote."""

    def __init__(self, target: Format, output: Output, context: Context, joining: Joining) -> None:
        assert isinstance(target, Appendable)
        super().__init__(target, output, context)
        self._appender, self._joining = target, joining
        self._runs: dict[str, _WrittenRun] = {}

    def stored_name(self, name: str) -> str:
        return self._runs[name].earlier.name

    def _write_runs(self, runs: Sequence[Run], context: Context, *, is_final: bool) -> None:
        for given in runs:
            run = Run(given.name, given.series, given.hparams)
            stored = self._runs[run.name] = self._place_for(run)
            wanted = extended(stored.earlier, run)
            addition = _addition(stored, wanted, is_final)
            # Media wait while the run may yet turn out to be another training than the stored one.
            is_settled = is_final or stored.is_joined or not stored.earlier.points
            seen = Counter[_Stamp]()
            media = _beyond(given.media_stream, stored.media, seen) if is_settled and given.media_stream else ()
            if stored.file is None or addition is None:
                media = itertools.chain(self._media_in(stored.files), media) if stored.media else media
                stored.file = self._write_anew(replace(wanted, media_stream=media), stored, context)
                stored.curves, stored.hparams = {}, wanted.hparams
                stored.add(wanted)
            else:
                append(
                    stored.file, self._appender.encode_addition(replace(addition, media_stream=media), context.reporter)
                )
                stored.add(addition)
            stored.media |= seen
            stored.files = self._files_of(wanted.name)

    def _place_for(self, run: Run) -> _WrittenRun:
        """The first of `stdin`, `stdin-2`, `stdin-3` and so on that is free, or that `run` goes on with."""
        stored = self._runs.get(run.name)
        if stored is None:
            stored = self._find(run.name, afresh=self._output.force)
        elif stored.files != self._files_of(stored.earlier.name):
            stored = self._find(stored.earlier.name)
        name, numbers = stored.earlier.name, itertools.count(2)
        while not self._joins(run, stored):
            stored = self._find(f"{'run' if run.name == '.' else run.name}-{next(numbers)}")
        if stored.earlier.name != name:
            message = f"holds another training as {name!r}, so this one is the run {stored.earlier.name!r}"
            self._context.reporter.notify(NoticeKind.RENAMED, message, path=self._output.location)
        return stored

    def _joins(self, run: Run, stored: _WrittenRun) -> bool:
        """A run that has only repeated stored points so far may still turn out to be another training."""
        if stored.is_joined or not (new := beyond(run, stored.earlier)).points:
            return True
        was_replayed, is_later = not beyond(stored.earlier, run).points, _comes_after(new, stored.earlier)
        stored.is_joined = was_replayed or (is_later and self._joining is not Joining.IF_REPLAYED)
        if self._joining is Joining.ALWAYS and not stored.is_joined:
            stored.is_joined = True
            message = "joins the stored run of that name, where its steps go back, so a viewer may hide earlier points"
            self._context.reporter.notify(NoticeKind.STEPS_GO_BACK, message, run=run.name)
        return stored.is_joined

    def _files_of(self, name: str) -> list[File]:
        folder = storage.join(self._output.location, *filenames.run_folders(name))
        return list(filter(self._target.wrote, storage.list_files(folder)))

    def _find(self, name: str, *, afresh: bool = False) -> _WrittenRun:
        files = self._files_of(name)
        if afresh or not files:
            return _WrittenRun(Run(name), None, files)
        reporter = Reporter()
        earlier = join_runs(name, self._target.read(_input_of(files), Context(reporter, {})))
        is_whole = not any(notice.kind in (NoticeKind.CUT_TAIL, NoticeKind.DAMAGED) for notice in reporter.notices)
        media = Counter(map(_stamp, self._media_in(files)))
        stored = _WrittenRun(
            earlier, files[-1].location if is_whole else None, files, hparams=earlier.hparams, media=media
        )
        stored.add(earlier)
        return stored

    def _media_in(self, files: Sequence[File]) -> Iterable[Medium]:
        return self._target.media(_input_of(files), Context(Reporter(), {})) if self._target.has_media else ()

    def _write_anew(self, run: Run, stored: _WrittenRun, context: Context) -> str:
        with self._plain_sink(self._output._replace(force=True), self._context) as sink:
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


def _input_of(files: Sequence[File]) -> Input:
    return Input(storage.parent(files[0].location), tuple(files), is_folder=True)


def _stamp(medium: Medium) -> _Stamp:
    milliseconds = medium.wall_time * 1000
    return medium.tag, medium.kind, medium.step, round(milliseconds) if math.isfinite(milliseconds) else 0


def _beyond(media: Iterable[Medium], stored: Counter[_Stamp], seen: Counter[_Stamp]) -> Iterator[Medium]:
    """The `media` that are not `stored` yet. `seen` counts them all."""
    for medium in media:
        seen[stamp := _stamp(medium)] += 1
        if seen[stamp] > stored[stamp]:
            yield medium


def _comes_after(run: Run, earlier: Run) -> bool:
    pairs = ((series, earlier.series.get(tag)) for tag, series in run.series.items())
    return all(series.steps[0] >= before.steps[-1] for series, before in pairs if before)


def _addition(written: _WrittenRun, wanted: Run, is_final: bool) -> Run | None:
    """What turns `written` into `wanted`; None if points must be taken back."""
    if is_final and not written.curves.keys() <= wanted.series.keys():
        return None
    added = {}
    for tag, series in wanted.series.items():
        before = written.curves.get(tag, Checksum())
        if Checksum().followed_by(series.take(slice(before.points))) != before:
            return None
        if before.points < len(series):
            added[tag] = series.take(slice(before.points, None))
    hparams = wanted.hparams if is_final and wanted.hparams != written.hparams else {}
    return replace(wanted, series=added, hparams=hparams)
