"""`--update`: converting only the runs that are new or have changed."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.convert.archived import Replacement, WaitingRuns, starts_with_file
from tbbridge.bridges.convert.digests import Digests, digest
from tbbridge.bridges.convert.growth import has_only_grown, marks_of
from tbbridge.bridges.convert.ledger import EVERYTHING, JobRecord, Ledger
from tbbridge.bridges.output.destination import is_service
from tbbridge.bridges.output.report import Report, RunReport
from tbbridge.bridges.output.writer import PreparedRun, Writer
from tbbridge.bridges.sources.jobs import Job, formats_of
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import Request
from tbbridge.errors import OutputError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.sinks import StagedRun
from tbbridge.model import PORTABLE, Run
from tbbridge.notices import Notice, NoticeKind, Relay, Reporter, losses_in
from tbbridge.storage import File, Output
from tbbridge.storage.backend import overlapped
from tbbridge.storage.locations import PRIVATE_PREFIX, identity

_FIRST_CHECKPOINT_SECONDS = 0.5
# The wait between checkpoints grows with their cost, which keeps them to about a twentieth of the time.
_WORK_PER_CHECKPOINT = 20


class _StartedJob(NamedTuple):
    job: Job
    origin: str
    record: JobRecord
    has_same_options: bool

    @property
    def has_kept_run(self) -> bool:
        return any(run.status == "kept" for run in self.record.runs)


class UpdatingWriter(Writer):
    """Skips the jobs that the ledger knows. Of the others, a run is written if it adds to the archived one."""

    def __init__(self, pipeline: Pipeline, target: Format, output: Output, report: Report, *, verify: bool) -> None:
        self._pipeline, self._force = pipeline, output.force
        output = output._replace(force=True, only_ours=not output.force)
        super().__init__(target, output, pipeline.context, report, verify=verify)
        # Each job since the last commit. A job's runs arrive together.
        self._unsaved: list[_StartedJob] = []
        self._intact: set[str] = set()  # the archived runs whose source has only grown
        self._waiting = WaitingRuns()
        self._records_made: list[JobRecord] = []
        self._losses_repeated: set[Notice] = set()
        self._notices_seen = 0
        self._next_checkpoint = time.monotonic() + _FIRST_CHECKPOINT_SECONDS
        stored = target.file_behind(output.location) if is_service(target, output.location) else output.location
        self._location = stored or output.location
        self._digests = Digests(pipeline.request, self._location, is_one_file=bool(target.suffixes))
        try:
            # A server has no place for a ledger; its sink tells for itself what it holds already.
            self._ledger_location = stored and self._ledger_place()
            self._ledger = Ledger.load(self._ledger_location, pipeline.reporter) if self._ledger_location else Ledger()
            self._old = self._old_file()
            self._reserve_stored_names()
            self._forget_what_was_touched()
            self._listed = {name for record in self._ledger.jobs.values() for name in record.files}
            self._by_source = {record.source: record for record in self._ledger.jobs.values()}
            self._known_losses = {loss for record in self._ledger.jobs.values() for loss in record.losses}
            if not self._force:
                pipeline.keep_only([job for job in pipeline.jobs if not self._skips(job)])
        except BaseException:
            self._sink.abort()
            raise

    def __exit__(self, *error: object) -> None:
        self._waiting.close()
        super().__exit__(*error)

    def _ledger_place(self) -> str:
        name = f"{PRIVATE_PREFIX}-update-{self.target.name}"
        # A store may have sections, such as experiments, whose runs have nothing to do with one another.
        is_store = not (self._sink.replaces_output or self._sink.stager)
        if is_store and (section := self.target.read_back_options(self.context.options)):
            name += f"-{digest(sorted(section.items()))[:8]}"
        if self.target.suffixes:
            return storage.join(storage.parent(self._location), f"{name}-{storage.base_name(self._location)}")
        return storage.join(self._location, name)

    def _old_file(self) -> File | None:
        """The one-file output that this update rewrites, if there is one yet."""
        file = storage.file_at(self._location) if self._sink.replaces_output else None
        if file is None or self.target.recognise(Probe(file, named=True)) is Match.OURS:
            return file
        self._need_force(f"{file.label}: tbbridge did not write this file")
        return None

    def _need_force(self, because: str) -> None:
        if not self._force:
            raise OutputError(f"{because}; pass --force to replace it")

    def _reserve_stored_names(self) -> None:
        for record in self._ledger.jobs.values():
            for run in record.runs:
                if run.stored_name is not None:
                    self._run_names.reserve(run.name, run.stored_name)

    def _forget_what_was_touched(self) -> None:
        """Drop the jobs whose output files have changed since."""
        stamps = self._digests.stamps() if self._ledger.jobs else {}
        self._ledger.jobs = {
            signature: record
            for signature, record in self._ledger.jobs.items()
            if record.files.items() <= stamps.items()
        }

    def _skips(self, job: Job) -> bool:
        record = self._ledger.jobs.get(self._digests.signature(job))
        # Pipes and services have no version, so nothing says that they are as they were.
        if record is None or not job.files or not all(file.version for file in (*job.files, *job.settings)):
            return False
        if (self.prepare.verify and not record.verified) or self._lacks_media(record, job):
            return False
        for run in record.runs:
            status = run.status if run.status == "empty" else "unchanged"
            self.report.runs.append(replace(run, status=status, source=job.label, replaced=False))
            self._pipeline.reserve(run.name, job)
        for loss in record.losses:
            if (loss.is_warning or self.prepare.verify) and loss not in self._losses_repeated:
                self._losses_repeated.add(loss)
                self._pipeline.reporter.add(loss)
        return True

    def _lacks_media(self, record: JobRecord, job: Job) -> bool:
        """Whether an earlier release left media behind that can cross now."""
        kinds, names = {kind for run in record.runs for kind in run.left_behind} & set(PORTABLE), formats_of([job])
        return any(
            all(formats.get(name).has_media and self.target.takes_media(kind, name) for name in names) for kind in kinds
        )

    def add(self, prepared: PreparedRun, job: Job | None = None) -> list[str]:
        assert job is not None
        if not self._unsaved or self._unsaved[-1].job is not job:  # hashing a job would visit all its files
            self._checkpoint_if_due()  # only between jobs, so that the ledger holds whole ones
            self._unsaved.append(self._start(job))
        files = super().add(prepared, job)
        record = self._unsaved[-1].record
        record.runs.append(prepared.account)
        if prepared.staged:
            record.files |= dict.fromkeys(list(map(self._digests.key_of, files)) or [EVERYTHING], "")
        return files

    def _met_new_damage(self) -> bool:
        """Whether damage was reported since the last call. A damaged file may look as if it had only grown."""
        notices = self._pipeline.reporter.notices
        recent, self._notices_seen = notices[self._notices_seen :], len(notices)
        return any(notice.kind is NoticeKind.DAMAGED and notice not in self._known_losses for notice in recent)

    def _start(self, job: Job) -> _StartedJob:
        record = self._digests.new_record(job)
        earlier = self._by_source.get(record.source, JobRecord())
        if not (self._force or self._met_new_damage()) and has_only_grown(job, earlier.marks):
            self._intact.update(run.name for run in earlier.runs if run.status != "empty")
        return _StartedJob(job, self._digests.origin(job), record, earlier.recipe == record.recipe)

    def _place(self, prepared: PreparedRun, name: str) -> list[str]:
        (account, staged, _), started = prepared, self._unsaved[-1]
        present, new = self._both_versions(staged._replace(name=name)) if isinstance(staged, StagedRun) else ({}, {})
        if new and present.keys() == new.keys() and all(_same_bytes(present[each], new[each]) for each in new):
            account.status = "unchanged"
            return super()._place(prepared, name)
        self._check_ownership(present.values())
        self._check_origin(account.name, started)
        account.replaced = bool(present)
        if not (self._force or (account.name in self._intact and started.has_same_options)):
            if self._old:
                self._waiting.put(name, prepared)
                return []
            if isinstance(staged, Run):
                self._keep_if_richer(self._sink.present_version(replace(staged, name=name)), prepared)
            else:
                self._keep_if(self._replacement(account).gives_up_by_files(present, new), account)
        return [] if account.status == "kept" else super()._place(prepared, name)

    def _both_versions(self, run: StagedRun) -> tuple[dict[str, File], dict[str, File]]:
        """The files that the output holds of a run, and the staged ones, by name."""
        present = {storage.base_name(file.location): file for file in self._sink.replaced_by(run)}
        staged = {name: storage.file_at(location) for name, location in run.files if present}
        return present, {name: file._replace(label=name) for name, file in staged.items() if file}

    def _check_ownership(self, present: Iterable[File]) -> None:
        for file in present:
            if self._digests.key_of(file.location) not in self._listed and not self.target.wrote(file):
                self._need_force(f"{file.label}: tbbridge did not write this file")

    def _check_origin(self, name: str, started: _StartedJob) -> None:
        """Refuse a run that came from another source. If that source is gone, it may have moved, so allow it."""
        earlier = self._ledger.origins.get(name, started.origin)
        if earlier == started.origin:
            return
        if earlier.startswith(os.pardir):
            earlier = os.path.relpath(os.path.join(identity(self._location), earlier))
            if not os.path.exists(earlier):
                return
        self._need_force(
            f"{started.job.label}: the run {name!r} in {storage.redact(self._location)} came from another "
            f"source ({earlier}); name this one with --as NAME PATH to keep both"
        )

    def _replacement(self, account: RunReport) -> Replacement:
        return Replacement(self.target, account.copied, may_rename=account.name in self._intact)

    def _keep_if_richer(self, old: Run | None, prepared: PreparedRun) -> None:
        account, new, _ = prepared
        assert isinstance(new, Run)
        if old:
            account.replaced = True
            self._keep_if(self._replacement(account).gives_up(old, new), account)

    def _keep_if(self, loss: str, account: RunReport) -> None:
        if loss:
            account.status, account.replaced = "kept", False
            self.context.reporter.notify(
                NoticeKind.LEFT_OUT,
                f"was not updated, since {self.report.output} would lose {loss}; add --force to replace it, "
                "or --rename-run to store the new version beside it",
                run=account.name,
            )

    def _checkpoint_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._next_checkpoint and self.checkpoint():
            self._save_ledger()
            cost = time.monotonic() - started
            self._next_checkpoint = time.monotonic() + max(_FIRST_CHECKPOINT_SECONDS, _WORK_PER_CHECKPOINT * cost)

    def finish(self, *, lacks_runs: bool) -> None:
        """An update keeps the earlier version of a run that failed, so it commits all the same."""
        if self._old and self.report.with_status("written"):
            self._carry_over(self._old)
        if self.report.with_status("written"):
            self.commit()
        if self.has_committed or self.report.with_status("unchanged"):
            self._save_ledger()

    def commit(self) -> None:
        """Losses that the sink reports while it commits name no run, so every unsaved job records them."""
        notices = self.context.reporter.notices
        earlier = len(notices)
        super().commit()
        for started in self._unsaved:
            started.record.losses += losses_in(notices[earlier:])

    def _carry_over(self, old: File) -> None:
        """A one-file output keeps the runs that it had, unless new versions take their place."""
        written = {run.stored_name: run for run in self.report.with_status("written")}
        reading = Relay(Reporter(), strict=True)
        for run in self.target.read(Input(self._location, (old,), named=True), Context(reading, {})):
            if run.name in written:
                written[run.name].replaced = True
            if waiting := self._waiting.take(run.name):
                self._keep_if_richer(run, waiting)
            if waiting and waiting.account.status == "written":
                super()._place(waiting, run.name)
            elif waiting or run.name not in written:
                super()._place(self.prepare.with_stored_tags(run, RunReport(run.name), self.context), run.name)
        for name in self._waiting.names():
            if waiting := self._waiting.take(name):
                super()._place(waiting, name)
        if lost := next((notice for notice in reading.notices if notice.is_warning), None):
            self._need_force(f"{old.label}: holds more than an update can carry over ({lost.message})")

    def _save_ledger(self) -> None:
        """Record the jobs that the last commit finished."""
        started, self._unsaved = self._unsaved, []
        if self._ledger_location is None or not started:
            return
        failed = {failure.job for failure in self._pipeline.failures}
        whole = [each for each in started if each.job not in failed and not each.has_kept_run]
        # An object store is slow to ask.
        mapping = overlapped if any(storage.is_url(each.job.label) for each in whole) else map
        for (job, _, record, _), marks in zip(whole, mapping(marks_of, [each.job for each in whole]), strict=True):
            record.losses += self._pipeline.losses.get(job, ())
            record.marks = marks
        finished = {self._digests.signature(each.job): each.record for each in whole}
        runs = [(run, each.origin) for each in started for run in each.record.runs]
        self._ledger.enter(finished, runs, self._digests.stamps())
        self._records_made += finished.values()
        self._ledger.save(self._ledger_location)

    def verify(self, request: Request) -> None:
        super().verify(request)
        for record in self._records_made:
            record.verified = True
        if self._ledger_location and self._records_made:
            self._ledger.save(self._ledger_location)


def _same_bytes(first: File, second: File) -> bool:
    return first.size == second.size and starts_with_file(first, second)
