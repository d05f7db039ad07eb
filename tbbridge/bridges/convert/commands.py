"""Writing runs to a format: from sources with `convert`, from memory with `write`."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tbbridge import storage
from tbbridge.bridges.output import destination
from tbbridge.bridges.output.report import Report, RunReport, is_report
from tbbridge.bridges.output.verify import verify_output
from tbbridge.bridges.output.writer import Delivery
from tbbridge.bridges.sources.pipeline import Pipeline, Result, from_memory
from tbbridge.bridges.sources.request import PathLike, Request, Sources, location_of
from tbbridge.bridges.sources.search import OUTPUT_MARKER
from tbbridge.errors import NoCurvesError, OutputError, UsageError, reason
from tbbridge.formats.base import Context, Format
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Relay, Reporter
from tbbridge.storage import File, Output, write_file
from tbbridge.storage.locations import identity

if TYPE_CHECKING:
    from tbbridge.bridges.convert.update import Update

_MARKER_TEXT = b"tbbridge wrote this folder, and passes over it when it searches the folders around it.\n"
_LOSSLESS_OPTIONS = {"rename", "rename_run", "regex"}
_LOSSES = {
    NoticeKind.DAMAGED: "some input is damaged",
    NoticeKind.UNREADABLE: "some input cannot be read",
    NoticeKind.FAILED: "some input cannot be read",
    NoticeKind.OUTRANKED: "some files were passed over",
    NoticeKind.LEFT_OUT: "some records were left behind",
    NoticeKind.PRECISION: "some numbers changed",
}


def convert(
    source: Sources,
    output: PathLike | None = None,
    *,
    to_format: str | None = None,
    force: bool = False,
    verify: bool = False,
    follow: bool = False,
    update: bool = False,
    report: PathLike | None = None,
    reporter: Reporter | None = None,
    **options: Any,
) -> Report:
    """Convert `source` as `tbbridge convert` does; `options` are that command's, as keywords.

    If some inputs fail, the others are written, and then `RunsFailedError` is raised with the report in it.
    """
    relay = Relay(reporter)
    given = None if output is None else location_of(output)
    target = destination.target_format(to_format or options.pop("to", None), given, relay)
    request = Request.build(source, options, relay, target)
    request.require_sources()
    location = given or destination.default_output(request.sources, target)
    if verify:
        _check_verifiable(location, target, request)
    needs_marker = _is_new_folder(location, target) and (not given or destination.lies_in(location, request.sources))
    if follow:
        if verify or update or report is not None:
            raise UsageError("--follow does not go with --verify, --update or --report")
        return _follow(request, Output(location, force), target, relay, needs_marker)
    if update:
        from tbbridge.bridges.convert.update import check_updatable

        check_updatable(request, location)
    done = Report(storage.redact(location), target.name, notices=relay.notices)
    with _reporting(done, report, location), Pipeline(request, relay) as pipeline:
        sources = frozenset(identity(file.location) for job in pipeline.all_jobs for file in job.files)
        destined = Output(location, force or update, sources, only_ours=update and not force)
        with Delivery(target, destined, pipeline.context, done, verify=verify) as delivery:
            updating = _update_of(pipeline, delivery, target, force) if update else None
            try:
                _deliver(pipeline, delivery, updating)
            finally:
                if not delivery.has_committed:
                    done.runs = [run for run in done.runs if run.status != "written"]
                elif needs_marker:
                    # Also after an interruption, which can leave the runs that an update had finished.
                    _mark(location)
        if verify and (delivery.has_committed or done.with_status("unchanged")):
            _verify(delivery, target, request, relay)
            if updating:
                updating.note_verified()
        pipeline.raise_failures(done)
    return done


def _update_of(pipeline: Pipeline, delivery: Delivery, target: Format, force: bool) -> Update:
    from tbbridge.bridges.convert.update import Update

    return Update(pipeline, delivery, target, force=force)


def _deliver(pipeline: Pipeline, delivery: Delivery, updating: Update | None) -> None:
    report = delivery.report
    with contextlib.closing(_parcels(pipeline, delivery)) as results:
        for job, _, parcel in results:
            if updating and job:
                updating.add(parcel, job)
            else:
                delivery.add(parcel, job.label if job else None)
    report.from_formats = list(dict.fromkeys(part.format for job in pipeline.jobs for part in job.parts))
    report.files_read = sum(len(job.files) for job in pipeline.jobs)
    report.bytes_read = sum(job.size for job in pipeline.jobs)
    report.runs += [RunReport(job.name, "failed", job.label, error=str(error)) for job, error in pipeline.failures]
    if updating:
        updating.finish()
    elif pipeline.failures and delivery.replaces_file:
        pipeline.reporter.notify(
            NoticeKind.CAUTION, "is left as it was, since the new one would lack runs", path=report.output
        )
        return
    if report.points or report.copied or (updating and report.with_status("written")):
        delivery.commit()
    elif not report.with_status("unchanged"):
        if not pipeline.failures:
            raise pipeline.no_curves(report.left_behind)
        return
    if updating:
        updating.save()


def _parcels(pipeline: Pipeline, delivery: Delivery) -> Generator[Result, None, None]:
    remote = storage.is_url(delivery.output.location)
    if any(part.format == delivery.pack.to_format for job in pipeline.jobs for part in job.parts):
        from tbbridge.bridges.edit.copying import copy_task

        if task := copy_task(pipeline, delivery):
            return pipeline.results(task, remote_output=remote)
    return pipeline.finished(delivery.pack, remote_output=remote)


def _follow(request: Request, output: Output, target: Format, reporter: Reporter, needs_marker: bool) -> Report:
    from tbbridge.bridges.convert.follow import follow

    try:
        return follow(request, output, target, Context(reporter, request.format_options))
    finally:
        if needs_marker and storage.stat(output.location):
            _mark(output.location)


def _is_new_folder(location: str, target: Format) -> bool:
    is_folder = not (target.suffixes or location == storage.STANDARD_STREAM or destination.is_service(target, location))
    return is_folder and storage.stat(location) is None


def _mark(folder: str) -> None:
    write_file(Output(storage.join(folder, OUTPUT_MARKER), force=True), _MARKER_TEXT)


def _check_verifiable(location: str, target: Format, request: Request) -> None:
    if location == storage.STANDARD_STREAM:
        raise UsageError("--verify reads the output back, so it cannot write to standard output")
    target.read_back_options(request.format_options)


def _verify(delivery: Delivery, target: Format, request: Request, reporter: Reporter) -> None:
    if delivery.prints:
        verify_output(delivery.prints, delivery.output.location, target, request, reporter)
    delivery.report.verified = True
    reasons = dict.fromkeys(_LOSSES[notice.kind] for notice in reporter.notices if notice.kind in _LOSSES)
    if delivery.report.left_behind:
        reasons["some records were left behind"] = None
    if request.transform_options.keys() - _LOSSLESS_OPTIONS:
        reasons["the options select or change points"] = None
    if reasons:
        reporter.notify(
            NoticeKind.CAUTION,
            f"what was written is verified, but the originals may hold more ({'; '.join(reasons)}): keep them",
        )


@contextlib.contextmanager
def _reporting(done: Report, path: PathLike | None, output: str) -> Iterator[None]:
    """Writes the report however the work ends, so that an older one never passes for it."""
    if path is None:
        yield
        return
    location = location_of(path)
    if identity(location) == identity(output):
        raise UsageError("--report and -o name the same place")
    entry = None if location == storage.STANDARD_STREAM else storage.stat(location)
    if entry and (entry.is_folder or (entry.size > 0 and not is_report(File(location, entry.size, location)))):
        raise UsageError(f"{storage.redact(location)}: exists and is not a report; give --report another name")
    try:
        yield
    except BaseException as error:
        done.error = storage.redact(reason(error))
        with contextlib.suppress(OutputError):
            write_file(Output(location, force=True), done.as_json().encode())
        raise
    write_file(Output(location, force=True), done.as_json().encode())


def write(
    runs: Run | Iterable[Run] | Mapping[str, Run],
    output: PathLike,
    *,
    to_format: str | None = None,
    force: bool = False,
    verify: bool = False,
    reporter: Reporter | None = None,
    **options: Any,
) -> Report:
    """Write runs from memory, taking them one at a time. The keys of a mapping become the runs' names."""
    relay = Relay(reporter)
    location = location_of(output)
    target = destination.target_format(to_format or options.pop("to", None), location, relay)
    request = Request.build((), options, relay, target)
    if verify:
        _check_verifiable(location, target, request)
    context = Context(relay, request.format_options)
    with Delivery(target, Output(location, force), context, verify=verify) as delivery:
        names: set[str] = set()
        for run in from_memory(runs, request, relay):
            if run.name in names:
                raise UsageError(f"two runs are called {run.name!r}")
            names.add(run.name)
            delivery.add(delivery.pack(run, context))
        if all(run.status == "empty" for run in delivery.report.runs):
            raise NoCurvesError("there are no points to write")
        delivery.commit()
    if verify:
        _verify(delivery, target, request, relay)
    return delivery.report
