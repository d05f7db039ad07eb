"""Finding and reading files."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

from tbbridge import limits
from tbbridge.errors import SourceError, raise_if_out_of_memory, reason
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import compression
from tbbridge.storage.backend import COPY_SIZE, Backend, PathInfo, Stream, WithheldError, overlapped, skip
from tbbridge.storage.local import LocalBackend
from tbbridge.storage.locations import (
    COPY_PREFIX,
    STANDARD_STREAM,
    base_name,
    is_searched,
    is_url,
    is_web,
    redact,
    split_archive,
)

SQLITE_MAGIC = b"SQLite format 3\0"
_REMOTE_HEAD_SIZE = 1 << 16
_REMOTE_HEADS_KEPT = 64 << 20
#: After so many bytes that expand beyond a limit, the rest is measured before the reader spends time on it.
_WORTH_MEASURING = 4 << 20
_LARGEST_PACKED_RECORD = 250 * 10**6


def backend_for(location: str) -> Backend:
    """The backend that holds `location`. Those for URLs are slow to import, so each loads on first use."""
    if not is_url(location):
        return LocalBackend()
    if is_web(location):
        from tbbridge.storage.web import WebBackend

        return WebBackend()
    if location.startswith("zip://") or split_archive(location)[1]:
        from tbbridge.storage.archives import ArchiveBackend

        return ArchiveBackend(location, backend_for)
    if location.startswith("hf://"):
        from tbbridge.storage.hub import HubBackend

        return HubBackend(location)
    from tbbridge.storage.remote import RemoteBackend

    return RemoteBackend(location)


def release(location: str) -> None:
    """Forget the local archive that `location` is in, if any. The copy of an archive at a URL is kept."""
    archive = split_archive(location)[1]
    if is_url(archive):
        release(archive)
    elif archive:
        from tbbridge.storage.archives import close_archives

        close_archives()


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Turns an OSError into a SourceError that names `label`."""
    try:
        yield
    except OSError as error:
        raise_if_out_of_memory(error)
        raise SourceError(f"{label}: cannot read: {redact(reason(error))}") from error


class File(NamedTuple):
    """A file to read. `label` is how messages call it; `version` changes when its content does."""

    location: str
    size: int
    label: str
    version: str = ""

    @property
    def name(self) -> str:
        """The base name, without a compression suffix."""
        name = base_name(self.label)
        return name.rpartition(".")[0] if name.lower().endswith(compression.SUFFIXES) else name

    @property
    def is_compressed(self) -> bool:
        return compression.compression_of(self._start(compression.MAGIC_SIZE)) is not None

    def _start(self, size: int) -> bytes:
        """The first `size` bytes as stored."""
        if is_url(self.location) and size <= _REMOTE_HEAD_SIZE:
            return _remote_head(self)[:size]
        return _read_at(self, 0, size)

    def head(self, size: int) -> bytes:
        """The first `size` plain bytes, or all there are."""
        start = self._start(max(size, compression.MAGIC_SIZE))
        if not compression.compression_of(start):
            return start[:size]
        with self.open(Reporter(), limit=None) as stream:
            return stream.read(size)

    def tail(self, size: int) -> bytes:
        """The last `size` bytes; none if the file is compressed."""
        if self.is_compressed:
            return b""
        offset = max(0, self.size - size)
        if self.size <= _REMOTE_HEAD_SIZE:
            return self._start(self.size)[offset:]
        return _read_at(self, offset, self.size - offset)

    def open(
        self, reporter: Reporter, start: int = 0, *, limit: limits.Expansion | None = limits.IN_MEMORY
    ) -> io.BufferedReader:
        """The plain bytes from `start` on, with progress and damaged compression reported. Do not seek.

        Reading a file that unpacks beyond `limit` raises `LimitError`.
        """
        return io.BufferedReader(self._plain(reporter, start, limit), 1 << 16)

    def _plain(
        self, reporter: Reporter, start: int, limit: limits.Expansion | None, *, is_trial: bool = False
    ) -> Stream:
        stored: io.RawIOBase | io.BytesIO
        with reading(self.label):
            if is_url(self.location):
                head = _remote_head(self)
                method, expected_size, position = compression.compression_of(head), self.size, 0
                is_whole = len(head) < _REMOTE_HEAD_SIZE
                stored = io.BytesIO(head) if is_whole else backend_for(self.location).open(self.location)
            else:
                stored = backend_for(self.location).open(self.location)
                method, expected_size = compression.compression_of(stored.read(compression.MAGIC_SIZE)), 0
                position = stored.seek(0 if method else start)
            expansion = _expansion_in_archive(self.location)
        stream = packed = _reported(stored, self.label, reporter, expected_size)
        if method:
            on_damage = functools.partial(reporter.notify, NoticeKind.DAMAGED, path=self.label)
            stream = compression.decompressed(stream, method, on_damage)
        if limit and (method or expansion > 1):
            stream = self._limited(stream, packed, expansion, limit, is_measured=is_trial)
        skip(stream, start - position)
        return stream

    def _limited(
        self, plain: Stream, packed: Stream, expansion: float, limit: limits.Expansion, *, is_measured: bool
    ) -> Stream:
        """`plain`, checked against the part of `packed` that it has come from, so that a refusal comes early."""

        def readinto(buffer: Any) -> int:
            nonlocal is_measured
            size = plain.readinto(buffer)
            # A member's size is known ahead.
            known = self.size if plain is packed else 0
            unpacked, stored = max(known, plain.delivered), max(known, packed.delivered) / expansion
            limit.check(self.label, unpacked, stored)
            if not (is_measured or known) and unpacked > max(limits.allowed(_WORTH_MEASURING), limit.times * stored):
                is_measured = True
                with self._plain(Reporter(), 0, limit, is_trial=True) as trial:
                    skip(trial, limit.size + 1)
            return size

        return Stream(readinto, plain.close)

    def check_record(self, size: int) -> None:
        """For a reader that streams, and has had to hold `size` bytes at once."""
        if size > _LARGEST_PACKED_RECORD and (self.is_compressed or _expansion_in_archive(self.location) > 1):
            limits.check(self.label, "a compressed record", size, _LARGEST_PACKED_RECORD)

    def read(self, reporter: Reporter) -> bytes:
        with self.open(reporter) as stream:
            return stream.read()

    @contextlib.contextmanager
    def local_path(self, reporter: Reporter) -> Iterator[str]:
        """A plain file on this machine with the same content, for libraries that seek or want a path."""
        if not is_url(self.location) and not self.is_compressed:
            yield self.location
            return
        with self.open(reporter) as stream, _temporary_copy(stream, self.label) as path:
            yield path


def _expansion_in_archive(location: str) -> float:
    """How many times larger a member of an archive is than its share of that archive. 1 for any other file."""
    if not (is_url(location) and split_archive(location)[1]):
        return 1
    from tbbridge.storage.archives import ArchiveBackend

    return ArchiveBackend(location, backend_for).expansion(location)


def _read_at(file: File, offset: int, size: int) -> bytes:
    with reading(file.label):
        data = backend_for(file.location).read_at(file.location, offset, size)
    if is_url(file.location) and len(data) < min(size, file.size - offset):
        raise _cut_short(file.label, offset + len(data), file.size)
    return data


class _RemoteHeads:
    """A cache of the first bytes of files at URLs, so that a small file is recognised and read with one request."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heads: OrderedDict[File, bytes] = OrderedDict()
        self._size = 0

    def __call__(self, file: File) -> bytes:
        if (head := self._heads.get(file)) is not None:
            return head
        # Object stores refuse to give a range of an empty object.
        head = _read_at(file, 0, _REMOTE_HEAD_SIZE) if file.size else b""
        if not file.version:
            return head  # without a version, a later file of the same size would get this head
        with self._lock:
            self._size += len(head) - len(self._heads.get(file, b""))
            self._heads[file] = head
            while self._size > _REMOTE_HEADS_KEPT:
                self._size -= len(self._heads.popitem(last=False)[1])
        return head


_remote_head = _RemoteHeads()


def _cut_short(label: str, received: int, size: int) -> SourceError:
    return SourceError(f"{label}: cannot read: the transfer ended after {received:,} of {size:,} bytes; try again")


def prefetched(files: Iterable[File]) -> Iterator[tuple[File, str | None]]:
    """Each of one source's `files`, with the reason if its store withholds it.

    At a URL, the first bytes of the next few are fetched ahead.
    """
    files = list(files)
    if not files or not is_url(files[0].location):
        return ((file, None) for file in files)
    return overlapped(_prefetch, files)


def _prefetch(file: File) -> tuple[File, str | None]:
    try:
        _remote_head(file)
    except SourceError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return file, "removed since the folder was listed"
        if isinstance(error.__cause__, WithheldError):
            return file, reason(error.__cause__)
        raise
    return file, None


class Folder(NamedTuple):
    """`skipped` holds the folders in it that a walk does not enter."""

    location: str
    files: list[File]
    skipped: list[str]


def _reported(stored: io.RawIOBase | io.BytesIO, label: str, reporter: Reporter, expected_size: int) -> Stream:
    """`stored` with its progress reported. A failed read, or an end before `expected_size` bytes, is a SourceError."""
    received = 0

    def readinto(buffer: Any) -> int:
        nonlocal received
        with reading(label):
            size = stored.readinto(buffer) or 0
        received += size
        if not size and len(buffer) and received < expected_size:
            raise _cut_short(label, received, expected_size)
        reporter.advance(size)
        return size

    return Stream(readinto, stored.close)


def _files(entries: Iterable[PathInfo]) -> list[File]:
    return [File(each.location, each.size, redact(each.location), each.version) for each in entries if each.is_file]


def stat(location: str) -> PathInfo | None:
    """The file or folder at `location`, or None."""
    with reading(redact(location)):
        return backend_for(location).stat(location)


def file_at(location: str) -> File | None:
    """The file at `location`. None if there is nothing, or a folder, a pipe or a device."""
    found = stat(location)
    return _files([found])[0] if found and found.is_file else None


def list_files(folder: str) -> list[File]:
    """The files directly in `folder`, by name; none if it does not exist."""
    with reading(redact(folder)):
        return _files(backend_for(folder).list(folder))


def walk(root: str, reporter: Reporter) -> Iterator[Folder]:
    """`root` and every folder below it, hidden and linked ones too, each once, parents first."""

    def on_error(location: str, error: OSError) -> None:
        if isinstance(error, FileNotFoundError):
            where = " in the archive" if is_url(root) and split_archive(root)[1] else ""
            reporter.notify(NoticeKind.PASSED_OVER, f"a link to nothing{where}", path=redact(location))
        elif isinstance(error, IsADirectoryError):
            reporter.notify(
                NoticeKind.PASSED_OVER, "a link to a folder, which only a local search follows", path=redact(location)
            )
        else:
            reporter.notify(NoticeKind.UNREADABLE, f"cannot read: {reason(error)}", path=redact(location))

    with reading(redact(root)):
        for folder, entries in backend_for(root).walk(root, on_error):
            below = (entry.location for entry in entries if entry.is_folder)
            yield Folder(folder, _files(entries), [each for each in below if not is_searched(base_name(each))])


@contextlib.contextmanager
def spool(location: str) -> Iterator[File]:
    """Standard input or a pipe as a file, which can be recognised first and read afterwards."""
    label = "stdin" if location == STANDARD_STREAM else location
    with contextlib.ExitStack() as stack:
        with reading(label):
            stream = sys.stdin.buffer if location == STANDARD_STREAM else stack.enter_context(open(location, "rb"))
        path = stack.enter_context(_temporary_copy(stream, label, os.path.basename(label)))
        yield File(path, os.path.getsize(path), label)


@contextlib.contextmanager
def _temporary_copy(stream: BinaryIO, label: str, name: str = "copy") -> Iterator[str]:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix=COPY_PREFIX) as folder:
        path = os.path.join(folder, name)
        try:
            with open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy, COPY_SIZE)
        except OSError as error:
            raise SourceError(f"{label}: cannot copy it to {folder}: {reason(error)}; set TMPDIR") from error
        yield path
