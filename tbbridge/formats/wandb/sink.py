"""Writing offline runs, for the user to `wandb sync`."""

from __future__ import annotations

import contextlib

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.base import Format
from tbbridge.formats.conventions.steps import LARGEST_STEP
from tbbridge.formats.inputs import Context
from tbbridge.formats.sinks import FolderSink, Sink, StagedRun
from tbbridge.formats.wandb.client import OfflineClient
from tbbridge.formats.wandb.content import as_config, config_keys, config_value, id_of
from tbbridge.formats.wandb.layout import OWN_FILE, SYNCED_MARK, belongs_to_run, folder_name
from tbbridge.formats.wandb.reader import read_own_run
from tbbridge.model import Run, RunFiles
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, Output
from tbbridge.wording import command_line, listed


class WandbSink(Sink):
    """Has no stager, since each worker would start a client of its own."""

    def __init__(self, format: Format, output: Output, context: Context) -> None:
        self._format = format
        self._output, self._context, self._reporter = output, context, context.reporter
        self._client = OfflineClient()
        self._folders = FolderSink(output, context, self._encode, belongs_to_run)
        self._unchanged: set[str] = set()
        self._has_written = False

    def _encode(self, run: Run, context: Context) -> RunFiles:
        return [(OWN_FILE, self._client.record(run))]

    def _present_files(self, name: str) -> list[File]:
        return self._folders.replaced_by(StagedRun(folder_name(name), []))

    def _read_present(self, name: str, reporter: Reporter) -> Run | None:
        files = filter(self._format.wrote, self._present_files(name))
        return next((read_own_run(file, reporter) for file in files), None)

    def present_version(self, run: Run) -> Run | None:
        return self._read_present(run.name, Reporter())

    def add(self, run: Run) -> None:
        curves = {tag: self._format.precision.apply(series) for tag, series in run.series.items() if len(series)}
        stored = Run(run.name, curves, as_config(run.hparams))
        self._report_changes(run)
        if self._holds(stored):
            self._unchanged.add(run.name)
            return
        present = self._present_files(run.name)
        for file in present:
            self._output.check_replaceable(file.location, "already holds this run, with other data")
        self._folders.place(self._folders.stager(stored, self._context)._replace(name=folder_name(run.name)))
        self._has_written = True
        if any(file.name == SYNCED_MARK for file in present):
            message = "has changed since it was synced; W&B will get it as a new run, so delete the old one there"
            self._reporter.notify(NoticeKind.CAUTION, message, run=run.name)

    def _holds(self, run: Run) -> bool:
        """Whether the output has the run as it is. No two files of the client are equal, so the content decides."""
        faults = Reporter()
        with contextlib.suppress(SourceError):
            if present := self._read_present(run.name, faults):
                return not faults.notices and id_of(present) == id_of(run)
        return False

    def _report_changes(self, run: Run) -> None:
        if tags := [
            tag for tag, series in run.series.items() if (abs(series.steps.astype(float)) > LARGEST_STEP).any()
        ]:
            message = f"W&B may round the steps of {listed(tags)}, which pass 2^53; the file holds them exactly"
            self._reporter.notify(NoticeKind.CAUTION, message, run=run.name)
        for name, key in config_keys(run.hparams).items():
            message = f"wandb cannot hold the hparam {name!r}; written as {key!r}"
            if key != name and message not in self._reporter.said_once:
                self._reporter.said_once.add(message)
                self._reporter.notify(NoticeKind.RENAMED, message)
        if names := [name for name, value in run.hparams.items() if config_value(value) != value]:
            message = f"hparams that W&B cannot hold as they are, such as NaN, are written as text: {listed(names)}"
            self._reporter.notify(NoticeKind.PRECISION, message, run=run.name)

    def held_already(self, run: str) -> bool:
        return run in self._unchanged

    def checkpoint(self) -> bool:
        return self._folders.checkpoint()

    def commit(self) -> None:
        self._client.close()
        self._folders.commit()
        if self._has_written:
            folder = "FOLDER" if storage.is_url(self._output.location) else command_line(self._output.location)
            self._reporter.notify(
                NoticeKind.ADVICE,
                f"nothing was uploaded; `wandb sync --project NAME {folder}/offline-run-*` does that. "
                "Points keep their times, but W&B will give the conversion's date and duration as each run's",
            )

    def abort(self) -> None:
        try:
            self._client.close()
        finally:
            self._folders.abort()
