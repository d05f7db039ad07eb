"""The file operations that each kind of storage provides, and the plumbing that the backends share."""

from __future__ import annotations

import contextlib
import errno
import io
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple, Protocol, TypeVar

from tbbridge.errors import TbbridgeError, raise_if_out_of_memory, reason
from tbbridge.parallel import on_threads
from tbbridge.storage.locations import without_secrets

T = TypeVar("T")
R = TypeVar("R")

COPY_SIZE = 1 << 20
_REQUESTS_AT_ONCE = 16
_LONGEST_REASON = 300
_SECONDS_BEFORE_RETRIES = (0.1, 0.5)


class PathInfo(NamedTuple):
    """A file or folder. `size` is -1 for a pipe or device; `version` changes when the content does."""

    location: str
    is_folder: bool
    size: int = 0
    version: str = ""

    @property
    def is_file(self) -> bool:
        return not self.is_folder and self.size >= 0


#: Folders, each with what it holds.
Walk = Iterator[tuple[str, Sequence[PathInfo]]]
#: Is told each location that a walk cannot read or follow.
OnError = Callable[[str, OSError], None]


class WithheldError(OSError):
    """The store lists a file, but asking again will not bring its content. The message does not name the file."""


class Backend(Protocol):
    """Every failure is an OSError."""

    #: Whether a file made by `create` appears whole or not at all, as an object in a bucket does.
    creates_whole: bool

    def stat(self, location: str) -> PathInfo | None: ...

    def list(self, folder: str) -> Sequence[PathInfo]:
        """The files and folders directly in `folder`; none if it does not exist."""

    def walk(self, folder: str, on_error: OnError) -> Walk:
        """`folder` and each folder below it that `is_searched`; parents first, then by name."""

    def open(self, location: str) -> io.RawIOBase:
        """A stream to read. Only a local file can seek."""

    def read_at(self, location: str, offset: int, size: int) -> bytes: ...

    def create(self, location: str) -> contextlib.AbstractContextManager[BinaryIO]:
        """A new file. At a URL, it is sent when the `with` block ends without an error."""

    def make_folder(self, folder: str) -> Sequence[str]:
        """Returns the folders that had to be made, outermost first."""

    def flush(self, locations: Sequence[str]) -> None:
        """Return once these files or folders would survive a power cut."""

    def move(self, source: str, target: str) -> None:
        """`target` appears whole or not at all."""

    def remove(self, location: str) -> None: ...

    def remove_tree(self, folder: str) -> None: ...

    def remove_if_empty(self, folder: str) -> None: ...


class Stream(io.RawIOBase):
    """A stream to read, made of two functions. `readinto` fills the start of a buffer, and returns how many bytes."""

    def __init__(self, readinto: Callable[[Any], int], close: Callable[[], object]) -> None:
        self.delivered = 0  # bytes so far
        self._readinto = readinto
        self._close = close

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._readinto(buffer)
        self.delivered += size
        return size

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(COPY_SIZE), b""))

    def close(self) -> None:
        self._close()
        super().close()


def skip(stream: io.RawIOBase, size: int) -> None:
    """Read and discard `size` bytes, or all there are."""
    while size > 0 and (skipped := stream.read(min(size, COPY_SIZE))):
        size -= len(skipped)


@contextlib.contextmanager
def as_os_errors(location: str) -> Iterator[None]:
    """Turns a client's error into an OSError of one line, with no credentials in it or chained to it."""
    try:
        yield
    except (TbbridgeError, WithheldError):
        raise
    except Exception as error:
        raise_if_out_of_memory(error)
        message = " ".join(without_secrets(reason(error), location).split())[:_LONGEST_REASON]
        if isinstance(error, FileNotFoundError):
            # Most clients give only the path.
            raise FileNotFoundError(errno.ENOENT, message if " " in message else "no such file or folder") from None
        if type(error.__cause__).__name__ == "InvalidObjectState":  # botocore's, which s3fs calls a lack of permission
            raise WithheldError("in cold storage, such as S3 Glacier, and must be restored first") from None
        if isinstance(error, PermissionError):
            raise PermissionError(errno.EACCES, f"access denied ({message}); check the credentials") from None
        is_network = any(word in kind.__name__ for kind in type(error).__mro__ for word in ("Connect", "Timeout"))
        if is_network and not isinstance(error, ConnectionResetError):
            raise ConnectionError(errno.ENOTCONN, message) from None
        raise OSError(errno.EIO, message) from None


def retried(read: Callable[[], R]) -> R:
    """The result of `read`, which is repeated after a broken transfer, but not after a refusal or a silent server."""
    for seconds in _SECONDS_BEFORE_RETRIES:
        try:
            return read()
        except OSError as error:
            if error.errno != errno.EIO:
                raise
        time.sleep(seconds)
    return read()


def overlapped(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, with several requests under way at once. After a failure no new request starts."""
    return on_threads(function, items, _REQUESTS_AT_ONCE)


def for_each(function: Callable[[T], object], items: Iterable[T]) -> None:
    deque(overlapped(function, items), maxlen=0)
