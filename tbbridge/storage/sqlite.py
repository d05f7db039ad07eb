"""Reading an SQLite database without changing it, or any file beside it."""

from __future__ import annotations

import contextlib
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tbbridge.errors import SourceError
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage.backend import PathInfo
from tbbridge.storage.files import SQLITE_MAGIC, File, reading, stat
from tbbridge.storage.locations import is_url, join, parent, split_archive

_HEADER_SIZE = 100
_WRITE_AHEAD_FLAG = slice(18, 19)
_SECONDS_TO_WAIT_FOR_A_WRITER = 30
_SECONDS_UNTIL_AT_REST = 3600
_SUFFIXES = ("", "-journal", "-wal")


@contextlib.contextmanager
def open_database(file: File, reporter: Reporter) -> Iterator[sqlite3.Connection]:
    """As `connect`, for a file that may be compressed, in an archive or at a URL."""
    with local_database(file, reporter) as path, connect(path, file.label) as connection:
        yield connection


@contextlib.contextmanager
def local_database(file: File, reporter: Reporter) -> Iterator[str]:
    """A path to the database on this machine. One at a URL is fetched without its write-ahead log."""
    with file.local_path(reporter) as path:
        if is_url(file.location) and file.head(_HEADER_SIZE)[_WRITE_AHEAD_FLAG] == b"\2":
            log = stat(join(parent(file.location), f"{file.name}-wal"))
            if log and log.size:
                advice = "unpack both" if split_archive(file.location)[1] else "copy both to this machine"
                message = f"its latest points are in the -wal file beside it; {advice} to read them"
                reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
        yield path


@contextlib.contextmanager
def connect(path: str, label: str) -> Iterator[sqlite3.Connection]:
    """A connection that only reads. Any error of SQLite's inside the block becomes a SourceError."""
    head = File(path, 0, label).head(_HEADER_SIZE)
    if head and not head.startswith(SQLITE_MAGIC):
        raise SourceError(f"{label}: is not an SQLite database")
    try:
        with _connected(Path(path).resolve(), label, writes_ahead=head[_WRITE_AHEAD_FLAG] == b"\2") as connection:
            connection.text_factory = lambda text: text.decode("utf-8", "backslashreplace")
            yield connection
    except sqlite3.Error as error:
        raise SourceError(f"{label}: cannot read the database: {error}") from error


def definitions_in(path: str) -> bytes | None:
    """The SQL that defines the tables, or None if it is damaged. Takes no lock, and so waits for no other program."""
    try:
        with contextlib.closing(
            sqlite3.connect(f"{Path(path).resolve().as_uri()}?immutable=1", uri=True)
        ) as connection:
            connection.text_factory = bytes
            return b";".join(sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master WHERE sql NOTNULL"))
    except sqlite3.Error:
        return None


@contextlib.contextmanager
def _connected(path: Path, label: str, *, writes_ahead: bool) -> Iterator[sqlite3.Connection]:
    """A connection to the database, or to a copy where SQLite would have to write before it can read."""
    if query := _harmless_mode(path, label) if writes_ahead else "mode=ro":
        uri = f"{path.as_uri()}?{query}"
        with contextlib.closing(sqlite3.connect(uri, _SECONDS_TO_WAIT_FOR_A_WRITER, uri=True)) as connection:
            if not _needs_recovery(connection):
                yield connection
                return
    with tempfile.TemporaryDirectory(prefix="tbbridge-") as folder:
        copy = os.path.join(folder, "copy")
        with reading(label):
            _copy_between_writes(path, copy, label)
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            yield connection


def _harmless_mode(path: Path, label: str) -> str | None:
    """How to open a database in write-ahead mode, in which even a plain reader makes -wal and -shm files."""
    if stat(f"{path}-wal"):
        return "mode=ro&readonly_shm=1" if stat(f"{path}-shm") else None
    # `immutable` takes no lock, and Trackio has a -wal file only for the moment of each write.
    with reading(label):
        return "immutable=1" if time.time() - path.stat().st_mtime > _SECONDS_UNTIL_AT_REST else None


def _copy_between_writes(path: Path, copy: str, label: str) -> None:
    def state() -> list[PathInfo | None]:
        return [stat(f"{path}{suffix}") for suffix in _SUFFIXES]

    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_A_WRITER
    while time.monotonic() < deadline:
        before = state()
        for suffix in _SUFFIXES:
            Path(copy + suffix).unlink(missing_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", copy + suffix)
        if state() == before:
            return
    raise SourceError(f"{label}: is written faster than it can be copied; read it when the training has ended")


def _needs_recovery(connection: sqlite3.Connection) -> bool:
    """Whether SQLite must write first: a killed writer left a change half made, or the -shm file has just gone."""
    try:
        connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.OperationalError as error:
        if "readonly" not in str(error) and "unable to open" not in str(error):
            raise
        return True
    return False
