"""What the backends for URLs share."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, TypeVar, cast

from tbbridge.errors import TbbridgeError, reason
from tbbridge.parallel import on_threads
from tbbridge.storage.backend import Entry
from tbbridge.storage.locations import join, parent, without_secrets

T = TypeVar("T")
R = TypeVar("R")

_REQUESTS_AT_ONCE = 16
_LONGEST_REASON = 300


@contextlib.contextmanager
def as_os_errors(location: str) -> Iterator[None]:
    """Whatever a client raises becomes an OSError of one line, with no credentials in it or chained to it."""
    try:
        yield
    except TbbridgeError:
        raise
    except Exception as error:
        message = " ".join(without_secrets(reason(error), location).split())[:_LONGEST_REASON]
        if isinstance(error, FileNotFoundError):
            # Most clients give only the path.
            raise FileNotFoundError(errno.ENOENT, message if " " in message else "no such file or folder") from None
        if isinstance(error, PermissionError):
            raise PermissionError(errno.EACCES, f"access denied ({message}); check the credentials") from None
        if any(word in kind.__name__ for kind in type(error).__mro__ for word in ("Connect", "Timeout")):
            raise ConnectionError(errno.ENOTCONN, message) from None
        raise OSError(errno.EIO, message) from None


class Download(io.RawIOBase):
    """A client's stream, whose every failure is an OSError."""

    def __init__(self, stream: Any, location: str) -> None:
        self._stream = stream
        self._location = location

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with as_os_errors(self._location):
            data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._stream.close()
        super().close()


class Upload(io.BufferedRandom):
    """A temporary file, given to `send` when its `with` block ends well. Merely closing it sends nothing."""

    def __init__(self, send: Callable[[str], None]) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="tbbridge-")
        self._send = send
        super().__init__(io.FileIO(descriptor, "r+"))

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        try:
            if kind is None:
                super().close()
                self._send(self._path)
        finally:
            self.close()

    def close(self) -> None:
        try:
            super().close()
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.remove(self._path)


def binary(stream: io.IOBase) -> BinaryIO:
    return cast(BinaryIO, stream)


def read_past(stream: BinaryIO, offset: int, size: int) -> bytes:
    """`size` bytes from `offset` on, of a stream that cannot seek."""
    while offset and (skipped := len(stream.read(min(offset, 1 << 20)))):
        offset -= skipped
    return stream.read(size)


def as_tree(
    root: str,
    files: Iterable[tuple[str, int, str]],
    enter: Callable[[str], bool],
    on_error: Callable[[str, OSError], None],
) -> Iterator[tuple[str, Sequence[Entry]]]:
    """`Backend.walk` from a flat listing of (path below `root`, size, version)."""
    top = parent(join(root, "file"))
    folders: dict[tuple[str, ...], list[Entry]] = {(): []}
    for path, size, version in sorted(files):
        names = path.split("/")
        location = join(top, *names) if all(names) else join(top, "/" + path if path.startswith("/") else path)
        if ".." in names:
            on_error(location, OSError(errno.EINVAL, "its name leads outside the folder"))
        elif all(map(enter, names[:-1])):
            folder = tuple(filter(None, names[:-1]))
            for depth in range(len(folder)):
                folders.setdefault(folder[:depth], [])
            folders.setdefault(folder, []).append(Entry(location, False, size, version))
    for folder in sorted(folders):
        yield join(top, *folder), folders[folder]


def overlapped(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, with several requests under way at once. After a failure no new one starts."""
    return on_threads(function, items, _REQUESTS_AT_ONCE)


def for_each(function: Callable[[T], object], items: Iterable[T]) -> None:
    deque(overlapped(function, items), maxlen=0)
