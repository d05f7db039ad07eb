"""Opening a zip that is a format's own file, as `.npz` and `.xlsx` are. members.py reads a zip as a folder."""

from __future__ import annotations

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from tbbridge import limits
from tbbridge.errors import SourceError, raise_if_out_of_memory, reason
from tbbridge.notices import Reporter
from tbbridge.storage.files import File


class BrokenZipError(SourceError):
    """A zip is cut short, damaged or encrypted."""


class _LimitedZip(zipfile.ZipFile):
    label: str

    def open(self, name: str | zipfile.ZipInfo, *arguments: Any, **keywords: Any) -> IO[bytes]:
        member = self.getinfo(name) if isinstance(name, str) else name
        limits.IN_MEMORY.check(self.label, member.file_size, member.compress_size)
        return super().open(member, *arguments, **keywords)


@contextlib.contextmanager
def opened_zip(file: File, reporter: Reporter) -> Iterator[zipfile.ZipFile]:
    """Raises `BrokenZipError`, also while members are read, and `LimitError` on opening one that expands too much."""
    try:
        with file.local_path(reporter) as path, _LimitedZip(path) as archive:
            archive.label = file.label
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise_if_out_of_memory(error)
        cause = f"cannot be unpacked ({reason(error)}); it may be cut short, damaged or of another kind"
        raise BrokenZipError(f"{file.label}: {cause}") from error
