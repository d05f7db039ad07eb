"""A temporary file for the numbers of a followed log, which are needed only to read the log again."""

from __future__ import annotations

import os
import weakref
from typing import IO, NamedTuple


class Spilled(NamedTuple):
    file: IO[bytes]
    start: int
    size: int

    def read(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)


class SpillFile:
    """Has no name on disk, and is made when the first bytes come."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def put(self, data: memoryview) -> Spilled | None:
        """None if the disk has no room, so that the caller keeps the data."""
        import tempfile

        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, os.SEEK_END)
            return Spilled(self._file, start, len(data)) if self._file.write(data) == len(data) else None
        except OSError:
            return None
