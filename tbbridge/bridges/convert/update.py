"""`--update`: converting only the runs that are new or have changed."""

from __future__ import annotations

import hashlib
import os
import time
from dataclasses import replace

from tbbridge import __version__, storage
from tbbridge.bridges.convert.ledger import JobRecord, Ledger
from tbbridge.bridges.output.destination import is_service
from tbbridge.bridges.output.report import Report, RunReport
from tbbridge.bridges.output.writer import PreparedRun, Writer
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import Request
from tbbridge.errors import OutputError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.sinks import StagedRun
from tbbridge.notices import Notice, NoticeKind, Relay, Reporter, losses_in
from tbbridge.storage import File, Output
from tbbridge.storage.locations import PRIVATE_PREFIX, identity, segments
from tbbridge.wording import counted, listed

_FIRST_CHECKPOINT_SECONDS = 0.5
# The wait between checkpoints grows with their cost, which keeps them to about a twentieth of the time.
_WORK_PER_CHECKPOINT = 20
# Stands for the whole output, where runs have no files to themselves.
_EVERYTHING = ""


class UpdatingWriter(Writer):
    """Skips the jobs that the ledger knows. Of the others, runs that come out the same are left alone."""

    def __init__(self, pipeline: Pipeline, target: Format, output: Output, report: Report, *, verify: bool) -> None:
        self._pipeline, self._force = pipeline, output.force
        output = output._replace(force=True, only_ours=not output.force)
        super().__init__(target, output, pipeline.context, report, verify=verify)
        # Each job since the last commit, with its origin. A job's runs arrive together.
        self._unsaved: list[tuple[Job, str, JobRecord]] = []
        self._records_made: list[JobRecord] = []
        self._losses_repeated: set[Notice] = set()
        self._next_checkpoint = time.monotonic() + _FIRST_CHECKPOINT_SECONDS
        stored = target.file_behind(output.location) if is_service(target, output.location) else output.location
        self._location = stored or output.location
        try:
            # A server has no place for a ledger; its sink tells for itself what it holds already.
            self._ledger_location = stored and self._ledger_place()
            self._ledger = Ledger.load(self._ledger_location, pipeline.reporter) if self._ledger_location else Ledger()
            self._old = self._old_file()
            self._known_runs = set(self._ledger.origins)
            self._forget_what_was_touched()
            self._listed = {name for record in self._ledger.jobs.values() for name in record.files}
            if not self._force:
                pipeline.keep_only([job for job in pipeline.jobs if not self._skips(job)])
        except BaseException:
            self._sink.abort()
            raise

    def _ledger_place(self) -> str:
        name = f"{PRIVATE_PREFIX}-update-{self.target.name}"
        # A store may have sections, such as experiments, whose runs have nothing to do with one another.
        is_store = not (self._sink.replaces_output or self._sink.stager)
        if is_store and (section := self.target.read_back_options(self.context.options)):
            name += f"-{_digest(sorted(section.items()))[:8]}"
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

    def _stamps(self) -> dict[str, str]:
        """Each output file's size and version, and a digest of all. One walk, as an object store is slow to ask."""
        if self.target.suffixes:
            files = [file for file in [storage.file_at(self._location)] if file]
        else:
            files = [file for folder in storage.walk(self._location, Reporter()) for file in folder.files]
        stamps = {
            self._relative(file.location): f"{file.size} {file.version}"
            for file in files
            if not file.name.startswith(PRIVATE_PREFIX)
        }
        return stamps | {_EVERYTHING: _digest(sorted(stamps.items()))}

    def _relative(self, location: str) -> str:
        return "/".join(segments(location)[len(segments(self._location)) :])

    def _forget_what_was_touched(self) -> None:
        """Drop the jobs whose output files have changed since."""
        stamps = self._stamps() if self._ledger.jobs else {}
        self._ledger.jobs = {
            signature: record
            for signature, record in self._ledger.jobs.items()
            if record.files.items() <= stamps.items()
        }

    def _signature(self, job: Job) -> str:
        request = self._pipeline.request
        parts = [
            (part.format, part.name, part.tag_prefix, [(f.name, f.size, f.version) for f in part.input.files])
            for part in job.parts
        ]
        options = sorted({**request.plan.options, **request.format_options}.items())
        return _digest((__version__, request.strict, options, self._origin(job), parts))

    def _origin(self, job: Job) -> str:
        """Where the job comes from: relative to the output where both are local, so that they can move together."""
        source = job.parts[0].input
        if any(not file.version for file in source.files):
            return job.label
        if storage.is_url(source.location) or storage.is_url(self._location):
            return storage.redact(identity(source.location))
        return os.path.relpath(identity(source.location), identity(self._location))

    def _skips(self, job: Job) -> bool:
        record = self._ledger.jobs.get(self._signature(job))
        # Pipes and services have no version, so nothing says that they are as they were.
        if record is None or not job.files or not all(file.version for file in job.files):
            return False
        if self.prepare.verify and not record.verified:
            return False
        for run in record.runs:
            status = run.status if run.status == "empty" else "unchanged"
            self.report.runs.append(replace(run, status=status, source=job.label, replaced=False))
            self._pipeline.reserve(run.name, job)
            if status == "unchanged":
                self._run_names.claim(run.name)
        for loss in record.losses:
            if (loss.is_warning or self.prepare.verify) and loss not in self._losses_repeated:
                self._losses_repeated.add(loss)
                self._pipeline.reporter.add(loss)
        return True

    def add(self, prepared: PreparedRun, job: Job | None = None) -> list[str]:
        assert job is not None
        if not self._unsaved or self._unsaved[-1][0] is not job:  # hashing a job would visit all its files
            self._checkpoint_if_due()  # only between jobs, so that the ledger holds whole ones
            self._unsaved.append((job, self._origin(job), JobRecord()))
        _, origin, record = self._unsaved[-1]
        account = prepared.account
        if isinstance(prepared.staged, StagedRun):
            self._compare_with_present(prepared.staged, account)
        if account.status == "written" and (earlier := self._ledger.origins.get(account.name, origin)) != origin:
            if earlier.startswith(os.pardir):
                earlier = os.path.relpath(os.path.join(identity(self._location), earlier))
            self._need_force(
                f"{job.label}: the run {account.name!r} in {storage.redact(self._location)} came from another source "
                f"({earlier}); name this one with --as NAME PATH to keep both"
            )
        files = super().add(prepared, job)
        record.runs.append(account)
        if prepared.staged:
            self._ledger.origins[account.name] = origin
            record.files |= dict.fromkeys(list(map(self._relative, files)) or [_EVERYTHING], "")
        return files

    def _compare_with_present(self, run: StagedRun, account: RunReport) -> None:
        present = {storage.base_name(file.location): file for file in self._sink.replaced_by(run)}
        if present.keys() == dict(run.files).keys() and all(
            _same_bytes(present[name], storage.file_at(staged)) for name, staged in run.files
        ):
            account.status = "unchanged"
            return
        for file in present.values():
            if self._relative(file.location) not in self._listed and not self.target.wrote(file):
                self._need_force(f"{file.label}: tbbridge did not write this file")
        account.replaced = bool(present)

    def _checkpoint_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._next_checkpoint and self.checkpoint():
            self._save_ledger()
            cost = time.monotonic() - started
            self._next_checkpoint = time.monotonic() + max(_FIRST_CHECKPOINT_SECONDS, _WORK_PER_CHECKPOINT * cost)

    def finish(self, *, lacks_runs: bool) -> None:
        """An update keeps the earlier version of a run that failed, so it commits all the same."""
        written = self.report.with_status("written")
        if self._old and written:
            self._carry_over(self._old, {run.stored_name: run for run in written})
        if not self._force and (unknown := [r.name for r in written if r.replaced and r.name not in self._known_runs]):
            self.context.reporter.notify(
                NoticeKind.CAUTION,
                f"replaced {counted(len(unknown), 'run')} that no earlier --update had recorded ({listed(unknown)})",
                path=storage.redact(self._location),
            )
        if written:
            self.commit()
        if written or self.report.with_status("unchanged"):
            self._save_ledger()

    def commit(self) -> None:
        """A sink may tell only now what it could not keep, and not of which run."""
        notices = self.context.reporter.notices
        earlier = len(notices)
        super().commit()
        for _, _, record in self._unsaved:
            record.losses += losses_in(notices[earlier:])

    def _carry_over(self, old: File, written: dict[str | None, RunReport]) -> None:
        """A one-file output keeps the runs that it had, unless they were converted again."""
        reading = Relay(Reporter(), strict=True)
        for run in self.target.read(Input(self._location, (old,), named=True), Context(reading, {})):
            if run.name in written:
                written[run.name].replaced = True
            else:
                self._place(self.prepare.with_stored_tags(run, RunReport(run.name), self.context), run.name)
        if lost := next((notice for notice in reading.notices if notice.is_warning), None):
            self._need_force(f"{old.label}: holds more than an update can carry over ({lost.message})")

    def _save_ledger(self) -> None:
        """After a commit: record the jobs that it finished, in place of those that gave the same runs before."""
        failed = {failure.job for failure in self._pipeline.failures}
        for job, _, record in self._unsaved:
            record.losses += self._pipeline.losses.get(job, ())
        finished = {self._signature(job): record for job, _, record in self._unsaved if job not in failed}
        self._unsaved = []
        if self._ledger_location is None or not finished:
            return
        stamps, ledger = self._stamps(), self._ledger
        fresh = {run.name for record in finished.values() for run in record.runs}
        ledger.jobs = {key: job for key, job in ledger.jobs.items() if fresh.isdisjoint(run.name for run in job.runs)}
        shared = [record for record in ledger.jobs.values() if _EVERYTHING in record.files]
        for record in (*finished.values(), *shared):
            record.files = {name: stamps.get(name, "") for name in record.files}
        ledger.jobs |= finished
        self._records_made += finished.values()
        ledger.save(self._ledger_location)

    def verify(self, request: Request) -> None:
        super().verify(request)
        for record in self._records_made:
            record.verified = True
        if self._ledger_location and self._records_made:
            self._ledger.save(self._ledger_location)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _same_bytes(first: File, second: File | None) -> bool:
    if second is None or first.size != second.size:
        return False
    with first.open(Reporter()) as one, second.open(Reporter()) as other:
        return all(block == other.read(len(block)) for block in iter(lambda: one.read(1 << 20), b""))
