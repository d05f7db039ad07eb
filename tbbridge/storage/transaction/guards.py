"""What stops an edit: another edit, a job that is still writing, or the same command given twice."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tbbridge.errors import OutputError, TbbridgeError
from tbbridge.storage import attributes
from tbbridge.storage.locking import try_lock
from tbbridge.storage.transaction.journal import Fingerprint, JournalEntry, State, fingerprint

_SPARE_DESCRIPTORS = 64
_VIEWER = re.compile(r"(^|/)(tensorboard|visualdl)(\.main)?$|/tensorboard_data_server/")
_NOTE = re.compile(rb"(\d{1,20}) \d+ \d+")

Inode = tuple[int, int]


def busy(folder: str) -> OutputError:
    return OutputError(f"{shown(folder)}: another tbbridge edit is running here; wait until it has finished")


def shown(path: str) -> str:
    """A real path as messages show it: relative, if it lies below the current folder."""
    with contextlib.suppress(OSError, ValueError):
        relative = os.path.relpath(path)
        if not relative.startswith(os.pardir):
            return relative
    return path


@contextlib.contextmanager
def locked(folders: Iterable[str]) -> Iterator[None]:
    """Locks the folders themselves: that writes nothing, and the system unlocks them when a process dies.

    Each lock keeps a file open, so only as many are taken as fit in half of the limit on open files.
    In a folder that is not locked, the journal's states still keep two edits from swapping at once.
    """
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            import resource

            limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            most = None if limit == resource.RLIM_INFINITY else max(0, limit - _SPARE_DESCRIPTORS) // 2
            for folder in sorted(folders)[:most]:
                try:
                    descriptor = os.open(folder, os.O_RDONLY)
                except OSError:
                    continue
                held.callback(os.close, descriptor)
                if not try_lock(descriptor):
                    raise busy(folder)
        yield


class WritingProcess(NamedTuple):
    pid: int
    program: str

    @property
    def refusal(self) -> str:
        how = "open for writing" if sys.platform == "linux" else "open"
        return f"process {self.pid} ({self.program}) has it {how}; try again when that job has ended"


def writers_of(paths: Sequence[str]) -> dict[str, WritingProcess]:
    """Those of the files that a process on this machine has open for writing, as far as this user may look."""
    inodes = {path: inode for path in paths if (inode := _inode(path))}
    # Windows needs no search, as it refuses to replace an open file.
    if not inodes or sys.platform == "win32":
        return {}
    writers = dict(files_being_written())
    return {path: writers[inode] for path, inode in inodes.items() if inode in writers}


def files_being_written() -> Iterator[tuple[Inode, WritingProcess]]:
    import psutil

    wanted = ["name", "open_files"] if sys.platform == "linux" else ["name", "open_files", "cmdline"]
    for process in psutil.process_iter(wanted):
        for file in process.info["open_files"] or ():
            if sys.platform == "linux":
                # The descriptor leads to the file even after a swap has given its path to another.
                path, is_written = f"/proc/{process.pid}/fd/{file.fd}", file.mode != "r"
            else:
                # Elsewhere psutil cannot tell readers from writers, so only the viewers count as readers.
                is_viewer = any(map(_VIEWER.search, (process.info["cmdline"] or [])[:3]))
                path, is_written = file.path, process.pid != os.getpid() and not is_viewer
            if is_written and (inode := _inode(path)):
                yield inode, WritingProcess(process.pid, process.info["name"])


def _inode(path: str) -> Inode | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def edit_note(command: str, result: Fingerprint) -> bytes:
    """What a file remembers of its last edit: the new size and checksum, and a checksum of the command."""
    return b"%d %d %d" % (*result, zlib.crc32(command.encode(errors="backslashreplace")))


def last_notes(entries: Iterable[JournalEntry]) -> dict[str, bytes]:
    """For each file in the journals, the note of its last edit."""
    notes = {}
    for entry in entries:
        if entry.state is State.DONE:
            with contextlib.suppress(TbbridgeError, OSError):  # only an undo needs every journal
                past = entry.read()
                for change in past.changes:
                    if change.after:
                        notes[os.path.join(entry.folder, change.name)] = edit_note(past.compounding, change.after)
    return notes


def is_repeat(path: str, command: str, from_journal: bytes) -> bool:
    """Whether `command` was the file's last edit, and the file still starts with the result.

    The note in the journal survives a copy of the folder. The one in the file's extended attributes survives
    `--no-backup` and `undo --forget`.
    """
    for given in {attributes.note_on(path), from_journal}:
        found = _NOTE.fullmatch(given)
        same_command = given.split()[-1:] == edit_note(command, Fingerprint()).split()[-1:]
        if found and same_command and given == edit_note(command, fingerprint(path, int(found[1]))):
            return True
    return False
