"""Members of archives, as in `zip://MEMBER::ARCHIVE`. The archive may itself be at a URL.

A member of a zip file cannot be replaced, so `rewrite_zip` writes the whole archive anew.
"""

from __future__ import annotations

import errno
import functools
import io
import shutil
import threading
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import IO, BinaryIO, NoReturn

from tbbridge.errors import UsageError
from tbbridge.storage.backend import COPY_SIZE, Backend, OnError, PathInfo, Walk, as_os_errors
from tbbridge.storage.compression import OPENED_ARCHIVES
from tbbridge.storage.locations import identity, join, redact, split_archive
from tbbridge.storage.members import TarMembers, ZipMembers, plain_name, zip_name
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
            return _open_archive(self._scheme, archive, self._backend_for)

    def _path(self, location: str) -> str:
        return _member(location) if self._scheme in OPENED_ARCHIVES else super()._path(location)

    def walk(self, folder: str, on_error: OnError) -> Walk:
        with self._calling(folder) as (members, top):
            faults = members.faults if self._scheme in OPENED_ARCHIVES else {}
        archive = split_archive(folder)[1]
        for path, fault in faults.items():
            if not path or not top or path.startswith(f"{top}/"):
                on_error(join(f"{self._scheme}://::{archive}", path), OSError(errno.EIO, fault))
        yield from super().walk(folder, on_error)

    def expansion(self, location: str) -> float:
        """How many times larger a member is than the bytes that it takes in the archive."""
        with self._calling(location) as (members, path):
            return max(1, float(members.expansion(path))) if self._scheme in OPENED_ARCHIVES else 1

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
                    if zip_name(info) not in dropped:
                        _add(new, _header_like(info), old.open(info))
            for location, staged in added.items():
                # Dated 1980, so that the same input gives the same bytes.
                info = zipfile.ZipInfo(_member(location))
                info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
                _add(new, info, self._backend_for(staged).open(staged))
        vars(self).pop("_connection", None)
        close_archives()


def close_archives() -> None:
    """Forget the archives that were read. Each temporary copy goes once its last reader is done."""
    _open_archive.cache_clear()


@functools.lru_cache(maxsize=8)
def _open_archive(scheme: str, archive: PathInfo, backend_for: BackendFinder) -> Connection:
    """An archive's index is read once, so each version of it gets a connection of its own."""
    if scheme not in OPENED_ARCHIVES:
        return connect(f"{scheme}://::{archive.location}", scheme)
    members = ZipMembers if scheme == "zip" else TarMembers
    return Connection(members(archive, backend_for(archive.location)), is_thread_safe=True)


def _member(location: str) -> str:
    return plain_name(split_archive(location)[0].partition("://")[2])


def _header_like(info: zipfile.ZipInfo) -> zipfile.ZipInfo:
    copy = zipfile.ZipInfo(info.orig_filename, info.date_time)
    for attribute in ("compress_type", "comment", "create_system", "external_attr"):
        setattr(copy, attribute, getattr(info, attribute))
    return copy


def _add(archive: zipfile.ZipFile, info: zipfile.ZipInfo, content: IO[bytes] | io.RawIOBase) -> None:
    with content, archive.open(info, "w", force_zip64=True) as member:
        shutil.copyfileobj(content, member, COPY_SIZE)
