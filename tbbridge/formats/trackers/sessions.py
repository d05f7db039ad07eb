"""Trackers that keep each offline session as a few JSON files, in a zip or in a folder."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from tbbridge import storage
from tbbridge.errors import MALFORMED, DamageError, SourceError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.formats.trackers.folders import Path, by_path, files_below
from tbbridge.formats.trackers.lines import read_json_lines
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import listed

if TYPE_CHECKING:
    from tbbridge.formats.trackers.rows import Rows

_ZIP_MAGIC, _EMPTY_ZIP_MAGIC = b"PK\3\4", b"PK\5\6"
#: The end of a zip, which lists its members. This is room for 100,000 of them.
_ZIP_LISTING_SIZE = 8 << 20


class OfflineSession(NamedTuple):
    """The files of one process: a zip alone, or the members of a folder."""

    label: str
    files: Sequence[File]

    @contextlib.contextmanager
    def open(self, name: str, reporter: Reporter) -> Iterator[IO[bytes] | None]:
        """The member of this name, or None if there is none."""
        if not _is_zip(self.files[0]):
            file = next((file for file in self.files if file.name == name), None)
            with file.open(reporter) if file else contextlib.nullcontext() as stream:
                yield stream
            return
        from tbbridge.storage.zips import opened_zip

        with opened_zip(self.files[0], reporter) as archive:
            if not archive.namelist():
                raise SourceError(f"{self.label}: is empty, since its training still runs or was killed")
            with archive.open(name) if name in archive.namelist() else contextlib.nullcontext() as packed:
                yield packed

    def document(self, name: str, reporter: Reporter) -> dict[str, Any]:
        """The JSON object in a member. Empty if it is missing or, with a warning, malformed."""
        with self.open(name, reporter) as stream:
            try:
                return {**json.load(stream)} if stream else {}
            except MALFORMED:
                reporter.notify(NoticeKind.DAMAGED, f"its {name} is cut short or is no JSON object", path=self.label)
                return {}

    def read_lines(self, name: str, take: Callable[[Any], None], reporter: Reporter) -> None:
        with self.open(name, reporter) as stream:
            read_json_lines(stream or (), take, f"{self.label}/{name}", reporter)


class SessionStart(NamedTuple):
    """Sessions with one `run_id` are one run, resumed. With one `time` as well, they are copies of one session."""

    time: float
    run_id: str


class SessionFormat(Format):
    """All sessions that lie side by side are one input, so that copies and resumed runs are known as such."""

    is_store = True
    holds_hparams = True
    #: The names that the client gives a zip.
    zip_name: re.Pattern[str]
    #: The members that are read, each with bytes that its start has.
    members: Mapping[str, re.Pattern[bytes]]

    def is_upload(self, path: Path) -> bool:
        """Whether a file below the folder of a session was uploaded, and so is no log of its own."""
        raise NotImplementedError

    def start_of(self, session: OfflineSession) -> SessionStart:
        raise NotImplementedError

    def read_run(self, run_id: str, sessions: Sequence[OfflineSession], rows: Rows, reporter: Reporter) -> Run:
        raise NotImplementedError

    def looks_for(self, name: str) -> bool:
        return self.zip_name.fullmatch(name) is not None

    def recognise(self, probe: Probe) -> Match:
        """A zip under another name is opened as a folder, and so recognised by its members."""
        if mark := self.members.get(probe.name):
            return Match.CERTAIN if mark.search(probe.head) else Match.NO
        if not self.looks_for(probe.name):
            return Match.NO
        if probe.head.startswith(_ZIP_MAGIC):
            ends = probe.head + probe.file.tail(_ZIP_LISTING_SIZE)
            at_top = (rb"(?<!/)" + re.escape(name.encode()) for name in self.members)
            return Match.CERTAIN if any(re.search(member, ends) for member in at_top) else Match.NO
        return Match.CERTAIN if probe.head.startswith(_EMPTY_ZIP_MAGIC) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        homes, unpacked = (
            by_folder(filter(_is_zip, recognised)),
            by_folder(file for file in recognised if not _is_zip(file)),
        )
        for folder, below in files_below(unpacked, folders).items():
            is_among_sessions = storage.parent(folder) in folders or self.looks_for(f"{storage.base_name(folder)}.zip")
            files = homes.setdefault(storage.parent(folder) if is_among_sessions else folder, [])
            files += [*unpacked[folder], *(file for file in folders[folder] if file.name in self.members)]
            files += [file for path, file in by_path(below, folder).items() if self.is_upload(path)]
        return [Input(home, tuple(dict.fromkeys(files)), is_folder=True) for home, files in homes.items()]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.trackers.rows import Rows

        sessions = self._sessions_of(source)
        starts: dict[SessionStart, OfflineSession] = {}
        for session in sessions:
            with _on_to_the_next(context.reporter, is_alone=len(sessions) == 1):
                starts.setdefault(self.start_of(session), session)
        runs: dict[str, list[OfflineSession]] = {}
        for start in sorted(starts):
            runs.setdefault(start.run_id, []).append(starts[start])
        rows = Rows(sessions[0].label if len(sessions) == 1 else storage.redact(source.location), context.reporter)
        for run_id, parts in runs.items():
            with _on_to_the_next(context.reporter, is_alone=len(runs) == 1):
                yield self.read_run(run_id, parts, rows, context.reporter)
            rows.discard()
        rows.report()

    def _sessions_of(self, source: Input) -> list[OfflineSession]:
        """Folders come first, since the client may have written on after it packed one."""
        # Uploaded files, which may have any name, lie further down.
        paths = by_path(source.files, source.location)
        unpacked = by_folder(file for path, file in paths.items() if len(path) <= 2 and file.name in self.members)
        sessions = [OfflineSession(storage.redact(folder), files) for folder, files in unpacked.items()]
        sessions += [
            OfflineSession(file.label, [file]) for path, file in paths.items() if len(path) == 1 and _is_zip(file)
        ]
        if not sessions:
            expected = f"a zip, or a folder with {listed(self.members)}"
            raise SourceError(f"{source.files[0].label}: is no offline session of {self.name}, which is {expected}")
        return sessions


def _is_zip(file: File) -> bool:
    return file.name.lower().endswith(".zip")


@contextlib.contextmanager
def _on_to_the_next(reporter: Reporter, *, is_alone: bool) -> Iterator[None]:
    """One unreadable session among several costs a warning."""
    try:
        yield
    except SourceError as error:
        if is_alone or isinstance(error, DamageError):
            raise
        reporter.notify(NoticeKind.DAMAGED, str(error))
