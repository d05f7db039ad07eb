"""Writing runs to a format: from sources with `convert`, from memory with `write`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator
from dataclasses import replace
from typing import Any

from tbbridge import storage
from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.output import destination
from tbbridge.bridges.output.report import Report, RunReport, count_sources, saved_as
from tbbridge.bridges.output.verify import check_verifiable
from tbbridge.bridges.output.writer import Writer
from tbbridge.bridges.sources.jobs import formats_of
from tbbridge.bridges.sources.memory import Held, InMemory
from tbbridge.bridges.sources.pipeline import Pipeline, Result
from tbbridge.bridges.sources.request import PathLike, Request, Sources, location_of
from tbbridge.bridges.transforms.options import BY_RECORD
from tbbridge.errors import RunsFailedError, UsageError
from tbbridge.notices import Relay, Reporter
from tbbridge.storage import Output
from tbbridge.wording import counted_names


@takes_options_file("convert")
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
    report_location = None if report is None else location_of(report)
    location = (
        target.output_location(os.fspath(output)) if output else destination.default_output(request.sources, target)
    )
    if verify:
        check_verifiable(location, target, request)
        request = replace(request, exhaustive=True, counterparts=tuple(filter(None, (location, report_location))))
    if follow and (verify or update or report is not None):
        raise UsageError("--follow does not go with --verify, --update or --report")
    if update and destination.is_stream(location):
        raise UsageError("--update needs an output to compare with, so it cannot write to standard output or a pipe")
    if update and request.plan.spans_runs:
        raise UsageError("--aggregate needs every run each time, so use --force instead of --update")

    # --follow writes to a URL by replacing all that is there, which is too much work for media.
    if target.has_media and not (follow and storage.is_url(location)):
        request = request.asking_for_media()

    done = Report(storage.redact(location), target.name, notices=relay.notices)
    may_be_searched = not given or destination.lies_in(location, request.sources)
    with destination.marked_if_new(location, target) if may_be_searched else contextlib.nullcontext():
        if follow:
            from tbbridge.bridges.convert.follow import follow_sources

            follow_sources(request, Output(location, force), target, done, relay)
            return done
        with (
            saved_as(done, report_location, location),
            Pipeline(request, relay) as pipeline,
            destination.sole_writer(target, location, relay),
        ):
            destined = Output(location, force, pipeline.source_identities)
            if update:
                from tbbridge.bridges.convert.update import UpdatingWriter

                writer: Writer = UpdatingWriter(pipeline, target, destined, done, verify=verify)
            else:
                writer = Writer(target, destined, pipeline.context, done, verify=verify)
            with writer:
                _write_all(pipeline, writer)
            if verify and (writer.has_committed or done.with_status("unchanged")):
                writer.verify(request)
            pipeline.raise_failures(done)
            if request.strict and (kept := [run.name for run in done.with_status("kept")]):
                runs = counted_names(kept, "run")
                raise RunsFailedError(f"{runs} could not be updated without loss (--strict makes this an error)", done)
    return done


def _write_all(pipeline: Pipeline, writer: Writer) -> None:
    report = writer.report
    with contextlib.closing(_prepared_runs(pipeline, writer)) as results:
        for job, _, prepared in results:
            writer.add(prepared, job)
    count_sources(report, pipeline.jobs)
    report.runs += [RunReport(job.name, "failed", job.label, error=str(error)) for job, error in pipeline.failures]
    writer.finish(lacks_runs=bool(pipeline.failures))
    if not (writer.has_committed or any(map(report.with_status, ("unchanged", "kept", "failed")))):
        raise pipeline.no_curves(report.left_behind)


def _prepared_runs(pipeline: Pipeline, writer: Writer) -> Generator[Result, None, None]:
    plan, target, remote = pipeline.request.plan, writer.target, storage.is_url(writer.output.location)
    if target.can_edit and target.name in formats_of(pipeline.jobs) and not plan.first_option_outside(BY_RECORD):
        from tbbridge.bridges.convert.copying import CopyTask

        return pipeline.results(CopyTask(plan, writer.prepare), remote_output=remote)
    return pipeline.finished(writer.prepare, remote_output=remote)


@takes_options_file("write")
def write(
    runs: InMemory,
    output: PathLike,
    *,
    to_format: str | None = None,
    force: bool = False,
    verify: bool = False,
    reporter: Reporter | None = None,
    **options: Any,
) -> Report:
    """Write runs, or pandas or Arrow tables, taking them one at a time. The keys of a mapping name the runs."""
    relay = Relay(reporter)
    target = destination.target_format(to_format or options.pop("to", None), location_of(output), relay)
    location = target.output_location(os.fspath(output))
    request = Request.build(Held(runs), options, relay, target)
    if verify:
        check_verifiable(location, target, request)
    with Pipeline(request, relay) as pipeline, destination.sole_writer(target, location, relay):
        with Writer(target, Output(location, force), pipeline.context, verify=verify) as writer:
            for result in pipeline.finished(writer.prepare):
                writer.add(result.value)
            if all(run.status == "empty" for run in writer.report.runs):
                raise pipeline.no_curves()
            writer.commit()
        if verify:
            writer.verify(request)
    return writer.report
