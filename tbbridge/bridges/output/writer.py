"""The one way that runs reach a sink, whether they are converted, copied, updated, followed or come from memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.output.media import MediaStream, held_by, with_legal_media
from tbbridge.bridges.output.omissions import HPARAM, count_besides_curves
from tbbridge.bridges.output.report import Report, RunReport
from tbbridge.bridges.output.verify import RunFingerprint, fingerprint, list_not_carried, read_back
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.sources.request import Request
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context
from tbbridge.formats.legal_names import LegalNames, map_tags
from tbbridge.formats.sinks import Narrower, Sink, StagedRun, Stager
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import File, Output
from tbbridge.storage.staging import writing


class PreparedRun(NamedTuple):
    """`staged` is the run itself if the sink has no `stager`, and None if it holds nothing that the target can take."""

    account: RunReport
    staged: StagedRun | Run | None = None
    fingerprint: RunFingerprint | None = None


@dataclass(frozen=True)
class Preparer:
    """Does all that a worker can do towards writing a run: legal tags, the sink's `stager`, and the counts."""

    to_format: str
    stager: Stager | None
    verify: bool
    narrow_names: Narrower | None = None

    def __call__(self, run: Run, context: Context) -> PreparedRun:
        target = formats.get(self.to_format)
        doubts = {tag: doubt for tag, doubt in run.doubts.items() if tag in run.series}
        account = RunReport(run.name, curves=len(run.series), points=run.points, doubts=doubts)
        if not run.originals:
            return self._converted(run, account, context)
        if run.from_settings_files and not target.holds_hparams:
            account.left_behind = {HPARAM: len(run.from_settings_files)}
        prepared = self.with_stored_tags(run, account, context)
        # Only the copying itself shows how many media the options leave.
        account.copied = run.originals.count_media()
        if not (run.points or run.hparams or account.copied):
            return PreparedRun(replace(account, status="empty"))
        return prepared

    def _converted(self, run: Run, account: RunReport, context: Context) -> PreparedRun:
        target = formats.get(self.to_format)
        run = replace(run, media=held_by(run.media, target.takes_media))
        account.left_behind = count_besides_curves(run, hparams=not target.holds_hparams, but_for=run.media)
        if not (run.points or run.media.series or run.tracking or (run.hparams and target.holds_hparams)):
            return PreparedRun(replace(account, status="empty"))
        account.renamed = map_tags(run.series, target, self.narrow_names)
        run = with_legal_media(run, target, context.reporter)
        if account.renamed:
            run = replace(run, series={account.renamed.get(tag, tag): series for tag, series in run.series.items()})
        stream = MediaStream(run, [target], context.reporter, copied_as=target.name)
        prepared = self.with_stored_tags(
            replace(run, media_stream=stream) if run.media.series else run, account, context
        )
        account.copied = stream.counts  # they grow until a sink without a stager has taken the run
        return prepared

    def with_stored_tags(self, run: Run, account: RunReport, context: Context) -> PreparedRun:
        """Prepare a run whose tags are those that the target stores."""
        staged = self.stager(run, context) if self.stager else run
        expected = fingerprint(run, formats.get(self.to_format)) if self.verify else None
        if expected and self.narrow_names:
            stored = self.narrow_names(expected.hparams)
            expected = expected._replace(hparams={stored[name]: value for name, value in expected.hparams.items()})
        return PreparedRun(account, staged, expected)


class Writer:
    """An open sink, and the report of what went into it. As a context manager it aborts, unless it has committed."""

    def __init__(
        self,
        target: Format,
        output: Output,
        context: Context,
        report: Report | None = None,
        *,
        verify: bool = False,
        open_sink: Callable[[Output, Context], Sink] | None = None,
    ) -> None:
        self.target, self.output, self.context = target, output, context
        self.report = report or Report(storage.redact(output.location), target.name, notices=context.reporter.notices)
        self.has_committed = False
        self._is_open = True
        self._fingerprints: dict[str, RunFingerprint] = {}
        self._run_names = LegalNames(target.legal_run, target.name_key)
        self._renames_said: set[tuple[str, str, str]] = set()
        with writing(output.location):
            self._sink = (open_sink or target.open_sink)(output, context)
        self.prepare = Preparer(target.name, self._sink.stager, verify, self._sink.narrow_names)

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_open:
            self._sink.abort()
        if not self.has_committed:
            self.report.runs = [run for run in self.report.runs if run.status != "written"]

    def add(self, prepared: PreparedRun, job: Job | None = None) -> list[str]:
        """Returns the files that the run will have to itself, if any."""
        account = prepared.account
        account.source = job.label if job else None
        self.report.runs.append(account)
        if prepared.staged is None:
            return []
        account.stored_name = self._run_names.claim(account.name)
        self._say_renamed("run", {account.name: account.stored_name})
        self._say_renamed("tag", account.renamed)
        return self._place(prepared, account.stored_name)

    def start_over(self) -> None:
        """Forget the runs added so far, so that they can be added again."""
        self.report.runs = []
        self._run_names = LegalNames(self.target.legal_run, self.target.name_key)

    def checkpoint(self) -> bool:
        """Make the runs added so far show, if the sink can do so and stay open."""
        with writing(self.output.location):
            done = self._sink.checkpoint()
        self.has_committed |= done
        return done

    def finish(self, *, lacks_runs: bool) -> None:
        """Commit, unless nothing was written, or an output that lacks failed runs would replace a whole one."""
        if lacks_runs and (present := self._replaced_file()) and present.size > 0:
            message = "is left as it was, since the new one would lack runs"
            self.context.reporter.notify(NoticeKind.CAUTION, message, path=self.report.output)
        elif self.report.points or self.report.copied:
            self.commit()

    def commit(self) -> None:
        with writing(self.output.location):
            self._sink.commit()
        self._is_open, self.has_committed = False, True

    def verify(self, request: Request) -> None:
        """Read the output back, and raise unless it holds what was added."""
        sections: dict[tuple[tuple[str, str], ...], dict[str, RunFingerprint]] = {}
        for added, expected in self._fingerprints.items():
            name, options, tracking = self._sink.placement(added)
            sections.setdefault(options, {})[name] = expected._replace(tracking=tracking)
        for options, written in sections.items():
            section = replace(request, format_options={**request.format_options, **dict(options)})
            read_back(written, self.output.location, self.target, section, self.context.reporter)
        self.report.verified = True
        list_not_carried(request, self.report, self.context.reporter)

    def _place(self, prepared: PreparedRun, name: str) -> list[str]:
        account, staged, fingerprint = prepared
        assert staged is not None
        if fingerprint:
            self._fingerprints[name] = fingerprint
        with writing(self.output.location):
            if isinstance(staged, StagedRun):
                return self._sink.place(staged._replace(name=name), keep_present=account.status == "unchanged")
            self._sink.add(replace(staged, name=name))
        if self._sink.held_already(name):
            account.status = "unchanged"
        return []

    def _replaced_file(self) -> File | None:
        """The one-file output that the commit would replace, if it is there."""
        is_file = self._sink.replaces_output and self.output.location != storage.STANDARD_STREAM
        return storage.file_at(self.output.location) if is_file else None

    def _say_renamed(self, noun: str, stored_names: Mapping[str, str]) -> None:
        """Once for each name, however many runs have it."""
        for name, stored in stored_names.items():
            if name != stored and (noun, name, stored) not in self._renames_said:
                self._renames_said.add((noun, name, stored))
                message = f"{self.target.name} cannot hold the {noun} {name!r}; written as {stored!r}"
                self.context.reporter.notify(NoticeKind.RENAMED, message)
