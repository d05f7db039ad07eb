"""Opening one source, which may be a file, a folder or a pipe."""

from __future__ import annotations

import contextlib

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.storage import File
from tbbridge.storage.files import release, spool


def is_pipe(location: str) -> bool:
    """Whether `location` can be read only once, as standard input and named pipes can."""
    if location == storage.STANDARD_STREAM:
        return True
    entry = storage.stat(location)
    return entry is not None and not entry.is_folder and entry.size < 0


def open_source(location: str, cleanup: contextlib.ExitStack) -> File | None:
    """The file at `location`, or None for a folder. A pipe is copied to a file that lives until `cleanup` closes."""
    cleanup.callback(release, location)
    entry = None if location == storage.STANDARD_STREAM else storage.stat(location)
    if entry is None and location != storage.STANDARD_STREAM:
        hint = "; patterns in URLs are not expanded, use --run" if storage.is_url(location) and "*" in location else ""
        raise SourceError(f"{storage.redact(location)}: no such file or folder{hint}")
    if entry and entry.is_folder:
        return None
    if entry and entry.size >= 0:
        return File(location, entry.size, storage.redact(location), entry.version)
    return cleanup.enter_context(spool(location))
