"""One edit: have every file staged, then swap them all under a journal."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from functools import cached_property

from tbbridge.errors import OutputError, TbbridgeError, reason
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import attributes
from tbbridge.storage.files import File
from tbbridge.storage.local import LocalBackend, flush_paths
from tbbridge.storage.locations import UNDO_FOLDER
from tbbridge.storage.staging import interrupts_held
from tbbridge.storage.transaction import guards, journal, reopening, restoring
from tbbridge.storage.transaction.drafting import EditDraft, Terms, editing, refuse_existing
from tbbridge.storage.transaction.guards import shown
from tbbridge.storage.transaction.journal import Change, Journal, JournalEntry, State
from tbbridge.wording import counted


class Transaction:
    """Changes to some of `candidates`, asked of drafts inside a `with` block and made by `commit`, in that order.

    A file must stay as it was when it was found. A dry run makes the same checks and writes nothing.
    `offers_force` says that the user's --force arrives as `force`, so that refusals may advise it.
    `compounding` is as in `Journal`.
    """

    def __init__(
        self,
        candidates: Sequence[File],
        command: str,
        reporter: Reporter,
        *,
        compounding: str = "",
        backup: bool = True,
        force: bool = False,
        offers_force: bool = False,
        dry_run: bool = False,
    ) -> None:
        self._paths = {file.location: os.path.realpath(file.location) for file in candidates}
        self._command, self._compounding = command, compounding
        self._reporter = reporter
        self._backup, self._force, self._dry_run = backup, force, dry_run
        self._offers_force = offers_force
        self._entries: dict[str, JournalEntry] = {}
        self._changes: dict[str, list[Change]] = {}
        self._originals: dict[str, File] = {}
        self._swap_began = self._committed = False

    def __enter__(self) -> Transaction:
        folders = self._folders = sorted({os.path.dirname(path) for path in self._paths.values()})
        with contextlib.ExitStack() as locks:
            locks.enter_context(guards.locked(folders))
            self._earlier: list[JournalEntry] = []
            for folder in folders:
                if UNDO_FOLDER in folder.split(os.sep):
                    raise OutputError(f"{shown(folder)}: holds the backups for `tbbridge undo`, which are never edited")
                with editing(shown(folder)):
                    self._earlier += journal.entries_in(folder)
            self._refuse_interrupted()
            self._edit = journal.new_edit(self._earlier)
            self._clear_leftovers()
            self._locks = locks.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._locks:
            if not self._committed and not self._dry_run:
                with interrupts_held():
                    self._roll_back(error)

    def draft(self, files: Iterable[File]) -> EditDraft:
        """For changes to these candidates. No two drafts may share one of their `folders_of`."""
        terms = Terms(self._edit, self._compounding, self._force, self._offers_force, self._dry_run)
        paths = {file.location: self._paths[file.location] for file in files}
        return EditDraft(terms, paths, self._refusals, self._last_notes)

    def folders_of(self, files: Iterable[File]) -> set[str]:
        return {os.path.dirname(self._paths[file.location]) for file in files}

    def commit(self, drafts: Sequence[EditDraft]) -> None:
        cautions: dict[str, list[str]] = {}
        for draft in drafts:
            self._changes |= draft.changes
            self._originals |= draft.originals
            for message, labels in draft.cautions.items():
                cautions.setdefault(message, []).extend(labels)
        self._entries = {folder: entry for draft in drafts for folder, entry in draft.entries.items()}
        entries = list(self._entries.values())
        if entries:
            with editing(shown(entries[0].folder) + (" and others" if entries[1:] else "")):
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
        for message, (label, *others) in cautions.items():
            more = f" (likewise {counted(len(others), 'other file')})" if others else ""
            self._reporter.notify(NoticeKind.CAUTION, message + more, path=label)

    def held_bytes(self) -> int:
        """The size of the backups of this and earlier edits in the candidates' folders."""
        return journal.held_by([*self._earlier, *self._entries.values()])

    @cached_property
    def _last_notes(self) -> dict[str, bytes]:
        return guards.last_notes(self._earlier)

    @cached_property
    def _refusals(self) -> dict[str, str]:
        """Why files must be left to the jobs that are writing them, by path."""
        own = "a writer in this very process is still open on it; call that writer's close() first"
        others = {path: writer.refusal for path, writer in guards.writers_of(list(self._paths.values())).items()}
        return dict.fromkeys(reopening.files_of_own_writers(), own) | others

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
            entry.write(Journal(self._command, files, changes, self._compounding))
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
                    refuse_existing(target)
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
        # Before the commit, only the disk knows how far the drafts have come.
        entries = list(self._entries.values()) or [
            JournalEntry(each, self._edit, State.STAGING) for each in self._folders
        ]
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
