"""The runs of one store."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator

from tbbridge import storage
from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.formats.conventions.settings import read_settings
from tbbridge.formats.inputs import HEAD_SIZE, Context, Input
from tbbridge.formats.trackers.folders import Path, by_path
from tbbridge.formats.trackers.rows import Rows
from tbbridge.formats.trackers.swanlab.curve_files import Names, names_by_run_folder, slices_by_folder, values_in
from tbbridge.formats.trackers.swanlab.layout import DATABASE, RUN_ENTRIES, SUFFIX
from tbbridge.formats.trackers.swanlab.records import RecordFile
from tbbridge.formats.trackers.swanlab.values import Value
from tbbridge.model import HParam, Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted, listed

_SYSTEM_PREFIX = "__swanlab__"
_PRINTED_NAME = re.compile(rb"\] Experiment_name: ([^\r\n]+)")


def read_runs(source: Input, context: Context) -> Iterator[Run]:
    label = storage.redact(source.location) if source.is_folder else source.files[0].label
    rows = Rows(label, context.reporter)
    runs: list[list[_Session]] = []
    for session in _sessions(source, context.reporter):
        if earlier := next((run for run in reversed(runs) if session.resumes(run[-1])), None):
            earlier.append(session)
        else:
            runs.append([session])
    if not runs:
        database = storage.redact(storage.join(source.location, DATABASE))
        raise NoCurvesError(f"{database}: holds only the names of SwanLab's runs, and no run's folder is beside it")
    for sessions in runs:
        try:
            settings = _add_sessions(sessions, rows, context)
        except SourceError as error:
            # A transfer that failed may work next time, so it must not pass for a smaller store.
            if len(runs) == 1 or storage.is_url(source.location):
                raise
            context.reporter.notify(NoticeKind.UNREADABLE, f"{error}; its run is left out")
            rows.discard()
            continue
        # Folders sort by their start, so a later namesake does not change the name of an earlier run.
        yield rows.run(sessions[0].name, settings, sessions[0].folder.removeprefix("run-"))
    rows.report()


def _add_sessions(sessions: list[_Session], rows: Rows, context: Context) -> dict[str, HParam]:
    """Add the values of one run to `rows`, and return its settings."""
    settings: dict[str, HParam] = {}
    for session in sessions:
        for tag, step, time, data, kind in session.values(rows, context.reporter):
            if tag.startswith(_SYSTEM_PREFIX):
                rows.count("", "system")
            elif kind:
                rows.count(tag, kind)
            else:
                rows.add(tag, step, time, data)
        if config := session.files.get(("files", "config.yaml")):
            settings |= read_settings(config, context)
    return settings


def _sessions(source: Input, reporter: Reporter) -> Iterator[_Session]:
    if not source.is_folder:
        yield _Session("", {(SUFFIX,): source.files[0]}, Names())
        return
    folders: dict[str, dict[Path, File]] = {}
    names: dict[str, Names] = {}
    for path, file in sorted(by_path(source.files, source.location).items()):
        if path == (DATABASE,):
            names = names_by_run_folder(file, reporter)
        elif len(path) > 1 and path[0] not in RUN_ENTRIES:
            folders.setdefault(path[0], {})[path[1:]] = file
        elif not path[0].startswith(DATABASE):  # the run's folder is the top of an archive
            folders.setdefault("", {})[path] = file
    for folder, files in folders.items():
        yield _Session(folder, files, names.get(folder, Names()))


class _Session:
    """One folder, which holds a run, or its part from one resumption to the next."""

    def __init__(self, folder: str, files: dict[Path, File], names: Names) -> None:
        self.folder, self.files, self._names = folder, files, names
        self._record_files = [file for path, file in files.items() if path[0].endswith(SUFFIX)]
        self._start = self._skim(most_values=1)[0]
        name = names.run or (self._start and self._start.name) or self._printed_name()
        self.name = name.strip("/") or folder  # Hugging Face's Trainer names a run by its output path

    def resumes(self, earlier: _Session) -> bool:
        """An equal id is not enough: before 0.8 it came from the training's generator, so one seed gave one id."""
        if not (self._start and earlier._start and self._start.id and self._start.id == earlier._start.id):
            return False
        if self._start.may_resume or self.name != earlier.name:
            return self._start.may_resume
        before, after = earlier._skim()[1], self._skim(most_values=1)[1]
        return bool(before and after) and after[0] > max(before)

    def _skim(self, most_values: int | None = None) -> tuple[RecordFile | None, list[int]]:
        """The record file after its first values, and their steps. Faults are told when it is read in full."""
        if not self._record_files:
            return None, []
        record_file, steps = RecordFile(self._record_files[0], Rows("", Reporter()), Reporter()), []
        with contextlib.suppress(SourceError):
            values = (value for value in record_file.values() if not value.tag.startswith(_SYSTEM_PREFIX))
            steps = [value.step for value in itertools.islice(values, most_values)]
        return record_file, steps

    def _printed_name(self) -> str:
        output = self.files.get(("output.log",))
        found = output and _PRINTED_NAME.search(output.head(HEAD_SIZE))
        return found[1].decode(errors="replace") if found else ""

    def values(self, rows: Rows, reporter: Reporter) -> Iterator[Value]:
        """The values in the record file, then any others in `logs`, since a crash loses the end of the record file."""
        slices = slices_by_folder(self.files)
        recorded: set[tuple[str, int]] = set()
        for file in self._record_files:
            record_file = RecordFile(file, rows, reporter)
            for value in record_file.values():
                if slices:
                    recorded.add(value[:2])
                yield value
            if record_file.is_finished:
                return
        rows.pass_over("console log", count=sum(path[0] == "console" for path in self.files if not recorded))
        if unnamed := [folder for folder in slices if folder.isdecimal() and folder not in self._names.tags]:
            outcome = "are left out, though they may hold the last points" if recorded else "are named by number"
            message = (
                f"{counted(len(unnamed), 'folder')} in logs ({listed(unnamed)}) {outcome}: "
                f"their names belong in {DATABASE}, beside the run's folder"
            )
            reporter.notify(NoticeKind.LEFT_OUT, message, run=self.name)
        for folder, files in slices.items():
            tag, kind = self._names.tags.get(folder, (folder, ""))
            for file in () if recorded and folder in unnamed else files:
                yield from (value for value in values_in(file, tag, kind, reporter) if value[:2] not in recorded)
