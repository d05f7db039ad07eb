"""Members of archives, as in `zip://MEMBER::ARCHIVE`. The archive may itself be at a URL.

fsspec reads them. It cannot replace a member of a zip file, so `rewrite_zip` writes the whole archive anew.
"""

from __future__ import annotations

import errno
import functools
import io
import os
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import IO, Any, BinaryIO, NoReturn

import fsspec

from tbbridge.errors import UsageError
from tbbridge.storage.backend import COPY_SIZE, Backend, PathInfo, as_os_errors
from tbbridge.storage.compression import MAGIC_SIZE, compression_of
from tbbridge.storage.locations import identity, is_url, redact, split_archive
from tbbridge.storage.remote import Connection, RemoteBackend, connect

BackendFinder = Callable[[str], Backend]

_OPENING = threading.RLock()  # so that threads do not each fetch the archive


class ArchiveBackend(RemoteBackend):
    """Reads the archive that `location` is in. `backend_for` gives the backend that holds the archive itself."""

    def __init__(self, location: str, backend_for: BackendFinder) -> None:
        super().__init__(location)
        archive = split_archive(location)[1]
        if not archive:
            raise UsageError(
                f"{redact(location)}: names no archive; write zip://FOLDER::ARCHIVE, as in zip://::runs.zip"
            )
        self._archive = identity(archive)
        self._backend_for = backend_for

    @functools.cached_property
    def _connection(self) -> Connection:
        archive = self._backend_for(self._archive).stat(self._archive)
        if archive is None:
            raise FileNotFoundError(errno.ENOENT, "no such file or folder")
        with _OPENING:
            return _open_archive(self._scheme, archive, self._backend_for, os.getpid())

    def _path(self, location: str) -> str:
        return _member(location) if self._scheme == "zip" else super()._path(location)

    def _ls(self, fs: Any, path: str) -> Any:
        return _listings(self._connection).get(path.strip("/"), [])

    def _fetch(self, read: Callable[[], bytes]) -> bytes:
        return read()  # after a wrong checksum, a second read may skip the check

    def create(self, location: str) -> NoReturn:
        raise OSError(errno.EROFS, f"{self._scheme} archives can only be read; zip:// can be written")

    def make_folder(self, folder: str) -> Sequence[str]:
        return ()  # a folder is only the start of its members' names

    def rewrite_zip(self, stream: BinaryIO, added: Mapping[str, str], removed: Collection[str]) -> None:
        """Write a new version of the archive to `stream`. `added` maps each new member's URL to its staged file."""
        dropped = set(map(_member, [*added, *removed]))
        with as_os_errors(self._archive), zipfile.ZipFile(stream, "w") as new:
            if self._backend_for(self._archive).stat(self._archive):
                old = self._connection.fs.zip
                new.comment = old.comment
                for info in old.infolist():
                    if info.filename not in dropped:
                        _add(new, _header_like(info), old.open(info))
            for location, staged in added.items():
                # Dated 1980, so that the same input gives the same bytes.
                info = zipfile.ZipInfo(_member(location))
                info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
                _add(new, info, self._backend_for(staged).open(staged))
        vars(self).pop("_connection", None)
        close_archives()


def close_archives() -> None:
    """Close each archive once its last reader is done. Windows cannot replace or remove an open file."""
    _open_archive.cache_clear()
    _listings.cache_clear()


@functools.lru_cache(maxsize=8)
def _open_archive(scheme: str, archive: PathInfo, backend_for: BackendFinder, process: int) -> Connection:
    """An archive's index is read once, so each version of it gets a connection of its own."""
    holder = backend_for(archive.location)
    if scheme != "zip":
        # fsspec tells the compression from the name, and does not know `.tgz`.
        compression = compression_of(holder.read_at(archive.location, 0, MAGIC_SIZE))
        return connect(f"{scheme}://::{archive.location}", scheme, tar={"compression": compression})
    stream: IO[bytes] | io.RawIOBase = holder.open(archive.location)
    if is_url(archive.location):
        # One long transfer is far quicker than a request for each member.
        with stream as download:
            stream = tempfile.TemporaryFile()  # noqa: SIM115
            shutil.copyfileobj(download, stream, COPY_SIZE)
    fs = fsspec.filesystem("zip", fo=stream)
    # fsspec finds a member only as the archiver spelled it, so give each its plain name.
    for info in fs.zip.infolist():
        info.filename = _plain(info.filename) + "/" * info.filename.endswith(("/", "\\"))
        fs.zip.NameToInfo[info.filename] = info
    fs.exists("")  # builds the index before threads share it
    return Connection(fs, is_thread_safe=True)


@functools.lru_cache(maxsize=1)
def _listings(connection: Connection) -> dict[str, list[Any]]:
    """What each folder holds. fsspec's `ls` goes through the whole archive for each folder."""
    listings: dict[str, list[Any]] = {}
    for path, info in connection.fs.find("", withdirs=True, detail=True).items():
        listings.setdefault(path.strip("/").rpartition("/")[0], []).append(info)
    return listings


def _plain(name: str) -> str:
    """`a/b` for the `./a/b`, `/a/b` and `a\\b` that archivers write."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def _member(location: str) -> str:
    return _plain(split_archive(location)[0].removeprefix("zip://"))


def _header_like(info: zipfile.ZipInfo) -> zipfile.ZipInfo:
    copy = zipfile.ZipInfo(info.orig_filename, info.date_time)
    for attribute in ("compress_type", "comment", "create_system", "external_attr"):
        setattr(copy, attribute, getattr(info, attribute))
    return copy


def _add(archive: zipfile.ZipFile, info: zipfile.ZipInfo, content: IO[bytes] | io.RawIOBase) -> None:
    with content, archive.open(info, "w", force_zip64=True) as member:
        shutil.copyfileobj(content, member, COPY_SIZE)
