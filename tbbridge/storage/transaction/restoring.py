"""Putting files back. An undo and the rollback of a failed edit are this same work, and both can be resumed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from tbbridge.errors import OutputError
from tbbridge.storage.local import flush_paths
from tbbridge.storage.transaction import appended
from tbbridge.storage.transaction.guards import shown
from tbbridge.storage.transaction.journal import Change, JournalEntry, State, content


class Restoration(NamedTuple):
    """A change to take back. `stamp` is the size and modification time of its file when it was checked."""

    entry: JournalEntry
    change: Change
    stamp: tuple[int, int] | None
    appended_bytes: int = 0

    @property
    def target(self) -> str:
        return self.entry.target(self.change)

    @property
    def backup(self) -> str:
        return self.entry.backup(self.change.slot)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def _changed_since(path: str, change: Change) -> OutputError:
    what = "has changed since the edit, and undoing would lose that; name the other files to undo only them"
    if not os.path.lexists(path):
        what = "was moved or deleted, so it has changed since the edit; put it back, name the other files to undo them"
    elif not change.before or not change.after:
        what = "has changed since the edit, and undoing would lose that; move it away and undo again"
    return OutputError(f"{shown(path)}: {what}, or drop the backups with `tbbridge undo --forget`")


def _is_swapped(entry: JournalEntry, change: Change) -> bool:
    waits = change.after is not None and os.path.lexists(entry.staged(change.slot))
    return not waits and (change.before is None or os.path.lexists(entry.backup(change.slot)))


def plan(entry: JournalEntry, changes: Sequence[Change]) -> list[Restoration]:
    """Those of `changes` that are in effect, last first. Refuses if taking one back would lose anything."""
    wanted = []
    for change in reversed(changes):
        target = entry.target(change)
        stamp, present = _stamp(target), content(target)
        if present == change.before:
            continue
        if present == change.after:
            wanted.append(Restoration(entry, change, stamp))
        elif (entry.state is State.DONE or _is_swapped(entry, change)) and not appended.follows_original(entry, change):
            if present is None or not appended.follows_edited(entry, change):
                raise _changed_since(target, change)
            wanted.append(Restoration(entry, change, stamp, present.size - appended.edited_size(change)))
    return wanted


def check_backup(step: Restoration) -> None:
    """Raise unless the backup starts with the original content. It may be longer, if a job went on writing to it."""
    before = step.change.before
    if before is not None and content(step.backup, before.size) != before:
        raise OutputError(f"{shown(step.target)}: its backup {shown(step.backup)} is missing or damaged")


def carry_out(parts: appended.Parts, steps: Sequence[Restoration]) -> None:
    """Take the steps that were planned for `parts`, and finish what a killed undo of those had begun."""
    appended.collect_late_records(parts)
    for step in steps:
        if step.appended_bytes or _stamp(step.target) != step.stamp:
            if not appended.follows_edited(step.entry, step.change):
                raise _changed_since(step.target, step.change)
            appended.restore(step.entry, step.change)
        elif step.change.before is None:
            os.replace(step.target, step.entry.staged(step.change.slot))
        else:
            os.replace(step.backup, step.target)
    flush_paths(step.entry.folder for step in steps)
    appended.collect_late_records(parts)


def mark(entries: Sequence[JournalEntry], state: State) -> None:
    for entry in entries:
        entry.mark(state)
    flush_paths(entry.home for entry in entries)
