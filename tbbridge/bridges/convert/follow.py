"""`convert --follow`: keeping an output up to date while its source is being written."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable
from dataclasses import replace

from tbbridge import formats, storage
from tbbridge.bridges import transforms
from tbbridge.bridges.convert.growth import Marks, has_only_grown, marks_of
from tbbridge.bridges.output import destination
from tbbridge.bridges.output.report import Report, count_sources
from tbbridge.bridges.output.writer import Writer
from tbbridge.bridges.sources.jobs import as_text
from tbbridge.bridges.sources.opening import is_pipe
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.recognise import recognise, without_suffix
from tbbridge.bridges.sources.request import Request
from tbbridge.bridges.transforms.options import INCREMENTAL
from tbbridge.bridges.transforms.stage import with_media
from tbbridge.errors import NoCurvesError, OutputError, TbbridgeError, UsageError, reason
from tbbridge.formats.abilities import Followable
from tbbridge.formats.base import Format
from tbbridge.formats.growing import Joining, open_growing_sink
from tbbridge.formats.inputs import Context, Probe
from tbbridge.formats.overlap import extended
from tbbridge.model import Media, Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, Output
from tbbridge.storage.compression import archive_kind
from tbbridge.storage.locations import identity
from tbbridge.storage.locking import BusyError
from tbbridge.storage.staging import interrupts_held
from tbbridge.storage.tailing import GrowingFile, Pipe
from tbbridge.wording import command_line

_POLL_SECONDS = 0.2
_SECONDS_BETWEEN_UPDATES = 1.0
#: The pause between updates is this many times their cost, however long the log has become.
_IDLE_FACTOR = 10
#: Ctrl-C reaches the trainer too. The pipe is then read until it is quiet for this long, and at most for that long.
_QUIET_SECONDS, _GRACE_SECONDS = 2.0, 10.0


def follow_sources(request: Request, output: Output, target: Format, report: Report, reporter: Reporter) -> None:
    """Convert until a pipe ends, or until Ctrl-C."""
    _check(request, output)
    context = Context(reporter, request.format_options)
    output = output._replace(sources=frozenset(identity(source.location) for source in request.sources))
    with contextlib.ExitStack() as cleanup:
        # A command that waited could hold up its training. One file is written whole, so it has one writer throughout.
        with contextlib.ExitStack() as lock:
            lock.enter_context(destination.sole_writer(target, output.location, reporter, wait=not target.suffixes))
            sink = open_growing_sink(target, output, context, _joining(request))
            if sink.replaces_output:
                cleanup.enter_context(lock.pop_all())
        writer = cleanup.enter_context(Writer(target, output, context, report, open_sink=lambda *_: sink))
        feed = _open_feed(request, context, report, cleanup)
        view = command_line(*target.view_command(report.output))
        reporter.notify(NoticeKind.ADVICE, f"following; Ctrl-C stops it. View with: {view}")
        with contextlib.suppress(KeyboardInterrupt):
            _keep_up(feed, writer, reporter)
        with contextlib.suppress(KeyboardInterrupt):
            feed.wind_down()
        _add_all(feed.runs(reporter, is_final=True), writer, reporter)
        with destination.sole_writer(target, output.location, reporter):
            writer.commit()
        for run in report.runs:
            run.stored_name = run.stored_name and sink.stored_name(run.stored_name)


def _joining(request: Request) -> Joining:
    if any(source.name is not None for source in request.sources):
        return Joining.ALWAYS
    return Joining.IF_REPLAYED if is_pipe(request.sources[0].location) else Joining.IF_LATER


def _keep_up(feed: _Feed, writer: Writer, reporter: Reporter) -> None:
    due, is_behind, trouble = 0.0, False, None
    while not feed.has_ended:
        with interrupts_held():
            is_behind |= feed.wait()
            started = time.monotonic()
            if not is_behind or started < due or feed.has_ended:
                continue
            try:
                with contextlib.suppress(NoCurvesError):
                    _add_all(feed.runs(Reporter(), is_final=False), writer, Reporter())
                    with destination.sole_writer(writer.target, writer.output.location, reporter, wait=False):
                        writer.checkpoint()
                is_behind = False
            except BusyError:
                pass  # the next round tries again
            except Exception as error:
                # Behind a pipe, giving up would end the training; and a full disk may be cleared.
                if isinstance(error, OutputError) and not isinstance(feed, _PipeFeed):
                    raise
                if reason(error) != trouble:
                    trouble = reason(error)
                    reporter.notify(NoticeKind.CAUTION, f"{trouble}; still following")
            due = _next_due(started)


def _add_all(runs: Iterable[Run], writer: Writer, reporter: Reporter) -> None:
    prepared = [writer.prepare(run, writer.context._replace(reporter=reporter)) for run in runs]
    writer.start_over()
    for each in prepared:
        writer.add(each)


def _next_due(started: float) -> float:
    return started + max(_SECONDS_BETWEEN_UPDATES, _IDLE_FACTOR * (time.monotonic() - started))


def _check(request: Request, output: Output) -> None:
    if option := request.plan.first_option_outside(INCREMENTAL):
        raise UsageError(
            f"{option.spelling} needs the whole run, so it does not go with --follow; convert the output afterwards"
        )
    if output.location == storage.STANDARD_STREAM:
        raise UsageError("--follow passes its input on to standard output, so give -o a file or folder")
    if destination.lies_in(output.location, request.sources):
        raise UsageError("--follow would read its own output; give -o a place outside the source")


def _open_feed(request: Request, context: Context, report: Report, cleanup: contextlib.ExitStack) -> _Feed:
    candidates = [formats.get(name) for name in request.from_formats] or list(formats.each(context.reporter))
    followable = next((candidate for candidate in candidates if isinstance(candidate, Followable)), None)
    location, *others = locations = [source.location for source in request.sources]
    if any(map(is_pipe, locations)):
        if followable is None or others:
            raise UsageError("--follow reads a pipe as a text log, and only as its one source")
        file = File(location, 0, "stdin" if location == storage.STANDARD_STREAM else location)
        return _PipeFeed(request, context, report, followable, file, None)
    entry = None if others or storage.is_url(location) else storage.stat(location)
    if followable and entry and not entry.is_folder:
        file = File(location, entry.size, location)
        probe = Probe(file, named=True)
        chosen, _ = recognise(probe, candidates, context.reporter)
        if not (file.is_compressed or probe.archive) and (
            chosen is followable or not entry.size or len(candidates) == 1
        ):
            stream = cleanup.enter_context(contextlib.closing(GrowingFile(location)))
            return _StreamFeed(request, context, report, followable, file, stream)
    return _RereadingFeed(request, report)


class _StreamFeed:
    """One log, each byte of which is read once. Every feed counts what it reads in the `report`."""

    def __init__(
        self, request: Request, context: Context, report: Report, source: Format, file: File, stream: GrowingFile | None
    ) -> None:
        assert isinstance(source, Followable)
        report.from_formats, report.files_read = [source.name], 1
        self.has_ended = self._was_fed = False
        self._plan, self._reporter, self._report = request.plan, context.reporter, report
        self._name = as_text(request.sources[0].name or without_suffix(file.name))
        self._follower = source.open_follower(file.label, context)
        # Last, so that a wrong option is refused before a pipe starts to pass its input on.
        self._stream = stream or Pipe(file.location)

    def wait(self, seconds: float = _POLL_SECONDS) -> bool:
        """Wait a moment for more input. Returns whether anything may have changed."""
        data = self._stream.read(seconds)
        self._report.bytes_read += len(data)
        self.has_ended = self._stream.has_ended
        self._take(data)
        # In the first silence, a reader lets go of the lines that it held back in case they went on.
        has_news, self._was_fed = bool(data) or self._was_fed, bool(data)
        return has_news

    def _take(self, data: bytes) -> None:
        self._follower.feed(data)

    def wind_down(self) -> None:
        """Take in what is left after Ctrl-C."""
        while True:
            with interrupts_held():
                if not self.wait(0):
                    return

    def runs(self, reporter: Reporter, *, is_final: bool) -> list[Run]:
        run = self._follower.snapshot(reporter)
        run.name = self._name
        matches = transforms.Matches()
        runs = [result for result in self._plan.apply(run, reporter, matches) if result.points]
        if is_final:
            self._plan.check(matches, reporter)
        if not runs:
            raise NoCurvesError("no points are left after the options; `tbbridge explain` shows what a log holds")
        return runs


class _PipeFeed(_StreamFeed):
    """Whatever goes wrong, the pipe is read to its end."""

    _failure: TbbridgeError | None = None

    def _take(self, data: bytes) -> None:
        if self._failure:
            return
        try:
            if len(data) == self._report.bytes_read and archive_kind(data):
                raise UsageError("the pipe holds an archive; convert it without --follow")
            self._follower.feed(data, time.time())
            if self.has_ended:
                self._follower.close()
        except Exception as error:
            self._failure = TbbridgeError(f"stopped reading curves: {reason(error)}")
            self._reporter.notify(NoticeKind.CAUTION, f"{self._failure}; lines are still passed on")

    def wind_down(self) -> None:
        started = heard = time.monotonic()
        while not self.has_ended and time.monotonic() < min(heard + _QUIET_SECONDS, started + _GRACE_SECONDS):
            with interrupts_held():
                heard = time.monotonic() if self.wait() else heard

    def runs(self, reporter: Reporter, *, is_final: bool) -> list[Run]:
        if self._failure:
            raise self._failure if is_final else NoCurvesError()
        return super().runs(reporter, is_final=is_final)


class _RereadingFeed:
    """Any other sources, read again whenever one of their files changes. What a source loses stays in the runs."""

    has_ended = False

    def __init__(self, request: Request, report: Report) -> None:
        self._request, self._report = request, report
        self._seen: list[File] = []
        self._due = 0.0
        self._last: dict[str, tuple[Run, Marks]] = {}
        self._kept: dict[str, Run] = {}  # runs as they were before their source last lost something

    def wait(self) -> bool:
        started = time.monotonic()
        if started < self._due:
            time.sleep(_POLL_SECONDS)
            return False
        before = self._seen
        with contextlib.suppress(NoCurvesError), Pipeline(self._request, Reporter()) as pipeline:
            self._seen = [file for job in pipeline.jobs for file in (*job.files, *job.settings)]
            count_sources(self._report, pipeline.jobs)
        self._due = _next_due(started)
        return self._seen != before

    def wind_down(self) -> None:
        pass

    def runs(self, reporter: Reporter, *, is_final: bool) -> list[Run]:
        with Pipeline(self._request, reporter) as pipeline:
            marks = {job.label: marks_of(job) for job in pipeline.jobs}
            read = {
                run.name: (run, job) for job, _, run in pipeline.finished() if job and (run.points or run.media.series)
            }
            if not (read or self._last):
                raise pipeline.no_curves()
        for name, (run, earlier) in self._last.items():
            if name not in read or not has_only_grown(read[name][1], earlier):
                # The output has its media already, and the source may have them no more.
                self._kept[name] = replace(with_media(run, {}), media=Media())
                self._last[name] = self._kept[name], earlier
        for name, (run, job) in read.items():
            self._last[name] = extended(self._kept[name], run) if name in self._kept else run, marks[job.label]
        return [run for run, _ in self._last.values()]


_Feed = _StreamFeed | _RereadingFeed
