"""Putting files back. An undo and the rollback of a failed edit are this same work, and both can be resumed."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from typing import NamedTuple

from tbbridge.errors import OutputError
from tbbridge.storage.local import flush_paths
from tbbridge.storage.transaction.guards import shown
from tbbridge.storage.transaction.journal import Change, Fingerprint, JournalEntry, State, fingerprint

# Stands for a link, a folder or a device, which no journal may claim as its work.
_NOT_A_FILE = Fingerprint(-1, -1)


class Restoration(NamedTuple):
    """A change to take back. `stamp` is the size and modification time of its file when it was checked."""

    entry: JournalEntry
    change: Change
    stamp: tuple[int, int] | None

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


def _content(path: str, most: int = 1 << 63) -> Fingerprint | None:
    if not os.path.lexists(path):
        return None
    return fingerprint(path, most) if stat.S_ISREG(os.lstat(path).st_mode) else _NOT_A_FILE


def _changed_since(path: str) -> OutputError:
    what = "has changed since the edit, and undoing would lose that;"
    if not os.path.lexists(path):
        what = "was moved or deleted, so it has changed since the edit; put it back,"
    return OutputError(
        f"{shown(path)}: {what} name the other files to undo only them, "
        "or drop the backups with `tbbridge undo --forget`"
    )


def _is_swapped(entry: JournalEntry, change: Change) -> bool:
    waits = change.after is not None and os.path.lexists(entry.staged(change.slot))
    return not waits and (change.before is None or os.path.lexists(entry.backup(change.slot)))


def plan(entry: JournalEntry, changes: Sequence[Change]) -> list[Restoration]:
    """Those of `changes` that are in effect, last first. Refuses if taking one back would lose anything."""
    wanted = []
    for change in reversed(changes):
        target = entry.target(change)
        stamp, present = _stamp(target), _content(target)
        if present == change.before:
            continue
        if present == change.after:
            wanted.append(Restoration(entry, change, stamp))
        elif entry.state is State.DONE or _is_swapped(entry, change):
            raise _changed_since(target)
    return wanted


def check_backup(step: Restoration) -> None:
    """Raise unless the backup starts with the original content. It may be longer, if a job went on writing to it."""
    before = step.change.before
    if before is not None and _content(step.backup, before.size) != before:
        raise OutputError(f"{shown(step.target)}: its backup {shown(step.backup)} is missing or damaged")


def carry_out(steps: Sequence[Restoration]) -> None:
    for step in steps:
        if _stamp(step.target) != step.stamp:
            raise _changed_since(step.target)
        if step.change.before is None:
            os.replace(step.target, step.entry.staged(step.change.slot))
        else:
            os.replace(step.backup, step.target)
    flush_paths(step.entry.folder for step in steps)


def mark(entries: Sequence[JournalEntry], state: State) -> None:
    for entry in entries:
        entry.mark(state)
    flush_paths(entry.home for entry in entries)
