"""Reading a pipe or a file while it is being written, and adding to a file while it is being read."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterable
from typing import BinaryIO

from tbbridge.storage.files import reading
from tbbridge.storage.locations import STANDARD_STREAM
from tbbridge.storage.staging import writing

_MOST_AT_ONCE = 1 << 22
#: Only a program that prints more than this during one update has to wait.
_MOST_WAITING = 1 << 23
#: How many of the last bytes read are kept, to tell whether the file has been rewritten.
_MEMORY = 512


class Pipe:
    """Standard input or a named pipe. A thread passes it on to standard output at once, whatever the reader does."""

    def __init__(self, location: str) -> None:
        self.has_ended = False
        self._location = location
        self._waiting, self._is_closed = bytearray(), False
        self._changed = threading.Condition()
        threading.Thread(target=self._pump, daemon=True).start()

    def read(self, timeout: float) -> bytes:
        """What has arrived, after waiting up to `timeout` seconds for the first of it."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed, timeout)
            data = bytes(self._waiting[:_MOST_AT_ONCE])
            del self._waiting[:_MOST_AT_ONCE]
            self.has_ended = self._is_closed and not self._waiting
            self._changed.notify()
        return data

    def _pump(self) -> None:
        # Plain descriptors, since Python cannot exit while a thread holds the lock of a buffered stream.
        try:
            is_standard = self._location == STANDARD_STREAM
            source = sys.stdin.fileno() if is_standard else os.open(self._location, os.O_RDONLY)
            is_shown = True
            while data := os.read(source, 1 << 16):
                is_shown = is_shown and _show(data)
                with self._changed:
                    self._changed.wait_for(lambda: len(self._waiting) < _MOST_WAITING)
                    self._waiting += data
                    self._changed.notify()
        except OSError:
            pass  # A terminal that is closed ends this way.
        finally:
            with self._changed:
                self._is_closed = True
                self._changed.notify()


def _show(data: bytes) -> bool:
    """Write `data` to standard output. Returns False if that is closed, which must not stop the training."""
    while data:
        try:
            data = data[os.write(sys.stdout.fileno(), data) :]
        except BlockingIOError:
            time.sleep(0.01)
        except (OSError, ValueError, AttributeError):
            return False
    return True


class GrowingFile:
    """Reads a local file as it grows. If the file is rotated or rewritten, it goes on with the new one."""

    has_ended = False

    def __init__(self, location: str) -> None:
        self._location = location
        self._last_bytes = b""
        with reading(location):
            self._stream = self._open()

    def _open(self) -> BinaryIO:
        return open(self._location, "rb", buffering=0)

    def read(self, timeout: float) -> bytes:
        """What has been added. With nothing new, it waits `timeout` seconds."""
        with reading(self._location):
            if not self._holds_what_was_read(self._stream):
                self._start_over(self._stream)
            data = self._stream.read(_MOST_AT_ONCE)
            if not data and self._switch():
                data = self._stream.read(_MOST_AT_ONCE)
        self._last_bytes = (self._last_bytes + data[-_MEMORY:])[-_MEMORY:]
        if not data:
            time.sleep(timeout)
        return data

    def close(self) -> None:
        self._stream.close()

    def _holds_what_was_read(self, stream: BinaryIO) -> bool:
        """Whether `stream` has the last bytes read, at the same offset. If so, it is left just past them."""
        stream.seek(self._stream.tell() - len(self._last_bytes))
        return stream.read(len(self._last_bytes)) == self._last_bytes

    def _start_over(self, stream: BinaryIO) -> None:
        stream.seek(0)
        self._last_bytes = b""

    def _switch(self) -> bool:
        """Move to a new file of this name, unless it is still empty. Returns whether there may be more to read."""
        try:
            status = os.stat(self._location)
            if not status.st_size or os.path.samestat(status, os.fstat(self._stream.fileno())):
                return False
            if os.fstat(self._stream.fileno()).st_size > self._stream.tell():
                return True
            successor = self._open()
        except FileNotFoundError:
            return False
        # A longer copy of the same log, as rsync leaves it, is read on and not again.
        if not self._holds_what_was_read(successor):
            self._start_over(successor)
        self._stream.close()
        self._stream = successor
        return True


def append(location: str, chunks: Iterable[bytes]) -> None:
    """Append `chunks` to a local file. After a failure the file is cut back to its old size."""
    with writing(location), open(location, "r+b", buffering=0) as stream:
        size = stream.seek(0, os.SEEK_END)
        try:
            for chunk in chunks:
                rest = memoryview(chunk)
                while rest:
                    rest = rest[stream.write(rest) :]
        except BaseException:
            stream.truncate(size)
            raise
