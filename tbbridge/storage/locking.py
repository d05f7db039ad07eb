"""One writer at a time for each output."""

from __future__ import annotations

import contextlib
import os
import time
import zlib
from collections.abc import Iterator

from tbbridge.errors import OutputError
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage.local import LocalBackend
from tbbridge.storage.locations import PRIVATE_PREFIX, STANDARD_STREAM, identity, is_url, redact, split_archive

_POLL_SECONDS = 0.05
_SILENT_POLLS = 20


class BusyError(OutputError):
    """Another command is writing to the output."""


@contextlib.contextmanager
def locked(location: str, reporter: Reporter, *, is_folder: bool, wait: bool = True) -> Iterator[None]:
    """Keep other writers from `location`. Where nothing can be locked, as in an object store, they are not kept."""
    path = _lock_file(location, is_folder)
    if path is None:
        yield
        return
    import filelock

    # Anybody who may write the output must be able to take the lock that a killed command left.
    lock = filelock.FileLock(path, mode=0o666, is_singleton=True, fallback_to_soft=False)
    backend, made, polls = LocalBackend(), list[str](), 0
    try:
        while True:
            try:
                made += backend.make_folder(os.path.dirname(path))
                lock.acquire(blocking=False)
                break
            except filelock.Timeout:
                if not wait:
                    raise BusyError(f"{redact(location)}: another tbbridge command is writing here") from None
                if (polls := polls + 1) == _SILENT_POLLS:
                    message = "waiting for another tbbridge command that is writing here"
                    reporter.notify(NoticeKind.ADVICE, message, path=redact(location))
                time.sleep(_POLL_SECONDS)
            except OSError as error:
                # A writer that failed takes its folders away. After any other error, the writing itself says why.
                if not (isinstance(error, FileNotFoundError) and made and not os.path.lexists(made[-1])):
                    break
        try:
            yield
        finally:
            if lock.is_locked:
                if lock.lock_counter == 1:
                    with contextlib.suppress(OSError):
                        os.remove(path)
                lock.release()
    finally:
        for folder in reversed(made):
            backend.remove_if_empty(folder)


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
