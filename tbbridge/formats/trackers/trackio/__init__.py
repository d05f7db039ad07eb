"""Trackio's store: `<project>.db`, and the JSON lines in `inbox/` that it writes instead on a network disk."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.formats.trackers.folders import above, files_below, listings_of
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.storage import File
from tbbridge.storage.files import SQLITE_MAGIC, file_at

_SCHEMA = lazy_regex(rb"run_name TEXT NOT NULL,\s*step INTEGER NOT NULL,\s*metrics TEXT NOT NULL")
_SCHEMA_BYTES = 1 << 20
_FRAGMENT = lazy_regex(rb'\{"v":1,"kind":"\w+","project":"((?:[^"\\]|\\.)*)","run":')
_FRAGMENT_START = 1 << 10


class Trackio(Format):
    name = "trackio"
    description = "Trackio's project databases"
    is_store = True
    is_binary = True
    holds_hparams = True

    def recognise(self, probe: Probe) -> Match:
        if not probe.head.startswith(SQLITE_MAGIC):
            return Match.CERTAIN if _FRAGMENT.match(probe.head) else Match.NO
        # While the first run of a project lasts, even the tables are only in the write-ahead log.
        files = filter(None, (probe.file, file_at(_beside(probe.file, f"{probe.name}-wal"))))
        with contextlib.suppress(SourceError):  # the log may have gone since
            if any(_SCHEMA.search(file.head(_SCHEMA_BYTES)) for file in files):
                return Match.CERTAIN
        if storage.is_url(probe.file.location) or probe.file.is_compressed:
            return Match.NO
        from tbbridge.storage.sqlite import definitions_in

        # An upgrade of Trackio moves the definitions to the end of a large database.
        definitions = definitions_in(probe.file.location)
        if definitions is None:
            return Match.POSSIBLE if probe.named else Match.NO  # so that the damage is told
        return Match.CERTAIN if _SCHEMA.search(definitions) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """An input for each project: its database if it has one, its fragments, then what is not read."""
        databases = [file for file in recognised if not _is_fragment(file)]
        fragments = [file for file in recognised if _is_fragment(file)]
        waiting = list(fragments)
        for inbox in dict.fromkeys(_beside(file, "inbox") for file in databases):
            if inbox not in folders:  # the database was given by its path, or has no inbox
                waiting += [file for files in listings_of(inbox).values() for file in files if _is_fragment(file)]
        projects, inputs = _by_project(waiting), {}
        for database in databases:
            folder, project = storage.parent(database.location), database.name.removesuffix(".db")
            files = [database, *projects.pop((folder, project), ())]
            files += [file for file in folders[folder] if file.name in (f"{project}.db-wal", f"{project}.db-shm")]
            inputs[folder, project] = Input(database.location, tuple(files))
        for (folder, project), files in projects.items():
            if files[0] in fragments:
                inputs[folder, project] = Input(storage.join(folder, project), tuple(files), is_folder=True)
        media = files_below(itertools.starmap(_media, inputs), folders)
        return [each._replace(files=(*each.files, *media[_media(*key)])) for key, each in inputs.items()]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.trackers.trackio.reader import read_project

        database = None if source.is_folder else source.files[0]
        fragments = [file for file in source.files if _is_fragment(file) and _project_of(file) is not None]
        return read_project(database, fragments, storage.redact(source.location), context.reporter)


def _is_fragment(file: File) -> bool:
    return file.name.endswith(".jsonl")


def _beside(file: File, name: str) -> str:
    return storage.join(storage.parent(file.location), name)


def _media(folder: str, project: str) -> str:
    return storage.join(storage.join(folder, "media"), project)


def _project_of(fragment: File) -> str | None:
    """The project as Trackio spells it in the names of files."""
    found = _FRAGMENT.match(fragment.head(_FRAGMENT_START))
    return (re.sub(r"[^\w-]", "", found[1].decode(errors="replace")) or "default") if found else None


def _by_project(fragments: Sequence[File]) -> dict[tuple[str, str], list[File]]:
    """By the store's folder and the project. Each process writes to a folder `inbox/<process>`."""
    projects: dict[tuple[str, str], list[File]] = {}
    for folder, files in by_folder(fragments).items():
        projects.setdefault((above(folder, 2), _project_of(files[0]) or "default"), []).extend(files)
    return projects


FORMAT = Trackio()
