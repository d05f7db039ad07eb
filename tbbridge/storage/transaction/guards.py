"""Keeping out of the way of other edits and of running jobs."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tbbridge.errors import OutputError
from tbbridge.storage.local import LocalBackend

_SPARE_DESCRIPTORS = 64
_LSOF_SECONDS = 30

Inode = tuple[int, int]


def busy(folder: str) -> OutputError:
    return OutputError(f"{shown(folder)}: another tbbridge edit is running here; wait until it has finished")


def shown(path: str) -> str:
    """A real path as messages give it: from the current folder if it lies below that."""
    with contextlib.suppress(OSError, ValueError):
        relative = os.path.relpath(path)
        if not relative.startswith(os.pardir):
            return relative
    return path


@contextlib.contextmanager
def locked(folders: Iterable[str]) -> Iterator[None]:
    """Locks the folders themselves: that writes nothing, and the system unlocks them when a process dies.

    Where a folder cannot be locked, the journal's states still keep two edits from swapping at once.
    """
    with contextlib.ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            wanted = sorted(folders)
            for folder in wanted[: _make_room(len(wanted))]:
                try:
                    descriptor = os.open(folder, os.O_RDONLY)
                    held.callback(os.close, descriptor)
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise busy(folder) from None
                except OSError:
                    continue
        yield


def _make_room(descriptors: int) -> int:
    """Raise the limit on open files if need be. Returns how many of `descriptors` may be held."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 2 * descriptors + _SPARE_DESCRIPTORS
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return descriptors
    with contextlib.suppress(OSError, ValueError):
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    return max(0, soft - _SPARE_DESCRIPTORS) // 2


def flush(paths: Iterable[str]) -> None:
    """Return once these files and folders, on whatever disks, would survive a power cut."""
    by_device: dict[int, list[str]] = {}
    for path in dict.fromkeys(paths):
        by_device.setdefault(os.stat(path).st_dev, []).append(path)
    for together in by_device.values():
        LocalBackend().flush(together)


class Writer(NamedTuple):
    pid: int
    program: str

    @property
    def refusal(self) -> str:
        return f"process {self.pid} ({self.program}) has it open for writing; try again when that job has ended"


def writers_of(paths: Sequence[str]) -> dict[str, Writer]:
    """Those of the files that a process on this machine has open for writing, as far as this user may look."""
    inodes = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path)
            inodes[path] = (status.st_dev, status.st_ino)
    # Windows needs no search, as it refuses to replace an open file.
    if not inodes or sys.platform == "win32":
        return {}
    open_files = dict(written_by_proc() if os.path.isdir("/proc/self/fd") else written_by_lsof())
    return {path: open_files[inode] for path, inode in inodes.items() if inode in open_files}


def written_by_proc() -> Iterator[tuple[Inode, Writer]]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        # Processes end, and close files, while this looks at them.
        with contextlib.suppress(OSError):
            if inodes := list(_written_by(pid)):
                with open(f"/proc/{pid}/comm", "rb", buffering=0) as stream:
                    writer = Writer(int(pid), stream.read().decode(errors="replace").strip())
                yield from ((inode, writer) for inode in inodes)


def _written_by(pid: str) -> Iterator[Inode]:
    with os.scandir(f"/proc/{pid}/fd") as links:
        for link in links:
            try:
                if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR and link.is_file():
                    yield link.stat().st_dev, link.stat().st_ino
            except OSError:
                continue


def written_by_lsof() -> Iterator[tuple[Inode, Writer]]:
    """For macOS and the BSDs, which have no /proc."""
    import subprocess

    try:
        command = ["lsof", "-n", "-P", "-w", "-F", "pcfaDi"]
        listing = subprocess.run(command, capture_output=True, timeout=_LSOF_SECONDS, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return
    fields: dict[str, str] = {}
    for line in listing.decode(errors="replace").splitlines():
        if line.startswith("f"):
            fields.update(a="", D="")
        fields[line[:1]] = line[1:]
        if line.startswith("i") and line[1:].isdigit() and fields.get("a") in ("w", "u") and fields["D"]:
            yield (int(fields["D"], 16), int(line[1:])), Writer(int(fields["p"]), fields["c"])
