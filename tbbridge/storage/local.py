"""The backend for paths on this machine."""

from __future__ import annotations

import contextlib
import io
import os
import stat
import sys
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from tbbridge.storage.backend import OnError, PathInfo, Walk
from tbbridge.storage.locations import is_searched, join

# Past this many files, one flush of the whole file system is quicker than one for each.
_MOST_SINGLE_FLUSHES = 64


def _info(location: str, status: os.stat_result) -> PathInfo:
    size = status.st_size if stat.S_ISREG(status.st_mode) else -1
    return PathInfo(location, stat.S_ISDIR(status.st_mode), size, str(status.st_mtime_ns))


class LocalBackend:
    creates_whole = False

    def stat(self, location: str) -> PathInfo | None:
        try:
            return _info(location, os.stat(location))
        except OSError as error:
            # Windows calls a name such as `*.log` invalid.
            if isinstance(error, FileNotFoundError | NotADirectoryError) or getattr(error, "winerror", None) == 123:
                return None
            raise

    def list(self, folder: str, on_error: OnError = lambda location, error: None) -> Sequence[PathInfo]:
        try:
            names = sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        entries = []
        for name in names:
            location = join(folder, name)
            try:
                entries.append(_info(location, os.stat(location)))
            except OSError as error:
                on_error(location, error)
        return entries

    def walk(self, folder: str, on_error: OnError) -> Walk:
        # Real folders come before links, so that with `latest -> run7` the run is named run7.
        waiting, links, seen = [folder], list[str](), set[tuple[int, int]]()
        while waiting or links:
            current = waiting.pop() if waiting else links.pop(0)
            try:
                status = os.stat(current)
                if status.st_ino and (status.st_dev, status.st_ino) in seen:
                    continue
                seen.add((status.st_dev, status.st_ino))
                entries = self.list(current, on_error)
            except OSError as error:
                on_error(current, error)
                continue
            yield current, entries
            for entry in reversed(entries):
                if entry.is_folder and is_searched(os.path.basename(entry.location)):
                    (links if os.path.islink(entry.location) else waiting).append(entry.location)

    def open(self, location: str) -> io.RawIOBase:
        return open(location, "rb", buffering=0)

    def read_at(self, location: str, offset: int, size: int) -> bytes:
        with self.open(location) as stream:
            if offset:
                stream.seek(offset)
            return stream.read(size)

    def create(self, location: str) -> BinaryIO:
        return open(location, "x+b")

    def make_folder(self, folder: str) -> Sequence[str]:
        missing = []
        current = os.path.abspath(folder)
        while not os.path.lexists(current):
            missing.append(current)
            current = os.path.dirname(current)
        os.makedirs(folder, exist_ok=True)
        return missing[::-1]

    def flush(self, locations: Sequence[str]) -> None:
        if len(locations) > _MOST_SINGLE_FLUSHES and sys.platform == "linux" and _flush_file_system(locations[0]):
            return
        for location in locations:
            if sys.platform == "win32" and os.path.isdir(location):
                continue
            descriptor = os.open(location, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError:
                # Some network file systems cannot flush a folder.
                if not os.path.isdir(location):
                    raise
            finally:
                os.close(descriptor)
        if locations:
            _flush_drive(locations[0])

    def move(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, location: str) -> None:
        os.remove(location)

    def remove_tree(self, folder: str) -> None:
        try:
            os.rmdir(folder)  # the usual case, which spares a short command the import
        except OSError:
            import shutil

            shutil.rmtree(folder, ignore_errors=True)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def flush_paths(paths: Iterable[str]) -> None:
    """Return once these files and folders, on whatever disks, would survive a power cut."""
    by_device: dict[int, list[str]] = {}
    for path in dict.fromkeys(paths):
        by_device.setdefault(os.stat(path).st_dev, []).append(path)
    for together in by_device.values():
        LocalBackend().flush(together)


def _flush_drive(location: str) -> None:
    """On macOS, `fsync` leaves data in the drive's cache. One F_FULLFSYNC empties it for all files."""
    if sys.platform == "darwin":
        import fcntl

        descriptor = os.open(location, os.O_RDONLY)
        with contextlib.suppress(OSError):  # network file systems refuse
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        os.close(descriptor)


def _flush_file_system(location: str) -> bool:
    import ctypes

    descriptor = os.open(location, os.O_RDONLY)
    try:
        return bool(ctypes.CDLL(None).syncfs(descriptor) == 0)
    finally:
        os.close(descriptor)
