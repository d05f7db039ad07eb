"""Staging the new files of an edit, which workers can do apart from one another."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tbbridge.errors import OutputError, reason
from tbbridge.storage import attributes, compression
from tbbridge.storage.files import File
from tbbridge.storage.local import LocalBackend
from tbbridge.storage.transaction import guards, journal, reopening
from tbbridge.storage.transaction.guards import shown
from tbbridge.storage.transaction.journal import Change, Fingerprint, JournalEntry, State

Chunks = Iterable[bytes | memoryview]


@contextlib.contextmanager
def editing(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"{label}: cannot edit: {reason(error)}; nothing was changed") from error


class Terms(NamedTuple):
    """What the drafts of one transaction share. `edit` is its name in the journals."""

    edit: str
    compounding: str
    force: bool
    offers_force: bool
    dry_run: bool


class EditDraft:
    """The changes to the folders of some files, staged but not made. It can be pickled, before and after the work.

    `paths` maps the files' locations to real paths, by which go the `refusals` for files that are being written and
    the `last_notes`. `cautions` has the labels of the files that each message is about.
    """

    def __init__(
        self, terms: Terms, paths: Mapping[str, str], refusals: Mapping[str, str], last_notes: Mapping[str, bytes]
    ) -> None:
        self._terms, self._paths = terms, paths
        self._refusals = {path: refusals[path] for path in paths.values() if path in refusals}
        self._last_notes = {path: last_notes[path] for path in paths.values() if path in last_notes}
        self.entries: dict[str, JournalEntry] = {}
        self.changes: dict[str, list[Change]] = {}
        self.originals: dict[str, File] = {}
        self.cautions: dict[str, list[str]] = {}

    def repeats_last_edit(self, file: File) -> bool:
        path = self._paths[file.location]
        with editing(file.label):
            return guards.is_repeat(path, self._terms.compounding, self._last_notes.get(path, b""))

    def replace(self, file: File, chunks: Chunks) -> int:
        """Stage new content for `file`, and return its size. A compressed file is compressed again."""
        with editing(file.label):
            path = self._claim(file)
            return self._stage(path, file, chunks, is_new=False)

    def create(self, name: str, chunks: Chunks, *, like: File) -> int:
        """Make a file beside `like`, with its permissions and owner. Returns the size."""
        _refuse_link(like)
        path = os.path.join(os.path.dirname(self._paths[like.location]), name)
        with editing(shown(path)):
            refuse_existing(path)
            return self._stage(path, like, chunks, is_new=True)

    def remove(self, file: File) -> None:
        _refuse_link(file)
        with editing(file.label):
            path = self._claim(file)
            if not self._terms.dry_run:
                self._record(path, journal.fingerprint(path), None)

    def _claim(self, file: File) -> str:
        """Check that `file` may be changed, and return its real path."""
        path = self._paths[file.location]
        refusal = self._writer_refusal(path)
        if refusal and self._terms.dry_run:
            self._caution(file, refusal)
        elif refusal:
            raise OutputError(f"{file.label}: {refusal}")
        if os.stat(path).st_nlink > 1:
            self._caution(file, "has other hard links; those outside this edit keep the old content")
        self.originals[path] = file
        return path

    def _writer_refusal(self, path: str) -> str | None:
        """Why the file must be left to a job that is writing it, if it must."""
        if path in self._refusals:
            return self._refusals[path]
        if not self._terms.force and (creator := reopening.running_creator(path)):
            way_on = "add --force" if self._terms.offers_force else "move the file away"
            return (
                f"process {creator.pid} ({creator.program}) created it and is still running, so it may log more; "
                f"try again when that job has ended, or {way_on} if the job has finished with this file"
            )
        return None

    def _caution(self, file: File, message: str) -> None:
        self.cautions.setdefault(message, []).append(file.label)

    def _entry(self, folder: str) -> JournalEntry:
        if folder not in self.entries:
            self.entries[folder] = JournalEntry(folder, self._terms.edit, State.STAGING)
            self.changes[folder] = []
            self.entries[folder].create()
        return self.entries[folder]

    def _record(self, path: str, before: Fingerprint | None, after: Fingerprint | None) -> None:
        folder, name = os.path.split(path)
        changes = self.changes[self._entry(folder).folder]
        changes.append(Change(len(changes), name, before, after))

    def _stage(self, path: str, like: File, chunks: Chunks, *, is_new: bool) -> int:
        folder, original = os.path.dirname(path), self._paths[like.location]
        if not os.access(folder, os.W_OK):
            raise OutputError(f"{shown(folder)}: is read-only; `tbbridge convert -o` can write to another folder")
        method = compression.compression_of(LocalBackend().read_at(original, 0, compression.MAGIC_SIZE))
        if method and not is_new:
            chunks = compression.compressed(chunks, method)
        if self._terms.dry_run:
            return sum(map(len, chunks))
        staged, after = self._entry(folder).staged(len(self.changes[folder])), Fingerprint()
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            for chunk in chunks:
                stream.write(chunk)
                after = after.extended(chunk)
        if lost := attributes.copy_attributes(original, staged, guards.edit_note(self._terms.compounding, after)):
            if not self._terms.force and (lost == "owner" or attributes.favours_group(original)):
                who = "its owner" if lost == "owner" else "a member of that group"
                or_force = ", or --force" if self._terms.offers_force else ""
                raise OutputError(f"{like.label}: its {lost} cannot be kept; edit as {who}{or_force}")
            self._caution(like, f"its {lost} could not be kept")
        self._record(path, None if is_new else journal.fingerprint(path), after)
        return after.size


def _refuse_link(file: File) -> None:
    if os.path.islink(file.location):
        raise OutputError(f"{file.label}: is a link, and this edit adds or removes files; edit where it points")


def refuse_existing(path: str) -> None:
    if os.path.lexists(path):
        raise OutputError(f"{shown(path)}: already exists, and this edit needs its name; move it away first")
