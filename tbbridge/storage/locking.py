"""One writer at a time for each output. The system's locks are used directly, as filelock is slow to import."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
import zlib
from collections.abc import Iterator

from tbbridge.errors import OutputError
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage.local import LocalBackend
from tbbridge.storage.locations import PRIVATE_PREFIX, STANDARD_STREAM, identity, is_url, redact, split_archive

_POLL_SECONDS = 0.05
_SILENT_POLLS = 20
_MOST_RETRIES = 100
#: For each lock file, the thread that has it, and what closes it. A write within a write must not wait for itself.
_held: dict[str, tuple[int, contextlib.ExitStack]] = {}


def _let_go_in_child() -> None:
    """A forked process shares its parent's locks, and would keep them after the parent's death."""
    while _held:
        _held.popitem()[1][1].close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_go_in_child)


class BusyError(OutputError):
    """Another command is writing to the output."""


def try_lock(descriptor: int) -> bool:
    """Lock an open file or folder until it is closed, if the file system can. False if somebody else has the lock."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


@contextlib.contextmanager
def locked(location: str, reporter: Reporter, *, is_folder: bool, wait: bool = True) -> Iterator[None]:
    """Keep other writers from `location`. Where nothing can be locked, as in an object store, they are not kept."""
    path = _lock_file(location, is_folder)
    if path is None or threading.get_ident() in _held.get(path, ()):
        yield
        return
    backend, made, polls, retries = LocalBackend(), list[str](), 0, 0
    held = contextlib.ExitStack()
    try:
        while True:
            try:
                made += backend.make_folder(os.path.dirname(path))
                held.enter_context(_holding(path))
                break
            except BlockingIOError:
                if not wait:
                    raise BusyError(f"{redact(location)}: another tbbridge command is writing here") from None
                if (polls := polls + 1) == _SILENT_POLLS:
                    message = "waiting for another tbbridge command that is writing here"
                    reporter.notify(NoticeKind.ADVICE, message, path=redact(location))
                time.sleep(_POLL_SECONDS)
            except OSError as error:
                # A writer that failed takes its folders away. After any other error, the writing itself says why.
                if not isinstance(error, FileNotFoundError) or (retries := retries + 1) > _MOST_RETRIES:
                    break
        yield
    finally:
        held.close()
        for folder in reversed(made):
            backend.remove_if_empty(folder)


@contextlib.contextmanager
def _holding(path: str) -> Iterator[None]:
    """Lock the file at `path`, which exists for that time only."""
    with contextlib.ExitStack() as opened:
        while True:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            opened.callback(os.close, descriptor)
            if not try_lock(descriptor):
                raise BlockingIOError
            status = os.fstat(descriptor)
            with contextlib.suppress(FileNotFoundError):  # the last holder removed the file after we opened it
                if os.path.samestat(status, os.lstat(path)):
                    break
        try:
            _held[path] = threading.get_ident(), opened
            # Anybody who may write the output must be able to take the lock that a killed command left.
            if sys.platform != "win32" and status.st_nlink == 1:
                with contextlib.suppress(OSError):
                    os.fchmod(descriptor, 0o666)
            yield
        finally:
            is_held = _held.pop(path, None)  # not in a forked process
            if sys.platform == "win32":
                opened.close()  # Windows removes no file that anybody has open
            if is_held:
                with contextlib.suppress(OSError):
                    os.remove(path)


def _lock_file(location: str, is_folder: bool) -> str | None:
    """In a folder, or beside a file or a zip archive. Streams, devices and other URLs have none."""
    if is_url(location):
        location, is_folder = split_archive(location)[1], False
    if location in ("", STANDARD_STREAM) or is_url(location):
        return None
    path = identity(location)
    if is_folder:
        return os.path.join(path, f"{PRIVATE_PREFIX}-lock")
    if os.path.exists(location) and not (os.path.isfile(location) or os.path.isdir(location)):
        return None
    folder, name = os.path.split(path)
    return os.path.join(folder, f"{PRIVATE_PREFIX}-lock-{zlib.crc32(os.fsencode(name.casefold())):08x}")
