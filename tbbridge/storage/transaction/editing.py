"""One edit: stage every file, then swap them all under a journal."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from tbbridge.errors import OutputError, TbbridgeError, reason
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import attributes, compression
from tbbridge.storage.files import File
from tbbridge.storage.local import LocalBackend, flush_paths
from tbbridge.storage.locations import UNDO_FOLDER
from tbbridge.storage.staging import interrupts_held
from tbbridge.storage.transaction import guards, journal, reopening, restoring
from tbbridge.storage.transaction.guards import shown
from tbbridge.storage.transaction.journal import Change, Fingerprint, Journal, JournalEntry, State
from tbbridge.wording import counted

Chunks = Iterable[bytes | memoryview]


@contextlib.contextmanager
def _editing(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"{label}: cannot edit: {reason(error)}; nothing was changed") from error


class Transaction:
    """Changes to some of `candidates`, asked for inside a `with` block and made by `commit`, in the order asked.

    A file must stay as it was when it was found. A dry run makes the same checks and writes nothing.
    `offers_force` says that the user's --force arrives as `force`, so that refusals may advise it.
    """

    def __init__(
        self,
        candidates: Sequence[File],
        command: str,
        reporter: Reporter,
        *,
        backup: bool = True,
        force: bool = False,
        offers_force: bool = False,
        dry_run: bool = False,
    ) -> None:
        self._paths = {file.location: os.path.realpath(file.location) for file in candidates}
        self._command = command
        self._reporter = reporter
        self._backup, self._force, self._dry_run = backup, force, dry_run
        self._offers_force = offers_force
        self._entries: dict[str, JournalEntry] = {}
        self._changes: dict[str, list[Change]] = {}
        self._originals: dict[str, File] = {}
        self._cautions: dict[str, list[str]] = {}
        self._swap_began = self._committed = False

    def __enter__(self) -> Transaction:
        folders = sorted({os.path.dirname(path) for path in self._paths.values()})
        with contextlib.ExitStack() as locks:
            locks.enter_context(guards.locked(folders))
            self._earlier: list[JournalEntry] = []
            for folder in folders:
                if UNDO_FOLDER in folder.split(os.sep):
                    raise OutputError(f"{shown(folder)}: holds the backups for `tbbridge undo`, which are never edited")
                with _editing(shown(folder)):
                    self._earlier += journal.entries_in(folder)
            self._refuse_interrupted()
            self._edit = journal.new_edit(self._earlier)
            self._clear_leftovers()
            self._locks = locks.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._locks:
            if self._entries and not self._committed:
                with interrupts_held():
                    self._roll_back(error)

    def repeats_last_edit(self, file: File) -> bool:
        path = self._paths[file.location]
        with _editing(file.label):
            return guards.is_repeat(path, self._command, self._last_notes.get(path, b""))

    def replace(self, file: File, chunks: Chunks) -> int:
        """Stage new content for `file`, and return its size. A compressed file is compressed again."""
        with _editing(file.label):
            path = self._claim(file)
            return self._stage(path, file, chunks, is_new=False)

    def create(self, name: str, chunks: Chunks, *, like: File) -> int:
        """Make a file beside `like`, with its permissions and owner. Returns the size."""
        _refuse_link(like)
        path = os.path.join(os.path.dirname(self._paths[like.location]), name)
        with _editing(shown(path)):
            _refuse_existing(path)
            return self._stage(path, like, chunks, is_new=True)

    def remove(self, file: File) -> None:
        _refuse_link(file)
        with _editing(file.label):
            path = self._claim(file)
            if not self._dry_run:
                self._record(path, journal.fingerprint(path), None)

    def commit(self) -> None:
        entries = list(self._entries.values())
        if entries:
            with _editing(shown(entries[0].folder) + (" and others" if entries[1:] else "")):
                self._write_journals(entries)
                restoring.mark(entries, State.SWAPPING)
                self._check_alone(entries)
                self._swap(entries)
                # Backwards, so that a run's own folder stays marked longer than a folder of its images.
                restoring.mark(entries[::-1], State.DONE if self._backup else State.DISCARDED)
        self._committed = True
        if not self._backup:
            for entry in entries:
                entry.delete()
        for message, (label, *others) in self._cautions.items():
            more = f" (likewise {counted(len(others), 'other file')})" if others else ""
            self._reporter.notify(NoticeKind.CAUTION, message + more, path=label)

    def held_bytes(self) -> int:
        """The size of the backups of this and earlier edits in the candidates' folders."""
        return journal.held_by([*self._earlier, *self._entries.values()])

    @cached_property
    def _last_notes(self) -> dict[str, bytes]:
        return guards.last_notes(self._earlier)

    @cached_property
    def _writers(self) -> dict[str, guards.WritingProcess]:
        return guards.writers_of(list(self._paths.values()))

    @cached_property
    def _files_of_own_writers(self) -> set[str]:
        return reopening.files_of_own_writers()

    def _refuse_interrupted(self) -> None:
        for entry in self._earlier:
            if entry.state is State.SWAPPING:
                raise OutputError(
                    f"{shown(entry.folder)}: an edit was interrupted here ({entry.read().command}), so only some "
                    "of its files may have changed; run `tbbridge undo` on the same paths first"
                )

    def _clear_leftovers(self) -> None:
        leftovers = [entry for entry in self._earlier if entry.state is not State.DONE]
        staged = [entry for entry in leftovers if entry.state is State.STAGING]
        if staged:
            message = "an earlier edit was interrupted before it had changed any file here"
            self._reporter.notify(NoticeKind.CAUTION, message, path=shown(staged[0].folder))
        if not self._dry_run:
            for entry in leftovers:
                entry.delete()

    def _claim(self, file: File) -> str:
        """Check that `file` may be changed, and return its real path."""
        path = self._paths[file.location]
        refusal = self._writer_refusal(path)
        if refusal and self._dry_run:
            self._reporter.notify(NoticeKind.CAUTION, refusal, path=file.label)
        elif refusal:
            raise OutputError(f"{file.label}: {refusal}")
        if os.stat(path).st_nlink > 1:
            self._caution(file, "has other hard links; those outside this edit keep the old content")
        self._originals[path] = file
        return path

    def _writer_refusal(self, path: str) -> str | None:
        """Why the file must be left to a job that is writing it, if it must."""
        if writer := self._writers.get(path):
            return writer.refusal
        if path in self._files_of_own_writers:
            return "a writer in this very process is still open on it; call that writer's close() first"
        if not self._force and (creator := reopening.running_creator(path)):
            way_on = "add --force" if self._offers_force else "move the file away"
            return (
                f"process {creator.pid} ({creator.program}) created it and is still running, so it may log more; "
                f"try again when that job has ended, or {way_on} if the job has finished with this file"
            )
        return None

    def _caution(self, file: File, message: str) -> None:
        self._cautions.setdefault(message, []).append(file.label)

    def _entry(self, folder: str) -> JournalEntry:
        if folder not in self._entries:
            self._entries[folder] = JournalEntry(folder, self._edit, State.STAGING)
            self._changes[folder] = []
            self._entries[folder].create()
        return self._entries[folder]

    def _record(self, path: str, before: Fingerprint | None, after: Fingerprint | None) -> None:
        folder, name = os.path.split(path)
        changes = self._changes[self._entry(folder).folder]
        changes.append(Change(len(changes), name, before, after))

    def _stage(self, path: str, like: File, chunks: Chunks, *, is_new: bool) -> int:
        folder, original = os.path.dirname(path), self._paths[like.location]
        if not os.access(folder, os.W_OK):
            raise OutputError(f"{shown(folder)}: is read-only; `tbbridge convert -o` can write to another folder")
        method = compression.compression_of(LocalBackend().read_at(original, 0, compression.MAGIC_SIZE))
        if method and not is_new:
            chunks = compression.compressed(chunks, method)
        if self._dry_run:
            return sum(map(len, chunks))
        staged, after = self._entry(folder).staged(len(self._changes[folder])), Fingerprint()
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            for chunk in chunks:
                stream.write(chunk)
                after = after.extended(chunk)
        if lost := attributes.copy_attributes(original, staged, guards.edit_note(self._command, after)):
            if not self._force and (lost == "owner" or attributes.favours_group(original)):
                who = "its owner" if lost == "owner" else "a member of that group"
                or_force = ", or --force" if self._offers_force else ""
                raise OutputError(f"{like.label}: its {lost} cannot be kept; edit as {who}{or_force}")
            self._caution(like, f"its {lost} could not be kept")
        self._record(path, None if is_new else journal.fingerprint(path), after)
        return after.size

    def _write_journals(self, entries: list[JournalEntry]) -> None:
        files = sum(map(len, self._changes.values()))
        written = []
        for entry in entries:
            changes = self._changes[entry.folder]
            for change in changes:
                if change.before and change.after:
                    _back_up(entry.target(change), entry.backup(change.slot))
                if change.after:
                    written.append(entry.staged(change.slot))
            entry.write(Journal(self._command, files, changes))
            written += [entry.journal_path, entry.path, entry.folder]
        flush_paths(written)

    def _check_alone(self, entries: list[JournalEntry]) -> None:
        # Locks may not reach other machines. Each edit marks itself before this check, so one of two sees the other.
        for entry in entries:
            if any(other.state is State.SWAPPING and other != entry for other in journal.entries_in(entry.folder)):
                raise guards.busy(entry.folder)
        self._check_untouched(self._originals)

    def _check_untouched(self, originals: dict[str, File]) -> None:
        for path, writer in guards.writers_of(list(originals)).items():
            raise OutputError(f"{originals[path].label}: {writer.refusal}")
        for path, file in originals.items():
            _refuse_changed(path, file)

    def _swap(self, entries: list[JournalEntry]) -> None:
        self._swap_began = True
        set_aside = {}
        for entry in entries:
            for change in self._changes[entry.folder]:
                target, backup = entry.target(change), entry.backup(change.slot)
                if change.before is None:
                    _refuse_existing(target)
                else:
                    _refuse_changed(target, self._originals[target])
                    set_aside[backup] = self._originals[target]
                if change.after is None:
                    os.replace(target, backup)
                else:
                    os.replace(entry.staged(change.slot), target)
        flush_paths(path for entry in entries for path in (entry.folder, entry.path))
        # A job that opened a file just before the swap is now writing to the backup, and gets its file back.
        self._check_untouched(set_aside)

    def _roll_back(self, cause: BaseException | None) -> None:
        entries = list(self._entries.values())
        try:
            if self._swap_began:
                for entry in entries:
                    entry.mark(State.SWAPPING)
                parts = [(entry, self._changes[entry.folder]) for entry in entries]
                restoring.carry_out(parts, [step for part in parts for step in restoring.plan(*part)])
        except (OSError, TbbridgeError) as error:
            first = reason(cause.__cause__ or cause) if cause else "it was not committed"
            raise OutputError(
                f"the edit was interrupted ({first}) and could not be taken back ({reason(error)}); "
                "nothing is lost: run `tbbridge undo` on the same paths"
            ) from error
        with contextlib.suppress(OSError):
            restoring.mark([entry for entry in entries if entry.state is not State.STAGING], State.DISCARDED)
        for entry in entries:
            if entry.state is not State.SWAPPING:
                entry.delete()


def _refuse_link(file: File) -> None:
    if os.path.islink(file.location):
        raise OutputError(f"{file.label}: is a link, and this edit adds or removes files; edit where it points")


def _refuse_existing(path: str) -> None:
    if os.path.lexists(path):
        raise OutputError(f"{shown(path)}: already exists, and this edit needs its name; move it away first")


def _refuse_changed(path: str, file: File) -> None:
    present = LocalBackend().stat(path)
    if present is None or (present.size, present.version) != (file.size, file.version):
        how = "grew" if present and present.size > file.size else "changed"
        raise OutputError(f"{file.label}: {how} during the edit, so a job is still writing it; nothing was changed")


def _back_up(path: str, backup: str) -> None:
    """Make `backup` a hard link to `path`, which takes no time or room. Where there are no hard links, a copy."""
    try:
        os.link(path, backup)
    except OSError:
        import shutil

        shutil.copy2(path, backup)
        attributes.copy_attributes(path, backup)
        flush_paths([backup])
