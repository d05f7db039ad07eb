"""Handing transformed runs to a sink, and keeping the account of it."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.output.names import LegalNames, RenameNotices, map_tags
from tbbridge.bridges.output.report import Report, RunReport
from tbbridge.bridges.output.verify import RunPrint, fingerprint
from tbbridge.bridges.sources.jobs import absolute
from tbbridge.formats.base import Context, Format
from tbbridge.formats.sinks import FileSink, FolderSink, Sink, StagedRun, Stager
from tbbridge.model import Content, Run
from tbbridge.storage import Output
from tbbridge.storage.staging import writing


class Parcel(NamedTuple):
    """A run made ready for a sink. `load` is None for a run that holds nothing that the target can take."""

    account: RunReport
    load: Run | StagedRun | None
    print: RunPrint | None = None


@dataclass(frozen=True)
class Packer:
    """Does all that a worker can do for a run. With a `stager`, that includes writing its files."""

    to_format: str
    stager: Stager | None
    verify: bool

    def __call__(self, run: Run, context: Context) -> Parcel:
        target = formats.get(self.to_format)
        account = RunReport(run.name, curves=len(run.series), points=run.points, left_behind=count_media(run.contents))
        if run.hparams and not target.holds_hparams:
            account.left_behind["hparam"] = len(run.hparams)
        if not run.points and not (run.hparams and target.holds_hparams):
            account.status = "empty"
            return Parcel(account, None)
        account.renamed = map_tags(run.series, target)
        if account.renamed:
            run = replace(run, series={account.renamed.get(tag, tag): series for tag, series in run.series.items()})
        load = self.stager(run, context) if self.stager else run
        return Parcel(account, load, fingerprint(run, target) if self.verify else None)


def count_media(contents: Iterable[Content]) -> dict[str, int]:
    """Records other than scalars, by kind."""
    counts = collections.Counter[str]()
    for content in contents:
        if content.kind != "scalar":
            counts[content.kind] += content.records
    return dict(counts)


class Delivery:
    """An open sink. As a context manager it aborts, unless `commit` was reached."""

    def __init__(
        self, target: Format, output: Output, context: Context, report: Report | None = None, *, verify: bool = False
    ) -> None:
        self.output = output
        self.report = report or Report(storage.redact(output.location), target.name, notices=context.reporter.notices)
        self.prints: dict[str, RunPrint] = {}
        self._run_names = LegalNames(target.legal_run, target.name_key)
        self._rename_notices = RenameNotices(target, context.reporter)
        self._is_open = True
        self.has_committed = False
        with writing(output.location):
            self.sink: Sink = target.open_sink(output, context)
        is_file = isinstance(self.sink, FileSink) and output.location != storage.STANDARD_STREAM
        self.replaces_file = bool(is_file and output.force and (old := storage.stat(output.location)) and old.size > 0)
        stager = self.sink.stager if isinstance(self.sink, FolderSink) else None
        self.pack = Packer(
            target.name, stager and stager._replace(staging_folder=absolute(stager.staging_folder)), verify
        )

    def __enter__(self) -> Delivery:
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_open:
            self.sink.abort()

    def add(self, parcel: Parcel, source: str | None = None) -> list[str]:
        """Returns the files that the run will have to itself, if any."""
        account, load = parcel.account, parcel.load
        account.source = source
        self.report.runs.append(account)
        if load is None:
            return []
        name = account.stored_name = self._run_names.claim(account.name)
        self._rename_notices.say("run", {account.name: name})
        self._rename_notices.say("tag", account.renamed)
        if parcel.print:
            self.prints[name] = parcel.print
        with writing(self.output.location):
            if isinstance(load, StagedRun):
                assert isinstance(self.sink, FolderSink)
                return self.sink.place(load._replace(name=name), keep_present=account.status == "unchanged")
            self.sink.add(replace(load, name=name))
        if self.sink.held_already(name):
            account.status = "unchanged"
        return []

    def reserve(self, run: str) -> None:
        """Keep the stored name of a run that is in the output already."""
        self._run_names.claim(run)

    def checkpoint(self) -> bool:
        with writing(self.output.location):
            done = self.sink.checkpoint()
        self.has_committed |= done
        return done

    def commit(self) -> None:
        with writing(self.output.location):
            self.sink.commit()
        self._is_open, self.has_committed = False, True
