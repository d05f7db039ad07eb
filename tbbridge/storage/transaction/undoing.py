"""The edits that some paths remember: taking back the last one, and forgetting them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tbbridge.errors import OutputError, SourceError, TbbridgeError, reason
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import files
from tbbridge.storage.local import flush_paths
from tbbridge.storage.locations import UNDO_FOLDER
from tbbridge.storage.transaction import guards, journal, restoring
from tbbridge.storage.transaction.guards import shown
from tbbridge.storage.transaction.journal import Change, JournalEntry, State
from tbbridge.wording import byte_size, counted

# The longest that one edit of a series may take, from its start to that of the next.
_LONGEST_PAUSE_SECONDS = 3600


class UndoResult(NamedTuple):
    """`files` has the path of each file that was put back, with its size before and after; None if it is absent."""

    command: str
    files: list[tuple[str, int | None, int | None]]
    freed_bytes: int = 0


class PastEdit(NamedTuple):
    """What one undo takes back. `command` is None where no journal tells it, and `time` is in seconds since 1970."""

    command: str | None
    time: float
    files: list[str]
    held_bytes: int
    is_interrupted: bool = False


class UndoHistory:
    """The edits that `paths` remember. Use it in a `with` block, which locks the folders.

    A dry run makes the same checks and writes nothing.
    """

    def __init__(self, paths: Sequence[str], reporter: Reporter, *, dry_run: bool = False) -> None:
        self._label = paths[0] if len(paths) == 1 else f"{paths[0]} and {counted(len(paths) - 1, 'other path')}"
        self._reporter = reporter
        self._dry_run = dry_run
        self._scope = _scope(paths, reporter)

    def __enter__(self) -> UndoHistory:
        with contextlib.ExitStack() as locks, self._working():
            locks.enter_context(guards.locked(self._scope))
            found = [entry for folder in sorted(self._scope) for entry in journal.entries_in(folder)]
            self._entries = [entry for entry in found if self._is_in_scope(entry)]
            self._locks = locks.pop_all()
        return self

    def __exit__(self, *details: object) -> None:
        self._locks.close()

    def held_bytes(self) -> int:
        return journal.held_by(self._entries)

    def interrupted_edits(self, command: str) -> set[str]:
        """The edits by `command` that were stopped while they swapped files."""
        swapping = (entry for entry in self._entries if entry.state is State.SWAPPING)
        return {entry.edit for entry in swapping if entry.read().command == command}

    def past_edits(self) -> list[PastEdit]:
        """What one undo after another would take back."""
        stopped = {entry.edit for entry in self._entries if entry.is_interrupted}
        unfinished = self._in_effect(stopped) or [entry for entry in self._entries if entry.is_interrupted]
        finished = ([entry for entry in series if entry.edit not in stopped] for series in self._series())
        with self._working():
            first = [self._described(unfinished, is_interrupted=True)] if unfinished else []
            return first + [self._described(series) for series in finished if series]

    def undo(self, edits: set[str] | None = None) -> UndoResult:
        """Take back `edits`, or else the interrupted edits, or else the latest edit or series of edits."""
        edits = edits or {entry.edit for entry in self._entries if entry.is_interrupted}
        with self._working():
            edits = edits or {entry.edit for entry in next(self._series(), ())}
            parts = [(entry, entry.read()) for entry in self._in_effect(edits)]
            chosen = [(entry, self._chosen(entry, past.changes)) for entry, past in parts]
            steps = [step for entry, changes in chosen for step in restoring.plan(entry, changes)]
            sizes = [self._check(step) for step in steps]
            for path, writer in guards.writers_of([step.target for step in steps]).items():
                raise OutputError(f"{shown(path)}: {writer.refusal}")
            if not self._dry_run:
                restoring.mark([entry for entry, _ in parts], State.SWAPPING)
                restoring.carry_out(chosen, steps)
                self._strike_out(chosen)
                self._delete([entry for entry in self._entries if entry.state in (State.STAGING, State.DISCARDED)])
        if not edits:
            raise TbbridgeError(f"{self._label}: nothing to undo; no backup of an edit is kept there")
        if not parts:
            return UndoResult("an edit that was interrupted before it had changed any file", [])
        self._tell_of_appended([step for step in steps if step.appended_bytes])
        in_all = sum({entry.edit: past.files for entry, past in parts}.values())
        self._tell_what_remains(in_all - sum(len(changes) for _, changes in chosen), edits)
        return UndoResult(parts[-1][1].command, sizes)

    def forget(self, *, force: bool = False) -> UndoResult:
        """Delete all backups. `force` does so even where they hold something that the files do not."""
        with self._working():
            whole = [entry for entry in self._entries if self._scope[entry.folder] is None]
            whole += [entry for entry in self._entries if self._scope[entry.folder] and entry.state is not State.DONE]
            named = [entry for entry in self._entries if self._scope[entry.folder] and entry.state is State.DONE]
            chosen = [(entry, self._chosen(entry, entry.read().changes)) for entry in named]
            if not force:
                for entry in self._entries:
                    self._check_dispensable(entry)
            freed = sum(entry.size() for entry in whole)
            freed += sum(_size(entry.backup(change.slot)) or 0 for entry, changes in chosen for change in changes)
            if not self._dry_run:
                self._strike_out(chosen)
                self._delete(whole)
        return UndoResult("", [], freed)

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            label = shown(error.filename) if isinstance(error.filename, str) else self._label
            advice = "run it as the folder's owner" if isinstance(error, PermissionError) else "try again"
            raise OutputError(f"{label}: cannot undo: {reason(error)}; nothing is lost, so {advice}") from error

    def _is_in_scope(self, entry: JournalEntry) -> bool:
        if self._scope[entry.folder] is None or entry.state is not State.DONE:
            return True
        return bool(self._chosen(entry, entry.read().changes))

    def _chosen(self, entry: JournalEntry, changes: list[Change]) -> list[Change]:
        names = self._scope[entry.folder]
        if names is None or entry.state is not State.DONE:
            return changes
        named = [change for change in changes if change.name in names]
        # Where files were added or removed, points moved between files, which only make sense together.
        return changes if named and not all(change.before and change.after for change in changes) else named

    def _in_effect(self, edits: set[str]) -> list[JournalEntry]:
        # An edit without backups ends by discarding them folder by folder. None is deleted until all are discarded.
        swapping = {entry.edit for entry in self._entries if entry.state is State.SWAPPING}
        return [
            entry
            for entry in self._entries
            if (entry.edit in edits and entry.state in (State.SWAPPING, State.DONE))
            or (entry.edit in swapping and entry.state is State.DISCARDED and os.path.lexists(entry.journal_path))
        ]

    def _finished_edits(self) -> dict[str, list[JournalEntry]]:
        """The entries of each finished edit, latest edit first."""
        edits: dict[str, list[JournalEntry]] = {}
        for entry in sorted(self._entries, key=lambda entry: entry.order, reverse=True):
            if entry.state is State.DONE:
                edits.setdefault(entry.edit, []).append(entry)
        return edits

    def _series(self) -> Iterator[list[JournalEntry]]:
        """The entries that each undo in turn takes back, latest first.

        Those are of one edit, and of the edits just before it that gave other files the same command, as `find -exec`
        does.
        """
        series: list[JournalEntry] = []
        edited: set[str] = set()  # files, and the folders that were given new files
        later: tuple[str, float] | None = None
        for entries in self._finished_edits().values():
            try:
                journals = [(entry, entry.read()) for entry in entries]
            except TbbridgeError:
                yield from filter(None, [series, entries])  # the undo that needs this journal reports the fault
                series, edited, later = [], set(), None
                continue
            command, began = journals[0][1].command, entries[0].began
            targets = {entry.target(change) for entry, past in journals for change in past.changes}
            overlaps = not edited.isdisjoint([*targets, *(entry.folder for entry in entries)])
            if later and (command != later[0] or later[1] - began > _LONGEST_PAUSE_SECONDS or overlaps):
                yield series
                series, edited = [], set()
            series += entries
            edited |= targets
            edited |= {entry.folder for entry, past in journals if not all(change.before for change in past.changes)}
            later = command, began
        if series:
            yield series

    def _described(self, entries: list[JournalEntry], *, is_interrupted: bool = False) -> PastEdit:
        began = max(entry.began for entry in entries)
        try:
            parts = [(entry, entry.read()) for entry in entries if entry.state is not State.STAGING]
        except TbbridgeError as error:
            self._reporter.notify(NoticeKind.CAUTION, str(error))
            return PastEdit(None, began, [], journal.held_by(entries), is_interrupted)
        changes = [(entry, change) for entry, past in parts for change in self._chosen(entry, past.changes)]
        held = sum(_size(entry.backup(change.slot)) or 0 for entry, change in changes)
        paths = sorted(shown(entry.target(change)) for entry, change in changes)
        return PastEdit(parts[0][1].command if parts else None, began, paths, held, is_interrupted)

    def _check(self, step: restoring.Restoration) -> tuple[str, int | None, int | None]:
        restoring.check_backup(step)
        if not os.access(step.entry.folder, os.W_OK):
            raise OutputError(f"{shown(step.entry.folder)}: is read-only, so the edit cannot be undone")
        restored = os.path.getsize(step.backup) + step.appended_bytes if step.change.before else None
        return shown(step.target), _size(step.target), restored

    def _check_dispensable(self, entry: JournalEntry) -> None:
        if entry.state is State.SWAPPING:
            raise OutputError(
                f"{shown(entry.folder)}: an edit was interrupted here, and only its backups can mend that; "
                "run `tbbridge undo`, or add --force to keep the files as they are"
            )
        for change in self._chosen(entry, entry.read().changes) if entry.state is State.DONE else ():
            if change.before and (_size(entry.backup(change.slot)) or 0) > change.before.size:
                raise OutputError(
                    f"{shown(entry.target(change))}: a job wrote to its backup after the edit; "
                    "`tbbridge undo` brings those records back, and --force gives them up"
                )

    def _strike_out(self, chosen: list[tuple[JournalEntry, list[Change]]]) -> None:
        """Take changes out of their journals, and discard the entries in which none are left."""
        emptied = []
        for entry, changes in chosen:
            past, slots = entry.read(), {change.slot for change in changes}
            kept = [change for change in past.changes if change.slot not in slots]
            if not kept:
                emptied.append(entry)
                continue
            revised = entry.journal_path + ".new"
            Path(revised).unlink(missing_ok=True)
            entry.write(past._replace(files=past.files - len(slots), changes=kept), revised)
            flush_paths([revised])
            os.replace(revised, entry.journal_path)
            restoring.mark([entry], State.DONE)
            for slot in slots:
                Path(entry.backup(slot)).unlink(missing_ok=True)
        self._delete(emptied)

    def _delete(self, entries: list[JournalEntry]) -> None:
        # All are marked first, so that a kill cannot leave half of an edit's backups in use.
        restoring.mark(entries, State.DISCARDED)
        for entry in entries:
            entry.delete()
        gone = set(map(id, entries))
        self._entries = [entry for entry in self._entries if id(entry) not in gone]

    def _tell_of_appended(self, steps: list[restoring.Restoration]) -> None:
        if steps:
            amount = byte_size(sum(step.appended_bytes for step in steps))
            others = f" and to {counted(len(steps) - 1, 'other file')}" if steps[1:] else ""
            message = (
                f"a job has appended {amount} to it{others} since the edit; those records follow the original ones"
            )
            self._reporter.notify(NoticeKind.ADVICE, message, path=shown(steps[0].target))

    def _tell_what_remains(self, files_elsewhere: int, undone: set[str]) -> None:
        if files_elsewhere > 0:
            others = counted(files_elsewhere, "file")
            message = f"that edit also changed {others} elsewhere, still edited unless an earlier undo saw to that"
            self._reporter.notify(NoticeKind.ADVICE, message)
        if earlier := set(self._finished_edits()) - undone:
            message = f"{counted(len(earlier), 'earlier edit')} can be undone too; --list shows more"
            self._reporter.notify(NoticeKind.ADVICE, message)


def take_back_interrupted(folder: str, command: str) -> bool:
    """Undo what a killed `command` left half done in `folder`, and then in the folders below too.

    Returns whether there was anything. Finished edits, and those of other commands, stay.
    """
    if not any(entry.state is State.SWAPPING for entry in journal.entries_in(folder)):
        return False
    with UndoHistory([folder], Reporter()) as history:
        if edits := history.interrupted_edits(command):
            history.undo(edits)
    return bool(edits)


def _size(path: str) -> int | None:
    return os.lstat(path).st_size if os.path.lexists(path) else None


def _scope(paths: Sequence[str], reporter: Reporter) -> dict[str, set[str] | None]:
    """The real folders that remember edits, each with the names that are meant in it; None for all."""
    folders: list[str] = []
    single_files: list[str] = []
    for path in paths:
        if not os.path.isdir(path):
            single_files.append(path)  # perhaps one that the edit removed
            continue
        for folder in files.walk(path, reporter):
            folders.append(os.path.realpath(folder.location))
            single_files += [file.location for file in folder.files if os.path.islink(file.location)]
    scope: dict[str, set[str] | None] = dict.fromkeys(filter(_remembers, folders))
    for path in single_files:
        parent, name = os.path.split(os.path.realpath(path))
        if _remembers(parent):
            names = scope.setdefault(parent, set())
            if names is not None:
                names.add(name)
        elif not os.path.lexists(path):
            raise SourceError(f"{path}: no such file or folder")
    return scope


def _remembers(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, UNDO_FOLDER))
