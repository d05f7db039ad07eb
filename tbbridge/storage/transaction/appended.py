"""Restoring a log that a job has appended to since the edit: the original bytes, and then the appended records.

The job may be appending at this very moment. A record that it writes just as the file is replaced lands in the
replaced file, so that file stays linked as `<slot>.<taken>.<position>.late` until the record has had time to arrive.
What it holds beyond `taken` bytes belongs at `position` in the log.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tbbridge.storage import attributes, compression
from tbbridge.storage.local import LocalBackend, flush_paths
from tbbridge.storage.transaction.journal import BLOCK_SIZE, Change, JournalEntry, content

# Only these logs grow by whole records. Other files, such as VisualDL 1.x tablets, are written anew each time.
_RECORD_LOG = re.compile("tfevents|vdlrecords")
# These first bytes of a log include the time of its first record, which differs in a log that was started anew.
_OPENING_SIZE = 32
_LATE_NAME = re.compile(r"(\d+)\.(\d{1,18})\.(\d{1,18})\.late", re.ASCII)
# How long a writer may take from opening the file to writing its record.
_LONGEST_APPEND_SECONDS = 0.25

Parts = Sequence[tuple[JournalEntry, Sequence[Change]]]


def edited_size(change: Change) -> int:
    """Where the appended records start. A job that finds its file removed makes it anew, with only those."""
    return change.after.size if change.after else 0


def follows_edited(entry: JournalEntry, change: Change) -> bool:
    """Whether the file is what the edit left, followed by appended records."""
    target = entry.target(change)
    if not _is_record_log(entry, change):
        return False
    if change.after:
        return content(target, change.after.size) == change.after
    return content(target, _OPENING_SIZE) != content(entry.backup(change.slot), _OPENING_SIZE)


def follows_original(entry: JournalEntry, change: Change) -> bool:
    """Whether the file is the original again, followed by appended records."""
    if not change.before or not _is_record_log(entry, change):
        return False
    # One version may be the start of the other, as after dropping the last steps. The longer match decides.
    is_edited = edited_size(change) > change.before.size and follows_edited(entry, change)
    return not is_edited and content(entry.target(change), change.before.size) == change.before


def _is_record_log(entry: JournalEntry, change: Change) -> bool:
    target = entry.target(change)
    if not change.before or not _RECORD_LOG.search(change.name) or not _is_plain_file(target):
        return False
    return not compression.compression_of(LocalBackend().read_at(target, 0, compression.MAGIC_SIZE))


def _is_plain_file(path: str) -> bool:
    return os.path.lexists(path) and stat.S_ISREG(os.lstat(path).st_mode)


def restore(entry: JournalEntry, change: Change) -> None:
    """Replace the edited start of the file by the backup. Call `collect_late_records` afterwards."""
    backup = entry.backup(change.slot)
    _splice(entry, change, _blocks(backup), edited_size(change), like=backup)


def _blocks(path: str, most: int = 1 << 63) -> Iterator[bytes]:
    with open(path, "rb") as stream:
        while block := stream.read(min(BLOCK_SIZE, most - stream.tell())):
            yield block


def _splice(entry: JournalEntry, change: Change, start: Iterator[bytes], replaced: int, *, like: str) -> None:
    """Put `start` in place of the file's first `replaced` bytes, at one stroke."""
    import shutil

    # A copy, since the backup may have other hard links, and must still be the original after a kill.
    target, spliced = entry.target(change), os.path.join(entry.path, f"{change.slot}.spliced")
    Path(spliced).unlink(missing_ok=True)
    with open(target, "rb") as old, open(spliced, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as new:
        new.writelines(start)
        old.seek(replaced)
        shutil.copyfileobj(old, new)
        new.flush()
        flush_paths([spliced])
        shutil.copyfileobj(old, new)  # what arrived during the flush
        late = os.path.join(entry.path, f"{change.slot}.{old.tell()}.{new.tell()}.late")
    attributes.copy_attributes(like, spliced)
    with contextlib.suppress(OSError):  # not every file system has hard links
        os.link(target, late)
    os.replace(spliced, target)


class _ReplacedFile(NamedTuple):
    entry: JournalEntry
    change: Change
    path: str
    taken: int
    position: int

    def missing_records(self) -> bytes:
        """What arrived too late, unless the log has it, as it may after a killed undo."""
        import mmap

        target = self.entry.target(self.change)
        records = LocalBackend().read_at(self.path, self.taken, max(os.path.getsize(self.path) - self.taken, 0))
        if records and os.path.getsize(target):
            with open(target, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as log:
                return records if log.rfind(records, min(self.taken, self.position)) < 0 else b""
        return records


def _replaced_files(parts: Parts) -> Iterator[_ReplacedFile]:
    for entry, changes in parts:
        by_slot = {change.slot: change for change in changes}
        for name in os.listdir(entry.path):
            if (found := _LATE_NAME.fullmatch(name)) and (change := by_slot.get(int(found[1]))):
                path = os.path.join(entry.path, name)
                if _is_plain_file(path) and _is_record_log(entry, change):
                    yield _ReplacedFile(entry, change, path, int(found[2]), int(found[3]))


def collect_late_records(parts: Parts) -> None:
    """Move the records that landed in replaced files into the logs, in the order in which they were written."""
    while replaced := list(_replaced_files(parts)):
        time.sleep(_LONGEST_APPEND_SECONDS)
        missing = [(file, file.missing_records()) for file in replaced]
        # The needless links go first: a killed undo may have left one to the very file that is spliced next.
        for file, records in sorted(missing, key=lambda pair: bool(pair[1])):
            if records:
                target = file.entry.target(file.change)
                start = itertools.chain(_blocks(target, file.position), [records])
                _splice(file.entry, file.change, start, file.position, like=target)
                flush_paths([file.entry.folder])
            os.remove(file.path)
